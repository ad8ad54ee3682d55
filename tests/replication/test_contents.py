"""A replica holds what its primary holds, whoever made either."""
import threading

import pytest

from differential.catalogue import Catalogue
from differential.generator import START_MS
from persistence.servers import LOG, Keeper
from persistence.workload import Workload
from replication.group import (Peer, assert_equal, await_link, await_offset, contents, fill, follow, server_of, state,
                               syncs)
from support.client import eventually
from support.programs import output_of
from support.resp import Error
from support.server import REDIS, redis_is_current

LATER_MS = 337  # So that no deadline is in its last millisecond, on which versions disagree.


def play(workload, primary, replicas, seed, halfway=None, ahead_ms=0):
    """A replica's clock is wrong while it applies, as it may be, and is set right to compare."""
    for replica in replicas:
        replica.set_clock(START_MS + ahead_ms)
    now_ms = workload.play(primary, seed, START_MS, halfway)
    primary.set_clock(now_ms + LATER_MS)
    contents(primary, portable=isinstance(primary, Peer))  # Reading removes what has expired.
    if ahead_ms:
        await_offset(primary, *replicas)
    for replica in replicas:
        replica.set_clock(now_ms + LATER_MS)


def shared_workload(gyre, peer, make):
    """What an older server is sent must be a command that it has."""
    if make == "redis" and redis_is_current():
        return Workload.of(gyre, Catalogue(peer.control).keys())
    ours, theirs = Catalogue(gyre.control), Catalogue(peer.control)

    def tokens(command):
        return {token.upper() for argument in command.arguments for token in argument.tokens()}

    shared = ours.keys() & theirs.keys() - {"restore"}  # Its payloads are of every version.
    return Workload(ours, {name for name in shared if tokens(ours[name]) <= tokens(theirs[name])})


