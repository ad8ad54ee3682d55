"""What real clients and tools rely on."""
import re
import subprocess
import time

import pytest
import redis

from blackbox.crowd import keys, transaction
from support.client import eventually
from support.notation import show
from support.resp import NIL_ARRAY, Map
from support.server import REDIS


def tool(name, server, *arguments, stdin=b""):
    argv = [REDIS.with_name(name), "-h", "127.0.0.1", "-p", str(server.port), *arguments]
    result = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)
    assert result.returncode == 0, result.stdout
    return result.stdout.decode()


def test_a_pipeline_gives_the_same_replies_as_its_commands_sent_singly(launch):
    server = launch("--requirepass", "secret")
    commands = [
        ["GET", "k"], ["HELLO", 3, "AUTH", "default", "secret", "SETNAME", "app"], ["FLUSHALL"], ["GET", "k"],
        ["CLIENT", "SETINFO", "LIB-NAME", "app"], ["CLIENT", "MAINT_NOTIFICATIONS", "ON"], ["SELECT", 2],
        ["SET", "k", 2], ["CONFIG", "GET", "databases"], ["HELLO", 2], ["MGET", "k", "other"], ["SELECT", 0],
        *transaction(["GET", "k"], ["SELECT", 2], ["INCR", "k"], ["CLIENT", "GETNAME"]), ["GET", "k"],
        ["RESET"], ["GET", "k"], ["AUTH", "secret"], ["GET", "k"]]
    singly = server.connect()
    replies = [[singly(*argv) for argv in commands], server.connect().pipeline(commands)]
    texts = [[re.sub(r'"id" :\d+', "", show(reply)) for reply in each] for each in replies]
    assert texts[0] == texts[1]
    assert isinstance(replies[1][1], Map) and texts[1][3] == "null" and texts[1][-5] == '"3"'


def test_info_has_the_fields_that_clients_read(client):
    client.pipeline([["SET", "k", 1], ["GET", "k"], ["GET", "k"]])
    info = client.info("everything")
    expected = {"redis_version": r"8\.8\.0", "maxmemory_policy": "noeviction", "loading": "0",
                "uptime_in_days": "0", "used_memory_human": r"[\d.]+[BKMG]", "role": "master",
                "cmdstat_get": r"calls=2,usec=\d+,usec_per_call=[\d.]+,.*", "db0": "keys=1,expires=0,.*",
                "redis_mode": "standalone", "cluster_enabled": "0", "connected_clients": r"\d+"}
    for name, pattern in expected.items():
        assert re.fullmatch(pattern, info[name]), name


@pytest.mark.gyre_only
def test_info_names_gyre_s_own_version(client):
    assert re.fullmatch(r"\d+\.\d+\.\d+", client.info("server")["gyre_version"])
    assert int(client.info("server")["redis_build_id"], 16)
    assert [client.info("server")[f"redis_git_{name}"] for name in ("sha1", "dirty")] == ["00000000", "0"]


def test_redis_cli_shows_help_from_the_server(server):
    assert re.search(r"GETRANGE.*key start end", tool("redis-cli", server, "help", "@string"))


def test_redis_cli_pipes_inline_commands_and_empty_lines(server):
    lines = b"".join(b"SET k%d v\r\n\r\n" % i for i in range(5000))
    assert "errors: 0, replies: 5000" in tool("redis-cli", server, "--pipe", stdin=lines)
    assert server.control("DBSIZE") == 5000


def test_redis_benchmark_runs_without_complaint(server):
    output = tool("redis-benchmark", server, "-n", "1000", "-c", "10", "-P", "4", "--csv", "-t",
                  "ping_inline,ping_mbulk,set,get,incr,mset")
    assert len(output.splitlines()) == 7, output
    assert server.control("GET", "counter:__rand_int__") == b"1000"


def test_redis_py(server):
    with redis.Redis(*server.address, db=3, client_name="app") as client:
        pipeline = client.pipeline()
        for key in keys("k", 1000):
            pipeline.setex(key, 100, key)
        assert pipeline.execute() == [True] * 1000
        assert sorted(client.scan_iter("k99*")) == [b"k99", *(b"k99%d" % i for i in range(10))]
        assert client.info()["db3"]["expires"] == 1000
        assert ("app", "3") in [(entry["name"], entry["db"]) for entry in client.client_list()]


def test_the_clock_stands_still_inside_exec(client):
    slow = [["SETRANGE", "big", 30_000_000, "x"], ["BITCOUNT", "big"], ["DEL", "big"]] * 3
    replies = client.pipeline(transaction(["SET", "k", 1, "PX", 1], *slow, ["PTTL", "k"], ["GET", "k"]))[-1]
    assert replies[-2:] == [1, b"1"]


@pytest.mark.gyre_only
def test_a_fractional_timeout_is_not_rounded(client):
    def wait():
        start = time.monotonic()
        assert client("BLPOP", "nothing", 0.02) is NIL_ARRAY
        return time.monotonic() - start

    assert min(wait() for _ in range(5)) >= 0.018
    eventually(lambda: wait() < 0.04 and wait() < 0.04)


def test_an_element_does_not_go_to_a_waiter_that_has_hung_up(server, client):
    for _ in range(30):
        with server.connect() as waiter:
            waiter.send("BLPOP", "queue", 0)
            eventually(lambda: client.info("clients")["blocked_clients"] == "1")
        assert client.pipeline([["RPUSH", "queue", "x"], ["LPOP", "queue"]]) == [1, b"x"]
        eventually(lambda: client.info("clients")["blocked_clients"] == "0")


@pytest.mark.parametrize("command", [["SET", "k", 1], ["PFCOUNT", "k"], ["WAIT", 1, 0]], ids=lambda argv: argv[0])
def test_a_paused_or_waiting_client_shows_as_blocked(server, client, command):
    held = server.connect()
    client("CLIENT", "PAUSE", 100_000, "WRITE")
    held.send(*command)
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")
    assert b"flags=b" in client("CLIENT", "LIST")
    assert client("CLIENT", "KILL", "TYPE", "normal") >= 1
    eventually(lambda: client.info("clients")["blocked_clients"] == "0")


@pytest.mark.parametrize("how, reply", [("TIMEOUT", 0), ("ERROR", "UNBLOCKED client unblocked via CLIENT UNBLOCK")])
def test_client_unblock_ends_a_wait_for_replicas(server, client, how, reply):
    waiter = server.connect()
    waiter_id = waiter("CLIENT", "ID")
    waiter.send_all([["WAIT", 1, 0], ["PING"]])
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")
    assert client("CLIENT", "UNBLOCK", waiter_id, how) == 1
    assert [waiter.read(), waiter.read()] == [reply, "PONG"]
    assert client("CLIENT", "UNBLOCK", waiter_id) == 0
    assert client.info("clients")["blocked_clients"] == "0"
