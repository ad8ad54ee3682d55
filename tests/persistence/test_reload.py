"""DEBUG RELOAD and LOADAOF."""
import concurrent.futures

import pytest

from persistence.servers import LOG, await_jobs
from support.resp import Error
from support.server import Gyre

LIBRARY = "#!lua name=lib\nredis.register_function('one', function() return 1 end)"


@pytest.mark.parametrize("how, flags", [("RELOAD", []), ("RELOAD", LOG), ("LOADAOF", LOG)])
def test_the_data_comes_back_with_every_acknowledged_write(how, flags):
    with Gyre(*flags) as server, concurrent.futures.ThreadPoolExecutor() as pool:
        client, writer = server.connect(), server.connect()
        await_jobs(server)
        client.pipeline([("FUNCTION", "LOAD", LIBRARY), ("SELECT", 1), ("HSET", "h", "f", 1),
                         ("SET", "s", 1, "EX", 999), ("APPEND", "edited", "x"), ("APPEND", "edited", "y")])
        before = client("DEBUG", "DIGEST-VALUE", "h", "s", "edited")
        reloads = pool.submit(client.pipeline, [("DEBUG", how)] * 3)
        acknowledged = 0
        while not reloads.done():
            acknowledged += isinstance(writer("INCR", "n"), int)
        assert reloads.result() == ["OK"] * 3
        assert int(writer("GET", "n") or 0) == acknowledged
        assert client("DEBUG", "DIGEST-VALUE", "h", "s", "edited") == before
        assert client("FCALL", "one", 0) == 1
        if how == "RELOAD":
            assert client("OBJECT", "ENCODING", "edited") == b"embstr"  # It was built anew.
        else:
            assert server.log().count("Loaded the log") == 3


def test_nosave_goes_back_to_the_snapshot_and_a_refusal_changes_nothing():
    with Gyre() as server:
        client = server.control
        client("SET", "k", "saved")
        for argv in ["LOADAOF"], ["RELOAD", "NOSAVE"], ["RELOAD", "MERGE"]:
            assert isinstance(client("DEBUG", *argv), Error)
        replies = client.pipeline([("SAVE",), ("SET", "k", "later"), ("DEBUG", "RELOAD", "NOSAVE"), ("GET", "k")])
        assert replies == ["OK", "OK", "OK", b"saved"]
        snapshot = server.directory / "dump.rdb"
        snapshot.write_bytes(snapshot.read_bytes().replace(b"saved", b"wrong"))
        assert "Error trying to load the RDB dump" in client("DEBUG", "RELOAD", "NOSAVE")
        assert client("GET", "k") == b"saved"
