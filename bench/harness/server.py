"""The servers under comparison, each on a loopback port with a directory of its own."""
import contextlib
import enum
import re
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from harness import machine
from harness.load import Generator, Load, fill, generator
from harness.machine import Failure
# The tests' client, which has no annotations.
from support.client import Client  # type: ignore[import]
from support.resp import Error  # type: ignore[import]
from support.tls import authority  # type: ignore[import]

PATIENCE_S = 300
NO_PERSISTENCE = ("--save", "", "--appendonly", "no")
# More I/O threads raise the wall-clock rate given spare cores, but never the rate per CPU-second.
PEER_TUNING = ("--io-threads", "1", "--latency-tracking", "no", "--slowlog-log-slower-than", "-1")

Data = tuple[Load, ...]


class Role(enum.Enum):
    GYRE = enum.auto()
    ONE_SHARD = enum.auto()  # Gyre again, as the yardstick of a case with several shards.
    PEER = enum.auto()
    FLOOR = enum.auto()


@dataclass(frozen=True)
class Product:
    name: str
    role: Role
    path: Path
    flags: tuple[str, ...] = ()


def peer(path: Path) -> Product:
    """Redis and Valkey are tuned. Any other server need only take redis-server's basic flags."""
    try:
        version = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run {path}: {error}") from error
    if known := re.match(r"(Redis|Valkey) server v=(\d+\.\d+)", version):
        return Product(f"{known[1]} {known[2]}", Role.PEER, path, PEER_TUNING)
    return Product(path.name, Role.PEER, path)


@dataclass(frozen=True)
class Setup:
    """All that decides whether a running server can serve another case."""
    shards: int
    flags: tuple[str, ...]
    data: Data


def free_port(candidates: range) -> int:
    for port in candidates:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", port))
            return int(probe.getsockname()[1])
    raise Failure("no free port")


class Server:
    def __init__(self, product: Product, setup: Setup, ports: range) -> None:
        self.product, self.setup = product, setup
        self.ports = ports
        self.port = free_port(ports)
        self.directory = Path(tempfile.mkdtemp(prefix="gyre-bench-"))
        self.process: "subprocess.Popen[bytes] | None" = None
        self.used = False  # Whether any case has run on it.

    def arguments(self) -> list[object]:
        if self.product.role is Role.FLOOR:
            return [self.port, *self.setup.flags]
        shards = [] if self.product.role is Role.PEER else ["--shards", self.setup.shards]
        return ["--port", self.port, "--bind", "127.0.0.1", "--unixsocket", self.directory / "socket",
                "--dir", self.directory, "--maxclients", 10_100, *NO_PERSISTENCE, *shards,
                *self.product.flags, *self.setup.flags]

    def start(self) -> None:
        """Returns once it serves, having loaded whatever is in its directory."""
        argv = machine.pinned(machine.server_cpus(self.setup.shards), self.product.path, *self.arguments())
        with open(self.directory / "output", "ab") as output:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                            cwd=self.directory)
        self.wait_until(self.serves)

    def serves(self) -> bool:
        try:
            with Client(("127.0.0.1", self.port)) as client:
                return not isinstance(client("EXISTS", "key"), Error)
        except (ConnectionError, EOFError):
            return False

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def discard(self) -> None:
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def check_alive(self) -> None:
        if self.process and self.process.poll() is not None:
            output = (self.directory / "output").read_text(errors="replace")
            raise Failure(f"it ended with status {self.process.returncode}:\n{output[-1000:]}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        started = time.monotonic()
        while not condition():
            self.check_alive()
            waited = time.monotonic() - started
            if waited > PATIENCE_S:
                raise Failure(f"still waiting after {PATIENCE_S} s")
            time.sleep(min(0.02, 0.001 + waited / 100))

    def command(self, *argv: object) -> Any:
        with Client(("127.0.0.1", self.port)) as client:
            client.socket.settimeout(PATIENCE_S)
            reply = client(*argv)
        if isinstance(reply, Error):
            raise Failure(f"{argv[0]}: {reply}")
        return reply

    def info(self, field: str) -> str:
        found = re.search(rf"^{field}:(.*)\r", self.command("INFO").decode(), re.M)
        if not found:
            raise Failure(f"INFO has no {field}")
        return found[1]

    def tls_port(self) -> int:
        """Turns TLS on, if it is not yet."""
        port = int(self.command("CONFIG", "GET", "tls-port")[1])
        if not port:
            port, identity = free_port(self.ports), authority().issue("server")
            self.command("CONFIG", "SET", "tls-cert-file", identity.certificate, "tls-key-file", identity.key,
                         "tls-auth-clients", "no", "tls-port", port)
        return port

    def load(self, load: Load, seconds: float = 0, seed: int = 1) -> ContextManager[Generator]:
        """Connects a load generator. Without `seconds` or a count, it runs until it is stopped."""
        port = self.tls_port() if load.tls else self.port
        address = ["--unix", self.directory / "socket"] if load.unix else ["--port", port]
        return generator(machine.load_cpus(self.setup.shards), [*address, *load.arguments(seconds, seed)])

    @contextlib.contextmanager
    def under(self, *loads: Load) -> Iterator[None]:
        """Keeps these loads running in the background."""
        with contextlib.ExitStack() as stack:
            running = [stack.enter_context(self.load(load)) for load in loads]
            for each in running:
                each.start()
            yield
            for each in running:
                each.stop()

    def preload(self, data: Data) -> None:
        for seed, step in enumerate(data):
            with self.load(step, seed=seed) as running:
                running.run()
        if data and self.product.role is Role.PEER:
            # Look-ups finish a peer's incremental rehashing, which would cost it time and memory.
            with self.load(fill("EXISTS absent", self.command("DBSIZE") * 2 // 3 + 1, 2048)) as running:
                running.run()

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def cpu_seconds(self) -> float:
        return machine.cpu_seconds(self.pid)

    def resident_bytes(self) -> int:
        return machine.resident_bytes(self.pid)
