"""Those who watch and administer the servers. Generators, as in users.py."""
import itertools

from soak.pair import checked
from support.client import Client
from support.resp import Status
from support.web import request

SETTINGS = {"notify-keyspace-events": ["", "KEA", "Exe"], "appendfsync": ["everysec", "everysec", "always", "no"],
            "maxmemory-policy": ["volatile-lru", "volatile-lfu", "volatile-ttl", "volatile-random"],
            "slowlog-log-slower-than": [0, 10_000], "latency-tracking": ["yes", "no"],
            "tls-session-caching": ["yes", "no"], "guest-part-limit": [0, 64]}


def observer(pair, dice):
    with pair.connect(tls=True) as client:
        while True:
            assert request(pair.http_port, dice.choice(["/metrics", "/metrics", "/"])).status == 200
            commands = [["INFO", "everything"], ["CLIENT", "LIST"], ["SLOWLOG", "GET", 3], ["LATENCY", "LATEST"],
                        ["MEMORY", "STATS"], ["ACL", "LOG", 2], ["PUBSUB", "CHANNELS"], ["FT.INFO", "idx"],
                        ["LATENCY", "HISTOGRAM", "set"], ["HOTKEYS", "GET"], ["ROLE"]]
            checked(client.pipeline(commands))
            yield len(commands) + 1


def monitor(pair, dice):
    while True:
        with pair.connect() as client:
            assert client("MONITOR") == "OK"
            with pair.connect() as other:
                other("ECHO", mark := f"mark-{dice.getrandbits(64)}")
            while mark not in (line := client.read()):
                assert isinstance(line, Status)
        yield 2


def warden(pair, dice):
    """A change of rights holds from the next command on."""
    with pair.connect() as client:
        while True:
            client("ACL", "SETUSER", "guest", "reset", "on", ">secret", "~cache:*", "&news", "+@all")
            with pair.connect() as guest:
                assert guest("AUTH", "guest", "secret") == "OK"
                assert guest("EXISTS", "cache:1") in (0, 1)
                client("ACL", "SETUSER", "guest", *dice.choice([["-exists"], ["resetkeys", "(+get ~other:*)"]]))
                assert "NOPERM" in guest("EXISTS", "cache:1")
                if dice.random() < 0.5:
                    assert client("ACL", "DELUSER", "guest") == 1
                    assert guest.read_to_end() == b""
            yield 6


def administrator(pair, dice):
    with pair.connect() as client:
        while True:
            name = dice.choice(list(SETTINGS))
            commands = [["CONFIG", "SET", name, dice.choice(SETTINGS[name])], dice.choice([
                ["SWAPDB", 1, 2], ["CLIENT", "PAUSE", 5, "WRITE"], ["SCRIPT", "FLUSH"], ["MEMORY", "PURGE"],
                ["HOTKEYS", "START", "METRICS", 2, "CPU", "NET"], ["HOTKEYS", "STOP"], ["SLOWLOG", "RESET"],
                ["EVAL", "redis.call('SELECT', 3) return redis.call('FLUSHDB', 'ASYNC')", 0]])]
            checked(client.pipeline(commands), "already")
            yield len(commands)


def archivist(pair, dice):
    with pair.connect() as primary, Client(pair.replica.address) as replica:
        for job in itertools.cycle([["BGSAVE", "SCHEDULE"], ["BGREWRITEAOF"]]):
            for client in [primary, replica][:dice.choice([1, 1, 2])]:
                checked([client(*job)], "in progress", "LOADING")
            yield 1


def link_cutter(pair, dice):
    """Mostly the backlog covers the gap. A full sync would hide any difference that has arisen."""
    with pair.connect() as primary, Client(pair.replica.address) as replica:
        while True:
            client, peer = dice.choice([(primary, "replica"), (replica, "master")])
            checked([client("CLIENT", "KILL", "TYPE", peer)])
            yield 1


def force_full_sync(pair, tls):
    port = pair.primary.tls_port if tls else pair.primary.port
    commands = [["REPLICAOF", "NO", "ONE"], ["CONFIG", "SET", "tls-replication", "yes" if tls else "no"],
                ["REPLICAOF", "127.0.0.1", port]]
    assert pair.replica.control.pipeline(commands) == ["OK"] * 3
