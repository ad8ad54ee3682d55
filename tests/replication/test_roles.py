"""Changing roles, going on without a full sync, and waiting for replicas."""
import signal

import pytest

from blackbox.process import descriptors
from persistence.servers import ALWAYS, LOG, Keeper, increment
from replication.group import assert_equal, await_link, await_offset, fill, follow, frozen, server_of, state, syncs
from support.client import eventually
from support.resp import encode, is_error
from support.server import reserve_port


def test_a_replica_is_read_only_and_says_what_it_is(up):
    primary = up(server_of(2))
    replica = follow(up(server_of(2)), primary)
    primary.control("SET", "k", "v")
    assert primary.control("WAIT", 1, 0) == 1
    for write in ["SET", "k", 1], ["EVAL", "return redis.call('DEL', 'k')", 0], ["FLUSHALL"]:
        assert is_error(replica.control(*write), "READONLY")
    assert replica.control("EVAL", "return redis.call('GET', 'k')", 0) == b"v"
    assert replica.control("ROLE")[:4] == [b"slave", b"127.0.0.1", primary.port, b"connected"]
    assert primary.control("ROLE")[2][0][:2] == [b"127.0.0.1", b"%d" % replica.port]
    assert b"flags=S" in primary.control("CLIENT", "LIST", "TYPE", "replica")
    eventually(lambda: primary.control.info("clients")["connected_clients"] == "1")
    assert b"replica" in replica.connect()("HELLO")
    assert is_error(replica.control("WAIT", 0, 0), "ERR WAIT cannot be used with replica")
    assert replica.control("REPLICAOF", *primary.address) == "OK Already connected to specified master"
    replica.control("CONFIG", "SET", "replica-read-only", "no")
    assert replica.control("SET", "own", 1) == "OK"
    await_offset(primary, replica)


def test_full_syncs_leave_no_descriptor_behind(up):
    primary, replica = up(server_of(1)), up(server_of(1))
    before = descriptors(replica)
    for _ in range(8):
        follow(replica, primary).control("REPLICAOF", "NO", "ONE")
    eventually(lambda: descriptors(replica) <= before + 2)


def test_a_server_outlives_thousands_of_the_threads_that_follow_a_primary(up):
    server = up(server_of(1))
    with reserve_port() as nobody:
        there_and_back = [["REPLICAOF", *nobody.getsockname()], ["REPLICAOF", "NO", "ONE"]]
        for _ in range(210):
            assert {*server.control.pipeline(there_and_back * 10)} == {"OK"}


def test_a_stale_replica_can_refuse_reads(up):
    primary = up(server_of(1))
    replica = follow(up(server_of(2, "--replica-serve-stale-data", "no")), primary)
    primary.stop()
    await_link(replica, "down")
    for read in ["GET", "k"], ["EVAL", "return 1", 0]:
        assert is_error(replica.control(*read), "MASTERDOWN")
    assert replica.control("EVAL", "#!lua flags=allow-stale,no-writes\nreturn 1", 0) == 1
    assert replica.control.pipeline([["REPLICAOF", "NO", "ONE"], ["GET", "k"]]) == ["OK", None]


def test_blocked_clients_are_let_go_when_the_role_changes(up):
    primary, former = up(server_of(1)), up(server_of(3))
    popper, waiter = former.connect(), former.connect()
    popper.send("BLPOP", "a", "b", "c", 0)
    waiter.send("WAIT", 1, 0)
    eventually(lambda: former.control("CLIENT", "LIST").count(b"flags=b") == 2)
    primary.control("RPUSH", "a", "x")
    follow(former, primary)
    assert is_error(popper.read(), "UNBLOCKED") and is_error(waiter.read(), "UNBLOCKED")
    assert_equal(primary, former)


def test_config_rewrite_records_the_primary(up, tmp_path):
    config = tmp_path / "gyre.conf"
    config.write_text("")
    primary = up(server_of(1))
    replica = follow(up(server_of(1, config=config)), primary)
    replica.control("CONFIG", "REWRITE")
    assert f"replicaof 127.0.0.1 {primary.port}\n" in config.read_text()
    replica.control.pipeline([["MULTI"], ["SLAVEOF", "NO", "ONE"], ["CONFIG", "REWRITE"], ["EXEC"]])
    assert "replicaof" not in config.read_text()


@pytest.mark.parametrize("makes", [(2, 3, 1), ("redis", 2, 3), (2, "redis", "valkey"), ("valkey", 2, "redis")], ids=str)
def test_all_go_on_after_a_promotion_with_no_full_sync(up, makes):
    old, promoted, other = (up(server_of(make, "--repl-ping-replica-period", 3600)) for make in makes)
    follow(promoted, old), follow(other, old)
    old.control("SELECT", 5)
    fill(old, 100)
    await_offset(old, promoted, other)
    promoted.control("REPLICAOF", "NO", "ONE")
    fill(promoted, 100, "later")
    follow(other, promoted), follow(old, promoted)
    assert_equal(promoted, old, other)
    assert syncs(promoted) == (0, 2)


