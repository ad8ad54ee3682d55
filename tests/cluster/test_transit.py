"""What clients see, and what memory allows, while keys are on two nodes."""
import base64
import re
import resource
import signal
import socket
import subprocess
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.crc import key_slot

from cluster.rig import HIGH_KEY, LONG_LEASE_S, SHORT_LEASE_S, Node
from support.client import eventually
from support.programs import running
from support.resp import as_dict, is_error

LOW_KEY = "bar"  # Slot 5061.
UPPER_HALF = (8192, 16383)


def migration(node, *argv):
    return node("CLUSTER", "MIGRATION", *argv)


def task(node, task_id):
    """Empty until the node knows of it."""
    return next(map(as_dict, migration(node, "STATUS", "ID", task_id)), {})


def await_state(node, task_id, state):
    eventually(lambda: task(node, task_id).get("state") == state)


def check_shows_only(node, keys):
    """They are hashes in the index."""
    keys = sorted(key.encode() for key in keys)
    assert node("DBSIZE") == len(keys) < node.stored()
    assert sorted(node("KEYS", "*")) == sorted(node("SCAN", 0, "COUNT", 10**6)[1]) == keys
    assert set(node.connect().pipeline([["RANDOMKEY"]] * 20)) <= (set(keys) or {None})
    total, *found = node("FT.SEARCH", "idx", "word", "NOCONTENT")
    assert (total, sorted(found)) == (len(keys), keys)
    counted = node("FT.AGGREGATE", "idx", "*", "GROUPBY", 0, "REDUCE", "COUNT", 0, "AS", "n")
    assert counted[1:] == [[b"n", b"%d" % len(keys)]] if keys else counted[0] == 0


def test_keys_that_are_arriving_or_leaving_are_in_no_listing_count_or_search(cluster):
    source, sources_replica = cluster.create(1, replicas=1)
    target = cluster.add()
    targets_replica = cluster.add("--replica-of", target.name)
    source("FT.CREATE", "idx", "SCHEMA", "body", "TEXT")
    cluster.pipeline(("HSET", key, "body", "word") for key in [LOW_KEY, *(f"{{{HIGH_KEY}}}{i}" for i in range(3000))])
    targets_replica("CLIENT", "PAUSE", 10**6, "WRITE")
    move = migration(target, "IMPORT", *UPPER_HALF)
    await_state(target, move, b"copied")
    check_shows_only(target, [])

    # The source keeps the keys until its replica knows that they have gone, or that one would read them as absent.
    sources_replica.process.send_signal(signal.SIGSTOP)
    try:
        targets_replica("CLIENT", "UNPAUSE")
        await_state(source, move, b"completed")
        time.sleep(0.1)
        check_shows_only(source, [LOW_KEY])
    finally:
        sources_replica.process.send_signal(signal.SIGCONT)
    eventually(lambda: source.stored() == sources_replica.stored() == 1)
    assert source("DBSIZE") == sources_replica("DBSIZE") == 1
    eventually(lambda: target("DBSIZE") == targets_replica("DBSIZE") == target("FT.SEARCH", "idx", "word")[0] == 3000)


def fill_slot(node, tag, megabytes, *options):
    keys = [f"{{{tag}}}{i}" for i in range(megabytes * 100)]
    assert set(node.connect().pipeline(("SET", key, "v" * 10_000, *options) for key in keys)) == {"OK"}
    return keys


