"""The kinds of case. Each measures one server once; the runner alternates servers and repeats."""
import abc
import contextlib
import statistics
import time
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Callable, ContextManager

from harness.load import Load, Outcome
from harness.machine import Failure
from harness.server import Data, Product, Server
from harness.targets import Peer, Target

WARM_UP_S = 0.1
SETTLE_S = 0.2
RATE = "req/CPU-s"


@dataclass(frozen=True)
class Trial:
    server: Server  # Running, with the case's data loaded.
    seconds: float
    seed: int
    quick: bool
    profiled: Callable[[], ContextManager[None]] = contextlib.nullcontext


@dataclass(frozen=True)
class Sample:
    figure: float
    details: dict[str, float] = field(default_factory=dict)  # Further columns, by heading.


@dataclass(frozen=True)
class Case(abc.ABC):
    name: str
    _: KW_ONLY
    target: Target = Peer(2)
    data: Data = ()
    spoils: bool = False  # It changes the data so much that each round needs a new server.
    shards: int = 1
    flags: tuple[str, ...] = ()  # For every server.
    gyre_flags: tuple[str, ...] = ()
    peer_flags: tuple[str, ...] = ()
    own_peer: Callable[[], Product] | None = None  # In place of the usual ones, which lack its commands.
    null_reply: int = 0  # For a Floor target: the size of the value in each reply, or 0 for +OK.
    unit: str = RATE
    more_is_better: bool = True
    rounds: int | None = None  # At most this many.
    in_quick: bool = True
    with_peers: bool = True  # False for what only Gyre can do.
    only_peer: str = ""  # How its name begins, if the others lack a command.

    @abc.abstractmethod
    def measure(self, trial: Trial) -> Sample:
        ...

    def available(self) -> bool:
        return True


def latencies(outcome: Outcome) -> dict[str, float]:
    return {"p50 µs": outcome.p50_us, "p99 µs": outcome.p99_us, "p99.9 µs": outcome.p999_us}


@dataclass(frozen=True)
class Speed(Case):
    """Requests per second of server CPU."""
    load: Load
    _: KW_ONLY
    beside: tuple[Load, ...] = ()  # Subscribers or blocked workers, whose requests are not counted.

    def measure(self, trial: Trial) -> Sample:
        server = trial.server
        with server.under(*self.beside):
            if not (server.used or self.spoils or self.load.count):
                with server.load(self.load, WARM_UP_S, seed=0) as warm_up:
                    warm_up.run()
            with server.load(self.load, trial.seconds, trial.seed) as running, trial.profiled():
                before = server.cpu_seconds()
                outcome = running.run()
                spent = server.cpu_seconds() - before
        wall_rate = outcome.requests / outcome.seconds
        return Sample(outcome.requests / spent, {"req/s": wall_rate, **latencies(outcome)})


@dataclass(frozen=True)
class Shape:
    data: Data
    items: int
    payload: float = 0  # The bytes of an item that are not overhead.


@dataclass(frozen=True)
class Memory(Case):
    """Growth of resident memory per item, less the payload: the mean over shapes, since any one
    size or count flatters some allocator or table. --quick takes the first two."""
    shapes: tuple[Shape, ...]
    _: KW_ONLY
    unit: str = "bytes"
    more_is_better: bool = False
    spoils: bool = True
    rounds: int | None = 1

    def overhead(self, server: Server, shape: Shape) -> float:
        if server.used:
            server.kill()
            server.start()
        server.used = True
        before = server.resident_bytes()
        server.preload(shape.data)
        time.sleep(SETTLE_S)
        return (server.resident_bytes() - before) / shape.items - shape.payload

    def measure(self, trial: Trial) -> Sample:
        each = [self.overhead(trial.server, shape) for shape in self.shapes[:2 if trial.quick else None]]
        return Sample(statistics.mean(each), {"least": min(each), "most": max(each)})


@dataclass(frozen=True)
class Stall(Case):
    """How much later the worst reply is than in a control run of the same length.

    Either the load is itself the cause, has a count, and `control` is a harmless one like it; or the
    load runs for as long as `cause` takes, and then again without it."""
    load: Load
    _: KW_ONLY
    control: Load | None = None
    cause: Callable[[Server], object] | None = None
    control_first_s: float = 0  # For a cause with after-effects: the control runs before it, for so long.
    unit: str = "ms"
    more_is_better: bool = False
    spoils: bool = True

    def run_control(self, trial: Trial, seconds: float) -> Outcome:
        with trial.server.load(replace(self.control or self.load, count=0), seconds, trial.seed) as running:
            return running.run()

    def measure(self, trial: Trial) -> Sample:
        if not (self.cause or self.load.count and self.control):
            raise Failure("a Stall needs a cause, or a count and a control")
        before = self.run_control(trial, self.control_first_s) if self.control_first_s else None
        with trial.server.load(self.load, seed=trial.seed) as running, trial.profiled():
            running.start()
            if self.cause:
                self.cause(trial.server)
            caused = running.stop() if self.cause else running.wait()
        calm = before or self.run_control(trial, caused.seconds)
        return Sample(max(0, caused.max_us - calm.max_us) / 1000,
                      {"worst ms": caused.max_us / 1000, "control ms": calm.max_us / 1000,
                       "p99.9 µs": caused.p999_us, "control p99.9 µs": calm.p999_us})


@dataclass(frozen=True)
class Custom(Case):
    """Any other figure: a restart's time, a miss ratio."""
    function: Callable[[Trial], Sample]
    _: KW_ONLY
    more_is_better: bool = False
    spoils: bool = True

    def measure(self, trial: Trial) -> Sample:
        return self.function(trial)
