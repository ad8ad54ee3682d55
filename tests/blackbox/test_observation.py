"""What INFO, SLOWLOG and LATENCY say about the commands that ran."""
import re
import time

import pytest

from blackbox.crowd import keys, transaction
from support.client import eventually
from support.resp import Error
from support.server import Gyre

FOREVER = "while true do end"
SPIN = "local n = 0 for i = 1, ARGV[1] do n = n + #tostring(i) end return n"


def fields(line):
    return {name: float(value) for name, value in (pair.split("=") for pair in line.split(","))}


def logged(client):
    """The oldest first."""
    return [entry[3] for entry in reversed(client("SLOWLOG", "GET", -1))]


def as_sent(commands):
    return [[str(word).encode() if not isinstance(word, bytes) else word for word in command]
            for command in commands]


def kill_stuck_script(server):
    eventually(lambda: re.search("stuck in '(eval|exec)'", server.log()) and "has run for" in server.log())
    assert server.connect()("SCRIPT", "KILL") == "OK"


@pytest.fixture
def gyre():
    with Gyre() as server:
        yield server


def test_a_threshold_of_zero_logs_everything_in_order(launch):
    client = launch("--slowlog-log-slower-than", 0, "--slowlog-max-len", 1000).connect()
    names = keys("k", 12)
    commands = [["SLOWLOG", "RESET"]]
    for name, other in zip(names, names[1:]):
        commands += [["SET", name, 1], ["PING"], ["MGET", *names], ["RENAME", name, other], ["DEL", other]]
    script = "redis.call('INCR', 'a') redis.call('GET', 'b')"
    inside = [["INCR", "x"], ["EVAL", script, 0], ["MSET", "y", 1, "z", 2]]
    client.pipeline([*commands, *transaction(*inside), ["GET", "x"]])
    assert logged(client) == as_sent([*commands, ["MULTI"], inside[0], ["INCR", "a"], ["GET", "b"], *inside[1:],
                                      ["GET", "x"]])
    ids = [entry[0] for entry in client("SLOWLOG", "GET", 50)]
    assert ids == list(range(ids[0], ids[0] - 50, -1))


def test_an_entry_names_its_client_and_is_cut_to_size(gyre):
    client = gyre.connect()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 2)
    client("CLIENT", "SETNAME", "app")
    client("SADD", "s", "x" * 130, *range(40))
    (_, when, _, argv, address, name), _ = client("SLOWLOG", "GET")
    assert argv == as_sent([["SADD", "s", "x" * 128 + "... (2 more bytes)", *range(28),
                             "... (12 more arguments)"]])[0]
    assert (address, name) == (b"127.0.0.1:%d" % client.socket.getsockname()[1], b"app")
    assert when == pytest.approx(time.time(), abs=60)
    client("EVAL", "for i = 1, 20000 do redis.call('SET', 'k', i) end", 0)
    assert logged(client)[0] == [b"SET", b"k", b"20000"]


def test_secrets_stay_out_of_the_slow_log(gyre):
    client = gyre.connect()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client.pipeline([["CONFIG", "SET", "requirepass", "hunter2"], ["AUTH", "hunter2"],
                     ["HELLO", 2, "AUTH", "default", "hunter2"]])
    entries = logged(client)
    assert [b"CONFIG", b"SET", b"requirepass", b"(redacted)"] in entries and "hunter2" not in repr(entries)


@pytest.mark.parametrize("wrap", [list, lambda commands: transaction(*commands)], ids=["plain", "multi"])
def test_sampling_counts_every_call_and_misses_no_slow_one(wrap):
    with Gyre("--latency-sampling-above", 0, "--slowlog-log-slower-than", 20_000, "--watchdog-period", 100,
              "--busy-reply-threshold", 50, shards=1) as server:
        client = server.connect()
        quick = [["EVAL", SPIN, 0, 0], ["BITCOUNT", "none"], ["GET", "none"]] * 700
        eventually(lambda: client("GET", "none") or client.info("stats")["latency_sampling"] == "1")
        slow = ["EVAL", FOREVER, 0]
        client("CONFIG", "RESETSTAT")
        client.send_all(commands := wrap([*quick, slow, *quick]))
        kill_stuck_script(server)  # So the watchdog, which drives the sampling, has had a CPU while it ran.
        for _ in commands:
            client.read()
        assert as_sent([slow])[0] in logged(client)
        stats = client.info("commandstats")
        assert fields(stats["cmdstat_get"])["calls"] == 1400 and fields(stats["cmdstat_eval"])["calls"] == 1401
        assert 1300 <= client("LATENCY", "HISTOGRAM", "get")[1][1] <= 1400

        client("CONFIG", "SET", "slowlog-log-slower-than", 0)
        client.pipeline([["SLOWLOG", "RESET"], *[["GET", "none"]] * 100])
        assert client("SLOWLOG", "LEN") == 101


