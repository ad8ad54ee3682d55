"""Many connections at work on one server at once."""
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support.client import PATIENCE_S


def run_crowd(server, seconds, *actors, until=lambda: True):
    """Calls each actor(client, turn) over and over, on a connection and a thread of its own, until the
    time is up and until() is true, or one fails. Every actor has at least a few turns, however slow the host."""
    failed = threading.Event()
    deadline = time.monotonic() + seconds

    def repeat(actor, client):
        try:
            for turn in itertools.count():
                overtime_s = time.monotonic() - deadline
                if failed.is_set() or (turn >= 5 and overtime_s > 0 and until()):
                    return turn
                assert overtime_s < PATIENCE_S or until(), "what the test is about never happened"
                actor(client, turn)
        except BaseException:
            failed.set()
            raise

    clients = [server.connect() for _ in actors]
    with ThreadPoolExecutor(len(actors)) as pool:
        return list(pool.map(repeat, actors, clients))


def keys(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def transaction(*commands):
    return [["MULTI"], *commands, ["EXEC"]]
