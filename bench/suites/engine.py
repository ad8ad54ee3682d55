"""The engine: strings, connections and shards."""
from dataclasses import replace

from harness import (AtMost, Case, Floor, Load, Memory, Memtier, OneShard, Peer, Shape, Speed, Stall, fill,
                     machine, repeated)

KEYS = 3_000_000
VALUE_SIZE = 32
# Seven digits, without padding, so that memtier_benchmark can name the same keys.
KEY = f"key:{{rand:{KEYS}+1000000}}"
VALUE = f"{{bytes:{VALUE_SIZE}}}"
STRINGS = (fill("MSET " + repeated(f"key:{{shuffle:{KEYS}+1000000}} {VALUE}", 50), KEYS // 50, pipeline=20),)

GET, SET = f"GET {KEY}", f"SET {KEY} {VALUE}"
MIXED = (f"9* {GET}", f"1* {SET}")
MGET = Load("MGET " + repeated(KEY, 20), pipeline=16)
MSET = Load("MSET " + repeated(f"{KEY} {VALUE}", 20), pipeline=16)
MULTI = Load(f"MULTI ; {GET} ; {SET} ; {GET} ; {SET} ; EXEC", pipeline=16)
MEMTIER = (f"--clients 50 --pipeline 64 --ratio 1:10 --data-size {VALUE_SIZE} --key-prefix key: "
           f"--key-minimum 1000000 --key-maximum {1_000_000 + KEYS - 1}")
# With a list of CPUs, the thread on the load's own CPU is given connections too.
SPREAD = ("--server-cpulist", ",".join(map(str, machine.server_cpus(2))))


def on_two_shards(cases: list[Speed]) -> list[Speed]:
    return [replace(case, name=f"{case.name}, 2 shards", shards=2) for case in cases]


def near_floor(name: str, connections: int) -> Speed:
    return Speed(name, Load(GET, connections, pipeline=1), data=STRINGS, null_reply=VALUE_SIZE,
                 target=Floor(0.9) & Peer(1))


def large_values(label: str, size: int, pipeline: int) -> Speed:
    keys = (256 << 20) // size
    get, put = f"GET big:{{rand:{keys}}}", f"SET big:{{rand:{keys}}} {{bytes:{size}}}"
    return Speed(f"GET and SET, {label} values", Load((get, put), connections=16, pipeline=pipeline),
                 data=(fill(f"SET big:{{seq:{keys}}} {{bytes:{size}}}", keys, pipeline),), target=Peer(1))


def short_strings(options: str) -> tuple[Shape, ...]:
    return tuple(Shape((fill(f"SET k{{seq:{count}#{key - 1}}} {{bytes:{value}}} {options}", count),),
                       count, payload=key + value)
                 for count, key, value in [(1_000_000, 12, 16), (700_000, 21, 37), (1_500_000, 16, 10),
                                           (850_000, 27, 64), (1_200_000, 9, 22)])


UNFAVOURABLE = [
    Speed("1 connection, no pipeline", Load(MIXED, connections=1, pipeline=1), data=STRINGS, target=Peer(1)),
    Speed("1 connection, pipeline 64", Load(MIXED, connections=1), data=STRINGS, target=Peer(1)),
    Speed("one hot key", Load(("GET key:1000000", f"SET key:1000000 {VALUE}")), data=STRINGS, target=Peer(1)),
]
SEVERAL_KEYS = [
    Speed("MGET of 20 keys", MGET, data=STRINGS, target=Peer(2.5)),
    Speed("MSET of 20 keys", MSET, data=STRINGS, target=Peer(2.5)),
    Speed("MULTI over 4 keys", MULTI, data=STRINGS, target=Peer(2)),
]
LARGE = [
    large_values("4 KB", 4 << 10, pipeline=16),
    large_values("64 KB", 64 << 10, pipeline=2),
    large_values("1 MB", 1 << 20, pipeline=1),
]
GROWTH = Load("SET key:{seq:10000000#8} {bytes:16}", connections=1, count=10_000_000, fresh=True)

CASES: list[Case] = [
    Speed("GET, pipeline 64", Load(GET), data=STRINGS, target=Peer(3)),
    Speed("SET, pipeline 64", Load(SET), data=STRINGS, target=Peer(3)),
    Speed("GET, pipeline 16", Load(GET, pipeline=16), data=STRINGS, null_reply=VALUE_SIZE,
          target=Peer(2) | Floor(0.9)),
    Speed("SET, pipeline 16", Load(SET, pipeline=16), data=STRINGS, target=Peer(2) | Floor(0.9)),
    near_floor("GET, no pipeline, 50 connections", 50),
    near_floor("GET, no pipeline, 1,000 connections", 1000),
    *UNFAVOURABLE,
    *SEVERAL_KEYS,
    Memtier("memtier_benchmark, pipeline 64", MEMTIER, data=STRINGS, target=Peer(3), in_quick=False),
    *(Speed(f"{request.split()[0]}, pipeline 64, 2 shards{note}", Load(request), data=STRINGS, shards=2,
            gyre_flags=flags, target=OneShard(0.85))
      for note, flags in [(" that both have clients", SPREAD), ("", ())] for request in (GET, SET)),
    Speed("GET, no pipeline, 2 shards", Load(GET, pipeline=1), data=STRINGS, shards=2, target=Peer(1)),
    *on_two_shards(UNFAVOURABLE + SEVERAL_KEYS),
    *LARGE,
    *on_two_shards(LARGE),
    Memory("overhead per key", short_strings(""), target=AtMost(19) & Peer(2)),
    Memory("overhead per key with a deadline", short_strings("EX 100000"), target=AtMost(35) & Peer(2)),
    Stall("delay from growing to 10 million keys", GROWTH, target=AtMost(2), rounds=1, in_quick=False,
          control=replace(GROWTH, request="SET key:{rand:10000000#8} {bytes:16}")),
]
