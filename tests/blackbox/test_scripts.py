"""Scripts: atomicity, -BUSY and killing, the caps, and what reaches the disk."""
import concurrent.futures
import signal
import time

import pytest

from support.client import eventually
from support.resp import Error, as_dict, fails_with

FOREVER = "while true do end"
LIBRARY = "#!lua name={0}\nredis.register_function('{0}', function() {1} end)"


@pytest.fixture
def impatient(launch):
    return launch("--busy-reply-threshold", 30)


def told_busy(server):
    """A connection that got -BUSY. One whose command ran just before the script gets nothing yet, and is left."""
    def attempt():
        client = server.connect()
        client.send("PING")
        return client.has_input(0.5) and fails_with(client.read(), "BUSY") and client
    return eventually(attempt)


def start_busy(server, *argv):
    """Returns the connection that waits for the command, and another."""
    runner = server.connect()
    runner.send(*argv)
    return runner, told_busy(server)


def restarted(server):
    server.start()
    client = server.connect()
    eventually(lambda: client.info("persistence")["loading"] == "0")
    return client


def test_undeclared_keys_change_atomically(server, effort):
    move = "redis.call('DECR', 'account:' .. ARGV[1]) return redis.call('INCR', 'account:' .. ARGV[2])"
    accounts = [f"account:{i}" for i in range(8)]

    def work(client):
        for turn in range(int(30 * effort) + 1):
            moves = [("EVAL", move, 0, (turn + i) % 8, i * 3 % 8) for i in range(16)]
            *_, balances = client.pipeline([*moves, ("MGET", *accounts)])
            assert sum(int(balance or 0) for balance in balances) == 0

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(work, [server.connect() for _ in range(4)]))


def test_a_waiter_sees_only_what_the_whole_script_left(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "q", 0)
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")
    assert client("EVAL", "redis.call('RPUSH', 'q', 'a', 'b') return redis.call('LPOP', 'q')", 0) == b"a"
    assert waiter.read() == [b"q", b"b"]


def test_select_in_a_script_leaves_the_pipeline_alone(client):
    script = "redis.call('SET', 'k', 'first') redis.call('SELECT', 2) redis.call('SET', 'k', 'third')"
    client.pipeline([("EVAL", script, 0), ("SELECT", 1)])
    assert client.pipeline([("GET", "k"), ("SELECT", 0), ("GET", "k")]) == [None, "OK", b"first"]


@pytest.mark.parametrize("script", [
    FOREVER,
    "local n = 0 for i = 1, math.huge do n = n + i end",
    "local function f() return f() end f()",
    "while true do redis.call('GET', 'k') end",
    f"while true do pcall(function() {FOREVER} end) end",
    f"while true do coroutine.resume(coroutine.create(function() {FOREVER} end)) end",
    f"table.sort({{1, 2}}, function() {FOREVER} end)",
    pytest.param(f"local function f() {FOREVER} end while true do xpcall(f, f) end", marks=pytest.mark.gyre_only),
])
def test_an_endless_script_can_be_killed(impatient, script):
    runner, other = start_busy(impatient, "EVAL", script, 0)
    assert fails_with(other("FUNCTION", "KILL"), "You can only call SCRIPT KILL")
    assert other("SCRIPT", "KILL") == "OK"
    assert fails_with(runner.read(), "Script killed by user")
    assert runner("EVAL", "return 1", 0) == 1
    assert fails_with(other("SCRIPT", "KILL"), "NOTBUSY")


def test_every_thread_answers_new_connections_while_busy(impatient):
    runner, other = start_busy(impatient, "EVAL", FOREVER, 0)
    for client in [impatient.connect() for _ in range(8)]:
        hello, refusal, multi, aborted = client.pipeline([("HELLO", 3), ("SET", "k", 1), ("MULTI",), ("EXEC",)])
        assert as_dict(hello)["proto"] == 3 and multi == "OK"
        assert fails_with(refusal, "BUSY") and fails_with(aborted, "EXECABORT")
    assert other("SCRIPT", "KILL") == "OK"
    assert fails_with(runner.read(), "killed")
    assert runner("GET", "k") is None


