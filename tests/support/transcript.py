"""Plays a transcript against a server. The format is in tests/README.md."""
import re

from support.client import eventually
from support.notation import matches, parse_command, parse_reply, show
from support.resp import Error
from support.server import Redis

PROMPT = re.compile(r"(\w*)([<>])(?: (.*))?")


def server_flags(path):
    lines = re.findall(r"^@server (.*)", path.read_text(), re.MULTILINE)
    return [word.decode() for line in lines for word in parse_command(line)]


class Player:
    def __init__(self, server):
        self.server = server
        self.connections = {}
        self.name = ""  # Of the connection that the last prompt named.
        self.unsent = []
        self.blocked = set()
        self.skipping = False
        self.mismatches = []

    @property
    def client(self):
        if self.name not in self.connections:
            self.connections[self.name] = self.server.connect()
        return self.connections[self.name]

    def flush(self):
        if self.unsent:
            self.client.send_all(self.unsent)
            self.unsent = []

    def await_blocked(self):
        eventually(lambda: int(self.server.control.info("clients")["blocked_clients"]) == len(self.blocked)
                   or any(self.connections[name].has_input() for name in self.blocked))

    def direct(self, directive, rest):
        if directive == "clock":
            self.server.set_clock(int(rest))
        elif directive == "repeat":
            times, template = rest.split(" ", 1)
            commands = (parse_command(template.replace("{i}", str(i))) for i in range(int(times)))
            errors = [reply for reply in self.client.pipeline(commands) if isinstance(reply, Error)]
            assert not errors, errors[0]
        elif directive == "close":
            self.connections.pop(rest).close()
            if rest in self.blocked:
                self.blocked.remove(rest)
                self.await_blocked()
        elif directive == "differs":
            self.skipping = isinstance(self.server, Redis)
        elif directive != "server":
            raise ValueError(f"there is no @{directive}")

    def receive(self, expected, text):
        """Returns what arrived if it is not what `text` describes."""
        if text == "(blocked)":
            self.blocked.add(self.name)
            self.await_blocked()
            return show(self.client.read()) if self.client.has_input() else None
        self.blocked.discard(self.name)
        if text == "(closed)":
            rest = self.client.read_to_end()
            del self.connections[self.name]
            return repr(rest) if rest else None
        reply = self.client.read()
        return None if matches(expected, reply) else show(reply)

    def expect(self, text, lines):
        expected = None
        while text not in ("(blocked)", "(closed)"):
            try:
                expected = parse_reply(text)
                break
            except StopIteration:
                text += " " + next(lines)[1]
        found = self.receive(expected, text)
        return found and f"expected {text[:2000]}\n  received {found[:2000]}"

    def play_line(self, line, lines):
        if prompt := PROMPT.fullmatch(line):
            if prompt[1] != self.name:
                self.flush()
            self.name = prompt[1]
            if prompt[2] == ">":
                self.unsent.append(parse_command(prompt[3]))
            return self.play_line(prompt[3], lines) if prompt[2] == "<" and prompt[3] else None
        self.flush()
        if line.startswith("@"):
            return self.direct(*line[1:].partition(" ")[::2])
        return self.expect(line, lines)

    def play(self, path):
        lines = enumerate(map(str.strip, path.read_text().split("\n")), 1)
        command = ""
        for number, line in lines:
            self.skipping &= line != ""
            if self.skipping or not line or re.match(r"#(?![tf]$)", line):
                continue
            command = line if PROMPT.fullmatch(line) else command
            try:
                if mismatch := self.play_line(line, lines):
                    self.mismatches.append(f"{path}:{number}: {command[:200]}\n  {mismatch}")
            except (AssertionError, EOFError, OSError, ValueError, StopIteration) as error:
                self.mismatches.append(f"{path}:{number}: {command[:200]}\n  {error!r}")
                return self.mismatches
        for name, client in self.connections.items():
            if self.unsent or client.has_input():
                self.mismatches.append(f"{path}: ends before the last reply on connection '{name}'")
        return self.mismatches
