"""A server's whole contents, read with ordinary commands."""
from differential.family import HOOKS, unordered, unordered_pairs
from support.notation import show
from support.resp import Error, as_dict, pairs

DATABASES = 16


def read_hash(client, key):
    items = unordered_pairs(None, client("HGETALL", key))
    deadlines = client("HPEXPIRETIME", key, "FIELDS", len(items) // 2, *items[::2]) if items else []
    if isinstance(deadlines, Error):  # A Redis from before field deadlines.
        deadlines = [-1] * len(items)
    return list(zip(pairs(items), deadlines))


def read_stream(client, key):
    """Without delivery times, which a replay need not reproduce."""
    groups = []
    for reply in client("XINFO", "GROUPS", key):
        group = as_dict(reply)
        pending = client("XPENDING", key, group["name"], "-", "+", 10**6)
        consumers = client("XINFO", "CONSUMERS", key, group["name"])
        groups.append([group["name"], group["last-delivered-id"], [consumer[1] for consumer in consumers],
                       [[entry_id, owner, deliveries] for entry_id, owner, _, deliveries in pending]])
    summary = as_dict(client("XINFO", "STREAM", key))
    counters = [summary[name] for name in ("last-generated-id", "max-deleted-entry-id", "entries-added")]
    return [client("XRANGE", key, "-", "+"), counters, groups]


READERS = {
    "string": lambda client, key: client("GET", key),
    "list": lambda client, key: client("LRANGE", key, 0, -1),
    "set": lambda client, key: unordered(None, client("SMEMBERS", key)),
    "zset": lambda client, key: client("ZRANGE", key, 0, -1, "WITHSCORES"),
    "hash": read_hash,
    "stream": read_stream,
}


def read_scores(client, key):
    return [[member, repr(float(score)).encode()] for member, score in pairs(READERS["zset"](client, key))]


def read_keyspace(client, encodings=False, portable=False):
    """Maps (database, key) to a text that describes its value and deadline. If `portable`, only as far as
    every version of Redis and Valkey tells it alike."""
    contents = {}
    listings = client.pipeline(argv for db in range(DATABASES) for argv in (["SELECT", db], ["KEYS", "*"]))
    for db, keys in enumerate(listings[1::2]):
        if keys:
            client("SELECT", db)
        for key in keys:
            kind, deadline = client.pipeline([["TYPE", key], ["PEXPIRETIME", key]])
            encoding = [client("OBJECT", "ENCODING", key)] if encodings else []
            if kind == "none":  # Valkey's last field has expired.
                continue
            readers = {"zset": [read_scores]} if portable else HOOKS["dump"]
            value = readers.get(kind, [READERS.get(kind)])[-1](client, key)
            if value != []:  # A hash whose fields have all expired lingers until it is read.
                contents[db, key] = show([kind, deadline, *encoding, value])
    return contents
