"""Where the server's threads run, and where its log goes."""
import os
import re
import shlex
import socket
import subprocess

import pytest

from blackbox.process import threads_named
from support.client import PATIENCE_S, eventually
from support.server import GYRE, Gyre, io_uring_is_allowed

CPUS = sorted(os.sched_getaffinity(0))
FIRST, LAST = CPUS[0], CPUS[-1]
several_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def affinities(server, prefix):
    return list(map(os.sched_getaffinity, threads_named(server, prefix)))


@several_cpus
def test_a_cpu_list_gives_the_number_of_shards_and_pins_them():
    with Gyre("--server_cpulist", LAST, shards=None) as server:
        assert affinities(server, "shard-") == [{LAST}]
        assert affinities(server, "steward") == [set(CPUS)]
        assert server.control("CONFIG", "GET", "server-cpulist") == [b"server-cpulist", b"%d" % LAST]


@several_cpus
def test_more_shards_than_listed_cpus_share_them_evenly():
    with Gyre("--server-cpulist", f"{FIRST}-{LAST}:{LAST - FIRST}", shards=4) as server:
        assert sorted(affinities(server, "shard-"), key=min) == [{FIRST}, {FIRST}, {LAST}, {LAST}]


@several_cpus
def test_a_list_reaches_beyond_the_inherited_mask():
    with Gyre("--server-cpulist", LAST, shards=None, wrapper=["taskset", "-c", FIRST]) as server:
        assert affinities(server, "shard-") == [{LAST}]


@several_cpus
def test_a_shard_that_is_not_pinned_does_not_keep_to_the_background_cpus():
    with Gyre("--bio-cpulist", FIRST, shards=1) as server:
        assert affinities(server, "shard-") == [set(CPUS)]


@several_cpus
@pytest.mark.parametrize("backend, helper", [("io_uring", "iou-wrk"), ("epoll", "disk")])
def test_background_work_keeps_to_its_list(backend, helper):
    if backend == "io_uring" and not io_uring_is_allowed():
        pytest.skip("this host refuses io_uring")
    with Gyre("--server-cpulist", FIRST, "--bio-cpulist", LAST, "--appendonly", "yes",
              "--appendfsync", "always", shards=1, backend=backend) as server:
        eventually(lambda: server.control("SET", "k", "v") == "OK" and affinities(server, helper))
        assert all(cpus == {LAST} for cpus in affinities(server, helper) + affinities(server, "steward"))


@pytest.mark.parametrize("name", ["server-cpulist", "bio-cpulist"])
@pytest.mark.parametrize("cpus, complaint", [
    *((text, "must be a list of CPUs") for text in ["a", "1-", "3-1", "0,", "0-4:0", "-1", "0 1", "1024",
                                                    "0-99999999999999999999"]),
    ("1023", "names CPU 1023"), (f"{FIRST},1023", "names CPU 1023")])
def test_a_bad_cpu_list_stops_start_up(name, cpus, complaint, tmp_path):
    result = subprocess.run([GYRE, "--port", "0", f"--{name}", cpus], cwd=tmp_path, capture_output=True,
                            text=True, timeout=PATIENCE_S)
    assert result.returncode == 1 and complaint in result.stderr


def test_syslog_gets_the_log_with_its_name_facility_and_priority(tmp_path):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, to have a /dev/log of its own")
    own_dev = f'mount -t tmpfs none /dev && ln -s {shlex.quote(str(tmp_path))}/log /dev/log && exec "$@"'
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(str(tmp_path / "log"))
        daemon.settimeout(PATIENCE_S)
        with Gyre("--syslog-enabled", "yes", "--syslog-ident", "cache", "--syslog-facility", "local3",
                  wrapper=[*namespace, "sh", "-c", own_dev, "sh"]) as server:
            while "Ready to accept" not in (message := daemon.recv(8192).decode()):
                pass
            local3_notice = 19 * 8 + 5
            assert re.fullmatch(rf"<{local3_notice}>.{{15}} cache\[{server.process.pid}\]: Ready .*", message)
            assert "Ready to accept" in eventually(lambda: "Ready" in server.log() and server.log())
