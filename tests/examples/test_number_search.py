import json
import re
import shutil
import signal
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import output_of, running
from support.server import ROOT

EXAMPLE = ROOT / "docs/examples/number-search"
COUNT = 20_500
SHOWN = 48
NUMBERS = sorted(str(10**10 + i * 6_180_339_887 % 10**10) for i in range(1, COUNT + 1))
RECIPES = ["bylex", "sentinels"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("page")
    with running(EXAMPLE / "run", "--count", COUNT, "--port", 0, env={"TMPDIR": scratch},
                 stdout=subprocess.PIPE) as process:
        yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        process.send_signal(signal.SIGINT)
        process.wait(60)
    assert not list(scratch.glob("gyre-*"))


def get(url):
    with DIRECT.open(url, timeout=30) as response:
        return json.load(response)


def check_search(page, recipe, prefix):
    expected = [number for number in NUMBERS if number.startswith(prefix)]
    found = get(f"{page}search?recipe={recipe}&prefix={prefix}")
    assert (found["total"], found["numbers"]) == (len(expected), expected[:SHOWN]), (recipe, prefix)


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_length_of_prefix_is_completed(page, recipe):
    ends_in_zero = next(number for number in NUMBERS if number.endswith("0"))
    for number in (NUMBERS[0], NUMBERS[-1], ends_in_zero, str(int(ends_in_zero) + 1), "0" * 11, "9" * 11):
        for length in range(12):
            check_search(page, recipe, number[:length])


def test_searches_at_once_do_not_see_each_other(page):
    searches = [(recipe, prefix) for recipe in RECIPES for prefix in ("1", "18", "188", "1882", "1883")] * 50
    with ThreadPoolExecutor(16) as people:
        list(people.map(lambda search: check_search(page, *search), searches))
    assert get(f"{page}size") == COUNT


@pytest.mark.parametrize("path, status", [
    ("search?prefix=18a", 400), ("search?prefix=123456789012", 400), ("search?prefix=1%0A", 400),
    ("search?recipe=constructor", 400), ("serve.js", 404)])
def test_bad_requests_are_refused(page, path, status):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        get(page + path)
    assert refusal.value.code == status


def test_bad_options_are_explained(page):
    assert "--count must be a whole number" in output_of(EXAMPLE / "run", "--count", "5m", status=2)
    assert "Try --port 0" in output_of(EXAMPLE / "run", "--port", re.search(r":(\d+)", page)[1], status=1)


def test_the_page_in_a_browser(page):
    output_of("node", Path(__file__).with_name("number_search_page.js"),
              env={"PAGE": page, "CHROMIUM": shutil.which("chromium"), "COUNT": COUNT,
                   "MATCHES_1882": " ".join(number for number in NUMBERS if number.startswith("1882"))})


def test_the_comparison_has_every_row_at_both_sizes():
    output = output_of(EXAMPLE / "compare", "--small", 10_000, "--large", 20_000, "--ms", 50)
    rows = re.findall(r"^\| (\w+), .* s \| +[\d.]+ ms \| +[\d,]+ µs \| +[\d,]+ MB \|$", output, re.M)
    assert rows == ["MariaDB", "MariaDB", "Redis", "Redis", "Gyre", "Gyre"] * 2, output
