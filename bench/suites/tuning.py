"""Tuning.

Gyre against itself, one knob at a time. docs/tuning.md explains each."""
from dataclasses import replace

from harness import Case, Custom, Load, Sample, Speed, Trial, fill, machine, repeated
from harness.server import Data
from harness.targets import Figures, Target

KEYS = 2_000_000
STRINGS = (fill("MSET " + repeated(f"key:{{shuffle:{KEYS}}} {{bytes:32}}", 50), KEYS // 50, pipeline=20),)
GET = f"GET key:{{rand:{KEYS}}}"
SET = "SET key:{rand:100000} {bytes:32}"

FULL_BATCH = 1024
FEW_KEYS = (fill("SET key:{seq:5000} {bytes:32}", 5000),)
# One connection, so that each pipeline is one batch.
ONE_BATCH = Load("GET key:{rand:5000}", connections=1, pipeline=256)
SHARDS = 64  # Many, so that their cost stands out from the noise.
LANES = SHARDS * (1 - (1 - 1 / SHARDS) ** ONE_BATCH.pipeline)


class NoTarget(Target):
    def met(self, figures: Figures) -> None:
        return None

    def __str__(self) -> str:
        return "none"


def knob(name: str, flags: str = "", depths: tuple[int, ...] = (1, 64), *, cpus: int = 1, request: str = GET,
         data: Data = STRINGS, unix: bool = False) -> list[Case]:
    return [Speed(f"{name}: {request.split()[0]}, pipeline {depth}", Load(request, pipeline=depth, unix=unix),
                  data=data, shards=cpus, gyre_flags=tuple(flags.split()), with_peers=False, target=NoTarget())
            for depth in depths]


def microseconds_each(trial: Trial, load: Load, data: Data, flags: str = "") -> float:
    """The server's CPU time for one request, after a restart on one CPU with these flags."""
    server = trial.server
    server.kill()
    server.setup = replace(server.setup, flags=tuple(flags.split()))
    server.start()
    server.preload(data)
    return 1e6 / Speed("", load).measure(trial).figure


def speed_up(cores: int, command_us: float, lane_us: float) -> float:
    work_us = FULL_BATCH * command_us
    return cores * work_us / (work_us + (cores - 1) * lane_us)


def batch_costs(trial: Trial) -> Sample:
    def batch_us(flags: str = "") -> float:
        return ONE_BATCH.pipeline * microseconds_each(trial, ONE_BATCH, FEW_KEYS, flags)

    command_us, one_lane_us = microseconds_each(trial, Load(GET), STRINGS), batch_us()
    details = {"command µs": command_us}
    for kind, flags in ("guest", ""), ("woken", "--guest-part-limit 0"):
        lane_us = max(0, batch_us(f"--shards {SHARDS} {flags}") - one_lane_us) / (LANES - 1)
        details[f"{kind} lane µs"] = lane_us
        details |= {f"{cores} cores, {kind}": speed_up(cores, command_us, lane_us) for cores in (4, 16, 64)}
    return Sample(details["16 cores, woken"], details)


CASES: list[Case] = [
    *knob("defaults", depths=(1, 4, 16, 64, 256)),
    *knob("Unix socket", unix=True),
    *knob("epoll", "--io-backend epoll"),
    *knob("huge pages", "--disable-thp no", depths=(64,)),
    *knob("1 shard on 2 CPUs, not pinned", "--shards 1", cpus=2),
    *knob("1 shard on 2 CPUs, pinned", f"--shards 1 --server-cpulist {machine.CPUS[0]}", cpus=2),
    *knob("2 shards on 2 CPUs", cpus=2),
    *knob("2 shards, no guests", "--guest-part-limit 0", cpus=2),
    *knob("4 shards on 2 CPUs", "--shards 4", cpus=2),
    *knob("no log", request=SET, data=()),
    *(case for policy in ("no", "everysec", "always")
      for case in knob(f"appendfsync {policy}", f"--appendonly yes --appendfsync {policy}", request=SET, data=())),
    Custom("costs of a batch, and 16 cores projected from them", batch_costs, unit="× one core",
           more_is_better=True, with_peers=False, target=NoTarget()),
]
