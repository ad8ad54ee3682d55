"""The README's plot, drawn from the tables of docs/benchmarks.md."""
import math
import re

from harness.plot import COLOURS, line, text
from harness.report import PAGE

PLOT = PAGE.with_name("headline.svg")
LEFT, TOP, ROW, WIDTH = 300, 44, 24, 420
LOWEST, HIGHEST = 0.5, 16

# A label, and the suite and the case that it stands for.
BARS = [
    ("GET, pipeline 64", "engine", "GET, pipeline 64"),
    ("SET, pipeline 64", "engine", "SET, pipeline 64"),
    ("SET, pipeline 64, logged", "persistence", "SET, pipeline 64, everysec"),
    ("SET, pipeline 64, with a replica", "replication", "SET, pipeline 64, on the primary"),
    ("GET over TLS, pipeline 64", "tls", "GET, pipeline 64"),
    ("prefix search in a sorted set of 5 million", "sorted_sets", "prefix of 5 million numbers, BYLEX"),
    ("GET, no pipeline, 50 connections", "engine", "GET, no pipeline, 50 connections"),
    ("one connection, no pipeline", "engine", "1 connection, no pipeline"),
    ("64 KB values, 2 shards", "engine", "GET and SET, 64 KB values, 2 shards"),
]


def recorded_ratio(page: str, suite: str, case: str) -> float | None:
    tables = page.partition(f"<!-- begin {suite} -->")[2].partition("<!-- end")[0]
    found = re.search(rf"^\| {re.escape(case)} \|.*? ([\d.]+)× \|", tables, re.M)
    return float(found[1]) if found else None


def place(ratio: float) -> float:
    return LEFT + WIDTH * math.log(ratio / LOWEST) / math.log(HIGHEST / LOWEST)


def draw() -> None:
    page = PAGE.read_text()
    bars = [(label, ratio) for label, suite, case in BARS if (ratio := recorded_ratio(page, suite, case))]
    bottom = TOP + ROW * len(bars)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" height="{bottom + 30}" '
             'font-family="sans-serif" font-size="13">', '<rect width="100%" height="100%" fill="white"/>',
             text((LEFT + WIDTH + 50) / 2, 22, '<tspan font-weight="bold">Requests per CPU-second, against the better '
                  'of Redis and Valkey</tspan>')]
    for tick in 0.5, 1, 2, 4, 8, 16:
        stroke = 'stroke="#555555"' if tick == 1 else 'stroke="#dddddd"'
        parts += [line([(place(tick), TOP - 4), (place(tick), bottom)], stroke),
                  text(place(tick), bottom + 18, f"{tick:g}×")]
    for row, (label, ratio) in enumerate(bars):
        y = TOP + ROW * row + ROW / 2
        parts += [text(LEFT - 10, y + 4, label, "end"),
                  line([(place(1), y), (place(ratio), y)], f'stroke="{COLOURS[ratio < 1]}" stroke-width="15"'),
                  text(place(max(ratio, 1)) + 6, y + 4, f"{ratio:.2f}×", "start")]
    PLOT.write_text("\n".join([*parts, "</svg>", ""]))
