"""Search indexes against a brute-force scan, and through all that can happen to a hash."""
import bisect
import itertools
import os
import random
import re
import statistics
from pathlib import Path

import pytest

from blackbox.search_model import SCHEMA, STEMS, WORD, Author, Document, Term, bm25, edit_distance, fold
from support.client import eventually
from support.resp import Error
from support.server import Gyre, Redis

NOW_MS = 1_900_000_000_000
CREATE = ["FT.CREATE", "idx", "PREFIX", 1, "doc:", "SCHEMA", *SCHEMA]
SEED = int(os.environ["GYRE_SEED"]) if os.environ.get("GYRE_SEED", "").isdigit() else 1


def pairs(items):
    return dict(zip(items[::2], items[1::2]))


def flat(fields):
    return [word for pair in fields.items() for word in pair]


def info(client, index="idx"):
    return {name.decode(): value for name, value in pairs(client("FT.INFO", index)).items()}


def count(client, query, index="idx"):
    return client("FT.SEARCH", index, query, "LIMIT", 0, 0)[0]


def hashes_in(client):
    """Read in a way that expires nothing before the index has been asked."""
    keys = client("KEYS", "doc:*")
    replies = client.pipeline(["HGETALL", key] for key in keys)
    return {key: Document(pairs([word.decode() for word in reply]))
            for key, reply in zip(keys, replies) if reply and not isinstance(reply, Error)}


def a_write(author, key_count):
    pick = author.random
    key, other = (pick.choice(["doc:"] * 9 + ["x:"]) + str(pick.randrange(key_count)) for _ in "12")
    field, at_ms = pick.choice(["title", "body", "tags", "price", "other"]), NOW_MS + pick.randrange(1, 9000)
    if pick.random() < 0.65:
        return ["HSET", key, *flat(author.fields())]
    return pick.choice([
        ["DEL", key], ["UNLINK", key, other], ["HDEL", key, field], ["HINCRBY", key, "price", 1],
        ["RENAME", key, other], ["COPY", key, other, "REPLACE"], ["MOVE", key, 1], ["SET", key, "text"],
        ["PEXPIREAT", key, at_ms], ["PERSIST", key], ["HPEXPIREAT", key, at_ms, "FIELDS", 1, field],
        ["HPERSIST", key, "FIELDS", 1, field], ["HGETDEL", key, "FIELDS", 1, field],
        ["HSETEX", key, "PXAT", at_ms, "FIELDS", 1, field, 77], ["SUNIONSTORE", key, "nothing"],
        ["EVAL", "local v = redis.call('DUMP', KEYS[1]) return v and redis.call('RESTORE', KEYS[2], 0, v, 'REPLACE')",
         2, key, other]])


@pytest.mark.parametrize("key_count", [40, 700])
def test_results_and_scores_are_those_of_a_scan_whatever_the_shards(key_count, effort):
    author = Author(random.Random(SEED))
    with Gyre(shards=1) as one, Gyre(shards=4) as four:
        clients = [one.connect(), four.connect()]
        for turn in range(max(6, int(6 * effort))):
            writes = [a_write(author, key_count) for _ in range(1200)]
            writes += [CREATE] * (turn == 0) + [["SWAPDB", 0, 1]] * (turn in (3, 4))
            queries = [author.query() for _ in range(40 if key_count > 100 else 100)]
            answers = []
            for server, client in zip([one, four], clients):
                server.set_clock(NOW_MS + turn * 1000)
                client("DEBUG", "SET-ACTIVE-EXPIRE", turn % 2)
                client.pipeline(writes)
                server.set_clock(NOW_MS + turn * 1000 + 999)
                answers.append(client.pipeline(
                    ["FT.SEARCH", "idx", query.text, "NOCONTENT", "WITHSCORES", "LIMIT", 0, 9999, "DIALECT", 2]
                    for query in queries))
            documents = hashes_in(clients[0])
            assert documents.keys() == hashes_in(clients[1]).keys()
            for query, answer, sharded in zip(queries, *answers):
                assert answer == sharded and isinstance(answer, list), query.text
                found = {key: float(score) for key, score in pairs(answer[1:]).items()}
                assert found == pytest.approx(bm25(query, documents), rel=1e-6), query.text
                assert answer[0] == len(found)
                assert list(found) == sorted(found, key=lambda key: (-found[key], key))
            check_highlights(clients[1], documents, author)
            check_sorting(clients[1], documents, author.random)
            check_grouping(clients[1], documents)


