"""Nodes that die, stop and come back."""
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from cluster.rig import SHORT_LEASE_S, Writer, await_replica, check_one_writer_at_a_time, in_background, offset
from support.client import eventually
from support.programs import output_of
from support.resp import is_error
from support.server import Gyre


def test_the_most_advanced_replica_takes_over(cluster):
    primary, *replicas = cluster.create(1, replicas=2)
    laggard, leader = replicas
    laggard("CLIENT", "PAUSE", 10**6, "WRITE")
    data = cluster.fill(1000)
    await_replica(leader, primary)
    assert offset(laggard) < offset(leader)
    primary.kill()
    eventually(leader.is_primary)
    laggard("CLIENT", "UNPAUSE")
    data.update(cluster.fill(10, "later:"))
    assert "down" in cluster.tool("status", status=1)

    primary.start()
    cluster.settle()
    assert cluster.primaries() == [leader]
    cluster.check(data)
    for replica in primary, laggard:
        await_replica(replica, leader)
        assert replica("DBSIZE") == len(data)


def await_refused_sync(server):
    """Nobody but the replica has given it anything to refuse."""
    client = server.connect()
    eventually(lambda: client.info("errorstats"))


def test_a_primary_that_comes_straight_back_empty_wipes_nothing(cluster):
    primary, replica = cluster.create(1, replicas=1)
    data = cluster.fill(1000)
    await_replica(replica, primary)
    primary.kill(keep_lease=True)
    primary.lose_data()
    primary.start()
    await_refused_sync(primary)
    assert isinstance(primary("GET", "key:1"), str), "it must not answer from no data"
    primary.end_long_lease()
    eventually(replica.is_primary)
    cluster.settle()
    cluster.check(data)
    assert primary("DBSIZE") == len(data)


def test_a_stranger_at_the_primarys_address_wipes_nothing(cluster):
    primary, replica = cluster.create(1, replicas=1)
    data = cluster.fill(100)
    await_replica(replica, primary)
    primary.kill(keep_lease=True)
    stranger = Gyre("--cluster-enabled", "yes", "--port", primary.port)
    stranger.address = primary.address
    with stranger:
        await_refused_sync(stranger)
        primary.end_long_lease()
        eventually(replica.is_primary)
    cluster.check(data)


@pytest.mark.parametrize("loss", ["empty", "older"])
def test_a_primary_that_has_lost_data_waits_for_its_replica(cluster, tmp_path, loss):
    primary, replica = cluster.create(1, replicas=1)
    data = cluster.fill(10)
    await_replica(replica, primary)
    shutil.copytree(primary.directory, tmp_path / "backup")
    data.update(cluster.fill(1000, "later:"))
    await_replica(replica, primary)
    replica.stop()
    primary.kill()
    primary.lose_data()
    if loss == "older":
        shutil.copytree(tmp_path / "backup", primary.directory, dirs_exist_ok=True)
    primary.start()
    eventually(lambda: "awaiting an election" in cluster.status()[1])
    time.sleep(0.5)
    assert primary("SET", "key", "v") == "CLUSTERDOWN The cluster is down"

    replica.start()
    cluster.settle()
    assert cluster.primaries() == [replica]
    cluster.check(data)


def test_an_operator_can_end_the_wait_for_a_lost_member(cluster):
    primary, replica = cluster.create(1, replicas=1)
    data = cluster.fill(10)
    await_replica(replica, primary)
    replica.stop()
    primary.stop()
    replica.start()
    eventually(lambda: "awaiting an election" in cluster.status()[1])
    assert "--force" in cluster.tool("failover", replica.name, status=1)
    assert is_error(replica("CLUSTER", "FAILOVER"), "ERR")
    cluster.tool("failover", "--force", replica.name)
    cluster.tool("remove", primary.name)
    cluster.settle()
    cluster.check(data)


