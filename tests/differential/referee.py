"""Plays an episode to two servers, whose clocks stand at the same time, and finds where they part."""
import collections
import io
import os

from differential.events import Witness
from differential.family import hook
from differential.generator import START_MS
from differential.keyspace import read_keyspace
from support.client import PATIENCE_S, Client
from support.notation import show, show_command
from support.resp import Error, Status, decode

REPLAY_CLOCK_MS = START_MS - 10**6


class Difference(Exception):
    def __init__(self, subject, detail):
        super().__init__(detail)
        self.subject = subject


def contrast(title, expected, found):
    start = max(len(os.path.commonprefix([expected, found])) - 150, 0)
    expected, found = ("..." * bool(start) + text[start:start + 500] for text in (expected, found))
    return f"{title[:400]}\n  Redis: {expected}\n  Gyre:  {found}"


def compare_keyspaces(subject, expected, found):
    for db, key in sorted({*expected, *found}):
        texts = [contents.get((db, key), "absent") for contents in (expected, found)]
        if texts[0] != texts[1]:
            raise Difference(f"{subject} {key.partition(b':')[0].decode('latin-1')[:20]}",
                             contrast(f"{subject}: {show(key)} in database {db}", *texts))


class Session(Client):
    """A connection on which a command that blocks times out at once."""

    def __init__(self, server, protocol):
        super().__init__(server.address)
        self.server = server
        self.id = self("CLIENT", "ID")
        self("HELLO", protocol)

    def read_unblocking(self):
        for _ in range(PATIENCE_S * 500):
            if self.has_input(0.002):
                break
            self.server.control("CLIENT", "UNBLOCK", self.id)
        return self.read()


