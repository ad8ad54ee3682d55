"""Seeded random rule sets must read back the same from both servers, and allow the same commands."""
import hashlib
import random

import pytest

from differential.catalogue import Catalogue
from differential.family import load_families
from differential.generator import Dice
from support.resp import Error
from support.server import Gyre, Redis, redis_is_current

PLAIN_RULES = """on off nopass resetpass allkeys resetkeys allchannels resetchannels allcommands nocommands +@all
    -@all +@ALL ~* &* reset clearselectors sanitize-payload skip-sanitize-payload >a >b <a""".split()
BAD_RULES = """what + -@nothing +nothing %X~a %RR~a %~a +config|nothing +config|get|x +get| -select|1 (+get ) #12
    (on)""".split()
HASH = hashlib.sha256(b"b").hexdigest()


@pytest.fixture(scope="module")
def servers():
    if not redis_is_current():
        pytest.skip("needs Redis 8.8")
    load_families()
    with Gyre() as gyre, Redis() as redis:
        yield gyre.control, redis.control


def shared_commands(gyre, redis):
    theirs = Catalogue(redis)
    return [command for command in Catalogue(gyre).values() if command.name in theirs]


def text(word):
    return word.decode("latin-1") if isinstance(word, bytes) else str(word)


class Rules:
    """Rules about the commands and the words of some calls, so that they matter to those calls."""

    def __init__(self, rng, categories, calls):
        self.rng, self.categories, self.calls = rng, categories, calls

    def pattern(self):
        word = text(self.rng.choice(self.rng.choice(self.calls)[1]))
        word = "".join(letter for letter in word[:20] if letter.isascii() and (letter.isalnum() or letter == ":"))
        return self.rng.choice([word, word + "*", word[:1] + "*", word[:-1] + "?", "*" + word[-1:], "[a-m]*"]) or "x"

    def permission(self):
        pick = self.rng.choice
        name = pick(self.calls)[0].name
        return pick([
            pick(["~", "~", "%R~", "%W~", "%rw~"]) + self.pattern().replace("*", "**", self.rng.random() < 0.1),
            pick(["%R~", "%W~", "&"]) + self.pattern(),
            pick("++-") + "@" + pick(self.categories),
            pick("++-") + pick([name, name.upper(), name.split("|")[0]]),
            pick(["+@all", "+select|1", f"+{name}|{self.pattern()}"]),
        ])

    def rule(self):
        chance = self.rng.random()
        if chance < 0.02:
            return [self.rng.choice(BAD_RULES)]
        if chance < 0.15:
            return [self.rng.choice([*PLAIN_RULES, "#" + HASH, "!" + HASH])]
        if chance < 0.3:
            selector = "(" + " ".join(self.permission() for _ in range(self.rng.randrange(5))) + ")"
            return self.rng.choice([[selector], selector.split()])
        return [self.permission()]


def comparable(reply):
    """Gyre does not repeat a rule that may hold a password, and spells out a "~*" that is not allkeys."""
    if isinstance(reply, Error):
        head, quote, rest = reply.partition("'")
        return head + rest.rpartition("': ")[2] if quote and rest[:1] in "<!#" else reply
    if isinstance(reply, list):
        return [comparable(item) for item in reply]
    return reply.replace(b"%RW~*", b"~*") if isinstance(reply, bytes) else reply


def test_categories_hold_the_same_commands(servers):
    gyre, redis = servers
    shared = {command.name.encode() for command in shared_commands(gyre, redis)}
    for category in redis("ACL", "CAT"):
        assert set(gyre("ACL", "CAT", category)) & shared == set(redis("ACL", "CAT", category)) & shared


def test_every_command_of_redis_may_be_denied_by_name(servers):
    gyre, redis = servers
    names = [name for name in redis("COMMAND", "LIST") if not name.startswith((b"ar", b"V", b"v"))]
    replies = gyre.pipeline(["ACL", "SETUSER", "named", "reset", b"-" + name] for name in names)
    gyre("ACL", "DELUSER", "named")
    assert [name for name, reply in zip(names, replies) if reply != "OK"] == []


def test_random_rules_match_redis(servers, effort):
    gyre, redis = servers
    commands = shared_commands(gyre, redis)
    categories = [name.decode() for name in redis("ACL", "CAT")]
    outcomes = set()
    for seed in range(int(250 * effort)):
        rng, dice = random.Random(seed), Dice(seed, ["string", "list"])
        calls = []
        for dice.command in rng.choices(commands, k=12):
            calls.append((dice.command, [*dice.command.words, *dice.documented()]))
        # Redis finds keys even in some calls that both servers would refuse as malformed.
        keys = gyre.pipeline(["COMMAND", "GETKEYS", *argv] for _, argv in calls)
        calls = [call for call, found in zip(calls, keys) if "Invalid arguments" not in str(found)]
        rules = Rules(rng, categories, calls)
        script = [["HELLO", rng.choice([2, 3])], ["ACL", "DELUSER", "u"],
                  ["CONFIG", "SET", "acl-pubsub-default", rng.choice(["allchannels", "resetchannels"])]]
        for _ in range(4):
            script += [["ACL", "SETUSER", "u", *(word for _ in range(4) for word in rules.rule())],
                       ["ACL", "GETUSER", "u"], ["ACL", "LIST"]]
            script += [["ACL", "DRYRUN", "u", *argv] for _, argv in calls]
        for argv, expected, found in list(zip(script, redis.pipeline(script), gyre.pipeline(script)))[1:]:
            assert comparable(found) == comparable(expected), (seed, argv, redis("ACL", "LIST"))
            if argv[1] == "DRYRUN":
                outcomes.add(text(expected).split()[-1])
    assert {"OK", "command", "key", "channel"} <= outcomes
