"""What else can happen to a server while it leads, follows or syncs."""
import threading

import pytest

from persistence.disk import NAME, SYNC, WRITE, Disk
from persistence.servers import LOG, Keeper, await_jobs, increment
from replication.group import assert_equal, await_link, await_offset, fill, follow, frozen, server_of, state, syncs
from support.client import eventually


@pytest.mark.parametrize("keeping", [LOG, ["--save", "3600 1", "--appendonly", "no"]], ids=["log", "snapshot"])
def test_a_primary_that_cannot_store_writes_fails_sentinels_ping(up, keeping):
    primary = up(Keeper(*keeping))
    primary.control("SET", "k", "x" * 20000)
    primary.limit_files(100)
    primary.connect().send_all([["SET", "held", 1], ["BGSAVE"]])
    eventually(lambda: primary.control("PING").startswith("MISCONF"))
    assert primary.control("EVAL", "return redis.call('PING')", 0) == "PONG"
    primary.limit_files()
    primary.control("BGSAVE")
    eventually(lambda: primary.control("PING") == "PONG")


def test_a_replica_with_a_full_disk_confirms_nothing_and_then_catches_up(up):
    primary = up(server_of(2))
    replica = follow(up(Keeper(*LOG, "--replica-serve-stale-data", "no")), primary)
    assert primary.control.pipeline([["SET", "k", "x" * 20000], ["WAIT", 1, 0]]) == ["OK", 1]
    replica.limit_files(increment(replica).stat().st_size)
    for n in range(1, 21):
        assert primary.control.pipeline([["INCR", "n"], ["WAIT", 1, 2]]) == [n, 0]
    await_link(replica, "down")
    assert "log here cannot be written" in state(replica)["master_link_error"]
    assert replica.control("GET", "n").startswith("MASTERDOWN")
    replica.limit_files()
    assert primary.control("WAIT", 1, 0) == 1
    assert_equal(primary, replica)
    assert syncs(primary) == (1, 0)


@pytest.mark.parametrize("kill", [True, False], ids=["killed", "failed"])
def test_a_full_sync_that_ends_at_any_step_leaves_the_old_data_or_the_new(up, kill):
    primary, replica = up(server_of(2)), Keeper(*LOG, shards=2)
    disk = Disk(replica)
    up(replica)
    primary.control("MSET", "a", "new", "b", "new")
    old, new = [b"old", None, b"old"], [b"new", b"new", None]
    outcomes = []
    for steps in range(100):
        replica.control.pipeline([["FLUSHALL"], ["MSET", "a", "old", "c", "old"]])
        disk.fail(WRITE | SYNC | NAME, after=steps, count=1, kill=kill)
        is_up = False
        try:
            replica.control("REPLICAOF", *primary.address)
            eventually(lambda: state(replica).get("master_link_error") != "")  # It is up, or says why not.
            is_up = state(replica)["master_link_status"] == "up"
        except (ConnectionError, EOFError):
            assert kill
        has_failed = disk.has_failed()
        disk.mend()
        replica.kill()
        replica.start()
        outcomes.append(replica.control("MGET", "a", "b", "c"))
        assert outcomes[-1] == new or (outcomes[-1] == old and not is_up)
        if not has_failed:
            break
    assert old in outcomes and outcomes[-1] == new


def test_no_write_is_lost_or_doubled_whatever_either_side_is_asked_meanwhile(up, dice, effort):
    primary, replica = up(Keeper(*LOG, shards=3)), up(Keeper(*LOG, shards=2))
    fill(primary, 5000)
    counters, done = [f"n{i}" for i in range(16)], threading.Event()

    def write(client):
        while not done.wait(0.001):
            client.pipeline(["INCR", key] for key in counters)

    either = [[["SAVE"]], [["BGSAVE"]], [["BGREWRITEAOF"]], [["CONFIG", "SET", "appendonly", "no"]],
              [["CONFIG", "SET", "appendonly", "yes"]], [["CLIENT", "PAUSE", 2, "WRITE"]],
              [["EVAL", "for i = 1, 300000 do end", 0]]]
    choices = [(server, commands) for server in (primary, replica) for commands in either] + [
        (primary, [["CLIENT", "KILL", "TYPE", "replica"]]), (replica, [["CLIENT", "KILL", "TYPE", "master"]]),
        *[(replica, [["REPLICAOF", "NO", "ONE"], ["INCR", "n0"], ["REPLICAOF", *primary.address]])] * 3]
    writer = threading.Thread(target=write, args=[primary.connect()])
    writer.start()
    try:
        follow(replica, primary)
        for _ in range(int(150 * effort)):
            server, commands = dice.choice(choices)
            server.control.pipeline(commands)
    finally:
        done.set()
        writer.join()
    eventually(lambda: str(replica.control("REPLICAOF", *primary.address)).startswith("OK"))
    await_offset(primary, replica)
    expected = primary.control.pipeline([["DBSIZE"], ["MGET", *counters]])
    assert replica.control.pipeline([["DBSIZE"], ["MGET", *counters]]) == expected
    replica.control("CONFIG", "SET", "appendonly", "yes")
    await_jobs(replica)
    replica.restart()
    assert replica.control.pipeline([["DBSIZE"], ["MGET", *counters]]) == expected


