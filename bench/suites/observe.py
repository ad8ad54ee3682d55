"""The cost of statistics."""
from harness import Case, Load, Peer, Speed, Versus, fill

KEYS = 1_000_000
DATA = (fill(f"SET k:{{seq:{KEYS}}} {{bytes:32}}", KEYS),)
MIXED = Load((f"GET k:{{rand:{KEYS}}}", f"SET k:{{rand:{KEYS}}} {{bytes:32}}"))
UNWATCHED = "GET and SET, no slow log or histograms"

CASES: list[Case] = [
    Speed(UNWATCHED, MIXED, data=DATA,
          gyre_flags=("--slowlog-log-slower-than", "-1", "--latency-tracking", "no")),
    Speed("GET and SET", MIXED, data=DATA, target=Versus(0.95, UNWATCHED)),
    Speed("GET and SET, slow log from 100 µs: every call timed", MIXED, data=DATA,
          gyre_flags=("--slowlog-log-slower-than", "100"), target=Peer(2)),
]
