"""Slots on the move."""
import collections
import contextlib
import itertools
import json
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import redis
from redis.crc import key_slot

from cluster.rig import HIGH_KEY, SHORT_LEASE_S, await_replica, in_background
from support.client import Client, eventually
from support.programs import running
from support.resp import is_error
from support.server import Gyre


class Counters:
    """Each reply is one more than the last, or a write has been lost or repeated."""

    def __init__(self, node, prefix):
        self.client = redis.RedisCluster("127.0.0.1", node.port)
        self.prefix, self.counts = prefix, collections.Counter()

    def __call__(self):
        key = f"{self.prefix}:{random.randrange(200)}"
        self.counts[key] += 1
        if random.random() < 0.2:
            reply = self.client.execute_command("EVAL", "return redis.call('INCR', KEYS[1])", 1, key)
        else:
            reply = self.client.incr(key)
        assert reply == self.counts[key]


def test_counters_lose_and_repeat_nothing_while_nodes_come_and_go(cluster):
    first, second, *_ = cluster.create(2, replicas=1)
    data = cluster.fill(20_000)
    counters = Counters(first, "redis-py")
    with running("node", Path(__file__).with_name("counters.js"), first.port, stdout=subprocess.PIPE) as node_js:
        assert node_js.stdout.readline() == "ready\n"
        with in_background(counters):
            third = cluster.add()
            replica = cluster.add("--replica-of", third.name)
            cluster.tool("rebalance")
            assert sorted(len(node.slots()) for node in (first, second, third)) == [5461, 5461, 5462]
            cluster.tool("failover", replica.name)
            cluster.tool("remove", second.name)
        node_js.terminate()
        counts = {**json.loads(node_js.stdout.readline()), **counters.counts}
    cluster.settle()
    assert cluster.primaries() == [first, replica]
    assert second.stored() == 0
    cluster.check({**data, **{key: b"%d" % count for key, count in counts.items()}})
    await_replica(third, replica)
    assert third.stored() == replica.stored()


def test_every_type_and_deadline_arrives_and_clients_are_sent_after_it(cluster):
    source, = cluster.create(1)
    client, keys = source.connect(), [f"{{{HIGH_KEY}}}{i}" for i in range(6)]
    for key, (command, *arguments) in zip(keys, [["SET", "v", "EX", 1000], ["RPUSH", *range(3000)], ["SADD", 1, 2],
                                                 ["HSET", "f", "v"], ["ZADD", 1, "m"], ["XADD", "1-1", "f", "v"]]):
        client(command, key, *arguments)
    before = client.pipeline([command, key] for key in keys for command in ("DUMP", "PEXPIRETIME"))
    client("XGROUP", "CREATE", f"{{{HIGH_KEY}}}jobs", "g", "$", "MKSTREAM")
    waiter, consumer, stayer, subscriber, watcher = (source.connect() for _ in range(5))
    consumer.send("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", f"{{{HIGH_KEY}}}jobs", ">")
    waiter.send("BLPOP", HIGH_KEY, 0)
    stayer.send("BLPOP", "bar", 0)
    subscriber("SSUBSCRIBE", HIGH_KEY)
    assert watcher.pipeline([["MULTI"], ["SET", HIGH_KEY, 1]]) == ["OK", "QUEUED"]
    eventually(lambda: client.info("clients")["blocked_clients"] == "3")

    target = cluster.add()
    cluster.tool("rebalance")
    moved = f"MOVED {key_slot(HIGH_KEY.encode())} {target.name}"
    assert target.connect().pipeline([command, key] for key in keys for command in ("DUMP", "PEXPIRETIME")) == before
    assert waiter.read() == consumer.read() == watcher("EXEC") == moved
    assert watcher("PING") == "PONG"
    assert subscriber.read() == [b"sunsubscribe", HIGH_KEY.encode(), 0]
    assert subscriber("PING") == "PONG"
    assert client("RPUSH", "bar", "x") == 1 and stayer.read() == [b"bar", b"x"]
    assert source.stored() == 0