def test_sampling_counts_a_split_command_once():
    with Gyre("--latency-sampling-above", 0, shards=4) as server:
        client = server.connect()
        eventually(lambda: client("GET", "none") or client.info("stats")["latency_sampling"] == "1")
        client.pipeline([["MGET", *keys("k", 3)], ["MGET", "k"], ["EXISTS", *keys("k", 100)]] * 3000)
        stats = client.info("commandstats")
        assert fields(stats["cmdstat_mget"])["calls"] == 6000 and fields(stats["cmdstat_exists"])["calls"] == 3000
        assert fields(stats["cmdstat_mget"])["usec"] > 0


def test_each_command_has_its_calls_time_and_histogram(server, client):
    client("CONFIG", "RESETSTAT")
    client.pipeline([["DEBUG", "SLEEP", 0.03], ["MGET", *keys("k", 20)], ["MGET", "k"], ["SET", "k", "v"],
                     ["INCR", "k"], ["INCR"], *transaction(["MGET", "a", "b"])])
    info = client.info("everything")
    assert fields(info["cmdstat_mget"])["calls"] == 3 and "cmdstat_info" not in info
    assert re.fullmatch(r"calls=1,.*,rejected_calls=1,failed_calls=1.*", info["cmdstat_incr"])
    sleep = next(name for name in info if name.startswith("cmdstat_debug")).removeprefix("cmdstat_")
    slept = fields(info[f"cmdstat_{sleep}"])["usec"]
    percentiles = fields(info[f"latency_percentiles_usec_{sleep}"])
    assert list(percentiles) == ["p50", "p99", "p99.9"] and 29_000 <= slept <= percentiles["p50"] < slept * 1.07
    _, (_, calls, _, (bound, count)) = client("LATENCY", "HISTOGRAM", "debug", "nonsense")
    assert calls == count == 1 and bound / 2 - 1 <= slept <= bound

    client("CONFIG", "SET", "latency-tracking-info-percentiles", "0 100.0")
    assert list(fields(client.info("latencystats")["latency_percentiles_usec_set"])) == ["p0", "p100"]
    client.pipeline([["CONFIG", "SET", "latency-tracking", "no"], ["CONFIG", "RESETSTAT"], ["GET", "k"]])
    assert client("LATENCY", "HISTOGRAM") == [] and client.info("latencystats") == {}


def test_a_command_that_every_shard_works_on_counts_once(gyre):
    client = gyre.connect()
    client("FT.CREATE", "index", "SCHEMA", "title", "TEXT")
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client.pipeline([["SLOWLOG", "RESET"], ["FT.SEARCH", "index", "a"], ["FT.SEARCH", "index", "b"]])
    assert [argv[-1] for argv in logged(client)] == [b"RESET", b"a", b"b"]
    assert [fields(line)["calls"] for name, line in client.info("commandstats").items()
            if name.lower() == "cmdstat_ft.search"] == [2]


def test_the_log_reports_to_the_latency_monitor():
    with Gyre("--appendonly", "yes", "--appendfsync", "always", "--latency-monitor-threshold", 1) as server:
        def events():
            server.control("SET", "k", bytes(32 << 20))
            return {entry[0] for entry in server.control("LATENCY", "LATEST")}

        eventually(lambda: b"aof-write" in events())


def test_the_latency_monitor_keeps_each_seconds_worst(gyre):
    client = gyre.connect()
    assert b"monitor is off" in client("LATENCY", "DOCTOR")
    client("DEBUG", "SLEEP", 0.02)
    assert client("LATENCY", "LATEST") == []
    client("CONFIG", "SET", "latency-monitor-threshold", 20)
    client.pipeline([["DEBUG", "SLEEP", 0.06], ["DEBUG", "SLEEP", 0.03]])
    client("CONFIG", "SET", "latency-monitor-threshold", 10**6)  # Lest a stall of the host add a sample.
    name, when, latest, worst = client("LATENCY", "LATEST")[0]
    history = client("LATENCY", "HISTORY", "command")
    assert name == b"command" and history[-1] == [when, latest] and max(ms for _, ms in history) == worst >= 59
    assert len({second for second, _ in history}) == len(history)
    assert client("LATENCY", "GRAPH", "command").startswith(b"command - high %d ms" % worst)
    assert b"worst ever took %d ms" % worst in client("LATENCY", "DOCTOR")
    assert client("LATENCY", "RESET", "nonsense", "command", "command") == 1
    assert isinstance(client("LATENCY", "GRAPH", "command"), Error)