def test_a_primary_that_wrote_alone_gets_a_full_sync(up):
    old = up(server_of(2))
    promoted = follow(up(server_of(2)), old)
    promoted.control("REPLICAOF", "NO", "ONE")
    fill(promoted, 50)
    old.control("SET", "lost", 1)
    assert_equal(promoted, follow(old, promoted))
    assert syncs(promoted) == (1, 0)


@pytest.mark.parametrize("keeping", [LOG, ["--save", "3600 1", "--appendonly", "no"]], ids=["log", "snapshot"])
def test_a_clean_restart_of_either_side_needs_no_full_sync(up, keeping):
    primary = up(Keeper(*keeping))
    replica = up(Keeper(*keeping, "--replicaof", *primary.address))
    await_link(replica)
    writer = primary.connect()
    writer.pipeline([["SELECT", 3], ["INCR", "n"], ["WAIT", 1, 0]])
    replica.stop()
    writer("INCR", "n")
    replica.start()
    assert_equal(primary, replica)
    assert syncs(primary) == (1, 1)
    writer("INCR", "n")
    primary.stop()
    primary.start()
    primary.control("INCR", "n")
    assert_equal(primary, replica)
    assert syncs(primary) == (0, 1)


def test_a_position_in_the_log_does_not_outlast_a_write(up):
    primary = up(Keeper(*LOG))
    replica = up(Keeper(*LOG, "--replicaof", *primary.address))
    await_link(replica)
    replica.stop()
    replica.start()
    assert primary.control.pipeline([["INCR", "n"], ["WAIT", 1, 0]]) == [1, 1]
    replica.restart()
    assert_equal(primary, replica)


def test_a_position_counts_in_the_same_frame_as_the_last_write(up):
    server = up(Keeper(*LOG))
    server.stop()
    increment(server).write_bytes(encode(["INCR", "n"]) + b"#position %s 500 0\r\n" % (b"a" * 40))
    server.start()
    assert (state(server)["master_replid2"], state(server)["second_repl_offset"]) == ("a" * 40, "501")


@pytest.mark.parametrize("command", ["FAILOVER", "SHUTDOWN"])
def test_a_handover_waits_for_the_last_byte_of_the_stream(up, command):
    """Its own request for reports is in the stream. A replica that lacked only that would need a full sync."""
    primary = up(server_of(2, "--repl-ping-replica-period", 3600, "--shutdown-timeout", 60))
    follow(up(server_of(1)), primary).stop()
    replica, nobody = primary.connect(), up(reserve_port())
    assert replica("REPLCONF", "capa", "gyre", "listening-port", nobody.getsockname()[1]) == "OK"
    assert replica("PSYNC", state(primary)["master_replid"], 1) == "CONTINUE"
    primary.control("INCR", "n")
    written = state(primary)["master_repl_offset"]
    primary.connect().send(command)
    assert [replica.read()[0] for _ in range(3)] == [b"SELECT", b"INCR", b"REPLCONF"]
    replica.send("REPLCONF", "ACK", written)
    eventually(lambda: f"offset={written}," in state(primary)["slave0"])
    primary.control("CONFIG", "RESETSTAT")  # It runs alone, so the handover has had its look.
    assert primary.control(command, "ABORT") == "OK" and "Following" not in primary.log()
    replica.close()


def test_wait_counts_those_that_have_the_write(up):
    primary = up(Keeper(*LOG))
    logging, plain = follow(up(Keeper(*ALWAYS)), primary), follow(up(server_of("redis")), primary)
    client = primary.connect()
    assert client.pipeline([["SET", "k", 1], ["WAIT", 2, 0], ["WAITAOF", 1, 1, 0], ["WAITAOF", 0, 2, 50]]) == [
        "OK", 2, [1, 1], [1, 1]]
    with frozen(plain):
        assert client.pipeline([["SET", "k", 2], ["WAIT", 1, 0], ["WAIT", 2, 50]]) == ["OK", 1, 1]
        assert primary.connect()("WAIT", 2, 0) == 2
    assert client("WAIT", 2, 0) == 2
    primary.crash()
    logging.restart()
    assert logging.control("GET", "k") == b"2"


def test_writes_are_refused_without_enough_replicas(up):
    primary = up(server_of(2, "--min-replicas-to-write", 1, "--min-replicas-max-lag", 1))
    assert is_error(primary.control("SET", "k", 1), "NOREPLICAS")
    replica = follow(up(server_of(1)), primary)
    eventually(lambda: primary.control("SET", "k", 1) == "OK")
    with frozen(replica):
        eventually(lambda: is_error(primary.control("EVAL", "return redis.call('DEL', 'j')", 0), "NOREPLICAS"))
        assert primary.control("GET", "k") == b"1"
    eventually(lambda: primary.control("SET", "k", 1) == "OK")


