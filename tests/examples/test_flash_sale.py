import re
import shutil

import pytest

from support.programs import output_of
from support.server import GYRE, REDIS, ROOT

EXAMPLES = ROOT / "docs/examples"
SMALL = ["--items", 200, "--buyers", 2000]


def test_the_books_balance_across_a_crash():
    output = output_of(EXAMPLES / "flash-sale/run", *SMALL)
    assert output.count("Killed after 100 were sold") == 2, output
    assert "ok     the database was shielded, from made-up IDs too" in output
    for outcome in ("too early", "too late", "sold out", "already won", "queue full", "rate limited", "unknown item"):
        assert outcome in output
    assert re.findall(r"^\| (\w+) +\| +[\d,]+ \| +[\d,]+ \| balance \|$", output, re.M) == ["Gyre", "Redis"] * 2


@pytest.mark.parametrize("safeguard, instead, claim", [
    ("tonumber(stock) <= 0", "tonumber(stock) < 0", "nothing oversold"),
    ("if order then", "if false then", "nobody served twice"),
    ("< tonumber(opens_ms)", "< 0", "nothing sold outside its window")])
def test_the_audit_notices_a_broken_shop(tmp_path, safeguard, instead, claim):
    for folder in ("flash-sale", "shared"):
        shutil.copytree(EXAMPLES / folder, tmp_path / folder)
    for name in ("package.json", "node_modules"):
        (tmp_path / name).symlink_to(EXAMPLES / name)
    broken = tmp_path / "flash-sale/reserve.lua"
    broken.write_text(broken.read_text().replace(safeguard, instead))
    assert f"FAILED {claim}" in output_of("node", broken.with_name("main.js"), *SMALL, status=1,
                                          env={"GYRE_SERVER": GYRE, "GYRE_REDIS": REDIS})


def test_more_items_than_buyers_is_refused():
    assert "must not exceed" in output_of(EXAMPLES / "flash-sale/run", "--items", 2000, "--buyers", 1000, status=2)
