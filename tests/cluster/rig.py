"""A cluster of real processes, and the loads that check it."""
import contextlib
import json
import re
import shutil
import subprocess
import threading
import time

from redis.crc import key_slot

from support.client import Client, eventually
from support.programs import output_of, running
from support.server import GYRE, Gyre

TOOL = GYRE.with_name("gyre-cluster")
HIGH_KEY = "foo"  # Slot 12182, in the half that a second group is given.
SHORT_LEASE_S, LONG_LEASE_S = 5, 30  # Under the first, writes outlast a stall of 4 s.


class Node(Gyre):
    """Its lease outlasts any stall of the machine, unless `lease_s` is for a test that waits for one to lapse."""

    def __init__(self, etcd, *flags, lease_s=LONG_LEASE_S, **options):
        self.etcd, self.lease_s = etcd, lease_s
        super().__init__("--cluster-enabled", "yes", "--cluster-etcd-endpoints", etcd.endpoints, "--appendonly", "yes",
                         "--cluster-lease-seconds", lease_s, *flags, shards=2, **options)

    def end_long_lease(self):
        """To the others that is the same as its lapsing."""
        if self.lease_s == LONG_LEASE_S:
            self.etcd.revoke_lease_of(json.loads((self.directory / "nodes.conf").read_text())["id"])

    def kill(self, keep_lease=False):
        super().kill()
        if not keep_lease:
            self.end_long_lease()

    def stop(self, *how):
        was_running = self.process
        super().stop(*how)
        if was_running:
            with contextlib.suppress(OSError):  # etcd may have gone first. The node waits only a moment for it.
                self.end_long_lease()

    @property
    def name(self):
        return "%s:%d" % self.address

    def __call__(self, *argv):
        """On a new connection, so it works across restarts."""
        with Client(self.address) as client:
            return client(*argv)

    def cluster_info(self):
        return dict(line.split(":") for line in self("CLUSTER", "INFO").decode().split())

    def is_primary(self):
        return bool(self.process) and self.cluster_info()["cluster_accepts_writes"] == "1"

    def slots(self):
        """Its own, as it sees them."""
        own = self("CLUSTER", "MYID")
        return {slot for first, last, primary, *_ in self("CLUSTER", "SLOTS") if primary[2] == own
                for slot in range(first, last + 1)}

    def key(self, prefix="key"):
        """One that it owns."""
        slots = self.slots()
        return next(key for i in range(10**6) if key_slot((key := f"{prefix}{i}").encode()) in slots)

    def stored(self):
        """Unlike DBSIZE, this counts the keys that are arriving or leaving."""
        found = re.search(rb"db0:keys=(\d+)", self("INFO", "keyspace"))
        return int(found[1]) if found else 0

    def lose_data(self):
        shutil.rmtree(self.directory / "appendonlydir")


