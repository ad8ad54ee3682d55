"""One plain value of each type, so that every family meets the others; and the commands of no family."""
from differential.family import argument, exclude, include, seed
from differential.generator import DATABASES

exclude("wait waitaof", "without replicas they only time out; the persistence tests cover them")
exclude("@connection @server @pubsub @scripting @cluster @module",
        "they describe the server or change the connection; transcripts cover them")
exclude("@bf @search @suggestion", "Redis has them only with modules; models and transcripts cover them")
exclude("migrate", "it would connect to whatever host was drawn; a black-box test covers it")
exclude("@transactions", "the generator itself wraps commands in transactions")
include("ping echo select dbsize flushdb flushall swapdb unwatch time")


@argument("select swapdb move copy", "index index1 index2 db destination-db")
def database(g):
    return g.choice([-1, 15, 16, "x", 2**31]) if g.chance(0.1) else g.choice([0, 0, *range(DATABASES)])


def words(g, count=4):
    return [g.word() for _ in range(count)]


seed("string")(lambda g, key: [["SET", key, g.word()]])
seed("list")(lambda g, key: [["RPUSH", key, *words(g)]])
seed("set")(lambda g, key: [["SADD", key, *words(g)]])
seed("hash")(lambda g, key: [["HSET", key, *words(g, 8)]])
seed("sorted-set")(lambda g, key: [["ZADD", key, g.randint(-2, 3), word] for word in words(g)])
seed("stream")(lambda g, key: [["XADD", key, f"{i}-1", *words(g, 2)] for i in range(1, 4)])