def test_scripts_and_functions_are_counted_until_they_are_forgotten(gyre):
    client = gyre.connect()
    sha = client("SCRIPT", "LOAD", SPIN).decode()
    client("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() return 1 end)")
    client.pipeline([["EVALSHA", sha, 0, 100_000], ["EVAL", SPIN, 0, "x"], *[["FCALL", "f", 0]] * 3])
    stats = {name: fields(line) for name, line in client.info("scriptstats").items()}
    assert [(name, line["calls"], line["failed_calls"]) for name, line in sorted(stats.items())] == [
        ("functionstat_f", 3, 0), (f"scriptstat_{sha}", 2, 1)]
    assert stats[f"scriptstat_{sha}"]["usec"] >= stats[f"scriptstat_{sha}"]["usec_max"] > 100
    client("SCRIPT", "FLUSH")
    assert list(client.info("scriptstats")) == ["functionstat_f"]
    client("CONFIG", "RESETSTAT")
    assert client.info("scriptstats") == {}
    client("FCALL", "f", 0)
    assert fields(client.info("scriptstats")["functionstat_f"])["calls"] == 1
    client("FUNCTION", "DELETE", "lib")
    assert client.info("scriptstats") == {}


def test_unknown_commands_are_counted_by_name_up_to_a_bound(gyre):
    client = gyre.connect()
    client.pipeline([["NO.SUCH", "k"], ["no.such"], ["CLIENT", "NOPE"], ["user:17"], ["x" * 100],
                     ["EVAL", "redis.call('nested.one')", 0]])
    assert client.info("unknownstats") == {
        "unknownstat_no.such": "count=2", "unknownstat_client|nope": "count=1", "unknownstat_nested.one": "count=1"}
    client.pipeline([f"made{i}"] for i in range(300))
    assert len(client.info("unknownstats")) == 128 and client.info("stats")["total_unknown_commands"] == "306"
    client("CONFIG", "RESETSTAT")
    assert client.info("unknownstats") == {}


def test_the_shards_add_up(gyre):
    client = gyre.connect()
    client.pipeline(["SET", key, 1] for key in keys("k", 1000))
    shards = [fields(line) for line in client.info("shards").values()]
    assert len(shards) == 4 and sum(shard["keys"] for shard in shards) == 1000
    assert all(shard["operations"] >= shard["keys"] and shard["busy_usec"] and shard["cpu_usec"] for shard in shards)
    threads = [fields(line) for line in client.info("threads").values()]
    assert 0 < sum(thread["reads"] for thread in threads) < int(client.info("stats")["total_reads_processed"])


@pytest.mark.gyre_only
def test_clients_are_described_by_what_they_do(server, client):
    def counts():
        info = client.info("clients")
        return [int(info[name]) for name in ("watching_clients", "clients_in_timeout_table", "blocked_clients")]

    watcher, patient, endless = (server.connect() for _ in range(3))
    watcher.pipeline([["WATCH", "a", "b"], ["WATCH", "c"]])
    patient.send("BLPOP", "q", 1000)
    endless.send("BLPOP", "q", 0)
    eventually(lambda: counts() == [1, 1, 2])
    watcher.close()
    client("RPUSH", "q", 1, 2)
    eventually(lambda: counts() == [0, 0, 0])

    client("SET", "large", "x" * (1 << 20))
    patient.send_all([["GET", "large"]] * 50)
    eventually(lambda: int(client.info("clients")["client_recent_max_output_buffer"]) > 1 << 20)
    assert re.findall(rb"([a-z-]+)=", client("CLIENT", "INFO")) == (
        b"id addr laddr fd name age idle flags db sub psub ssub multi watch qbuf qbuf-free argv-mem multi-mem rbs "
        b"rbp obl oll omem omem-shared omem-unshared tot-mem events cmd user redir resp lib-name lib-ver io-thread "
        b"tot-net-in tot-net-out tot-cmds read-events avg-pipeline-len-sum avg-pipeline-len-cnt").split()


def test_expiry_that_no_client_caused_is_told_apart(gyre):
    client = gyre.connect()
    client.pipeline([["SET", "k", 1, "PX", 1], ["HSETEX", "h", "PX", 1, "FIELDS", 2, "a", 1, "b", 2]])
    eventually(lambda: client("DBSIZE") == 0)
    stats = client.info("stats")
    assert (stats["expired_keys_active"], stats["expired_subkeys_active"]) == ("1", "2")


def test_a_stuck_shard_is_logged_once():
    with Gyre("--watchdog-period", 100, "--busy-reply-threshold", 50) as server:
        server.connect().send("EVAL", FOREVER, 0)
        kill_stuck_script(server)
        eventually(lambda: "has moved on" in server.log())
        assert server.log().count("stuck in 'eval'") == 1
