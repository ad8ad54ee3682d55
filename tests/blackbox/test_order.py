"""Every command takes effect atomically, in one order that respects real time and each connection's own."""
import collections
import functools
import itertools
import random
import threading

import pytest

from blackbox.crowd import keys, run_crowd, transaction
from support.client import eventually
from support.resp import Error, encode

pytestmark = pytest.mark.sharded
KEYS = keys("k", 12)  # Enough to fall on several shards, whatever the hash's seed.
DEPTH = 40


@pytest.fixture(params=["guests", "owners"])
def server(request, launch):
    """Small parts mostly run on the thread that sent them. Without that, every part crosses threads."""
    guests = request.param == "guests" or request.config.getoption("redis")
    return launch() if guests else launch("--guest-part-limit", 0)


@pytest.fixture
def crowd(server, effort):
    return functools.partial(run_crowd, server, 0.6 * effort)


def mset(names, value):
    return ["MSET", *(word for name in names for word in (name, value))]


def rewrite_all(client, turn):
    commands = [mset(KEYS, f"{id(client)}.{turn}.{i}") for i in range(DEPTH)]
    assert client.pipeline(commands) == ["OK"] * DEPTH


def see_all_equal(client, turn):
    for values in client.pipeline([["MGET", *KEYS]] * DEPTH):
        assert len(values) == len(KEYS) and len(set(values)) == 1


def test_mget_never_sees_half_an_mset(crowd):
    crowd(*[rewrite_all] * 3, *[see_all_equal] * 3)


def test_a_pipeline_takes_effect_in_order_across_keys(crowd):
    def count_forwards(client, turn):
        client.pipeline([["INCR", key] for key in KEYS] * 10)

    def read_backwards(client, turn):
        replies = client.pipeline([["GET", key] for key in reversed(KEYS)] * 10)
        for start in range(0, len(replies), len(KEYS)):
            counts = [int(reply or 0) for reply in replies[start:start + len(KEYS)]]
            assert counts == sorted(counts)

    crowd(count_forwards, *[read_backwards] * 4)


def test_of_two_that_write_then_read_one_sees_the_other(server, effort):
    a, b = server.connect(), server.connect()
    for turn in range(int(200 * effort)):
        for client, own, other in ((a, "x", "y"), (b, "y", "x")):
            client.send_all(argv for i in range(DEPTH)
                            for argv in (["SET", f"{own}{turn}.{i}", 1], ["EXISTS", f"{other}{turn}.{i}"]))
        seen = [[client.read() for _ in range(2 * DEPTH)][1::2] for client in (a, b)]
        assert all(by_a or by_b for by_a, by_b in zip(*seen))


def test_an_acknowledged_write_is_seen_on_every_connection(server, crowd):
    readers = [server.connect() for _ in range(5)]

    def write_then_read_elsewhere(client, turn):
        names = keys("own", 8)
        assert client.pipeline(["SET", name, turn] for name in names) == ["OK"] * len(names)
        assert readers[turn % len(readers)]("MGET", *names) == [b"%d" % turn] * len(names)

    def hold_shards(client, turn):
        client.pipeline([["SETRANGE", key, 200_000, "x"] for key in KEYS] + [["COPY", *KEYS[:2], "REPLACE"]])

    crowd(write_then_read_elsewhere, hold_shards, rewrite_all)


def test_all_shards_run_transactions_in_the_same_order(client, crowd):
    def sign(letter):
        # Work between the writes gives another transaction time to come between them, if it can.
        order = random.sample(KEYS, len(KEYS))
        commands = transaction(*(argv for key in order
                                 for argv in (["APPEND", key, letter], ["BITCOUNT", "ballast"]))) * 5
        return lambda client, turn: client.pipeline(commands)

    client("SETRANGE", "ballast", 1_000_000, "x")
    turns = crowd(*map(sign, "abcd"))
    logs = set(client("MGET", *KEYS))
    assert len(logs) == 1
    assert collections.Counter(logs.pop().decode()) == {letter: 5 * n for letter, n in zip("abcd", turns)}


def audit(client, turn):
    replies = client.pipeline([["MGET", *KEYS]] * 10 + transaction(*(["GET", key] for key in KEYS)))
    for balances in [*replies[:10], replies[-1]]:
        assert sum(int(balance or 0) for balance in balances) == 0


def transfer(client, turn):
    commands = []
    for _ in range(10):
        (source, target), amount = random.sample(KEYS, 2), random.randint(1, 99)
        commands += transaction(["DECRBY", source, amount], ["INCRBY", target, amount])
    assert all(len(reply) == 2 for reply in client.pipeline(commands)[3::4])


def test_transfers_by_multi_keep_the_total(client, crowd):
    crowd(*[transfer] * 3, *[audit] * 2)
    audit(client, 0)


