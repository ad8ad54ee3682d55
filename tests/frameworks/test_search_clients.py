"""redis-py's ft() and node-redis's."""
from pathlib import Path

import pytest
import redis
from redis.commands.search import reducers
from redis.commands.search.aggregation import AggregateRequest, Desc
from redis.commands.search.field import GeoField, NumericField, TagField, TextField
from redis.commands.search.indexDefinition import IndexDefinition
from redis.commands.search.query import NumericFilter, Query

from support.programs import output_of

pytestmark = pytest.mark.gyre_only


def test_an_index_from_creation_to_dropping(url):
    client = redis.from_url(url, decode_responses=True)
    books = client.ft("books")
    books.create_index([TextField("title", weight=2, sortable=True), NumericField("year"), TagField("kind")],
                       definition=IndexDefinition(prefix=["book:"]))
    books.alter_schema_add([GeoField("place")])
    for i, title in enumerate(["Running wild", "The runs", "Walking"]):
        client.hset(f"book:{i}", mapping={"title": title, "year": 2000 + i, "kind": "sport"})

    found = books.search(Query("run").add_filter(NumericFilter("year", 2000, NumericFilter.INF))
                         .sort_by("year", asc=False).with_scores().highlight().paging(0, 1))
    assert (found.total, found.docs[0].id, found.docs[0].title) == (2, "book:1", "The <b>runs</b>")
    assert found.docs[0].score > 0
    assert books.search(Query("@year:[$y $y]").no_content().dialect(2), {"y": 2002}).docs[0].id == "book:2"
    request = AggregateRequest("*").group_by("@kind", reducers.count().alias("n"), reducers.max("@year"))
    assert books.aggregate(request.sort_by(Desc("@n")).limit(0, 5)).rows == [
        ["kind", "sport", "n", "3", "__generated_aliasmaxyear", "2002"]]
    assert int(books.info()["num_docs"]) == 3
    books.dropindex()
    with pytest.raises(redis.ResponseError, match="Unknown index name"):
        books.info()
    assert client.dbsize() == 3


def test_node_redis(url):
    output_of("node", Path(__file__).with_name("node_search.js"), env={"REDIS_URL": url})
