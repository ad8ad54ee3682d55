"""Primaries and replicas of every make."""
import contextlib
import re
import signal

import pytest

from blackbox.process import thread_files
from differential.keyspace import read_keyspace
from differential.referee import compare_keyspaces
from persistence.servers import Keeper
from support.client import eventually
from support.server import DEBIAN_REDIS, REDIS, VALKEY, Redis

CACHE_ONLY = ["--save", ""]


class Peer(Redis):
    def __init__(self, make, *flags, **options):
        binary = {"redis": REDIS, "redis7": DEBIAN_REDIS, "valkey": VALKEY}[make]
        if not binary.exists():
            pytest.skip(f"there is no {make}")
        super().__init__("--repl-diskless-sync-delay", 0, *flags, binary=binary, **options)


def server_of(make, *flags, **options):
    """The make is a peer's name, or Gyre's number of shards."""
    return Keeper(*CACHE_ONLY, *flags, shards=make, **options) if isinstance(make, int) else Peer(make, *flags)


def state(server):
    return server.control.info("replication")


def syncs(server):
    """How many full and partial ones it has served."""
    stats = server.control.info("stats")
    return int(stats["sync_full"]), int(stats["sync_partial_ok"])


def await_link(replica, status="up"):
    eventually(lambda: state(replica).get("master_link_status") == status)


def follow(replica, primary):
    assert replica.control("REPLICAOF", *primary.address) == "OK"
    await_link(replica)
    return replica


def await_offset(primary, *replicas):
    def place(server):
        fields = state(server)
        return fields["master_replid"], fields["master_repl_offset"], fields.get("master_link_status", "up")

    eventually(lambda: len({place(server) for server in (primary, *replicas)}) == 1)


def contents(server, portable=True):
    """As in Redis, a score of -0 becomes 0 if a snapshot is loaded into the small encoding."""
    with server.connect() as client:
        return {place: re.sub(r'"-(0|0\.0)"', r'"\1"', text) if text.startswith("[+zset") else text
                for place, text in read_keyspace(client, portable=portable).items()}


def assert_equal(primary, *replicas):
    await_offset(primary, *replicas)
    portable = any(isinstance(server, Peer) for server in (primary, *replicas))
    expected = contents(primary, portable)
    for replica in replicas:
        compare_keyspaces("contents", expected, contents(replica, portable))


def fill(server, count, prefix="key", size=10):
    assert {*server.control.pipeline(["SET", f"{prefix}:{i}", "v" * size] for i in range(count))} == {"OK"}


@contextlib.contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: all(" T " in stat or "(iou-" in stat for stat in thread_files(server, "stat").values()))
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
