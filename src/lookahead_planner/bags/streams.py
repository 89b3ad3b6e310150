"""A bag's joint states and commands as arrays, read in one pass and in bounded batches."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.bags.clocks import stamps_or_arrivals
from lookahead_planner.bags.reader import ARRAY, INTEGER, JOINT_STATE, Bag
from lookahead_planner.errors import LookaheadError
from lookahead_planner.task import Task

Doubles = NDArray[np.float64]

BATCH = 8192
# States are kept this many to a control period; more would add nothing but memory.
SAMPLES_PER_PERIOD = 16
MAX_NUMBERS = 1_000_000_000
STAMP_BYTES = 12  # and what comes before it: ROS 1's sequence number, or CDR's preamble


@dataclass
class States:
    """Messages of one topic that have the same ones of the task's joints.

    received, stamps: (n,) seconds. positions, velocities: (n, joints), NaN where there is none.
    """

    topic: str
    joints: tuple[str, ...]
    received: Doubles
    stamps: Doubles
    positions: NDArray[np.float32]
    velocities: NDArray[np.float32]


@dataclass
class Commands:
    """received: (n,) seconds. values: (n, actions), NaN for one of another length.

    lengths: how many messages there were of each length.
    """

    received: Any = field(default_factory=lambda: array("d"))
    values: Any = field(default_factory=lambda: array("f"))
    lengths: dict[int, int] = field(default_factory=lambda: defaultdict(int))


@dataclass
class Streams:
    """names: every joint name seen. resets: when a simulator announced a new episode."""

    states: list[States]
    commands: dict[str, Commands]
    resets: list[float]
    names: set[str]


def read_streams(bag: Bag, task: Task, states: list[str], commands: list[str]) -> Streams:
    """Read these topics. Times count from the first message."""
    episodes = [topic for topic in bag.named(INTEGER) if topic.split("/")[-1] == "episode"]
    found = Streams([], {topic: Commands() for topic in commands}, [], set())
    gatherer = _Gatherer(bag, task, found.names)
    waiting: dict[str, tuple[list[int], list[bytes]]] = {topic: ([], []) for topic in states}
    width, first = len(task.commanded), None
    for connection, time, data in bag.messages(states + commands + episodes):
        first = time if first is None else first
        if batch := waiting.get(connection.topic):
            batch[0].append(time - first)
            batch[1].append(data)
            if len(batch[0]) == BATCH:
                gatherer.take(connection.topic, *batch)
        elif sent := found.commands.get(connection.topic):
            values = bag.decode(data, ARRAY).data.tolist()
            sent.lengths[len(values)] += 1
            sent.received.append((time - first) / 1e9)
            sent.values.extend(values if len(values) == width else [np.nan] * width)
        else:
            found.resets.append((time - first) / 1e9)
    for topic, batch in waiting.items():
        gatherer.take(topic, *batch)
    found.states = gatherer.finish()
    return found


class _Gatherer:
    """Decodes states by the batch: one by one, an hour at 1 kHz would take minutes."""

    def __init__(self, bag: Bag, task: Task, names: set[str]) -> None:
        self._bag, self._task, self._names, self._numbers = bag, task, names, 0
        self._parts: dict[tuple[str, tuple[str, ...]], list[list[Any]]] = {}

    def take(self, topic: str, times: list[int], messages: list[bytes]) -> None:
        """Keep what the task needs of these messages, and empty the lists."""
        lengths, seconds = np.array([len(data) for data in messages]), np.array(times) / 1e9
        pieces = defaultdict(list)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            table = np.frombuffer(b"".join([messages[row] for row in rows]), np.uint8)
            for alike, joints, *columns in self._decode(table.reshape(len(rows), -1)):
                pieces[joints].append((rows[alike], *columns))
        for joints, parts in pieces.items():
            rows, stamps, *values = (np.concatenate(part) for part in zip(*parts, strict=True))
            order = rows.argsort()
            received = seconds[rows[order]]
            stamps = stamps_or_arrivals(stamps[order], received)
            slots = np.floor(stamps * self._task.rate * SAMPLES_PER_PERIOD)
            kept = np.diff(slots, prepend=np.nan) != 0
            columns = [received[kept], stamps[kept], *(part[order[kept]] for part in values)]
            stored = self._parts.setdefault((topic, joints), [[] for _ in columns])
            for chunks, column in zip(stored, columns, strict=True):
                chunks.append(column)
            self._numbers += 2 * len(columns[0]) * (2 + len(joints))
        if self._numbers > MAX_NUMBERS:
            raise LookaheadError(f"{self._bag.path} has over {MAX_NUMBERS:,} numbers of state")
        times.clear()
        messages.clear()

    def finish(self) -> list[States]:
        return [
            States(*key, *(np.concatenate(columns.pop(0)) for _ in range(4)))
            for key, columns in self._parts.items()
        ]

    def _decode(self, table: NDArray[np.uint8]) -> Iterator[tuple[Any, ...]]:
        """Yield (rows, joints, stamps, positions, velocities) for each layout among the messages.

        The library decodes one message. Where its arrays lie then holds for every message that has
        the same bytes everywhere else.
        """
        groups = [np.arange(len(table))]
        while groups:
            rows = groups.pop()
            sample, fixed = table[rows[0]], np.arange(table.shape[1]) >= STAMP_BYTES
            message, places = self._bag.decode(sample.data, JOINT_STATE), []
            for part in (message.position, message.velocity, message.effort):
                start = part.ctypes.data - sample.ctypes.data if len(part) else 0
                if not 0 <= start <= len(sample):
                    raise LookaheadError(f"{self._bag.path} is big-endian, which is not supported")
                places.append(slice(start, start + part.nbytes))
                fixed[places[-1]] = False
            layouts = table[rows][:, fixed]
            same = (layouts == sample[fixed]).all(1)
            others = defaultdict(list)
            for row, layout in zip(rows[~same], layouts[~same], strict=True):
                others[layout.tobytes()].append(row)
            groups += map(np.array, others.values())

            self._names.update(message.name)
            joints = tuple(name for name in self._task.joints if name in message.name)
            if joints:
                alike = table[rows[same]]
                clock = alike[:, STAMP_BYTES - 8 : STAMP_BYTES].copy().view("<u4")
                parts = [self._columns(alike[:, p], message.name, joints) for p in places[:2]]
                wraps = [self._task.joints[name].continuous for name in joints]
                parts[0] -= 2 * np.pi * np.rint(parts[0] / (2 * np.pi)) * wraps  # before float32
                yield rows[same], joints, clock @ [1, 1e-9], *(p.astype(np.float32) for p in parts)

    @staticmethod
    def _columns(data: NDArray[np.uint8], names: list[str], joints: tuple[str, ...]) -> Doubles:
        numbers = np.ascontiguousarray(data).view("<f8")
        if numbers.shape[1] != len(names):
            return np.full((len(data), len(joints)), np.nan)
        chosen = numbers[:, [names.index(name) for name in joints]]
        return np.where(np.abs(chosen) < 1e30, chosen, np.nan)
