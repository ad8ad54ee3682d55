"""HyperLogLogs."""
from harness import Case, Load, Memory, Peer, Shape, Speed, fill, repeated

KEYS = 2000
KEY = f"hll:{{rand:{KEYS}}}"
ANYONE = "user:{rand:1000000000}"
REGULAR = "user:{rand:500}"  # So few that a sketch stays sparse.
DENSE = (fill(f"PFADD hll:{{seq:{KEYS}}} {repeated(ANYONE, 100)}", KEYS * 40, pipeline=8),)
SPARSE = (fill(f"PFADD hll:{{seq:{KEYS}}} {repeated(REGULAR, 100)}", KEYS * 10, pipeline=8),)


def unions(form: str, data: tuple[Load, ...]) -> list[Case]:
    return [
        Speed(f"PFCOUNT of 3 keys, {form}", Load(f"PFCOUNT {repeated(KEY, 3)}", pipeline=4), data=data),
        Speed(f"PFMERGE of 3 keys, {form}", Load(f"PFMERGE union {repeated(KEY, 3)}", pipeline=4), data=data),
    ]


def sketches(count: int, elements: int) -> Shape:
    return Shape((fill(f"PFADD hll:{{seq:{count}}} {repeated(ANYONE, 10)}", count * elements // 10),), count)


CASES: list[Case] = [
    Speed("PFCOUNT, cached", Load(f"PFCOUNT {KEY}"), data=DENSE),
    *unions("dense", DENSE),
    Speed("PFADD then PFCOUNT, dense", Load(f"PFADD {KEY} {ANYONE} ; PFCOUNT hll:{{same:1}}", pipeline=16), data=DENSE),
    Speed("PFADD, dense", Load(f"PFADD {KEY} {ANYONE}"), data=DENSE),
    Speed("PFADD, sparse", Load(f"PFADD {KEY} {REGULAR}"), data=SPARSE),
    *unions("sparse", SPARSE),
    Memory("bytes per sketch of 20 or 200 elements", (sketches(200_000, 20), sketches(60_000, 200)), target=Peer(1)),
]