class Cluster(contextlib.ExitStack):
    def __init__(self, etcd, flags=(), tool_flags=(), tool_environment=None):
        super().__init__()
        self.etcd, self.flags, self.nodes = etcd, flags, []
        self.tool_argv = [TOOL, "--etcd", etcd.endpoints, *tool_flags]
        self.tool_environment = tool_environment

    def tool(self, *argv, status=0):
        return output_of(*self.tool_argv, *argv, status=status, env=self.tool_environment)

    def tool_running(self, *argv):
        return running(*self.tool_argv, *argv, env=self.tool_environment, stdout=subprocess.PIPE)

    def status(self):
        """Whether all is well, and the text."""
        with self.tool_running("status") as process:
            text = process.stdout.read()
            return process.wait() == 0, text

    def adopt(self, node):
        self.nodes.append(self.enter_context(node))
        own = node("CLUSTER", "MYID").decode()[:8]
        eventually(lambda: own in self.status()[1])
        return node

    def start_node(self, *flags, **options):
        return self.adopt(Node(self.etcd, *self.flags, *flags, **options))

    def create(self, groups, replicas=0, **options):
        """Returns the primaries and then the replicas, those of group n at every `groups`th place from n."""
        nodes = [self.start_node(**options) for _ in range(groups * (1 + replicas))]
        self.tool("create", "--replicas", replicas, *(node.name for node in nodes))
        self.settle()
        return nodes

    def add(self, *options):
        node = self.start_node()
        self.tool("add", *options, node.name)
        return node

    def settle(self):
        """Until all is well, and every member knows it."""
        eventually(lambda: self.status()[0])

        def agree():
            layout = self.etcd.layout()
            members = {member["id"] for member in layout["members"]}
            infos = [node.cluster_info() for node in self.nodes
                     if node.process and node("CLUSTER", "MYID").decode() in members]
            return all(info["cluster_current_epoch"] == str(layout["version"]) and info["cluster_slots_ok"] == "16384"
                       for info in infos)
        eventually(agree)

    def phase(self):
        """Of the first move, if there is one."""
        moves = self.etcd.layout()["moves"]
        return moves[0]["phase"] if moves else None

    def primaries(self):
        return [node for node in self.nodes if node.is_primary()]

    def owners(self):
        """The node of each slot, which is one and no more."""
        def all_owners():
            owners = {}
            for node in self.primaries():
                slots = node.slots()
                assert not slots & owners.keys()
                owners.update(dict.fromkeys(slots, node))
            return len(owners) == 16384 and owners
        return eventually(all_owners)

    def pipeline(self, commands):
        """Each command goes to the owner of its first argument."""
        owners, by_node, replies = self.owners(), {}, {}
        for index, command in enumerate(commands):
            by_node.setdefault(owners[key_slot(command[1].encode())], {})[index] = command
        for node, own in by_node.items():
            with Client(node.address) as client:
                replies.update(zip(own, client.pipeline(own.values())))
        return [replies[index] for index in range(len(replies))]

    def fill(self, count, prefix="key:"):
        data = {f"{prefix}{i}": b"value %d" % i for i in range(count)}
        eventually(lambda: set(self.pipeline(("SET", *item) for item in data.items())) == {"OK"})
        return data

    def check(self, data, others=0):
        """Every key is with its owner, and nowhere else."""
        assert self.pipeline(("GET", key) for key in data) == list(data.values())
        eventually(lambda: sum(node.stored() for node in self.primaries()) == len(data) + others)

    def stall_a_move(self, **sources_options):
        """A move that is copied and goes no further, since the target's replica has stopped applying writes."""
        source, = self.create(1, **sources_options)
        data = self.fill(5000)
        target = self.add()
        replica = self.add("--replica-of", target.name)
        replica("CLIENT", "PAUSE", 10**6, "WRITE")
        with self.tool_running("rebalance") as tool:
            assert any("left" in line for line in tool.stdout), "it shows its progress"
            eventually(lambda: self.phase() == "copied" and target.stored() > 2000)
        return source, target, replica, data

    def explain(self):
        for node in self.nodes:
            print(f"--- {node.name}\n{node.log()[-3000:]}")

    def __exit__(self, kind, *rest):
        if kind:
            self.explain()
        return super().__exit__(kind, *rest)


def offset(node):
    with Client(node.address) as client:
        return int(client.info("replication")["master_repl_offset"])


def await_replica(replica, primary):
    wanted = offset(primary)
    eventually(lambda: offset(replica) >= wanted)


@contextlib.contextmanager
def in_background(*steps):
    """Repeats each step on a thread of its own, and at the end raises what any of them raised."""
    stop, failures = threading.Event(), []

    def repeat(step):
        try:
            while not stop.is_set():
                step()
        except Exception as failure:
            failures.append(failure)

    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    if failures:
        raise failures[0]


class Writer:
    """Keeps writing to one node, whatever it answers, and records when each accepted write was sent and answered."""

    def __init__(self, node, key):
        self.client, self.key, self.accepted, self.refused = node.connect(), key, [], 0

    def __call__(self):
        sent = time.monotonic()
        if isinstance(reply := self.client("INCR", self.key), int):
            self.accepted.append((sent, time.monotonic()))
        else:
            assert reply.split()[0] in ("CLUSTERDOWN", "MOVED"), reply
            self.refused += 1
        time.sleep(0.002)


def check_one_writer_at_a_time(first, second):
    """The second has taken over: whatever the first accepted had been sent before the second accepted anything."""
    assert first.accepted[-1][0] < second.accepted[0][1]
