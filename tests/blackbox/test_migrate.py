"""MIGRATE, between two of our servers and to and from Redis."""
import socket

import pytest

from support.client import eventually
from support.resp import Error, fails_with
from support.server import Gyre, Redis, reserve_port

HOST = "127.0.0.1"
ONE_OF_EACH = [
    ("SET", "string", "x" * 400_000), ("SET", "", "nameless"), ("RPUSH", "list", *range(3000), "end"),
    ("SADD", "set", *range(600), "a"), ("HSET", "hash", "f", 1, "g", "two"),
    ("ZADD", "zset", 1.5, "a", "-inf", 7, 1e30, "b"), ("XADD", "stream", "1-2", "f", 3), ("EXPIRE", "hash", 1000),
]
NAMES = ["string", "", "list", "set", "hash", "zset", "stream"]


def migrate(client, target, key, *options, db=0, timeout_ms=30_000):
    return client("MIGRATE", HOST, target.port, key, db, timeout_ms, *options)


def test_every_type_goes_to_redis_and_back_with_the_same_digest():
    with Gyre() as gyre, Redis() as redis:
        gyre.control.pipeline(ONE_OF_EACH)
        digest = gyre.control("DEBUG", "DIGEST")
        values = gyre.control("DEBUG", "DIGEST-VALUE", *NAMES, "absent")
        assert len(set(values)) == len(NAMES) + 1
        for source, target in (gyre, redis), (redis, gyre):
            assert migrate(source.control, target, "", "KEYS", "absent", *NAMES) == "OK"
            assert source.control("DEBUG", "DIGEST") == "0" * 40
            assert target.control("DEBUG", "DIGEST") == digest
            assert target.control("DEBUG", "DIGEST-VALUE", *NAMES, "absent") == values
            assert 900 < target.control("TTL", "hash") <= 1000


def test_only_keys_that_arrived_are_removed(launch, client):
    target = launch()
    client("MSET", "a", 1, "b", 2, "c", 3)
    target.control("SET", "b", "theirs")
    reply = migrate(client, target, "", "KEYS", "a", "b", "c")
    assert reply == Error("ERR Target instance replied with error: BUSYKEY Target key name already exists.")
    assert client("MGET", "a", "b", "c") == [None, b"2", None]
    assert migrate(client, target, "b", "COPY", "REPLACE") == "OK"
    assert client("GET", "b") == b"2"
    assert target.control("MGET", "a", "b", "c") == [b"1", b"2", b"3"]
    assert migrate(client, target, "a") == "NOKEY"


@pytest.mark.gyre_only
def test_nothing_is_sent_behind_a_refused_password_or_database(launch, client):
    target = launch("--requirepass", "sesame")
    client("SET", "k", "v")
    assert fails_with(migrate(client, target, "k"), "NOAUTH")
    assert fails_with(migrate(client, target, "k", "AUTH", "wrong"), "WRONGPASS")
    for db in 99, -1:
        assert fails_with(migrate(client, target, "k", "AUTH", "sesame", db=db), "DB index is out of range")
    assert migrate(client, target, "k", "AUTH2", "default", "sesame", db=3) == "OK"
    replies = target.control.pipeline([("AUTH", "sesame"), ("DBSIZE",), ("SELECT", 3), ("GET", "k")])
    assert replies == ["OK", 0, "OK", b"v"]


def test_the_link_is_kept_and_a_closed_one_replaced(launch, client):
    target = launch()
    client("SET", "k", "v")
    for db in 1, 1, 2:
        assert migrate(client, target, "k", "COPY", "REPLACE", db=db) == "OK"
    assert client.info("stats")["migrate_cached_sockets"] == "1"
    assert target.control("CLIENT", "KILL", "TYPE", "normal") == 1
    eventually(lambda: target.control.info("clients")["connected_clients"] == "1")
    assert migrate(client, target, "k", db=3) == "OK"
    assert set(target.control.info("keyspace")) == {"db1", "db2", "db3"}


def test_a_target_that_is_absent_or_silent_leaves_the_key(client):
    client("SET", "k", "v")
    with reserve_port() as closed, socket.create_server((HOST, 0)) as silent:
        for target, stage in (closed, "writing"), (silent, "reading"):
            reply = client("MIGRATE", HOST, target.getsockname()[1], "k", 0, 100)
            assert reply == Error(f"IOERR error or timeout {stage} to target instance")
    assert client("GET", "k") == b"v"
    assert client.info("stats")["migrate_cached_sockets"] == "0"


def test_the_journal_has_only_the_removals():
    with Gyre() as source, Gyre(shards=1) as target:
        source.control.pipeline([("MSET", "a", 1, "b", 2), ("DEBUG", "JOURNAL", "START")])
        assert migrate(source.control, target, "a", "COPY") == "OK"
        assert migrate(source.control, target, "b") == "OK"
        journal = source.control("DEBUG", "JOURNAL", "TAKE")
        assert journal.endswith(b"*2\r\n$3\r\nDEL\r\n$1\r\nb\r\n") and b"MIGRATE" not in journal


def test_tls_cluster_makes_the_link_use_tls():
    with Gyre("--tls-cluster", "yes", tls=True) as source, Gyre(shards=1, tls=True) as target:
        source.control("SET", "k", "v")
        for options in ["COPY"], ["REPLACE"]:
            assert source.control("MIGRATE", HOST, target.tls_port, "k", 0, 30_000, *options) == "OK"
        assert (source.control("GET", "k"), target.control("GET", "k")) == (None, b"v")
