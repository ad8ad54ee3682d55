"""What /proc says about a server."""
import contextlib
import os
import re
import time
from pathlib import Path

import pytest

from support.server import GYRE

MB = 1 << 20
is_sanitized = GYRE.exists() and re.search(rb"__[at]san_init", GYRE.read_bytes()) is not None
unsanitized = pytest.mark.skipif(is_sanitized, reason="a sanitizer's own memory and threads would count")


def memory(server, field="VmRSS"):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024


def each_that_lasts(server, folder, read):
    """A thread may end, or a descriptor be closed, between the listing and the reading."""
    found = {}
    for path in Path(f"/proc/{server.process.pid}/{folder}").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[int(path.name)] = read(path)
    return found


def thread_files(server, name):
    return each_that_lasts(server, "task", lambda thread: (thread / name).read_text())


def threads_named(server, prefix):
    return [thread for thread, name in thread_files(server, "comm").items() if name.startswith(prefix)]


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def await_quiet(server):
    """Returns once the server has done all that it is going to do."""
    for _ in range(100):
        before = cpu_seconds(server)
        time.sleep(0.2)
        if cpu_seconds(server) - before < 0.015:
            return
    pytest.fail("the server stays busy")


def descriptors(server):
    return len(os.listdir(f"/proc/{server.process.pid}/fd"))
