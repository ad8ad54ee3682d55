"""Replication: a primary and a replica of the same make."""
import contextlib
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterator

from harness import AtMost, Case, Custom, Load, Peer, Sample, Server, Stall, Trial, machine
from harness.cases import RATE
from suites.persistence import OVERWRITE, SMALL, SMALL_SET, STRINGS, extra_memory, logging

# The peers at their fastest. No server drops a replica that falls behind.
AT_ONCE = ("--repl-diskless-sync-delay", "0", "--repl-diskless-load", "swapdb")
PATIENT = ("--client-output-buffer-limit", "replica 0 0 0")


@contextlib.contextmanager
def spare(primary: Server) -> Iterator[Server]:
    """An empty server on the load's cores, so that the primary has its own to itself."""
    replica = Server(primary.product, replace(primary.setup, data=()), primary.ports)
    try:
        replica.start()
        cpus = ",".join(map(str, machine.load_cpus(primary.setup.shards)))
        subprocess.run(["taskset", "-apc", cpus, str(replica.pid)], check=True, capture_output=True)
        yield replica
    finally:
        replica.discard()


def sync(replica: Server, primary: Server) -> None:
    replica.command("REPLICAOF", "127.0.0.1", primary.port)
    while replica.info("master_link_status") != "up":
        replica.check_alive()
        time.sleep(0.02)


def catch_up(replica: Server, primary: Server) -> None:
    offset = int(primary.info("master_repl_offset"))
    replica.wait_until(lambda: int(replica.info("master_repl_offset")) >= offset)


def writing(load: Load, on_replica: bool) -> Callable[[Trial], Sample]:
    def measure(trial: Trial) -> Sample:
        primary = trial.server
        with spare(primary) as replica:
            sync(replica, primary)
            catch_up(replica, primary)
            subject = replica if on_replica else primary
            with primary.load(load, trial.seconds, trial.seed) as running, trial.profiled():
                before = subject.cpu_seconds()
                outcome = running.run()
                catch_up(replica, primary)
                spent = subject.cpu_seconds() - before
        return Sample(outcome.requests / spent, {"req/s": outcome.requests / outcome.seconds})
    return measure


def full_sync(trial: Trial) -> Sample:
    primary = trial.server
    with spare(primary) as replica:
        started, before = time.monotonic(), primary.cpu_seconds()
        sync(replica, primary)
        seconds = time.monotonic() - started
        assert replica.command("DBSIZE") == primary.command("DBSIZE")
        return Sample(seconds, {"primary's CPU s": primary.cpu_seconds() - before,
                                "replica's CPU s": replica.cpu_seconds()})


def fetch_snapshot(primary: Server, meanwhile: Callable[[], object] = lambda: None) -> None:
    """As a replica on another host would: loading it here would take the load's core."""
    with subprocess.Popen(machine.pinned(machine.load_cpus(1), redis_cli(), "-p", primary.port, "--rdb", "-"),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as fetcher:
        while fetcher.poll() is None:
            meanwhile()
            time.sleep(0.05)
    assert fetcher.returncode == 0


def redis_cli() -> Path:
    return Path(os.environ["GYRE_REDIS"]).with_name("redis-cli")


def speed(name: str, load: Load, on_replica: bool, ratio: float = 2, flags: tuple[str, ...] = ()) -> Case:
    return Custom(name, writing(load, on_replica), data=SMALL, flags=PATIENT + flags, peer_flags=AT_ONCE, unit=RATE,
                  more_is_better=True, spoils=False, target=Peer(ratio))


CASES: list[Case] = [
    speed("SET, pipeline 64, on the primary", Load(SMALL_SET), False),
    speed("SET, pipeline 64, on the replica", Load(SMALL_SET), True),
    speed("SET, no pipeline, on the primary", Load(SMALL_SET, pipeline=1), False, 1),
    speed("SET, no pipeline, on the replica", Load(SMALL_SET, pipeline=1), True, 1),
    speed("SET, pipeline 64, everysec, on the replica", Load(SMALL_SET), True, flags=logging("everysec")),
    Custom("full sync of 5 million keys", full_sync, data=STRINGS, flags=PATIENT, peer_flags=AT_ONCE, unit="s",
           spoils=False),
    Custom("extra memory while sending a snapshot under heavy writes", extra_memory(fetch_snapshot), data=STRINGS,
           flags=PATIENT, peer_flags=AT_ONCE, unit="MB", rounds=1, spoils=False, target=Peer(10)),
    Stall("delay from sending a snapshot", Load(OVERWRITE, connections=4, pipeline=16), data=STRINGS, flags=PATIENT,
          peer_flags=AT_ONCE, cause=fetch_snapshot, control_first_s=2, spoils=False, rounds=1,
          target=AtMost(5) & Peer(2)),
]
