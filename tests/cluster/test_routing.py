"""What clients see of a cluster at rest."""
import redis
from redis.crc import key_slot

from cluster.rig import Cluster, Node, await_replica
from support.client import eventually
from support.programs import output_of
from support.resp import as_dict, is_error
from support.server import reserve_port


def test_redirections_and_replica_reads(cluster):
    first, second, replica, _ = cluster.create(2, replicas=1)
    own, foreign = first.key(), second.key()
    to_first, to_second = (f"MOVED {key_slot(key.encode())} {node.name}"
                           for key, node in [(own, first), (foreign, second)])
    client = first.connect()
    assert client("SET", own, "v") == "OK"
    assert client.pipeline([["GET", foreign], ["MSET", foreign, 1], ["BLPOP", foreign, 0], ["WATCH", foreign],
                            ["EVAL", "return 1", 1, foreign], ["SPUBLISH", foreign, "m"], ["SSUBSCRIBE", foreign],
                            ["OBJECT", "ENCODING", foreign]]) == [to_second] * 8
    assert client.pipeline([["ASKING"], ["GET", foreign]]) == ["OK", to_second]
    assert is_error(client("MGET", own, foreign), "CROSSSLOT")
    assert client("TRIMSLOTS", "RANGES", 1, *[key_slot(foreign.encode())] * 2) == "OK"
    assert "served by this node" in client("TRIMSLOTS", "RANGES", 1, 0, 16383)
    assert client.pipeline([["MULTI"], ["GET", foreign], ["EXEC"]])[1:] == [
        to_second, "EXECABORT Transaction discarded because of previous errors."]
    assert "non local key" in client("EVAL", "return redis.call('GET', ARGV[1])", 0, foreign)

    await_replica(replica, first)
    reader = replica.connect()
    assert reader("GET", own) == to_first
    assert reader.pipeline([["READONLY"], ["GET", own], ["SET", own, "w"], ["GET", foreign]]) == [
        "OK", b"v", to_first, to_second]
    assert reader("EVAL", "return redis.call('GET', KEYS[1])", 1, own) == b"v"
    assert is_error(reader("EVAL", "return redis.call('DEL', KEYS[1])", 1, own), "READONLY")
    assert is_error(reader("FLUSHALL"), "READONLY")
    assert reader.pipeline([["READWRITE"], ["GET", own]]) == ["OK", to_first]
    assert reader("REPLICAOF", "NO", "ONE") == "ERR REPLICAOF not allowed in cluster mode."

    ids = {node: node("CLUSTER", "MYID") for node in cluster.nodes}
    assert second("CLUSTER", "SLOTS")[0] == [
        0, 8191, *([b"127.0.0.1", node.port, ids[node], []] for node in (first, replica))]
    _, slots, _, nodes = second("CLUSTER", "SHARDS")[0]
    fields = [dict(zip(node[::2], node[1::2])) for node in nodes]
    assert slots == [0, 8191]
    assert [(node[b"id"], node[b"role"], node[b"health"]) for node in fields] == [
        (ids[first], b"master", b"online"), (ids[replica], b"replica", b"online")]
    line, = second("CLUSTER", "REPLICAS", ids[first])
    assert line.split()[:4] == [ids[replica], f"{replica.name}@{replica.port}".encode(), b"slave", ids[first]]
    assert first("CLUSTER", "MYSHARDID") == replica("CLUSTER", "MYSHARDID") != second("CLUSTER", "MYSHARDID")
    assert "All 16384 slots covered" in output_of("redis-cli", "--cluster", "check", first.name)
    assert output_of("redis-cli", "-c", "-p", second.port, "GET", own).strip() == "v"

    assert second("CONFIG", "SET", "cluster-announce-hostname", "second.example") == "OK"
    assert first("CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname") == "OK"
    eventually(lambda: client("GET", foreign).endswith(f" second.example:{second.port}"))


def test_clients_and_replicas_follow_a_node_to_another_port(cluster):
    first, second, replica, _ = cluster.create(2, replicas=1)
    key = first.key()
    with reserve_port() as holder:
        assert first("CONFIG", "SET", "port", holder.getsockname()[1]) == "OK"
        first.address = holder.getsockname()
        eventually(lambda: second("GET", key).endswith(f" {first.name}"))
        eventually(lambda: replica("ROLE")[2:4] == [first.address[1], b"connected"])


def test_messages_reach_every_node_once_and_in_order(cluster):
    nodes = cluster.create(2, replicas=1)
    channel = nodes[0].key("channel")
    subscribers = [node.connect() for node in nodes]
    for subscriber in subscribers:
        subscriber("SUBSCRIBE", "news")
    for subscriber in subscribers[::2]:
        subscriber("SSUBSCRIBE", channel)

    for publisher in nodes[0], nodes[3]:
        messages = [b"%d from %d" % (i, publisher.port) for i in range(2000)]
        assert set(publisher.connect().pipeline(("PUBLISH", "news", message) for message in messages)) == {1}
        for subscriber in subscribers:
            assert [subscriber.read()[2] for _ in messages] == messages
    for publisher in nodes[::2]:
        assert publisher("SPUBLISH", channel, publisher.name) == 1
        for subscriber in subscribers[::2]:
            assert subscriber.read() == [b"smessage", channel.encode(), publisher.name.encode()]
    nodes[0]("EVAL", "return redis.call('PUBLISH', 'news', 'last')", 0)
    assert [subscriber.read()[2] for subscriber in subscribers] == [b"last"] * 4


def test_redis_py_reads_from_replicas(cluster):
    first, *_ = cluster.create(2, replicas=1)
    client = redis.RedisCluster("127.0.0.1", first.port, read_from_replicas=True)
    assert len(client.get_primaries()) == len(client.get_replicas()) == 2
    data = {f"key:{i}": b"%d" % i for i in range(100)}
    client.mset_nonatomic(data)
    eventually(lambda: client.mget_nonatomic(list(data)) == list(data.values()))
    assert sorted(client.keys(target_nodes=client.PRIMARIES)) == sorted(key.encode() for key in data)


def test_a_node_serves_nothing_until_it_is_a_member(etcd):
    with Cluster(etcd) as cluster, Node(etcd, "--cluster-name", "other") as stranger:
        node = cluster.start_node()
        assert node("GET", "key") == "CLUSTERDOWN Hash slot not served"
        assert node.cluster_info()["cluster_state"] == "fail"
        assert b"myself,master" in node("CLUSTER", "NODES")
        cluster.tool("create")
        assert node("SET", "key", "v") == "OK"
        assert stranger("GET", "key") == "CLUSTERDOWN Hash slot not served"


def test_hotkeys_charges_only_the_chosen_slots(cluster):
    client = cluster.create(1)[0].connect()
    start = ["HOTKEYS", "START", "METRICS", 1, "NET", "SLOTS"]
    assert client(*start, 2, 5, 5) == "ERR duplicate slot number"
    assert client(*start, 3, key_slot(b"a"), 1, 2) == "OK"
    client.pipeline([["GET", "a"], ["GET", "b"]])
    report = as_dict(client("HOTKEYS", "GET")[0])
    assert report["selected-slots"] == [[1, 2], [key_slot(b"a")]]
    assert report["by-net-bytes"] == [b"a", 25] and report["net-bytes-all-commands-selected-slots"] == 25