class Referee:
    def __init__(self, gyre, redis, catalogue, replayer=None, encodings=False, events=False):
        """`replayer` is a second Redis, to which Gyre's journal is fed."""
        self.gyre, self.redis, self.replayer = gyre, redis, replayer
        self.catalogue, self.encodings = catalogue, encodings
        self.sent, self.accepted = collections.Counter(), collections.Counter()
        self.last_sent, self.saw_error = [], False
        self.witnesses = [Witness(redis), Witness(gyre)] if events else []
        for server in filter(None, (gyre, redis, replayer)):
            # When an expired key goes is otherwise a matter of timing.
            server.control("DEBUG", "SET-ACTIVE-EXPIRE", 0)
            # A random offset must not make a value of 512 MB.
            server.control("CONFIG", "SET", "proto-max-bulk-len", "2mb" if server is replayer else "1mb")

    def set_clocks(self, now_ms):
        self.gyre.set_clock(now_ms)
        self.redis.set_clock(now_ms)

    def normalised(self, argv, reply):
        normalise = hook("normalise", self.catalogue.of(argv))
        return reply if not normalise or isinstance(reply, Error) else normalise(argv, reply)

    def count(self, argv, reply):
        name = self.catalogue.of(argv).name
        self.sent[name] += 1
        self.accepted[name] += not isinstance(reply, Error)

    def compare(self, argv, expected, found):
        self.count(argv, found)
        self.saw_error |= isinstance(expected, Error)
        if show(expected) != show(found):
            texts = [show(self.normalised(argv, reply)) for reply in (expected, found)]
            if texts[0] != texts[1]:
                raise Difference(self.catalogue.of(argv).name, contrast(show_command(argv), *texts))

    def exchange(self, session, commands, pipelined):
        replies = []
        for batch in [commands] if pipelined else [[argv] for argv in commands]:
            self.last_sent = batch
            session.send_all(batch)
            may_block = any(self.catalogue.of(argv).may_block for argv in batch)
            replies += [session.read_unblocking() if may_block else session.read() for _ in batch]
        return replies

    def judge(self, argv, gyre, redis):
        command = self.catalogue.of(argv)
        [reply] = self.exchange(gyre, [argv], False)
        self.count(argv, reply)
        try:
            hook("judge", command)(argv, reply, redis)
        except AssertionError as error:
            raise Difference(command.name, f"{show_command(argv)}\n  Gyre: {show(reply)[:500]}\n  {error!r}")

    def play_step(self, step, gyre, redis):
        if step.commands and hook("judge", self.catalogue.of(step.commands[0])):
            for argv in step.commands:
                self.judge(argv, gyre, redis)
            return
        commands = wire_commands(step)
        replies = [self.exchange(session, commands, step.pipelined) for session in (redis, gyre)]
        queued = []
        for argv, expected, found in zip(commands, *replies):
            if argv == [b"EXEC"] and type(expected) is type(found) is list and len(expected) == len(found):
                for result in zip(queued, expected, found):
                    self.compare(*result)
            elif type(expected) is type(found) is Status and expected == found == "QUEUED":
                queued.append(argv)
            else:
                self.compare(argv, expected, found)

    def compare_events(self, step):
        """A judged command is not simply repeated on Redis, so there is nothing to compare."""
        heard = [witness.take(self.saw_error) for witness in self.witnesses]
        self.saw_error = False
        if not step or not step.commands or hook("judge", first := self.catalogue.of(step.commands[0])):
            return
        if any(argv[0].upper() in (b"SORT", b"SORT_RO") for argv in step.commands):
            heard = [[sorted(events), keys] for events, keys in heard]  # It finds a set's weights in hash order.
        if any(argv[0].upper() == b"BITFIELD" for argv in step.commands):
            heard = [events for events, _ in heard]  # Redis can grow the string, yet invalidate nothing.
        if heard and heard[0] != heard[1]:
            title = "events of " + " ; ".join(map(show_command, step.commands))
            raise Difference(f"events {first.name}", contrast(title, *map(show, heard)))

    def check_replay(self, contents, now_ms):
        """The replay runs at an earlier time, so nothing expires in it and a relative time shows."""
        journal = self.gyre.control("DEBUG", "JOURNAL", "TAKE")
        stream, commands = io.BytesIO(journal), []
        while stream.tell() < len(journal):
            commands.append(decode(stream))
        self.replayer.set_clock(REPLAY_CLOCK_MS)
        with Client(self.replayer.address) as client:
            client("FLUSHALL")
            replies = client.pipeline(commands)
        try:
            for argv, reply in zip(commands, replies):
                if any(isinstance(item, Error) for item in (reply if type(reply) is list else [reply])):
                    raise Difference("replay", f"replay: {show_command(argv)[:400]}\n  Redis: {show(reply)}")
            self.replayer.set_clock(now_ms)
            compare_keyspaces("replay", read_keyspace(self.replayer.control), contents)
        except Difference as difference:
            tail = "".join(f"\n  journal: {show_command(argv)[:200]}" for argv in commands[-12:])
            raise Difference(difference.subject, f"{difference}{tail}") from None

    def play(self, episode):
        """Returns the first Difference, if there is one."""
        now_ms = START_MS
        self.set_clocks(now_ms)
        for server in (self.gyre, self.redis):
            server.control("FLUSHALL")
        if self.replayer:
            assert self.gyre.control("DEBUG", "JOURNAL", "START") == "OK"
            self.gyre.control("DEBUG", "JOURNAL", "TAKE")
        try:
            with Session(self.gyre, episode.protocol) as gyre, Session(self.redis, episode.protocol) as redis:
                self.compare_events(None)
                for step in episode.steps:
                    if self.witnesses:
                        step.watch = None  # Gyre removes an expired key on WATCH, and Redis later.
                    if step.pause_ms:
                        self.set_clocks(now_ms := now_ms + step.pause_ms)
                    self.play_step(step, gyre, redis)
                    self.compare_events(step)
            compare_keyspaces("keyspace", read_keyspace(self.redis.control, self.encodings),
                              contents := read_keyspace(self.gyre.control, self.encodings))
            if self.replayer:
                self.check_replay(read_keyspace(self.gyre.control) if self.encodings else contents, now_ms)
        except Difference as difference:
            return difference
        return None


def wire_commands(step):
    commands = [[b"MULTI"], *step.commands, [step.transaction]] if step.transaction else step.commands
    return commands + [[b"WATCH", step.watch]] if step.watch is not None else commands