@pytest.mark.parametrize("victim", ["tool", "source", "target", "etcd"])
def test_a_move_resumes_after_a_crash(cluster, stalled, victim):
    source, target, replica, data = stalled
    if process := {"source": source, "target": target, "etcd": cluster.etcd}.get(victim):
        process.kill()
        process.start()
    eventually(source.is_primary)
    gone, _ = data.popitem()
    while key_slot(gone.encode()) < 8192:
        assert source("DEL", gone) == 1
        gone, _ = data.popitem()
    assert source("DEL", gone) == 1
    data.update(cluster.fill(100, "later:"))
    replica("CLIENT", "UNPAUSE")
    eventually(lambda: cluster.phase() is None)
    cluster.settle()
    assert len(source.slots()) == 8192
    cluster.check(data)


def test_a_cancelled_move_leaves_nothing_behind(cluster, stalled):
    source, target, replica, data = stalled
    cluster.tool("cancel")
    replica("CLIENT", "UNPAUSE")
    eventually(lambda: target.stored() == replica.stored() == 0)
    assert len(source.slots()) == 16384
    cluster.check(data)


def test_flushing_the_target_does_not_lose_the_sources_keys(cluster, stalled):
    _, target, replica, data = stalled
    assert target("FLUSHALL") == "OK"
    replica("CLIENT", "UNPAUSE")
    cluster.tool("rebalance")
    cluster.check(data)


def library(name, reply):
    return f"#!lua name={name}\nredis.register_function('{name}', function() return '{reply}' end)"


def test_a_group_gets_functions_and_indexes_with_its_first_slots(cluster):
    source, = cluster.create(1)
    target = cluster.add()
    replica = cluster.add("--replica-of", target.name)
    source("HSET", HIGH_KEY, "title", "hello")
    for node, name in (source, "shared"), (source, "dropped"), (target, "shared"), (target, "own"):
        assert node("FUNCTION", "LOAD", library(name, node.name)) == name.encode()
    for node, name in (source, "both"), (source, "index"), (target, "both"):
        assert node("FT.CREATE", name, "SCHEMA", "title", "TEXT") == "OK"
    source("FT.ALIASADD", "alias", "index")
    assert target("FT.CREATE", "doomed", "SCHEMA", "title", "TEXT") == "OK"
    replica("CLIENT", "PAUSE", 10**6, "WRITE")
    with cluster.tool_running("rebalance"):
        eventually(lambda: cluster.phase() == "copied")
    source("FUNCTION", "LOAD", library("late", source.name))
    source("FUNCTION", "DELETE", "dropped")
    assert target("FT.DROPINDEX", "doomed", "DD") == "OK", "the key that is arriving is not its to delete"
    replica("CLIENT", "UNPAUSE")
    cluster.tool("rebalance")

    cluster.tool("failover", replica.name)
    assert [replica("FCALL", name, 1, HIGH_KEY) for name in ("shared", "late", "own", "dropped")] == [
        source.name.encode(), source.name.encode(), target.name.encode(), "ERR Function not found"]
    for index in "alias", "both":
        assert replica("FT.SEARCH", index, "hello", "NOCONTENT") == [1, HIGH_KEY.encode()]


def test_slots_are_not_copied_from_another_node_at_the_sources_address(cluster):
    source, = cluster.create(1)
    data = cluster.fill(100)
    target = cluster.add()
    source("CONFIG", "SET", "cluster-announce-port", target.port)
    eventually(lambda: [node[1] for _, _, node in target("CLUSTER", "SLOTS")] == [target.port])
    with cluster.tool_running("rebalance"):
        eventually(lambda: "not in that group" in cluster.status()[1])
    source("CONFIG", "SET", "cluster-announce-port", 0)
    cluster.tool("rebalance")
    cluster.check(data)


def test_an_import_waits_while_its_node_is_stopping(cluster, stalled):
    source, target, replica, data = stalled
    target("CONFIG", "SET", "shutdown-timeout", 1000)
    stopper = target.connect()
    stopper.send("SHUTDOWN")
    eventually(lambda: "Waiting for the replicas" in target.log())
    count = target.stored()
    assert source("SET", HIGH_KEY, "v") == "OK"
    time.sleep(0.3)
    assert target.stored() == count
    assert target("SHUTDOWN", "ABORT") == "OK"
    replica("CLIENT", "UNPAUSE")
    cluster.tool("rebalance")
    cluster.check({**data, HIGH_KEY: b"v"})