@pytest.mark.gyre_only
def test_a_kill_gets_past_a_backlog_and_a_pending_stop(impatient):
    crowd = [impatient.connect() for _ in range(40)]
    runner, watcher, configurer = (impatient.connect() for _ in range(3))
    runner.send("EVAL", FOREVER, 0)
    for client in crowd:
        client.send("INCR", "n")
        time.sleep(0.0002)  # Many small batches, not one.
    configurer.send("CONFIG", "SET", "maxclients", 5000)
    killer = told_busy(impatient)
    watcher.send("WATCH", "n")
    assert killer("SCRIPT", "KILL") == "OK"
    assert fails_with(runner.read(), "killed") and watcher.read() == "OK"
    replies = [client.read() for client in crowd]
    counted = [reply for reply in replies if not fails_with(reply, "BUSY")]
    assert sorted(counted) == list(range(1, int(runner("GET", "n") or 0) + 1))
    reply = configurer.read()
    assert reply == "OK" or fails_with(reply, "BUSY")


def test_commands_wait_for_a_slow_script_below_the_threshold(server, client):
    runner = server.connect()
    runner.send("EVAL", "redis.call('SET', 'k', 1) local from = os.clock() repeat until os.clock() - from > 0.1 "
                        "return redis.call('INCR', 'k')", 0)
    assert eventually(lambda: client("GET", "k")) == b"2"
    assert runner.read() == 2


def test_a_busy_function_is_shown_and_killed(impatient):
    assert impatient.connect()("FUNCTION", "LOAD", LIBRARY.format("spin", FOREVER)) == b"spin"
    runner, other = start_busy(impatient, "FCALL", "spin", 0, "a")
    running = as_dict(as_dict(other("FUNCTION", "STATS"))["running_script"])
    assert running["command"] == [b"FCALL", b"spin", b"0", b"a"] and running["duration_ms"] >= 30
    assert fails_with(other("SCRIPT", "KILL"), "You can only call FUNCTION KILL")
    assert other("FUNCTION", "KILL") == "OK"
    assert fails_with(runner.read(), "killed by user with SCRIPT KILL")


@pytest.mark.gyre_only
def test_a_function_that_uses_valkeys_name_is_killed_in_its_words(impatient):
    library = LIBRARY.format("spin", FOREVER).replace("redis.", "server.")
    assert impatient.connect()("FUNCTION", "LOAD", library) == b"spin"
    runner, other = start_busy(impatient, "FCALL", "spin", 0)
    assert other("FUNCTION", "KILL") == "OK"
    assert fails_with(runner.read(), "killed by user with FUNCTION KILL")


def test_a_script_that_wrote_ends_only_with_the_server_and_leaves_nothing(launch):
    server = launch("--busy-reply-threshold", 30, "--appendonly", "yes")
    assert server.connect()("SET", "k", "before") == "OK"
    _, other = start_busy(server, "EVAL", f"redis.call('SET', 'k', 'during') {FOREVER}", 0)
    assert fails_with(other("SCRIPT", "KILL"), "UNKILLABLE")
    assert fails_with(other("SHUTDOWN"), "BUSY")
    other.send("SHUTDOWN", "NOSAVE")
    server.stop(how=None)
    assert restarted(server)("GET", "k") == b"before"


@pytest.mark.gyre_only
def test_memory_is_capped_and_given_back(launch):
    client = launch("--lua-memory-limit", "8mb").connect()
    doubled = "local t = {('x'):rep(1000)} for i = 1, 15 do t = {t, t} end "
    for script in ["local t = {} for i = 1, 1e9 do t[i] = {} end", "local s = 'x' while true do s = s .. s end",
                   "return ('x'):rep(1e9)", "collectgarbage('stop') for i = 1, 1e9 do local t = {} end",
                   doubled + "return cjson.encode(t)", doubled + "return cmsgpack.pack(t)",
                   "redis.call('SETRANGE', 'big', 9e6, 'x') return #redis.call('GET', 'big')"]:
        assert fails_with(client("EVAL", script, 0), "not enough memory"), script
        assert client("EVAL", "for i = 1, 3e5 do local t = {i} end return 1", 0) == 1
        assert int(client.info("memory")["used_memory_lua"]) < 2 << 20