def check_highlights(client, documents, author):
    for _ in range(10):
        terms = [author.term({"body"}) for _ in range(author.random.randint(1, 3))]
        wanted = {word for term in terms for word in term.words | term.variants}
        reply = client("FT.SEARCH", "idx", " | ".join(term.text for term in terms), "INFIELDS", 1, "body",
                       "RETURN", 1, "body", "HIGHLIGHT", "TAGS", "<", ">")
        for key, (_, marked) in pairs(reply[1:]).items():
            expected = re.sub(WORD, lambda word: f"<{word[0]}>" if fold(word[0]) in wanted else word[0],
                              documents[key].fields["body"])
            assert marked.decode() == expected.replace("><", "")


def check_sorting(client, documents, pick):
    for field in ["price", "title", "body", "kind"]:
        value, descending, offset = float if field == "price" else fold, pick.random() < 0.5, pick.randrange(30)
        having = sorted(key for key in documents if field in documents[key].fields)
        having.sort(key=lambda key: value(documents[key].fields[field]), reverse=descending)
        page = (having + sorted(documents.keys() - set(having)))[offset:offset + 25]
        reply = client("FT.SEARCH", "idx", "*", "SORTBY", field, ["ASC", "DESC"][descending], "LIMIT", offset, 25)
        assert reply[0] == len(documents) and reply[1::2] == page
        assert [pairs([word.decode() for word in each]) for each in reply[2::2]] == [
            documents[key].fields for key in page]


def check_grouping(client, documents):
    reducers = {"SUM": sum, "MIN": min, "MAX": max, "AVG": statistics.mean,
                "STDDEV": lambda prices: statistics.stdev(prices) if len(prices) > 1 else 0,
                "COUNT_DISTINCT": lambda prices: len(set(prices))}
    groups = {}
    for document in documents.values():
        if "price" in document.fields:
            groups.setdefault(document.fields.get("kind"), []).append(float(document.fields["price"]))
    reply = client("FT.AGGREGATE", "idx", "@price:[-inf inf]", "GROUPBY", 1, "@kind",
                   *(word for name in reducers for word in ["REDUCE", name, 1, "@price", "AS", name]),
                   "REDUCE", "COUNT", 0, "REDUCE", "QUANTILE", 2, "@price", 0.5)
    assert reply[0] == len(reply) - 1 == len(groups)
    for row in reply[1:]:
        prices = groups[row[1] and row[1].decode()]
        assert [float(value) for value in row[3::2]] == pytest.approx(
            [*(reduce(prices) for reduce in reducers.values()), len(prices), statistics.median_low(prices)])


def test_prefixes_and_fuzzy_terms_find_what_a_scan_of_a_growing_vocabulary_does():
    pick, words = random.Random(SEED), set()

    def a_word():
        return pick.choice(["", "", "bcbcbcb"]) + "".join(pick.choices("bcяюก𐐨", k=pick.randint(2, 6)))
    with Gyre(shards=1) as server:
        client = server.connect()
        client("FT.CREATE", "idx", "SCHEMA", "word", "TEXT")
        for count_added in [600, 50, 300]:
            added = {a_word() for _ in range(count_added)}
            client.pipeline(["HSET", word, "word", word] for word in added)
            words |= added
            for _ in range(12):
                word, edits = a_word(), pick.randint(1, 3)
                near = [each for each in words if edit_distance(word, each) <= edits]
                assert count(client, "%" * edits + word + "%" * edits) == len(near), word
                assert count(client, word + "*") == sum(each.startswith(word) for each in words), word


