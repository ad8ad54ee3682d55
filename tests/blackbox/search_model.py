"""Search by brute force: every query looks at every hash. It shares nothing with the server but docs/search.md."""
import itertools
import math
import re
import unicodedata

SCHEMA = ("title TEXT WEIGHT 2.5 SORTABLE body TEXT code TEXT NOSTEM WEIGHT 0.3 tags TAG kind TAG SORTABLE "
          "price NUMERIC SORTABLE place GEO").split()
WEIGHTS = {"title": 2.5, "body": 1, "code": 0.3}
STOP_WORDS = {"the", "of", "and"}
STEMS = {"running": "run", "runs": "run", "cats": "cat", "jumped": "jump", "jumping": "jump", "jumps": "jump"}
WORDS = [*STEMS, *STOP_WORDS, *"run cat jump red green grin blub blob bob sun fun gun 77 Straß STRASS Мир ｆｏｇ fog "
         "northward northwest 北京 大学 北京大学 京都 学 学Fog学".split()]
TAGS = ["red", "Red", "dark red", "blue", "blur", "a-b", "Été"]
WORD = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+"
EARTH_RADIUS_M = 6372797.560856


def fold(text):
    return unicodedata.normalize("NFKC", text).casefold()


def is_ideograph(word):
    return "\u4e00" <= word[0] <= "\u9fff"


def placed_words(text):
    placed, position, after_ideograph = [], 0, False
    for between, word in re.findall(rf"(\W*)({WORD})", text):
        position += after_ideograph and is_ideograph(word) and bool(between.strip())
        after_ideograph = is_ideograph(word)
        if fold(word) not in STOP_WORDS:
            placed.append((position, fold(word)))
            position += 1
    return placed


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        diagonal, row[0] = row[0], i
        for j, y in enumerate(b, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (x != y))
    return row[-1]


VOCABULARY = {word for text in WORDS for _, word in placed_words(text)}


class Document:
    def __init__(self, fields):
        self.fields = fields
        self.places = {}
        for name in WEIGHTS:
            for position, word in placed_words(fields.get(name, "")):
                self.places.setdefault(word, []).append((name, position))
        self.length = sum(map(len, self.places.values()))


class Term:
    """`words` count in any of the fields, and `variants` in those that are stemmed."""

    def __init__(self, text, fields, words, variants=()):
        self.text, self.fields, self.words, self.variants = text, fields, set(words), set(variants) - set(words)
        self.terms = [self]

    def places(self, document):
        return [(field, position) for word in self.words | self.variants
                for field, position in document.places.get(word, ())
                if field in self.fields and (word in self.words or field != "code")]

    def __call__(self, document):
        return bool(self.places(document))


class Clause:
    def __init__(self, text, test, parts=()):
        self.text, self.test, self.terms = text, test, [term for part in parts for term in part.terms]

    def __call__(self, document):
        return self.test(document)


def bm25(query, documents):
    """Every match's score."""
    mean_length = sum(document.length for document in documents.values()) / max(len(documents), 1)
    scores = {key: 0.0 for key, document in documents.items() if query(document)}
    for term in query.terms:
        having = sum(not (term.words | term.variants).isdisjoint(each.places) for each in documents.values())
        idf = math.log(1 + (len(documents) - having + 0.5) / (having + 0.5))
        for key in scores:
            if frequency := sum(WEIGHTS[field] for field, _ in term.places(documents[key])):
                norm = 1.2 * (0.25 + 0.75 * documents[key].length / mean_length)
                scores[key] += idf * frequency * 2.2 / (frequency + norm)
    return scores


def distance_m(a, b):
    (lon1, lat1), (lon2, lat2) = map(math.radians, a), map(math.radians, b)
    half = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(half))


