"""What is loaded equals what was live."""
import pytest

from differential.generator import START_MS
from differential.keyspace import read_keyspace
from persistence.servers import LOG, Keeper, await_jobs
from persistence.workload import Workload
from support.client import eventually
from support.resp import Error


def loaded(source, now_ms, *flags, shards):
    with Keeper(*flags, data=source.directory, shards=shards) as copy:
        copy.set_clock(now_ms)
        contents = read_keyspace(copy.control)
        copy.crash()
        return contents


@pytest.mark.parametrize("shards", [1, 4])
def test_log_and_snapshot_equal_the_live_data_after_random_commands(shards, dice, effort):
    with Keeper(*LOG, shards=shards) as server:
        workload = Workload.of(server)
        for _ in range(int(20 * effort)):
            server.control("FLUSHALL")
            seed, halfway = dice.randrange(10**9), dice.choice([None, ["BGREWRITEAOF"]])
            now_ms = workload.play(server, seed, START_MS, halfway)
            await_jobs(server)
            assert server.control("SAVE") == "OK"
            live = read_keyspace(server.control)
            assert loaded(server, now_ms, *LOG, shards=5 - shards) == live, seed
            assert loaded(server, now_ms, "--save", "", shards=2) == live, seed


LARGE = 12000
FILLERS = {
    "list": lambda key, words: [["RPUSH", key, *words]],
    "set": lambda key, words: [["SADD", key, *words]],
    "hash": lambda key, words: [["HSET", key, *(word for word in words for _ in "fv")]],
    "zset": lambda key, words: [["ZADD", key, *(part for word in words for part in (int(word[-3:]), word))]],
    "stream": lambda key, words: [["XADD", key, "*", "f", " ".join(words[at:at + 10])]
                                  for at in range(0, len(words), 10)],
    "string": lambda key, words: [["SET", key, "".join(words)]],
}


def member(i):
    return f"member:{i:020}"


def disturbance(dice):
    kind, word = dice.choice(list(FILLERS)), member(dice.randrange(LARGE))
    key, small = dice.choice([kind, f"{kind}:moved"]), f"small:{dice.randrange(LARGE)}"
    changes = {
        "list": [["LPOP", key, 300], ["LSET", key, dice.randrange(LARGE), "x"],
                 ["LMOVE", key, "other", "RIGHT", "LEFT"]],
        "set": [["SREM", key, word], ["SPOP", key, 50], ["SMOVE", key, "others", word]],
        "hash": [["HDEL", key, word], ["HSET", key, word, "x"], ["HEXPIRE", key, 9999, "FIELDS", 1, word]],
        "zset": [["ZINCRBY", key, 500, word], ["ZREMRANGEBYRANK", key, 100, 300], ["ZPOPMAX", key, 9]],
        "stream": [["XTRIM", key, "MAXLEN", dice.randrange(900, 1200)], ["XGROUP", "CREATE", key, word, 0]],
        "string": [["SETRANGE", key, dice.randrange(LARGE), "x"], ["APPEND", key, "x"], ["SETBIT", key, 9, 1]],
    }[kind] + FILLERS[kind](key, [member(LARGE + dice.randrange(LARGE))])
    if dice.random() < 0.6:
        return dice.choice(changes)
    if dice.random() < 0.9:
        return dice.choice([["DEL", small], ["APPEND", small, "x" * 50],
                            ["RENAME", small, f"small:{dice.randrange(LARGE)}"],
                            ["MOVE", small, 2], ["EXPIRE", small, 9999], ["SET", word, 1]])
    return dice.choice([["RENAME", kind, f"{kind}:moved"], ["RENAME", f"{kind}:moved", kind], ["MOVE", key, 1],
                        ["RENAME", kind, f"{kind}:moved"], ["SWAPDB", 0, 1], ["SELECT", dice.randrange(2)],
                        ["COPY", kind, f"{kind}:moved", "REPLACE"], ["UNLINK", key], ["PEXPIRE", key, 1]])