@pytest.mark.gyre_only
def test_nesting_is_capped(client):
    for body in ["return 1 + f()", "return (('x'):gsub('x', f))", "return coroutine.wrap(f)()",
                 "error(select(2, coroutine.resume(coroutine.create(f))), 0)", "error(select(2, pcall(f)), 0)",
                 "table.sort({1, 2}, f)", "load(f)",
                 "return ('%s'):format(setmetatable({}, {__tostring = f}))"]:
        assert fails_with(client("EVAL", f"local function f() {body} end f()", 0), "stack overflow"), body
    deep = "local json = cjson.new() json.decode_max_depth(1e9) json.decode(('['):rep(1e6))"
    assert fails_with(client("EVAL", deep, 0), "too many nested")
    assert fails_with(client("EVAL", "cmsgpack.unpack(('\\145'):rep(1e6))", 0), "stack overflow")
    assert fails_with(client("EVAL", "return " + "(" * 100_000, 0), "too many syntax levels")
    client.write(b'EVAL "local t = {} t[1] = t return t" 0\r\nQUIT\r\n')
    assert client.read_to_end().endswith(b"*1\r\n-ERR reached lua stack limit\r\n+OK\r\n")


def test_effects_and_libraries_survive_a_restart(launch):
    server = launch("--appendonly", "yes")
    client = server.connect()
    client("FUNCTION", "LOAD", LIBRARY.format("saved", "return 1"))
    client("FUNCTION", "LOAD", LIBRARY.format("deleted", "return 2"))
    client("BGREWRITEAOF")
    eventually(lambda: client.info("persistence")["aof_rewrite_in_progress"] == "0")
    client("FUNCTION", "LOAD", LIBRARY.format("logged", "return 3"))
    client("FUNCTION", "DELETE", "deleted")
    chosen = client("EVAL", "local now = redis.call('TIME')[2] redis.call('SELECT', 1) redis.call('SET', 'k', now) "
                            "redis.set_repl(redis.REPL_NONE) redis.call('SET', 'unlogged', 1) return now", 0)
    server.stop()
    client = restarted(server)
    assert client("FCALL", "saved", 0) == 1 and client("FCALL", "logged", 0) == 3
    assert fails_with(client("FCALL", "deleted", 0), "not found")
    assert client.pipeline([("SELECT", 1), ("MGET", "k", "unlogged")])[1] == [chosen, None]


def test_function_restore_follows_its_policy(client):
    def results():
        return [reply if isinstance(reply := client("FCALL", name, 0), int) else None for name in "abc"]

    for name in "ab":
        client("FUNCTION", "LOAD", LIBRARY.format(name, "return 1"))
    payload = client("FUNCTION", "DUMP")
    client("FUNCTION", "FLUSH")
    for name in "bc":
        client("FUNCTION", "LOAD", LIBRARY.format(name, "return 2"))
    assert client("FUNCTION", "RESTORE", payload) == Error("ERR Library b already exists")
    assert fails_with(client("FUNCTION", "RESTORE", b"\xf6" + payload[1:], "FLUSH"), "checksum")
    assert results() == [None, 2, 2]
    assert client("FUNCTION", "RESTORE", payload, "REPLACE") == "OK" and results() == [1, 1, 2]
    assert client("FUNCTION", "RESTORE", payload, "FLUSH") == "OK" and results() == [1, 1, None]


def test_time_stands_still_in_a_script_or_transaction(client):
    slow = ("EVAL", "local before = redis.call('TIME') for i = 1, 5000 do redis.call('INCR', 'n') end "
                    "return {before, redis.call('TIME'), redis.call('XADD', 's', '*', 'a', 'b')}", 0)
    before, after, entry = client(*slow)
    assert before == after and int(entry.split(b"-")[0]) == int(before[0]) * 1000 + int(before[1]) // 1000
    *_, (inside, last), later = client.pipeline([["MULTI"], slow, ["TIME"], ["EXEC"], slow])
    assert inside[0] == inside[1] == last != later[0]


@pytest.mark.gyre_only
def test_pipelined_scripts_each_get_a_later_time(client):
    """There are more of them in a batch than a millisecond has microseconds."""
    times = [tuple(map(int, reply)) for reply in client.pipeline([("EVAL", "return redis.call('TIME')", 0)] * 5000)]
    assert times == sorted(set(times))
    replies = client.pipeline([["MULTI"], ["TIME"], ["EXEC"]] * 500)
    times = [tuple(map(int, reply[0])) for reply in replies[2::3]]
    assert times == sorted(set(times))


