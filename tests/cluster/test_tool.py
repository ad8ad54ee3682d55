"""gyre-cluster's refusals, and the local cluster."""
import signal
import subprocess

import pytest

from cluster.rig import TOOL
from support.client import Client, eventually
from support.programs import output_of, running
from support.server import free_ports


@pytest.mark.parametrize("argv, complaint", [
    ([], "a command is missing"), (["frobnicate"], "there is no command"), (["status"], "say where etcd is"),
    (["add"], "wrong number of arguments"), (["status", "--force"], "does not take --force"),
    (["create", "--replicas", "x"], "not a number")])
def test_usage(argv, complaint, monkeypatch):
    monkeypatch.delenv("GYRE_ETCD", raising=False)
    assert complaint in output_of(TOOL, *argv, status=2)


def test_a_password_in_an_endpoint_is_refused_and_not_shown():
    complaint = output_of(TOOL, "--etcd", "http://user:secret@127.0.0.1:1", "status", status=1)
    assert "may not hold" in complaint and "secret" not in complaint


def test_mistakes_change_nothing(cluster):
    assert "no cluster" in cluster.tool("rebalance", status=1)
    first, second, spare = (cluster.start_node() for _ in range(3))
    assert "do not make groups" in cluster.tool("create", "--replicas", 1, status=1)
    assert "named twice" in cluster.tool("create", first.name, first.name, status=1)
    cluster.tool("create", "--replicas", 1, first.name, second.name)
    layout = cluster.etcd.layout()
    for *argv, complaint in [
            ("create", "exists"), ("add", second.name, "a member already"), ("add", "127.0.0.1:0", "no node"),
            ("add", "--replica-of", spare.name, spare.name, "not a member"), ("remove", first.name, "the last group"),
            ("failover", first.name, "is the primary"),
            ("restore", first.directory / "nodes.conf", "no file has a later"),
            ("restore", spare.directory / "nodes.conf", "not the cluster-config-file of a member")]:
        assert complaint in cluster.tool(*argv, status=1)
    assert cluster.etcd.layout() == layout

    cluster.tool("remove", second("CLUSTER", "MYID").decode()[:8])
    assert cluster.tool("status").count("spare") == 2
    cluster.tool("add", second.name)


def test_the_local_cluster_keeps_its_data(tmp_path):
    port = free_ports(8)[0]

    def increment():
        """The leases are the default ones, which a stall of the machine can end."""
        reply = output_of("redis-cli", "-c", "-p", port, "INCR", "foo").strip()
        return not reply.startswith("CLUSTERDOWN") and reply

    for count in 1, 2:
        with running(TOOL, "local", "--port", port, "--dir", tmp_path, stdout=subprocess.PIPE) as tool:
            assert any(line.startswith("Ready") for line in tool.stdout)
            assert eventually(increment) == str(count)
            with Client(("127.0.0.1", port)) as client:
                nodes = client("CLUSTER", "NODES")
            assert nodes.count(b"master") == nodes.count(b"slave") == 3
            assert "cannot use port" in output_of(TOOL, "local", "--port", port, status=1)
            tool.send_signal(signal.SIGINT)
            assert tool.wait(60) == 0