@pytest.mark.parametrize("shards", [1, 4])
def test_a_snapshot_is_of_one_moment_whatever_follows(shards, dice, effort):
    words = [member(i) for i in range(LARGE)]
    with Keeper("--save", "", shards=shards) as server:
        client = server.control
        client.pipeline([["SELECT", 1], ["SET", "k", 1, "PXAT", START_MS], ["SELECT", 0],
                         ["MSET", *(word for i in range(LARGE) for word in (f"small:{i}", i))],
                         *(argv for kind, fill in FILLERS.items() for argv in fill(kind, words)), ["SAVE"]])
        before, saved = digest(client), (server.directory / "dump.rdb").read_bytes()
        for turn in range(int(8 * effort)):
            commands = [disturbance(dice) for _ in range(1500)]
            if turn % 2:
                commands.insert(dice.randrange(500), dice.choice([["FLUSHALL"], ["FLUSHDB", "ASYNC"]]))
            (server.directory / "dump.rdb").write_bytes(saved)
            server.restart()
            (server.directory / "dump.rdb").unlink()
            assert server.control.pipeline([["BGSAVE"], *commands])[0] == "Background saving started"
            await_jobs(server)
            server.restart()
            assert digest(server.control) == before


def digest(client):
    """The whole contents of the test above, read in few commands."""
    replies = client.pipeline([["MGET", *(f"small:{i}" for i in range(LARGE))], ["LRANGE", "list", 0, -1],
                               ["ZRANGE", "zset", 0, -1, "WITHSCORES"], ["XRANGE", "stream", "-", "+"],
                               ["XINFO", "GROUPS", "stream"], ["GET", "string"],
                               ["SMEMBERS", "set"], ["HGETALL", "hash"]])
    assert not any(isinstance(reply, Error) for reply in replies)
    counts = {db: text.partition(",avg_ttl")[0] for db, text in client.info("keyspace").items()}
    return hash(repr([replies[:-2], sorted(replies[-2]), sorted(replies[-1])])), counts


def test_a_replay_expires_nothing_until_it_ends():
    with Keeper(*LOG) as server:
        server.set_clock(1000)
        server.control.pipeline([
            ["SET", "saved", 1, "PX", 50], ["HSET", "h", "f", 1, "g", 1], ["HPEXPIRE", "h", 50, "FIELDS", 2, "f", "g"]])
        server.control("BGREWRITEAOF")
        await_jobs(server)
        server.control.pipeline([
            ["SET", "logged", 1, "PX", 50], ["SET", "gone", 1, "PX", 50], ["RPUSH", "l", "a"], ["PEXPIRE", "l", 50],
            *(["INCR", "filler"] for _ in range(20000)),
            ["INCR", "saved"], ["INCR", "logged"], ["INCR", "gone"],
            ["HINCRBY", "h", "f", 1], ["LMOVE", "l", "m", "LEFT", "LEFT"],
            ["PERSIST", "saved"], ["PERSIST", "logged"], ["HPERSIST", "h", "FIELDS", 1, "f"]])
        server.restart()
        eventually(lambda: server.control("DBSIZE") == 5)
        assert server.control.pipeline([["MGET", "saved", "logged", "gone"], ["HGETALL", "h"], ["LPOP", "m"]]) == [
            [b"2", b"2", None], [b"f", b"2"], b"a"]


def test_a_replay_is_not_held_to_the_limits_of_clients():
    with Keeper(*LOG) as server:
        server.control.pipeline([["SETRANGE", "a", 2 << 20, "x"], ["APPEND", "a", "x" * (2 << 20)],
                                 ["SETBIT", "b", 1 << 24, 1]])
        server.restart("--proto-max-bulk-len", "1mb")
        assert server.control.pipeline([["STRLEN", "a"], ["BITCOUNT", "b"]]) == [(4 << 20) + 1, 1]


def test_a_command_is_logged_alike_however_it_came():
    with Keeper(*LOG, shards=4) as server:
        client = server.control
        client.write(b'SET inline "a b"\r\nRPUSH list x "" y\n')
        assert [client.read(), client.read()] == ["OK", 3]
        client.pipeline([["set", "empty", ""], ["SET", "long", "v" * 40_000], ["RPUSH", "wide", *range(1500)],
                         ["MULTI"], ["INCR", "n"]])
        client("EXEC")
        before = read_keyspace(client)
        server.restart()
        assert read_keyspace(server.control) == before and len(server.control("KEYS", "*")) == 6


