"""What a crash can leave is cut back; anything else stops start-up with file and offset."""
import re
import shutil

import pytest

from persistence.servers import ALWAYS, LOG, MANIFEST, Keeper, await_jobs, check, copy_data, increment
from support.resp import encode

BASE, INCREMENT = "appendonlydir/appendonly.aof.2.base.rdb", "appendonlydir/appendonly.aof.2.incr.aof"
TRANSACTIONS = 6
SOUND, DAMAGED, TORN = 0, 1, 2


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A directory, and where each transaction ends in its increment."""
    directory = tmp_path_factory.mktemp("log")
    with Keeper(*ALWAYS) as server:
        server.control("SET", "in the base", "x" * 30)
        server.control("BGREWRITEAOF")
        await_jobs(server)
        ends = []
        for _ in range(TRANSACTIONS):
            server.control.pipeline([["MULTI"], ["INCR", "a"], ["SET", "pad", "p" * 400], ["INCR", "b"], ["EXEC"]])
            ends.append(increment(server).stat().st_size)
        server.stop()
        copy_data(server.directory, directory)
    return directory, ends


@pytest.fixture
def server(original):
    """It has loaded a copy of that, and stopped."""
    with Keeper(*LOG, data=original[0]) as server:
        server.stop()
        yield server


def counters(server):
    return [int(value or 0) for value in server.control("MGET", "a", "b")]


def flipped(data, at, bit=1):
    return data[:at] + bytes([data[at] ^ bit]) + data[at + 1:]


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_torn_end_is_cut_back_and_kept(server, original, zeros, dice, effort):
    path, ends = server.directory / INCREMENT, original[1]
    data = path.read_bytes()
    in_frames = [at for at in range(ends[-1]) if not data.startswith(b"#G ", at)]
    for length in [1, ends[1] + 2, ends[1] + 37, ends[-1] - 1, *dice.sample(in_frames, int(6 * effort))]:
        torn, whole = data[:length] + bytes(zeros), [end for end in ends if end <= length]
        path.write_bytes(torn)
        assert check(server.directory / MANIFEST)[0] == TORN and path.read_bytes() == torn
        server.start()
        assert counters(server) == [len(whole)] * 2
        [copy] = path.parent.glob("*.cut-*")
        assert path.read_bytes() + copy.read_bytes() == torn
        copy.unlink()
        server.control("INCR", "a")
        server.restart()
        assert counters(server) == [len(whole) + 1, len(whole)]
        server.stop()


def test_cutting_can_be_forbidden(server):
    path = server.directory / INCREMENT
    path.write_bytes(torn := path.read_bytes()[:-3])
    assert "aof-load-truncated" in server.refusal("--aof-load-truncated", "no")
    assert path.read_bytes() == torn


def test_a_transaction_that_redis_left_open_is_cut(server):
    with open(server.directory / INCREMENT, "ab") as log:
        log.write(b"".join(map(encode, [["INCR", "a"], ["MULTI"], ["INCR", "b"]])))
    server.start()
    server.control("INCR", "a")
    server.restart()
    assert counters(server) == [TRANSACTIONS + 2, TRANSACTIONS]


def test_a_flipped_bit_in_the_log_is_found(server, original, dice, effort):
    path, ends = server.directory / INCREMENT, original[1]
    data = path.read_bytes()
    headers = [*range(ends[-2], ends[-2] + 37, 2), *range(ends[0] + 1, ends[0] + 37, 4)]
    for at in [*headers, *dice.sample(range(len(data)), int(25 * effort))]:
        path.write_bytes(damaged := flipped(data, at, 1 << dice.randrange(7)))
        frame = data.rindex(b"#G ", 0, at + 3)
        assert f"{INCREMENT} at offset {frame}:" in server.refusal(), at
        assert path.read_bytes() == damaged


def test_zeros_in_what_was_synced_are_damage(server):
    path = server.directory / INCREMENT
    data = path.read_bytes()
    path.write_bytes(data[:512] + bytes(512) + data[1024:])
    assert f"{INCREMENT} at offset" in server.refusal()
    assert check(path)[0] == check(server.directory / MANIFEST)[0] == DAMAGED


def test_a_damaged_base_or_snapshot_is_found(server, dice, effort):
    data = (server.directory / BASE).read_bytes()
    places = dice.sample(range(9, len(data)), min(int(8 * effort), len(data) - 9))
    for damaged in [b"", data[:-1], flipped(data, 0), *(flipped(data, at) for at in places)]:
        for name, flags in [("dump.rdb", ["--appendonly", "no"]), (BASE, [])]:
            (server.directory / name).write_bytes(damaged)
            assert re.search(rf"{name} at offset \d+", server.refusal(*flags))
        assert check(server.directory / "dump.rdb")[0] == DAMAGED


@pytest.mark.parametrize("name", [BASE, INCREMENT, MANIFEST])
def test_a_missing_file_is_named(server, name):
    (server.directory / name).unlink()
    assert name in server.refusal()


@pytest.mark.parametrize("text", ["", "file a seq 1\n", "file ../a seq 1 type i\n", "file a seq 1 type x\n",
                                  "file a seq 2 type i\nfile b seq 1 type i\n", 'file "a seq 1 type b\n'])
def test_a_wrong_manifest_is_named(server, text):
    (server.directory / MANIFEST).write_text(text)
    assert f"Cannot load {MANIFEST}" in server.refusal()


def test_an_increment_that_ends_before_the_next_says_it_does_is_damage(server, original):
    (server.directory / "appendonlydir/appendonly.aof.3.base.rdb").mkdir()  # So the rewrite fails half-way.
    server.start("--appendfsync", "always")
    server.control("BGREWRITEAOF")
    await_jobs(server)
    assert [server.control("INCR", "a") for _ in range(3)][-1] == TRANSACTIONS + 3
    server.restart()
    assert counters(server) == [TRANSACTIONS + 3, TRANSACTIONS]
    server.stop()
    path = server.directory / INCREMENT
    path.write_bytes(path.read_bytes()[:original[1][-2]])
    assert "ends too early" in server.refusal()


@pytest.mark.parametrize("argv, why", [(["NOSUCH", "k"], "NOSUCH"), (["LPUSH", "a", "x"], "WRONGTYPE"),
                                       (["SELECT", 99], "databases"), (["SHUTDOWN"], "SHUTDOWN")])
def test_a_command_that_cannot_be_replayed_is_named(server, argv, why):
    with open(server.directory / INCREMENT, "ab") as log:
        log.write(encode(argv) + encode(["SET", "k", "v"]))
    assert re.search(rf"{INCREMENT} at offset \d+: .*{why}", server.refusal())


def test_a_command_on_a_damaged_sketch_is_skipped_with_a_warning(server):
    with open(server.directory / INCREMENT, "ab") as log:
        log.write(b"".join(map(encode, [["PFADD", "k", 1], ["APPEND", "k", b"\x80"], ["PFCOUNT", "k"], ["INCR", "a"]])))
    server.start()
    assert counters(server) == [TRANSACTIONS + 1, TRANSACTIONS] and "Skipping a replayed pf" in server.log()


def test_check_takes_each_kind_of_file_and_changes_nothing(original, tmp_path):
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert [check(tmp_path / name)[0] for name in (BASE, INCREMENT, MANIFEST, "absent")] == [SOUND] * 3 + [DAMAGED]
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
