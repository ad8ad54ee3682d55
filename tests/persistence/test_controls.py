"""Defaults, settings and commands."""
import os
import signal
import time

import pytest

from persistence.disk import NAME, Disk
from persistence.ledger import Ledger, add_ballast
from persistence.servers import LOG, MANIFEST, Keeper, await_jobs, increment, status
from support.client import eventually
from support.resp import encode

NO_LOG = ["--appendonly", "no"]


def files(server):
    return sorted(str(path.relative_to(server.directory)) for path in server.directory.rglob("*.*"))


@pytest.mark.parametrize("flags, log, save, kept", [
    ([], "yes", "", True), (NO_LOG, "no", "3600 1 300 100 60 10000", True), (["--save", ""], "no", "", False),
    (["--save", "", *LOG], "yes", "", True), (["--save", "900 1"], "yes", "900 1", True)])
def test_defaults(flags, log, save, kept):
    with Keeper(*flags) as server:
        assert [server.control("CONFIG", "GET", name)[1].decode() for name in ("appendonly", "save")] == [log, save]
        server.control("SET", "k", "v")
        server.stop()
        assert (MANIFEST in files(server), "dump.rdb" in files(server)) == (log == "yes", bool(save))
        server.start()
        assert server.control("EXISTS", "k") == kept


def test_the_directory_is_locked_unless_nothing_is_kept():
    with Keeper() as first, Keeper("--save", "", "--dir", first.directory) as cache:
        assert cache.control("CONFIG", "SET", "appendonly", "yes").startswith("ERR")
        assert cache.control("SAVE") == "ERR" and "dump.rdb" not in files(first)
        cache.stop()
        assert "Another server" in cache.refusal(*LOG)


def test_a_snapshot_becomes_the_base_of_a_first_log():
    with Keeper(*NO_LOG) as server:
        server.control("SET", "k", "v")
        server.stop()
        server.start(*LOG)
        (server.directory / "dump.rdb").unlink()
        server.restart(*LOG)
        assert server.control("GET", "k") == b"v"


def test_a_newer_snapshot_from_elsewhere_stops_start_up():
    with Keeper() as server:
        server.control.pipeline([["SET", "k", "logged"], ["SAVE"]])
        snapshot = server.directory / "dump.rdb"
        os.utime(snapshot, (time.time() + 5,) * 2)
        server.restart()  # That one is its own.
        server.restart(*NO_LOG)
        server.control.pipeline([["SET", "k", "saved"], ["SAVE"]])
        os.utime(snapshot, (time.time() + 5,) * 2)
        server.stop(signal.SIGINT)
        os.utime(snapshot, (time.time() + 5,) * 2)
        assert "move appendonlydir away" in server.refusal() and "move dump.rdb away" in server.refusal(*LOG)
        (server.directory / "appendonlydir").rename(server.directory / "away")
        server.start()
        assert server.control("GET", "k") == b"saved"


def test_the_log_can_be_turned_on_and_off_under_load(dice, effort):
    ledger = Ledger()
    with Keeper("--save", "") as server:
        add_ballast(server.control, 5000)
        for _ in range(max(int(4 * effort), 1)):
            ledger.connect(server, 3)
            for word in [*dice.choices(["yes", "no"], k=8), "yes"]:
                ledger.send(4)
                assert server.control("CONFIG", "SET", "appendonly", word) == "OK"
                if dice.random() < 0.2:
                    server.control("BGREWRITEAOF")
                assert not ledger.receive()
            assert server.control("WAITAOF", 1, 0, 0) == [1, 0]
            ledger.send(4)
            assert not ledger.receive()
            server.restart(*LOG)
            ledger.verify(server.control)
        assert server.control("CONFIG", "SET", "appendonly", "no") == "OK"
        size = increment(server).stat().st_size
        server.control("SET", "k", "v")
        server.stop()
        assert increment(server).stat().st_size == size


def test_the_log_is_rewritten_once_it_has_grown_even_over_several_runs():
    with Keeper("--auto-aof-rewrite-min-size", "100kb") as server:
        for _ in range(2):
            server.restart()
            assert status(server)["aof_rewrites"] == "0"
            server.control.pipeline(["SET", "k", "v" * 1000] for _ in range(55))
        eventually(lambda: status(server)["aof_rewrites"] == "1")
        assert files(server) == [MANIFEST.replace("manifest", end) for end in ("2.base.rdb", "2.incr.aof", "manifest")]
        server.control("INCR", "n")
        sizes = [(server.directory / name).stat().st_size for name in files(server)[:2]]
        for _ in range(2):
            assert [int(status(server)[f"aof_{name}_size"]) for name in ("base", "current")] == [sizes[0], sum(sizes)]
            server.restart()


