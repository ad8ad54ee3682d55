"""redis-py's bf() and suggestions."""
import pytest
import redis
from redis.commands.search.suggestion import Suggestion

pytestmark = pytest.mark.gyre_only


def test_bloom_filter(url):
    bf = redis.Redis.from_url(url).bf()
    assert bf.create("f", 0.001, 1000, expansion=4)
    assert (bf.add("f", "a"), bf.madd("f", "a", "b"), bf.insert("f", ["c"], noCreate=True)) == (1, [0, 1], [1])
    info = bf.info("f")
    assert (info.capacity, info.filterNum, info.insertedNum, info.expansionRate) == (1000, 1, 3, 4)
    iterator = 0
    while (chunk := bf.execute_command("BF.SCANDUMP", "f", iterator))[0]:
        iterator = chunk[0]
        assert bf.loadchunk("copy", *chunk)
    assert (bf.exists("copy", "a"), bf.mexists("copy", "b", "d")) == (1, [1, 0])


def test_suggestions(url):
    ft = redis.Redis.from_url(url).ft()
    assert ft.sugadd("s", Suggestion("Badger", 4, "animal"), Suggestion("badge", 1), Suggestion("bat")) == 3
    found = ft.sugget("s", "bad", with_scores=True, with_payloads=True, num=1)
    assert [(each.string, each.score, each.payload) for each in found] == [("Badger", 2, "animal")]
    assert len(ft.sugget("s", "bad", fuzzy=True)) == 3
    assert (ft.sugdel("s", "bat"), ft.suglen("s")) == (1, 2)
