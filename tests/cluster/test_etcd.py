"""etcd in trouble, and etcd behind TLS and passwords."""
import signal

import pytest

from cluster.etcd import Etcd, coded
from cluster.rig import SHORT_LEASE_S, Cluster, Node, Writer, await_replica, in_background
from support.client import Client, eventually
from support.tls import Authority, authority

FENCED = "CLUSTERDOWN The cluster is down and only accepts read commands"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_cluster_outlives_etcds_leader(how):
    with Etcd(size=3) as etcd, Cluster(etcd) as cluster:
        primary, replica = cluster.create(1, replicas=1, lease_s=SHORT_LEASE_S)
        writer, leader = Writer(primary, "counter"), etcd.leader()
        survivors = [member for member in etcd.members if member is not leader]
        with in_background(writer):
            leader.process.send_signal(how)
            eventually(lambda: any(member.leads() for member in survivors))
            eventually(lambda: cluster.status()[0])
            accepted = len(writer.accepted)
            eventually(lambda: len(writer.accepted) > accepted + 10)
        assert int(primary("GET", "counter")) == len(writer.accepted)
        await_replica(replica, primary)
        primary.stop()
        eventually(replica.is_primary)


def test_reads_go_on_while_etcd_is_away(cluster):
    primary, replica = cluster.create(1, replicas=1, lease_s=SHORT_LEASE_S)
    data = cluster.fill(100)
    await_replica(replica, primary)
    cluster.etcd.kill()
    eventually(lambda: primary("DEL", "absent") == FENCED)
    assert primary("GET", "key:1") == primary("EVAL", "return redis.call('GET', KEYS[1])", 1, "key:1") == data["key:1"]
    assert replica.connect().pipeline([["READONLY"], ["GET", "key:1"]]) == ["OK", data["key:1"]]
    assert primary("FLUSHALL") == FENCED
    assert primary("EVAL", "return redis.call('DEL', KEYS[1])", 1, "key:1").startswith(FENCED)
    assert primary.cluster_info()["cluster_etcd"] == "down"
    subscriber = replica.connect()
    subscriber("SUBSCRIBE", "news")
    primary("PUBLISH", "news", "still here")
    assert subscriber.read()[2] == b"still here"

    cluster.etcd.start()
    eventually(primary.is_primary)
    cluster.check(data)


def test_a_lost_or_older_layout_is_not_obeyed_and_can_be_restored(cluster):
    first, = cluster.create(1, lease_s=SHORT_LEASE_S)
    data = cluster.fill(1000)
    second = cluster.add()
    key = coded("/gyre/default/layout")
    older, = cluster.etcd.call("kv/range", key=key)["kvs"]
    cluster.tool("rebalance")
    cluster.settle()
    files = [node.directory / "nodes.conf" for node in cluster.nodes]

    for value, complaint in (older["value"], "has an older layout"), (None, "has lost the layout"):
        if value:
            cluster.etcd.call("kv/put", key=key, value=value)
        else:
            cluster.etcd.kill()
            cluster.etcd.wipe()
            cluster.etcd.start()
        eventually(lambda: cluster.status()[1].count(complaint) == 2)
        assert second("SET", second.key(), "v") == FENCED
        assert first("DBSIZE") + second("DBSIZE") == len(data)
        cluster.tool("create", status=1)
        cluster.tool("restore", *files)
        eventually(lambda: len(cluster.primaries()) == 2)
        cluster.check(data)


def test_damaged_records_are_not_obeyed(cluster):
    node, = cluster.create(1)
    data = cluster.fill(100)
    for value in "{", "[]", '{"format": 2}', '{"format": 1, "id": "", "version": 99, "groups": [{}]}':
        cluster.etcd.call("kv/put", key=coded("/gyre/default/layout"), value=coded(value))
        assert "damaged" in cluster.tool("status", status=1)
    eventually(lambda: "damaged" in node.log())
    cluster.check(data)


def test_etcd_with_tls_and_a_password():
    with Etcd(tls=True) as etcd:
        for user, password in ("root", "unused"), ("gyre", "secret"):
            etcd.call("auth/user/add", name=user, password=password)
            etcd.call("auth/role/add", name=user)
            etcd.call("auth/user/grant", user=user, role=user)
        etcd.call("auth/role/grant", name="gyre",
                  perm={"permType": "READWRITE", "key": coded("/gyre/"), "range_end": coded("/gyre0")})
        etcd.call("auth/enable")
        trust = authority().own.certificate
        flags = ["--cluster-etcd-ca-cert-file", trust, "--cluster-etcd-user", "gyre"]
        with Cluster(etcd, [*flags, "--cluster-etcd-password", "secret"],
                     ["--etcd-ca-cert-file", trust, "--etcd-user", "gyre"],
                     {"GYRE_ETCD_PASSWORD": "secret"}) as cluster:
            node = cluster.start_node(lease_s=SHORT_LEASE_S)
            cluster.tool("create")
            eventually(lambda: node("SET", "key", "v") == "OK")
            etcd.kill()
            eventually(lambda: not node.is_primary())
            etcd.members[0].start(etcd.members)  # Its tokens are gone.
            eventually(node.is_primary)

        with Node(etcd, *flags, "--cluster-etcd-password", "wrong") as node:
            eventually(lambda: "authentication failed" in node.log())
            assert "wrong" not in node.log()
        with Node(etcd, "--cluster-etcd-ca-cert-file", Authority("Another").own.certificate) as node:
            eventually(lambda: "certificate" in node.log())


def test_certificates_and_passwords_on_every_link():
    trust, (certificate, key) = authority().own.certificate, authority().issue("client")
    files = {"etcd-ca-cert-file": trust, "etcd-cert-file": certificate, "etcd-key-file": key}
    flags = ["--tls-cluster", "yes", "--tls-replication", "yes", "--masteruser", "node", "--masterauth", "secret",
             "--user", "node", "on", ">secret", "+ping", "+psync", "+replconf", "+cluster|deliver", "&*",
             *(word for name, path in files.items() for word in (f"--cluster-{name}", path))]
    tool_flags = [word for name, path in files.items() for word in (f"--{name}", path)]
    with Etcd(tls="mutual") as etcd, Cluster(etcd, flags, tool_flags) as cluster:
        first, replica = cluster.create(1, replicas=1, tls=True)
        data = cluster.fill(100)
        second = cluster.start_node(tls=True)
        cluster.tool("add", second.name)
        cluster.tool("rebalance")
        cluster.check(data)
        assert first("GET", second.key()).endswith(f":{second.port}")
        assert first.connect_tls()("GET", second.key()).endswith(f":{second.tls_port}")
        with Client(second.address) as subscriber:
            subscriber("SUBSCRIBE", "news")
            replica("PUBLISH", "news", "hello")
            assert subscriber.read()[2] == b"hello"
