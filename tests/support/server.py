"""Servers that a test starts for itself, each with its own loopback port and directory."""
import contextlib
import ctypes
import functools
import hashlib
import os
import random
import re
import resource
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from support.client import PATIENCE_S, Client, eventually
from support.tls import authority

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gyre"
GYRE = Path(os.environ.get("GYRE_SERVER") or ROOT / "build/gyre-server").absolute()
REDIS = Path(os.environ.get("GYRE_REDIS") or CACHE / "redis/bin/redis-server")
VALKEY = Path(os.environ.get("GYRE_VALKEY") or CACHE / "valkey/bin/valkey-server")
DEBIAN_REDIS = Path("/usr/bin/redis-check-rdb")  # The server, when it is run under that name.
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1",
                     "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0"}


def reserve_port():
    """A socket that holds a free port. It never listens, so a server with SO_REUSEADDR can share it,
    while the kernel hands the port to nobody else."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def free_ports(count):
    """Consecutive ones, for a program that cannot share a reserved port. The kernel hands out only higher ones."""
    for first in random.sample(range(12000, 20000), 50):
        with contextlib.suppress(OSError), contextlib.ExitStack() as probes:
            for port in range(first, first + count):
                probes.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return range(first, first + count)
    raise AssertionError("no free ports")


class Server:
    """A context manager. Leaving it fails if the server crashed, hung or wrote a sanitizer's report.

    With tls=True it also listens on `tls_port`, with a certificate from support.tls.authority()."""

    def __init__(self, binary, flags, config=None, wrapper=(), tls=False):
        self.directory = Path(tempfile.mkdtemp(prefix="gyre-test-"))
        self.holder = reserve_port()
        self.port = self.holder.getsockname()[1]
        self.address = ("127.0.0.1", self.port)
        own = ["--port", self.port, "--dir", self.directory, "--save", ""]
        if "--bind" not in flags:
            own += ["--bind", "127.0.0.1"]
        self.tls_holder = reserve_port() if tls else None
        if tls:
            self.tls_port = self.tls_holder.getsockname()[1]
            own += ["--tls-port", self.tls_port, *authority().server_flags()]
        argv = ["setpriv", "--pdeathsig", "KILL", *wrapper, binary, *filter(None, [config]), *own, *flags]
        self.argv = [str(word) for word in argv]
        self.environment = {**SANITIZER_OPTIONS, **os.environ}
        self.process = None
        self.clients = []

    def start(self):
        with open(self.directory / "output", "ab") as output:
            self.process = subprocess.Popen(self.argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                            cwd=self.directory, env=self.environment)
        eventually(self.answers)

    def answers(self):
        assert self.process.poll() is None, f"the server did not start:\n{self.log()}"
        try:
            with Client(self.address) as client:
                client.send("QUIT")
                return client.read_to_end()
        except ConnectionError:
            return False

    def connect(self, address=None):
        self.clients.append(Client(address or self.address))
        return self.clients[-1]

    def connect_tls(self, context=None, **options):
        context = context or authority().client_context()
        self.clients.append(Client(("127.0.0.1", self.tls_port), context, **options))
        return self.clients[-1]

    @functools.cached_property
    def control(self):
        """A connection for what the harness itself has to say."""
        return self.connect()

    def log(self):
        return (self.directory / "output").read_text(errors="replace")

    def limit_files(self, size=resource.RLIM_INFINITY):
        """No file may grow beyond this size, as if the disk were full."""
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self, how=signal.SIGTERM):
        """Stops it, or with how=None waits for it to stop, and checks that all went well."""
        if not self.process:
            return
        process, self.process = self.process, None
        if how:
            process.send_signal(how)
        try:
            status = process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            process.kill()
            status = f"{process.wait()}, having hung"
        log = self.log()
        assert status == 0 and not SANITIZER_REPORT.search(log), f"exit status {status}:\n{log[-8000:]}"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            for client in self.clients:
                client.close()
            for holder in filter(None, [self.holder, self.tls_holder]):
                holder.close()
            shutil.rmtree(self.directory)


class Gyre(Server):
    def __init__(self, *flags, shards=4, backend=None, **options):
        own = ["--enable-debug-command", "yes"]
        own += ["--shards", shards] if shards else []
        own += ["--io-backend", backend] if backend else []
        super().__init__(GYRE, [*own, *flags], **options)

    def set_clock(self, unix_ms):
        assert self.control("DEBUG", "SET-CLOCK", unix_ms) == "OK"


class Redis(Server):
    def __init__(self, *flags, binary=REDIS, **options):
        super().__init__(binary, ["--enable-debug-command", "yes", "--hz", 100, *flags], **options)
        if binary == DEBIAN_REDIS:
            (link := self.directory / "program/redis-server").parent.mkdir()
            link.symlink_to(binary)
            self.argv[self.argv.index(str(binary))] = str(link)
        self.clock_file = self.directory / "clock"
        self.clock_file.write_bytes(bytes(8))
        self.environment.update(LD_PRELOAD=str(frozen_clock()), FROZEN_CLOCK_FILE=str(self.clock_file))

    def set_clock(self, unix_ms):
        with open(self.clock_file, "r+b") as clock:
            clock.write(struct.pack("q", unix_ms))
        eventually(lambda: self.clock_ms() == unix_ms or not unix_ms)

    def clock_ms(self):
        """Redis keeps a reading until its loop turns, and Valkey for a millisecond."""
        seconds, microseconds = map(int, self.control("TIME"))
        return seconds * 1000 + microseconds // 1000


def frozen_clock():
    return preloadable(Path(__file__).with_name("frozen_clock.c"))


@functools.cache
def preloadable(source):
    library = CACHE / f"{source.stem}-{hashlib.sha1(source.read_bytes()).hexdigest()[:12]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", draft], check=True)
        draft.rename(library)
    return library


@functools.cache
def redis_is_current():
    """Whether the Redis at hand is the one whose replies Gyre follows."""
    return " v=8.8." in subprocess.check_output([REDIS, "--version"], text=True)


@functools.cache
def io_uring_is_allowed():
    io_uring_setup = 425
    ring = ctypes.CDLL(None).syscall(io_uring_setup, 1, ctypes.create_string_buffer(120))
    if ring >= 0:
        os.close(ring)
    return ring >= 0
