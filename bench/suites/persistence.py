"""Persistence: the log, snapshots and restarts."""
import time
from typing import Callable

from harness import AtMost, Case, Custom, Load, Peer, Sample, Server, Speed, Stall, Trial, fill, repeated

KEYS = 5_000_000
KEY = f"key:{{rand:{KEYS}#7}}"
STRINGS = (fill("MSET " + repeated(f"key:{{shuffle:{KEYS}#7}} {{bytes:100}}", 50), KEYS // 50, pipeline=20),)
MEMBERS = (fill("ZADD big " + repeated(f"{{rand:1000000}} m:{{shuffle:{KEYS}#7}}", 50), KEYS // 50, pipeline=20),)
OVERWRITE = f"SET {KEY} {{bytes:100}}"
SMALL_SET = "SET key:{rand:1000000#7} {bytes:32}"
SMALL = (fill("SET key:{shuffle:1000000#7} {bytes:32}", 1_000_000),)


def logging(policy: str) -> tuple[str, ...]:
    """Rewrites are left to the snapshot cases, so that a round's figure does not depend on where one falls."""
    return ("--appendonly", "yes", "--appendfsync", policy, "--auto-aof-rewrite-percentage", "0")


def snapshot(server: Server, meanwhile: Callable[[], object] = lambda: None) -> None:
    server.command("BGSAVE")
    while server.info("rdb_bgsave_in_progress") == "1":
        meanwhile()
        time.sleep(0.05)
    assert server.info("rdb_last_bgsave_status") == "ok"


def extra_memory(job: Callable[[Server, Callable[[], object]], object]) -> Callable[[Trial], Sample]:
    def measure(trial: Trial) -> Sample:
        server = trial.server
        with server.under(Load(OVERWRITE)):
            time.sleep(0.3)
            samples = [server.resident_bytes()]
            job(server, lambda: samples.append(server.resident_bytes()))
        extra = max(max(samples) - samples[0], 1)
        return Sample(extra / 1e6, {"% of the data": 100 * extra / samples[0]})
    return measure


def restart(make_durable: Callable[[Server], object]) -> Callable[[Trial], Sample]:
    def measure(trial: Trial) -> Sample:
        server = trial.server
        keys = server.command("DBSIZE")
        make_durable(server)
        server.kill()
        started = time.monotonic()
        server.start()
        seconds = time.monotonic() - started
        assert server.command("DBSIZE") == keys
        return Sample(seconds, {"CPU s": server.cpu_seconds()})
    return measure


def sync_log(server: Server) -> None:
    server.command("CONFIG", "SET", "appendfsync", "always")
    server.command("INCR", "key:0000000:sync")
    server.command("DEL", "key:0000000:sync")


LOGGED_WRITES = (fill("SET key:{shuffle:3000000#7} {bytes:100}", 3_000_000),)
HASHES = (fill("HSET user:{seq:1000000} name {bytes:12} email {bytes:24} visits {rand:1000} city {bytes:9}",
               1_000_000),)

CASES: list[Case] = [
    Speed("SET, pipeline 64, everysec", Load(SMALL_SET), data=SMALL, flags=logging("everysec"), target=Peer(2.5)),
    Speed("SET, no pipeline, everysec", Load(SMALL_SET, pipeline=1), data=SMALL, flags=logging("everysec"),
          target=Peer(1)),
    Speed("SET, 1 connection, everysec", Load(SMALL_SET, connections=1, pipeline=1), data=SMALL,
          flags=logging("everysec"), target=Peer(1)),
    Speed("SET, 200 connections, always", Load(SMALL_SET, connections=200, pipeline=1), data=SMALL,
          flags=logging("always"), target=Peer(1)),
    Speed("SET, pipeline 16, always", Load(SMALL_SET, pipeline=16), data=SMALL, flags=logging("always"),
          target=Peer(1)),
    Speed("SET, pipeline 64, everysec, 2 shards", Load(SMALL_SET), data=SMALL, flags=logging("everysec"), shards=2,
          target=Peer(2.5)),
    Custom("extra memory during a snapshot under heavy writes", extra_memory(snapshot), data=STRINGS, unit="MB",
           rounds=1, spoils=False, target=Peer(10)),
    Stall("delay from a snapshot", Load(OVERWRITE, connections=4, pipeline=16), data=STRINGS, cause=snapshot,
          control_first_s=2, spoils=False, rounds=1, target=AtMost(5) & Peer(2)),
    Custom("restart from a snapshot of 5 million strings", restart(lambda server: server.command("SAVE")),
           data=STRINGS, unit="s", rounds=1, target=Peer(3)),
    Stall("delay from a snapshot while writing to a sorted set of 5 million",
          Load(f"ZADD big {{rand:1000000}} m:{{rand:{KEYS}#7}}", connections=4, pipeline=16), data=MEMBERS,
          cause=snapshot, control_first_s=2, rounds=1, target=AtMost(5) & Peer(2), in_quick=False),
    Custom("restart from a snapshot of a million small hashes", restart(lambda server: server.command("SAVE")),
           data=HASHES, unit="s", rounds=1, target=Peer(3)),
    Custom("restart from a log of 3 million writes", restart(sync_log), data=LOGGED_WRITES,
           flags=logging("everysec"), unit="s", rounds=1, target=Peer(2)),
]
