"""A whole run of the differential test."""
import contextlib

from differential.catalogue import Catalogue
from differential.events import NOT_COMPARABLE
from differential.family import hook, load_families
from differential.generator import Generator
from differential.referee import Referee, contrast
from differential.shrink import describe, shrink
from support.notation import show, show_command
from support.server import Redis

EPISODE_LENGTH = 200
FAILURES_MAX = 5
ATTEMPTS_MAX = 10  # Episodes of one command alone, in which it must be accepted at least once.
INFO_FIELDS = ["name", "arity", "flags", "first key", "last key", "step", "categories", "tips", "key specs"]


def is_selected(command, selection):
    return not selection or {command.name, command.name.partition("|")[0], "@" + command.group} & selection


def without_notes(specs):
    """Notes are prose, which Gyre does not share with Redis."""
    return [spec[2:] if spec[0] == b"notes" else spec for spec in specs]


def compare_declarations(ours, theirs, selection=frozenset()):
    problems = []
    for name, command in ours.items():
        if name in theirs and is_selected(command, selection):
            for title, expected, found in zip(INFO_FIELDS, theirs[name].info, command.info):
                if title == "key specs":
                    expected, found = without_notes(expected), without_notes(found)
                if show(expected) != show(found):
                    problems.append(contrast(f"COMMAND INFO {name}: {title}", show(expected), show(found)))
    return problems


class Campaign(contextlib.ExitStack):
    """`selection` holds command names and "@group"s; empty means all."""

    def __init__(self, subject, selection=frozenset(), replay=True, encodings=False, events=False):
        super().__init__()
        load_families()
        with contextlib.ExitStack() as servers:
            gyre = servers.enter_context(subject)
            redis = servers.enter_context(Redis("--client-output-buffer-limit", "normal 256mb 0 0"))
            replayer = servers.enter_context(Redis()) if replay else None
            self.ours, self.theirs = Catalogue(gyre.control), Catalogue(redis.control)
            self.referee = Referee(gyre, redis, self.ours, replayer, encodings, events)
            self.push(servers.pop_all())
        chosen = [command for command in self.ours.values() if is_selected(command, selection)
                  and not command.is_container and not self.why_excluded(command)]
        hidden = NOT_COMPARABLE if events else set()
        chosen = [command for command in chosen if command.name not in hidden]
        self.commands = [command for command in chosen if command.name in self.theirs]
        self.skipped = [command.name for command in chosen if command.name not in self.theirs]
        self.shared = (self.ours.keys() & self.theirs.keys()) - hidden

    @staticmethod
    def why_excluded(command):
        return "help texts are Gyre's own" if command.name.endswith("|help") else hook("exclude", command)

    def play(self, generator, seed, count, shrinking):
        """Sends about `count` commands, and yields a report for each kind of difference."""
        seen = set()
        for episode_seed in range(seed, seed + max(count // EPISODE_LENGTH, 1)):
            episode = generator.episode(episode_seed, EPISODE_LENGTH)
            try:
                difference = self.referee.play(episode)
            except (EOFError, OSError) as error:
                last = "\n".join(f"> {show_command(argv)[:600]}" for argv in self.referee.last_sent)
                yield f"seed {episode_seed}: a server hung or hung up ({error!r}) after\n{last}"
                return
            if difference and difference.subject not in seen:
                seen.add(difference.subject)
                if shrinking:
                    episode, difference = shrink(episode, difference, self.referee.play)
                yield f"seed {episode_seed}:\n{describe(episode) if shrinking else '...'}\n{difference}"
                if len(seen) == FAILURES_MAX:
                    return

    def run(self, seed, count, shrinking=True):
        """The same, but no command may pass by never being accepted: those get a run of their own."""
        failed = False
        for report in self.play(Generator(self.ours, self.commands, self.shared), seed, count, shrinking):
            failed = True
            yield report
        for command in [] if failed else self.commands:
            for attempt in range(seed, seed + ATTEMPTS_MAX):
                if not self.referee.accepted[command.name]:
                    yield from self.play(Generator(self.ours, [command], self.shared), attempt, 1, shrinking)
            if not self.referee.accepted[command.name]:
                yield f"{command.name} got only errors in {self.referee.sent[command.name]} calls"