def test_transfers_by_watch_keep_the_total(client, crowd):
    outcomes = set()

    def checked_transfer(client, turn):
        source, target = random.sample(KEYS, 2)
        _, balances = client.pipeline([["WATCH", source, target], ["MGET", source, target]])
        have, other = (int(balance or 0) for balance in balances)
        replies = client.pipeline(transaction(["SET", source, have - 7], ["SET", target, other + 7]))
        outcomes.add(bool(replies[-1]))

    crowd(*[checked_transfer] * 5, audit, until=lambda: outcomes == {True, False})
    audit(client, 0)


def test_a_key_that_is_only_watched_guards_the_transaction(client, crowd):
    """Each takes leave only if the other has not, so never both."""
    def take_leave(own, other):
        def actor(client, turn):
            if client.pipeline([["WATCH", other], ["EXISTS", other]])[1]:
                client("UNWATCH")
            elif client.pipeline(transaction(["SET", own, 1]))[-1]:
                assert client.pipeline([["EXISTS", own, other], ["DEL", own]]) == [1, 1]
        return actor

    crowd(*(take_leave(KEYS[i], KEYS[i ^ 1]) for i in range(8)))


def test_a_renamed_key_is_always_in_exactly_one_place(client, crowd):
    client("SET", KEYS[0], "token")

    def move(client, turn):
        client.pipeline(["RENAME", *random.sample(KEYS, 2)] for _ in range(DEPTH))

    def look(client, turn):
        assert client.pipeline([["EXISTS", *KEYS], ["DBSIZE"]] * 20) == [1] * 40

    crowd(move, move, move, look, look)
    assert [value for value in client("MGET", *KEYS) if value] == [b"token"]


def test_one_msetnx_wins_and_sets_every_key(server, effort):
    clients, names = [server.connect() for _ in range(4)], keys("k", 1000)
    bids = [encode(["MSETNX", *mset(names[who:] + names[:who], who)[1:]]) for who in range(len(clients))]
    for _ in range(int(200 * effort)):
        # The last bytes go together, so that the commands start together.
        for piece in (slice(-1), slice(-1, None)):
            for client, bid in zip(clients, bids):
                client.write(bid[piece])
        won = [client.read() for client in clients]
        values, _ = server.control.pipeline([["MGET", *names], ["DEL", *names]])
        assert sum(won) == 1 and set(values) == {b"%d" % won.index(1)}


def test_whole_database_commands_are_atomic(crowd):
    def fill_and_empty(client, turn):
        removals = [["DEL", *KEYS], ["FLUSHDB"], ["SWAPDB", 0, 1], ["FLUSHALL", "ASYNC"], ["UNLINK", *KEYS]]
        client.pipeline(argv for removal in removals for argv in (mset(KEYS, turn), removal))

    def look(client, turn):
        for reply in client.pipeline([["DBSIZE"], ["KEYS", "*"], ["EXISTS", *KEYS]] * 10):
            assert (len(reply) if isinstance(reply, list) else reply) in (0, len(KEYS))

    crowd(fill_and_empty, fill_and_empty, look, look)


def test_time_never_runs_backwards_in_the_order(crowd):
    def stamp_and_check(client, turn):
        commands = [argv for key in KEYS for argv in (["PEXPIRETIME", key], ["SET", key, 1, "PX", 10**6])]
        replies = client.pipeline(transaction(*commands, ["PEXPIRETIME", KEYS[-1]]))[-1]
        assert len(set(replies[:-1:2])) == 1 and replies[0] <= replies[-1]

    crowd(*[stamp_and_check] * 4)


def test_each_element_goes_to_exactly_one_waiter(client, crowd):
    queues, numbers, popped = keys("queue", 6), itertools.count(), []

    def push(client, turn):
        client.pipeline(["RPUSH", random.choice(queues), next(numbers)] for _ in range(2))

    def pop(client, turn):
        if reply := client("BLPOP", *random.sample(queues, random.randint(1, 6)), 0.005):
            popped.append(reply[1])

    def move(client, turn):
        assert not isinstance(client("BLMOVE", *random.sample(queues, 2), "LEFT", "RIGHT", 0.005), Error)

    crowd(push, push, move, move, *[pop] * 6, until=lambda: popped)
    left = [element for queue in queues for element in client("LRANGE", queue, 0, -1)]
    assert sorted(map(int, popped + left)) == list(range(next(numbers)))


def test_a_waiter_is_served_before_the_next_command(server, crowd):
    waiter, queues = server.connect(), keys("queue", 8)

    def feed(client, turn):
        source, target = random.sample(queues, 2)
        waiter.send("BLMOVE", source, target, "LEFT", "LEFT", 0)
        eventually(lambda: client.info("clients")["blocked_clients"] == "1")
        commands = [["RPUSH", source, turn], ["LPOP", target], ["EXISTS", *queues]]
        assert client.pipeline(commands) == [1, b"%d" % turn, 0]
        assert waiter.read() == b"%d" % turn

    crowd(feed, rewrite_all)


