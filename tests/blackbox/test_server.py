"""The server as a process: starting, listening, refusing, idling and stopping."""
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from blackbox.crowd import keys
from blackbox.process import MB, cpu_seconds, descriptors, memory, thread_files, unsanitized
from support.client import Client, eventually
from support.resp import Error
from support.server import GYRE, Gyre, preloadable

HERE = Path(__file__).parent
WITHOUT_IO_URING = [sys.executable, HERE / "deny_io_uring.py"]


def run_to_end(argv, directory):
    return subprocess.run(argv, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=30)


def refusal(server):
    """What a server that must not start says."""
    with pytest.raises(AssertionError, match="did not start") as failure, server:
        pass
    assert "Sanitizer" not in str(failure.value)
    return str(failure.value)


def has_ipv6():
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return False
    return True


def test_help_and_version(tmp_path):
    version, usage = (run_to_end([GYRE, flag], tmp_path) for flag in ("--version", "--help"))
    assert version.returncode == 0 and re.search(r"\d+\.\d+\.\d+", version.stdout)
    assert usage.returncode == 0 and all(flag in usage.stdout for flag in ("port", "shards", "io-backend"))


def test_a_misspelt_setting_stops_start_up_and_names_the_nearest(tmp_path):
    config = tmp_path / "gyre.conf"
    config.write_text("# A comment.\nmaxclinets 10\n")
    assert re.search(r"gyre\.conf\D+2\b.*maxclients", refusal(Gyre(config=config)), re.DOTALL)
    assert "shards" in refusal(Gyre(shards="0x"))


def test_flags_override_a_file_saved_on_windows(tmp_path):
    config = tmp_path / "gyre.conf"
    config.write_bytes(b'\xef\xbb\xbfMAXCLIENTS 77\r\nRequirePass "two words"\r\ndatabases 4\r\n')
    with Gyre("--databases", 5, config=config) as server:
        commands = [["AUTH", "two words"], ["CONFIG", "GET", "maxclients"], ["SELECT", 4], ["SELECT", 5]]
        assert server.control.pipeline(commands) == [
            "OK", [b"maxclients", b"77"], "OK", "ERR DB index is out of range"]


def test_a_port_in_use_stops_start_up():
    with Gyre() as first:
        second = run_to_end(first.argv, first.directory)
        assert second.returncode == 1 and str(first.port) in second.stdout
        assert first.control("PING") == "PONG"


@pytest.mark.parametrize("shards", [None, 1, 2, 3, 7, 33, 70])
def test_any_number_of_shards_works(shards):
    names = keys("k", 500)
    with Gyre(shards=shards) as server:
        for i, name in enumerate(names[:80]):
            assert server.connect()("SET", name, i) == "OK"
        assert server.control.pipeline([["EXISTS", *names], ["DBSIZE"], ["FLUSHALL"]]) == [80, 80, "OK"]


@pytest.mark.skipif(not has_ipv6(), reason="this host has no IPv6 loopback")
def test_ipv4_and_ipv6(launch):
    server = launch("--bind", "127.0.0.1", "::1")
    over_ipv6 = server.connect(("::1", server.port))
    assert (server.control("INCR", "n"), over_ipv6("INCR", "n")) == (1, 2)
    assert b" laddr=[::1]:%d " % server.port in over_ipv6("CLIENT", "INFO")


def test_unix_socket(launch):
    server = launch("--unixsocket", "gyre.sock", "--unixsocketperm", "700")
    path = server.directory / "gyre.sock"
    assert (server.control("INCR", "n"), server.connect(path)("INCR", "n")) == (1, 2)
    assert path.stat().st_mode & 0o777 == 0o700
    server.stop()
    assert not path.exists()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, "SHUTDOWN"], ids=str)
def test_it_stops_cleanly_with_clients_at_work(how, server, client):
    idle, blocked, unread = (server.connect() for _ in range(3))
    client("SET", "k", b"v" * MB)
    idle("PING")
    blocked.send("BLPOP", "nothing", 0)
    unread.send_all([["GET", "k"]] * 50)
    if how == "SHUTDOWN":
        client.send("SHUTDOWN")
    server.stop(None if how == "SHUTDOWN" else how)
    assert client.read_to_end() == idle.read_to_end() == b""


