"""Results as text for a terminal, and as Markdown for docs/benchmarks.md."""
import itertools
import re
from dataclasses import dataclass
from typing import Callable, Sequence

from harness import machine
from harness.cases import Case, Sample
from harness.server import Product, Role
from harness.targets import Figures

PAGE = machine.ROOT / "docs/benchmarks.md"
VERDICTS = {True: "met", False: "MISSED", None: "not judged"}


@dataclass(frozen=True)
class Result:
    case: Case
    samples: dict[Product, Sample]
    figures: Figures

    @property
    def met(self) -> bool | None:
        return self.case.target.met(self.figures)

    @property
    def ratio(self) -> str:
        advantage = self.figures.advantage(self.figures.best(Role.PEER))
        return "" if advantage is None or advantage == float("inf") else f"{advantage:.2f}×"


def short(number: float) -> str:
    for scale, suffix in (1e9, "G"), (1e6, "M"), (1e4, "k"):
        if number >= scale:
            return short(number / (1e3 if suffix == "k" else scale)) + suffix
    decimals = 0 if abs(number) >= 100 else 1 if abs(number) >= 10 else 2
    return f"{number:.{decimals}f}"


def as_text(result: Result) -> str:
    case = result.case
    verdict = f"{result.ratio} (target {case.target}: {VERDICTS[result.met]})".strip()
    lines = [f"{case.name}: {verdict}"]
    for product, sample in result.samples.items():
        details = "".join(f"{short(value):>8} {heading}" for heading, value in sample.details.items())
        lines.append(f"    {product.name:<14}{short(sample.figure):>7} {case.unit} {details}")
    return "\n".join(lines)


def table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join("| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *body])


def summary_table(results: Sequence[Result]) -> str:
    products = list(dict.fromkeys(product for result in results for product in result.samples))
    rows = [[f"case ({results[0].case.unit})", *(each.name for each in products), "ratio", "target", ""]]
    for result in results:
        figures = [short(result.samples[each].figure) if each in result.samples else "" for each in products]
        rows.append([result.case.name, *figures, result.ratio, str(result.case.target), VERDICTS[result.met]])
    return table(rows)


def detail_table(results: Sequence[Result]) -> str:
    entries = [(result.case.name, product.name, sample.details)
               for result in results for product, sample in result.samples.items() if sample.details]
    headings = list(dict.fromkeys(heading for *_, details in entries for heading in details))
    rows = [[case, product, *(short(details[each]) if each in details else "" for each in headings)]
            for case, product, details in entries]
    return table([["case", "server", *headings], *rows]) if rows else ""


def as_markdown(results: Sequence[Result], command: str,
                summary: Callable[[Sequence[Result]], str] | None = None) -> str:
    heading = f"`{command}` on {machine.description()}."
    if summary:
        return f"{heading}\n\n{summary(results)}"
    groups = [list(group) for _, group in itertools.groupby(results, lambda result: result.case.unit)]
    return "\n\n".join([heading, *map(summary_table, groups),
                        "<details><summary>Further figures</summary>",
                        *filter(None, map(detail_table, groups)), "</details>"])


def write_to_page(suite: str, title: str, markdown: str) -> None:
    """Replaces what is between the suite's markers, or adds a section for it."""
    begin, end = f"<!-- begin {suite} -->", f"<!-- end {suite} -->"
    page = PAGE.read_text()
    if begin not in page:
        page += f"\n## {title}\n\n{begin}\n{end}\n"
    PAGE.write_text(re.sub(f"{begin}.*?{end}", lambda _: f"{begin}\n{markdown}\n{end}", page, flags=re.S))
