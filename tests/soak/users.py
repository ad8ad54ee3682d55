"""Applications. Each is a generator that does one turn's work, and yields how many commands it sent."""
import itertools

from blackbox.crowd import keys, transaction
from blackbox.search_model import SCHEMA, Author
from differential.campaign import Campaign
from differential.catalogue import Catalogue
from differential.family import load_families
from differential.generator import Generator
from differential.referee import wire_commands
from soak.pair import ROOM_BYTES, checked
from support.client import Client
from support.resp import Error, Push, encode

OWN_DB = 15  # No random command names it.
LARGE = 7000  # A snapshot takes a value of this many elements in pieces.
ACCOUNTS, QUEUES = keys("account:", 12), keys("queue:", 5)
TRANSFER = "redis.call('DECRBY', KEYS[1], ARGV[1]) return redis.call('INCRBY', KEYS[2], ARGV[1])"
LIBRARY = f"#!lua name=bank\nredis.register_function('transfer', function(KEYS, ARGV) {TRANSFER} end)"
SETUP = [["FUNCTION", "LOAD", "REPLACE", LIBRARY], ["FT.CREATE", "idx", "PREFIX", 1, "doc:", "SCHEMA", *SCHEMA],
         ["SELECT", OWN_DB], ["XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM"], ["SELECT", 0]]
SEARCHES = [["FT.SEARCH", "idx", query, "LIMIT", 0, 0] for query in ("*", "@price:[0 +inf]", "-@price:[-inf 5]")]


def at_home(client):
    assert client("SELECT", OWN_DB) == "OK"
    return client


def random_commands(pair, dice):
    """Every data command, as the differential test draws them."""
    load_families()
    with pair.connect() as client:
        catalogue = Catalogue(client)
    usable = [command for command in catalogue.values() if not command.is_container
              and not Campaign.why_excluded(command) and command.name not in ("flushall", "flushdb", "swapdb")]
    generator = Generator(catalogue, usable, catalogue.keys())
    while True:
        episode = generator.episode(dice.getrandbits(32), 200)
        with pair.connect(tls=dice.random() < 0.2) as client:
            client("HELLO", episode.protocol)
            for at in range(0, len(episode.steps), 10):
                commands = []
                for step in episode.steps[at:at + 10]:
                    if any(catalogue.of(argv).may_block for argv in step.commands):
                        step.transaction = step.transaction or b"EXEC"
                    commands += wire_commands(step)
                client.pipeline(commands)
                yield len(commands)


def assert_balanced(balances):
    assert isinstance(balances, Error) or sum(int(balance or 0) for balance in balances) == 0, balances


def bank(pair, dice):
    with at_home(pair.connect()) as client:
        while True:
            commands = []
            for _ in range(8):
                (payer, payee), amount = dice.sample(ACCOUNTS, 2), dice.randrange(100)
                moves = transaction(["DECRBY", payer, amount], ["INCRBY", payee, amount])
                commands += dice.choice([moves, [["WATCH", payer, payee], *moves],
                                         [["EVAL", TRANSFER, 2, payer, payee, amount]],
                                         [["FCALL", "transfer", 2, payer, payee, amount]]])
            assert_balanced(checked(client.pipeline([*commands, ["MGET", *ACCOUNTS]]))[-1])
            yield len(commands) + 1


def auditor(pair, dice):
    """A replica shows only whole transactions, and keeps answering whatever becomes of its link."""
    with at_home(Client(pair.replica.address)) as client:
        while True:
            commands = [["MGET", *ACCOUNTS], ["SCAN", dice.getrandbits(64)], ["INFO"], ["ROLE"],
                        ["SELECT", 0], *SEARCHES, ["GET", f"cache:{dice.randrange(5000)}"], ["SELECT", OWN_DB]]
            assert_balanced(checked(client.pipeline(commands), "LOADING")[0])
            yield len(commands)


