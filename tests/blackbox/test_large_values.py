"""Paths that only a value of many thousands of elements takes."""
import random

import pytest

from differential.keyspace import READERS
from support.resp import Error

COUNT = 40_000
NAMES = [b"member:%d" % i for i in range(COUNT)]
TWICE = [name for name in NAMES for _ in "kv"]
VALUES = {
    "set": (["SADD", "from", *NAMES], ["SREM", "from", *NAMES[::2]]),
    "hash": (["HSET", "from", *TWICE], ["HDEL", "from", *NAMES[::2]]),
}


@pytest.mark.parametrize("count", [300, COUNT])
@pytest.mark.parametrize("kind", VALUES)
def test_a_copy_is_whole_and_owes_nothing_to_its_source(client, kind, count):
    fill, thin = VALUES[kind]
    client.pipeline([fill[:2 + count], thin[:2 + count // 10]])
    expected = READERS[kind](client, "from")
    assert client("COPY", "from", "to") == 1
    assert client("MEMORY", "USAGE", "to") > 5 * len(expected)
    client.pipeline([thin, fill, ["DEL", "from"]])
    assert READERS[kind](client, "to") == expected
    client.pipeline([[fill[0], "to", *fill[2:]], ["RENAME", "to", "from"]])
    assert len(READERS[kind](client, "from")) == COUNT


def test_random_members_come_from_all_over_a_set_with_holes(client):
    gone = set(random.Random(1).sample(NAMES, COUNT // 4))
    client.pipeline([["SADD", "s", *NAMES], ["SREM", "s", *gone]])
    drawn = client.pipeline([["SRANDMEMBER", "s"], ["SPOP", "s"]] * 1000)
    popped = drawn[1::2]
    assert not gone & {*drawn} and len({*popped}) == 1000
    assert {int(name[7:]) * 10 // COUNT for name in drawn} == {*range(10)}
    assert {*client("SMEMBERS", "s")} == {*NAMES} - gone - {*popped}


def test_a_large_set_less_many_small_ones(client):
    small = {f"small:{i}": [*NAMES[i * 7:i * 7 + 10], b"stranger"] for i in range(6)}
    client.pipeline([["SADD", "large", *NAMES[:2000]], *(["SADD", key, *names] for key, names in small.items())])
    assert client("SDIFFSTORE", "rest", "large", "absent", *small) == 2000 - 45
    assert {*client("SMEMBERS", "rest")} == {*NAMES[45:2000]}


def test_a_range_of_names_among_scores_that_rise_with_them(client):
    names = sorted(NAMES[:5000])
    client("ZADD", "z", *(word for rank, name in enumerate(names) for word in (rank // 100, name)))
    assert client("ZRANGE", "z", b"[" + names[1234], b"(" + names[1400], "BYLEX") == names[1234:1400]
    assert client("ZLEXCOUNT", "z", b"(" + names[0], b"[" + names[-1]) == len(names) - 1


def test_a_copy_of_a_stream_knows_its_producers_and_groups(client):
    ids = client.pipeline(["XADD", "from", "IDMP", f"producer:{i % 50}", i, "*", "n", i] for i in range(2000))
    bare = client("MEMORY", "USAGE", "from", "SAMPLES", 0)
    replies = client.pipeline([["XGROUP", "CREATE", "from", "g", 0],
                               ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "from", ">"], ["COPY", "from", "to"]])
    assert not any(isinstance(reply, Error) for reply in replies)
    assert client("MEMORY", "USAGE", "from", "SAMPLES", 0) > bare + 8 * len(ids)
    expected = READERS["stream"](client, "from")
    client("DEL", "from")
    assert client("XADD", "to", "IDMP", "producer:49", 1999, "*", "n", "again") == ids[-1]
    assert READERS["stream"](client, "to") == expected
