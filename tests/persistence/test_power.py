"""Power cuts, and operations that fail, at every step."""
import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from persistence.disk import ANY, NAME, SYNC, WRITE, Disk
from persistence.ledger import Ledger
from persistence.servers import ALWAYS, LOG, MANIFEST, Keeper, await_jobs, increment, status
from support.client import PATIENCE_S, eventually
from support.resp import Error


def on_disk(*flags):
    server = Keeper(*flags, shards=2)
    return server, Disk(server)


def verify_power_cuts(disk, ledger, dice, count, flags=LOG, refusals=False):
    """The notes say how much of the order had been promised."""
    for replay in disk.moments(dice, count):
        survivor = Keeper(*flags, shards=dice.choice([1, 2]))
        replay.cut_power(survivor.directory, dice)
        with survivor:
            ledger.verify(survivor.control, max(map(int, replay.notes), default=0), refusals)
            survivor.crash()


def work(ledger, turns, note=lambda text: None, depth=2):
    for _ in range(turns):
        ledger.send(depth)
        assert not ledger.receive(note)


def test_with_always_a_power_cut_loses_nothing_acknowledged(dice, effort):
    (server, disk), ledger = on_disk(*ALWAYS), Ledger()
    with server:
        for job in ["BGREWRITEAOF", "BGSAVE", "BGREWRITEAOF"]:
            ledger.connect(server, 3)
            work(ledger, 3, disk.note)
            server.control(job)
            work(ledger, 10, disk.note)
            server.restart()
        verify_power_cuts(disk, ledger, dice, int(60 * effort))


@pytest.mark.parametrize("policy", ["everysec", "no"])
def test_otherwise_it_leaves_a_prefix_with_all_that_waitaof_confirmed(policy, dice, effort):
    (server, disk), ledger = on_disk(*LOG, "--appendfsync", policy), Ledger()
    with server:
        ledger.connect(server, 3)
        for _ in range(4):
            work(ledger, 4)
            server.control("BGREWRITEAOF")
            work(ledger, 12)
            promised = max(ledger.acknowledged) + 1
            assert server.control.pipeline([["INCR", "mine"], ["WAITAOF", 1, 0, 0]])[1] == [1, 0]
            disk.note(str(promised))
        work(ledger, 4)
        server.stop()
        disk.note(str(max(ledger.acknowledged) + 1))
        verify_power_cuts(disk, ledger, dice, int(40 * effort))


def test_everysec_syncs_unasked():
    server, disk = on_disk(*LOG)
    with server:
        server.control("SET", "k", "v")
        eventually(lambda: disk.events()[-1][1] == "sync")


def test_a_snapshot_is_the_old_one_or_the_new_one(dice, effort):
    flags = ["--save", ""]
    (server, disk), ledger = on_disk(*flags), Ledger()
    with server:
        ledger.connect(server, 2)
        for job in ["SAVE", "BGSAVE", "SAVE"]:
            work(ledger, 3)
            promised = max(ledger.acknowledged) + 1
            server.control(job)
            work(ledger, 3)
            await_jobs(server)
            disk.note(str(promised))
        verify_power_cuts(disk, ledger, dice, int(15 * effort), flags)


def each_step(dice, effort):
    """Every step with an effort of 3 or more, otherwise a sample."""
    stride = 1 if effort >= 3 else round(4 / effort)
    return itertools.count(dice.randrange(stride), stride)


def receive_nursing(server, ledger, disk):
    """Asks at once for the rebuild that the server would begin after a pause."""
    with ThreadPoolExecutor(1) as pool:
        errors = pool.submit(ledger.receive, disk.note)
        while wait([errors], 0.02).not_done:
            if status(server)["aof_last_write_status"] == "err":
                server.control("BGREWRITEAOF")
        return errors.result()


@pytest.mark.parametrize("count", [1, 3])
def test_a_failure_at_any_step_loses_nothing(count, dice, effort):
    for step in each_step(dice, effort):
        (server, disk), ledger = on_disk(*ALWAYS), Ledger()
        with server:
            ledger.connect(server, 2)
            work(ledger, 1, disk.note)
            disk.fail(ANY, step, count)
            for job in ["PING", "BGREWRITEAOF", "PING", "BGSAVE"]:
                server.control(job)
                ledger.send()
                errors = receive_nursing(server, ledger, disk)
                assert all("MISCONF" in error or "EXECABORT" in error for error in errors)
                await_jobs(server)
            failed = disk.has_failed()
            disk.mend()
            server.control("BGREWRITEAOF")
            await_jobs(server)
            ledger.send()
            receive_nursing(server, ledger, disk)
            verify_power_cuts(disk, ledger, dice, 3, refusals=True)
            server.restart()
            ledger.verify(server.control, refusals=True)
        if not failed:
            assert step > 25
            return


def test_a_crash_at_any_step_and_then_a_power_cut_lose_nothing(dice, effort):
    """What the first server left unsynced, the second must sync before it builds on it."""
    for step in each_step(dice, effort):
        (server, disk), ledger = on_disk(*ALWAYS), Ledger()
        with server:
            ledger.connect(server, 2)
            work(ledger, 1, disk.note)
            disk.fail(ANY, step, kill=True)
            with contextlib.suppress(EOFError, ConnectionError):
                server.control("BGREWRITEAOF")
                work(ledger, 2, disk.note)
                await_jobs(server)
            server.kill()
            failed = disk.has_failed()
            disk.mend()
            server.start()
            ledger.connect(server, 2)
            work(ledger, 1, disk.note)
            for _ in range(3):
                verify_power_cuts(disk, ledger, dice, 0)
        if not failed:
            assert step > 15
            return


