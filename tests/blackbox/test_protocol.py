"""Framing, limits and back-pressure."""
import contextlib
import random
import socket
import time

import pytest

from blackbox.process import MB, await_quiet, memory, unsanitized
from support.client import eventually
from support.resp import Error, encode

INLINE = [
    (b"PING\r\n", "PONG"),
    (b"ping\n", "PONG"),
    (b"\r\n\n  \r\n*0\r\n*-1\r\nPING\r\n", "PONG"),
    (b" \t ECHO \t word  \r\n", b"word"),
    (b'ECHO "a b\\x41\\n\\t\\"\\\\\\xZZ"\r\n', b'a bA\n\t"\\xZZ'),
    (b"ECHO 'a \\'b\\n'\r\n", b"a 'b\\n"),
    (b'ECHO ""\r\n', b""),
    (b'ECHO a"b c"\r\n', b"ab c"),
    (b"ECHO " + b"x" * 60_000 + b"\r\n", b"x" * 60_000),
]
BROKEN = [
    (b"*x\r\n", "invalid multibulk length"),
    (b"*\r\n", "invalid multibulk length"),
    (b"*01\r\n", "invalid multibulk length"),
    (b"*+1\r\n", "invalid multibulk length"),
    (b"*2147483648\r\n", "invalid multibulk length"),
    (b"*99999999999999999999\r\n", "invalid multibulk length"),
    (b"*1\r\n+PING\r\n", "expected '$', got '+'"),
    (b"*2\r\n$4\r\nECHO\r\n*1\r\n", "expected '$', got '*'"),
    (b"*1\r\n\r\n", "expected '$', got ' '"),
    (b"*1\r\n$x\r\n", "invalid bulk length"),
    (b"*1\r\n$\r\n", "invalid bulk length"),
    (b"*1\r\n$-1\r\n", "invalid bulk length"),
    (b"*1\r\n$04\r\nPING\r\n", "invalid bulk length"),
    (b"*1\r\n$536870913\r\n", "invalid bulk length"),
    (b"*1\r\n$18446744073709551620\r\nPING\r\n", "invalid bulk length"),
    (b'ECHO "open\r\n', "unbalanced quotes in request"),
    (b"ECHO 'open\r\n", "unbalanced quotes in request"),
    (b'ECHO "a"b\r\n', "unbalanced quotes in request"),
    (b"x" * 70_000, "too big inline request"),
    (b"*" + b"1" * 70_000, "too big mbulk count string"),
]
CONVERSATION = [
    (encode(["SET", "k\r\n", "$3\r\nv"]), b"+OK\r\n"),
    (b"\r\nECHO 'a b'\r\n", b"$3\r\na b\r\n"),
    (encode(["MGET", "k\r\n", ""]), b"*2\r\n$5\r\n$3\r\nv\r\n$-1\r\n"),
    (b"*0\r\nPING\n", b"+PONG\r\n"),
    (encode(["ECHO", "0123456789ab"]), b"$12\r\n0123456789ab\r\n"),
]
REQUESTS, REPLIES = (b"".join(side) for side in zip(*CONVERSATION))


def test_inline_commands(client):
    for request, reply in INLINE:
        client.write(request)
        assert client.read() == reply


def test_a_broken_frame_closes_that_connection_after_earlier_replies(server, client):
    for frame, message in BROKEN:
        other = server.connect()
        other.write(b"INCR before\r\nDEL before\r\n" + frame)
        assert other.read_to_end() == b":1\r\n:1\r\n-ERR Protocol error: %s\r\n" % message.encode()
        assert client("PING") == "PONG"


@pytest.mark.gyre_only
def test_the_line_that_announces_an_argument_is_bounded(client):
    client.write(b"*1\r\n$" + b"1" * 70_000)
    assert client.read_to_end() == b"-ERR Protocol error: too big bulk count string\r\n"


def test_nothing_runs_after_a_broken_frame_or_quit(server, client):
    for last in (b"*x\r\n", b"QUIT\r\n"):
        other = server.connect()
        other.write(last + b"SET after 1\r\n")
        assert other.read_to_end().count(b"\r\n") == 1
        assert client("EXISTS", "after") == 0


@pytest.mark.parametrize("request_line", [b"POST / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nHost: localhost\r\n"])
def test_the_body_of_an_http_request_is_not_run(request_line, server, client):
    browser = server.connect()
    browser.write(request_line + b"\r\nSET smuggled 1\r\n")
    browser.read_to_end()
    assert client("EXISTS", "smuggled") == 0


def test_input_may_be_split_at_any_byte(server, client):
    for split in range(1, len(REQUESTS)):
        client.write(REQUESTS[:split])
        server.control("PING")
        time.sleep(0.001)
        client.write(REQUESTS[split:])
        assert client.stream.read(len(REPLIES)) == REPLIES, split
    for byte in REQUESTS:
        client.write(bytes([byte]))
        time.sleep(0.0005)
    assert client.stream.read(len(REPLIES)) == REPLIES


