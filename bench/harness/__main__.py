"""Measures Gyre beside its peers, as docs/benchmarks.md describes. Exits with 1 if a case could not be
measured. A missed target is only reported."""
import argparse
import contextlib
import importlib
import os
import pkgutil
import resource
import shlex
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

import suites
from harness import headline, machine, report
from harness.cases import Case
from harness.machine import Failure
from harness.runner import Plan, Runner, profile_path
from harness.server import Product, Role, peer
from harness.targets import Figures


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    cases: list[Case]
    summary: Callable[[Sequence[report.Result]], str] | None  # In place of the usual tables.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="a suite's name, or part of 'suite/case name'")
    add("--list", action="store_true", help="name the cases and their targets")
    add("--quick", action="store_true", help="one short round, without the slow cases")
    add("--rounds", type=int, help="default 3")
    add("--seconds", type=float, help="of one round on one server; default 0.4")
    add("--gyre", type=Path, metavar="PATH", default=machine.ROOT / "build/gyre-server",
        help="measure this server instead of building one")
    add("--gyre-flags", default="", metavar="FLAGS", help="such as --gyre-flags='--io-backend epoll'")
    add("--peer", type=Path, metavar="PATH", action="append", default=[], help="add a server")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--gyre-only", action="store_true")
    only("--peers-only", action="store_true")
    add("--perf", action="store_true", help="record Gyre's last round of each case into build/perf/")
    add("--markdown", action="store_true", help="print Markdown tables")
    add("--write-docs", action="store_true", help="put the tables of whole suites into docs/benchmarks.md")
    add("--first-port", type=int, metavar="N", help="use ports from N up, instead of any that are free")
    options = parser.parse_intermixed_args()
    if any(value is not None and value <= 0 for value in (options.rounds, options.seconds)):
        parser.error("--rounds and --seconds must be positive")
    partial = options.quick or options.perf or options.gyre_only or options.peers_only or options.gyre_flags
    if options.write_docs and (partial or not set(options.filters) <= set(suite_names())):
        parser.error("--write-docs takes only a plain, full run of whole suites")
    return options


def suite_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(suites.__path__)]


def selected_suites(filters: list[str], quick: bool) -> list[Suite]:
    names = suite_names()

    def wanted(suite: str, case: Case) -> bool:
        return not filters or any(word == suite if word in names else
                                  word.lower() in f"{suite}/{case.name}".lower() for word in filters)

    selected = []
    for name in names:
        module = importlib.import_module(f"suites.{name}")
        cases = [case for case in module.CASES
                 if wanted(name, case) and case.available() and (case.in_quick or not quick)]
        if cases:
            title = (module.__doc__ or name).splitlines()[0].rstrip(".")
            selected.append(Suite(name, title, cases, getattr(module, "summary", None)))
    return selected


def make_plan(options: argparse.Namespace) -> Plan:
    gyre = Product("Gyre", Role.GYRE, options.gyre.absolute(), tuple(shlex.split(options.gyre_flags)))
    installed = [Path(path) for name in ("GYRE_REDIS", "GYRE_VALKEY") if (path := os.environ.get(name))]
    peers = [] if options.gyre_only else [peer(path.absolute()) for path in installed + options.peer]
    first_port = options.first_port
    return Plan(gyre=None if options.peers_only else gyre, peers=peers, yardsticks=not options.gyre_only,
                rounds=options.rounds or (1 if options.quick else 3),
                seconds=options.seconds or (0.25 if options.quick else 0.4), quick=options.quick,
                perf=options.perf, ports=range(first_port, first_port + 10) if first_port else range(1))


def run_suite(runner: Runner, suite: Suite, markdown: bool) -> list[report.Result]:
    progress = sys.stderr if markdown else sys.stdout
    print(f"\n{suite.title}\n", file=progress, flush=True)
    results: list[report.Result] = []
    earlier: dict[str, float] = {}
    for case in suite.cases:
        try:
            samples = runner.run(case)
        except Failure as failure:
            print(f"{case.name}: FAILED on {failure}", file=sys.stderr)
            continue
        by_product = {product: sample.figure for product, sample in samples.items()}
        figures = Figures(by_product, case.more_is_better, earlier)
        if (own := figures.best(Role.GYRE)) is not None:
            earlier[case.name] = own
        results.append(report.Result(case, samples, figures))
        print(report.as_text(results[-1]), file=progress, flush=True)
        if runner.plan.perf and profile_path(case).exists():
            print(f"    perf report -i {profile_path(case)}", file=progress)
    return results


def command_line(suite: Suite, options: argparse.Namespace) -> str:
    settings = [f"--{name} {value}" for name in ("rounds", "seconds") if (value := vars(options)[name])]
    return " ".join(["bench/run", suite.name, *settings, *["--quick"] * options.quick])


def run_all(options: argparse.Namespace, selected: list[Suite]) -> int:
    results: list[report.Result] = []
    with contextlib.closing(Runner(make_plan(options))) as runner:
        for suite in selected:
            measured = run_suite(runner, suite, options.markdown)
            results += measured
            tables = report.as_markdown(measured, command_line(suite, options), suite.summary)
            if options.markdown or suite.summary:
                print(f"\n## {suite.title}\n\n{tables}")
            if options.write_docs and len(measured) == len(suite.cases):
                report.write_to_page(suite.name, suite.title, tables)
                headline.draw()
    failed = sum(len(suite.cases) for suite in selected) - len(results)
    verdicts = [result.met for result in results]
    counts = [f"{verdicts.count(met)} {word.lower()}" for met, word in report.VERDICTS.items()]
    print(f"\n{', '.join(counts)}, {failed} failed", file=sys.stderr)
    return 1 if failed else 0


def main() -> int:
    options = parse_arguments()
    selected = selected_suites(options.filters, options.quick)
    if not selected:
        raise Failure("no case matches; see --list")
    if options.list:
        for suite in selected:
            print("\n".join(f"{suite.name}/{case.name}: {case.target}" for case in suite.cases))
        return 0
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return run_all(options, selected)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(f"bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
