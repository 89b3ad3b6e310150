"""The parts of a serialised message. CDR aligns each number to its own size, from the body on."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from lookahead_planner.errors import LookaheadError

LITTLE_ENDIAN_CDR, PREAMBLE = b"\0\1", 4
COUNT = struct.Struct("<I")


@contextmanager
def body_of(data: bytes) -> Iterator[memoryview]:
    """A message that ends too soon, or is in another encoding, is refused."""
    try:
        if not data.startswith(LITTLE_ENDIAN_CDR):
            raise ValueError
        yield memoryview(data)[PREAMBLE:]
    except LookaheadError:
        raise
    except (struct.error, ValueError):
        raise LookaheadError("it cannot be decoded") from None


def read_count(body: memoryview, at: int) -> tuple[int, int]:
    """A sequence's length, and where that ends."""
    at += -at % 4
    return COUNT.unpack_from(body, at)[0], at + 4


def read_text(body: memoryview, at: int) -> tuple[str, int]:
    length, at = read_count(body, at)
    return bytes(body[at : at + length]).rstrip(b"\0").decode(), at + length


def write_text(text: str) -> bytes:
    """With the padding that a count or an integer after it needs."""
    letters = text.encode() + b"\0"
    return COUNT.pack(len(letters)) + letters + bytes(-len(letters) % 4)
