"""Sets."""
from harness import Case, Load, Memory, Peer, Shape, Speed, fill
from harness.server import Data

KEYS = 200_000
MEMBERS = 2_000_000
KEY = f"s:{{rand:{KEYS}}}"
MEMBER = f"m:{{rand:{MEMBERS}#8}}"


def many(keys: int, size: int, member: str) -> Data:
    return (fill(f"SADD s:{{seq:{keys}}}" + f" {member}" * size, keys),)


def big(size: int, member: str = "m:{shuffle:SIZE#8}", key: str = "big") -> Data:
    return (fill(f"SADD {key} {member.replace('SIZE', str(size))}", size),)


def once(request: str, count: int = 3) -> Load:
    return Load(request, connections=1, pipeline=1, count=count)


WORDS = many(KEYS, 20, "tag:{rand:60}")
INTS = many(KEYS, 100, "{rand:1000*37}")
BIG = big(MEMBERS)
PAIR = (*big(10**6), *big(10**6, "m:{shuffle:SIZE+500000#8}", "other"))

CASES: list[Case] = [
    Speed("SISMEMBER, 17 words", Load(f"SISMEMBER {KEY} tag:{{rand:60}}"), data=WORDS),
    Speed("SMEMBERS, 17 words", Load(f"SMEMBERS {KEY}", pipeline=16), data=WORDS),
    Speed("SRANDMEMBER, 17 words", Load(f"SRANDMEMBER {KEY}"), data=WORDS),
    Speed("SINTER, 17 words", Load(f"SINTER {KEY} {KEY}", pipeline=16, misses=True), data=WORDS),
    Speed("SUNION, 17 words", Load(f"SUNION {KEY} {KEY}", pipeline=16), data=WORDS),
    Speed("SUNIONSTORE, 17 words", Load(f"SUNIONSTORE out {KEY} {KEY}", pipeline=16), data=WORDS, target=Peer(1)),
    Speed("SADD and SREM, 17 words", Load(f"SADD {KEY} new ; SREM s:{{same}} new"), data=WORDS),
    Speed("SISMEMBER, 95 integers", Load(f"SISMEMBER {KEY} {{rand:1000*37}}"), data=INTS),
    Speed("SMEMBERS, 95 integers", Load(f"SMEMBERS {KEY}", pipeline=16), data=INTS),
    Speed("SINTER, 95 integers", Load(f"SINTER {KEY} {KEY}", pipeline=16, misses=True), data=INTS),
    Speed("SUNION, 95 integers", Load(f"SUNION {KEY} {KEY}", pipeline=16), data=INTS),
    Speed("SADD and SREM, 95 integers", Load(f"SADD {KEY} 5000 ; SREM s:{{same}} 5000"), data=INTS),
    Speed("SISMEMBER, large", Load(f"SISMEMBER big {MEMBER}"), data=BIG),
    Speed("SMISMEMBER of 10, large", Load("SMISMEMBER big" + f" {MEMBER}" * 10, pipeline=16), data=BIG),
    Speed("SRANDMEMBER, large", Load("SRANDMEMBER big"), data=BIG),
    Speed("SRANDMEMBER of 100, large", Load("SRANDMEMBER big 100", pipeline=4), data=BIG),
    Speed("SMEMBERS, large", once("SMEMBERS big"), data=BIG),
    Speed("SADD, large", Load(f"SADD big m:{{shuffle:{MEMBERS}#8}}", count=MEMBERS), spoils=True),
    Speed("SREM, large", Load(f"SREM big m:{{seq:{MEMBERS}#8}}", count=MEMBERS // 2), data=BIG, spoils=True),
    Speed("SPOP, large", Load("SPOP big", count=MEMBERS // 2), data=BIG, spoils=True),
    Speed("SPOP of nearly all, large", once(f"SPOP big {MEMBERS - 100}", 1), data=BIG, spoils=True,
          target=Peer(1)),
    Speed("SINTERCARD, large", once("SINTERCARD 2 big other"), data=PAIR),
    Speed("SUNION, large", once("SUNION big other"), data=PAIR),
    Speed("SINTERSTORE, large", once("SINTERSTORE out big other"), data=PAIR),
    Speed("SDIFFSTORE, large", once("SDIFFSTORE out big other"), data=PAIR),
    Memory("bytes per small set of words",
           tuple(Shape(many(KEYS, n, "tag:{rand:100000}"), KEYS) for n in (3, 20, 60)), target=Peer(1)),
    Memory("bytes per small set of integers",
           tuple(Shape(many(2 * KEYS, n, f"{{rand:{top}}}"), 2 * KEYS) for n, top in ((5, 10**9), (100, 30_000))),
           target=Peer(1)),
    Memory("overhead per member, middling sets",
           tuple(Shape(many(10_000, n, "m:{rand:100000000#8}"), 10_000 * n, payload=10) for n in (130, 200)),
           target=Peer(1)),
    Memory("overhead per member, large set",
           tuple(Shape(big(n, f"m:{{shuffle:SIZE#{digits}}}"), n, payload=2 + digits)
                 for n, digits in ((1_000_000, 8), (1_500_000, 14), (2_200_000, 19)))),
]