@pytest.mark.parametrize("make", ["redis", "redis7", "valkey"])
@pytest.mark.parametrize("gyre_leads", [True, False], ids=["gyre-leads", "gyre-follows"])
def test_random_commands_reach_another_make(up, make, gyre_leads, dice, effort):
    gyre, peer = up(server_of(3)), up(Peer(make))
    primary, replica = (gyre, peer) if gyre_leads else (peer, gyre)
    workload = shared_workload(gyre, peer, make)
    # Redis keeps a few changes from its replicas, such as the consumer that an idle XCLAIM makes.
    model = primary if gyre_leads else up(Peer(make))
    replicas = {replica, model} - {primary}
    primary.control("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    for round in range(1 + int(6 * effort)):
        primary.control("FLUSHALL")
        play(workload, primary, replicas, dice.randrange(10**9))
        for each in replicas if round == 0 else ():
            follow(each, primary)
        await_offset(primary, *replicas)
        assert_equal(model, replica)
    assert syncs(primary) == (len(replicas), 0)


def test_a_chain_stays_equal_while_links_are_cut_and_servers_killed(up, dice, effort):
    primary = up(Keeper(*LOG, "--repl-backlog-size", "16kb", shards=4))
    middle = up(Keeper(*LOG, "--replicaof", *primary.address, shards=1))
    last = up(server_of(3, "--replicaof", *middle.address))
    workload = Workload.of(primary)
    mishaps = [None, ["CLIENT", "KILL", "TYPE", "replica"], ["BGREWRITEAOF"]]
    for _ in range(int(16 * effort)):
        primary.control("FLUSHALL")
        victim = dice.choice([None, None, primary, middle, last])
        if victim:
            victim.restart() if dice.random() < 0.5 else (victim.stop(), victim.start())
        play(workload, primary, [middle, last], dice.randrange(10**9), dice.choice(mishaps))
        if dice.random() < 0.3:
            dice.choice([middle, last]).control("CLIENT", "KILL", "TYPE", "master")
        assert_equal(primary, middle, last)


SMALL_ENCODINGS = [word for name in (
    "hash-max-listpack-entries", "set-max-intset-entries", "set-max-listpack-entries", "zset-max-listpack-entries",
    "list-max-listpack-size", "stream-node-max-entries") for word in (f"--{name}", 1)]


def test_a_replicas_own_clock_and_encodings_change_nothing(up, dice, effort):
    plain, odd = up(server_of(1)), up(server_of(4, *SMALL_ENCODINGS))
    workload = Workload.of(plain)
    for primary, replica in (plain, odd), (odd, plain):
        primary.control("REPLICAOF", "NO", "ONE")
        follow(replica, primary)
        for _ in range(int(5 * effort)):
            primary.control("FLUSHALL")
            play(workload, primary, [replica], dice.randrange(10**9), ahead_ms=10**10)
            assert_equal(primary, replica)


def test_a_range_of_names_among_unequal_scores_is_the_same_on_a_replica(up, dice):
    primary = up(server_of(2))
    replica = follow(up(server_of(2, *SMALL_ENCODINGS)), primary)
    for i in range(30):
        bounds = sorted(f"[m{dice.randrange(100)}" for _ in range(2))
        primary.control.pipeline([
            ["ZADD", f"z{i}", *(word for n in range(100) for word in (dice.randrange(9), f"m{n}"))],
            ["ZRANGESTORE", f"copy{i}", f"z{i}", *bounds[::-1], "BYLEX", "REV", "LIMIT", 1, 20],
            ["ZREMRANGEBYLEX", f"z{i}", *bounds]])
    assert_equal(primary, replica)


@pytest.mark.parametrize("make", [2, "redis"])
def test_a_replica_adds_a_message_that_only_its_primary_has_forgotten(up, make):
    if make == "redis" and not redis_is_current():
        pytest.skip("this Redis has no idempotent XADD")
    primary = up(server_of(make))
    replica = follow(up(Keeper(*LOG)), primary)
    primary.control("CONFIG", "SET", "stream-idmp-maxsize", 1)
    ids = primary.control.pipeline(["XADD", "s", "IDMP", "producer", name, "*", "f", "v"] for name in "abaa")
    await_offset(primary, replica)
    assert [entry[0] for entry in replica.control("XRANGE", "s", "-", "+")] == ids[:3]
    primary.stop()
    replica.restart()
    assert replica.control("XADD", "s", "IDMP", "producer", "a", "*", "f", "v") == ids[-1]


def test_a_replica_takes_strings_beyond_its_own_limit(up):
    primary = up(server_of(2))
    replica = follow(up(server_of(2, "--proto-max-bulk-len", "1mb")), primary)
    primary.control.pipeline([["SETRANGE", "a", 2 << 20, "x"], ["APPEND", "a", "y"], ["SETBIT", "b", 16 << 20, 1],
                              ["BITFIELD", "c", "SET", "u8", 16 << 20, 1], ["SET", "d", "x" * (2 << 20)]])
    await_offset(primary, replica)
    assert replica.control("MGET", *"abcd") == primary.control("MGET", *"abcd")


@pytest.mark.parametrize("makes", [(2, "redis", 3), ("redis", 2, "valkey"), (1, 2, 3)], ids=str)
def test_a_replicas_replica_joins_in_the_database_that_the_stream_is_in(up, makes):
    primary, middle, last = (up(server_of(make)) for make in makes)
    follow(middle, primary)
    primary.control.pipeline([["SELECT", 7], ["INCR", "n"], ["WAIT", 1, 0]])
    follow(last, middle)
    primary.control("INCR", "n")
    assert_equal(primary, middle, last)


def test_valkey_gets_the_deadlines_of_fields_in_its_own_format(up):
    gyre, valkey = up(server_of(2)), up(Peer("valkey"))
    for key, count in ("small", 3), ("large", 5000):
        gyre.control("HSET", key, *(word for i in range(count) for word in (i, "v")))
        assert gyre.control("HPEXPIREAT", key, 2**42, "FIELDS", 2, 0, 2) == [1, 1]
    assert_equal(gyre, follow(valkey, gyre))
    assert_equal(valkey, follow(up(server_of(2)), valkey))


def test_functions_filters_and_indexes_replace_the_replicas_own(up):
    primary, replica = up(server_of(3)), up(server_of(2))

    def define(server, name):
        source = f"#!lua name={name}\nredis.register_function{{function_name='{name}', flags={{'no-writes'}}, " \
                 f"callback=function() return '{name}' end}}"
        replies = server.control.pipeline([
            ["FUNCTION", "LOAD", source], ["BF.ADD", f"filter:{name}", name], ["FT.SUGADD", f"words:{name}", name, 1],
            ["FT.CREATE", name, "PREFIX", 1, f"{name}:", "SCHEMA", "t", "TEXT"], ["HSET", f"{name}:1", "t", "hello"]])
        assert not any(isinstance(reply, Error) for reply in replies), replies

    define(replica, "own")
    define(primary, "synced")
    follow(replica, primary)
    define(primary, "streamed")
    await_offset(primary, replica)
    assert sorted(replica.control("FT._LIST")) == sorted(primary.control("FT._LIST"))
    assert isinstance(replica.control("FCALL_RO", "own", 0), Error)
    for name in "synced", "streamed":
        for read in (["FCALL_RO", name, 0], ["BF.EXISTS", f"filter:{name}", name], ["FT.SUGGET", f"words:{name}", "s"],
                     ["FT.SEARCH", name, "hello"]):
            assert replica.control(*read) == primary.control(*read)


def test_readers_see_only_prefixes_of_the_order(up, effort):
    primary = up(server_of(2))
    replica = follow(up(server_of(4)), primary)
    keys, rounds = [f"k{i}" for i in range(8)], int(3000 * effort)

    def write():
        with primary.connect() as client:
            for start in range(1, rounds + 1, 50):
                client.pipeline(argv for n in range(start, start + 50) for argv in (
                    *(["SET", key, n] for key in keys), ["MULTI"], ["INCR", "a"], ["INCR", "b"], ["EXEC"]))

    writer = threading.Thread(target=write)
    writer.start()
    while True:
        *values, a, b = (int(value or 0) for value in replica.control("MGET", *keys, "a", "b"))
        assert a == b and values == sorted(values, reverse=True) and values[0] - a <= 1 and values[-1] >= a
        if a >= rounds:
            break
    writer.join()


def test_a_waiter_sees_a_transaction_whole(up):
    primary = up(server_of(2))
    replica = follow(up(server_of(3)), primary)
    reader = replica.connect()
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    assert not reader.has_input(0.05)
    primary.control.pipeline([["MULTI"], ["XADD", "s", 1, "f", "v"], ["XADD", "s", 2, "f", "v"], ["EXEC"]])
    assert len(reader.read()[0][1]) == 2


def test_large_values_and_long_transactions_cross_many_reads(up):
    primary = up(server_of(2))
    replica = follow(up(server_of(2)), primary)
    primary.control("SET", "large", "x" * (5 << 20))
    primary.control.pipeline([["MULTI"], *(["RPUSH", f"list:{i % 7}", i] for i in range(20000)), ["EXEC"]])
    primary.control("SET", "after", 1)
    assert_equal(primary, replica)


def test_a_full_sync_under_writes_loses_none(up):
    primary, replica = up(server_of(3)), up(server_of(2))
    fill(primary, 20000)
    replica.control("REPLICAOF", *primary.address)
    rounds = 0
    while rounds < 3 or state(replica)["master_link_status"] != "up":
        primary.control.pipeline(["APPEND", f"key:{i}", "+"] for i in range(rounds % 50, 20000, 50))
        rounds += 1
    await_offset(primary, replica)
    everything = ["MGET", *(f"key:{i}" for i in range(20000))]
    assert replica.control(*everything) == primary.control(*everything)


def test_expiry_on_a_replica_waits_for_the_primary(up):
    primary, replica = up(server_of(2)), up(server_of(2))
    for server in primary, replica:
        server.set_clock(1000)
    follow(replica, primary)
    primary.control.pipeline([["SET", "k", "v", "PX", 50], ["HSET", "h", "f", 1, "g", 2],
                              ["HPEXPIRE", "h", 50, "FIELDS", 1, "f"]])
    await_offset(primary, replica)
    replica.set_clock(9000)
    reads = [["GET", "k"], ["HGET", "h", "f"], ["HMGET", "h", "f"], ["HRANDFIELD", "h", 5], ["RANDOMKEY"], ["DBSIZE"]]
    assert replica.control.pipeline(reads) == [None, None, [None], [b"g"], b"h", 2]
    primary.control.pipeline([["PERSIST", "k"], ["HPERSIST", "h", "FIELDS", 1, "f"]])
    await_offset(primary, replica)
    assert replica.control.pipeline(reads[:2]) == [b"v", b"1"]


def test_a_writable_replica_reclaims_only_the_keys_whose_deadlines_it_set(up):
    primary, replica = up(server_of(2)), up(server_of(3, "--replica-read-only", "no"))
    for server in primary, replica:
        server.set_clock(1000)
    follow(replica, primary)
    primary.control.pipeline([["SET", "theirs", "v", "PX", 50], ["SET", "shortened", "v"]])
    await_offset(primary, replica)
    replica.control.pipeline([["SET", "taken", "v", "PX", 40], ["PEXPIRE", "shortened", 50], ["RPUSH", "list", 1],
                              ["PEXPIRE", "list", 50], ["RENAME", "list", "renamed"], ["SET", "kept", "v", "PX", 50],
                              ["PERSIST", "kept"], *(["SET", f"own:{i}", "v", "PX", 60] for i in range(500))])
    primary.control("SET", "taken", "again", "PX", 50)
    await_offset(primary, replica)
    replica.set_clock(9000)
    eventually(lambda: replica.control("DBSIZE") == 3)
    primary.control.pipeline([["PERSIST", "theirs"], ["PERSIST", "taken"]])
    await_offset(primary, replica)
    assert replica.control("MGET", "theirs", "taken", "kept") == [b"v", b"again", b"v"]
    assert replica.control.pipeline([["SET", "last", "v", "PX", 50], ["FLUSHALL", "SYNC"]]) == ["OK", "OK"]


@pytest.mark.parametrize("make", [2, "redis"])
def test_a_writable_replica_hides_the_fields_whose_deadlines_it_set_but_keeps_them(up, make):
    if make == "redis" and not redis_is_current():
        pytest.skip("needs Redis 8.8")
    replica = follow(up(server_of(make, "--replica-read-only", "no")), up(server_of(1)))
    replica.set_clock(START_MS)
    client = replica.control
    client.pipeline([["HSETEX", "h", "PX", 50, "FIELDS", 1, "f", 1], ["SET", "later", 1, "PX", 60]])
    replica.set_clock(START_MS + 100)
    eventually(lambda: client("DBSIZE") == 1)
    assert client.pipeline([["HGET", "h", "f"], ["HGETALL", "h"], ["HLEN", "h"]]) == [None, [], 1]
    client("REPLICAOF", "NO", "ONE")
    replica.set_clock(START_MS + 10000)
    eventually(lambda: client("DBSIZE") == 0)


def test_messages_reach_a_replicas_subscribers_but_not_the_log(up):
    primary = up(Keeper(*LOG))
    subscriber = follow(up(server_of(2)), primary).connect()
    subscriber("SUBSCRIBE", "news")
    primary.control.pipeline([["MULTI"], ["SET", "k", 1], ["PUBLISH", "news", "extra"], ["SET", "j", 2], ["EXEC"]])
    assert subscriber.read() == [b"message", b"news", b"extra"]
    assert not any(b"extra" in path.read_bytes() for path in primary.directory.glob("appendonlydir/*"))
    primary.restart()
    assert primary.control("MGET", "k", "j") == [b"1", b"2"]


def test_redis_cli_fetches_a_snapshot(up, tmp_path):
    primary = up(server_of(3))
    fill(primary, 1000)
    output_of(REDIS.with_name("redis-cli"), "-p", primary.port, "--rdb", tmp_path / "dump.rdb")
    assert contents(up(server_of(1, data=tmp_path))) == contents(primary)
    assert state(primary)["repl_backlog_active"] == "0"


def test_redis_cli_watches_the_stream_with_no_data_first(up):
    primary = up(server_of(2))
    primary.control("SET", "earlier", 1)
    watcher = primary.connect()
    assert watcher("REPLCONF", "rdb-filter-only", "") == "OK"
    watcher.send("SYNC")
    eventually(lambda: state(primary)["repl_backlog_active"] == "1")
    primary.control("SET", "later", 1)
    seen = b""
    while b"later" not in seen:
        seen += watcher.socket.recv(4096) or pytest.fail("it hung up")
    assert b"earlier" not in seen


def test_the_link_uses_tls_and_a_user(up):
    primary = up(server_of(2, "--user", "default", "on", "nopass", "~*", "+@all", "-psync", tls=True))
    primary.control("ACL", "SETUSER", "copier", "on", ">secret", "+psync", "+replconf", "+ping")
    fill(primary, 2000, size=300)
    replica = up(server_of(2, "--tls-replication", "yes", "--replicaof", "127.0.0.1", primary.tls_port,
                           "--masteruser", "copier", "--masterauth", "mistaken", tls=True))
    eventually(lambda: "WRONGPASS" in state(replica)["master_link_error"])
    replica.control("CONFIG", "SET", "masterauth", "secret")
    await_link(replica)
    fill(primary, 2000, "more", size=300)
    assert_equal(primary, replica)
    assert f"port={replica.tls_port}," in state(primary)["slave0"]
    assert "secret" not in replica.log() and "mistaken" not in replica.log()


def test_a_stored_sort_reaches_the_replica_in_the_order_that_chance_gave_it(up):
    """The weights are all equal, so the order is that of the set's table, which differs between servers."""
    primary = up(server_of(2))
    replica = follow(up(server_of(3)), primary)
    names = [f"name:{i}" for i in range(700)]
    primary.control.pipeline([["SADD", "names", *names], ["RPUSH", "sorted", "old"],
                              ["MSET", *(word for name in names for word in (f"weight:{name}", "same"))]])
    assert primary.control("SORT", "names", "BY", "weight:*", "ALPHA", "STORE", "sorted") == len(names)
    assert_equal(primary, replica)


@pytest.mark.parametrize("is_empty", [True, False], ids=["as-it-comes", "stored-first"])
def test_a_snapshot_of_many_pieces_and_large_keys_arrives_whole(up, is_empty, dice):
    primary, replica = up(server_of(3)), up(server_of(4))
    noise = [dice.randbytes(3000) for _ in range(1500)]
    primary.control.pipeline([*(["SET", i, text] for i, text in enumerate(noise)), ["RPUSH", "list", *noise],
                              ["SADD", "set", *noise], ["SET", "string", b"".join(noise)]])
    if not is_empty:
        replica.control("SET", "old", 1)
    follow(replica, primary)
    assert primary.control.pipeline([["DEL", 7], ["WAIT", 1, 0]]) == [1, 1]
    assert replica.control("DEBUG", "DIGEST") == primary.control("DEBUG", "DIGEST")
