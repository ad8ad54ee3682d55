"""Turns rows into cases, and times them."""
import contextlib
import time
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from harness import Case, Load, Peer, Sample, Server, Trial
from harness.machine import Failure
from harness.server import Data, Role
from harness.targets import Figures
from suites.commands.model import LARGE, TENFOLD, Family, Row, Size
from support.client import Client  # type: ignore[import]

SHARE_OF_ROUND = 0.2
WORK_PER_SECOND = 40_000_000  # More than any server does.
REQUEST_WORK = 25
COUNT_MIN = 2000  # Where a request costs less than its row says.
REPEATING_SHARE = 4  # A run of few requests is repeated, for at most so many times the case's own time.
STEADY_REQUESTS = 1000
COPIES_MIN = 13  # Of a large value, for a row that uses one up with each request.
PIPELINE_MAX, CONNECTIONS_MAX = 48, 20
IN_COPY = "SELECT 1"
ONLY_IN_REDIS = {"DELEX", "DIGEST", "INCREX", "XACKDEL", "XCFGSET", "XDELEX", "XIDMPRECORD", "XNACK"}


class EveryLayout(Peer):
    """With one shard too."""

    def met(self, figures: Figures) -> bool | None:
        one, peer, several = figures.best(Role.ONE_SHARD), figures.best(Role.PEER), super().met(figures)
        return several and (not one or not peer or one / peer >= self.ratio)

    def needs(self, role: Role) -> bool:
        return role is Role.ONE_SHARD


def is_working(server: Server) -> bool:
    states = []
    for stat in Path(f"/proc/{server.pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            states.append(stat.read_text().rpartition(")")[2].split()[0])
    return "R" in states


def cpu_once_idle(server: Server) -> float:
    """Servers free memory after they reply, and that belongs to the command that caused it. The clock alone cannot
    tell: a running thread's time is added only at the kernel's tick."""
    window_s, now = 0.002, server.cpu_seconds()
    while True:
        time.sleep(window_s)
        working = is_working(server)
        before, now = now, server.cpu_seconds()
        if not working and now - before < window_s / 10:
            return now


@dataclass(frozen=True)
class Timed(Case):
    """Requests per second of server CPU, for a short time or until load.count have been sent."""
    load: Load
    _: KW_ONLY
    work: int
    size: str
    copying: Data = ()
    rounds: int | None = 1

    def prepare(self, server: Server) -> None:
        with Client(("127.0.0.1", server.port)) as client:
            client.pipeline([IN_COPY.split(), ["FLUSHDB", "SYNC"]])
        for step in self.copying:
            with server.load(step) as running:
                running.run()

    def measure(self, trial: Trial) -> Sample:
        server, seconds = trial.server, trial.seconds * SHARE_OF_ROUND
        count = int(seconds * WORK_PER_SECOND / (self.work + REQUEST_WORK))
        run = self.run_restore if "RESTORE" in self.load.request else self.run
        requests, spent_s, give_up = 0, 0.0, time.monotonic() + seconds * REPEATING_SHARE
        while not requests or (requests < STEADY_REQUESTS and spent_s < seconds / 4 and time.monotonic() < give_up):
            self.prepare(server)
            more, more_s = run(trial, count, seconds)
            requests, spent_s = requests + more, spent_s + more_s
        return Sample(requests / spent_s)

    def run(self, trial: Trial, count: int, seconds: float) -> tuple[int, float]:
        """Returns the requests and the CPU seconds."""
        server = trial.server
        load = replace(self.load, count=min(self.load.count, max(count, COUNT_MIN)), limit_s=seconds)
        with server.load(load, seed=trial.seed) as running, trial.profiled():
            before = cpu_once_idle(server)
            return running.run().requests, cpu_once_idle(server) - before

    def run_restore(self, trial: Trial, count: int, _seconds: float) -> tuple[int, float]:
        """The load generator sends only text."""
        server = trial.server
        payload = server.command("DUMP", str(self.load.request).split()[1])
        commands = [["RESTORE", f"restored/{i}", 0, payload] for i in range(count // 10 + 1)]
        with Client(("127.0.0.1", server.port)) as client, trial.profiled():
            client(*IN_COPY.split())
            before = cpu_once_idle(server)
            if (replies := set(client.pipeline(commands))) != {"OK"}:
                raise Failure(f"RESTORE: {replies}")
            return len(commands), cpu_once_idle(server) - before


def copying(family: Family, row: Row, size: Size, copy: Size) -> Data:
    """COPY may share a string, which would put the cost of its memory off until the run."""
    def in_copy(request: str) -> Load:
        return replace(family.step(request, copy), greeting=IN_COPY)

    names = "$each_key $same_key" if copy == size else family.expand("$key", size) + " $each_key"
    is_string = family.filling.startswith("SET")
    return (in_copy(family.filling) if is_string else family.step(f"COPY {names} DB 1", copy),
            *map(in_copy, filter(None, [row.before])))


def case_of(family: Family, row: Row, size: Size) -> Timed:
    work = max(row.work, size.items // family.items_per_work * row.whole)
    pipeline = max(1, min(PIPELINE_MAX, 4096 // work))
    connections = max(1, min(CONNECTIONS_MAX, 40_000 // (work * pipeline)))
    copy = replace(size, keys=max(size.keys, COPIES_MIN)) if row.takes_key and size.name == LARGE else size
    most = copy.keys if row.takes_key else size.keys * size.items // (2 * row.takes) if row.takes else 10**9
    load = Load(family.expand(row.request, copy), connections, pipeline, count=most, misses=row.misses,
                greeting=IN_COPY if row.on_copy else "")
    title = " ".join(filter(None, [row.commands[0][0], row.note]))
    one_shard = size.name == TENFOLD
    return Timed(f"{title}, {family.name}, {size.name}", load, work=work, size=size.name, data=family.data(size),
                 copying=copying(family, row, size, copy) if row.on_copy else (), shards=1 if one_shard else 2,
                 target=Peer(1) if one_shard else EveryLayout(1), in_quick=not one_shard,
                 rounds=None if size.name == LARGE and row.on_copy else 1,
                 only_peer="Redis" if row.commands[0][0] in ONLY_IN_REDIS else "")


def cases_of(family: Family) -> list[Timed]:
    return [case_of(family, row, size) for size in family.sizes for row in family.rows if row.suits(size)]
