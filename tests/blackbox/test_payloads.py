"""DUMP and RESTORE between Gyre and the servers that people move from and back to."""
import random
import struct

import pytest

from differential.keyspace import READERS
from support import rdb
from support.resp import Error, as_dict, pairs
from support.server import DEBIAN_REDIS, REDIS, VALKEY, Gyre, Redis, redis_is_current

NUMBERS = [sign * 2**bits + step for bits in (0, 7, 12, 15, 23, 31, 62) for sign in (1, -1) for step in (-1, 0)]
SHORT = [*dict.fromkeys(NUMBERS), "", "007", "-0", "1.5", "a", b"\xc1\x00\xff", "z" * 63]
NOISE = random.Random(1).randbytes(70000)
LONG = [NOISE[:size] for size in (64, 125, 126, 4095, 4096, 16377, 16379, 70000)] + ["ab" * 50, "c" * 90000]
MANY = [f"member:{i}" for i in range(3000)]
SCORES = ["-inf", "inf", 0, 1, -7, 0.1, 1e300, 2**53]


def fields(words):
    return [word for name in words for word in (name, name)]


def scored(members):
    return [word for i, member in enumerate(members) for word in (SCORES[i % len(SCORES)], member)]


ENTRIES = [["XADD", "k", f"{i // 3 * 5000 + 1}-{9 - i // 3 % 9 + i % 3}", f"f{i % 7 // 6}", i] for i in range(350)]
READ = [*ENTRIES, ["XGROUP", "CREATE", "k", "g", 0], ["XGROUP", "CREATE", "k", "idle", "$"],
        ["XREADGROUP", "GROUP", "g", "ann", "COUNT", 5, "STREAMS", "k", ">"],
        ["XREADGROUP", "GROUP", "g", "bob", "COUNT", 2, "STREAMS", "k", ">"]]
DEADLINES = ["HPEXPIREAT", "k", rdb.SOON_MS, "FIELDS", 2, "a", "1.5"]
PLAIN = [
    *([["SET", "k", word]] for word in SHORT + LONG),
    *([[command, "k", *shape(words)]] for words in (NUMBERS, SHORT, LONG, MANY, range(600))
      for command, shape in [("RPUSH", list), ("SADD", list), ("HSET", fields), ("ZADD", scored)]),
    [["XADD", "k", "1-1", *fields(SHORT)], *(["XADD", "k", "1-*", "f", word] for word in LONG)],
    [["XADD", "k", "1-1", "f", "v"], ["XDEL", "k", "1-1"]],
    [*READ, ["XDEL", "k", "1-10"], ["XTRIM", "k", "MAXLEN", 340]],
]
# Redis 7.0 spells the size of this element in a way of its own, and reads no other.
DISPUTED = [["XADD", "k", "1-1", "f", NOISE[:16378], "g", 1]]
# Each with the version that it needs.
NEWER = [
    (11, [*READ, ["XGROUP", "CREATECONSUMER", "k", "g", "never active"]]),
    (12, [["HSET", "k", *fields(SHORT)], DEADLINES]),
    (12, [["HSET", "k", *fields(SHORT + MANY)], DEADLINES, ["HPEXPIREAT", "k", rdb.SOON_MS + 9, "FIELDS", 1, "007"]]),
    (13, [["XADD", "k", "1-1", "f", "v"], ["XCFGSET", "k", "IDMP-DURATION", 5000]]),
    (13, [["XADD", "k", "IDMP", producer, i % 3, "*", "f", i] for producer in "pq" for i in range(4)]),
    (14, [*READ, ["XNACK", "k", "g", "FAIL", "IDS", 2, "1-11", "1-9"], ["XNACK", "k", "g", "FATAL", "IDS", 1, "1-10"]]),
]


@pytest.fixture(scope="module")
def gyre():
    with Gyre() as server:
        yield server


@pytest.fixture(scope="module", params=["redis", "valkey", "debian"])
def peer(request):
    """A connection, with `newest`: the last of Gyre's versions that the server reads."""
    binary, newest = {"redis": (REDIS, 14), "valkey": (VALKEY, 11), "debian": (DEBIAN_REDIS, 10)}[request.param]
    if binary == REDIS and not redis_is_current():
        pytest.skip("needs Redis 8.8")
    if not binary.exists():
        pytest.skip(f"needs {binary}")
    with Redis("--sanitize-dump-payload", "yes", binary=binary) as server:
        server.control.name, server.control.newest = request.param, newest
        yield server.control


def build(client, commands):
    """False if the server lacks a command."""
    return not any(isinstance(reply, Error) for reply in client.pipeline([["DEL", "k"], *commands]))


def contents(client, in_full=False):
    kind = client("TYPE", "k")
    if kind == "stream" and in_full:
        report = as_dict(client("XINFO", "STREAM", "k", "FULL", "COUNT", 0))
        return {name: value for name, value in report.items() if name != "radix-tree-nodes"}
    if kind == "zset":  # Redis 7 prints more digits.
        return [(member, float(score)) for member, score in pairs(READERS[kind](client, "k"))]
    return kind, READERS[kind](client, "k")


def carry(source, target, in_full=False):
    assert target("RESTORE", "k", 0, source("DUMP", "k"), "REPLACE") == "OK"
    assert contents(target, in_full) == contents(source, in_full)


def version_of(client):
    return struct.unpack("<H", client("DUMP", "k")[-10:-8])[0]


def test_peers_restore_what_gyre_dumps(gyre, peer):
    gyre.set_clock(rdb.SOON_MS - 1000)
    for version, commands in [(10, commands) for commands in PLAIN] + NEWER:
        assert build(gyre.control, commands)
        assert version_of(gyre.control) == version
        if version <= peer.newest:
            carry(gyre.control, peer, in_full=peer.name == "redis")