def test_values_of_every_size_survive_arbitrary_pieces(client):
    dice = random.Random(1)
    values = [dice.randbytes(max(2**power + nudge, 0)) for power in range(22) for nudge in (-30, -1, 0, 1)]
    data = b"".join(encode(["SET", i, value]) + encode(["GET", i]) for i, value in enumerate(values))
    start = 0
    while start < len(data):
        size = dice.choice([1, 7, 1000, 4096, 70_000])
        client.write(data[start:start + size])
        start += size
    for value in values:
        assert (client.read(), client.read() == value) == ("OK", True), len(value)


def test_a_reply_keeps_the_value_as_it_was_read(client):
    old = b"o" * (4 * MB)
    replies = client.pipeline([["SET", "k", old], ["GET", "k"], ["SETRANGE", "k", 0, "new"], ["GET", "k"],
                               ["APPEND", "k", "!"], ["DEL", "k"], ["SET", "k", b"z" * len(old)]])
    assert (replies[1] == old, replies[3] == b"new" + old[3:]) == (True, True)


def test_so_does_a_part_of_it_whoever_reads_it(client, dice):
    for size in (4096, 5000, 20_000, 3 * MB):
        value = dice.randbytes(size)
        for first, last in [(0, size - 1), (1, size - 2), sorted(dice.sample(range(size), 2)), (size - 4096, size)]:
            read, part = ["GETRANGE", "k", first, last], value[first:last + 1]
            replies = client.pipeline([
                ["SET", "k", value], read, ["EVAL", "return redis.call(unpack(ARGV))", 0, *read],
                ["MULTI"], read, ["SETRANGE", "k", first, "new"], ["DEL", "k"], ["EXEC"]])
            assert [reply == part for reply in (replies[1], replies[2], replies[-1][0])] == [True] * 3


def test_a_command_may_have_very_many_arguments(client):
    names = range(200_000)
    assert client("MSET", *(word for name in names for word in (name, name))) == "OK"
    assert client("MGET", *names) == [b"%d" % name for name in names]
    assert client("DEL", *names, *names) == len(names)


def test_the_default_limits(client):
    for name, value in (("proto-max-bulk-len", 512 * MB), ("client-query-buffer-limit", 1024 * MB)):
        assert int(client("CONFIG", "GET", name)[1]) == value
    assert client("SETRANGE", "k", 512 * MB, "x").startswith("ERR string exceeds maximum allowed size")


def test_the_limit_on_a_value_is_exact(launch):
    client = launch("--proto-max-bulk-len", "1mb").connect()
    assert client("SET", "k", b"x" * MB) == "OK"
    assert isinstance(client("APPEND", "k", "x"), Error)
    client.write(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (MB + 1))
    assert client.read_to_end() == b"-ERR Protocol error: invalid bulk length\r\n"


@pytest.mark.parametrize("opening, filler", [
    pytest.param(b"*2\r\n$4\r\nECHO\r\n$100000000\r\n", b"x" * 1000, id="one argument"),
    pytest.param(b"*100000000\r\n", b"$990\r\n" + b"x" * 990 + b"\r\n", id="many arguments",
                 marks=pytest.mark.gyre_only),
    pytest.param(b"MULTI\r\n", encode(["SET", "k", "x" * 1000]), id="transaction"),
    pytest.param(b"BLPOP nothing 0\r\n", encode(["SET", "k", "x" * 1000]), id="blocked"),
])
def test_too_much_unexecuted_input_closes_the_connection(opening, filler, launch):
    server = launch("--client-query-buffer-limit", "1mb")
    client = server.connect()
    with contextlib.suppress(ConnectionError):
        client.write(opening + filler * 4000)
    client.read_to_end()
    assert server.control("EXISTS", "k") == 0


def test_a_client_that_is_killed_while_it_cannot_write_is_told_at_once(server, client):
    victim = server.connect()
    victim_id = victim("CLIENT", "ID")
    client("CLIENT", "PAUSE", 60_000, "WRITE")
    victim.socket.settimeout(0.2)
    with pytest.raises(TimeoutError):
        victim.write(encode(["SET", "k", "x" * 1000]) * 50_000)
    assert client("CLIENT", "KILL", "ID", victim_id) == 1
    victim.socket.settimeout(20)
    with pytest.raises(ConnectionError):
        victim.write(b"x" * 20_000_000)