def used_memory(node):
    memory = node.connect().info("memory")
    return int(memory["used_memory"]) - int(memory["mem_not_counted_for_evict"])


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_a_target_makes_room_by_evicting_its_own_keys_and_none_that_arrive(cluster, policy):
    target, source = cluster.create(2)
    fill_slot(target, LOW_KEY, 12, "EX", 2000)
    arriving = fill_slot(source, HIGH_KEY, 6, "EX", 1000)
    limit = used_memory(target)
    target("CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy)
    replica = cluster.add("--replica-of", target.name)
    replica("CLIENT", "PAUSE", 10**6, "WRITE")
    move = migration(target, "IMPORT", *UPPER_HALF)
    await_state(target, move, b"copied")
    eventually(lambda: target("DBSIZE") < 800 and used_memory(target) < limit * 1.1)
    eventually(lambda: target.stored() - target("DBSIZE") == len(arriving))
    target("CONFIG", "SET", "maxmemory", 0)
    replica("CLIENT", "UNPAUSE")
    await_state(target, move, b"completed")
    assert target("EXISTS", *arriving) == len(arriving)


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lfu"])
def test_a_move_that_does_not_fit_fails_cleanly_until_there_is_room(cluster, policy):
    source, = cluster.create(1)
    target = cluster.add()
    keys = fill_slot(source, HIGH_KEY, 12)
    target("CONFIG", "SET", "maxmemory", used_memory(target) + (2 << 20), "maxmemory-policy", policy)
    move = migration(target, "IMPORT", *UPPER_HALF)
    eventually(lambda: task(target, move)["retries"] >= 2)
    assert b"maxmemory" in task(target, move)["last_error"] and "maxmemory" in cluster.status()[1]
    assert source("EXISTS", *keys) == len(keys)
    target("CONFIG", "SET", "maxmemory", 0)
    await_state(target, move, b"completed")
    assert target("EXISTS", *keys) == len(keys)


def test_migration_starts_reports_and_cancels_moves(cluster):
    source, other = cluster.create(2)
    data = cluster.fill(500)
    target = cluster.add()
    replica = cluster.add("--replica-of", target.name)
    assert migration(target, "IMPORT", 8191, 8192) == "ERR slots belong to different source nodes"
    assert migration(source, "IMPORT", 1, 2) == "ERR this node is already the owner of the slot range"
    assert migration(replica, "IMPORT", 1, 2) == "ERR slot migration not allowed on replica."
    assert is_error(target.connect().pipeline([["MULTI"], ["CLUSTER", "MIGRATION", "IMPORT", 1, 2], ["EXEC"]])[2][0],
                    "ERR")

    replica("CLIENT", "PAUSE", 10**6, "WRITE")
    ranges = (1, 5, 6, 4000, 5000, 5000)
    cancelled = migration(target, "IMPORT", *ranges)
    assert task(target, cancelled)["end_time"] == -1
    await_state(source, cancelled, b"copied")
    assert migration(other, "IMPORT", 4000, 4001) == "ERR overlapping import exists for slot range: 4000-4001"
    assert migration(target, "IMPORT", 9000, 9000) == "ERR another ASM task is already in progress"
    assert migration(other, "CANCEL", "ALL") == migration(target, "CANCEL", "ID", "0" * 40) == 0
    assert migration(source, "CANCEL", "ID", cancelled) == 1
    await_state(target, cancelled, b"canceled")
    assert migration(target, "CANCEL", "ALL") == 0 and len(source.slots()) == 8192

    replica("CLIENT", "UNPAUSE")
    move = migration(target, "IMPORT", *ranges)
    for node, operation in (target, b"import"), (source, b"migrate"):
        await_state(node, move, b"completed")
        latest, earlier = map(as_dict, migration(node, "STATUS", "ALL"))
        assert (latest["id"], earlier["id"]) == (move, cancelled)
        assert [latest[field] for field in ("slots", "source", "dest", "operation", "last_error", "retries")] == [
            b"1-4000 5000-5000", source("CLUSTER", "MYID"), target("CLUSTER", "MYID"), operation, b"", 0]
        assert 0 < latest["create_time"] <= latest["start_time"] <= latest["end_time"]
    assert target.slots() == {*range(1, 4001), 5000} and migration(other, "STATUS", "ALL") == []
    cluster.check(data)


def test_a_target_whose_log_has_failed_still_follows_the_layout(cluster, stalled):
    source, target, _, _ = stalled
    resource.prlimit(target.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    source("SET", HIGH_KEY, "v")
    eventually(lambda: is_error(target("PING"), "MISCONF"))
    assert migration(target, "CANCEL", "ALL") == 1
    resource.prlimit(target.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: target.stored() == 0)
    target("CONFIG", "SET", "shutdown-timeout", 0)


class Earplug:
    """Stands between a node and etcd. Once the node has stored a layout with all of `cues` in its text, it hears
    nothing until `pulled`."""

    def __init__(self, etcd):
        self.etcd_address = ("127.0.0.1", int(etcd.endpoints.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.etcd = types.SimpleNamespace(endpoints="http://%s:%d" % self.listener.getsockname(),
                                          revoke_lease_of=etcd.revoke_lease_of)
        self.cues, self.is_in, self.pulled = [], False, threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.pulled.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        while True:
            try:
                node, _ = self.listener.accept()
                etcd = socket.create_connection(self.etcd_address)
            except OSError:
                return
            for ends in (node, etcd, self.note_request), (etcd, node, self.hold_reply):
                threading.Thread(target=self.relay, args=ends, daemon=True).start()

    @staticmethod
    def relay(source, sink, see):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        recent = b""
        try:
            while piece := source.recv(1 << 16):
                see(recent := recent[-4096:] + piece)
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    def note_request(self, text):
        for value in re.findall(rb'"value": ?"([^"]*)"', text):
            layout = base64.b64decode(value)
            self.is_in |= bool(self.cues) and all(cue in layout for cue in self.cues)

    def hold_reply(self, _):
        if self.is_in:
            self.pulled.wait()


def start_node_with_earplug(cluster, lease_s):
    earplug = cluster.enter_context(Earplug(cluster.etcd))
    node = cluster.adopt(Node(earplug.etcd, lease_s=lease_s))
    cluster.callback(earplug.pulled.set)
    return node, earplug


def move_with_a_deaf_target(cluster, lease_s):
    """The source will know that the slots have gone, while the target has yet to hear that it has them."""
    source, = cluster.create(1)
    source("SET", HIGH_KEY, 10)
    target, earplug = start_node_with_earplug(cluster, lease_s)
    earplug.cues = [b'"moves":[]', b'"slots":"8192-16383"']
    cluster.tool("add", target.name)
    return source, target, earplug


def await_redirection(source, target):
    eventually(lambda: source("GET", HIGH_KEY) == f"MOVED {key_slot(HIGH_KEY.encode())} {target.name}")


def check_clients_wait(client, source, target, earplug):
    await_redirection(source, target)
    with ThreadPoolExecutor() as pool, \
            running("redis-cli", "-c", "-p", source.port, "INCR", HIGH_KEY, stdout=subprocess.PIPE) as cli:
        counted = pool.submit(client.incr, HIGH_KEY)
        try:
            eventually(lambda: target("CLIENT", "LIST").count(b"flags=b") == 2)
        finally:
            earplug.pulled.set()
        assert {counted.result(), int(cli.stdout.read())} == {11, 12}
    assert "errorstat_MOVED" not in target.connect().info("errorstats")


def test_clients_wait_at_a_target_that_hears_last_and_are_not_sent_back(cluster):
    source, target, earplug = move_with_a_deaf_target(cluster, LONG_LEASE_S)
    client = redis.RedisCluster("127.0.0.1", source.port)
    migration(target, "IMPORT", *UPPER_HALF)
    check_clients_wait(client, source, target, earplug)


def test_a_target_that_has_lost_etcd_does_not_send_clients_back_either(cluster):
    source, target, earplug = move_with_a_deaf_target(cluster, SHORT_LEASE_S)
    with cluster.tool_running("rebalance"):
        eventually(lambda: earplug.is_in)
    assert target("GET", HIGH_KEY) == "CLUSTERDOWN The cluster is down"
    earplug.pulled.set()
    eventually(lambda: target("GET", HIGH_KEY) == b"10")


def hand_over_to_a_deaf_replica(cluster, lease_s):
    """The old primary will know that it has been replaced, while its successor has yet to hear so."""
    primary, = cluster.create(1)
    primary("SET", HIGH_KEY, 10)
    replica, earplug = start_node_with_earplug(cluster, lease_s)
    cluster.tool("add", "--replica-of", primary.name, replica.name)
    client = redis.RedisCluster("127.0.0.1", primary.port)
    earplug.cues = [b'"primary":"%s"' % replica("CLUSTER", "MYID")]
    assert replica("CLUSTER", "FAILOVER") == "OK"
    eventually(lambda: earplug.is_in)
    return client, primary, replica, earplug


def test_clients_wait_at_a_successor_that_hears_last_and_are_not_sent_back(cluster):
    client, primary, replica, earplug = hand_over_to_a_deaf_replica(cluster, LONG_LEASE_S)
    assert replica.connect().pipeline([["READONLY"], ["GET", HIGH_KEY], ["EVAL", "return 1", 0]]) == ["OK", b"10", 1]
    check_clients_wait(client, primary, replica, earplug)


def test_a_successor_that_has_lost_etcd_does_not_send_clients_back_either(cluster):
    _, _, replica, earplug = hand_over_to_a_deaf_replica(cluster, SHORT_LEASE_S)
    assert replica("INCR", HIGH_KEY) == "CLUSTERDOWN The cluster is down"
    earplug.pulled.set()
    eventually(lambda: cluster.status()[0])
    eventually(lambda: cluster.pipeline([("GET", HIGH_KEY)]) == [b"10"])
