"""Bloom filters and suggestions.

The peers have neither, so they run what one would use instead: seven bits of a bitmap for an item, which
is right for a rate of 1%, and a range of a sorted set for a prefix."""
from dataclasses import KW_ONLY, dataclass, replace

from harness import AtMost, Case, Load, Peer, Sample, Server, Speed, Stall, Trial, Versus, fill, repeated
from harness.server import Data, Role

ITEMS = 100_000_000
BITS = 958_505_838
KEYS = 3_000_000
MEGABYTE = 1 << 20
ITEM = f"item:{{rand:{ITEMS}#9}}"
STRANGER = f"else:{{rand:{ITEMS}#9}}"
STRINGS = (fill(f"SET key:{{seq:{KEYS}#9}} {{bytes:16}}", KEYS),)
RESERVED = fill(f"BF.RESERVE seen 0.01 {ITEMS} NONSCALING")
FILTER = (RESERVED, fill("BF.MADD seen " + repeated(f"item:{{seq:{ITEMS}#9}}", 200), ITEMS // 200, 16))
BITMAP = (fill(f"SETRANGE seen {{seq:115*{MEGABYTE}}} {{bytes:{MEGABYTE}}}", 115, 1),)
WORDS = 500_000
WORD = f"w{{shuffle:{WORDS}*7919#10}}{{bytes:3:12}}"
PREFIX = "w{rand:395000#6}"


@dataclass(frozen=True)
class Against(Speed):
    """Each side has its own load, and its own value under `key`."""
    peer_load: Load
    _: KW_ONLY
    key: str = "seen"
    own_value: Data = FILTER
    peer_value: Data = BITMAP
    data: Data = STRINGS

    def measure(self, trial: Trial) -> Sample:
        is_peer = trial.server.product.role is Role.PEER
        if not trial.server.command("EXISTS", self.key):
            trial.server.preload(self.peer_value if is_peer else self.own_value)
        return Speed.measure(replace(self, load=self.peer_load) if is_peer else self, trial)


def bits(command: str, items: int = 1) -> Load:
    return Load(" ; ".join([command.replace("BIT seen", f"BIT seen {{rand:{BITS}}}")] * 7 * items),
                pipeline=max(1, 16 // items))


def completion(name: str, load: str, target: float) -> Case:
    return Against(name, Load(load, misses=True),
                   Load(f"ZRANGE words [{PREFIX} [w{{same#6}}~ BYLEX LIMIT 0 5", misses=True), key="words",
                   own_value=(fill(f"FT.SUGADD words {WORD} {{rand:1000}}", WORDS),),
                   peer_value=(fill(f"ZADD words 0 {WORD}", WORDS),), target=Peer(target))


def life_of_a_filter(server: Server) -> None:
    server.command("BF.RESERVE", "other", 0.01, 10 * ITEMS)
    server.command("DEL", "other")
    server.command("BGSAVE")
    server.wait_until(lambda: server.info("rdb_bgsave_in_progress") == "0")
    server.command("DEL", "seen")
    server.wait_until(lambda: int(server.info("used_memory")) < 30 * MEGABYTE)


CASES: list[Case] = [
    Speed("GET", Load(f"GET key:{{rand:{KEYS}#9}}"), data=STRINGS),
    Against("BF.EXISTS, present", Load(f"BF.EXISTS seen {ITEM}"), bits("GETBIT seen"),
            target=Peer(5) & Versus(0.8, "GET")),
    Against("BF.EXISTS, absent", Load(f"BF.EXISTS seen {STRANGER}"), bits("GETBIT seen"),
            target=Peer(5) & Versus(0.8, "GET")),
    Against("BF.MEXISTS of 16", Load(f"BF.MEXISTS seen {repeated(ITEM, 16)}", pipeline=4), bits("GETBIT seen", 16),
            target=Peer(5)),
    Against("BF.ADD", Load(f"BF.ADD new {ITEM}"), bits("SETBIT seen 1"), key="new", target=Peer(5),
            own_value=(fill(f"BF.RESERVE new 0.01 {ITEMS}"), fill(f"BF.ADD new {STRANGER}", 400_000)),
            peer_value=(fill("SET new 1"), *BITMAP)),
    completion("FT.SUGGET, the best 5", f"FT.SUGGET words {PREFIX}", 2),
    Stall("GET while a filter is made, saved and freed", Load("GET key", connections=4, pipeline=1),
          data=(fill("SET key 1"), RESERVED, fill(f"BF.MADD seen {repeated(ITEM, 200)}", 50_000, 16)),
          cause=life_of_a_filter, target=AtMost(2), with_peers=False),
]