def test_what_follows_a_script_in_a_pipeline_does_not_see_an_earlier_time(client):
    slow = ("EVAL", "for i = 1, 5000 do redis.call('INCR', 'n') end return redis.call('TIME')", 0)
    replies = client.pipeline([command for i in range(30) for command in (slow, ("XADD", f"s{i}", "*", "a", "b"))])
    times_ms = [int(r[0]) * 1000 + int(r[1]) // 1000 if isinstance(r, list) else int(r.split(b"-")[0]) for r in replies]
    assert times_ms == sorted(times_ms) and times_ms[-2] > times_ms[0]


@pytest.mark.gyre_only
def test_those_who_arrive_with_an_endless_script_are_answered_while_it_runs(impatient):
    """The server is stopped while they write, so that they share batches with the script."""
    runner, *crowd = (impatient.connect() for _ in range(17))
    for client in runner, *crowd:
        client("SADD", "set", *range(200))
    pipelines = [[("INCR", "n"), ("ECHO", "hi"), ("MSET", "a", 1, "b", 2, "c", 3), ("SISMEMBER", "set", 5)],
                 [("MULTI",), ("INCR", "n"), ("SISMEMBER", "set", 5), ("EXEC",)]]
    impatient.process.send_signal(signal.SIGSTOP)
    runner.send("EVAL", FOREVER, 0)
    for index, client in enumerate(crowd):
        client.send_all(pipelines[index % 2])
    impatient.process.send_signal(signal.SIGCONT)

    killer = told_busy(impatient)
    # Only a command that ran before the script may have to wait for its reply.
    early = [client for client in crowd if not client.has_input(0.1)]
    answers = {client: [client.read() for _ in range(4)] for client in crowd if client not in early}
    for client in answers:
        client.close()
    assert killer("SCRIPT", "KILL") == "OK"
    assert fails_with(runner.read(), "killed")
    answers |= {client: [client.read() for _ in range(4)] for client in early}

    refused = 0
    for index, client in enumerate(crowd):
        first, second, third, last = answers[client]
        if fails_with(last, "BUSY") or fails_with(last, "EXECABORT"):
            refused += 1
            assert index % 2 or (fails_with(first, "BUSY") and fails_with(third, "BUSY"))
            assert index % 2 or second == b"hi" or fails_with(second, "BUSY")
        else:
            assert last == 1 or last[1] == 1
    assert int(runner("GET", "n") or 0) == len(crowd) - refused
    assert refused or len(early) < len(crowd)


def test_a_pause_of_writes_holds_only_the_scripts_that_may_write(server, client):
    reader, writer = "#!lua flags=allow-oom,no-writes\nreturn 1", "#!lua flags=allow-oom\nreturn 1"
    library = "#!lua name={0}\nredis.register_function{{function_name='{0}', callback=function() return 1 end, " \
              "flags={{{1}}}}}"
    for name, flags in ("Reads", "'no-writes'"), ("changed", "'no-writes'"), ("changed", ""):
        assert client("FUNCTION", "LOAD", "REPLACE", library.format(name, flags)) == name.encode()
    reads = [["EVAL", reader, 0], ["EVALSHA", client("SCRIPT", "LOAD", reader).upper(), 0], ["FCALL", "rEADS", 0]]
    writes = [["EVAL", writer, 0], ["EVALSHA", client("SCRIPT", "LOAD", writer), 0], ["FCALL", "changed", 0], ["EXEC"]]
    held = [server.connect() for _ in writes]
    held[-1].pipeline([["MULTI"], reads[0], writes[0]])

    client("CLIENT", "PAUSE", 100_000, "WRITE")
    assert client.pipeline(reads) == [1, 1, 1]
    assert client.pipeline([["MULTI"], *reads, ["EXEC"]])[-1] == [1, 1, 1]
    for connection, command in zip(held, writes):
        connection.send(*command)
    eventually(lambda: client.info("clients")["blocked_clients"] == "4")
    client("CLIENT", "UNPAUSE")
    assert [connection.read() for connection in held] == [1, 1, 1, [1, 1]]
