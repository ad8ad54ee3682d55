"""The primary and its replica, and what must be true of them whenever the clients pause."""
import contextlib
import os
import time

from blackbox.process import descriptors, each_that_lasts, is_sanitized, memory, thread_files
from differential.family import dump
from differential.referee import compare_keyspaces
from persistence.servers import LOG, Keeper, await_jobs
from replication.group import assert_equal, await_offset, contents, follow
from support.client import Client, eventually
from support.resp import Error
from support.server import reserve_port
from support.tls import authority

ROOM_BYTES = 3 << 20  # Beyond it, keys with deadlines are evicted.
QUIET_S = 1.6  # After this long, an idle server has freed its spare buffers.
PRIMARY = [*LOG, "--save", "", "--proto-max-bulk-len", "1mb", "--repl-backlog-size", "1mb",
           "--maxmemory-policy", "volatile-lru", "--latency-monitor-threshold", 1]
REPLICA = [*LOG, "--save", "", "--repl-backlog-size", "1mb"]


@dump("MBbloom--")
def read_filter(client, key):
    return client("DUMP", key)


@dump("trietype0")
def read_suggestions(client, key):
    return [client("FT.SUGLEN", key), client("FT.SUGGET", key, "w", "MAX", 1000, "WITHSCORES", "WITHPAYLOADS")]


def checked(replies, *excuses):
    """Any write may meet the memory limit. No other error is expected, unless it holds one of `excuses`."""
    for reply in replies:
        if isinstance(reply, Error):
            assert any(word in reply for word in ("OOM", "EXECABORT", *excuses)), reply
    return replies


class Pair(contextlib.ExitStack):
    def __init__(self, backend):
        super().__init__()
        options = {"backend": backend, "tls": True}
        with contextlib.ExitStack() as stack:
            self.http_port = stack.enter_context(reserve_port()).getsockname()[1]
            self.primary = stack.enter_context(Keeper(*PRIMARY, "--http-port", self.http_port, shards=4, **options))
            self.replica = stack.enter_context(Keeper(*REPLICA, shards=3, **options))
            follow(self.replica, self.primary)
            self.push(stack.pop_all())
        self.servers = {"primary": self.primary, "replica": self.replica}
        self.tls_context = authority().client_context()
        self.memory_limit = 0

    def connect(self, tls=False):
        return Client(("127.0.0.1", self.primary.tls_port), self.tls_context) if tls else Client(self.primary.address)

    def limit_memory(self):
        fields = self.primary.control.info("memory")
        self.memory_limit = int(fields["used_memory"]) - int(fields["mem_not_counted_for_evict"]) + ROOM_BYTES
        self.primary.control("CONFIG", "SET", "maxmemory", self.memory_limit)

    @contextlib.contextmanager
    def standing_still(self):
        """Nothing expires or is evicted meanwhile."""
        self.primary.control("CONFIG", "SET", "maxmemory", 0)
        for _ in range(2):  # The first stops a clock that may have run on, and an index does not go back with it.
            now_ms = int(time.time() * 1000) + 1
            for server in self.servers.values():
                server.set_clock(now_ms)
        yield
        for server in self.servers.values():
            server.set_clock(0)
        self.primary.control("CONFIG", "SET", "maxmemory", self.memory_limit)

    def assert_replica_is_equal(self, search):
        with self.standing_still():
            assert_equal(self.primary, self.replica)
            ours, theirs = (server.control.pipeline(search) for server in self.servers.values())
            assert ours == theirs, f"the indexes differ:\n{ours}\n{theirs}"

    def assert_log_is_whole(self):
        with self.standing_still():
            await_offset(self.primary, self.replica)
            await_jobs(self.primary)
            expected = contents(self.primary, portable=False)
            assert self.primary.control("DEBUG", "LOADAOF") == "OK"
            compare_keyspaces("the log", expected, contents(self.primary, portable=False))

    def empty(self):
        """Returns what each server still holds, once the clients have gone and the data with them."""
        assert self.primary.control("FLUSHALL", "SYNC") == "OK"
        await_offset(self.primary, self.replica)
        for server in self.servers.values():
            server.control("SCRIPT", "FLUSH")
            await_jobs(server)
            await_rest(server)
        time.sleep(QUIET_S)
        return {(name, what): amount for name, server in self.servers.items() for what, amount in holdings(server)}


def holdings(server):
    fields = server.control.info("memory")
    buffers = int(fields["mem_not_counted_for_evict"])
    yield "data", int(fields["used_memory"]) - buffers
    yield "buffers", buffers
    rings = sum("io_uring" in name for name in each_that_lasts(server, "fd", os.readlink).values())
    yield "rings", rings
    yield "descriptors", descriptors(server) - rings
    yield "threads", sum("iou-" not in name for name in thread_files(server, "comm").values())
    if not is_sanitized:  # A sanitizer keeps what is freed.
        yield "resident", memory(server)


def await_rest(server):
    at_rest = dict.fromkeys(["blocked_clients", "tracking_clients", "total_blocking_keys", "total_watched_keys",
                             "pubsub_channels", "pubsub_patterns", "lazyfree_pending_objects"], "0")
    at_rest["connected_clients"] = "1"
    try:
        eventually(lambda: server.control.info("all").items() >= at_rest.items())
    except AssertionError:
        unmet = at_rest.items() - server.control.info("all").items()
        raise AssertionError(f"not at rest: {unmet}\n{server.control('CLIENT', 'LIST').decode()}") from None
