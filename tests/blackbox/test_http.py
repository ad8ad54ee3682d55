"""http-port, and Prometheus's exporter for Redis."""
import contextlib
import ctypes
import os
import re
import socket
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from blackbox.crowd import keys
from blackbox.process import threads_named
from support.client import eventually
from support.programs import output_of, running
from support.server import CACHE, GYRE, Gyre, reserve_port
from support.web import gyre_with_http, request

EXPORTER = CACHE / "prometheus-redis-exporter/usr/bin/prometheus-redis-exporter"
SECRET = "s3cr3t"


def request_patiently(*arguments, **options):
    """A stall of the machine rightly gets a 503."""
    return eventually(lambda: (response := request(*arguments, **options)).status != 503 and response)


def scrape(port):
    """{(name, label values...): value}"""
    response = request_patiently(port, "/metrics")
    assert response.status == 200 and SECRET not in response.text
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(values) == len(samples)
    return values


def make_traffic(client):
    client.pipeline(["SET", key, SECRET, "EX", 1000] for key in keys(SECRET, 50))
    client.pipeline([["GET", keys(SECRET, 50)[0]], ["GET", "none"], ["GET", "none"], ["NO.SUCH", SECRET],
                     ["DEBUG", "SLEEP", 0.02]])


@pytest.fixture
def web():
    with gyre_with_http() as server:
        yield server


def test_the_metrics_say_what_happened(web):
    client = web.connect()
    make_traffic(client)
    script = r"""return redis.error_reply('A"\\}\255 b')"""
    sha = client("SCRIPT", "LOAD", script).decode()
    client.send("EVALSHA", sha, 0)
    assert client.stream.readline().startswith(b"-A")
    metrics = scrape(web.http_port)
    expected = {("gyre_db_keys", "0"): 50, ("gyre_db_keys_expiring", "0"): 50, ("gyre_keyspace_hits_total",): 1,
                ("gyre_keyspace_misses_total",): 2, ("gyre_commands_total", "set"): 50, ("gyre_shards",): 4,
                ("gyre_unknown_commands_total", "no.such"): 1, ("gyre_errors_total", 'A"\\}_'): 1,
                ("gyre_script_calls_total", sha): 1, ("gyre_aof_last_write_ok",): 1,
                ("gyre_command_duration_seconds_count", "get"): 3,
                ("gyre_command_duration_seconds_bucket", "debug|sleep", "0.008388608"): 0,
                ("gyre_command_duration_seconds_bucket", "debug|sleep", "34.359738368"): 1}
    assert {name: metrics.get(name) for name in expected} == expected
    assert sum(metrics["gyre_shard_keys", str(shard)] for shard in range(4)) == 50
    assert metrics["gyre_any_command_duration_seconds_count", ] == metrics["gyre_commands_processed_total", ]
    assert 0.019 < sum(metrics["gyre_shard_busy_seconds_total", str(shard)] for shard in range(4)) < 30


@pytest.mark.parametrize("method, path, host, status", [
    ("GET", "/", "localhost:80", 200), ("HEAD", "/metrics", "[::1]:80", 200), ("GET", "/healthz", "127.0.0.1", 200),
    ("GET", "/", "rebound.example", 403), ("GET", "/metrics", "localhost.example", 403),
    ("GET", "/healthz", "127.0.0.1.example:80", 403), ("GET", "/", "x" * 300, 403), ("GET", "/", "", 403),
    ("POST", "/metrics", "localhost", 405), ("GET", "/keys", "localhost", 404)])
def test_only_reading_is_allowed_and_only_under_a_local_name(web, method, path, host, status):
    assert request_patiently(web.http_port, path, method, Host=host).status == status


def test_the_port_is_on_one_loopback_address_and_outlasts_bad_clients(web):
    with pytest.raises(ConnectionRefusedError):
        request(web.http_port, "/", host="127.0.0.2")
    address = ("127.0.0.1", web.http_port)
    with socket.create_connection(address) as silent, socket.create_connection(address) as garbled:
        silent.sendall(b"GET /metr")
        garbled.sendall(b"*1\r\n$4\r\nPING\r\n\r\n")
        assert request_patiently(web.http_port, "/healthz").text == "ok\n"