def test_a_stopped_primary_accepts_nothing_once_it_is_replaced(cluster):
    primary, replica = cluster.create(1, replicas=1, lease_s=SHORT_LEASE_S)
    clients = [primary.connect() for _ in range(4)]
    assert [client("PING") for client in clients] == ["PONG"] * 4
    primary.process.send_signal(signal.SIGSTOP)
    try:
        eventually(replica.is_primary)
        # These are waiting in its sockets when it wakes, ahead of any news from etcd.
        clients[0].send("SET", "key", "stale")
        clients[1].send("MSET", "key", "stale")
        clients[2].send("EVAL", "return redis.call('SET', KEYS[1], 'stale')", 1, "key")
        clients[3].send("FLUSHALL")
    finally:
        primary.process.send_signal(signal.SIGCONT)
    assert {client.read().split()[0] for client in clients} <= {"CLUSTERDOWN", "MOVED", "READONLY"}
    eventually(lambda: is_error(primary("GET", "key"), "MOVED"))


def test_a_consumer_that_the_clock_wakes_claims_nothing_while_writes_are_held_or_fenced(cluster):
    primary, = cluster.create(1, lease_s=SHORT_LEASE_S)
    client, consumer = primary.connect(), primary.connect()
    client.pipeline([["XADD", "s", "1-1", "f", "v"], ["XGROUP", "CREATE", "s", "g", 0],
                     ["XREADGROUP", "GROUP", "g", "first", "STREAMS", "s", ">"]])

    def wait_to_claim(idle_ms):
        consumer.send_all([["XCLAIM", "s", "g", "first", 0, "1-1"],
                           ["XREADGROUP", "GROUP", "g", "second", "BLOCK", 0, "CLAIM", idle_ms, "STREAMS", "s", ">"]])
        consumer.read()

    def owner():
        return client("XPENDING", "s", "g", "-", "+", 1)[0][1]

    wait_to_claim(200)
    client("CLIENT", "PAUSE", 10**6, "WRITE")
    before = owner()
    time.sleep(0.4)
    assert owner() == before
    client("CLIENT", "UNPAUSE")
    assert consumer.read()[0][0] == b"s"

    cluster.etcd.kill()
    wait_to_claim(SHORT_LEASE_S * 1000)
    assert is_error(consumer.read(), "CLUSTERDOWN")


def test_a_handover_loses_nothing(cluster):
    primary, replica = cluster.create(1, replicas=1)
    waiter = primary.connect()
    waiter.send("BLPOP", "queue", 0)
    writers = [Writer(node, "counter") for node in (primary, replica)]
    with in_background(*writers):
        eventually(lambda: len(writers[0].accepted) > 20)
        assert replica("CLUSTER", "FAILOVER") == "OK"
        eventually(lambda: len(writers[1].accepted) > 20)
    check_one_writer_at_a_time(*writers)
    assert int(replica("GET", "counter")) == sum(len(writer.accepted) for writer in writers)
    assert is_error(waiter.read(), "MOVED")
    cluster.settle()
    assert replica.connect().info("stats")["sync_full"] == "0"

    data = cluster.fill(10_000)
    replica.stop()
    eventually(primary.is_primary)
    cluster.check(data, others=1)


def test_a_long_command_is_not_taken_for_death(cluster):
    primary, _ = cluster.create(1, replicas=1, lease_s=SHORT_LEASE_S)
    version = cluster.etcd.layout()["version"]
    assert primary("DEBUG", "SLEEP", SHORT_LEASE_S + 1) == "OK"
    assert cluster.etcd.layout()["version"] == version and primary.is_primary()


def test_everything_is_killed_and_restarted(cluster):
    nodes = cluster.create(2, replicas=1)
    data = cluster.fill(5000)
    cluster.etcd.kill()
    for node in nodes:
        node.kill(keep_lease=True)
    for node in reversed(nodes):
        node.start()
    cluster.etcd.start()
    for node in nodes:
        node.end_long_lease()
    eventually(lambda: len(cluster.primaries()) == 2)
    cluster.settle()
    cluster.check(data)


def test_a_partition_never_makes_two_writers():
    here = Path(__file__).parent
    output_of("unshare", "--map-root-user", "--net", sys.executable, here / "partition.py",
              env={"PYTHONPATH": here.parent})
