"""Lists as work queues: whatever races, an element is delivered exactly once or is still in a list."""
import collections
import io
import itertools
import random
import socket
import time

import pytest

from blackbox.crowd import keys, run_crowd, transaction
from support import resp
from support.client import eventually

QUEUES = keys("queue", 8)  # Enough to fall on several shards, whatever the hash's seed.
ENDS = ["LEFT", "RIGHT"]


class Workshop:
    """The actors, and their tallies. Appending to a list is atomic."""

    def __init__(self, server):
        self.server = server
        self.serial = itertools.count()
        self.pushed, self.taken, self.patient = [], [], []
        self.outcomes = set()

    def push(self):
        elements = [b"%d" % next(self.serial) for _ in range(random.choice([1, 1, 3]))]
        self.pushed += elements
        return [random.choice(["LPUSH", "RPUSH"]), random.choice(QUEUES), *elements]

    def produce(self, client, turn):
        pushes = [self.push() for _ in range(random.randint(1, 4))]
        replies = client.pipeline(transaction(*pushes))[-1] if turn % 3 == 0 else client.pipeline(pushes)
        assert all(length >= 1 for length in replies)
        time.sleep(random.choice([0, 0.001, 0.004]))

    @staticmethod
    def pop(timeout):
        names = random.sample(QUEUES, random.randint(1, 4))
        return random.choice([["BLPOP", *names, timeout], ["BRPOP", *names, timeout],
                              ["BLMPOP", timeout, len(names), *names, random.choice(ENDS), "COUNT", 2]])

    @staticmethod
    def move(timeout):
        return ["BLMOVE", *random.choices(QUEUES, k=2), *random.choices(ENDS, k=2), timeout]

    def tally(self, command, reply):
        if isinstance(reply, resp.Error):
            assert reply.startswith("UNBLOCKED")
        elif reply:
            assert reply[0].decode() in command
            self.taken += reply[1] if isinstance(reply[1], list) else [reply[1]]
            self.outcomes.add("served")
        else:
            self.outcomes.add("timed out")

    def consume(self, client, turn):
        commands = [self.pop(random.choice([0.001, 0.003])) for _ in range(random.randint(1, 3))]
        for command, reply in zip(commands, client.pipeline(commands)):
            self.tally(command, reply)

    def consume_patiently(self, client, turn):
        if turn == 0:
            self.patient.append(client("CLIENT", "ID"))
        command = self.pop(0.2)
        self.tally(command, client(*command))

    def unblock(self, client, turn):
        for waiter in self.patient:
            assert client("CLIENT", "UNBLOCK", waiter, random.choice(["TIMEOUT", "ERROR"])) in (0, 1)
        time.sleep(0.002)

    def shuffle(self, client, turn):
        assert not isinstance(client(*self.move(0.002)), resp.Error)

    def vanish_while_moving(self, _, turn):
        with self.server.connect() as client:
            client.send(*self.move(0))
            time.sleep(random.choice([0, 0.001]))

    def hang_up_while_popping(self, _, turn):
        """It closes only its own half, so that it can count an element that was already on its way."""
        with self.server.connect() as client:
            client.send(*(command := self.pop(0)))
            time.sleep(random.choice([0, 0.001]))
            client.socket.shutdown(socket.SHUT_WR)
            if data := client.read_to_end():
                self.tally(command, resp.decode(io.BytesIO(data)))


@pytest.mark.sharded
@pytest.mark.gyre_only  # Redis drops the reply of a waiter that it serves just before it sees the hang-up.
def test_every_element_is_delivered_once_or_stays(server, client, effort):
    shop = Workshop(server)
    run_crowd(server, 2 * effort, *[shop.produce] * 3, *[shop.consume] * 3, *[shop.consume_patiently] * 2,
              *[shop.shuffle] * 2, shop.unblock, shop.vanish_while_moving, shop.hang_up_while_popping,
              until=lambda: shop.outcomes == {"served", "timed out"})
    eventually(lambda: client.info("clients")["blocked_clients"] == "0")
    left = client.pipeline(transaction(*(["LRANGE", name, 0, -1] for name in QUEUES)))[-1]
    assert collections.Counter(itertools.chain(shop.taken, *left)) == collections.Counter(shop.pushed)


@pytest.mark.sharded
def test_no_waiter_sleeps_through_a_push(server, client, effort):
    waiters = [server.connect() for _ in range(4)]
    for turn in range(int(300 * effort)):
        for waiter in waiters:
            waiter.send("BRPOP", *random.sample(QUEUES, len(QUEUES)), 0)
        client.pipeline(["LPUSH", random.choice(QUEUES), i] for i in range(len(waiters)))
        assert sorted(int(waiter.read()[1]) for waiter in waiters) == list(range(len(waiters)))


def test_an_element_skips_a_waiter_that_has_hung_up(server, client):
    for turn in range(50):
        with server.connect() as waiter:
            waiter.send("BLPOP", *QUEUES[:1 + turn % 3], 0)
            eventually(lambda: client.info("clients")["blocked_clients"] == "1")
        eventually(lambda: client.info("clients")["blocked_clients"] == "0")
        assert client.pipeline([["RPUSH", QUEUES[0], turn], ["LPOP", QUEUES[0]]]) == [1, b"%d" % turn]


@pytest.mark.gyre_only
def test_an_entry_skips_a_consumer_that_has_hung_up(server, client):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    for _ in range(50):
        with server.connect() as waiter:
            waiter.send("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "s", ">")
            eventually(lambda: client.info("clients")["blocked_clients"] == "1")
        client("XADD", "s", "*", "field", "value")
        assert client("XPENDING", "s", "g")[0] == 0
        eventually(lambda: client.info("clients")["blocked_clients"] == "0")
        client("XGROUP", "SETID", "s", "g", "$")


def test_a_fractional_time_out_is_never_early(client):
    for seconds in (0.001, 0.0125, 0.05):
        started = time.monotonic()
        assert not client("BLPOP", *QUEUES, seconds)
        assert time.monotonic() - started >= seconds - 0.001


def test_a_waiter_gets_nothing_that_expired_before_the_transaction_ended(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "q", 0)
    eventually(lambda: client.info("clients")["blocked_clients"] == "1")
    client.pipeline([("MULTI",), ("RPUSH", "q", "stale"), ("PEXPIRE", "q", 5), ("DEBUG", "SLEEP", 0.02), ("EXEC",)])
    client("RPUSH", "q", "fresh")
    assert waiter.read() == [b"q", b"fresh"]


@pytest.mark.parametrize("rest", [b"", b"*2\r\n$4\r\nECHO", b"\r\n", b"BLPOP empty 0\r\nPING\r\n", b"WAIT 1 0\r\n"])
def test_pops_that_did_not_wait_are_answered_whatever_follows(client, rest):
    client("RPUSH", "q", *"abc")
    client.write(b"BLPOP q 0\r\n" * 3 + rest)
    assert [client.read() for _ in "abc"] == [[b"q", letter.encode()] for letter in "abc"]
