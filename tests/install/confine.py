"""confine.py UNIT PROGRAM...: runs a program under those limits of a systemd unit that need no systemd.

They are its system-call filter and its ban on writable code. A denied call kills, so that none goes unseen."""
import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import seccomp

PR_SET_MDWE = 65


def calls_in(name):
    if not name.startswith("@"):
        return {name}
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True).splitlines()[1:]
    return set().union(*(calls_in(line.strip()) for line in listing if line.strip()[:1] not in "#"))


def allowed_calls(unit):
    allowed = calls_in("@default")
    for key, _, value in (line.partition("=") for line in unit.splitlines()):
        if key == "SystemCallFilter":
            named = set().union(*map(calls_in, value.lstrip("~").split()))
            allowed = allowed - named if value.startswith("~") else allowed | named
    return allowed


rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
for call in allowed_calls(Path(sys.argv[1]).read_text()):
    with contextlib.suppress(RuntimeError, ValueError):  # It belongs to another architecture.
        rules.add_rule(seccomp.ALLOW, call)
ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # Ignored before Linux 6.3.
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