def cache(pair, dice):
    """Writes more than fits, so that some of it is evicted and some expires."""
    with pair.connect() as client:
        checked(client.pipeline(["SET", key, "v" * 20_000, "EX", 60] for key in keys("cache:", ROOM_BYTES // 20_000)))
        while True:
            commands = []
            for _ in range(12):
                key, size = f"cache:{dice.randrange(5000)}", dice.choice([10, 10, 200, 900, 3000, 3000, 40_000])
                commands += [["SET", key, "v" * size, "PX", dice.choice([1, 300, 60_000, 60_000])],
                             ["GET", f"cache:{dice.randrange(5000)}"]]
            checked(client.pipeline(commands))
            yield len(commands)


def collector(pair, dice):
    """Values that are large enough to be saved and freed in pieces, and change meanwhile."""
    with pair.connect() as client:
        checked(client.pipeline([*(["XADD", "large:XADD", "*", "n", i] for i in range(LARGE)),
                                 ["XGROUP", "CREATE", "large:XADD", "g", 0],
                                 ["XREADGROUP", "GROUP", "g", "first", "STREAMS", "large:XADD", ">"]]))
        while True:
            members = dice.sample(range(LARGE), LARGE if dice.random() < 0.03 else 100)
            twice = [word for member in members for word in (member, member)]
            name, *words = dice.choice([["SADD", *(f"m{member}" for member in members)], ["HSET", *twice],
                                        ["ZADD", *twice], ["RPUSH", *(f"{member:30}" for member in members)]])
            key = f"large:{name}"
            commands = [[name, key, *words], ["HPEXPIRE", "large:HSET", 500, "FIELDS", 20, *members[:20]],
                        ["LTRIM", "large:RPUSH", -LARGE, -1], ["SPOP", "large:SADD", 10], ["ZPOPMIN", "large:ZADD", 5],
                        ["XADD", "large:XADD", "MAXLEN", LARGE, "*", "n", 0],
                        ["XAUTOCLAIM", "large:XADD", "g", dice.randrange(5), 200, 0, "COUNT", 10, "JUSTID"],
                        ["XREADGROUP", "GROUP", "g", dice.randrange(5), "STREAMS", "large:XADD", ">"]]
            if dice.random() < 0.02:
                commands.append(dice.choice([["UNLINK", key], ["PEXPIRE", key, 200], ["COPY", key, "copy", "REPLACE"]]))
            checked(client.pipeline(commands))
            yield len(commands)


def librarian(pair, dice):
    """Search indexes, suggestions and Bloom filters."""
    author = Author(dice)
    with pair.connect() as client:
        while True:
            (key, other), word = (f"doc:{n}" for n in dice.sample(range(300), 2)), f"w{dice.randrange(200)}"
            bloom = f"bloom:{dice.randrange(4)}"
            commands = [["HSET", key, *itertools.chain(*author.fields().items())],
                        dice.choice([["DEL", other], ["PEXPIRE", other, 400], ["COPY", key, other, "REPLACE"],
                                     ["HPEXPIRE", other, 400, "FIELDS", 1, "price"], ["HINCRBY", other, "seen", 1]]),
                        ["FT.SEARCH", "idx", author.query().text],
                        ["FT.AGGREGATE", "idx", "*", "GROUPBY", 1, "@kind", "REDUCE", "COUNT", 0],
                        ["FT.SUGADD", "words", word, dice.randrange(1, 9), "INCR", "PAYLOAD", key],
                        ["FT.SUGDEL", "words", f"w{dice.randrange(200)}"], ["FT.SUGGET", "words", word, "FUZZY"],
                        ["BF.MADD", bloom, *(dice.getrandbits(32) for _ in range(10))], ["BF.EXISTS", bloom, word],
                        ["PEXPIRE", bloom, 20_000, "NX"]]
            if dice.random() < 0.03:
                commands += [["FT.DROPINDEX", "second"], ["FT.CREATE", "second", "SCHEMA", *SCHEMA]]
            checked(client.pipeline(commands), "second", "nknown")
            yield len(commands)


def producer(pair, dice):
    with at_home(pair.connect()) as client:
        while True:
            commands = [*transaction(["RPUSH", dice.choice(QUEUES), "job"], ["INCR", "pushed"]),
                        ["ZADD", "timers", dice.random(), dice.randrange(100)],
                        ["XADD", "jobs", "MAXLEN", "~", 200, "*", "n", dice.random()]]
            if dice.random() < 0.1:
                commands.append(dice.choice([["WAIT", 1, 20], ["WAITAOF", 1, 1, 20]]))
            checked(client.pipeline(commands))
            yield len(commands)


def consumer(pair, dice):
    with at_home(pair.connect()) as client:
        while True:
            reply, *_ = checked(client.pipeline([
                ["BLPOP", *dice.sample(QUEUES, dice.randint(1, 5)), 0.1],
                dice.choice([["BLMOVE", *dice.choices(QUEUES, k=2), "LEFT", "RIGHT", 0.05],
                             ["BZPOPMIN", "timers", "never", 0.05],
                             ["XREADGROUP", "GROUP", "workers", dice.randrange(3), "BLOCK", 50, "STREAMS", "jobs", ">"],
                             ["XAUTOCLAIM", "jobs", "workers", dice.randrange(3), 100, 0, "JUSTID"]])]))
            if isinstance(reply, list):
                pair.popped.append(reply[0])
            yield 2


def assert_no_job_is_lost(pair):
    with at_home(pair.connect()) as client:
        pushed, *lengths = client.pipeline([["GET", "pushed"], *(["LLEN", queue] for queue in QUEUES)])
    assert int(pushed or 0) == len(pair.popped) + sum(lengths), (pushed, len(pair.popped), lengths)


def messenger(pair, dice):
    """Messages arrive once and in order, amid keyspace events."""
    with pair.connect() as publisher, pair.connect(tls=True) as subscriber:
        subscriber.pipeline([["SUBSCRIBE", "news"], ["SSUBSCRIBE", "local"], ["PSUBSCRIBE", "__keyevent@*:e*"]])
        for turn in itertools.count():
            texts = [b"%d.%d" % (turn, i) + b"." * dice.choice([0, 0, 5000]) for i in range(10)]
            publisher.pipeline([*dice.choice([["PUBLISH", "news"], ["SPUBLISH", "local"]]), text] for text in texts)
            while texts:
                kind, *_, text = subscriber.read()
                assert kind == b"pmessage" or text == texts.pop(0)
            yield 10


def tracker(pair, dice):
    """Each write to a key that was read is told of, if only by the invalidation of everything."""
    with at_home(pair.connect()) as reader, at_home(pair.connect()) as writer:
        reader("HELLO", 3)
        reader("CLIENT", "TRACKING", "ON", *dice.choice([[], ["BCAST", "PREFIX", "tracked:"]]))
        while True:
            key = b"tracked:%d" % dice.randrange(50)
            reader.send("GET", key)
            while isinstance(reader.read(), Push):
                pass
            if writer("SET", key, dice.random()) == "OK":
                while (told := reader.read()[1]) and key not in told:
                    pass
            yield 2


def quitter(pair, dice):
    """Clients that hang up while they wait, while they are being answered, or in mid-request."""
    while True:
        commands = dice.sample([
            ["WATCH", "a", "b"], ["BLPOP", "never", "nor", 0], ["SUBSCRIBE", "news"], ["MULTI"], ["MONITOR"],
            ["WAIT", 9, 0], ["WAITAOF", 1, 9, 0], ["CLIENT", "TRACKING", "ON"], ["HELLO", 3], ["KEYS", "*"],
            ["XREAD", "BLOCK", 0, "STREAMS", "s", "t", "$", "$"], ["LRANGE", "large:RPUSH", 0, 2000], ["INFO"],
            ["AUTH", "guest", "secret"], ["MGET", *keys("cache:", 100)], ["FT.SEARCH", "idx", "*"],
            ["SET", "brief", "x" * 50_000, "PX", 1], ["EVAL", "return redis.call('GET', 'brief')", 0]], 4)
        if dice.random() < 0.01:
            commands.insert(0, ["PSYNC", "?", -1])
        last = encode(["SET", "unfinished", "x" * 99_999])
        with pair.connect(tls=dice.random() < 0.2) as client:
            try:
                client.write(b"".join(map(encode, commands)) + last[:dice.choice([0, 5, 30, 40_000])])
                client.has_input(dice.choice([0, 0.005]))
            except OSError:  # Its user was deleted.
                pass
        yield len(commands)
