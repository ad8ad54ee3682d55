"""What becomes of a command that waits, or of a script, when the server's state changes under it."""
import socket

import pytest

from blackbox.crowd import keys, transaction
from support.client import eventually
from support.resp import fails_with


def blocked(server, *argv):
    waiter = server.connect()
    waiter.send(*argv)
    eventually(lambda: server.control.info("clients")["blocked_clients"] == "1")
    return waiter


def test_a_wait_for_replicas_outlasts_a_busy_script(launch):
    server = launch("--busy-reply-threshold", 1)
    runner, killer = server.connect(), server.connect()
    waiter = blocked(server, "WAIT", 1, 0)
    runner.send("EVAL", "while true do end", 0)
    eventually(lambda: any(words in server.log() for words in ("has run for", "Slow script")))
    assert not waiter.has_input(0.05)
    assert killer("SCRIPT", "KILL") == "OK" and fails_with(runner.read(), "killed")
    eventually(lambda: runner.info("clients")["blocked_clients"] == "1")


def test_a_wait_for_replicas_is_not_judged_again_when_it_ends(server, client):
    waiter = server.connect()
    waiter_id = waiter("CLIENT", "ID")
    waiter.send("WAIT", 1, 0)
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")
    client.pipeline(transaction(["ACL", "SETUSER", "default", "-wait"], ["CLIENT", "UNBLOCK", waiter_id]))
    assert waiter.read() == 0
    client("ACL", "SETUSER", "default", "+wait")
    waiter.send("WAIT", 1, 0)
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")


@pytest.mark.parametrize("command", [["BLPOP", "q", 0], ["LPOP", "q"]], ids=lambda argv: argv[0])
def test_a_paused_client_that_hangs_up_takes_nothing(server, client, command):
    client.pipeline([["RPUSH", "q", "job"], ["CLIENT", "PAUSE", 100_000, "WRITE"]])
    paused = blocked(server, *command)
    paused.socket.shutdown(socket.SHUT_WR)
    assert paused.read_to_end() == b""
    client("CLIENT", "UNPAUSE")
    assert client("LPOP", "q") == b"job"


def test_what_expires_under_an_unlogged_script_is_logged(launch):
    server = launch("--appendonly", "yes")
    client = server.connect()
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    server.set_clock(1000)
    client.pipeline([["SET", "n", 10, "PX", 1], ["HSET", "h", "n", 10, "kept", 1],
                     ["HPEXPIRE", "h", 1, "FIELDS", 1, "n"]])
    server.set_clock(2000)
    client("EVAL", "redis.set_repl(redis.REPL_NONE) redis.call('GET', 'n') redis.call('HGET', 'h', 'n') "
                   "redis.call('SET', 'unlogged', 1) redis.call('SETEX', 'restated', 4e9, 1)", 0)
    assert client.pipeline([["INCR", "n"], ["HINCRBY", "h", "n", 1]]) == [1, 1]
    server.stop()
    server.start()
    client = server.connect()
    eventually(lambda: client.info("persistence")["loading"] == "0")
    assert client.pipeline([["MGET", "n", "unlogged", "restated"], ["HGET", "h", "n"]]) == [[b"1", None, None], b"1"]


def test_a_script_is_refused_its_write_while_eviction_catches_up(launch):
    client = launch("--maxmemory-policy", "allkeys-random").connect()
    client.pipeline(["SET", name, "x" * 100] for name in keys("k", 50_000))
    limit = int(client.info("memory")["used_memory"]) - 4_000_000
    client("CONFIG", "SET", "min-replicas-to-write", 1, "maxmemory", limit)
    assert fails_with(client("EVAL", "return redis.call('SET', 'k', 1)", 0), "NOREPLICAS")


def test_broadcasts_begun_in_a_transaction_tell_of_its_later_writes(server):
    other, tracker = server.connect(), server.connect()
    other("CLIENT", "TRACKING", "ON", "BCAST")
    tracker("HELLO", 3)
    tracker.pipeline(transaction(["SET", "k", 1], ["CLIENT", "TRACKING", "ON", "BCAST"], ["GET", "k"], ["SET", "k", 2]))
    assert tracker.read() == [b"invalidate", [b"k"]]


GROW = "return redis.call('SETRANGE', KEYS[1], 200000, 'x')"
GROWING_WRITES = pytest.mark.parametrize("write", [
    lambda key: [["EVAL", GROW, 1, key]],
    lambda key: [["EVAL", "#!lua\n" + GROW, 1, key]],
    lambda key: transaction(["SETRANGE", key, 200_000, "x"]),
    lambda key: transaction(["EVAL", GROW, 1, key]),
], ids=["script", "declared", "transaction", "both"])


@GROWING_WRITES
def test_a_pipeline_of_scripts_or_transactions_stops_at_the_memory_limit(launch, write):
    client = launch("--maxmemory", "20mb").connect()
    client.pipeline([["PING"]] * 5000)  # Its share of a batch grows.
    replies = client.pipeline(command for key in keys("k", 300) for command in write(key))
    assert "OOM" in str(replies) and 0 < client("DBSIZE") * 200_000 < 22 << 20


@GROWING_WRITES
def test_a_pipeline_of_scripts_or_transactions_evicts(launch, write):
    client = launch("--maxmemory", "20mb", "--maxmemory-policy", "allkeys-lru").connect()
    client.pipeline([["PING"]] * 5000)
    assert "OOM" not in str(client.pipeline(command for key in keys("k", 300) for command in write(key)))


@pytest.mark.parametrize("wrap", [lambda command: [command], transaction], ids=["plain", "transaction"])
def test_a_pipeline_never_runs_far_ahead_of_eviction(launch, wrap):
    client = launch("--maxmemory", "20mb", "--maxmemory-policy", "allkeys-lru").connect()
    client.pipeline([["PING"]] * 5000)
    for prefix in "abc":
        names = keys(prefix, 300)
        writes = [command for key in names for command in wrap(["SETRANGE", key, 200_000, "x"])]
        assert client.pipeline([*writes, ["DBSIZE"]])[-1] * 200_000 < 28 << 20


@pytest.mark.parametrize("setting, error", [("maxmemory", "OOM"), ("min-replicas-to-write", "NOREPLICAS")])
def test_a_transaction_is_refused_whole_for_a_script_that_says_it_writes(server, client, setting, error):
    source = "#!lua\nreturn 1"
    client("FUNCTION", "LOAD", "#!lua name=f\nredis.register_function('f', function() return 1 end)")
    for script in ["EVAL", source, 0], ["EVALSHA", client("SCRIPT", "LOAD", source), 0], ["FCALL", "f", 0]:
        client.pipeline([["MULTI"], ["PUBLISH", "c", "done"], script])
        server.control("CONFIG", "SET", setting, 1)
        assert fails_with(client("EXEC"), "EXECABORT Transaction discarded because of: " + error)
        _, queued, executed = client.pipeline(transaction(script))
        assert fails_with(queued, error) and fails_with(executed, "EXECABORT")
        assert client.pipeline(transaction(["EVAL", "#!lua flags=no-writes\nreturn 1", 0]))[-1] == [1]
        server.control("CONFIG", "SET", setting, 0)
