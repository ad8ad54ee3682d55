"""A disk that can fail, and from whose record the outcome of a power cut at any moment can be built."""
import contextlib
import mmap
import os
import struct
from pathlib import Path

from support.server import preloadable

WRITE, SYNC, NAME = 1, 2, 4
ANY = WRITE | SYNC | NAME
FOR_EVER = 1 << 40
SECTOR = 512


class Node:
    """What is safe, and the changes since, each with its place in the record."""

    def __init__(self):
        self.safe = self.empty()
        self.changes = []

    def take_changes(self, before):
        taken = [change for at, change in self.changes if at < before]
        del self.changes[:len(taken)]
        return taken

    def sync(self, began):
        for change in self.take_changes(began):
            self.apply(self.safe, *change)

    def latest(self):
        state = self.safe.copy()
        for _, change in self.changes:
            self.apply(state, *change)
        return state


class File(Node):
    empty = bytearray

    @staticmethod
    def apply(content, offset, data):
        """No data means that the file is cut there."""
        content.extend(bytes(max(offset - len(content), 0)))
        content[offset:len(content) if data is None else offset + len(data)] = data or b""

    def fail_sync(self, began):
        """As in Linux, the pages are given up, and no later sync writes them."""
        self.take_changes(began)

    def survive(self, path, dice, luck):
        """Any sector may have reached the disk or not, and the length may be anything in between."""
        latest = self.latest()
        low, high = sorted([len(self.safe), len(latest)])
        content = bytearray(self.safe).ljust(high, b"\0")
        for at in range(0, len(latest), SECTOR) if self.changes else []:
            if dice.random() < luck:
                self.apply(content, at, latest[at:at + SECTOR])
        lengths = [len(self.safe), len(latest), len(latest)] + [dice.randint(low, high)] * (high == len(latest))
        path.write_bytes(content[:dice.choice(lengths)])


class Directory(Node):
    empty = dict

    @staticmethod
    def apply(entries, old_name, new_name, node):
        entries.pop(old_name, None)
        if new_name:
            entries[new_name] = node

    def fail_sync(self, began):
        pass

    def survive(self, path, dice, luck):
        """Each change of a name may have reached the disk or not, whatever its order."""
        entries = dict(self.safe)
        for _, change in self.changes:
            if dice.random() < luck:
                self.apply(entries, *change)
        path.mkdir(exist_ok=True)
        for name, node in entries.items():
            node.survive(path / name, dice, luck)


class Replay:
    def __init__(self, root_inode):
        self.root = Directory()
        self.nodes = {root_inode: self.root}
        self.notes = []

    def play(self, at, event, words, data):
        if event == "note":
            self.notes.append(data.decode())
            return
        node = self.nodes[int(words[0])]
        if event in ("create", "mkdir"):
            child = self.nodes[int(words[2])] = File() if event == "create" else Directory()
            node.changes.append((at, (None, words[1], child)))
        elif event == "rename":
            node.changes.append((at, (words[1], words[2], node.latest()[words[1]])))
        elif event == "unlink":
            node.changes.append((at, (words[1], None, None)))
        elif event in ("write", "truncate"):
            node.changes.append((at, (int(words[1]), data if event == "write" else None)))
        else:
            {"sync": node.sync, "failed_sync": node.fail_sync}[event](int(words[1]))

    def cut_power(self, directory, dice):
        self.root.survive(directory, dice, dice.choice([0, 0.5, 0.5, 0.9, 1]))


class Disk:
    """Goes under a server that has not started yet, and stays there across its restarts."""

    def __init__(self, server):
        self.trace, faults = (server.directory / name for name in ("trace", "faults"))
        self.trace.touch()
        faults.write_bytes(bytes(48))
        with open(faults, "r+b") as file:
            self.faults = mmap.mmap(file.fileno(), 0)
        self.root_inode = server.directory.stat().st_ino
        server.argv += ["--io-backend", "epoll"]
        server.environment.update(LD_PRELOAD=str(preloadable(Path(__file__).with_name("faulty_disk.c"))),
                                  DISK_TRACE=str(self.trace), DISK_FAULTS=str(faults),
                                  ASAN_OPTIONS="verify_asan_link_order=0")

    def fail(self, kinds, after=0, count=FOR_EVER, kill=False):
        self.faults[:40] = struct.pack("5q", 0, after, after + count, kinds, kill)

    def mend(self):
        self.faults[24:32] = bytes(8)

    @contextlib.contextmanager
    def stalled(self):
        """No sync ends meanwhile, and so no snapshot or rewrite."""
        self.faults[40] = 1
        try:
            yield
        finally:
            self.faults[40] = 0

    def has_failed(self):
        steps, first = struct.unpack_from("2q", self.faults)
        return steps > first

    def note(self, text):
        """Puts something that the test has seen into the record."""
        fd = os.open(self.trace, os.O_WRONLY | os.O_APPEND)
        os.write(fd, f"{len(text)} note\n{text}".encode())
        os.close(fd)

    def events(self):
        events = []
        with open(self.trace, "rb") as trace:
            while (at := trace.tell(), line := trace.readline())[1].endswith(b"\n"):
                length, event, *words = line.decode().split()
                events.append((at, event, words, trace.read(int(length))))
        return events

    def moments(self, dice, count):
        """Yields the Replay at the end and at `count` moments before it, most of them next to a change of names."""
        events = self.events()
        naming = [i for i, event in enumerate(events) if event[1] in ("create", "mkdir", "rename", "unlink")]
        near = {i + step for i in naming for step in range(4) if i + step < len(events)}
        chosen = {*dice.sample(sorted(near), min(len(near), count * 2 // 3)), len(events) - 1,
                  *dice.sample(range(len(events)), min(len(events), count - count * 2 // 3))}
        replay = Replay(self.root_inode)
        for i, event in enumerate(events):
            replay.play(*event)
            if i in chosen:
                yield replay
