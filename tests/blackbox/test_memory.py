"""maxmemory, eviction, and giving memory back."""
import random
import subprocess
import time

import pytest

from blackbox.process import memory, unsanitized
from support.client import eventually
from support.resp import Error
from support.server import REDIS, Gyre

MB = 1 << 20
OOM = "OOM command not allowed when used memory > 'maxmemory'."
VALUE = "v" * 200
NOW_MS = 1_700_000_000_000


def figure(client, name):
    return int(client.info("everything")[name])


def data_bytes(client):
    info = client.info("memory")
    return int(info["used_memory"]) - int(info["mem_not_counted_for_evict"])


def allow(client, extra, policy):
    limit = data_bytes(client) + extra
    assert client("CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy) == "OK"
    return limit


def names(prefix, count):
    return [f"{prefix}:{i:06}" for i in range(count)]


def fill(client, keys, *options, value=VALUE):
    assert set(client.pipeline(("SET", key, value, *options) for key in keys)) == {"OK"}


def share_left(client, keys):
    return client("EXISTS", *keys) / len(keys)


def test_the_default_is_most_of_the_memory(client):
    assert 0 < figure(client, "maxmemory") <= figure(client, "total_system_memory") * 0.8


def test_a_pipeline_is_refused_from_where_memory_runs_out(client):
    limit = allow(client, 4 * MB, "noeviction")
    client.pipeline([("PING",)] * 3000)  # The connection's share of a batch grows.
    replies = client.pipeline(("SETRANGE", key, 100_000, "x") for key in names("k", 1000))
    assert set(replies) == {100_001, Error(OOM)} and replies[-1] == Error(OOM)
    assert data_bytes(client) < limit + MB
    assert client("STRLEN", names("k", 1000)[replies.index(100_001)]) == 100_001
    assert client("DEL", *names("k", 1000)) == replies.count(100_001)
    assert client("SET", "k", "v") == "OK"
    assert figure(client, "evicted_keys") == 0


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random"])
def test_eviction_keeps_the_limit_and_no_less(client, policy):
    limit = allow(client, 2 * MB, policy)
    fill(client, names("k", 30_000))
    assert client("MSET", *[word for key in names("m", 5000) for word in (key, VALUE)]) == "OK"
    eventually(lambda: data_bytes(client) <= limit + 64_000)
    assert client("DBSIZE") > 4000
    eventually(lambda: figure(client, "evicted_keys") == 35_000 - client("DBSIZE"))  # Eviction may still go on.


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl"])
def test_volatile_policies_take_only_keys_with_deadlines(client, policy):
    lasting = names("lasting", 30_000)
    fill(client, lasting)
    allow(client, MB // 2, policy)
    fill(client, names("passing", 10_000), "EX", 1000)
    assert figure(client, "evicted_keys") > 5000
    replies = client.pipeline(("SET", key, VALUE) for key in names("more", 10_000))
    assert replies[-1] == Error(OOM)
    assert ",expires=0," in client.info("keyspace")["db0"]
    assert share_left(client, lasting) == 1


@pytest.mark.parametrize("policy, reads_count", [("allkeys-lru", True), ("allkeys-lrm", False)])
def test_the_longest_idle_go_first_in_any_database(server, client, policy, reads_count):
    client("CONFIG", "SET", "maxmemory-policy", policy)
    read, unread, elsewhere = names("read", 6000), names("unread", 6000), server.connect()
    elsewhere("SELECT", 9)
    server.set_clock(NOW_MS)
    fill(client, read)
    server.set_clock(NOW_MS + 100_000)
    fill(elsewhere, unread)
    server.set_clock(NOW_MS + 200_000)
    client("MGET", *read)
    allow(client, 0, policy)
    fill(client, names("new", 2000))
    groups = (client, read), (elsewhere, unread)
    kept, taken = groups if reads_count else reversed(groups)
    eventually(lambda: share_left(*taken) < 0.85)  # Writes may run ahead of eviction.
    assert share_left(*kept) > 0.97


def test_volatile_ttl_takes_the_nearest_deadlines(client):
    keys = names("k", 20_000)
    order = random.Random(1).sample(range(len(keys)), len(keys))
    client.pipeline(("SET", keys[i], VALUE, "EX", 1000 + i) for i in order)
    limit = allow(client, -MB, "volatile-ttl")
    eventually(lambda: data_bytes(client) <= limit + 64_000)
    assert share_left(client, keys[:2000]) < 0.05 and share_left(client, keys[10_000:]) == 1


def test_a_scan_leaves_the_popular_keys_alone(client):
    allow(client, 3 * MB, "allkeys-lfu")
    popular = names("popular", 3000)
    fill(client, popular)
    for _ in range(5):
        client("MGET", *popular)
    fill(client, names("scan", 40_000))
    assert share_left(client, popular) > 0.99


def test_one_key_may_take_most_of_the_budget(server, client):
    server.set_clock(NOW_MS)
    limit = allow(client, 16 * MB, "allkeys-lru")
    fill(client, names("small", 60_000))
    server.set_clock(NOW_MS + 100_000)
    client.pipeline([("RPUSH", "huge", "x" * 1000)] * 12_000)
    eventually(lambda: data_bytes(client) <= limit + 64_000)
    assert client("LLEN", "huge") == 12_000
    assert 5000 < client("DBSIZE") < 25_000


def test_a_huge_victim_makes_room_for_many(server, client):
    server.set_clock(NOW_MS)
    client.pipeline([("RPUSH", "huge", "x" * 1000)] * 20_000)
    server.set_clock(NOW_MS + 100_000)
    fill(client, names("small", 20))
    limit = allow(client, -MB, "allkeys-lru")
    eventually(lambda: data_bytes(client) <= limit)
    assert client("EXISTS", "huge") == 0 and client("DBSIZE") == 20


def test_an_eviction_breaks_a_watch(server, client):
    client("SET", "k", "v")
    client("WATCH", "k")
    other = server.connect()
    other("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", 1)
    eventually(lambda: other("DBSIZE") == 0)
    client("MULTI")
    client("GET", "k")
    assert not client("EXEC")


def test_evictions_are_logged_and_a_restart_evicts_nothing_more(launch):
    server = launch("--appendonly", "yes", "--maxmemory-policy", "allkeys-random")
    client = server.connect()
    allow(client, 2 * MB, "allkeys-random")
    keys = names("k", 20_000)
    fill(client, keys)
    client.pipeline(("MSET", key, VALUE, key + "+", VALUE) for key in keys[:5000])
    client("CONFIG", "SET", "maxmemory", 0)
    kept = set(client("KEYS", "*"))
    assert len(kept) < 15_000
    server.kill()
    server.start()
    client = server.connect()
    eventually(lambda: client.info("persistence")["loading"] == "0")
    assert set(client("KEYS", "*")) == kept


def test_unread_replies_evict_nothing(server, client):
    keys = names("k", 2000)
    fill(client, keys)
    client("SET", "big", "x" * 8 * MB)
    client.pipeline([("RPUSH", "list", *["x" * 1000] * 100)] * 80)
    allow(client, 2 * MB, "allkeys-lru")
    server.connect().send_all([("GET", "big"), ("LRANGE", "list", 0, -1)] * 2)
    eventually(lambda: figure(client, "mem_not_counted_for_evict") > 8 * MB)
    client("DEL", "big")
    assert client("SETRANGE", "big", 7 * MB, "y") == 7 * MB + 1
    fill(client, keys)
    assert figure(client, "evicted_keys") == 0


def test_moving_a_large_value_evicts_nothing(client):
    """In a sanitized build repacking moves every block."""
    keys = names("k", 2000)
    fill(client, keys)
    client("SETRANGE", "big", 16 * MB, "x")
    allow(client, MB, "allkeys-lru")
    for _ in range(3):
        client("MEMORY", "PURGE")
        eventually(lambda: fill(client, keys[:50]) or not figure(client, "active_defrag_running"))
    assert figure(client, "evicted_keys") == 0


def test_long_requests_evict_nothing(server, client):
    keys = names("k", 2000)
    fill(client, keys)
    allow(client, MB // 2, "allkeys-lru")
    queuer = server.connect()
    queuer.pipeline([("MULTI",), *[("STRLEN", keys[0])] * 30_000])
    assert client("EXISTS", *keys * 20) == len(keys) * 20
    fill(client, keys)
    assert len(queuer("EXEC")) == 30_000
    assert figure(client, "evicted_keys") == 0


def test_compaction_keeps_values_and_deadlines(server, client):
    server.set_clock(NOW_MS)
    keys = names("k", 60_000)
    client.pipeline(("SET", key, key * 20, "PX", 5000 if i % 20 else 1000) for i, key in enumerate(keys))
    client.pipeline(("HSET", "h" + key, "f", key) for key in keys[:1000])
    client("SET", "long", "x" * 5000)
    client("DEL", *[key for i, key in enumerate(keys) if i % 10])
    eventually(lambda: figure(client, "mem_spare_slots") < 3 * MB)
    assert client("MEMORY", "PURGE") == "OK"
    eventually(lambda: figure(client, "active_defrag_running") == 0)
    assert client("MGET", *keys[::10]) == [key.encode() * 20 for key in keys[::10]]
    assert client.pipeline(("HGET", "h" + key, "f") for key in keys[:1000]) == [key.encode() for key in keys[:1000]]
    assert client("GET", "long") == b"x" * 5000
    server.set_clock(NOW_MS + 2000)
    eventually(lambda: figure(client, "expired_keys") == 3000)


def test_a_snapshot_misses_no_key_that_compaction_moves(launch):
    server = launch("--appendonly", "no")
    client = server.connect()
    keys = names("k", 100_000)
    fill(client, keys)
    doomed = [key for i, key in enumerate(keys) if i % 4]
    client.pipeline([("DEL", *doomed), ("MEMORY", "PURGE"), ("BGSAVE",)])
    eventually(lambda: client.info("persistence")["rdb_bgsave_in_progress"] == "0")
    server.kill()
    server.start()
    client = server.connect()
    eventually(lambda: client.info("persistence")["loading"] == "0")
    assert client("DBSIZE") == client("EXISTS", *keys[::4]) == 25_000


@pytest.mark.parametrize("size", [10, 400, 40_000])
@pytest.mark.parametrize("command", ["RPUSH k {text}", "SADD k {text}", "HSET k {text} v", "ZADD k 1 {text}",
                                     "XADD k * f {text}", "APPEND k {text}"])
def test_memory_usage_is_what_deleting_frees(client, command, size):
    count = min(200_000, 16 * MB // size) // 2
    client.pipeline(command.format(text=str(i).ljust(size, "x")).split() for i in range(count))
    sampled, whole = client("MEMORY", "USAGE", "k"), client("MEMORY", "USAGE", "k", "SAMPLES", 0)
    before = data_bytes(client)
    client("DEL", "k")
    eventually(lambda: figure(client, "lazyfree_pending_objects") == 0 and before - data_bytes(client) > whole * 0.85)
    assert whole == pytest.approx(before - data_bytes(client), rel=0.15)
    assert sampled == pytest.approx(whole, rel=0.15)


@pytest.mark.parametrize("option, wanted", [("--bigkeys", 'found "large" has 5000 bytes'),
                                            ("--memkeys", 'found "large" has'), ("--hotkeys", 'keyname: "hot"')])
def test_redis_cli_finds_keys(server, client, option, wanted):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
    fill(client, [*names("k", 100), "hot"])
    client("SET", "large", "x" * 5000)
    client.pipeline([("GET", "hot")] * 50)
    argv = [REDIS.with_name("redis-cli"), "-p", str(server.address[1]), option]
    report = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    assert wanted in report.replace("'", "")  # Version 7 quotes a name twice.


def test_sixteen_shards_serve_in_64_mb(launch):
    client = launch("--shards", 16, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru").connect()
    fill(client, names("k", 100_000), value="v" * 900)
    assert 50_000 < client("DBSIZE") < 75_000


def test_resident_memory_follows_the_limit_while_sizes_shift(launch):
    client = launch("--shards", 2, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-random").connect()
    if client.info("memory")["mem_allocator"] != "mimalloc":
        pytest.skip("a sanitizer's allocator is in use")
    for size in (500, 3000, 20_000, 900):
        fill(client, names(size, 100 * MB // size), value="v" * size)
        eventually(lambda: figure(client, "used_memory_rss") < 64 * MB * 1.1 + 20 * MB)
    client("CONFIG", "SET", "maxmemory", "8mb")
    eventually(lambda: figure(client, "used_memory_rss") < 36 * MB)


def test_the_greediest_client_goes_first(server, client):
    client("CONFIG", "SET", "maxmemory-clients", "8mb")
    exempt, modest, greedy = server.connect(), server.connect(), server.connect()
    exempt("CLIENT", "NO-EVICT", "on")
    for connection, count in (exempt, 150), (modest, 30), (greedy, 0):
        connection.pipeline([("MULTI",), *[("SET", "k", "x" * 100_000)] * count])
    with pytest.raises((ConnectionError, EOFError)):
        for _ in range(80):
            greedy("SET", "k", "x" * 100_000)
    assert figure(client, "evicted_clients") == 1
    assert len(exempt("EXEC")) == 150 and len(modest("EXEC")) == 30
    eventually(lambda: figure(client, "mem_clients_normal") == 0)


def test_a_pipeline_of_large_replies_is_bounded(server, client):
    client.pipeline([("RPUSH", "list", *["x" * 1000] * 100)] * 20)
    client("CONFIG", "SET", "maxmemory-clients", "1mb")
    assert "maxmemory-clients" in client("LRANGE", "list", 0, -1)
    assert "maxmemory-clients" in client("LPOP", "list", 2000)
    assert client("LLEN", "list") == 2000
    client("CONFIG", "SET", "maxmemory-clients", "16mb")
    greedy = server.connect()
    greedy.pipeline([("LLEN", "list")] * 5000)  # Its share of a batch grows.
    greedy.send_all([("LRANGE", "list", 0, -1)] * 400)
    eventually(lambda: figure(client, "evicted_clients") or greedy.has_input())
    assert figure(client, "used_memory_peak") < 100 * MB


def test_a_value_larger_than_the_client_budget_can_be_read(client):
    client("SETRANGE", "k", 20 * MB, "x")
    client("CONFIG", "SET", "maxmemory-clients", "8mb")
    assert len(client("GET", "k")) == 20 * MB + 1


def test_an_idle_connection_holds_under_two_kilobytes(server, client):
    before = figure(client, "used_memory")
    for _ in range(500):
        assert server.connect()("ECHO", "x" * 100) == b"x" * 100
    assert figure(client, "used_memory") - before < 500 * 2048


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "volatile-random"])
def test_each_evicted_key_is_announced_and_invalidated_once(server, client, policy):
    keys = names("cached", 4000)
    fill(client, keys, "EX", 1000)
    subscriber, reader, follower = (server.connect() for _ in range(3))
    client("CONFIG", "SET", "notify-keyspace-events", "Ee")
    subscriber.pipeline([("HELLO", 3), ("SUBSCRIBE", "__keyevent@0__:evicted")])
    reader.pipeline([("HELLO", 3), ("CLIENT", "TRACKING", "ON"), ("EXISTS", *keys)])
    follower.pipeline([("HELLO", 3), ("CLIENT", "TRACKING", "ON", "BCAST", "NOLOOP")])
    limit = allow(client, -len(keys) * len(VALUE) // 2, policy)
    eventually(lambda: figure(client, "evicted_keys") > 100 and data_bytes(client) <= limit)
    client("CONFIG", "SET", "maxmemory", 0)

    gone = sorted(key.encode() for key, value in zip(keys, client("MGET", *keys)) if value is None)
    assert len(gone) == figure(client, "evicted_keys")
    for listener in subscriber, reader, follower:
        listener.send("PING")
        told = [push[-1] for push in iter(listener.read, "PONG")]
        assert sorted(told if listener is subscriber else sum(told, [])) == gone


def test_values_freed_in_slices_are_counted(client):
    client.pipeline([("SET", "small", 1), ("SADD", "large", *names("member", 100_000)), ("UNLINK", "small", "large")])
    eventually(lambda: figure(client, "lazyfree_pending_objects") == 0)
    assert figure(client, "lazyfreed_objects") == 1
    client("CONFIG", "RESETSTAT")
    assert figure(client, "lazyfreed_objects") == 0


@unsanitized
@pytest.mark.gyre_only
def test_large_values_overwritten_through_another_thread_reuse_their_memory():
    keys = range(400)
    with Gyre(shards=2) as server:
        first, second = server.connect(), server.connect()
        assert all(first("SET", key, b"%4d" % key * 25000) == "OK" for key in keys)
        before = memory(server)
        # Every other one, so that the first thread's pages cannot simply be given back.
        assert all(second("SET", key, b"%-4d" % key * 25000) == "OK" for key in keys[::2])
        assert memory(server) - before < 10 * MB
        assert all(first("GET", key) == (b"%4d" if key % 2 else b"%-4d") % key * 25000 for key in keys)


@pytest.mark.gyre_only
def test_an_idle_server_frees_the_buffers_of_its_busiest_moment(server, client):
    keys = [f"key:{i}" for i in range(1000)]
    client.pipeline([["EVAL", "return", 0], *(["SET", key, "v" * 900] for key in keys)])
    before = figure(client, "used_memory_dataset")
    for _ in range(4):
        with server.connect() as reader:
            assert len(reader("MGET", *keys)) == len(keys)
    with server.connect() as subscriber:
        subscriber("SUBSCRIBE", "news")
        client("EVAL", "for i = 1, 20000 do redis.call('PUBLISH', 'news', i) end", 0)

    def excess_after_a_pause():
        time.sleep(1.1)  # Asking is work too.
        return figure(client, "mem_not_counted_for_evict") + figure(client, "used_memory_dataset") - before

    eventually(lambda: excess_after_a_pause() < MB)
