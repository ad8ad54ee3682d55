"""`cluster-enabled yes` with no etcd. Clusters of several nodes are in tests/cluster/."""
import collections
import random
import shlex

import pytest
import redis
from redis.crc import key_slot

from support.client import eventually
from support.programs import output_of
from support.server import GYRE, Gyre, Redis, redis_is_current, reserve_port

CLUSTER = ("--cluster-enabled", "yes")
SCRIPT = r"""
MSET {a}1 x {a}2 y; MGET {a}1 {a}2; MGET a b; DEL a b; RENAME a b; BLPOP a b 0; ZUNIONSTORE a 1 b; ZUNIONSTORE a 9 b
XREAD STREAMS a b 0 0; WATCH a b; SSUBSCRIBE a b; SUNSUBSCRIBE a; SPUBLISH a m; PUBLISH a m; EVAL "return 1" 2 a b
MULTI; SET a 1; SET b 2; EXEC; EXEC; EXISTS a; MULTI; MGET a b; EXEC; MULTI; INCR {a}3; PING; INCR {a}4; EXEC
SELECT 0; SELECT 1; SELECT -1; SELECT x; SWAPDB 0 0; MOVE a 1; COPY {a}1 {a}5 DB 1; COPY {a}1 {a}5 DB 0
RPUSH {a}l 2 1; SORT {a}l BY x*; SORT {a}l BY {a}*; SORT {a}l BY {b}*; SORT {a}l BY *{a}; SORT {a}l BY nosort
SORT {a}l GET x*; SORT {a}l GET {a}*; SORT {a}l GET "#"; SORT {a}l GET {a}*->f; SORT {a}l STORE b; SORT_RO {a}l BY {}*
EVAL "return redis.call('MGET', 'a', 'b')" 0; EVAL "redis.call('GET', 'a') return redis.call('GET', 'b')" 0
EVAL "#!lua\nredis.call('GET', 'a') return redis.call('GET', 'b')" 0; EVAL "#!lua\nreturn redis.call('GET', 'b')" 1 a
EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('GET', 'b')" 1 a; EVAL "#!lua flags=no-cluster\nreturn 1" 0
READONLY; READWRITE; ASKING; REPLICAOF NO ONE; FAILOVER; CONFIG GET databases; INFO cluster
CLUSTER KEYSLOT ""; CLUSTER KEYSLOT {}a; CLUSTER KEYSLOT a{b}{c}; CLUSTER KEYSLOT {{b}}; CLUSTER NOPE; CLUSTER LINKS
CLUSTER COUNTKEYSINSLOT 15495; CLUSTER COUNTKEYSINSLOT 16384; CLUSTER COUNTKEYSINSLOT x; CLUSTER GETKEYSINSLOT 1 1
CLUSTER GETKEYSINSLOT 15495 0; CLUSTER GETKEYSINSLOT 1 -1; CLUSTER GETKEYSINSLOT -1 1; CLUSTER REPLICAS x
CLUSTER COUNT-FAILURE-REPORTS x; CLUSTER FAILOVER; CLUSTER FAILOVER x; CLUSTER SLOT-STATS SLOTSRANGE 15494 15496
CLUSTER SLOT-STATS SLOTSRANGE 2 1; CLUSTER SLOT-STATS SLOTSRANGE 0 16384; CLUSTER SLOT-STATS ORDERBY key-count LIMIT 3
CLUSTER SLOT-STATS ORDERBY key-count ASC; CLUSTER SLOT-STATS ORDERBY x; CLUSTER SLOT-STATS ORDERBY key-count LIMIT 0
CLUSTER SLOT-STATS x y; CLUSTER SLOTS; CLUSTER SHARDS; CONFIG SET cluster-announce-hostname host.example
CLUSTER SLOTS; CLUSTER SHARDS; CONFIG SET cluster-preferred-endpoint-type hostname; CLUSTER SLOTS; HELLO 2
CONFIG SET cluster-preferred-endpoint-type unknown-endpoint; CLUSTER SLOTS; CLUSTER SHARDS; CLUSTER SAVECONFIG
CLUSTER MIGRATION x y; CLUSTER MIGRATION IMPORT 1; CLUSTER MIGRATION IMPORT 1 2 3; CLUSTER MIGRATION IMPORT 1 2
CLUSTER MIGRATION IMPORT 2 1; CLUSTER MIGRATION IMPORT a 1; CLUSTER MIGRATION IMPORT 1 16384
CLUSTER MIGRATION IMPORT 1 5 3 8; CLUSTER MIGRATION STATUS ALL; CLUSTER MIGRATION STATUS ID x
CLUSTER MIGRATION STATUS ID; CLUSTER MIGRATION STATUS x; CLUSTER MIGRATION STATUS ALL x; CLUSTER MIGRATION STATUS x y
CLUSTER MIGRATION CANCEL ALL; CLUSTER MIGRATION CANCEL ID x; CLUSTER MIGRATION CANCEL x y z; CLUSTER SYNCSLOTS CONF a b
"""


