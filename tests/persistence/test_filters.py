"""Bloom filters and suggestions, through every way in which a value is stored or copied."""
import random

import pytest

from persistence.servers import ALWAYS, Keeper, await_jobs, check
from support import rdb
from support.resp import Error
from support.server import Gyre

REDIS_BLOOM = rdb.length(0x3016E5A289BEF804)  # MBbloom--, version 4
KEYS = ["default", "grown", "large", "words"]


def write(client, numbers):
    for key in KEYS[:3]:
        assert not isinstance(client("BF.MADD", key, *numbers), Error)
    client.pipeline(["FT.SUGADD", "words", f"Word {n % 3000}", n % 7 / 10, "INCR", "PAYLOAD", "p" * (n % 90)]
                    for n in numbers)
    client("FT.SUGDEL", "words", f"Word {numbers[0] % 3000}")


def populate(client):
    client("CONFIG", "SET", "bf-initial-size", 7, "bf-error-rate", 0.1)
    client("BF.RESERVE", "grown", 1e-6, 50, "EXPANSION", 3)
    client("BF.RESERVE", "large", 0.01, 1_000_000, "NONSCALING")
    write(client, range(4000))


def chunks(client, key):
    iterator = 0
    while (chunk := client("BF.SCANDUMP", key, iterator))[0]:
        iterator = chunk[0]
        yield chunk


def contents(client, key):
    if client("TYPE", key) == "MBbloom--":
        return list(chunks(client, key))
    return client("FT.SUGGET", key, "", "MAX", 10**6, "WITHSCORES", "WITHPAYLOADS")


def everything(client):
    return [contents(client, key) for key in KEYS]


def test_they_survive_the_log_and_a_rewrite_under_writes():
    with Keeper(*ALWAYS) as server:
        populate(server.control)
        before = everything(server.control)
        server.restart()
        assert everything(server.control) == before
        server.control("BGREWRITEAOF")
        write(server.control, range(4000, 6000))
        await_jobs(server)
        before = everything(server.control)
        server.restart("--shards", 1)
        assert everything(server.control) == before


def test_a_snapshot_holds_them_as_they_were():
    with Keeper("--save", "", "--appendonly", "no") as server:
        populate(server.control)
        before = everything(server.control)
        later = range(10_000, 10_100)
        server.control.pipeline([["BGSAVE"], *(["BF.MADD", key, *later] for key in KEYS[:3]),
                                 *(["FT.SUGADD", "words", f"Word {n % 3000}", 9] for n in later), ["DEL", "large"]])
        await_jobs(server)
        server.restart()
        assert everything(server.control) == before


def test_what_was_refused_for_lack_of_memory_is_not_replayed():
    with Keeper(*ALWAYS, "--maxmemory", "30mb") as server:
        server.control("BF.RESERVE", "f", 1e-9, 1000, "EXPANSION", 32768)
        replies = server.control("BF.MADD", "f", *range(1002), 0)
        assert replies[999:] == [1, *["ERR problem inserting into filter"] * 2, 0]
        before = contents(server.control, "f")
        server.restart()
        assert contents(server.control, "f") == before


@pytest.fixture(scope="module")
def filled():
    with Gyre() as server:
        populate(server.control)
        yield server.control


@pytest.mark.parametrize("key", KEYS)
def test_copies_are_equal_and_separate(filled, key):
    before = contents(filled, key)
    assert filled("RESTORE", "restored", 0, filled("DUMP", key), "REPLACE") == "OK"
    assert filled("COPY", key, "copied", "REPLACE") == 1
    for copy in "restored", "copied":
        assert contents(filled, copy) == before
        filled(*(["FT.SUGADD", copy, "new", 1] if key == "words" else ["BF.MADD", copy, *"novel"]))
        assert contents(filled, copy) != before == contents(filled, key)


@pytest.mark.parametrize("key", KEYS[:3])
def test_chunks_load_only_whole_and_in_their_place(filled, key):
    header, *rest = chunks(filled, key)
    filled("DEL", "loaded")
    assert filled("BF.LOADCHUNK", "loaded", *header) == "OK"
    assert filled("BF.LOADCHUNK", "loaded", *header) == "ERR item exists"
    for iterator, data in reversed(rest):
        for wrong in (iterator, data[1:]), (iterator, bytes([data[0] ^ 1]) + data[1:]), (iterator + 64, data):
            assert isinstance(filled("BF.LOADCHUNK", "loaded", *wrong), Error)
        assert filled("BF.LOADCHUNK", "loaded", iterator, data) == "OK"
    assert contents(filled, "loaded") == [header, *rest]
    assert set(filled("BF.MEXISTS", "loaded", *range(4000))) == {1}


def test_a_damaged_payload_is_refused_or_works(filled):
    filled("BF.INSERT", "small", "CAPACITY", 2, "ITEMS", *"abcd")
    filled.pipeline(["FT.SUGADD", "few", word, 1, "PAYLOAD", word] for word in ["ab", "aa", "é"])
    dice = random.Random(1)
    for key, use in ("small", ["BF.ADD", "x", "e"]), ("few", ["FT.SUGGET", "x", "a", "FUZZY"]):
        value = filled("DUMP", key)[:-10]
        for at in range(1, len(value)):
            assert filled("RESTORE", "x", 0, rdb.payload(value[:at]), "REPLACE") == "ERR Bad data format"
            for byte in 0, value[at] ^ 3, dice.randrange(256):
                reply = filled("RESTORE", "x", 0, rdb.payload(value[:at] + bytes([byte]) + value[at + 1:]), "REPLACE")
                assert not isinstance(filled(*use), Error) if reply == "OK" else "Bad data format" in reply


def test_a_filter_of_redis_is_refused_by_name(filled, tmp_path):
    body = REDIS_BLOOM + rdb.lengths(2, 1, 0)
    assert "module type MBbloom--" in filled("RESTORE", "theirs", 0, rdb.payload(b"\x07" + body))
    (tmp_path / "dump.rdb").write_bytes(b"REDIS0010\x07" + rdb.strings(b"seen") + body + b"\xff" + bytes(8))
    status, output = check(tmp_path / "dump.rdb")
    assert status == 1 and '"seen" has the module type MBbloom--' in output


def test_a_digest_follows_the_contents_and_not_the_order_of_adding():
    with Gyre() as server:
        client = server.control
        for key, words in ("one", ["ant", "bee"]), ("same", ["bee", "ant"]), ("other", ["ant", "cat"]):
            client.pipeline(["FT.SUGADD", key, word, 1] for word in words)
            client("BF.MADD", f"bf:{key}", *words)
        for prefix in "", "bf:":
            one, same, other = client("DEBUG", "DIGEST-VALUE", *(prefix + key for key in ("one", "same", "other")))
            assert one == same != other
