"""Every command.

tests/bench/test_command_coverage.py holds the rows against the server's command table."""
from harness import Case
from suites.commands.interfaces import interface_cases
from suites.commands.rows import FAMILIES
from suites.commands.summary import summary
from suites.commands.timing import cases_of

__all__ = ["CASES", "summary"]

CASES: list[Case] = [*(case for family in FAMILIES for case in cases_of(family)), *interface_cases()]