def test_it_restarts_on_its_port_straight_after_kill_9(launch):
    server = launch("--unixsocket", "gyre.sock")
    for _ in range(3):
        assert server.connect()("PING") == server.connect(server.directory / "gyre.sock")("PING") == "PONG"
        server.kill()
        server.start()


@pytest.mark.parametrize("flags, answers", [
    ([], ["PONG", "DENIED"]),
    (["--protected-mode", "no"], ["PONG", "PONG"]),
    (["--requirepass", "secret"], ["NOAUTH", "NOAUTH"]),
])
def test_protected_mode(flags, answers):
    isolated = ["unshare", "--map-root-user", "--net"]
    if run_to_end([*isolated, "true"], HERE).returncode:
        pytest.skip("this host allows no network namespace")
    result = run_to_end([*isolated, "env", f"GYRE_SERVER={GYRE}", f"PATH={os.environ['PATH']}:/usr/sbin",
                         sys.executable, "-m", "blackbox.stranger", *flags], HERE.parent)
    assert [line.split()[0] for line in result.stdout.splitlines()] == answers, result.stdout


def test_debug_is_off_unless_enabled(launch):
    client = launch("--enable-debug-command", "no").connect()
    assert client("DEBUG", "SET-ACTIVE-EXPIRE", 0).startswith("ERR DEBUG command not allowed")


def is_served(server):
    with Client(server.address) as client:
        try:
            return client("PING") == "PONG"
        except (EOFError, ConnectionError):
            return False


def test_maxclients(launch):
    server = launch("--maxclients", 6)
    eventually(lambda: server.control.info("clients")["connected_clients"] == "1")
    admitted = [server.connect() for _ in range(5)]
    assert [client("PING") for client in admitted] == ["PONG"] * 5
    assert server.connect().read_to_end() == b"-ERR max number of clients reached\r\n"
    assert server.control.info("stats")["rejected_connections"] == "1"
    admitted.pop().close()
    eventually(lambda: is_served(server))


@pytest.mark.gyre_only
def test_running_out_of_descriptors_refuses_new_clients_and_harms_no_old_one(launch):
    # Inherited descriptors take most of the limit, so it is reached long before maxclients is.
    script = 'ulimit -n 500; for fd in {60..499}; do eval "exec $fd</dev/null"; done; exec "$@"'
    server = launch("--maxclients", 400, wrapper=["bash", "-c", script, "bash"])  # For more, root raises the limit.
    client = server.connect()
    client("SET", "k", "v")
    crowd = [server.connect() for _ in range(80)]
    assert crowd[-1].read_to_end() in (b"", b"-ERR max number of clients reached\r\n")
    before = cpu_seconds(server)
    time.sleep(0.3)
    assert cpu_seconds(server) - before < 0.1
    assert client("GET", "k") == b"v"
    for other in crowd:
        other.close()
    eventually(lambda: is_served(server))


def test_closed_connections_give_back_their_descriptors(server):
    assert server.control("PING") == "PONG"
    before = descriptors(server)
    for i in range(300):
        with server.connect() as client:
            client.write([b"", b"PING\r\n", b"*2\r\n$3\r\nGE", b"BLPOP nothing 0\r\n", b"*x\r\n"][i % 5])
    assert is_served(server)
    eventually(lambda: descriptors(server) <= before)
    eventually(lambda: server.control.info("clients")["connected_clients"] == "1")
    assert server.control.info("clients")["blocked_clients"] == "0"


def test_a_thousand_connections_at_once(server):
    clients = [server.connect() for _ in range(900)]
    for client in clients:
        client.send("INCR", "n")
    assert sorted(client.read() for client in clients) == list(range(1, len(clients) + 1))


def test_it_falls_back_to_epoll_where_io_uring_is_refused():
    with Gyre(wrapper=WITHOUT_IO_URING) as server:
        assert server.control("INCR", "n") == 1
        assert "epoll" in server.log()
    assert "io_uring" in refusal(Gyre(backend="io_uring", wrapper=WITHOUT_IO_URING))


