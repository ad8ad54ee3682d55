"""Declares and runs the load generator."""
import contextlib
import json
import signal
import subprocess
from dataclasses import dataclass
from typing import Iterator, Sequence

from harness import machine
from harness.machine import Failure

FILL_BATCH_COMMANDS = 256


@dataclass(frozen=True)
class Load:
    request: str | tuple[str, ...]  # Several are a mix. With none, the connections only listen.
    connections: int = 50
    pipeline: int = 64
    count: int = 0  # If set, this many requests are sent, however long they take.
    limit_s: float = 0  # Unless they take longer than this.
    fresh: bool = False  # Every request is newly drawn, instead of coming from a pool that repeats.
    misses: bool = False  # Nils and empty arrays are expected.
    greeting: str = ""  # Sent first on each connection: HELLO 3, SUBSCRIBE.
    unix: bool = False
    tls: bool = False

    def arguments(self, seconds: float, seed: int) -> list[object]:
        # Enough that no server gets through the pool twice, up to a size that no cache holds.
        pool = self.count or min(4_000_000, int(self.pipeline * 400_000 * (seconds or 10)))
        words: list[object] = ["--connections", self.connections, "--pipeline", self.pipeline,
                               "--pool", 0 if self.fresh else pool, "--seed", seed]
        if self.count:
            words += ["--requests", self.count]
        if limit_s := self.limit_s if self.count else seconds:
            words += ["--milliseconds", max(1, round(limit_s * 1000))]
        if self.misses:
            words += ["--allow-misses"]
        if self.tls:
            words += ["--tls"]
        if self.greeting:
            words += ["--greeting", self.greeting]
        return [*words, "--", *([self.request] if isinstance(self.request, str) else self.request)]


def fill(request: str, count: int = 1, pipeline: int = FILL_BATCH_COMMANDS) -> Load:
    """A step of preloading: `count` requests, in order."""
    return Load(request, connections=1, pipeline=pipeline, count=count, fresh=True, misses=True)


def repeated(words: str, times: int) -> str:
    return " ".join([words] * times)


@dataclass(frozen=True)
class Outcome:
    requests: int
    misses: int
    bytes_received: int
    seconds: float
    p50_us: float
    p99_us: float
    p999_us: float
    max_us: float


class Generator:
    """One process, which has encoded its requests and holds its connections open."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.read_line()

    def read_line(self) -> str:
        assert self.process.stdout and self.process.stderr
        line = self.process.stdout.readline()
        if not line:
            raise Failure(self.process.stderr.read().strip() or "the load generator died")
        return line

    def start(self) -> None:
        print(file=self.process.stdin, flush=True)

    def wait(self) -> Outcome:
        return Outcome(**json.loads(self.read_line()))

    def stop(self) -> Outcome:
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def run(self) -> Outcome:
        self.start()
        return self.wait()


@contextlib.contextmanager
def generator(cpus: Sequence[int], arguments: Sequence[object]) -> Iterator[Generator]:
    argv = machine.pinned(cpus, machine.ROOT / "build/bench/gyre-load", "--supervised", *arguments)
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield Generator(process)
            process.communicate()
        finally:
            process.kill()
