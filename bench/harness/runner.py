"""Runs a case on every server in turn, keeping servers and their data for as long as they fit."""
import contextlib
import functools
import re
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

from harness import machine
from harness.cases import Case, Sample, Trial
from harness.machine import Failure
from harness.server import Product, Role, Server, Setup

NULL_SERVER = Product("null", Role.FLOOR, machine.ROOT / "build/bench/gyre-null")
PERF_START_S = 0.3


@dataclass(frozen=True)
class Plan:
    gyre: Product | None
    peers: list[Product]
    yardsticks: bool  # Whether to run the null server and one shard where a target names them.
    rounds: int
    seconds: float
    quick: bool
    perf: bool
    ports: range


def setup_for(case: Case, role: Role) -> Setup:
    if role is Role.FLOOR:
        return Setup(1, (str(case.null_reply),), ())
    flags = case.flags + (case.peer_flags if role is Role.PEER else case.gyre_flags)
    return Setup(1 if role is Role.ONE_SHARD else case.shards, flags, case.data)


def median(samples: list[Sample]) -> Sample:
    return Sample(statistics.median(sample.figure for sample in samples),
                  {heading: statistics.median(sample.details[heading] for sample in samples)
                   for heading in samples[0].details})


def profile_path(case: Case) -> Path:
    return machine.ROOT / "build/perf" / (re.sub(r"\W+", "-", case.name.lower()).strip("-") + ".data")


@contextlib.contextmanager
def perf_record(server: Server, path: Path) -> Iterator[None]:
    path.parent.mkdir(exist_ok=True)
    argv = machine.pinned(machine.CPUS, "perf", "record", "--quiet", "--event", "cpu-clock", "--freq", 10_000,
                          "--no-buildid-cache", "--pid", server.pid, "--output", path)
    with subprocess.Popen(argv) as perf:
        time.sleep(PERF_START_S)
        try:
            if perf.poll() is not None:
                raise Failure("perf could not record; see kernel.perf_event_paranoid")
            yield
        finally:
            perf.send_signal(signal.SIGINT)


class Runner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.servers: dict[Product, Server] = {}

    def close(self) -> None:
        for product in list(self.servers):
            self.discard(product)

    def discard(self, product: Product) -> None:
        if server := self.servers.pop(product, None):
            server.discard()

    def products(self, case: Case) -> list[Product]:
        gyre = self.plan.gyre
        peers = [peer for peer in self.plan.peers if case.with_peers and peer.name.startswith(case.only_peer)]
        if peers and case.own_peer:
            peers = [case.own_peer()]
        products = [gyre, *peers] if gyre else [*peers]
        if gyre and self.plan.yardsticks and case.target.needs(Role.ONE_SHARD):
            products.append(replace(gyre, name="Gyre, 1 shard", role=Role.ONE_SHARD))
        if self.plan.yardsticks and case.target.needs(Role.FLOOR):
            products.append(NULL_SERVER)
        return products

    def server(self, product: Product, case: Case) -> Server:
        setup = setup_for(case, product.role)
        server = self.servers.get(product)
        if not server or server.setup != setup or case.spoils:
            self.discard(product)
            server = self.servers[product] = Server(product, setup, self.plan.ports)
            server.start()
            server.preload(setup.data)
        return server

    def sample(self, product: Product, case: Case, seed: int) -> Sample:
        try:
            server = self.server(product, case)
            trial = Trial(server, self.plan.seconds, seed, self.plan.quick)
            if self.plan.perf and product.role is Role.GYRE:
                trial = replace(trial, profiled=functools.partial(perf_record, server, profile_path(case)))
            sample = case.measure(trial)
            server.used = True
        except (Failure, OSError, EOFError) as failure:
            raise Failure(f"{product.name}: {self.diagnosis(product, failure)}") from failure
        if case.spoils:
            self.discard(product)
        return sample

    def diagnosis(self, product: Product, symptom: Exception) -> Exception:
        """A server's death explains more than what its client saw."""
        try:
            if product in self.servers:
                self.servers[product].check_alive()
        except Failure as death:
            return death
        finally:
            self.discard(product)
        return symptom

    def run(self, case: Case) -> dict[Product, Sample]:
        products = self.products(case)
        samples: dict[Product, list[Sample]] = {product: [] for product in products}
        for turn in range(min(self.plan.rounds, case.rounds or self.plan.rounds)):
            for product in reversed(products) if turn % 2 else products:
                samples[product].append(self.sample(product, case, seed=1000 + turn))
        return {product: median(each) for product, each in samples.items()}