class Author:
    """Draws documents and queries."""

    def __init__(self, random):
        self.random = random

    def text(self, most):
        words = self.random.choices(WORDS, k=self.random.randint(0, most))
        return "".join(word + self.random.choice("    ,，") for word in words)

    def point(self):
        return round(self.random.uniform(-180, 180), 4), round(self.random.uniform(-85, 85), 4)

    def fields(self):
        pick = self.random
        every = {"title": self.text(3), "body": self.text(1500 if pick.random() < 0.003 else 12),
                 "code": self.text(2), "tags": " ,".join(pick.sample(TAGS, pick.randint(0, 3))),
                 "kind": pick.choice(TAGS), "price": str(pick.choice([pick.randint(-20, 80), pick.random()])),
                 "place": "%s,%s" % self.point(), "other": str(pick.randrange(9))}
        return dict(pick.sample(sorted(every.items()), pick.choice([1, 2, 7, 8])))

    def term(self, fields):
        word = self.random.choice(sorted(word for word in VOCABULARY if not is_ideograph(word)))
        part, edits = word[:self.random.randint(2, 9)], self.random.randint(1, 3)
        kind = self.random.randrange(8)
        if kind > 3:
            stem = STEMS.get(word, word)
            variants = [each for each in VOCABULARY if STEMS.get(each, each) == stem]
            return Term(word.upper() if kind == 7 else word, fields, [word], variants)
        text, test = [(f"{part}*", lambda each: each.startswith(part)),
                      (f"*{word[-2:]}", lambda each: each.endswith(word[-2:])),
                      (f"*{part[-2:]}*", lambda each: part[-2:] in each),
                      ("%" * edits + part + "%" * edits, lambda each: edit_distance(part, each) <= edits)][kind]
        return Term(text, fields, filter(test, VOCABULARY))

    def phrase(self, fields):
        while not (words := placed_words(text := self.text(2))):
            pass
        terms = [Term(word, fields, [word]) for _, word in words]

        def test(document):
            return bool(set.intersection(*({(field, at - offset) for field, at in term.places(document)}
                                           for term, (offset, _) in zip(terms, words))))
        return Clause(f'"{text}"', test, terms)

    def nearby(self, fields):
        terms, slop, in_order = [self.term(fields), self.term(fields)], *self.random.choice(
            [(0, False), (2, False), (0, True), (3, True)])

        def test(document):
            return any(field == other and abs(b - a) - 1 <= slop and (a < b or not in_order)
                       for (field, a), (other, b) in itertools.product(*(term.places(document) for term in terms)))
        return Clause(f"({terms[0].text} {terms[1].text}) => {{ $slop: {slop}; $inorder: {in_order} }}", test, terms)

    def tag(self):
        wanted, is_prefix = self.random.sample(TAGS, self.random.randint(1, 2)), self.random.random() < 0.3
        text = " | ".join(tag[:3] + "*" if is_prefix else tag.replace("-", "\\-") for tag in wanted)
        return Clause(f"@tags:{{{text}}}", lambda document: any(
            tag.startswith(fold(each[:3])) if is_prefix else tag == fold(each)
            for tag in fold(document.fields.get("tags", "")).split(" ,") for each in wanted))

    def range(self):
        low, strict = self.random.randint(-25, 80), self.random.random() < 0.5
        high = low + self.random.choice([0, 1, 5, math.inf])

        def test(document):
            price = float(document.fields.get("price", "nan"))
            return low < price < high if strict else low <= price <= high
        return Clause("@price:[{0}{1} {0}{2}]".format("(" * strict, low, high), test)

    def circle(self):
        centre, km = self.point(), self.random.choice([900, 4000, 15000])
        return Clause(f"@place:[{centre[0]} {centre[1]} {km} km]", lambda document: "place" in document.fields and
                      distance_m(centre, map(float, document.fields["place"].split(","))) <= km * 1000)

    def query(self, depth=3, fields=frozenset(WEIGHTS)):
        kind = self.random.randrange(15 if depth else 8)
        if kind < 5:
            return [self.term, self.term, self.term, self.phrase, self.nearby][kind](fields)
        if kind < 8:
            return [self.tag, self.range, self.circle][kind - 5]()
        if kind == 8:
            named = self.random.sample(sorted(WEIGHTS), self.random.randint(1, 2))
            inner = self.query(depth - 1, fields & set(named))
            return Clause(f"@{'|'.join(named)}:({inner.text})", inner, [inner])
        a, b = self.query(depth - 1, fields), self.query(depth - 1, fields)
        if kind == 9:
            return Clause(f"-({a.text})", lambda document: not a(document))
        if kind == 10:
            return Clause(f"({a.text}) ~({b.text})", a, [a, b])
        if kind < 13:
            return Clause(f"({a.text}) ({b.text})", lambda document: a(document) and b(document), [a, b])
        return Clause(f"{a.text} | {b.text}", lambda document: a(document) or b(document), [a, b])
