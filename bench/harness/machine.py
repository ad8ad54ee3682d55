"""Which CPUs run what, and what a process costs."""
import contextlib
import ctypes
import os
import platform
import re
import time
from pathlib import Path
from typing import Iterator, Sequence

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """A case could not be measured."""


def cpus_by_core() -> list[int]:
    """The usable CPUs, with second hardware threads last."""
    def is_second_thread(cpu: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return siblings.exists() and int(re.split("[,-]", siblings.read_text())[0]) != cpu
    return sorted(sorted(os.sched_getaffinity(0)), key=is_second_thread)


CPUS = cpus_by_core()


def server_cpus(shards: int) -> list[int]:
    return CPUS[:shards]


def load_cpus(shards: int) -> list[int]:
    """The next CPU; or all of them, if the server leaves none."""
    return CPUS[shards:shards + 1] or CPUS


def pinned(cpus: Sequence[int], *argv: object) -> list[str]:
    """A command line that runs on these CPUs and does not outlive the harness."""
    return ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", ",".join(map(str, cpus)), *map(str, argv)]


def children(pid: int) -> Iterator[int]:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):  # It may have just ended.
            yield from map(int, (thread / "children").read_text().split())


def threads_named(pid: int, prefix: str) -> list[int]:
    return [int(thread.name) for thread in Path(f"/proc/{pid}/task").iterdir()
            if (thread / "comm").read_text().startswith(prefix)]


def own_cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads and children. Only ended children are counted in ticks."""
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    total = own_cpu_seconds(pid) + (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
    for child in children(pid):
        with contextlib.suppress(OSError):
            total += own_cpu_seconds(child)
    return total


def resident_bytes(pid: int) -> int:
    """Children included. Pages that they share count once; those of mapped files do not count."""
    total = 0
    for process in [pid, *children(pid)]:
        with contextlib.suppress(OSError):
            rollup = Path(f"/proc/{process}/smaps_rollup").read_text()
            total += 1024 * sum(map(int, re.findall(r"^Pss_(?:Anon|Shmem): +(\d+)", rollup, re.M)))
    return total


def description() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    kernel = platform.release().partition("-")[0]
    return f"{model[1] if model else platform.machine()}, {len(CPUS)} CPUs, Linux {kernel}"