def test_a_port_that_cannot_be_had_stops_the_start(web, tmp_path):
    def start(*flags):
        with reserve_port() as holder:
            return output_of(GYRE, "--port", holder.getsockname()[1], "--bind", "127.0.0.1", "--dir", tmp_path,
                             "--http-port", web.http_port, *flags, status=1)

    assert "Address already in use" in start()
    assert "must be an IP address" in start("--http-bind", "everywhere")


def test_health_fails_while_a_script_holds_the_server():
    with gyre_with_http("--busy-reply-threshold", 10, shards=1) as server:
        killer = server.connect()
        killer("PING")
        server.connect().send("EVAL", "while true do end", 0)
        eventually(lambda: request(server.http_port, "/healthz").text == "busy with a script\n")
        assert request(server.http_port, "/healthz").status == 503
        assert scrape(server.http_port)["gyre_connected_clients", ] >= 2
        assert killer("SCRIPT", "KILL") == "OK"
        eventually(lambda: request(server.http_port, "/healthz").status == 200)


@contextlib.contextmanager
def frozen(tid):
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, tid, None, None):
        pytest.skip("this host refuses ptrace")
    ptrace(interrupt, tid, None, None)
    os.waitpid(tid, any_child)
    try:
        yield
    finally:
        ptrace(detach, tid, None, None)


def test_a_thread_that_stands_still_is_logged_and_fails_health():
    with gyre_with_http("--watchdog-period", 100, shards=2) as server:
        client = server.connect()
        eventually(lambda: request(server.http_port, "/healthz").status == 200)
        other = 1 - int(re.search(rb"io-thread=(\d)", client("CLIENT", "INFO"))[1])
        thread, = threads_named(server, f"shard-{other}")
        with frozen(thread):
            client.send_all(["GET", key] for key in keys("k", 20))
            eventually(lambda: f"Shard {other} has been stuck in 'I/O'" in server.log())
            eventually(lambda: request(server.http_port, "/healthz").status == 503)
            assert scrape(server.http_port)["gyre_shards", ] == 2
        eventually(lambda: request(server.http_port, "/healthz").status == 200)


@pytest.mark.skipif(not EXPORTER.exists(), reason="tests/run fetches it")
def test_the_exporter_for_redis_works_unchanged():
    def listening(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Gyre() as server, reserve_port() as holder:
        make_traffic(server.connect())
        port = holder.getsockname()[1]
        server.control("CONFIG", "SET", "latency-monitor-threshold", 10)
        server.control("DEBUG", "SLEEP", 0.02)
        with running(EXPORTER, "-redis.addr", f"redis://127.0.0.1:{server.port}",
                     "-web.listen-address", f"127.0.0.1:{port}", "-export-client-list",
                     stderr=subprocess.PIPE) as exporter:
            eventually(lambda: listening(port))
            metrics = scrape(port)
            exporter.terminate()
            assert "level=error" not in exporter.stderr.read()
        expected = {("redis_up",): 1, ("redis_db_keys", "db0"): 50, ("redis_db_keys", "db15"): 0,
                    ("redis_keyspace_misses_total",): 2, ("redis_commands_total", "set"): 50,
                    ("redis_errors_total", "ERR"): 1, ("redis_config_maxclients",): 10000}
        assert {name: metrics.get(name) for name in expected} == expected
        assert metrics["redis_slowlog_length", ] >= 2 and metrics["redis_memory_used_bytes", ] > 0
        assert metrics["redis_latency_spike_duration_seconds", "command"] >= 0.019
        assert any(name[0] == "redis_connected_clients_details" for name in metrics)
        assert server.control.info("unknownstats") == {"unknownstat_no.such": "count=1"}
