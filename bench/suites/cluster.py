"""Cluster mode."""
import contextlib
import subprocess
import time
from dataclasses import replace
from typing import Iterator

# The tests' own, which have no annotations.
from cluster.etcd import Etcd  # type: ignore[import]
from support.client import Client  # type: ignore[import]

from harness import AtMost, Case, Custom, Load, Peer, Sample, Server, Speed, Trial, Versus, fill
from harness.machine import Failure
from harness.server import Role, free_port

KEYS = 2_000_000
CLUSTER = ("--cluster-enabled", "yes")
KEY = f"key:{{rand:{KEYS}#7}}"
STRINGS = (fill(f"SET key:{{shuffle:{KEYS}#7}} {{bytes:32}}", KEYS),)
USERS = KEYS // 10
TAGGED = (fill("MSET " + " ".join(f"{{u{{same}}}}:{field} {{bytes:32}}" for field in range(10))
               .replace("{same}", f"{{shuffle:{USERS}}}", 1), USERS),)
TAGGED_GET = Load(f"GET {{u{{rand:{USERS}}}}}:{{rand:10}}")
TAGGED_MGET = Load(f"MGET {{u{{rand:{USERS}}}}}:0 " + " ".join(f"{{u{{same}}}}:{field}" for field in range(1, 10)),
                   pipeline=16)


def both_modes(*cases: Speed) -> list[Case]:
    """A node on its own routes each command just as one of many does."""
    return [*(replace(case, name=f"{case.name}, standalone", with_peers=False) for case in cases),
            *(replace(case, with_peers=False, gyre_flags=CLUSTER, target=Versus(0.9, f"{case.name}, standalone"))
              for case in cases)]


class Node(Server):
    def serves(self) -> bool:
        with contextlib.suppress(OSError, EOFError, Failure):
            return bool(self.command("PING"))
        return False

    @property
    def name(self) -> str:
        return f"127.0.0.1:{self.port}"

    def cluster_says(self, line: bytes) -> bool:
        return line in self.command("CLUSTER", "INFO").split()


def start_node(stack: contextlib.ExitStack, like: Server, *flags: str) -> Node:
    node = Node(like.product, replace(like.setup, flags=(*CLUSTER, *flags)), like.ports)
    stack.callback(node.discard)
    if like.product.role is Role.PEER:
        bus_port = free_port(range(node.port + 1, node.port + 100))
        node.setup = replace(node.setup, flags=(*node.setup.flags, "--cluster-port", str(bus_port)))
    node.start()
    return node


def run(*argv: object) -> None:
    done = subprocess.run(list(map(str, argv)), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise Failure(done.stdout[-500:] + done.stderr)


@contextlib.contextmanager
def two_gyres(like: Server) -> Iterator[tuple[Node, Node, list[object]]]:
    """And the start of gyre-cluster's command line."""
    with contextlib.ExitStack() as stack:
        etcd = stack.enter_context(Etcd())
        first, second = (start_node(stack, like, "--cluster-etcd-endpoints", etcd.endpoints) for _ in range(2))
        tool = [like.product.path.with_name("gyre-cluster"), "--etcd", etcd.endpoints]
        first.wait_until(lambda: subprocess.run([*tool, "status"], capture_output=True).stdout.count(b"spare") == 2)
        yield first, second, [*tool]


def time_move(source: Node, target: Node, *argv: object) -> Sample:
    source.preload(STRINGS)
    cpu_before, started = source.cpu_seconds() + target.cpu_seconds(), time.monotonic()
    run(*argv)
    seconds, cpu = time.monotonic() - started, source.cpu_seconds() + target.cpu_seconds() - cpu_before
    source.wait_until(lambda: source.command("DBSIZE") + target.command("DBSIZE") == KEYS)
    return Sample(seconds, {"keys moved": target.command("DBSIZE"), "CPU s": cpu})


def reshard_redis(like: Server) -> Sample:
    with contextlib.ExitStack() as stack:
        source, target = start_node(stack, like), start_node(stack, like)
        source.command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        source.command("CLUSTER", "MEET", "127.0.0.1", target.port, target.setup.flags[-1])
        source.wait_until(lambda: all(node.cluster_says(b"cluster_state:ok") for node in (source, target)))
        source_id, target_id = (node.command("CLUSTER", "MYID").decode() for node in (source, target))
        sample = time_move(source, target, like.product.path.with_name("redis-cli"), "--cluster", "reshard",
                           source.name, "--cluster-from", source_id, "--cluster-to", target_id,
                           "--cluster-slots", 8192, "--cluster-pipeline", 1000, "--cluster-yes")
    return sample


def move_half(trial: Trial) -> Sample:
    if trial.server.product.role is Role.PEER:
        return reshard_redis(trial.server)
    with two_gyres(trial.server) as (source, target, tool):
        run(*tool, "create", source.name)
        run(*tool, "add", target.name)
        return time_move(source, target, *tool, "rebalance")


def failover(trial: Trial) -> Sample:
    with two_gyres(trial.server) as (primary, replica, tool):
        run(*tool, "create", "--replicas", 1, primary.name, replica.name)
        primary.preload((fill("SET key:{seq:100000} {bytes:32}", 100_000),))
        started = time.monotonic()
        primary.kill()
        with Client(("127.0.0.1", replica.port)) as client:
            replica.wait_until(lambda: client("SET", "key", "value") == "OK")
        return Sample(time.monotonic() - started)


CASES: list[Case] = [
    *both_modes(Speed("GET, pipeline 64", Load(f"GET {KEY}"), data=STRINGS),
                Speed("SET, pipeline 64", Load(f"SET {KEY} {{bytes:32}}"), data=STRINGS)),
    *both_modes(Speed("GET with a hash tag", TAGGED_GET, data=TAGGED),
                Speed("MGET of 10 with a hash tag", TAGGED_MGET, data=TAGGED)),
    Custom("moving a million keys", move_half, unit="s", rounds=1, in_quick=False, only_peer="Redis", target=Peer(2)),
    Custom("from a primary's death to the next write", failover, unit="s", with_peers=False, target=AtMost(5)),
]
