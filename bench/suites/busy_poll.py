"""Busy-poll mode.

A shard then keeps two CPUs busy, so it is at its best only where the load has a third."""
import functools
import os

from harness import Case, Custom, Load, Peer, Sample, Trial, Versus, fill, machine
from harness.cases import latencies

DATA = (fill("SET key:{seq:100000} {bytes:32}", 100_000),)
GET = "GET key:{rand:100000}"
POLLING = ("--busy-poll", "yes")


def round_trip(load: Load, trial: Trial) -> Sample:
    server = trial.server
    # The kernel's polling thread does not inherit the server's CPU, and must not take the load's.
    taken = machine.server_cpus(1) + machine.load_cpus(1)
    spare = [cpu for cpu in machine.CPUS if cpu not in taken]
    for thread in machine.threads_named(server.pid, "iou-sqp"):
        os.sched_setaffinity(thread, spare[:1] or machine.load_cpus(1))
    with server.load(load, trial.seconds, trial.seed) as running:
        before = server.cpu_seconds()
        outcome = running.run()
        spent = server.cpu_seconds() - before
    return Sample(outcome.p50_us, {**latencies(outcome), "req/s": outcome.requests / outcome.seconds,
                                   "CPUs busy": spent / outcome.seconds})


def off_and_on(name: str, load: Load) -> list[Case]:
    measure = functools.partial(round_trip, load)
    return [Custom(f"{name}, off", measure, data=DATA, unit="µs", target=Peer(1)),
            Custom(f"{name}, on", measure, data=DATA, unit="µs", target=Versus(1, f"{name}, off"),
                   gyre_flags=POLLING)]


CASES: list[Case] = [
    *off_and_on("1 connection", Load(GET, connections=1, pipeline=1)),
    *off_and_on("50 connections", Load(GET, pipeline=1)),
]
