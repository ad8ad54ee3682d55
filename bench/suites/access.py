"""Access control."""
from harness import Case, Load, Peer, Speed, Versus, fill, repeated

KEYS = 100_000  # Few enough to stay in the cache, where a check weighs the most.
KEY = f"app:{{rand:{KEYS}+1000000}}"
DATA = (fill(f"SET app:{{seq:{KEYS}+1000000}} {{bytes:32}}", KEYS),
        fill("ACL SETUSER app on nopass +@read +@write ~app:*"),
        fill("ACL SETUSER tenant on nopass +@read ~a:* ~b:* %R~app:*"))


def as_users(name: str, request: str, pipeline: int, users: dict[str, str]) -> list[Case]:
    return [Speed(name, Load(request, pipeline=pipeline), data=DATA), *(
        Speed(f"{name} as {title}", Load(request, pipeline=pipeline, greeting=f"AUTH {user} any"), data=DATA,
              target=Versus(0.95, name) & Peer(2) if user == "app" else Peer(2))
        for user, title in users.items())]


CASES: list[Case] = [
    *as_users("GET", f"GET {KEY}", 64, {"app": "a restricted user", "tenant": "a reader of three prefixes"}),
    *as_users("MGET of 10", "MGET " + repeated(KEY, 10), 16, {"app": "a restricted user"}),
]
