"""SORT over every kind of source, with keys for its patterns to find."""
import itertools

from differential.family import arguments, avoid, normalise, seed
from differential.generator import REALS, WORDS

WEIGHTS = ["w_*", "w_*", "n_*", "h_*->n", "h_*->t", "h_*->", "h_*->none", "*", "list:*", "w_*\0x"]
PATTERNS = [*WEIGHTS, "#", "nosort", ""]
VALUE_COUNTS = {b"BY": 1, b"GET": 1, b"STORE": 1, b"LIMIT": 2}


def numbers(g):
    return [g.choice([g.randint(-300, 300), g.choice(REALS), g.random()]) for _ in range(g.choice([5, 60]))]


def texts(g):
    return [g.choice(["", "user:000", "p" * 120]) + str(g.word()) for _ in range(g.choice([5, 60]))]


def limit(g):
    return ["LIMIT", g.integer(), g.integer()]


def some_options(g, *more):
    options = [["GET", g.choice(PATTERNS)], ["GET", "#"], ["DESC"], ["ASC"], *more]
    return [word for option in g.sample(options, g.randint(0, 4)) for word in option]


@seed("generic")
def weighed_source(g, key):
    elements = g.choice([numbers(g), texts(g), g.choices(WORDS, k=9)])
    weights = [command for word in g.sample(WORDS, 7) for command in (
        ["MSET", f"w_{word}", g.word(), f"n_{word}", g.choice(REALS)],
        ["HSET", f"h_{word}", "n", g.randint(0, 3), "t", g.word()])]
    scored = [word for element in elements for word in (g.randint(0, 9), element)]
    # Any command may put a set under any key, so only here is it known that these sorts have an order.
    unsorted = ["SORT_RO", key, "BY", g.choice(["nosort", "#", ""]), *some_options(g, limit(g))]
    by_text = ["SORT_RO", key, "BY", g.choice(WEIGHTS), "ALPHA", *some_options(g)]
    as_list = [["RPUSH", key, *elements], unsorted, by_text]
    # Redis unpacks a sorted set to sort it, so it is made again.
    as_zset = [["ZADD", key, *scored], unsorted, ["DEL", key], ["ZADD", key, *scored]]
    return weights + g.choice([as_list, as_list, [["SADD", key, *elements]], as_zset])


@arguments("sort sort_ro")
def sorting(g):
    return [g.key(g.choice(["generic", "generic", "list"])),
            *some_options(g, ["BY", g.choice(PATTERNS)], ["ALPHA"], ["ALPHA"], limit(g), ["STORE", g.key("list")])]


def options_of(argv):
    """Each option's name, with every value that it was given."""
    options, words = {}, iter(argv[2:])
    for word in words:
        options.setdefault(word.upper(), []).extend(itertools.islice(words, VALUE_COUNTS.get(word.upper(), 0)))
    return options


def compares_up_to_nul(options):
    """So the empty text ties with a NUL, and a set gives the two in hash order."""
    return b"ALPHA" in options and b"STORE" not in options


@avoid("sort sort_ro")
def order_is_unspecified(argv):
    """That of a set left unsorted, and of ties in a text sort: Redis's partial sort is not stable, and it
    reads sets and sorted sets in hash order. A bare star tells tied texts apart, as the empty key may exist."""
    options = options_of(argv)
    weights = options.get(b"BY", [])
    if any(b"*" not in pattern for pattern in weights):
        return b"STORE" not in options
    if weights:
        return b"ALPHA" in options
    return compares_up_to_nul(options) and b"*" in options.get(b"GET", [])


@avoid("sort sort_ro")
def unpacks_a_key_of_the_sorted_set_family(argv):
    """Redis unpacks a sorted set to sort it, which shows in its encoding and in the sign of a zero score."""
    return argv[1].startswith(b"sorted-set:")


@avoid("zadd zincrby")
def gives_a_negative_zero_to_what_may_be_unpacked(argv):
    return b"-0" in argv[2:] and not argv[1].startswith(b"sorted-set:")


@normalise("sort sort_ro")
def tied_texts_are_alike(argv, reply):
    if not isinstance(reply, list) or not compares_up_to_nul(options_of(argv)):
        return reply
    return [b"" if text == b"\0" else text for text in reply]