def fill(client, numbers, version=0):
    for start in range(0, len(numbers), 5000):
        replies = client.pipeline(["HSET", f"doc:{i}", "body", f"common w{i} v{version} {'odd' * (i % 2)}", "price", i]
                                  for i in numbers[start:start + 5000])
        assert all(isinstance(reply, int) for reply in replies)


def test_a_query_waits_for_the_keys_from_before_its_index_and_spans_segments():
    with Gyre(shards=1) as server:
        client = server.connect()
        fill(client, range(70_000))
        search = ["FT.SEARCH", "idx", "odd", "LIMIT", 0, 0]
        assert client.pipeline([CREATE, ["DEL", "doc:1"], search]) == ["OK", 1, [34_999]]
        assert info(client)["num_segments"] == 2
        assert [count(client, query) for query in ["w699*", "%w69999%", "@price:[100 (200]"]] == [111, 44, 100]
        fill(client, range(70_000, 70_500))
        assert [count(client, query) for query in ["w70*", "@price:[69990 inf]"]] == [611, 510]
        client("CONFIG", "SET", "search-max-prefix-expansions", 610)
        assert "Too many expansions" in str(client("FT.SEARCH", "idx", "w70*"))
        client("DEL", "doc:70")
        assert count(client, "w70*") == 610


@pytest.mark.parametrize("shards", [1, 4])
def test_a_large_database_is_indexed_in_slices_or_by_a_transaction_that_needs_it(shards):
    with Gyre(shards=shards) as server:
        client = server.connect()
        fill(client, range(5000))
        replies = client.pipeline([["MULTI"], CREATE, ["FT.INFO", "idx"], ["FT.SEARCH", "idx", "odd", "LIMIT", 0, 0],
                                   ["HSET", "doc:8", "late", "word"], ["EXEC"]])[-1]
        assert pairs(replies[1])[b"indexing"] == 1 and replies[2] == [2500]
        assert client("FT.ALTER", "idx", "SCHEMA", "ADD", "late", "TEXT") == "OK"
        assert count(client, "odd") == 2500
        eventually(lambda: not info(client)["indexing"])
        assert count(client, "@late:word") == 1


def test_rewriting_and_deleting_documents_leaves_no_garbage():
    with Gyre(shards=2) as server:
        client = server.connect()
        client(*CREATE)
        for version in range(12):
            fill(client, range(2000), version)
            assert info(client)["max_doc_id"] < 4 * 2000  # Writes alone keep it to about 3.5 times.
        assert (count(client, "v11"), count(client, "v10")) == (2000, 0)
        client("DEL", *(f"doc:{i}" for i in range(10, 2000)))
        eventually(lambda: info(client)["max_doc_id"] < 500)
        assert count(client, "common") == 10


def counted_memory(client):
    """Without the connections' buffers, which shrink as time passes."""
    memory = client.info("memory")
    return int(memory["used_memory"]) - int(memory["mem_not_counted_for_evict"])


@pytest.mark.parametrize("timed", ["PEXPIREAT {key} {at}", "HPEXPIREAT {key} {at} FIELDS 1 t"])
def test_the_table_of_keys_shrinks_and_its_survivors_keep_their_names_and_deadlines(timed):
    with Gyre(shards=2) as server:
        server.set_clock(NOW_MS)
        client = server.connect()
        client.pipeline([("DEBUG", "SET-ACTIVE-EXPIRE", 0), ("FT.CREATE", "idx", "SCHEMA", "t", "TAG")])
        keys = [f"doc:{i:05}".encode() for i in range(6000)]
        client.pipeline(("HSET", key, "t", "x", "other", 1) for key in keys)
        client.pipeline(timed.format(key=key.decode(), at=NOW_MS + 1 + i).split() for i, key in enumerate(keys))
        full = float(info(client)["key_table_size_mb"])
        client("DEL", *(key for i, key in enumerate(keys) if i % 40))
        assert float(info(client)["key_table_size_mb"]) < full / 8
        for passed in range(0, 6001, 400):
            server.set_clock(NOW_MS + 1 + passed)
            assert sorted(client("FT.SEARCH", "idx", "@t:{x}", "NOCONTENT", "LIMIT", 0, 200)[1:]) == keys[passed::40]