def test_the_disputed_size(gyre, peer):
    assert build(peer, DISPUTED)
    carry(peer, gyre.control)
    if peer.name != "debian":
        carry(gyre.control, peer)


def test_gyre_restores_what_peers_dump(gyre, peer):
    gyre.set_clock(0)
    for commands in PLAIN + [commands for _, commands in NEWER]:
        if build(peer, commands):
            carry(peer, gyre.control, in_full=peer.name == "redis")
        else:
            assert peer.name != "redis" and commands not in PLAIN


@pytest.mark.parametrize("peer", ["redis"], indirect=True)
@pytest.mark.parametrize("form", rdb.OLD_FORMS)
def test_old_forms_mean_what_they_mean_to_redis(gyre, peer, form):
    for client in gyre.control, peer:
        assert client("RESTORE", "k", 0, rdb.payload(rdb.OLD_FORMS[form], 12), "REPLACE") == "OK"
    assert contents(gyre.control, in_full=True) == contents(peer, in_full=True)


def test_released_entries_keep_their_turn(gyre):
    client = gyre.control
    assert build(client, NEWER[-1][1])
    assert client("RESTORE", "k", 0, client("DUMP", "k"), "REPLACE") == "OK"
    [[_, entries]] = client("XREADGROUP", "GROUP", "g", "cy", "COUNT", 3, "CLAIM", 10**9, "STREAMS", "k", ">")
    assert [entry[0] for entry in entries] == [b"1-11", b"1-9", b"1-10"]


DAMAGED = {
    "no value": b"",
    "unknown type": b"\x08\x00",
    "array": b"\x1c\x01\x00\x01\x03\x01x",
    "bytes after the value": b"\x00" + rdb.strings(b"a", b"b"),
    "string beyond the end": b"\x00" + rdb.length(2**31) + b"a",
    "count beyond the end": b"\x02" + rdb.length(2**60) + rdb.strings(b"a"),
    "compressed to nothing": b"\x00\xc3\x00\x05",
    "compressed length overstated": b"\x00\xc3\x02" + rdb.length(2**31) + b"\x00x",
    "compressed length understated": b"\x00\xc3\x03\x01\x01xy",
    "compressed run before the start": b"\x00\xc3\x02\x03\x20\x05",
    "empty list": b"\x01\x00",
    "list of empty nodes": b"\x12\x01\x02" + rdb.listpack(),
    "unknown kind of node": b"\x12\x01\x03" + rdb.listpack(1),
    "ziplist count too low": b"\x0a" + rdb.ziplist(1, 2, count=1),
    "ziplist count too high": b"\x0a" + rdb.ziplist(1, 2, count=3),
    "repeated member": b"\x02\x02" + rdb.strings(b"1") + b"\xc0\x01",
    "repeated member in a listpack": b"\x14" + rdb.listpack(b"7", 7),
    "repeat in a large set": b"\x02" + rdb.length(601) + rdb.strings(*(b"m%d" % (i % 600) for i in range(601))),
    "intset out of order": b"\x0b" + rdb.intset(2, 1),
    "intset of odd width": b"\x0b" + rdb.intset(1, width=3),
    "repeated field": b"\x04\x02" + rdb.strings(b"a", b"1", b"a", b"2"),
    "field without a value": b"\x10" + rdb.listpack(b"a", 1, b"b"),
    "repeated field with deadlines": b"\x17" + rdb.listpack(b"a", 1, rdb.SOON_MS, b"a", 2, 0),
    "negative deadline": b"\x17" + rdb.listpack(b"a", 1, -5),
    "deadline in words": b"\x17" + rdb.listpack(b"a", 1, b"soon"),
    "member with two scores": b"\x11" + rdb.listpack(b"a", 1, b"b", 2, b"a", 3),
    "score that is not a number": b"\x05\x01" + rdb.strings(b"a") + struct.pack("<d", float("nan")),
    "score in words": b"\x11" + rdb.listpack(b"a", b"high"),
    "entries out of order": rdb.first_stream(node=rdb.stream_node(2, 1)),
    "node that miscounts": rdb.first_stream(node=rdb.stream_node(1, 2, live=3)),
    "stream that miscounts": rdb.first_stream(count=3),
    "entry beyond the last id": rdb.first_stream(last=1),
    "pending without an owner": rdb.first_stream(owned=()),
    "owned but not pending": rdb.first_stream(owned=(2,)),
    "owned twice": rdb.first_stream(pending=(1, 2), owned=(1, 1)),
    "pending twice": rdb.first_stream(pending=(1, 1), owned=(1, 1)),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_under_a_good_checksum_changes_nothing(gyre, damage):
    client = gyre.control
    client("SET", "k", "before")
    assert client("RESTORE", "k", 0, rdb.payload(DAMAGED[damage]), "REPLACE") == "ERR Bad data format"
    assert client("GET", "k") == b"before"


def test_no_value_is_the_start_of_another(gyre):
    values = [value for value in rdb.OLD_FORMS.values() if len(value) < 500]
    cut = [["RESTORE", "cut", 0, rdb.payload(value[:end])] for value in values for end in range(len(value))]
    assert set(gyre.control.pipeline(cut)) == {"ERR Bad data format"}


@pytest.mark.gyre_only
def test_a_payload_is_compressed_where_that_halves_it(client):
    def share_left(value):
        return len(client.pipeline([["SET", "k", value], ["DUMP", "k"]])[1]) / len(value)

    assert share_left(NOISE[:1000] + b"z" * 2000) < 0.4
    assert share_left(NOISE[:2000] + b"z" * 1000) > 1
    assert client("CONFIG", "SET", "rdbcompression", "no") == "OK"
    assert share_left(b"z" * 3000) > 1
