"""Commands on keys of any kind."""
from differential.family import argument, avoid, judge, normalise, seed, shape_only, unordered
from support.resp import Error

seed("generic")(lambda g, key: [["SET", key, g.word(), "PX", g.choice([1, 1000, 2499, 2500])]])
seed("generic")(lambda g, key: [["SET", key, "v" * g.choice([1, 2000])]])
seed("generic")(lambda g, key: [["RPUSH", key, *range(g.choice([1, 300]))]])
seed("generic")(lambda g, key: [["HSET", key, *range(g.choice([2, 1200]))]])
seed("generic")(lambda g, key: [["SADD", key, *range(g.choice([1, 600]))]])
seed("generic")(lambda g, key: [["ZADD", key, *range(g.choice([2, 400]))]])

normalise("keys")(unordered)
normalise("object|idletime")(shape_only)  # Redis's idle clock advances in the background.
normalise("object|refcount")(shape_only)  # Redis counts a transaction's arguments too.


@argument("keys scan", "pattern")
def odd_pattern(g):
    if g.chance(0.4):
        return g.pattern()
    pieces = ["*", "*", "*", "?", "[", "]", "^", "-", "\\", "g", "s", ":", "0", "2", "z", "[a-h]", "ring"]
    return "".join(g.choices(pieces, k=g.randint(1, 6)))


@argument("scan", "type")
def type_name(g):
    return g.choice(["string", "STRING", "list", "hash", "set", "zset", "stream", "none", ""])


@argument("scan", "cursor")
def cursor(g):
    return 0 if g.chance(0.7) else g.choice([g.integer(), "+0", "00", " 0", "0 ", 2**64 - 1, 2**64])


@avoid("pexpireat set msetex getex increx")
def last_millisecond(argv):
    """Gyre keeps the largest deadline to mean none, and stores the millisecond before it."""
    words = [word.upper() for word in argv]
    return (b"PEXPIREAT" in words or b"PXAT" in words) and b"%d" % (2**63 - 1) in words


@judge("scan")
def scan_lists_only_what_redis_would(argv, reply, redis):
    expected = redis(*argv)
    if isinstance(expected, Error) or isinstance(reply, Error):
        assert reply == expected
        return
    _, everything = redis("SCAN", 0, *argv[2:], "COUNT", 10**6)
    assert set(reply[1]) <= set(everything)
    if argv[1] == reply[0] == b"0":
        assert set(reply[1]) == set(everything)


@judge("randomkey")
def names_a_live_key(argv, reply, redis):
    if keys := len(argv) == 1 and redis("KEYS", "*"):
        assert reply in keys
    else:
        assert reply == redis(*argv)


@judge("dbsize")
def counts_every_live_key(argv, reply, redis):
    """It also counts expired keys until they are reclaimed, which a scan does for those that it passes."""
    if len(argv) == 1:
        assert reply >= len(redis("KEYS", "*"))
    else:
        assert reply == redis(*argv)


@normalise("object|encoding")
def one_name_for_strings_and_for_lists(argv, reply):
    """Redis's name for a string also tells of its past: "2" is "embstr" if INCRBYFLOAT wrote it, and a
    value stays "raw" under a shorter key. Gyre names what is there now, which a transcript checks.
    So it is with a short list that RESTORE built from an old payload, and with a sorted set that SORT
    may have unpacked."""
    if reply == b"quicklist" or (reply == b"skiplist" and not argv[2].startswith(b"sorted-set:")):
        return b"listpack"
    return b"string" if reply in (b"int", b"embstr", b"raw") else reply