def test_lowering_maxmemory_does_not_evict_every_document_while_their_words_wait_to_be_freed():
    with Gyre("--appendonly", "no", shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client.pipeline(["HSET", f"doc:{i}", "body", "b c d e f g h i " * 60] for i in range(3000))
        limit = counted_memory(client) * 6 // 10
        client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", limit)
        eventually(lambda: counted_memory(client) <= limit)
        assert count(client, "b") > 600


def test_the_index_counts_towards_maxmemory_and_follows_eviction():
    with Gyre("--appendonly", "no", shards=2) as server:
        client = server.connect()
        fill(client, range(10_000))
        bare = counted_memory(client)
        client(*CREATE)
        assert count(client, "*") == 10_000
        full = counted_memory(client)
        assert full - bare > float(info(client)["total_index_memory_sz_mb"]) * 2**20 / 2 > 10_000 * 16
        client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", full)
        fill(client, range(10_000, 60_000))
        size, found = client.pipeline([["MULTI"], ["DBSIZE"], ["FT.SEARCH", "idx", "common", "LIMIT", 0, 0],
                                       ["EXEC"]])[-1]
        assert [size] == found and 2000 < size < 50_000


@pytest.mark.parametrize("source", ["log", "rewritten log", "snapshot"])
def test_definitions_survive_a_restart(source):
    with Gyre("--appendonly", "no" if source == "snapshot" else "yes") as server:
        client = server.connect()
        fill(client, range(3000))
        assert not any(isinstance(reply, Error) for reply in client.pipeline([
            CREATE, ["FT.ALTER", "idx", "SCHEMA", "ADD", "late", "AS", "new", "TAG"], ["FT.ALIASADD", "now", "idx"],
            ["HSET", "doc:5", "late", "yes"], ["HSET", "gone:1", "a", "b"],
            ["FT.CREATE", "gone", "PREFIX", 1, "gone:", "SCHEMA", "a", "TEXT"], ["FT.DROPINDEX", "gone", "DD"]]))
        eventually(lambda: not info(client)["indexing"])
        asked = [["FT._LIST"], ["DBSIZE"], ["FT.SEARCH", "now", "@new:{yes} | odd", "WITHSCORES"]]
        before = client.pipeline(asked)
        assert before[:2] == [[b"idx"], 3000]
        if source == "snapshot":
            assert client("SAVE") == "OK"
        elif source == "rewritten log":
            client("BGREWRITEAOF")
            eventually(lambda: client.info("persistence")["aof_rewrite_in_progress"] == "0")
        server.stop()
        server.start()
        client = server.connect()
        eventually(lambda: client("PING") == "PONG")
        assert client.pipeline(asked) == before
        if source == "snapshot":
            with Redis("--dir", server.directory) as redis:
                eventually(lambda: redis.control("DBSIZE") == 3000)


def test_a_replica_trades_its_own_indexes_for_its_primarys_and_follows_them():
    with Gyre(shards=2) as first, Gyre(shards=3) as second:
        primary, replica = first.connect(), second.connect()
        fill(primary, range(3000))
        primary(*CREATE)
        replica("FT.CREATE", "own", "SCHEMA", "body", "TEXT")
        replica("REPLICAOF", *first.address)
        eventually(lambda: replica.info("replication")["master_link_status"] == "up")
        primary.pipeline([["FT.ALIASADD", "now", "idx"], ["DEL", "doc:1"], ["HSET", "doc:2", "title", "odd"]])
        assert primary("WAIT", 1, 0) == 1
        asked = [["FT._LIST"], ["FT.SEARCH", "now", "odd", "WITHSCORES"]]
        assert replica.pipeline(asked) == primary.pipeline(asked)
        assert count(replica, "odd") == 1500


def test_a_user_must_be_able_to_read_all_that_an_index_could_hold():
    with Gyre() as server:
        admin, client = server.connect(), server.connect()
        admin.pipeline([CREATE, ["FT.CREATE", "all", "SCHEMA", "body", "TEXT"], ["HSET", "doc:1", "body", "x"],
                        ["ACL", "SETUSER", "reader", "on", "nopass", "%R~doc:*", "+@all"]])
        assert client("AUTH", "reader", "any") == "OK"
        assert count(client, "x") == 1
        for refused in [["FT.SEARCH", "all", "x"], ["FT.AGGREGATE", "all", "*"], ["FT.INFO", "all"],
                        ["FT.DROPINDEX", "idx", "DD"], ["FT.CREATE", "mine", "SCHEMA", "body", "TEXT"]]:
            assert "NOPERM" in str(client(*refused))
        assert admin("EXISTS", "doc:1") == 1


@pytest.mark.parametrize("pattern, allowed", [("d*", True), ("[a-z]*", True), ("d", False), ("[d*", False),
                                              ("[d-]*", False)])
def test_only_a_pattern_that_ends_in_a_true_wildcard_covers_a_prefix(pattern, allowed):
    with Gyre() as server:
        client = server.connect()
        client.pipeline([["FT.CREATE", "idx", "PREFIX", 1, "d", "SCHEMA", "body", "TEXT"], ["HSET", "doc", "body", "x"],
                         ["ACL", "SETUSER", "reader", "on", "nopass", f"~{pattern}", "+@all"], ["AUTH", "reader", "x"]])
        replies = client.pipeline([["HGETALL", "doc"], ["FT.SEARCH", "idx", "x"]])
        assert [not isinstance(reply, Error) for reply in replies] == [allowed] * 2


def test_each_language_leaves_out_its_own_stop_words():
    stop_words = {"danish": "ikke", "dutch": "niet", "finnish": "että", "french": "nous", "german": "FÜR",
                  "hungarian": "hogy", "indonesian": "yang", "italian": "perché", "norwegian": "ikkje",
                  "portuguese": "não", "romanian": "pentru", "russian": "Что", "spanish": "también", "swedish": "och",
                  "english": "with", "chinese": "with", "turkish": "with"}
    with Gyre() as server:
        client = server.connect()
        client("HSET", "doc", "body", " ".join([*stop_words.values(), "down who"]))
        for language, word in stop_words.items():
            assert client("FT.CREATE", language, "LANGUAGE", language, "SCHEMA", "body", "TEXT") == "OK"
            assert [count(client, query, language) for query in [word, "down", "who"]] == [0, 1, 1], language
        assert [count(client, "with", "german"), count(client, "für", "english")] == [1, 1]
        client("FT.CREATE", "all", "LANGUAGE", "german", "STOPWORDS", 0, "SCHEMA", "body", "TEXT")
        assert count(client, "für", "all") == 1


def test_the_log_holds_a_languages_stop_words_so_that_another_build_cannot_change_them():
    with Gyre("--appendonly", "yes") as server:
        client = server.connect()
        client("FT.CREATE", "idx", "LANGUAGE", "german", "SCHEMA", "body", "TEXT")
        client("FT.ALTER", "idx", "SCHEMA", "ADD", "title", "TEXT")
        words = info(client)["stopwords_list"]
        assert b"zwischen" in words
        server.stop()
        assert any(b"zwischen" in path.read_bytes() for path in Path(server.directory).rglob("*.aof"))
        server.start()
        client = server.connect()
        eventually(lambda: client("PING") == "PONG")
        assert info(client)["stopwords_list"] == words


@pytest.mark.parametrize("shards", [1, 3])
def test_a_query_that_takes_too_long_ends_in_an_error_whatever_it_was_doing(shards):
    with Gyre(shards=shards) as server:
        client = server.connect()
        client(*CREATE)
        fill(client, range(10_000))
        client("HSET", "doc:long", "title", ("la " * 59 + "lo ") * 5000)
        matching = ["FT.SEARCH", "idx", "|".join(["common"] * 3000), "LIMIT", 0, 0]
        loads = [word for i in range(120) for word in ["body", "AS", f"f{i}"]]
        slow = [matching, ["FT.AGGREGATE", *matching[1:]],
                ["FT.SEARCH", "idx", '"' + "la " * 60 + '"'],
                ["FT.SEARCH", "idx", "*", "RETURN", 3000, *["none"] * 3000, "LIMIT", 0, 10_000],
                ["FT.SEARCH", "idx", "la", "RETURN", 30, *["title"] * 30, "HIGHLIGHT"],
                ["FT.AGGREGATE", "idx", "*", "LOAD", len(loads), *loads, "SORTBY", 1, "@f1"]]
        for command in slow:
            late, after = client.pipeline([[*command, "TIMEOUT", 1], ["PING"]])
            assert (late, after) == (Error("Timeout limit was reached"), "PONG"), command[:3]
        assert client("CONFIG", "SET", "search-timeout", 1) == "OK"
        assert client(*matching) == Error("Timeout limit was reached")
        assert client(*matching, "TIMEOUT", 0) == [10_000]
        assert client("FT.SEARCH", "idx", "w77", "NOCONTENT", "TIMEOUT", 600_000) == [1, b"doc:77"]


def test_phrases_and_highlights_in_long_documents_are_those_of_a_scan():
    pick = random.Random(SEED)
    words = ["ab", "Abc", "cab", "x", "yz", "ba1", "rare", "scarce"]

    def text(most):
        return " ".join(pick.choices(words, [300, 100, 30, 10, 10, 3, 1, 1], k=pick.randrange(most)))
    documents = {f"doc:{i}".encode(): {"title": text(9), "body": text(pick.choice([20, 4000]))} for i in range(60)}
    with Gyre(shards=2) as server:
        client = server.connect()
        client(*CREATE)
        client.pipeline(["HSET", key, *flat(fields)] for key, fields in documents.items())
        for _ in range(150):
            phrase = " ".join(pick.choices(words, k=pick.randint(2, 4)))
            having = {key for key, fields in documents.items()
                      if any(f" {phrase} " in f" {each} " for each in fields.values())}
            assert set(client("FT.SEARCH", "idx", f'"{phrase}"', "NOCONTENT", "LIMIT", 0, 99)[1:]) == having, phrase
        for word in words:
            reply = client("FT.SEARCH", "idx", f"@body:{word}", "RETURN", 1, "body", "HIGHLIGHT")
            assert reply[0] > 0
            for key, (_, marked) in pairs(reply[1:]).items():
                assert marked.decode() == re.sub(rf"\b{word}\b", f"<b>{word}</b>", documents[key]["body"])


def test_a_phrase_does_not_run_from_the_last_position_of_a_field_into_the_next():
    with Gyre(shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client("HSET", "doc:1", "title", "x " * 2**20 + "last", "body", "first word")
        assert [count(client, query) for query in ["last", '"first word"', '"last first"']] == [1, 1, 0]


def test_words_beyond_the_last_position_of_a_field_are_not_taken_to_be_near_each_other():
    with Gyre(shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client("HSET", "doc:1", "body", "x " * 2**20 + "far x x x x away")
        assert count(client, "far away") == 1
        for query in ["far away", "far (away | nowhere)"]:
            assert count(client, f"({query}) => {{$slop: 0}}") == 0


def is_near(places, slop, in_order):
    """`places` has, for each operand, its (field, position) pairs in order."""
    for start in sorted(places[0] if in_order else itertools.chain(*places)):
        chosen = [start]
        for own in places[in_order:]:
            at = bisect.bisect_right(own, chosen[-1]) if in_order else bisect.bisect_left(own, start)
            if at == len(own):
                return False
            chosen.append(own[at])
        field, last = max(chosen)
        if slop < 0 or field == start[0] and last - start[1] + 1 - len(places) <= slop:
            return True
    return False


def test_slop_and_order_in_long_documents_are_those_of_a_scan():
    pick = random.Random(SEED)
    weights = {"x": 900, "cat": 40, "cats": 4, "run": 8, "runs": 8, "running": 1, "fog": 3, "sun": 1, "bob": 1}

    def text(most):
        return pick.choices(list(weights), list(weights.values()), k=pick.randrange(most))
    documents = [[text(40), text(pick.choice([30, 300, 2500]))] for _ in range(50)]
    documents += [[[], ["x"] * at + [first, *["x"] * gap, second]]  # Where the low bits of a position wrap.
                  for at in [1021, 1023, 2047] for gap in [0, 2] for first, second in [("sun", "cat"), ("cat", "bob")]]
    places = [{} for _ in documents]
    for own, document in zip(places, documents):
        for field, words in enumerate(document):
            for position, word in enumerate(words):
                own.setdefault(STEMS.get(word, word), []).append((field, position))
    with Gyre(shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client.pipeline(["HSET", f"doc:{i}", "title", " ".join(title), "body", " ".join(body)]
                        for i, (title, body) in enumerate(documents))
        for _ in range(300):
            words = pick.choices(["x", "cat", "run", "fog", "sun", "bob"], [1, 6, 4, 4, 4, 4], k=pick.choice([2, 2, 3]))
            slop, in_order = pick.choice([-1, 0, 0, 1, 2, 9, 64, 200, 600, 2**62]), pick.random() < 0.5
            near = {f"doc:{i}".encode() for i, own in enumerate(places)
                    if is_near([own.get(word, []) for word in words], slop, in_order)}
            request = ["FT.SEARCH", "idx", " ".join(words), "SLOP", slop, *["INORDER"] * in_order]
            assert set(client(*request, "NOCONTENT", "LIMIT", 0, 99)[1:]) == near, request


def test_a_stems_rarity_follows_every_single_write():
    with Gyre(shards=1) as server:
        client = server.connect()
        client(*CREATE)
        query = Term("run", {"body"}, ["run"], ["runs", "running"])
        for write in [["HSET", "doc:1", "body", "runs running"], ["HSET", "doc:2", "body", "run"],
                      ["HSET", "doc:3", "body", "runs"], ["HSET", "doc:2", "body", "fog"], ["DEL", "doc:3"]]:
            client(*write)
            for _ in "12":
                reply = client("FT.SEARCH", "idx", "run", "NOCONTENT", "WITHSCORES")
                assert {key: float(score) for key, score in pairs(reply[1:]).items()} == pytest.approx(
                    bm25(query, hashes_in(client)))


def test_a_stem_finds_all_its_words_however_many_share_a_segment():
    endings = ["- lar", "- ım ın ımız ınız", "- da dan ın la daki dakiler dakilerden dakilerdeki dakilerin",
               "- dır dı dım dın dık mış mışım mışsın mışız sa sam san sak sın sınız ız ken"]
    words = {"kitap" + "".join(parts).replace("-", "") for parts in itertools.product(*map(str.split, endings))}
    counts = []
    for shards in [1, 4]:
        with Gyre(shards=shards) as server:
            client = server.connect()
            client("FT.CREATE", "idx", "LANGUAGE", "turkish", "SCHEMA", "word", "TEXT")
            client.pipeline(["HSET", word, "word", word] for word in words)
            counts.append(count(client, "kitaplar"))
    assert counts[0] == counts[1] > 1100


def test_an_infinite_end_can_be_left_out_of_a_range():
    with Gyre(shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client.pipeline(["HSET", f"doc:{price}", "price", price] for price in ["-inf", *range(300), "inf"])
        ranges = {":[(inf inf]": 0, ":[-inf (-inf]": 0, ">inf": 0, "<-inf": 0, ">=inf": 1, ":[(-inf (inf]": 300}
        assert {each: count(client, "@price" + each) for each in ranges} == ranges


def test_survivors_are_not_moved_until_a_run_of_deletions_has_ended():
    with Gyre(shards=1) as server:
        client = server.connect()
        server.set_clock(NOW_MS)
        client(*CREATE)
        fill(client, range(2000))
        for first in range(0, 1500, 100):
            client("DEL", *(f"doc:{i}" for i in range(first, first + 100)))
            assert info(client)["max_doc_id"] == 2000
        assert count(client, "common") == 500
        later_ms = itertools.count(NOW_MS, 1000)

        def is_drained_a_second_later():
            server.set_clock(next(later_ms))
            return info(client)["max_doc_id"] == 500
        eventually(is_drained_a_second_later)
        assert count(client, "common") == 500


def test_long_texts_count_towards_the_time_and_memory_of_an_aggregation():
    with Gyre("--appendonly", "no", shards=1) as server:
        client = server.connect()
        client(*CREATE)
        client.pipeline(["HSET", f"doc:{i}", "text", "x" * 500_000] for i in range(20))
        reducers = [word for i in range(50) for word in ["REDUCE", "COUNT_DISTINCT", 1, "@text", "AS", i]]
        assert client("FT.AGGREGATE", "idx", "*", "LOAD", 1, "text", "GROUPBY", 0, *reducers, "TIMEOUT", 1) == \
            Error("Timeout limit was reached")

        client("HSET", "doc:long", "long", "x" * 9_000_000, "price", 1)
        names = [f"f{i}" for i in range(120)]
        loads = [word for name in names for word in ["long", "AS", name]]
        assert client("FT.AGGREGATE", "idx", "@price:[1 1]", "LOAD", len(loads), *loads, "GROUPBY", 120, *names) == \
            Error("ERR the aggregation needs more than 1 GB")
        peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
        assert int(peak_kb) < 2_000_000  # The key and one copy of it would be more.


def test_a_deep_page_is_that_of_the_whole_order():
    with Gyre(shards=2) as server:
        client = server.connect()
        client(*CREATE)
        prices = {f"doc:{i}".encode(): i * 7919 % 300 for i in range(3000)}
        client.pipeline(["HSET", key, "price", price] for key, price in prices.items())
        by_price = sorted(prices, key=lambda key: (-prices[key], key))
        for offset in [0, 1, 700, 1493, 2995, 3000]:
            page = ["LIMIT", offset, 7]
            assert client("FT.SEARCH", "idx", "*", "NOCONTENT", *page)[1:] == sorted(prices)[offset:offset + 7]
            assert client("FT.SEARCH", "idx", "*", "NOCONTENT", "SORTBY", "price", "DESC", *page)[1:] == \
                by_price[offset:offset + 7]
            rows = client("FT.AGGREGATE", "idx", "*", "LOAD", 1, "__key", "SORTBY", 2, "@price", "DESC", *page)
            assert [row[1] for row in rows[1:]] == by_price[offset:offset + 7]


@pytest.mark.parametrize("field", [["TAG"], ["TEXT", "NOINDEX", "SORTABLE"]])
def test_rewriting_one_bulky_document_among_many_small_ones_leaves_no_garbage(field):
    with Gyre(shards=1) as server:
        client = server.connect()
        client("FT.CREATE", "idx", "SCHEMA", "bulk", *field)
        client.pipeline(["HSET", f"doc:{i}", "bulk", "x"] for i in range(1000))
        client.pipeline(["HSET", "big", "bulk", f"{version}" + "x" * 30_000] for version in range(300))
        eventually(lambda: float(info(client)["total_index_memory_sz_mb"]) < 2)
        assert count(client, "*") == 1001


def test_the_scorer_that_redis_py_always_names_is_refused_only_where_it_would_score():
    with Gyre() as server:
        client = server.connect()
        client.pipeline([CREATE, ["HSET", "doc:1", "body", "word"]])
        request = ["FT.AGGREGATE", "idx", "word", "SCORER", "TFIDF", "DIALECT", 2]
        assert client(*request, "GROUPBY", 0, "REDUCE", "COUNT", 0, "AS", "n") == [1, [b"n", b"1"]]
        for scoring in [["ADDSCORES"], ["SORTBY", 1, "@__score"]]:
            assert client(*request, *scoring) == Error("Unknown or unsupported scorer `TFIDF`")
