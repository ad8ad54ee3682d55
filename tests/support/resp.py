"""RESP2 and RESP3 as Python values, keeping every distinction that the wire makes.

A bulk string is bytes, an integer int, an array list, a boolean bool and RESP2's nil None.
"""
import enum


class Status(str):
    pass


class Error(str):
    pass


class Double(bytes):
    """As it was written; float() gives its value."""


class BigNumber(bytes):
    pass


class Verbatim(bytes):
    """With its "txt:" prefix."""


class Map(list):
    """Flat, as in RESP2: key, value, key, value."""


class Set(list):
    pass


class Push(list):
    pass


class Nothing(enum.Enum):
    NIL_ARRAY = "nil-array"
    NULL = "null"

    def __bool__(self):
        return False


NIL_ARRAY, NULL = Nothing
AGGREGATES = {b"*": list, b"%": Map, b"~": Set, b">": Push}
LINES = {
    b"+": lambda line: Status(line.decode("latin-1")),
    b"-": lambda line: Error(line.decode("latin-1")),
    b":": int,
    b",": Double,
    b"(": BigNumber,
    b"#": {b"t": True, b"f": False}.__getitem__,
    b"_": {b"": NULL}.__getitem__,
}


class BrokenReply(AssertionError):
    pass


def to_bytes(word):
    return word if isinstance(word, bytes) else str(word).encode()


def encode(argv):
    words = [to_bytes(word) for word in argv]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def decode(stream):
    """Reads one value from a binary file. Raises EOFError at its end."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError(line)
    kind, rest = line[:1], line[1:-2]
    if not line.endswith(b"\r\n") or b"\r" in rest:
        raise BrokenReply(line)
    if kind in LINES:
        value = LINES[kind](rest)
        if kind == b":" and b"%d" % value != rest:
            raise BrokenReply(line)
        return value
    if line in (b"$-1\r\n", b"*-1\r\n"):
        return None if kind == b"$" else NIL_ARRAY
    if not rest.isdigit() or b"%d" % int(rest) != rest:
        raise BrokenReply(line)
    if kind in AGGREGATES:
        return AGGREGATES[kind]([decode(stream) for _ in range(int(rest) * (2 if kind == b"%" else 1))])
    if kind not in b"$=":
        raise BrokenReply(line)
    body = stream.read(int(rest) + 2)
    if len(body) < int(rest) + 2:
        raise EOFError(line)
    if not body.endswith(b"\r\n"):
        raise BrokenReply(line + body[-40:])
    return body[:-2] if kind == b"$" else Verbatim(body[:-2])


def pairs(flat):
    return list(zip(flat[::2], flat[1::2]))


def as_dict(flat):
    """A map, or RESP2's flat array, with its keys as text."""
    return {key.decode() if isinstance(key, bytes) else key: value for key, value in pairs(flat)}


def is_error(reply, start=""):
    return isinstance(reply, Error) and reply.startswith(start)


def fails_with(reply, text):
    return isinstance(reply, Error) and text in reply
