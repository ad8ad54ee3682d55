"""A limit on the size of files stands in for a full disk: unlike faulty_disk.c, it holds for io_uring too."""
import pytest

from persistence.servers import LOG, Keeper, increment, status
from support.client import eventually

MISCONF = "MISCONF Errors writing to the AOF file: File too large"


@pytest.fixture(params=["everysec", "always"])
def server(request, layout, launch):
    launch()  # It skips a back end that this host refuses.
    with Keeper(*LOG, "--appendfsync", request.param, shards=layout[0], backend=layout[1]) as server:
        server.control("DEBUG", "SET-ACTIVE-EXPIRE", 0)
        server.set_clock(1000)
        server.control.pipeline([["SET", "kept", "x" * 20000], ["SET", "brief", "v", "PX", 1]])
        server.set_clock(2000)
        server.limit_files(increment(server).stat().st_size + 100)
        server.writer = server.connect()
        server.writer.send("SET", "held", "y" * 1000)
        eventually(lambda: status(server)["aof_last_write_status"] == "err")
        yield server


def test_it_serves_reads_refuses_writes_and_recovers_by_itself(server):
    client = server.connect()
    assert client("SET", "refused", 1) == MISCONF
    assert client.pipeline([["MULTI"], ["INCR", "refused"], ["EXEC"]])[1] == MISCONF
    assert client.pipeline([["STRLEN", "kept"], ["GET", "brief"], ["EXISTS", "refused"]]) == [20000, None, 0]
    assert not server.writer.has_input(0.15)

    server.limit_files()
    assert server.writer.read() == "OK"
    assert client("SET", "later", 1) == "OK" and status(server)["aof_last_write_status"] == "ok"
    server.restart()
    assert sorted(server.control("KEYS", "*")) == [b"held", b"kept", b"later"]


def test_a_crash_meanwhile_loses_only_what_was_not_acknowledged(server):
    acknowledged = server.argv[-1] == "always"
    if acknowledged:
        server.control("BGREWRITEAOF")  # Compressed, the data fits.
        assert server.writer.read() == "OK"
    assert not server.writer.has_input()
    server.restart()
    assert server.control.pipeline([["STRLEN", "kept"], ["EXISTS", "held"]]) == [20000, acknowledged]


def test_only_force_stops_it_meanwhile(server):
    assert server.control("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
    server.control.send("SHUTDOWN", "FORCE")
    server.stop(None)
    assert server.writer.read_to_end() == b""


@pytest.fixture
def baseless():
    """Its log has been turned on, but gets no base while `obstacle` is there."""
    with Keeper("--save", "") as server:
        server.obstacle = server.directory / "appendonlydir/appendonly.aof.1.base.rdb"
        server.obstacle.mkdir(parents=True)
        assert server.control("CONFIG", "SET", "appendonly", "yes") == "OK"
        eventually(lambda: status(server)["aof_last_bgrewrite_status"] == "err")
        server.limit_files(10000)
        server.writers = []

        def fails_to_write():
            server.writers.append(server.connect())
            server.writers[-1].send("SET", "held", "y" * 20000)  # Compressed, it fits in a base.
            return status(server)["aof_last_write_status"] == "err"

        eventually(fails_to_write)
        yield server
        server.crash()


def test_an_error_ends_with_the_file_that_had_it(baseless):
    baseless.obstacle.rmdir()
    baseless.control("BGREWRITEAOF")
    assert baseless.control("WAITAOF", 1, 0, 0) == [1, 0]
    baseless.limit_files()
    eventually(lambda: baseless.control("SET", "later", 1) == "OK")
    baseless.restart(*LOG)
    assert baseless.control("EXISTS", "held", "later") == 2


def test_no_reply_waits_for_a_file_that_was_given_up_before_it_counted(baseless):
    baseless.control("BGREWRITEAOF")
    assert {writer.read() for writer in baseless.writers} - {MISCONF} == {"OK"}
    assert baseless.control("WAITAOF", 1, 0, 1) == [0, 0]