def test_a_frozen_replica_is_dropped_at_its_limit(up):
    primary = up(server_of(2, "--client-output-buffer-limit", "replica 4mb 0 0", "--repl-backlog-size", "1mb"))
    replica = follow(up(server_of(1)), primary)
    with frozen(replica):
        for _ in range(400):
            primary.control("SET", "k", "x" * 100000)
            # The replica's own thread drops it, and may be some writes late.
            eventually(lambda: int(primary.control.info("memory")["mem_total_replication_buffers"]) < 8 << 20)
        eventually(lambda: state(primary)["connected_slaves"] == "0")
    assert_equal(primary, replica)


@pytest.mark.parametrize("makes", [(2, 3), (2, "redis"), ("redis", 2)], ids=str)
def test_failover_changes_places_and_loses_nothing(up, makes):
    old = up(server_of(makes[0]))
    new = follow(up(server_of(makes[1])), old)
    assert old.control.pipeline([["INCR", "n"], ["WAIT", 1, 0]]) == [1, 1]
    writer = old.connect()
    with frozen(new):
        assert old.control.pipeline([["INCR", "n"], ["FAILOVER"]]) == [2, "OK"]
        writer.send("INCR", "n")
        assert state(old)["master_failover_state"] == "waiting-for-sync" and not writer.has_input(0.02)
    assert is_error(writer.read(), "READONLY")
    assert new.control("INCR", "n") == 3
    assert_equal(new, old)
    assert syncs(new) == (0, 1)


def test_a_failover_can_time_out_or_be_called_off(up):
    primary = up(server_of(2))
    assert is_error(primary.control("FAILOVER"), "ERR FAILOVER requires connected replicas")
    replica = follow(up(server_of(1)), primary)
    with frozen(replica):
        assert primary.control.pipeline([["INCR", "n"], ["FAILOVER", "TIMEOUT", 30], ["INCR", "n"]]) == [1, "OK", 2]
        assert primary.control("FAILOVER", "TO", *replica.address) == "OK"
        assert primary.control.pipeline([["FAILOVER", "ABORT"], ["INCR", "n"]]) == ["OK", 3]
    assert_equal(primary, replica)


def test_a_stopping_primary_waits_for_its_replica(up):
    primary = up(server_of(2, "--shutdown-timeout", 60))
    replica = follow(up(server_of(1)), primary)
    asker = primary.connect()
    with frozen(replica):
        fill(primary, 300, size=50000)
        asker.send_all([["SHUTDOWN"], ["PING"]])
        eventually(lambda: primary.control("SHUTDOWN", "ABORT") == "OK")
        assert is_error(asker.read(), "ERR Errors trying to SHUTDOWN") and asker.read() == "PONG"
        primary.process.send_signal(signal.SIGTERM)
        eventually(lambda: primary.log().count("Waiting for the replicas") == 2)
    primary.stop(None)
    assert replica.control("DBSIZE") == 300


def test_the_backlog_is_freed_when_no_replica_comes_back(up):
    primary = up(server_of(2, "--repl-backlog-ttl", 1))
    follow(up(server_of(1)), primary).stop()
    eventually(lambda: state(primary)["repl_backlog_active"] == "0")
    assert primary.control.info("memory")["mem_total_replication_buffers"] == "0"


def test_the_link_to_the_primary_is_listed_and_killed_like_a_client(up):
    primary = up(server_of(1))
    replica = follow(up(server_of(2)), primary)

    def listed(*choice):
        lines = replica.control("CLIENT", "LIST", *choice).decode().splitlines()
        return [dict(field.split("=") for field in line.split()) for line in lines]

    assert sorted(client["flags"] for client in listed()) == ["M", "N"]
    assert [client["flags"] for client in listed("TYPE", "normal")] == ["N"]
    assert replica.control("CLIENT", "KILL", "TYPE", "master", "USER", "default") == 0
    for count, (word, field) in enumerate([("TYPE", None), ("ID", "id"), ("ADDR", "addr"), ("LADDR", "laddr")]):
        link, = eventually(lambda: listed("TYPE", "master"))
        assert (link["addr"], link["user"]) == ("%s:%d" % primary.address, "(superuser)")
        assert listed("ID", link["id"])[0]["laddr"] == link["laddr"] and syncs(primary) == (1, count)
        assert replica.control("CLIENT", "KILL", word, link[field] if field else "master") == 1
        assert listed("ID", link["id"]) == []
    replica.control("REPLICAOF", "NO", "ONE")
    assert listed("TYPE", "master") == [] and replica.control("CLIENT", "KILL", "TYPE", "master") == 0
