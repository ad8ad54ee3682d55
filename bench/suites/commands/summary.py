"""The worst ratios first."""
import statistics
from typing import Sequence

from harness.report import Result, short, table
from harness.server import Role
from suites.commands.model import LARGE, TENFOLD
from suites.commands.timing import Timed

WORST_SHOWN = 15


def ratios(result: Result) -> dict[int, float]:
    """To the best peer, by the number of shards."""
    peer = result.figures.best(Role.PEER)
    own = {1: result.figures.best(Role.ONE_SHARD), result.case.shards: result.figures.best(Role.GYRE)}
    return {shards: figure / peer for shards, figure in own.items() if figure and peer}


def ratio_table(results: Sequence[Result]) -> str:
    rows = [[result.case.name, short(result.figures.best(Role.PEER) or 0),
             *(f"{ratios(result)[shards]:.2f}×" if shards in ratios(result) else "" for shards in (1, 2))]
            for result in results]
    return table([["case", "best peer, req/CPU-s", "1 shard", "2 shards"], *rows])


def means_table(results: Sequence[Result]) -> str:
    pipelined = [result for result in results if isinstance(result.case, Timed) and result.case.load.pipeline > 1]
    rows = [["ratios", "cases", "below 1×", "below 2×", "geometric mean"]]
    for title, group in ("pipelined", pipelined), ("all", results):
        for shards in 1, 2:
            if each := [ratios(result)[shards] for result in group if shards in ratios(result)]:
                rows.append([f"{title}, {shards} shard{'s' * (shards > 1)}", str(len(each)),
                             *(str(sum(ratio < limit for ratio in each)) for limit in (1, 2)),
                             f"{statistics.geometric_mean(each):.2f}×"])
    return table(rows)


def growth_table(results: Sequence[Result]) -> str:
    by_name = {result.case.name: result.figures for result in results}
    rows = []
    for name, tenfold in by_name.items():
        if name.endswith(TENFOLD) and (large := by_name.get(name.removesuffix(TENFOLD) + LARGE)):
            own = (large.best(Role.ONE_SHARD) or 0) / (tenfold.best(Role.GYRE) or 1)
            peer = (large.best(Role.PEER) or 0) / (tenfold.best(Role.PEER) or 1)
            rows.append((own / peer, [name.removesuffix(f", {TENFOLD}"), f"{own:.1f}×", f"{peer:.1f}×"]))
    return table([["cost at ten times the size", "Gyre", "best peer"], *(row for _, row in sorted(rows)[::-1])])


def summary(results: Sequence[Result]) -> str:
    ranked = sorted(filter(ratios, results), key=lambda result: min(ratios(result).values()))
    return "\n\n".join([ratio_table(ranked[:WORST_SHOWN]), means_table(ranked),
                        "<details><summary>Growth, and the other cases</summary>", growth_table(ranked),
                        ratio_table(ranked[WORST_SHOWN:]), "</details>"])