@pytest.mark.parametrize("change", ["grows", "shrinks"])
def test_scan_returns_every_lasting_key_while_the_table(change, server, client):
    lasting, passing = keys("lasting", 3000), keys("passing", 20_000)
    chunks = [passing[start:start + 500] for start in range(0, len(passing), 500)]
    client(*mset(lasting, 1))
    if change == "shrinks":
        client.pipeline(mset(chunk, 1) for chunk in chunks)
    other = server.connect()
    cursors = {count: b"0" for count in range(7, 27)}
    seen = {count: set() for count in cursors}
    while cursors:
        replies = client.pipeline(["SCAN", cursor, "COUNT", count] for count, cursor in cursors.items())
        for count, (cursor, names) in zip(list(cursors), replies):
            assert int(cursor) < 2**53
            seen[count].update(names)
            cursors[count] = cursor
        cursors = {count: cursor for count, cursor in cursors.items() if cursor != b"0"}
        if chunks:
            other(*(mset(chunks.pop(), 1) if change == "grows" else ["DEL", *chunks.pop()]))
    assert not chunks, "the scans ended before the table had finished changing"
    required, allowed = ({name.encode() for name in names} for names in (lasting, lasting + passing))
    for names in seen.values():
        assert not required - names and not names - allowed


def test_commands_that_stop_the_server_run_under_load(server, crowd):
    one_at_a_time = threading.Lock()

    def configure(client, turn):
        with one_at_a_time:
            limit = b"%d" % (5000 + turn % 1000)
            commands = [["CONFIG", "SET", "maxclients", limit], ["CONFIG", "GET", "maxclients"]]
            assert client.pipeline(commands) == ["OK", [b"maxclients", limit]]

    def list_in_transaction(client, turn):
        before, listing, after = client.pipeline(
            transaction(["MGET", *KEYS], ["CLIENT", "LIST"], ["MGET", *KEYS]))[-1]
        assert before == after and b"id=%d " % client("CLIENT", "ID") in listing

    def kill_a_busy_client(client, turn):
        with server.connect() as victim:
            victim_id = victim("CLIENT", "ID")
            victim.send_all([mset(KEYS, "victim")] * DEPTH)
            assert client("CLIENT", "KILL", "ID", victim_id) == 1
            victim.read_to_end()
            assert client("CLIENT", "LIST", "ID", victim_id) == b""

    crowd(rewrite_all, rewrite_all, see_all_equal, configure, configure, list_in_transaction,
          kill_a_busy_client)


def test_clients_that_vanish_in_mid_command_harm_nobody(server, client, crowd):
    def vanish(_, turn):
        with server.connect() as client:
            client.send_all([["WATCH", *KEYS[:3]], *transaction(["INCR", KEYS[0]], ["DECR", KEYS[5]]) * 5,
                             ["MULTI"], ["INCR", KEYS[1]]])
            client.write(b"*1\r\n$4\r\nEXE"[:turn % 12])

    crowd(vanish, vanish, transfer, audit)
    audit(client, 0)


def test_no_thread_sleeps_through_a_stop(client):
    """Nothing else goes on, so no other event can make up for a wake-up that is lost."""
    for _ in range(40):
        assert client.pipeline([["CONFIG", "RESETSTAT"]] * 50) == ["OK"] * 50


def test_a_look_up_is_right_after_the_entry_that_was_prefetched_has_gone(client, dice):
    """Each pipeline moves, frees and swaps entries between a key's prefetch and its command."""
    model, other, commands, expected = {}, {}, [], []
    for _ in range(20_000):
        key, roll = f"k{dice.randrange(12)}", dice.random()
        if roll < 0.01:
            model, other = other, model
            commands.append(["SWAPDB", 0, 1])
            expected.append("OK")
        elif roll < 0.015:
            model.clear()
            commands.append(["FLUSHDB"])
            expected.append("OK")
        elif roll < 0.2:
            commands.append(["DEL", key])
            expected.append(int(model.pop(key, None) is not None))
        elif roll < 0.55:
            model[key] = key.encode() * dice.choice([1, 2, 9, 600])
            commands.append(["SET", key, model[key]])
            expected.append("OK")
        else:
            commands.append(["GET", key])
            expected.append(model.get(key))
    assert client.pipeline(commands) == expected


def test_a_command_may_block_on_a_shard_whose_large_reply_has_just_left(server, client):
    """Several keys are tried, since the hashes decide which share a shard."""
    elements = [b"e" * 100] * 500
    client("RPUSH", "big", *elements)
    for i in range(40):
        with server.connect() as waiter:
            waiter.send_all([["LRANGE", "big", 0, -1], ["INCR", f"n{i}"], ["BLPOP", f"empty{i}", 0]])
            assert [waiter.read(), waiter.read()] == [elements, 1]