def test_a_save_point_needs_both_its_time_and_its_changes():
    with Keeper(*NO_LOG, "--save", "1 3") as server:
        started = server.control("LASTSAVE")
        server.control("MSET", "a", 1, "b", 2)
        time.sleep(1.2)
        assert status(server)["rdb_changes_since_last_save"] == "2" and not files(server)
        server.control("SET", "c", 3)
        eventually(lambda: status(server)["rdb_saves"] == "1")
        assert status(server)["rdb_changes_since_last_save"] == "0" and server.control("LASTSAVE") > started
        server.restart()
        assert server.control("DBSIZE") == 3


@pytest.mark.parametrize("points, options, saved", [
    ("900 1", [], True), ("900 1", ["NOSAVE"], False), ("", [], False), ("", ["SAVE", "NOW"], True)])
@pytest.mark.parametrize("running", ["PING", "BGREWRITEAOF"])
def test_shutdown(points, options, saved, running):
    with Keeper(*LOG, "--save", points) as server:
        add_ballast(server.control, 3000)
        server.control.send_all([[running], ["SET", "k", "v"], ["SHUTDOWN", *options]])
        server.stop(None)
        for flags, kept in [([], True), (NO_LOG, saved)]:
            server.start(*flags)
            assert server.control("EXISTS", "k") == kept
            server.crash()


def test_one_job_runs_at_a_time():
    server = Keeper()
    disk = Disk(server)
    with server:
        client = server.control
        with disk.stalled():
            replies = client.pipeline([["BGSAVE"], ["BGSAVE"], ["SAVE"], ["BGREWRITEAOF"]])
        assert replies == ["Background saving started", *["ERR Background save already in progress"] * 2,
                           "Background append only file rewriting scheduled"]
        await_jobs(server)
        with disk.stalled():
            replies = client.pipeline([["BGREWRITEAOF"], ["BGREWRITEAOF"], ["BGSAVE"], ["BGSAVE", "SCHEDULE"]])
        assert [reply.split()[-1] for reply in replies] == ["started", "progress", "possible.", "scheduled"]
        eventually(lambda: (status(server)["rdb_saves"], status(server)["aof_rewrites"]) == ("2", "2"))


def test_waitaof_waits_for_the_first_base():
    server = Keeper("--save", "")
    disk = Disk(server)
    with server:
        disk.fail(NAME)
        assert server.control.pipeline([["CONFIG", "SET", "appendonly", "yes"], ["SET", "k", "v"]]) == ["OK"] * 2
        assert server.control("WAITAOF", 1, 0, 50) == [0, 0]
        assert server.control("SHUTDOWN").startswith("ERR")
        disk.mend()
        assert server.control("WAITAOF", 1, 0, 0) == [1, 0]
        server.restart(*LOG)
        assert server.control("GET", "k") == b"v"


def test_it_answers_while_it_loads():
    with Keeper() as server:
        server.stop()
        slow = encode(["SETRANGE", "k", 1 << 17, "x"]) + encode(["BITOP", "NOT", "k", "k"]) * 10**6
        slower = encode(["SETRANGE", "k", 1 << 21, "x"]) + encode(["BITOP", "NOT", "k", "k"]) * 10**5
        increment(server).write_bytes(slow + slower)  # Only a fast server gets so far.
        size = increment(server).stat().st_size
        server.start("--shards", 1, wait=False)
        assert server.control("GET", "k") == "LOADING Redis is loading the dataset in memory"
        eventually(lambda: status(server)["loading_loaded_bytes"] != "0")
        report = status(server)
        assert int(report["loading_loaded_bytes"]) < size < int(report["loading_total_bytes"])
        server.process.send_signal(signal.SIGSTOP)  # However fast the host, a line of progress falls due.
        time.sleep(2)
        server.process.send_signal(signal.SIGCONT)
        eventually(lambda: "Loading: " in server.log())
        server.stop()
        assert increment(server).stat().st_size == size


def test_snapshots_follow_dir_but_the_log_does_not(tmp_path):
    with Keeper("--enable-protected-configs", "yes") as server:
        assert "cannot move" in server.control("CONFIG", "SET", "dir", tmp_path.as_posix())
        assert server.control("CONFIG", "SET", "appendonly", "no") == "OK"
        for directory in (tmp_path, server.directory):
            commands = [["CONFIG", "SET", "dir", directory.as_posix(), "dbfilename", "other.rdb"], ["SAVE"]]
            assert server.control.pipeline(commands) == ["OK"] * 2 and (directory / "other.rdb").exists()
