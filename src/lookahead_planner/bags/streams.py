"""A bag's joint states and commands as arrays, read in one pass and in bounded batches."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from lookahead_planner.arrays import Doubles, Floats, shortest
from lookahead_planner.bags.batches import Taker, alike, read_batches
from lookahead_planner.bags.clocks import stamps_or_arrivals
from lookahead_planner.bags.description import Label
from lookahead_planner.bags.kinds import ARRAY, INTEGER, JOINT_STATE
from lookahead_planner.bags.reader import Bag
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import MAX_JOINTS, RobotTask

MAX_NUMBERS = 1_000_000_000
HUGE = 1e30


@dataclass
class States:
    """Messages of one topic that have the same ones of the wanted joints.

    received, stamps: (n,) seconds. positions, velocities: (n, joints), NaN where there is none.
    """

    topic: str
    joints: tuple[str, ...]
    received: Doubles
    stamps: Doubles
    positions: Floats
    velocities: Floats


class Arrays:
    """A `Taker` for one topic's arrays of numbers. lengths: how many messages had each.

    joints: the order to put commands in, where they say which joints they are for.
    stops: when those came that say they are stop commands.
    """

    def __init__(self, bag: Bag, dtype: Any = np.float32, joints: Sequence[str] = ()) -> None:
        self._joints, self.stops = joints, list[float]()
        self._bag, self._dtype, self.lengths = bag, dtype, Counter[int]()
        self._times: list[Doubles] = []
        self._parts: list[tuple[NDArray[np.int64], NDArray[Any]]] = []

    def __call__(self, times: Doubles, messages: list[bytes]) -> None:
        before = self.lengths.total()
        self._times.append(times)
        for rows, sample, (values,), _ in alike(self._bag, messages, ARRAY, "data"):
            with suppress(ValidationError, IndexError):  # only our own have a label
                label = Label.model_validate_json(sample.layout.dim[0].label)
                values = values[:, self._order(label, values.shape[1])]
                self.stops += times[rows].tolist() if label.stop else []
            self.lengths[values.shape[1]] += len(rows)
            self._parts.append((before + rows, tame(values).astype(self._dtype)))

    def _order(self, label: Label, width: int) -> Any:
        """A robot's commands go out in its controller's order."""
        if len(label.joints) == width and sorted(label.joints) == sorted(self._joints):
            return [label.joints.index(name) for name in self._joints]
        return slice(None)

    @property
    def width(self) -> int:
        """The usual length."""
        return self.lengths.most_common(1)[0][0]

    def table(self) -> tuple[Doubles, NDArray[Any]]:
        """When each came, (n,), and its numbers, (n, width); NaN for one of another length."""
        table = np.full((self.lengths.total(), self.width), np.nan, self._dtype)
        for rows, values in self._parts:
            if values.shape[1] == table.shape[1]:
                table[rows] = values
        return np.concatenate(self._times), table


@dataclass
class Streams:
    """names: every joint name seen. resets: when a simulator announced a new episode.

    origin: the bag's time, in seconds, from which all these count.
    """

    states: list[States]
    commands: dict[str, Arrays]
    resets: list[float]
    names: set[str]
    origin: float = 0.0


def read_streams(
    bag: Bag,
    task: RobotTask | None,
    states: list[str],
    commands: list[str],
    finest: float,
    others: dict[str, Taker] | None = None,
    by_sender: bool = False,
) -> Streams:
    """Read these topics, for a task's joints or else for all; and hand `others` theirs.

    finest: seconds; of states that are closer than this, some are left out.
    """
    order = list(task.commanded) if task else []
    found = Streams([], {topic: Arrays(bag, joints=order) for topic in commands}, [], set())
    gatherer = _Gatherer(bag, task, finest, found.names)
    takers: dict[str, Taker] = {t: partial(gatherer.take, t) for t in states}
    for topic in bag.named(INTEGER, "episode"):
        takers[topic] = lambda times, _: found.resets.extend(times)
    found.origin = read_batches(bag, {**takers, **found.commands, **(others or {})}, by_sender)
    found.states = gatherer.finish()
    return found


class _Gatherer:
    def __init__(self, bag: Bag, task: RobotTask | None, finest: float, names: set[str]) -> None:
        self._bag, self._finest, self._names, self._numbers = bag, finest, names, 0
        self._joints = task.joints if task else None
        # Each grows in place. Chunks that were joined at the end would leave their memory taken.
        self._parts: dict[tuple[str, tuple[str, ...]], list[bytearray]] = {}

    def take(self, topic: str, times: Doubles, messages: list[bytes]) -> None:
        """Keep what is wanted of these messages."""
        pieces = defaultdict(list)
        for group in alike(self._bag, messages, JOINT_STATE, "position", "velocity", "effort"):
            names = group.sample.name
            self._names.update(names)
            if not self._joints and len(self._names) > MAX_JOINTS:
                raise LookaheadError(f"{self._bag.path} has over {MAX_JOINTS} joints")
            if joints := tuple(n for n in self._joints or sorted(set(names)) if n in names):
                position, velocity = (_columns(part, names, joints) for part in group.arrays[:2])
                if self._joints:  # before float32, which has no room for many turns
                    position = shortest(position, [self._joints[n].continuous for n in joints])
                values = position.astype(np.float32), velocity.astype(np.float32)
                pieces[joints].append((group.rows, group.stamps, *values))
        for joints, parts in pieces.items():
            rows, stamps, *numbers = (np.concatenate(part) for part in zip(*parts, strict=True))
            order = rows.argsort()
            received = times[rows[order]]
            stamps = stamps_or_arrivals(stamps[order], received)
            kept = np.diff(np.floor(stamps / self._finest), prepend=np.nan) != 0
            columns = [received[kept], stamps[kept], *(part[order[kept]] for part in numbers)]
            stored = self._parts.setdefault((topic, joints), [bytearray() for _ in columns])
            for buffer, column in zip(stored, columns, strict=True):
                buffer += column.tobytes()
            self._numbers += 2 * len(columns[0]) * (2 + len(joints))
        if self._numbers > MAX_NUMBERS:
            raise LookaheadError(f"{self._bag.path} has over {MAX_NUMBERS:,} numbers of state")

    def finish(self) -> list[States]:
        return [
            States(
                topic,
                joints,
                np.frombuffer(received),
                np.frombuffer(stamps),
                *(np.frombuffer(part, np.float32).reshape(-1, len(joints)) for part in numbers),
            )
            for (topic, joints), (received, stamps, *numbers) in self._parts.items()
        ]


def _columns(numbers: Doubles, names: list[str], joints: tuple[str, ...]) -> Doubles:
    if numbers.shape[1] != len(names):
        return np.full((len(numbers), len(joints)), np.nan)
    return tame(numbers[:, [names.index(name) for name in joints]])


def tame(numbers: Doubles) -> Doubles:
    """With NaN for any that is too large to compute with."""
    return np.where(np.abs(numbers) < HUGE, numbers, np.nan)