def test_a_served_waiter_is_logged_before_it_is_answered():
    with Keeper(*LOG) as server:
        waiter = server.connect()
        waiter.send("BLMOVE", "from", "to", "LEFT", "LEFT", 0)
        eventually(lambda: server.control.info("clients")["blocked_clients"] == "1")
        server.control.send("RPUSH", "from", "a", "b")
        assert waiter.read() == b"a"
        server.restart()
        assert server.control.pipeline([["LRANGE", key, 0, -1] for key in ("from", "to")]) == [[b"b"], [b"a"]]


def test_a_stream_whose_node_has_lost_its_first_entry_is_saved():
    with Keeper("--save", "") as server:
        for length in range(3, 40):
            server.control.pipeline(["XADD", length, "MAXLEN", 1, "*", "f" if i in (0, length) else "g", "v" * 200]
                                    for i in range(length + 1))
        live = read_keyspace(server.control)
        server.control("SAVE")
        server.restart()
        assert read_keyspace(server.control) == live


@pytest.mark.parametrize("job", ["PING", "BGREWRITEAOF"])
def test_scripts_and_functions_come_back_by_their_effects(job):
    library = "#!lua name={0}\nredis.register_function('{0}', function(keys) return redis.call('INCR', keys[1]) end)"
    with Keeper(*LOG) as server:
        server.control.pipeline([
            ["FUNCTION", "LOAD", library.format("kept")], ["FUNCTION", "LOAD", library.format("dropped")], [job],
            ["FUNCTION", "DELETE", "dropped"], ["FCALL", "kept", 1, "n"], ["SADD", "s", *range(50)],
            ["EVAL", "redis.call('SELECT', 2) redis.call('SET', 'now', redis.call('TIME')[2])", 0],
            ["EVAL", "redis.call('SET', 'drawn', redis.call('SPOP', 's')) redis.call('INCR', 's')", 0]])
        await_jobs(server)
        live = read_keyspace(server.control)
        server.restart("--shards", 2)
        assert read_keyspace(server.control) == live and len(live) == 4
        replies = server.control.pipeline([["SELECT", 0], ["FCALL", "kept", 1, "n"], ["FCALL", "dropped", 1, "n"]])
        assert replies == ["OK", 2, "ERR Function not found"]


def test_what_was_evicted_stays_gone_and_the_rest_loads_at_the_limit():
    with Keeper(*LOG, "--maxmemory-policy", "allkeys-random") as server:
        limit = int(server.control.info("memory")["used_memory"]) + (8 << 20)
        server.control("CONFIG", "SET", "maxmemory", limit)
        for start in range(0, 8000, 100):
            server.control.pipeline(["SET", i, "v" * 2000] for i in range(start, start + 100))
        server.control("CONFIG", "SET", "maxmemory", 0)
        live = set(server.control("KEYS", "*"))
        server.restart("--shards", 5, "--maxmemory", limit // 2, "--maxmemory-policy", "noeviction")
        assert set(server.control("KEYS", "*")) == live and 0 < len(live) < 8000


def test_a_value_may_take_the_address_of_a_list_that_a_snapshot_still_reads():
    with Keeper("--save", "", shards=1) as server:
        words = [member(i).encode() for i in range(100_000)]
        server.control("RPUSH", "list", *words)
        # Sets of every small size, and so many that the allocator comes round to the block that was freed.
        sets = {f"set:{size}:{i}": range(size) for size in range(4, 32, 4) for i in range(1500)}
        replies = server.control.pipeline([["BGSAVE"], ["MULTI"], ["LTRIM", "list", 0, 0],
                                           *(["SADD", key, *sets[key]] for key in sets), ["DEL", *sets], ["EXEC"]])
        assert replies[0] == "Background saving started" and replies[-1][-1] == len(sets)
        await_jobs(server)
        server.restart()
        assert server.control("LRANGE", "list", 0, -1) == words