def test_a_stranger_may_send_only_small_requests(launch):
    server = launch("--requirepass", "secret")
    for frame, kind in ((b"*11\r\n", b"multibulk"), (b"*2\r\n$4\r\nAUTH\r\n$16385\r\n", b"bulk")):
        client = server.connect()
        client.write(frame)
        assert client.read_to_end() == b"-ERR Protocol error: unauthenticated %s length\r\n" % kind
    commands = [["AUTH", "secret"], ["SET", "k", "x" * 20_000], ["EXISTS", *"k" * 20]]
    assert server.connect().pipeline(commands) == ["OK", "OK", 20]


@unsanitized
@pytest.mark.gyre_only
def test_an_announced_length_is_not_allocated(server, client):
    client("PING")
    before = {field: memory(server, field) for field in ("VmRSS", "VmSize")}
    for _ in range(20):
        server.connect().write(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870912\r\nonly this")
        server.connect().write(b"*2147483647\r\n$3\r\nDEL\r\n")
    eventually(lambda: client.info("clients")["connected_clients"] == "41")
    await_quiet(server)
    assert memory(server) - before["VmRSS"] < 64 * MB
    assert memory(server, "VmSize") - before["VmSize"] < 2048 * MB
    assert int(client.info("clients")["connected_clients"]) == 41


@pytest.mark.gyre_only
def test_a_client_that_half_closes_gets_every_reply(client):
    value = b"v" * MB
    client.send_all([["SET", "k", value], *[["GET", "k"], ["INCR", "n"]] * 40])
    client.write(b"*1\r\n$4\r\nPI")
    client.socket.shutdown(socket.SHUT_WR)
    time.sleep(0.1)
    expected = b"+OK\r\n" + b"".join(b"$%d\r\n%s\r\n:%d\r\n" % (MB, value, n + 1) for n in range(40))
    received = client.read_to_end()
    assert (len(received), received == expected) == (len(expected), True)


def test_a_whole_pipeline_may_be_written_before_anything_is_read(client):
    value, count = b"v" * 1000, 40_000
    client.write(b"".join(encode(["SET", i % 500, value]) + encode(["GET", i % 500]) for i in range(count)))
    pair = b"+OK\r\n$1000\r\n%s\r\n" % value
    assert all(client.stream.read(len(pair)) == pair for _ in range(count))


@unsanitized
@pytest.mark.gyre_only
@pytest.mark.parametrize("fill, read", [
    pytest.param(["SET", "k", b"v" * MB], ["GETRANGE", "k", 1, -2], id="string"),
    pytest.param(["SET", "k", b"v" * 8 * MB], ["GETRANGE", "k", 1, MB], id="copied string"),
    pytest.param(["RPUSH", "k", *[b"v" * 100] * 10_000], ["LRANGE", "k", 0, -1], id="list"),
])
def test_unread_replies_are_bounded(fill, read, server, client):
    client(*fill)
    expected, before = client(*read), memory(server)
    client.send_all([read] * 3000)
    await_quiet(server)
    assert memory(server, "VmHWM") - before < 256 * MB
    assert server.control("PING") == "PONG"
    assert all(client.read() == expected for _ in range(20))
    client.close()
    eventually(lambda: server.control.info("clients")["connected_clients"] == "1")


def test_large_values_survive_any_mix_of_sizes_pieces_and_edits(client):
    rng, model = random.Random(7), {}
    for _ in range(60):
        commands, expected = [], []
        for _ in range(rng.randint(1, 6)):
            key, value = rng.randrange(4), rng.randbytes(rng.choice([1, 5000, 33_000, 65_536, 300_000, 2 * MB]))
            if key in model and rng.random() < 0.4:
                model[key] += value
                commands += [["APPEND", key, value]]
                expected += [len(model[key])]
            else:
                model[key] = model[key + 4] = value
                commands += [["MSET", key, value, key + 4, value] if rng.random() < 0.3 else ["SET", key, value],
                             ["COPY", key, key + 4, "REPLACE"]]
                expected += ["OK", 1]
        stream = b"".join(map(encode, commands))
        cuts = sorted(rng.randrange(len(stream)) for _ in range(rng.randrange(4)))
        for start, end in zip([0, *cuts], [*cuts, len(stream)]):
            client.write(stream[start:end])
            time.sleep(0.001)
        assert [client.read() for _ in commands] == expected
        assert (client("MGET", *model) == list(model.values())) is True


@pytest.mark.parametrize("wait", [["BLPOP", "queue", 0], ["WAITAOF", 0, 1, 0]], ids=lambda wait: wait[0])
def test_a_client_that_hangs_up_while_it_waits_is_closed(server, wait):
    with server.connect() as client:
        client("SET", "k", b"v" * MB)
        client.send_all([wait, ["DEL", "k"]])
        time.sleep(0.05)
    eventually(lambda: server.control.info("clients")["connected_clients"] == "1")
    assert server.control("EXISTS", "k") == 1
