"""Messages, events and invalidations keep their place in the one order, and nobody waits for a subscriber."""
import collections
import itertools
import random
import time

import pytest

from blackbox.crowd import keys, run_crowd, transaction
from support.client import eventually
from support.resp import Push

KEYS = keys("k", 12)


def subscriber(server, *argv, protocol=2):
    client = server.connect()
    client("HELLO", protocol)
    client.send(*argv)
    for _ in argv[1:]:
        client.read()
    return client


def read_until(client, last):
    return list(itertools.takewhile(lambda payload: payload != last, iter(lambda: client.read()[-1], None)))


def next_reply(client, on_push):
    while isinstance(reply := client.read(), Push):
        on_push(reply)
    return reply


def test_all_subscribers_hear_one_order(server, client, effort):
    listeners = [subscriber(server, *argv, protocol=protocol) for protocol in (2, 3, 2)
                 for argv in (["SUBSCRIBE", "a", "b"], ["PSUBSCRIBE", "[ab]"])]

    def publish(own, turn):
        commands = [["PUBLISH", "ab"[i // 15], f"{id(own)} {turn * 30 + i}"] for i in range(30)]
        assert own.pipeline(commands) == [len(listeners)] * 30

    def come_and_go(_, turn):
        subscriber(server, "SUBSCRIBE", "other").close()

    turns = run_crowd(server, 0.3 * effort, *[publish] * 4, come_and_go)
    client("PUBLISH", "a", "end")
    first, *others = [read_until(listener, b"end") for listener in listeners]
    assert all(heard == first for heard in others)
    by_publisher = collections.defaultdict(list)
    for publisher, number in map(bytes.split, first):
        by_publisher[publisher].append(int(number))
    assert sorted(by_publisher.values()) == sorted(list(range(30 * count)) for count in turns[:4])


def test_events_come_in_the_order_of_the_writes(launch, effort):
    server = launch("--notify-keyspace-events", "E$")
    listener = subscriber(server, "SUBSCRIBE", "__keyevent@0__:set")
    script = "redis.call('RPUSH', 'order', KEYS[1]) return redis.call('SET', KEYS[1], 1)"

    def write(own, turn):
        names = random.sample(KEYS, 3)
        own.pipeline([*transaction(["MSET", names[0], 1, names[1], 1], ["RPUSH", "order", *names[:2]]),
                      ["EVAL", script, 1, names[2]]])

    run_crowd(server, 0.3 * effort, *[write] * 4)
    server.control("SET", "end", 1)
    assert read_until(listener, b"end") == server.control("LRANGE", "order", 0, -1)


def test_a_subscription_is_in_force_once_acknowledged(server, effort):
    def subscribe_then_publish():
        publisher = server.connect()

        def act(own, turn):
            channel = f"{id(own)}.{turn}"
            own("SUBSCRIBE", channel)
            assert publisher("PUBLISH", channel, turn) == 1
            own.send("UNSUBSCRIBE")
            assert [own.read()[0], own.read()[0]] == [b"message", b"unsubscribe"]
            assert publisher("PUBLISH", channel, turn) == 0
        return act

    run_crowd(server, 0.3 * effort, *(subscribe_then_publish() for _ in range(4)))


def test_subscribers_may_hang_up_while_messages_are_on_their_way(server, client, effort):
    def publish(own, turn):
        own.pipeline([["PUBLISH", "c", "x" * 200]] * 20)

    def come_and_go(_, turn):
        subscriber(server, "PSUBSCRIBE" if turn % 2 else "SUBSCRIBE", "c").close()

    run_crowd(server, 0.3 * effort, publish, publish, *[come_and_go] * 3)
    eventually(lambda: client("PUBLISH", "c", "x") == 0)
    assert client.info("clients")["pubsub_clients"] == "0"


@pytest.mark.gyre_only
@pytest.mark.parametrize("mode", [[], ["BCAST"]], ids=["default", "bcast"])
def test_a_tracked_cache_is_never_stale(server, effort, mode):
    """A reply may show a write only once every invalidation that the write caused has arrived."""
    def write(own, turn):
        own.pipeline([["INCR", name] for name in random.sample(KEYS, 4)])
        time.sleep(0.001)

    def cache_reader():
        cache = {}

        def drop(push):
            for name in push[1]:
                cache.pop(name.decode(), None)

        def act(own, turn):
            if not turn:
                own.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON", *mode]])
            names = random.choices(KEYS, k=30)
            own.send_all(["GET", name] for name in names)
            for name in names:
                value = next_reply(own, drop)
                assert cache.setdefault(name, value) == value
        return act

    run_crowd(server, 0.4 * effort, write, write, *(cache_reader() for _ in range(3)))


def test_many_readers_of_one_key_are_each_told_once(server, client):
    readers = [server.connect() for _ in range(70)]
    for reader in readers:
        reader.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"], ["GET", "k"], ["GET", "k"]])
    assert client.info("stats")["tracking_total_items"] == "70"
    client("SET", "k", 1)
    for reader in readers:
        assert [reader("PING"), reader.read()] == [[b"invalidate", [b"k"]], "PONG"]
    assert client.info("stats")["tracking_total_items"] == "0"


def test_invalidations_can_be_redirected(server, client):
    target, tracker = server.connect(), server.connect()
    target_id = target("CLIENT", "ID")
    tracker("HELLO", 3)
    assert tracker("CLIENT", "TRACKING", "ON", "REDIRECT", target_id) == "OK"
    assert tracker("CLIENT", "GETREDIR") == target_id
    target("SUBSCRIBE", "__redis__:invalidate")
    tracker("MGET", "a", "b")
    client("SET", "a", 1)
    assert target.read() == [b"message", b"__redis__:invalidate", [b"a"]]

    target.close()
    eventually(lambda: client("PUBSUB", "CHANNELS") == [])
    client("SET", "b", 1)
    assert tracker.read() == [b"tracking-redir-broken", target_id]
    assert b"flags=tR" in tracker("CLIENT", "INFO")


def test_a_blocked_read_is_answered_before_it_is_invalidated(server, client):
    reader = server.connect()
    reader.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"]])
    for turn in range(1, 20):
        reader.send("XREAD", "BLOCK", 0, "STREAMS", f"s{turn}", 0)
        eventually(lambda: client.info("clients")["blocked_clients"] == "1")
        client.pipeline([["XADD", f"s{turn}", 1, "f", "v"], ["DEL", f"s{turn}"]])
        assert next_reply(reader, lambda push: None)
        assert reader.read() == [b"invalidate", [b"s%d" % turn]]
        assert reader("PING") == "PONG"  # Only now is it sure to count as blocked no longer.


def test_keys_past_the_tracking_limit_are_invalidated(server, client):
    reader, dropped = server.connect(), []
    client("CONFIG", "SET", "tracking-table-max-keys", 100)
    reader.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"]])
    for name in keys("k", 300):
        reader.send("GET", name)
        next_reply(reader, dropped.append)
    client("CONFIG", "SET", "tracking-table-max-keys", 10)
    while len(dropped) < 290:
        dropped.append(reader.read())
    kept = int(client.info("stats")["tracking_total_keys"])
    assert len({push[1][0] for push in dropped}) == 290 and 0 < kept <= 10


def test_expiry_and_eviction_are_announced(launch):
    server = launch("--notify-keyspace-events", "Exe", "--maxmemory-policy", "allkeys-random")
    client, listener = server.connect(), subscriber(server, "PSUBSCRIBE", "__keyevent*", protocol=3)
    listener("CLIENT", "TRACKING", "ON", "BCAST", "NOLOOP")
    listener.pipeline([["SET", "old", 1], ["SET", "brief", 1, "PX", 20]])
    for name, event in (b"brief", b"expired"), (b"old", b"evicted"):
        assert sorted([listener.read(), listener.read()]) == [
            [b"invalidate", [name]], [b"pmessage", b"__keyevent*", b"__keyevent@0__:" + event, name]]
        client("CONFIG", "SET", "maxmemory", 1)


@pytest.mark.parametrize("limit", ["1mb 0 0", "0 1mb 1"], ids=["hard", "soft"])
def test_a_stuck_subscriber_is_dropped(launch, limit):
    server = launch("--client-output-buffer-limit", "pubsub " + limit)
    client, stuck = server.connect(), subscriber(server, "SUBSCRIBE", "c")
    start = time.monotonic()
    for _ in range(100):
        client("PUBLISH", "c", "x" * 200_000)
    eventually(lambda: client("PUBLISH", "c", "x") == 0)
    assert time.monotonic() - start >= int(limit.split()[-1])
    assert client.info("stats")["client_output_buffer_limit_disconnections"] == "1"
    assert len(stuck.read_to_end()) < 100 * 200_000


def test_a_reply_past_the_normal_limit_drops_its_client(launch):
    server = launch("--client-output-buffer-limit", "normal 1mb 0 0")
    client = server.connect()
    client("SET", "k", "x" * 2_000_000)
    client.send("GET", "k")
    assert client.read_to_end() == b""


def test_a_subscriber_is_never_idle(server):
    listener, idle = subscriber(server, "SUBSCRIBE", "c"), server.connect()
    assert idle("CONFIG", "SET", "timeout", 1) == "OK"
    assert idle.read_to_end() == b""
    assert listener("PING") == [b"pong", b""]


def test_a_pause_of_writes_lets_reads_through(server, client):
    writer, publisher = server.connect(), server.connect()
    client("CLIENT", "PAUSE", 100_000, "WRITE")
    writer.send_all([["GET", "k"], ["SET", "k", 1], ["GET", "k"]])
    publisher.send("PUBLISH", "c", "x")
    assert writer.read() is None
    assert not writer.has_input(0.05) and not publisher.has_input()
    assert client("GET", "k") is None
    client("CLIENT", "UNPAUSE")
    assert [writer.read(), writer.read(), publisher.read()] == ["OK", b"1", 0]


def test_a_pause_ends_by_itself_and_expiry_resumes(server, client):
    start = time.monotonic()
    client.pipeline(transaction(["SET", "k", 1, "PX", 50], ["CLIENT", "PAUSE", 200], ["CLIENT", "PAUSE", 1]))
    assert client("PING") == "PONG"
    assert time.monotonic() - start > 0.19
    eventually(lambda: client("DBSIZE") == 0)
