"""Busy-poll mode: no system calls while there is traffic, and no CPU once there is none."""
import collections
import re
import signal
import subprocess

import pytest

from blackbox.process import MB, await_quiet, threads_named, unsanitized
from support.client import PATIENCE_S, eventually
from support.programs import output_of, running
from support.server import GYRE, Gyre, io_uring_is_allowed

pytestmark = pytest.mark.skipif(not io_uring_is_allowed(), reason="this host refuses io_uring")
ROUNDS = 100


def polling(idle_ms, *flags, shards=1):
    return Gyre("--busy-poll", "yes", "--busy-poll-idle-ms", idle_ms, *flags, shards=shards, tls=True)


def traffic(clients):
    for number in range(ROUNDS):
        client = clients[number % len(clients)]
        assert client.pipeline([("SET", number % 10, number), ("GET", number % 10)]) == ["OK", b"%d" % number]


def system_calls_during_traffic(server):
    clients = [server.connect(), server.connect_tls()]
    traffic(clients)
    clients[0].pipeline([("SET", 0, 0)] * 1000)  # So many writes make it measure its memory.
    shard, = threads_named(server, "shard-0")
    trace = server.directory / "trace"
    with running("strace", "-o", trace, "-p", shard, stderr=subprocess.PIPE) as strace:
        if "attached" not in (said := strace.stderr.readline()):
            pytest.skip(said)
        # Shows that calls are being seen: CLIENT LIST asks the kernel for each socket's own address.
        eventually(lambda: clients[0]("CLIENT", "LIST") and "getsockname" in trace.read_text())
        clients[0]("PING")
        start = len(trace.read_text())
        traffic(clients)
        calls = trace.read_text()[start:]
        strace.send_signal(signal.SIGINT)
        strace.wait(PATIENCE_S)
    return collections.Counter(re.findall(r"^(\w+)\(", calls, re.M))


@unsanitized
def test_the_steady_state_makes_no_system_call():
    with Gyre(shards=1, backend="io_uring", tls=True) as server:
        assert system_calls_during_traffic(server)["io_uring_enter"] > ROUNDS / 2
    with polling(600000, "--appendonly", "yes") as server:
        assert server.control.info("server")["busy_poll"].startswith("sqpoll")
        # After a gap in the traffic, as when the machine stalls, one call wakes the watchdog.
        eventually(lambda: system_calls_during_traffic(server) == {})


def test_an_idle_server_sleeps_and_wakes():
    with polling(1, shards=2) as server:
        waiter, clients = server.connect(), [server.connect(), server.connect_tls()]
        traffic(clients)
        await_quiet(server)
        assert not waiter("BLPOP", "q", 0.01)
        traffic(clients)


def test_large_values_and_many_connections():
    with polling(1, shards=2) as server:
        value = bytes(range(256)) * (MB // 64)
        assert server.control.pipeline([("SET", "k", value), ("GET", "k")] * 3) == ["OK", value] * 3
        crowd = [server.connect() for _ in range(600)]  # More than a ring has room for.
        for client in crowd:
            client.send("SUBSCRIBE", "news")
        assert all(client.read() == [b"subscribe", b"news", 1] for client in crowd)
        assert server.control("PUBLISH", "news", "x") == len(crowd)
        for client in crowd:
            assert client.read() == [b"message", b"news", b"x"]
            client.close()
        eventually(lambda: server.control.info("clients")["connected_clients"] == "1")


def test_it_is_refused_with_epoll(tmp_path):
    assert "busy-poll needs io_uring" in output_of(
        GYRE, "--busy-poll", "yes", "--io-backend", "epoll", "--port", 0, cwd=tmp_path, status=1)
