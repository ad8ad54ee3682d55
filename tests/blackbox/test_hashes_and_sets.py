"""What takes hashes and sets more than a transcript to show."""
import random

import pytest

from support.client import eventually

NOW_MS = 1_900_000_000_000


def name(i):
    return b"an element with a long name %d" % i


@pytest.mark.parametrize("start, change", [(600, 200), (3000, -100), (20_000, -900)])
@pytest.mark.parametrize("kind", ["hash", "set"])
def test_a_scan_returns_what_stays_while_the_value_changes_form(client, kind, start, change):
    def add(ids):
        client.pipeline(["HSET", "k", name(i), i] if kind == "hash" else ["SADD", "k", name(i)] for i in ids)

    add(range(start))
    size, cursor, seen, steps = start, 0, set(), 0
    while cursor != b"0":
        cursor, names = client(*(["HSCAN", "k", cursor, "NOVALUES"] if kind == "hash" else ["SSCAN", "k", cursor]))
        seen.update(names)
        steps += 1
        if change > 0 and steps <= 20:
            add(range(size, size + change))
            size += change
        elif change < 0 and size + change >= 200:
            client("HDEL" if kind == "hash" else "SREM", "k", *map(name, range(size + change, size)))
            size += change
    assert steps > 10
    assert seen >= set(map(name, range(min(start, size))))


@pytest.mark.parametrize("size", [3, 400, 20_000])
def test_fields_that_nobody_reads_expire(server, client, size):
    server.set_clock(NOW_MS)
    client.pipeline(["HSETEX", "first", "PX", 100 * (1 + i % 2), "FIELDS", 1, i, "v"] for i in range(size))
    client("RENAME", "first", "h")
    client("COPY", "h", "twin")
    client("HSET", "twin", "stays", "v")

    server.set_clock(NOW_MS + 101)
    eventually(lambda: client("HLEN", "h") == size // 2)
    server.set_clock(NOW_MS + 201)
    eventually(lambda: client("DBSIZE") == 1 and client("HLEN", "twin") == 1)
    assert b"expired_subkeys:%d\r\n" % (2 * size) in client("INFO", "stats")


@pytest.mark.gyre_only
@pytest.mark.parametrize("command", [["HGETEX", "h", "EX", 100], ["HGETDEL", "h"]])
def test_a_reply_that_is_too_large_changes_nothing(client, command):
    client("HSET", "h", "f", bytes(1 << 20))
    assert "reply is larger than" in client(*command, "FIELDS", 1100, *["f"] * 1100)
    assert client("HTTL", "h", "FIELDS", 1, "f") == [-1]


def test_popping_most_of_a_large_set_leaves_the_rest(client):
    members = {b"member %d" % i for i in range(5000)}
    survivors = []
    for _ in range(2):
        client.pipeline([("SADD", "s", *members), ("EXPIRE", "s", 1000)])
        popped, left = client("SPOP", "s", 4500), client("SMEMBERS", "s")
        assert (len(popped), len(left), {*popped, *left}) == (4500, 500, members)
        assert client("TTL", "s") > 0 and client("SISMEMBER", "s", left[0]) == 1
        survivors.append({*left})
    assert len(survivors[0] & survivors[1]) < 150


@pytest.mark.gyre_only
@pytest.mark.parametrize("add, remove", [
    ("HSET k {} v", "HDEL k {}"), ("HSET k {} v", "HPEXPIRE k 1 FIELDS 1 {}"), ("SADD k {}", "SREM k {}"),
    ("SADD k {}", "SPOP k"), ("FT.SUGADD k {} 1", "FT.SUGDEL k {}")])
def test_memory_follows_a_value_that_shrinks(server, client, add, remove):
    server.set_clock(NOW_MS)
    names = [f"element-{i:05}" for i in range(5000)]
    client.pipeline(add.format(each).split() for each in names)
    full = client("MEMORY", "USAGE", "k")
    client.pipeline(remove.format(each).split() for each in random.Random(1).sample(names, 4900))
    server.set_clock(NOW_MS + 2)
    eventually(lambda: client("MEMORY", "USAGE", "k") < full / 10)


def test_fields_that_outlive_their_neighbours_still_expire(server, client):
    server.set_clock(NOW_MS)
    client.pipeline(["HSETEX", "h", "PX", 100 + i, "FIELDS", 1, name(i), "v"] for i in range(5000))
    client("HDEL", "h", *(name(i) for i in range(5000) if i % 10))
    for passed in range(500, 5001, 500):
        server.set_clock(NOW_MS + 99 + passed)
        eventually(lambda: client("HLEN", "h") == (5000 - passed) // 10)


def test_stored_algebra_of_large_sets(client):
    a, b = ({b"%d" % i for i in range(0, 24000, step)} | {b"only %d" % step} for step in (2, 3))
    client.pipeline([("SADD", "a", *a), ("SADD", "b", *b)])
    for command, keys, expected in [("SINTERSTORE", "ab", a & b), ("SDIFFSTORE", "ab", a - b),
                                    ("SUNIONSTORE", "baxa", a | b), ("SDIFFSTORE", "aa", set())]:
        assert client(command, "out", *keys) == len(expected)
        assert {*client("SMEMBERS", "out")} == expected
        assert client("SINTERCARD", 2, "out", "a") == len(expected & a)
        assert client("SREM", "out", *a, *b) == len(expected)
    assert client("SCARD", "a") == len(a)
