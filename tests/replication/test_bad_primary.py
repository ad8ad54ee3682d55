"""A primary that sends what cannot be used costs the replica nothing that it had."""
import contextlib
import socket

import pytest

from persistence.servers import LOG, Keeper, await_jobs
from replication.fake_primary import HISTORY, FakePrimary, snapshot_of
from replication.group import await_link, server_of, state
from support import rdb, resp
from support.client import eventually


@pytest.fixture
def pair(up):
    primary, replica = up(FakePrimary()), up(Keeper(*LOG))
    replica.control("SET", "old", "kept")
    replica.control("REPLICAOF", *primary.address)
    assert primary.accept() == [b"?", b"-1"]
    return primary, replica


NEW = (0, b"new", rdb.strings(b"value"))
GOOD = snapshot_of(NEW)


bad_snapshots = pytest.mark.parametrize("snapshot, stated_len, cause", [
    (GOOD, len(GOOD) + 1, "closed"),
    (GOOD.replace(b"value", b"VALUE"), None, "checksum"),
    (b"this is no snapshot", None, "RDB"),
    (snapshot_of(NEW, (99, b"strange", b"")), None, "strange"),
    (snapshot_of(NEW, NEW), None, "twice"),
], ids=["cut-short", "damaged", "rubbish", "unknown-type", "fails-while-loading"])


@bad_snapshots
def test_a_failed_full_sync_leaves_the_old_data(pair, snapshot, stated_len, cause):
    primary, replica = pair
    primary.sync(snapshot, stated_len)
    if stated_len:
        primary.hang_up()
    eventually(lambda: cause in state(replica)["master_link_error"])
    assert replica.control("MGET", "old", "new") == [b"kept", None]
    replica.control.pipeline([["REPLICAOF", "NO", "ONE"], ["SET", "later", 1]])
    replica.restart()
    assert replica.control("MGET", "old", "new", "later") == [b"kept", None, b"1"]


@bad_snapshots
def test_an_empty_replica_that_loads_as_it_receives_keeps_no_part(up, snapshot, stated_len, cause):
    primary = up(FakePrimary())
    replica = up(Keeper(*LOG, "--replicaof", *primary.address))
    primary.accept()
    primary.sync(snapshot[:-10] if stated_len else snapshot, stated_len)
    if stated_len:
        primary.hang_up()
    eventually(lambda: cause in state(replica)["master_link_error"])
    assert replica.control("DBSIZE") == 0


def test_half_a_transaction_is_not_applied_and_is_asked_for_again(pair):
    primary, replica = pair
    primary.sync(GOOD)
    whole = [["SELECT", 2], ["SET", "a", 1]]
    primary.send(*whole, ["MULTI"], ["SELECT", 3], ["SET", "b", 1])
    await_link(replica)
    primary.link.shutdown(socket.SHUT_WR)
    assert primary.accept() == [HISTORY, b"%d" % (101 + len(b"".join(map(resp.encode, whole))))]
    primary.link.sendall(b"+CONTINUE\r\n")
    primary.send(["SET", "c", 1])
    eventually(lambda: replica.control.info("keyspace").get("db2", "").startswith("keys=2"))
    assert "db3" not in replica.control.info("keyspace")


def await_halt(replica):
    eventually(lambda: state(replica)["replication_halted"] == "1")
    assert state(replica)["slave_priority"] == "0" and "has halted" in replica.log()


def test_an_unknown_command_halts_before_its_transaction(pair):
    primary, replica = pair
    primary.sync(GOOD)
    primary.send(["SET", "a", 1], ["MULTI"], ["SET", "b", 1], ["VADD", "v", 1], ["EXEC"], ["SET", "c", 1])
    await_halt(replica)
    assert "VADD" in state(replica)["master_link_error"]
    assert replica.control("MGET", "a", "b", "c") == [b"1", None, None]
    assert replica.control("REPLICAOF", *primary.address) == "OK"
    assert primary.accept() == [b"?", b"-1"]  # Going on would meet the same command.


def test_a_stream_that_begins_in_a_database_that_it_lacks_halts(pair):
    primary, replica = pair
    primary.sync(snapshot_of((0xfa, b"repl-stream-db", rdb.strings(b"5000")), NEW))
    primary.send(["SET", "a", 1])
    await_halt(replica)
    assert "databases" in state(replica)["master_link_error"]


def test_a_replica_that_has_lost_its_data_claims_no_offset(up):
    primary = up(FakePrimary())
    replica = up(server_of(2, "--replicaof", *primary.address))
    primary.accept()
    primary.sync(GOOD)
    await_link(replica)
    primary.accept()
    primary.sync(snapshot_of(NEW, NEW))
    eventually(lambda: "twice" in state(replica)["master_link_error"])
    assert replica.control("DBSIZE") == 0 and state(replica)["slave_repl_offset"] == "0"


def test_a_replica_that_had_halted_serves_again_once_it_goes_on_from_its_own_snapshot(up):
    primary = up(FakePrimary())
    replica = up(Keeper("--save", "3600 1", "--appendonly", "no", "--replicaof", *primary.address))
    primary.accept()
    primary.sync(GOOD)
    await_link(replica)
    await_jobs(replica)
    eventually(lambda: replica.control("SAVE") == "OK")
    primary.send(["LPUSH", "new", 1])
    await_halt(replica)
    replica.control("REPLICAOF", *primary.address)
    primary.accept()
    primary.sync(snapshot_of(NEW, NEW))
    assert primary.accept() == [HISTORY, b"101"]
    primary.link.sendall(b"+CONTINUE\r\n")
    await_link(replica)
    assert replica.control("GET", "new") == b"value"


def test_a_write_that_fails_halts_and_hides_the_data_until_a_full_sync(pair):
    primary, replica = pair
    primary.sync(GOOD)
    primary.send(["LPUSH", "new", 1], ["SET", "c", 1])
    await_halt(replica)
    assert "WRONGTYPE" in state(replica)["master_link_error"]
    assert str(replica.control("GET", "c")).startswith("MASTERDOWN")
    assert replica.control("REPLICAOF", *primary.address) == "OK"
    assert primary.accept() == [b"?", b"-1"]
    primary.sync(GOOD)
    await_link(replica)
    assert replica.control("MGET", "new", "c") == [b"value", None]


def test_a_paused_replica_applies_nothing_but_still_reports(pair):
    primary, replica = pair
    primary.sync(GOOD)
    await_link(replica)
    replica.control("CLIENT", "PAUSE", 10**6, "WRITE")
    primary.send(["SET", "a", 1])
    for _ in range(2):
        while not (line := primary.stream.readline()).startswith(b"ACK"):
            assert line
        assert resp.decode(primary.stream) == b"100"
    assert replica.control.pipeline([["GET", "a"], ["CLIENT", "UNPAUSE"]]) == [None, "OK"]
    eventually(lambda: replica.control("GET", "a"))


def test_a_silent_primary_is_given_up(pair):
    primary, replica = pair
    replica.control("CONFIG", "SET", "repl-timeout", 1)

    def is_given_up():
        with contextlib.suppress(ConnectionError, EOFError):  # The handshake may be too slow for it as well.
            primary.accept()
            primary.sync(GOOD)
            primary.stream.read()
        return "silent" in replica.log()

    eventually(is_given_up)
