"""A few commands through each way of reaching the server."""
import hashlib
from dataclasses import replace

from harness import Load, fill
from suites.commands.model import Row
from suites.commands.rows import HASHES, SORTED_SETS, STRINGS
from suites.commands.timing import Timed, case_of

RELAY = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
SAMPLES = [(STRINGS, Row("GET $key")), (STRINGS, Row("SET $key $value")),
           (HASHES, Row("HGETALL $key", whole=True)), (SORTED_SETS, Row("ZRANGE $key $span WITHSCORES", work=8))]
DATA = (*(step for family in (STRINGS, HASHES, SORTED_SETS) for step in family.data(family.sizes[0])),
        fill(f'SCRIPT LOAD "{RELAY}"'))


def variants(load: Load) -> dict[str, Load]:
    command, key, *rest = str(load.request).split()
    relayed = ["EVALSHA", hashlib.sha1(RELAY.encode()).hexdigest(), "1", key, command, *rest]
    return {
        "RESP2": load,
        "RESP3": replace(load, greeting="HELLO 3"),
        "Unix socket": replace(load, unix=True),
        "TLS": replace(load, tls=True),
        "no pipeline": replace(load, pipeline=1),
        "four inside MULTI": replace(load, request=" ; ".join(["MULTI", *[str(load.request)] * 4, "EXEC"]),
                                     pipeline=load.pipeline // 4),
        "inside Lua": replace(load, request=" ".join(relayed)),
    }


def interface_cases() -> list[Timed]:
    plain = [replace(case_of(family, row, family.sizes[0]), name=row.commands[0][0], data=DATA)
             for family, row in SAMPLES]
    return [*(replace(case, name=f"{case.name}, {way}", load=load)
              for case in plain for way, load in variants(case.load).items()),
            *(replace(case, name=f"{case.name}, epoll", gyre_flags=("--io-backend", "epoll")) for case in plain)]
