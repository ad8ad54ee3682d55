"""Search.

The corpus is WordNet's 117,659 definitions. The long documents are 1,000 runs of 200 of them, about 15 KB each, and
the Chinese ones are the lines of Debian's fortunes-zh. The peer is Debian's RediSearch 1.2, which predates indexing by
prefix, so it gets each document with FT.ADD. It runs without its thread pool, which costs it the least CPU."""
import collections
import functools
import random
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable

from harness import Case, Custom, Peer, Sample, Server, Trial
from harness.machine import ROOT, Failure
from harness.server import Product, Role
from support.client import Client  # type: ignore[import]
from support.resp import Error  # type: ignore[import]

PIPELINE = 32
Command = list[object]
Documents = list[dict[str, str]]


@dataclass(frozen=True)
class Corpus:
    name: str  # Of its index, and the prefix of its keys.
    documents: Callable[[], Documents]
    schema: str = "title TEXT WEIGHT 5 SORTABLE body TEXT kind TAG SORTABLE links NUMERIC SORTABLE"
    language: str = "english"


def set_up(command: str) -> str:
    return subprocess.run(["bash", "-c", f"source tools/setup.sh && {command}"], cwd=ROOT, check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


@functools.cache
def redisearch() -> Product:
    folder = set_up('need_unpacked redis-redisearch && echo "$GYRE_CACHE/redis-redisearch"')
    module = f"{folder}/usr/lib/redis/modules/redisearch.so"
    return Product("RediSearch 1.2", Role.PEER, Path(set_up("debian_redis")),
                   ("--latency-tracking", "no", "--loadmodule", module, "SAFEMODE"))


@functools.cache
def definitions() -> Documents:
    set_up("need_packages wordnet-base")
    documents = []
    for path in sorted(Path("/usr/share/wordnet").glob("data.*")):
        for line in path.read_text().splitlines():
            if line.startswith(" "):
                continue
            head, _, definition = line.partition(" | ")
            _, category, _, count, *rest = head.split()
            end = 2 * int(count, 16)
            documents.append({"title": ", ".join(rest[:end:2]).replace("_", " "), "body": definition.strip(),
                              "kind": f"k{category}", "links": str(int(rest[end]))})
    return documents


@functools.cache
def chapters() -> Documents:
    starts = range(0, len(definitions()) - 200, 117)[:1000]
    return [{**definitions()[at], "body": ". ".join(each["body"] for each in definitions()[at:at + 200])}
            for at in starts]


@functools.cache
def chinese_lines() -> Documents:
    set_up("need_packages fortunes-zh")
    text = re.sub("\x1b.*?m", "", Path("/usr/share/games/fortunes/chinese").read_text())
    return [{"body": line.strip()} for line in text.splitlines() if re.search("[一-鿿]{4}", line)]


SHORT = Corpus("short", definitions)
LONG = Corpus("long", chapters)
CHINESE = Corpus("chinese", chinese_lines, "body TEXT", "chinese")


def words_of(document: dict[str, str]) -> list[str]:
    return re.findall("[a-z]+", document["body"].lower())


@functools.cache
def vocabulary() -> list[str]:
    """Commonest first, and no stop words."""
    counts = collections.Counter(word for document in definitions() for word in words_of(document) if len(word) > 3)
    for word in "into such that their then there these they this will with".split():
        del counts[word]
    return [word for word, _ in counts.most_common()]


@functools.cache
def word_pairs() -> list[tuple[str, str]]:
    known = set(vocabulary())
    return [pair for words in map(words_of, definitions()[::20]) for pair in zip(words, words[1:])
            if known.issuperset(pair) and pair[0] != pair[1]]


def cpu_seconds_for(server: Server, batches: Iterable[list[Command]]) -> tuple[int, float]:
    count = 0
    with Client(("127.0.0.1", server.port)) as client:
        before = server.cpu_seconds()
        for batch in batches:
            count += len(batch)
            for reply in client.pipeline(batch):
                if isinstance(reply, Error):
                    raise Failure(reply)
        return count, server.cpu_seconds() - before


def write_corpus(server: Server, corpus: Corpus = SHORT, shift: int = 0) -> float:
    """Documents per CPU-second. With a shift, each key gets another's text."""
    documents, is_peer = corpus.documents(), server.product.role is Role.PEER

    def command(i: int) -> Command:
        key, fields = f"{corpus.name}:{i}", [word for pair in documents[i - shift].items() for word in pair]
        if is_peer:
            return ["FT.ADD", corpus.name, key, 1, *["REPLACE"] * bool(shift), "LANGUAGE", corpus.language,
                    "FIELDS", *fields]
        return ["HSET", key, *fields]

    if not shift:
        options = [] if is_peer else ["PREFIX", "1", f"{corpus.name}:", "LANGUAGE", corpus.language]
        server.command("FT.CREATE", corpus.name, *options, "SCHEMA", *corpus.schema.split())
    numbers = range(len(documents))
    count, spent = cpu_seconds_for(server, ([*map(command, numbers[at:at + 256])] for at in numbers[::256]))
    return count / spent


def indexing(name: str, corpus: Corpus) -> Case:
    def measure(trial: Trial) -> Sample:
        with trial.profiled():
            return Sample(write_corpus(trial.server, corpus))
    return Custom(name, measure, unit="documents/CPU-s", more_is_better=True, own_peer=redisearch)


def rewriting(trial: Trial) -> Sample:
    write_corpus(trial.server)
    with trial.profiled():
        return Sample(write_corpus(trial.server, shift=1))


def deleting(trial: Trial) -> Sample:
    """Nineteen in twenty, oldest first. The work that a server does in the next second counts too."""
    server = trial.server
    write_corpus(server)
    keys = [f"{SHORT.name}:{i}" for i in range(len(definitions()) * 19 // 20)]
    commands: list[Command] = [["FT.DEL", SHORT.name, key, "DD"] if server.product.role is Role.PEER else ["DEL", key]
                               for key in keys]
    with trial.profiled():
        before = server.cpu_seconds()
        cpu_seconds_for(server, (commands[at:at + 256] for at in range(0, len(commands), 256)))
        time.sleep(1)
        return Sample(len(keys) / (server.cpu_seconds() - before))


def memory(trial: Trial) -> Sample:
    before = trial.server.resident_bytes()
    write_corpus(trial.server)
    trial.server.command("FT.SEARCH", SHORT.name, "ab* | @links:[9 9]")  # What Gyre sorts on demand counts too.
    return Sample((trial.server.resident_bytes() - before) / len(definitions()))


@dataclass(frozen=True)
class Query(Case):
    draw: Callable[[random.Random], str]
    options: str = ""
    command: str = "FT.SEARCH"
    corpus: Corpus = SHORT

    def measure(self, trial: Trial) -> Sample:
        pick = random.Random(trial.seed)

        def batches(seconds: float) -> Iterable[list[Command]]:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                yield [[self.command, self.corpus.name, self.draw(pick), *self.options.split()]
                       for _ in range(PIPELINE)]

        if not trial.server.command("EXISTS", f"{self.corpus.name}:0"):
            write_corpus(trial.server, self.corpus)
        self.draw(pick)  # Whatever it has to prepare is not timed.
        cpu_seconds_for(trial.server, batches(trial.seconds / 4))
        with trial.profiled():
            count, spent = cpu_seconds_for(trial.server, batches(trial.seconds))
        return Sample(count / spent)


def common(pick: random.Random) -> str:
    return pick.choice(vocabulary()[:100])


def ordinary(pick: random.Random) -> str:
    return pick.choice(vocabulary()[100:5000])


def phrase(pick: random.Random) -> str:
    return '"%s %s"' % pick.choice(word_pairs())


def common_phrase(pick: random.Random) -> str:
    return '"%s %s"' % tuple(pick.sample(vocabulary()[:20], 2))


def chinese_word(pick: random.Random) -> str:
    return str(pick.choice(re.findall("[一-鿿]{2}", pick.choice(chinese_lines())["body"])))


def query(name: str, draw: Callable[[random.Random], str], options: str = "", command: str = "FT.SEARCH",
          corpus: Corpus = SHORT) -> Case:
    return Query(name, draw, options, command, corpus, own_peer=redisearch)


CASES: list[Case] = [
    indexing("indexing", SHORT),
    indexing("indexing long documents", LONG),
    indexing("indexing Chinese", CHINESE),
    Custom("rewriting every document", rewriting, unit="documents/CPU-s", more_is_better=True, own_peer=redisearch,
           rounds=1),
    Custom("deleting most documents", deleting, unit="documents/CPU-s", more_is_better=True, own_peer=redisearch,
           rounds=1),
    Custom("hashes and index", memory, unit="bytes/document", target=Peer(1), own_peer=redisearch, rounds=1),
    query("a rare word", lambda pick: pick.choice(vocabulary()[20_000:])),
    query("an ordinary word", ordinary),
    query("a common word", common),
    query("a common and an ordinary word", lambda pick: f"{common(pick)} {ordinary(pick)}"),
    query("any of three words", lambda pick: "|".join(ordinary(pick) for _ in range(3))),
    query("one word without another", lambda pick: f"{ordinary(pick)} -{common(pick)}"),
    query("a phrase", phrase),
    query("a prefix", lambda pick: ordinary(pick)[:4] + "*"),
    query("a fuzzy word", lambda pick: f"%{ordinary(pick)}%"),
    query("a tag", lambda pick: f"@kind:{{k{pick.randrange(45):02}}}"),
    query("a range", lambda pick: "@links:[{0} {0}]".format(pick.randrange(5, 30))),
    query("a word, sorted by a number", common, "SORTBY links DESC"),
    query("a word, sorted by a text", common, "SORTBY title"),
    query("a word, highlighted", ordinary, "HIGHLIGHT"),
    query("a word, grouped", common, "GROUPBY 1 @kind REDUCE AVG 1 @links AS mean SORTBY 2 @mean DESC MAX 10",
          "FT.AGGREGATE"),
    query("a word, the hundredth page", common, "LIMIT 1000 10"),
    query("a word in long documents", ordinary, "RETURN 1 title", corpus=LONG),
    query("a phrase in long documents", phrase, "RETURN 1 title", corpus=LONG),
    query("a phrase of very common words in long documents", common_phrase, "RETURN 1 title", corpus=LONG),
    query("two words near each other in long documents", lambda pick: phrase(pick).strip('"'),
          "SLOP 3 RETURN 1 title", corpus=LONG),
    query("two common words near each other in long documents", lambda pick: f"{common(pick)} {common(pick)}",
          "SLOP 3 RETURN 1 title", corpus=LONG),
    query("a word in long documents, highlighted", ordinary, "HIGHLIGHT", corpus=LONG),
    query("a Chinese word", chinese_word, "LANGUAGE chinese", corpus=CHINESE),
]
