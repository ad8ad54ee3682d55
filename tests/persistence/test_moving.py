"""Moving in from the real programs, and out to them."""
import os
import shutil
from pathlib import Path

import pytest

from differential.generator import START_MS
from differential.keyspace import DATABASES, READERS
from persistence.servers import LOG, Keeper, await_jobs, copy_data, status
from persistence.workload import Workload
from support.client import eventually
from support.resp import Error, as_dict, pairs
from support.server import CACHE, DEBIAN_REDIS, REDIS, VALKEY, Redis, redis_is_current

PEERS = {
    "redis": REDIS,
    "valkey": VALKEY,
    "debian": DEBIAN_REDIS,
    "redis6": Path(os.environ.get("GYRE_REDIS6") or CACHE / "redis6/bin/redis-server"),
}
# What these say has no place in an RDB file that is old enough for the others.
NEWER_THAN_RDB_10 = {"hexpire", "hpexpire", "hexpireat", "hpexpireat", "hsetex", "hgetex",
                     "xcfgset", "xnack", "xidmprecord"}


class Peer(Redis):
    def __init__(self, name, *flags, data=None):
        if not PEERS[name].exists():
            pytest.skip(f"needs {PEERS[name]}")
        super().__init__(*flags, binary=PEERS[name])
        if name == "redis6":
            del self.argv[(at := self.argv.index("--enable-debug-command")):at + 2]
        if data:
            copy_data(data, self.directory)

    def start(self):
        super().start()
        eventually(lambda: status(self)["loading"] == "0")

    def command_names(self, catalogue):
        names = {entry[0].decode() for entry in self.control("COMMAND")}
        return {name for name in catalogue if name.partition("|")[0] in names}


def read_stream(client, key):
    """What every version has, and keeps in both kinds of file."""
    groups = [[group["name"], group["last-delivered-id"],
               [entry[:2] for entry in client("XPENDING", key, group["name"], "-", "+", 10**6)]]
              for group in map(as_dict, client("XINFO", "GROUPS", key))]
    return client("XRANGE", key, "-", "+"), as_dict(client("XINFO", "STREAM", key))["last-generated-id"], groups


def is_alive(deadline, now_ms):
    """Valkey does not follow the test's clock."""
    return deadline == -1 or deadline > now_ms


def read_hash(client, key, now_ms):
    items = sorted(pairs(client("HGETALL", key)))
    deadlines = items and client("HPEXPIRETIME", key, "FIELDS", len(items), *(field for field, _ in items))
    deadlines = [-1] * len(items) if isinstance(deadlines, Error) else deadlines
    return [(item, deadline) for item, deadline in zip(items, deadlines) if is_alive(deadline, now_ms)]


def read_zset(client, key):
    """Redis 7 prints more digits."""
    return [(member, float(score)) for member, score in pairs(READERS["zset"](client, key))]


def read_string(client, key):
    """A sketch has several spellings."""
    value = client("GET", key)
    return client("PFCOUNT", key) if value.startswith(b"HYLL") else value


def contents(server, now_ms):
    readers = {**READERS, "stream": read_stream, "string": read_string,
               "hash": lambda client, key: read_hash(client, key, now_ms),
               "zset": read_zset}
    server.set_clock(now_ms)
    client, found = server.control, {}
    for db in range(DATABASES):
        for key in client.pipeline([["SELECT", db], ["KEYS", "*"]])[1]:
            kind, deadline, left = client.pipeline([["TYPE", key], ["PEXPIRETIME", key], ["PTTL", key]])
            if isinstance(deadline, Error):
                deadline = left if left < 0 else now_ms + left
            if is_alive(deadline, now_ms) and (value := readers[kind](client, key)) != []:
                found[db, key] = deadline, value
    return found


def contents_of(server, now_ms):
    with server:
        return contents(server, now_ms)


@pytest.fixture(scope="module")
def catalogue():
    with Keeper("--save", "") as server:
        return Workload.of(server).catalogue


@pytest.mark.parametrize("name", PEERS)
def test_gyre_loads_their_logs_and_snapshots(name, catalogue, dice, effort):
    compared, wanted = 0, int(10 * effort)
    for turn in range(10 * wanted):
        seed = dice.randrange(10**9)
        with Peer(name, *LOG, "--appendfsync", "always", "--aof-use-rdb-preamble", ["yes", "no"][turn % 2]) as peer:
            workload = Workload(catalogue, peer.command_names(catalogue))
            if name == "redis6":  # It goes on using a damaged sketch, where Gyre skips the command.
                sketches = workload.generator.seeds["hyperloglog"]
                sketches[:] = [make for make in sketches if make.__name__ != "damaged"]
            try:
                now_ms = workload.play(peer, seed, START_MS, dice.choice([None, ["BGREWRITEAOF"]]))
                await_jobs(peer)
            except (EOFError, OSError):
                peer.kill()  # The generator avoids only what crashes Redis 8.8.
                continue
            assert peer.control("SAVE") == "OK"
            live = contents(peer, now_ms)
            assert contents_of(Keeper("--save", "", data=peer.directory), now_ms) == live, seed
            with Keeper(*LOG, data=peer.directory) as gyre:
                gyre.restart()  # By now the log is its own.
                found = contents(gyre, now_ms)
            # Where the two differ, the log is at fault: it must then be read as its author reads it.
            assert found == live or found == contents_of(Peer(name, *LOG, data=peer.directory), now_ms), seed
        if (compared := compared + 1) == wanted:
            break
    assert compared