def test_held_slots_are_released_if_the_target_stops(cluster):
    source, target, replica, data = cluster.stall_a_move(lease_s=SHORT_LEASE_S)
    report = "nodes/" + source("CLUSTER", "MYID").decode()
    eventually(lambda: cluster.etcd.record(report).get("round") == cluster.etcd.layout()["moves"][0]["round"])
    # The source cannot close while a script runs, which gives time to stop the target.
    source("CONFIG", "SET", "busy-reply-threshold", 1)
    busy = source.connect()
    busy.send("EVAL", "while true do end", 0)
    eventually(lambda: is_error(source("PING"), "BUSY"))
    replica("CLIENT", "UNPAUSE")
    eventually(lambda: cluster.phase() == "closing")
    target.process.send_signal(signal.SIGSTOP)
    try:
        source("SCRIPT", "KILL")
        eventually(lambda: source("PING") == "PONG")
        reply = source("SET", HIGH_KEY, "v")
    finally:
        target.process.send_signal(signal.SIGCONT)
    assert reply == "OK" or is_error(reply, "MOVED")
    eventually(lambda: cluster.phase() is None)
    cluster.settle()
    cluster.check({**data, HIGH_KEY: b"v"} if reply == "OK" else data)


def test_a_standalone_server_becomes_a_cluster(cluster):
    data = {f"key:{i}": b"%d" % i for i in range(1000)}
    seed, other = cluster.start_node(), cluster.start_node()
    seed.stop()
    with Gyre("--appendonly", "yes", "--dir", seed.directory) as standalone:
        standalone.connect().pipeline(("SET", *item) for item in data.items())
    seed.start()
    eventually(lambda: "has keys" in cluster.status()[1])
    assert "has keys, which it would lose" in cluster.tool("create", other.name, seed.name, status=1)
    cluster.tool("create", seed.name, other.name)
    assert len(other.slots()) == 8192
    cluster.check(data)


def test_crashes_at_random_moments_of_moves_lose_nothing(cluster, dice, effort):
    """With no replicas, every acknowledged write is in a log."""
    cluster.create(1)
    data, acknowledged = cluster.fill(30_000), []
    second = cluster.add()
    numbers = itertools.count()

    def write():
        keys = [f"written:{next(numbers)}" for _ in range(20)]
        with contextlib.suppress(OSError, EOFError), Client(random.choice(cluster.nodes).address) as client:
            client.send_all(("SET", key, key) for key in keys)
            acknowledged.extend(key for key in keys if client.read() == "OK")
        time.sleep(0.002)

    for _ in range(max(1, round(effort))):
        for argv in ["rebalance"], ["remove", second.name]:
            with in_background(write):
                with cluster.tool_running(*argv):
                    eventually(lambda: len(second.slots()) == (8192 if argv == ["rebalance"] else 0) or cluster.phase())
                    time.sleep(dice.uniform(0, 0.12))
                victim = dice.choice(cluster.nodes)
                victim.kill()
                victim.start()
                eventually(lambda: victim.is_primary() or len(cluster.etcd.layout()["members"]) == 1)
                if len(cluster.etcd.layout()["members"]) == 2:
                    cluster.tool(*argv)
            cluster.settle()
            data.update({key: key.encode() for key in acknowledged})
            assert cluster.pipeline(("GET", key) for key in data) == list(data.values())
        eventually(lambda: "empty" in cluster.status()[1])
        cluster.tool("add", second.name)


def test_search_indexes_follow_the_hashes_that_move(cluster):
    first, = cluster.create(1)
    second = cluster.add()
    for node in first, second:
        assert node("FT.CREATE", "idx", "SCHEMA", "body", "TEXT") == "OK"
    cluster.pipeline(("HSET", f"doc:{i}", "body", "word") for i in range(200))
    cluster.tool("rebalance")
    eventually(lambda: first.stored() + second.stored() == 200)
    for node in first, second:
        total, *found = node("FT.SEARCH", "idx", "word", "LIMIT", 0, 200)
        assert 0 < total < 200 and sorted(found[::2]) == sorted(node("KEYS", "*"))
