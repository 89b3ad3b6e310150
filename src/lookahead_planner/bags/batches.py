"""Decode messages by the batch: one by one, an hour at 1 kHz would take minutes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.reader import Bag
from lookahead_planner.errors import LookaheadError

BATCH, BATCH_BYTES = 8192, 16 << 20
STAMP_BYTES = 12  # and what comes before it: ROS 1's sequence number, or CDR's preamble

# Is given one topic's next messages, and their times in seconds from the first of any topic.
Taker = Callable[[Doubles, list[bytes]], None]
Decoder = Callable[[Any, str], Any]


def read_batches(bag: Bag, takers: dict[str, Taker], by_sender: bool = False) -> float:
    """Read these topics in one pass. Return the time from which the others count.

    by_sender: go by when messages were sent, which keeps cause before effect if all used one clock.
    """
    waiting: dict[str, tuple[list[int], list[bytes]]] = {topic: ([], []) for topic in takers}
    first = None
    for message in bag.messages(takers):
        times, messages = waiting[topic := message[2].name]
        times.append(message[1] if by_sender else message[0])
        messages.append(message[3])
        first = times[0] if first is None else first
        if len(times) == BATCH or len(times) * len(message[3]) > BATCH_BYTES:
            takers[topic]((np.array(times) - first) / 1e9, messages)
            waiting[topic] = [], []
    for topic, (times, messages) in waiting.items():
        if times:
            takers[topic]((np.array(times) - (first or 0)) / 1e9, messages)
    return (first or 0) / 1e9


class Alike(NamedTuple):
    """Messages that differ only in their stamps and arrays.

    rows: their places in the batch. sample: the first, decoded. arrays: each is (rows, length).
    stamps: (rows,) seconds, if the type has a header.
    """

    rows: NDArray[np.int64]
    sample: Any
    arrays: list[NDArray[Any]]
    stamps: Doubles


def alike(
    bag: Bag, messages: list[bytes], kind: str, *fields: str, decode: Decoder | None = None
) -> Iterator[Alike]:
    """The library decodes one message. Where its arrays lie then holds for every message that has
    the same bytes everywhere else, up to the last of them.

    fields: in the message's order, with dots for nested ones. decode: in place of the bag's own.
    """
    lengths = np.array([len(data) for data in messages])
    groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
    while groups:
        rows = groups.pop()
        table = np.frombuffer(b"".join([messages[row] for row in rows]), np.uint8)
        table = table.reshape(len(rows), -1)
        sample, places = (decode or bag.decode)(table[0].data, kind), []
        fixed = np.arange(table.shape[1]) >= STAMP_BYTES * hasattr(sample, "header")
        for part in (attrgetter(field)(sample) for field in fields):
            start = part.ctypes.data - table.ctypes.data if len(part) else 0
            if not 0 <= start <= table.shape[1]:
                raise LookaheadError(f"{bag.path} is big-endian, which is not supported")
            places.append((slice(start, start + part.nbytes), part.dtype))
            fixed[places[-1][0]] = False
        if len(part):
            fixed[places[-1][0].stop :] = False
        layouts = table[:, fixed]
        same, others = (layouts == layouts[0]).all(1), defaultdict(list)
        for row, layout in zip(rows[~same], layouts[~same], strict=True):
            others[layout.tobytes()].append(row)
        groups += map(np.array, others.values())

        table = table[same]
        arrays = [np.ascontiguousarray(table[:, place]).view(dtype) for place, dtype in places]
        stamps = np.zeros(len(table))
        if hasattr(sample, "header"):
            stamps = table[:, STAMP_BYTES - 8 : STAMP_BYTES].copy().view("<u4") @ [1, 1e-9]
        yield Alike(rows[same], sample, arrays, stamps)