@pytest.mark.parametrize("name", PEERS)
def test_gyre_loads_what_the_generator_never_sends(name):
    """Each peer refuses the commands that it lacks."""
    script = "return redis.call('INCR', 'by script')"
    with Peer(name, *LOG, "--appendfsync", "always") as peer:
        if name != "redis6":
            peer.control("CONFIG", "SET", "aof-timestamp-enabled", "yes")
        digest = peer.control("SCRIPT", "LOAD", script)
        peer.control.pipeline([
            ["EVALSHA", digest, 0], ["EVAL", script, 0], ["SCRIPT", "FLUSH"], ["PUBLISH", "channel", "x"],
            ["FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() " + script + " end)"],
            ["FCALL", "f", 0], ["FUNCTION", "FLUSH"],
            ["MULTI"], ["INCR", "n"], ["LPUSH", "n", "fails"], ["PUBLISH", "channel", "x"], ["EXEC"],
            ["MSET", "a", 1, "b", 1, "c", 1, "d", 1], ["DELIFEQ", "a", 1], ["SET", "b", 2, "IFEQ", 1, "GET"],
            ["SET", "c", 2, "IFEQ", 1, "PXAT", 2 * START_MS], ["MSETEX", 2, "d", 2, "e", 2, "PXAT", 2 * START_MS],
            ["HSETEX", "h", "NX", "FNX", "PXAT", 2 * START_MS, "FIELDS", 2, "f", 1, "g", 1],
            ["HSETEX", "h", "XX", "KEEPTTL", "FIELDS", 1, "f", 2], ["HSETEX", "h", "XX", "FIELDS", 1, "i", 2],
            ["HINCRBYFLOAT", "h", "g", 0.5]])
        assert contents_of(Keeper(*LOG, data=peer.directory), START_MS) == contents(peer, START_MS)


@pytest.mark.parametrize("name", ["redis", "valkey", "debian"])
def test_they_load_gyres_snapshots_and_redis_its_log(name, catalogue, dice, effort):
    if name == "redis" and not redis_is_current():
        pytest.skip("needs Redis 8.8")
    workload = Workload(catalogue, None if name == "redis" else catalogue.keys() - NEWER_THAN_RDB_10)
    newest, compared = {"redis": 14, "valkey": 11, "debian": 10}[name], 0
    with Keeper(*LOG) as gyre:
        for turn in range(int(100 * effort)):
            if compared and turn >= int(10 * effort):
                break
            gyre.control("FLUSHALL")
            now_ms = workload.play(gyre, seed := dice.randrange(10**9), START_MS, ["BGREWRITEAOF"])
            await_jobs(gyre)
            assert gyre.control("SAVE") == "OK"
            if int((gyre.directory / "dump.rdb").read_bytes()[5:9]) > newest:
                continue
            live, compared = contents(gyre, now_ms), compared + 1
            assert contents_of(Peer(name, data=gyre.directory), now_ms) == live, seed
            if name == "redis":
                assert contents_of(Peer(name, *LOG, data=gyre.directory), now_ms) == live, seed
    assert compared


@pytest.mark.parametrize("name", ["redis", "valkey", "debian"])
def test_one_log_can_go_back_and_forth(name, tmp_path):
    for turn in range(1, 5):
        with Keeper(*LOG, data=tmp_path) if turn % 2 else Peer(name, *LOG, data=tmp_path) as server:
            replies = server.control.pipeline([["MULTI"], ["INCR", "a"], ["RPUSH", "b", "x"], ["EXEC"]])
            assert replies[-1] == [turn, turn]
            server.stop()
            copy_data(server.directory, tmp_path)


def test_a_type_that_gyre_lacks_is_named():
    with Peer("redis") as peer:
        if isinstance(peer.control("ARSET", "ordered", 0, "x"), Error):
            pytest.skip("needs Redis 8.8")
        peer.control("SAVE")
        with Keeper() as gyre:
            gyre.stop()
            shutil.copy(peer.directory / "dump.rdb", gyre.directory)
            assert '"ordered" has the type array' in gyre.refusal("--appendonly", "no")
