"""kill -9 at random moments."""
import contextlib
import threading

import pytest

from persistence.ledger import Ledger, add_ballast
from persistence.servers import BACKENDS, LOG, Keeper

ROUNDS = 12  # In one directory. Each is verified from the start, so more would take ever longer.
BALLAST = 10000


def work_until_killed(server, ledger, dice):
    ledger.connect(server, 4)
    if not ledger.acknowledged:  # However slow the host, there is something to lose.
        ledger.send()
        assert not ledger.receive()
    jobs = dice.choice([[], ["BGSAVE"], ["BGREWRITEAOF"], ["BGREWRITEAOF"], ["BGSAVE", "BGREWRITEAOF", "SAVE"]])
    killer = threading.Timer(dice.uniform(0.005, 0.12), server.process.kill)
    killer.start()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            ledger.send(dice.choice([1, 1, 8]))
            if jobs and dice.random() < 0.3:
                server.control(dice.choice(jobs))
            assert not ledger.receive()
    killer.join()
    assert server.process.wait() == -9, server.log()


@pytest.mark.parametrize("policy", ["everysec", "always", "no"])
def test_every_acknowledged_write_comes_back_in_a_prefix_of_the_order(policy, dice, effort):
    for _ in range(max(round(effort), 1)):
        ledger = Ledger()
        with Keeper(*LOG, "--appendfsync", policy) as server:
            add_ballast(server.control, BALLAST)
            for _ in range(ROUNDS):
                work_until_killed(server, ledger, dice)
                server.start("--shards", dice.choice([1, 2, 3, 5]), "--io-backend", dice.choice(BACKENDS))
                ledger.verify(server.control)
                assert server.control("EXISTS", "ballast:0", f"ballast:{BALLAST - 1}") == 2
                assert server.control("HLEN", "tally") >= BALLAST
            if (server.directory / "dump.rdb").exists():
                server.restart("--appendonly", "no", "--save", "")
                Ledger().verify(server.control)  # It may end in writes that a kill kept from the log.
                assert server.control("DBSIZE") >= BALLAST
