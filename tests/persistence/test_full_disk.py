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
