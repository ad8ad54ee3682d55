"""DEBUG RELOAD and LOADAOF."""
import concurrent.futures

import pytest

from persistence.servers import LOG, Keeper, await_jobs
from support.resp import NIL_ARRAY, Error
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
        for argv in ["LOADAOF"], ["RELOAD", "NOSAVE"], ["RELOAD", "SOON"]:
            assert isinstance(client("DEBUG", *argv), Error)
        replies = client.pipeline([("SAVE",), ("SET", "k", "later"), ("DEBUG", "RELOAD", "NOSAVE"), ("GET", "k")])
        assert replies == ["OK", "OK", "OK", b"saved"]
        snapshot = server.directory / "dump.rdb"
        snapshot.write_bytes(snapshot.read_bytes().replace(b"saved", b"wrong"))
        assert "Error trying to load the RDB dump" in client("DEBUG", "RELOAD", "NOSAVE")
        assert client("GET", "k") == b"saved"


def test_a_snapshot_joins_the_data_and_replaces_only_when_asked():
    with Keeper(*LOG) as server:
        client, watcher = server.control, server.connect()
        await_jobs(server)
        client.pipeline([("FUNCTION", "LOAD", LIBRARY), ("MSET", "both", "saved", "gone", "saved"), ("SAVE",),
                         ("DEL", "both", "gone"), ("RPUSH", "both", "later"), ("SET", "new", "later")])
        assert "Error trying to load the RDB dump" in client("DEBUG", "RELOAD", "NOSAVE", "NOFLUSH")
        assert client("LRANGE", "both", 0, -1) == [b"later"]
        watcher("WATCH", "both")
        assert client("DEBUG", "RELOAD", "NOSAVE", "NOFLUSH", "MERGE") == "OK"
        assert watcher.pipeline([("MULTI",), ("EXEC",)]) == ["OK", NIL_ARRAY]
        merged = [b"saved", b"saved", b"later"]
        assert client("MGET", "both", "gone", "new") == merged
        server.crash()
        server.start()
        assert server.control("MGET", "both", "gone", "new") == merged
        assert server.control("FCALL", "one", 0) == 1