def test_a_replica_that_never_reads_its_snapshot_holds_up_nobody(up):
    primary = up(server_of(2, "--client-output-buffer-limit", "replica 4mb 0 0", "--repl-backlog-size", "1mb",
                           "--rdbcompression", "no"))
    fill(primary, 200, size=100000)
    primary.connect().send("PSYNC", "?", -1)
    eventually(lambda: "send_bulk" in state(primary).get("slave0", ""))
    assert primary.control("SAVE") == "OK"
    other = follow(up(server_of(1)), primary)
    for _ in range(60):
        assert primary.control.pipeline([["SET", "k", "x" * 100000], ["WAIT", 1, 0]]) == ["OK", 1]
    eventually(lambda: state(primary)["connected_slaves"] == "1")
    assert other.control("DBSIZE") == 201


def test_a_paused_primary_still_shows_that_it_lives(up):
    primary = up(server_of(2, "--repl-ping-replica-period", 1))
    replica = follow(up(server_of(1)), primary)
    primary.control("CLIENT", "PAUSE", 10**6, "WRITE")
    paused_at = int(state(primary)["master_repl_offset"])
    eventually(lambda: int(state(replica)["slave_repl_offset"]) > paused_at)


def test_a_failover_waits_for_the_writes_of_its_own_transaction(up):
    old = up(server_of(2, "--repl-ping-replica-period", 3600))
    new = follow(up(server_of(2)), old)
    assert old.control.pipeline([["INCR", "n"], ["WAIT", 1, 0]]) == [1, 1]
    with frozen(new):
        assert old.control.pipeline([["MULTI"], ["INCR", "n"], ["FAILOVER"], ["EXEC"]])[-1] == [2, "OK"]
        old.control("CONFIG", "RESETSTAT")  # It runs alone, so the failover has had its first look.
        assert state(old)["master_failover_state"] == "waiting-for-sync"
    await_link(old)
    assert new.control("GET", "n") == b"2"


def test_a_forced_failover_goes_ahead_when_its_time_is_up(up):
    old = up(server_of(2))
    new = follow(up(server_of(2)), old)
    failover = ["FAILOVER", "TO", *new.address, "FORCE", "TIMEOUT", 20]
    with frozen(new):
        assert old.control.pipeline([["INCR", "n"], failover]) == [1, "OK"]
        eventually(lambda: state(old)["master_failover_state"] == "failover-in-progress")
    await_link(old)
    assert_equal(new, old)


def test_a_link_that_was_down_stays_as_old_when_it_is_pointed_elsewhere(up):
    primary, absent = up(server_of(1)), up(server_of(1))
    replica = follow(up(server_of(1)), primary)
    primary.control.pipeline([["INCR", "n"], ["WAIT", 1, 0]])
    absent.stop(), primary.stop()
    await_link(replica, "down")
    replica.control("REPLICAOF", *absent.address)
    assert int(state(replica)["master_link_down_since_seconds"]) >= 0


def test_a_snapshots_position_counts_a_write_behind_a_command_that_was_refused_late(up):
    """Both clients wait to run alone, and then the first takes the second's permission away."""
    server = up(Keeper("--save", "", "--repl-ping-replica-period", 3600, shards=1))
    follow(up(server_of(1)), server)
    admin, user = server.connect(), server.connect()
    admin("ACL", "SETUSER", "u", "on", "nopass", "~*", "+@all")
    user("AUTH", "u", "x")
    with frozen(server):
        admin.send("ACL", "SETUSER", "u", "-config")
        user.send_all([["CONFIG", "RESETSTAT"], ["INCR", "n"], ["SAVE"]])
    assert [user.read() for _ in range(3)][1:] == [1, "OK"]
    offset = int(state(server)["master_repl_offset"])
    server.restart()
    assert (server.control("GET", "n"), int(state(server)["second_repl_offset"])) == (b"1", offset + 1)