def test_a_first_start_that_is_cut_short_keeps_the_snapshot_that_it_loaded(dice, effort):
    server, disk = on_disk("--save", "", "--appendonly", "no")
    with server:
        assert server.control.pipeline([["SET", "k", "v"], ["SAVE"]]) == ["OK", "OK"]
        disk.note("saved")
        server.restart(*LOG)
        for replay in disk.moments(dice, int(30 * effort)):
            survivor = Keeper(*LOG, shards=1)
            replay.cut_power(survivor.directory, dice)
            with survivor:
                assert survivor.control("GET", "k") == b"v" or not replay.notes


@pytest.mark.parametrize("flags", [LOG, ALWAYS], ids=["everysec", "always"])
def test_a_failed_sync_leads_to_a_rebuild_from_memory(flags, dice):
    (server, disk), ledger = on_disk(*flags), Ledger()
    with server:
        ledger.connect(server, 1)
        work(ledger, 1)
        suspect, writer = increment(server), server.connect()
        assert writer.pipeline([["SET", "k", "old"], ["WAITAOF", 1, 0, 0]]) == ["OK", [1, 0]]  # No sync is due now.
        disk.fail(SYNC)
        writer.send("SET", "k", "v")
        eventually(lambda: status(server)["aof_last_write_status"] == "err")
        assert server.control("SET", "k", "v") == "MISCONF Errors writing to the AOF file: Input/output error"
        assert server.control("WAITAOF", 1, 0, 10) == [0, 0]
        assert writer.has_input(PATIENCE_S) if flags is LOG else not writer.has_input()
        disk.mend()
        assert writer.read() == "OK"
        eventually(lambda: status(server)["aof_last_write_status"] == "ok")
        await_jobs(server)
        disk.note("2")
        assert not suspect.exists()
        verify_power_cuts(disk, ledger, dice, 0)


def test_a_rebuild_that_cannot_read_the_manifest_leaves_the_log_as_it_is():
    server, disk = on_disk(*LOG)
    with server:
        assert server.control.pipeline([["SET", "k", "old"], ["WAITAOF", 1, 0, 0]]) == ["OK", [1, 0]]
        in_force, manifest = increment(server), server.directory / MANIFEST
        confirmed, listed = in_force.read_bytes(), manifest.read_bytes()
        manifest.write_text("unreadable")
        disk.fail(SYNC, count=1)
        server.control("SET", "k", "new")
        eventually(lambda: status(server)["aof_last_bgrewrite_status"] == "err")
        assert in_force.read_bytes().startswith(confirmed) and f"Cannot read {MANIFEST}" in server.log()
        manifest.write_bytes(listed)
        eventually(lambda: server.control("SET", "j", "v") == "OK")
        server.restart()
        assert server.control("MGET", "k", "j") == [b"new", b"v"]


def test_a_failed_snapshot_refuses_writes_until_one_succeeds():
    server, disk = on_disk("--save", "")  # With save points, a retry could slip in between two faults.
    with server:
        client = server.control
        assert client.pipeline([["SET", "k", "old"], ["SAVE"], ["SET", "k", "new"]]) == ["OK"] * 3
        saved = (server.directory / "dump.rdb").read_bytes()
        for kind in (NAME, SYNC, WRITE):
            disk.fail(kind)
            assert isinstance(client("SAVE"), Error)
            assert (server.directory / "dump.rdb").read_bytes() == saved
        assert status(server)["rdb_last_bgsave_status"] == "err" and client("CONFIG", "SET", "save", "3600 1") == "OK"
        assert client("SET", "k", "x").startswith("MISCONF") and client("GET", "k") == b"new"
        assert client("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
        assert client("CONFIG", "SET", "stop-writes-on-bgsave-error", "no") == client("SET", "j", 1) == "OK"
        assert client("CONFIG", "SET", "stop-writes-on-bgsave-error", "yes") == "OK"
        disk.mend()
        eventually(lambda: client("SET", "j", 2) == "OK")
        server.restart()
        assert server.control("GET", "k") == b"new"


def test_the_log_goes_on_after_a_shutdown_that_was_refused(dice):
    (server, disk), ledger = on_disk(*ALWAYS), Ledger()
    with server:
        (server.directory / "dump.rdb").mkdir()  # So no snapshot can take that name.
        ledger.connect(server, 3)
        for _ in range(10):
            ledger.send(4)
            server.control.send_all([["BGREWRITEAOF"], ["SHUTDOWN", "SAVE"]])
            assert not ledger.receive(disk.note)
            assert [server.control.read() for _ in range(2)][1] == "ERR Errors trying to SHUTDOWN. Check logs."
        work(ledger, 1, disk.note)
        verify_power_cuts(disk, ledger, dice, 10)
        (server.directory / "dump.rdb").rmdir()
        server.restart()
        ledger.verify(server.control)
