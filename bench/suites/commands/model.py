"""A row is a request. Its family gives it data of each size, and the meaning of its $words."""
from dataclasses import KW_ONLY, dataclass, field
from string import Template

from harness import Load, fill

SMALL, LARGE, TENFOLD = "small", "large", "10x"


@dataclass(frozen=True)
class Size:
    """The two numbers share no factor, so a counter over each meets every pair once."""
    name: str
    keys: int
    items: int  # In each key: elements, or a string's bytes.


COLLECTIONS = (Size(SMALL, 16_381, 12), Size(LARGE, 2, 60_001), Size(TENFOLD, 2, 600_001))


@dataclass(frozen=True)
class Row:
    request: str
    note: str = ""  # Tells it from another row of the same command.
    _: KW_ONLY
    work: int = 1  # About how many elements it handles,
    whole: bool = False  # or all of a value.
    changes: bool = False  # It runs on a copy of the data.
    takes: int = 0  # So many elements of the copy are used up by each request,
    takes_key: bool = False  # or a whole key.
    before: str = ""  # Prepares the copy, and is sent as Family.filling is.
    misses: bool = False
    tenfold: bool = False

    @property
    def on_copy(self) -> bool:
        return bool(self.changes or self.takes or self.takes_key or self.before)

    @property
    def commands(self) -> list[list[str]]:
        return [command.split() for command in self.request.split(" ; ")]

    def suits(self, size: Size) -> bool:
        return self.tenfold or size.name != TENFOLD


@dataclass(frozen=True)
class Family:
    name: str
    filling: str  # Sent once for each key; with $each_item or $next_item, for each element.
    rows: list[Row]
    sizes: tuple[Size, ...] = COLLECTIONS
    words: dict[str, str] = field(default_factory=dict)  # Beyond those of expand().
    items_per_work: int = 1
    once: tuple[str, ...] = ()  # Sent after the filling.

    def expand(self, request: str, size: Size) -> str:
        key, keys, items = self.name.replace(" ", "_") + "/", size.keys, size.items
        words = {
            "keys": keys, "items": items, "most": items - items // 12, "half": items // 2,
            "key": f"{key}{{rand:{keys}}}",
            "each_key": f"{key}{{shuffle:{keys}}}",
            "first_key": f"{key}0",
            "same_key": f"{key}{{same:1}}",
            "pair": f"{key}{{rand:{max(keys - 1, 1)}}} {key}{{same+1}}",
            "out": f"out/{{rand:{min(keys, 499)}}}",
            "fresh_key": "fresh/{seq:100000000*7}",
            "index": f"{{rand:{items}}}",
            "span": f"{{rand:{max(items - 8, 1)}}} {{same+7}}",
            "item": f"sku-{{rand:{items}*37+1000}}",
            "each_item": f"sku-{{shuffle:{items}*37+1000}}",
            "next_item": f"sku-{{seq:{items}*37+1000}}",
            "fresh_item": "lot-{rand:1000000000}",
            "value": "{bytes:5:45}",
        }
        words.update({word: Template(text).substitute(words) for word, text in self.words.items()})
        return Template(request).substitute(words)

    def step(self, request: str, size: Size) -> Load:
        per_item = "$each_item" in request or "$next_item" in request
        return fill(self.expand(request, size), size.keys * (size.items if per_item else 1))

    def data(self, size: Size) -> tuple[Load, ...]:
        return (self.step(self.filling, size), *map(fill, self.once))