def wake_ups(server):
    statuses = "".join(thread_files(server, "status").values())
    return sum(map(int, re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", statuses, re.M)))


@unsanitized
@pytest.mark.gyre_only
def test_an_idle_server_is_small_and_uses_no_cpu(server, client):
    client.pipeline(["SET", key, 1, "EX", 1000] for key in keys("k", 100))
    server.connect().send("BLPOP", "nothing", 1000)
    time.sleep(0.2)
    cpu, woken = cpu_seconds(server), wake_ups(server)
    time.sleep(1)
    assert cpu_seconds(server) - cpu < 0.025
    assert wake_ups(server) - woken <= 50
    assert memory(server) < 48 * MB


@unsanitized
def test_many_shards_fit_a_small_container():
    with Gyre(shards=64) as server:
        server.control.pipeline(["SET", key, 1] for key in keys("k", 1000))
        assert memory(server) < 64 * MB


@pytest.mark.sharded
@pytest.mark.gyre_only
def test_connections_are_spread_evenly(launch):
    server = launch("--server-cpulist", ",".join(map(str, os.sched_getaffinity(0))))
    clients = [server.connect() for _ in range(40)]
    owners = [re.search(rb" io-thread=(\d+)", client("CLIENT", "INFO"))[1] for client in clients]
    shares = [owners.count(owner) for owner in set(owners)]
    assert len(shares) == 4 and max(shares) - min(shares) <= 2


def test_a_client_on_this_host_is_served_from_the_other_cpus():
    allowed = os.sched_getaffinity(0)
    with Gyre(shards=0) as server:
        cpus = [int(re.search(r",cpu=(-?\d+)", line)[1]) for line in server.control.info("shards").values()]
        if not 1 < len(cpus) == os.cpu_count():
            pytest.skip("the server does not have all of several CPUs")
        for own in cpus[0], cpus[-1]:
            os.sched_setaffinity(0, {own})
            try:
                clients = [server.connect() for _ in range(8)]
                infos = [client("CLIENT", "INFO") for client in clients]
            finally:
                os.sched_setaffinity(0, allowed)
            assert own not in {cpus[int(re.search(rb" io-thread=(\d+)", info)[1])] for info in infos}


@pytest.mark.sharded
@pytest.mark.gyre_only
def test_the_slow_commands_of_one_connection_are_spread_too(client):
    def thread_times():
        return [int(re.search(r"cpu_usec=(\d+)", line)[1]) for line in client.info("shards").values()]

    names = keys("list:", 64)
    client.pipeline([["RPUSH", names[0], *range(30_000)], *(["COPY", names[0], name] for name in names[1:])])
    before = thread_times()
    for _ in range(4):
        client.pipeline([["SORT_RO", name, "LIMIT", 0, 1, "ALPHA"] for name in names])
    spent = [now - then for now, then in zip(thread_times(), before)]
    assert max(spent) < 0.75 * sum(spent)


def test_expired_keys_that_nobody_reads_are_reclaimed(client):
    for db in (0, 9):
        client.pipeline([["SELECT", db], *(["SET", key, 1, "PX", 100] for key in keys("k", 5000))])
    client("SET", "lasting", 1, "EX", 1000)
    eventually(lambda: client.info("stats")["expired_keys"] == "10000")
    assert [line.split(",")[:2] for line in client.info("keyspace").values()] == [["keys=1", "expires=1"]]


def test_an_idle_client_is_dropped_after_the_timeout(launch):
    server = launch("--timeout", 1)
    idle, blocked = server.connect(), server.connect()
    blocked.send("BLPOP", "queue", 0)
    assert idle.read_to_end() == b""
    assert not isinstance(server.connect()("RPUSH", "queue", "x"), Error)
    assert blocked.read() == [b"queue", b"x"]


@unsanitized
def test_time_goes_on_after_a_wrong_clock_is_set_back():
    with Gyre(wrapper=["env", f"LD_PRELOAD={preloadable(HERE / 'stepped_clock.c')}"]) as server:
        client, ahead = server.control, server.directory / "ahead"

        def script_time():
            seconds, microseconds = client("EVAL", "return redis.call('TIME')", 0)
            return int(seconds) + int(microseconds) / 1e6

        ahead.touch()
        assert script_time() > time.time() + 3600
        ahead.unlink()
        assert script_time() == pytest.approx(time.time(), abs=60)
        assert client("SET", "lock", "v", "PX", 20) == "OK"
        eventually(lambda: client("DBSIZE") == 0)
        assert len({script_time() for _ in range(20)}) == 20