def transcript(server):
    client, own_id, lines = server.connect(), server.control("CLUSTER", "MYID").decode(), []
    for command in SCRIPT.strip().replace("\n", ";").split(";"):
        reply = client(*(word.replace(r"\n", "\n") for word in shlex.split(command)))
        lines.append((command, repr(reply[8:10] if "HELLO" in command else reply).replace(own_id, "ID")))
    return lines + [client.read_to_end()]  # The last command ends the connection.


def test_it_answers_as_a_redis_node_with_every_slot():
    if not redis_is_current():
        pytest.skip("needs Redis 8.8")
    flags = (*CLUSTER, "--cluster-announce-ip", "127.0.0.1", "--cluster-announce-port", 7000)
    with reserve_port() as bus, Redis(*flags, "--cluster-port", bus.getsockname()[1]) as theirs, Gyre(*flags) as ours:
        theirs.control("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: b"cluster_state:ok" in theirs.control("CLUSTER", "INFO"))
        assert [pair for pair in zip(transcript(ours), transcript(theirs)) if pair[0] != pair[1]] == []


def test_cluster_clients_need_nothing_else_and_the_id_lasts():
    with Gyre(*CLUSTER, "--appendonly", "yes") as server:
        client = redis.RedisCluster(*server.address)
        assert client.set("key", "v") and client.get("key") == b"v"
        own_id = server.connect()("CLUSTER", "MYID")
        assert "dir` of its own" in output_of(GYRE, "--port", 0, "--unixsocket", server.directory / "socket",
                                              "--save", "", "--dir", server.directory, *CLUSTER, status=1)
        server.kill()
        server.start()
        assert server.connect()("CLUSTER", "MYID") == own_id
        assert server.connect()("CLUSTER", "COUNTKEYSINSLOT", key_slot(b"key")) == 1


def test_each_client_is_told_the_port_of_its_own_kind_as_it_is_now():
    with Gyre(*CLUSTER, tls=True) as server, reserve_port() as first, reserve_port() as second:
        clients = server.control, server.connect_tls()

        def check(host, *ports):
            for client, port in zip(clients, ports):
                assert client("CLUSTER", "SLOTS")[0][2][:2] == [host, port]
                assert b" %s:%d@" % (host, port) in client("CLUSTER", "NODES")

        check(b"127.0.0.1", server.port, server.tls_port)
        port, tls_port = first.getsockname()[1], second.getsockname()[1]
        assert server.control("CONFIG", "SET", "port", port, "tls-port", tls_port) == "OK"
        check(b"127.0.0.1", port, tls_port)
        assert server.control("CONFIG", "SET", "bind", "127.0.0.2") == "OK"
        check(b"127.0.0.2", port, tls_port)


def test_a_standalone_server_refuses_cluster_commands():
    with Gyre() as server:
        replies = server.control.pipeline([["CLUSTER", "INFO"], ["CLUSTER", "KEYSLOT", "a"], ["READONLY"], ["ASKING"]])
    assert replies == ["ERR This instance has cluster support disabled"] * 4


def test_keys_by_slot_follow_every_change():
    draw = random.Random(1)
    names = [bytes(draw.choices(b"{}ab\0\xff", k=draw.randrange(24))) for _ in range(1000)]
    names += [b"{%d}%d" % (i % 3, i) for i in range(20_000)]
    with Gyre(*CLUSTER) as server:
        client = server.control
        assert client.pipeline(("CLUSTER", "KEYSLOT", name) for name in names) == list(map(key_slot, names))
        for change in range(5):
            client.pipeline(draw.choice([("SET", name, "v" * draw.randrange(60)), ("EXPIRE", name, 1000),
                                         ("DEL", name)]) for name in names)
            if change == 2:
                client.pipeline(("DEL", name) for name in draw.sample(names, 18_000))
                client("MEMORY", "PURGE")
            if change == 3:
                client("FLUSHALL")
            by_slot = collections.defaultdict(list)
            for key in sorted(client("KEYS", "*")):
                by_slot[key_slot(key)].append(key)
            slots = list(set(map(key_slot, names)))
            counts = client.pipeline(("CLUSTER", "COUNTKEYSINSLOT", slot) for slot in slots)
            assert counts == [len(by_slot[slot]) for slot in slots]
            listed = client.pipeline(("CLUSTER", "GETKEYSINSLOT", slot, 10**6) for slot in slots)
            assert list(map(sorted, listed)) == [by_slot[slot] for slot in slots]


def test_saveconfig_writes_the_nodes_file_or_says_why_not():
    with Gyre(*CLUSTER) as server:
        file = server.directory / "nodes.conf"
        text = file.read_text()
        file.unlink()
        file.mkdir()
        assert server.control("CLUSTER", "SAVECONFIG") == "ERR error saving the cluster node config: Is a directory"
        file.rmdir()
        assert server.control("CLUSTER", "SAVECONFIG") == "OK" and file.read_text() == text


@pytest.mark.gyre_only
def test_a_message_from_another_node_needs_the_right_to_its_channel(launch):
    client = launch(*CLUSTER, "--user", "app", "on", ">secret", "+cluster", "&news").connect()
    assert client("AUTH", "app", "secret") == "OK"
    assert client("CLUSTER", "DELIVER", "news", "hello") == 0
    assert client("CLUSTER", "DELIVER", "orders", "hello").startswith("NOPERM")
