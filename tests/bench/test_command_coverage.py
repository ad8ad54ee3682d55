"""`bench/run commands` times every data command, or says why not."""
import fnmatch
import sys

from differential.catalogue import Catalogue
from support.server import ROOT, Gyre

sys.path.append(str(ROOT / "bench"))
from suites.commands import CASES  # noqa: E402
from suites.commands.rows import FAMILIES, UNTIMED  # noqa: E402


def handles_data(command):
    return (not command.is_container and not command.name.endswith("|help") and
            bool({"write", "readonly"} & {*command.info[2]} and command.name != "lolwut" or
                 command.group in ("pubsub", "scripting", "transactions", "generic")))


def test_every_data_command_has_a_case_or_a_reason():
    with Gyre() as server:
        catalogue = Catalogue(server.control)
    timed = {catalogue.of([word.encode() for word in words]).name
             for family in FAMILIES for row in family.rows for words in row.commands}
    excused = {name for patterns in UNTIMED for pattern in patterns.split()
               for name in fnmatch.filter(catalogue, pattern)}
    wanted = {name for name, command in catalogue.items() if handles_data(command)}
    assert len(wanted) > 200
    missing = sorted(wanted - timed - excused)
    assert not missing, f"add {missing} to bench/suites/commands/rows.py"
    assert not timed & excused
    assert timed <= catalogue.keys()


def test_cases_have_their_own_names():
    assert len({case.name for case in CASES}) == len(CASES)
