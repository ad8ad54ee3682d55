"""Nothing depends on the byte at which a read, a link or a block of the backlog ends."""
import itertools
import socket

import pytest

from replication.fake_primary import HISTORY, FakePrimary, snapshot_of
from replication.group import await_link, server_of, state
from support import rdb
from support.client import eventually
from support.resp import encode

# What is applied as a whole. Each time through, they add one to both keys in database 1 and to one in database 2.
UNITS = [b"".join(map(encode, commands)) for commands in (
    [["SELECT", 1]], [["INCR", "a"]], [["MULTI"], ["INCR", "b"], ["SELECT", 2], ["INCRBY", "c", 1], ["EXEC"]],
    [["PING"]])]
STREAM, WHOLE_LENS = b"".join(UNITS), [0, *itertools.accumulate(map(len, UNITS))]
SNAPSHOT = snapshot_of((0, b"new", rdb.strings(b"value")))
BACKLOG_BLOCK = (64 << 10) - 64


def some(places, dice, effort, stride):
    """All of them with an effort of 3 or more, otherwise a sample."""
    return places if effort >= 3 else places[dice.randrange(stride)::stride]


def whole_len(length):
    return max(whole for whole in WHOLE_LENS if whole <= length)


def await_offsets(replica, received, applied):
    fields = ["slave_read_repl_offset", "slave_repl_offset"]
    eventually(lambda: [*map(state(replica).get, fields)] == [str(received), str(applied)])


def assert_applied(replica, times):
    replies = replica.control.pipeline([["SELECT", 1], ["MGET", *"abc"], ["SELECT", 2], ["MGET", *"abc"]])
    assert replies[1::2] == [[b"%d" % times] * 2 + [None], [None, None, b"%d" % times]]


@pytest.fixture
def pair(up):
    primary = up(FakePrimary())
    replica = up(server_of(2, "--replicaof", *primary.address))
    primary.accept()
    primary.sync(SNAPSHOT)
    await_link(replica)
    return primary, replica


def test_a_read_may_end_at_any_byte_of_the_stream(pair):
    primary, replica = pair
    offset = 100
    for cuts in [*([at] for at in range(1, len(STREAM))), range(1, len(STREAM))]:
        for start, end in itertools.pairwise([0, *cuts, len(STREAM)]):
            primary.link.sendall(STREAM[start:end])
            await_offsets(replica, offset + end, offset + whole_len(end))
        offset += len(STREAM)
    assert_applied(replica, len(STREAM))


def test_a_link_may_end_at_any_byte_of_the_stream(pair, dice, effort):
    primary, replica = pair
    offset, cuts = 100, some(range(len(STREAM)), dice, effort, 10)
    for at in cuts:
        primary.link.sendall(STREAM[:at])
        primary.link.shutdown(socket.SHUT_WR)
        primary.stream.read()  # To close with a report unread would discard what was sent.
        assert primary.accept() == [HISTORY, b"%d" % (offset + whole_len(at) + 1)]
        primary.link.sendall(b"+CONTINUE\r\n" + STREAM[whole_len(at):])
        offset += len(STREAM)
    await_offsets(replica, offset, offset)
    assert_applied(replica, len(cuts))


@pytest.mark.parametrize("is_empty", [True, False], ids=["as-it-comes", "stored-first"])
def test_a_read_may_end_at_any_byte_of_a_snapshot_or_its_mark(pair, is_empty, dice, effort):
    primary, replica = pair
    mark = b"0123456789" * 4  # So a part of it looks like its start.
    body = snapshot_of((0, b"new", rdb.strings(mark[:-1]))) + mark
    replica.control("CONFIG", "SET", "replica-read-only", "no")
    for at in some(range(1, len(body)), dice, effort, 12):
        replica.control(*(["FLUSHALL"] if is_empty else ["SET", "new", "old"]))
        primary.accept()
        primary.link.sendall(b"+FULLRESYNC %s %d\r\n$EOF:%s\r\n%s" % (HISTORY, at, mark, body[:at]))
        eventually(lambda: state(replica).get("master_sync_read_bytes") == str(at))
        primary.link.sendall(body[at:])
        await_link(replica)
        assert state(replica)["slave_repl_offset"] == str(at) and replica.control("GET", "new") == mark[:-1]


def answer_to_psync(client, history, first_byte):
    client.send("PSYNC", history, first_byte)
    while (line := client.stream.readline()) == b"\n":  # A sign of life, while a snapshot is awaited.
        pass
    return line.strip()


def test_a_replica_may_go_on_from_either_side_of_a_block_of_the_backlog(up):
    primary = up(server_of(2, "--repl-backlog-size", BACKLOG_BLOCK, "--repl-ping-replica-period", 3600))
    stream = b""
    for end in [3 * BACKLOG_BLOCK - 1, 4 * BACKLOG_BLOCK, 5 * BACKLOG_BLOCK + 1]:
        with primary.connect() as replica:
            history = answer_to_psync(replica, "?", -1).split()[1]
        stream += encode(["SELECT", 0])  # As after any full sync.
        overhead = len(encode(["SET", "k", "x" * (room := end - len(stream) - 100)])) - room
        command = ["SET", "k", bytes(i % 251 for i in range(end - len(stream) - overhead))]
        primary.control(*command)
        stream += encode(command)
        fields = state(primary)
        assert int(fields["master_repl_offset"]) == end
        oldest = int(fields["repl_backlog_first_byte_offset"]) - 1
        for offset in [edge + step for edge in range(0, end + 2, BACKLOG_BLOCK) for step in (-1, 0, 1)]:
            with primary.connect() as replica:
                if answer_to_psync(replica, history, offset + 1) == b"+CONTINUE":
                    assert oldest <= offset <= end and replica.stream.read(end - offset) == stream[offset:]
                else:
                    assert not end - BACKLOG_BLOCK <= offset <= end
