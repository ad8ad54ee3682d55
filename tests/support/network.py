"""Hosts that can be cut off from each other: network namespaces round a router, which reaches them all."""
import contextlib
import os
import subprocess
import sys

import pytest

from support.client import eventually
from support.programs import running
from support.server import GYRE, ROOT

ISOLATED = ["unshare", "--map-root-user", "--net"]
PATH = f"{os.environ['PATH']}:/usr/sbin"


def run_as_router(module, *arguments, within_s=240):
    """Runs a module of the tests in a namespace of its own, where it may make a Network."""
    probe = [*ISOLATED, "env", f"PATH={PATH}", "sh", "-c", "ip link add v0 type veth peer v1 && ip rule add blackhole"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this host allows no network namespaces with veth and routing rules")
    with running(*ISOLATED, sys.executable, "-m", module, *arguments, cwd=ROOT / "tests", stdout=subprocess.PIPE,
                 stderr=subprocess.STDOUT, env={"PATH": PATH, "GYRE_SERVER": GYRE}) as process:
        output, _ = process.communicate(timeout=within_s)
    assert process.returncode == 0, output
    return output


def ip(*commands, inside=()):
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Host:
    """`wrapper` goes before a program that is to run there. The addresses are reserved for documentation."""

    def __init__(self, number, pid):
        self.ip, gateway = f"192.0.2.{4 * number + 2}", f"192.0.2.{4 * number + 1}"
        self.wrapper = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        eventually(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        ip(f"link add to{number} type veth peer eth0 netns {pid}", f"address add {gateway}/30 dev to{number}",
           f"link set to{number} up")
        ip("link set lo up", f"address add {self.ip}/30 dev eth0", "link set eth0 up",
           f"route add default via {gateway}", inside=self.wrapper)


class Network(contextlib.ExitStack):
    def __init__(self, count):
        super().__init__()
        ip("link set lo up")
        with open("/proc/sys/net/ipv4/ip_forward", "w") as forwarding:
            forwarding.write("1")
        holders = [self.enter_context(running("setpriv", "--pdeathsig", "KILL", "unshare", "--net", "sleep", "1h"))
                   for _ in range(count)]
        self.hosts = [Host(number, holder.pid) for number, holder in enumerate(holders)]

    @contextlib.contextmanager
    def partition(self, *minority):
        """Packets between these hosts and the others vanish."""
        rules = [f"from {a.ip} to {b.ip} blackhole" for a in self.hosts for b in self.hosts
                 if (a in minority) != (b in minority)]
        ip(*(f"rule add {rule}" for rule in rules))
        yield
        ip(*(f"rule del {rule}" for rule in rules))
