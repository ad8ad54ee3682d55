"""Everything that stops, parks or drops a client, at once. Nothing may be lost, stuck or left behind."""
import contextlib
import random

import pytest

from blackbox.crowd import keys, run_crowd, transaction
from support.client import eventually
from support.resp import NIL_ARRAY, is_error

QUEUES = keys("queue", 6)
SPIN = "while true do end"
LINGER = "for i = 1, 3e6 do end return 1"


def test_a_server_in_turmoil_loses_and_keeps_nothing(launch, effort):
    server = launch("--busy-reply-threshold", 1)
    pushed, popped = [], []

    def produce(client, turn):
        if not is_error(client("RPUSH", random.choice(QUEUES), turn), "BUSY"):
            pushed.append(turn)

    def consume(client, _):
        reply = client("BLPOP", *random.sample(QUEUES, random.randint(1, 3)), 0.003)
        if isinstance(reply, list):
            popped.append(int(reply[1]))

    def shuffle(client, _):
        client("BLMOVE", *random.choices(QUEUES, k=2), "LEFT", "RIGHT", 0.002)

    def transact(client, _):
        last = random.choice([["INFO"], ["TIME"], ["SELECT", 0], ["CONFIG", "SET", "timeout", 0]])
        client.pipeline([["WATCH", *random.sample(QUEUES, 2)], *transaction(["MSET", "a", 1, "b", 2], last)])

    def linger(client, turn):
        client.pipeline([["EVAL", LINGER if turn % 20 == 0 else "return 1", 0], ["BLPOP", "never", 0.002]])

    def interfere(client, _):
        client(*random.choice([["SCRIPT", "KILL"], ["CLIENT", "LIST"], ["CLIENT", "PAUSE", 1],
                               ["CLIENT", "KILL", "TYPE", "pubsub"], ["PUBLISH", "news", "x" * 5000],
                               ["SET", "brief", "x" * 50000, "PX", 1], ["SWAPDB", 1, 2]]))

    def vanish(_, __):
        with server.connect() as client, contextlib.suppress(ConnectionError):  # A subscriber may be killed first.
            client.send_all(random.sample([
                ["WATCH", "a", "b"], ["BLPOP", "never", "nor", 0], ["SUBSCRIBE", "news"], ["MULTI"],
                ["GET", "brief"], ["WAIT", 1, 0], ["CLIENT", "TRACKING", "ON"], ["HELLO", 3],
                ["XREAD", "BLOCK", 0, "STREAMS", "s", "t", "$", "$"], ["CLIENT", "UNPAUSE"]], 4))
            client.write(b"*3\r\n$3\r\nSET\r\n$1\r\nc\r\n$99999\r\n" + b"x" * random.randrange(40000))
            client.has_input(0.002)

    run_crowd(server, 2 * effort, produce, consume, consume, shuffle, transact, linger, interfere, vanish,
              until=lambda: popped)
    left = [int(item) for queue in QUEUES for item in server.control("LRANGE", queue, 0, -1)]
    assert sorted(popped + left) == pushed
    server.control("CLIENT", "KILL", "TYPE", "normal")
    at_rest = {"connected_clients": "1", "blocked_clients": "0", "total_blocking_keys": "0",
               "total_watched_keys": "0"}
    eventually(lambda: server.control.info("clients").items() >= at_rest.items())


@pytest.mark.parametrize("companion", [["TIME"], ["SELECT", 1]], ids=lambda command: command[0])
def test_a_script_in_a_transaction_can_be_killed(launch, companion):
    server = launch("--busy-reply-threshold", 1)
    runner, *others = [server.connect() for _ in range(4)]
    runner.send_all(transaction(companion, ["EVAL", SPIN, 0]))
    eventually(lambda: "has run for" in server.log())
    assert all(is_error(other("PING"), "BUSY") for other in others)
    assert others[0]("SCRIPT", "KILL") == "OK"
    assert "killed" in str([runner.read() for _ in range(4)][-1][1])


def test_replies_are_released_while_a_later_command_blocks(launch, effort):
    """The log's progress has a connection looked at while a shard is making it wait. ThreadSanitizer watches."""
    server = launch("--appendonly", "yes", "--appendfsync", "always", "--guest-part-limit", 0)

    def push_and_pop(client, turn):
        queue = f"queue:{random.getrandbits(64)}"
        replies = client.pipeline([["RPUSH", queue, turn], ["BLPOP", queue, 0], ["BLPOP", queue, 0.001]] * 10)
        assert replies == [1, [queue.encode(), b"%d" % turn], NIL_ARRAY] * 10

    run_crowd(server, effort / 2, *[push_and_pop] * 6)
