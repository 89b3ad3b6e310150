"""Topics whose commands name their joints: joint states, references and trajectories."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.batches import alike
from lookahead_planner.bags.clocks import Clock
from lookahead_planner.bags.kinds import JOINT_STATE
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.references import References
from lookahead_planner.bags.streams import States, tame
from lookahead_planner.tasks.robot import RobotTask

FIELDS = ("position", "velocity", "effort")
# A reference is not known across a gap of this many times the usual wait, and this many seconds.
GAP_WAITS, GAP_SECONDS = 2.5, 0.05


@dataclass(frozen=True)
class Scene:
    """What it takes to place commands in time.

    states: for each joint, its stream. origin: as in `Streams`. wrapping: the continuous joints.
    """

    clock: Clock
    origin: float
    states: dict[str, States]
    wrapping: frozenset[str]

    def stamped(self, received: Doubles, stamps: Doubles) -> Doubles:
        return self.clock.stamped(received, stamps, self.origin)

    def position(self, joint: str, received: float) -> float:
        """A joint's last reading by then."""
        stream = self.states[joint]
        row = max(0, int(stream.received.searchsorted(received, "right")) - 1)
        return float(stream.positions[row, stream.joints.index(joint)])


class Source(ABC):
    """A `Taker` for one topic. task: if there is one, only its commanded joints are kept."""

    def __init__(self, bag: Bag, topic: str, task: RobotTask | None) -> None:
        self._bag, self.topic, self._task = bag, topic, task

    @abstractmethod
    def __call__(self, times: Doubles, messages: list[bytes]) -> None: ...

    @property
    @abstractmethod
    def joints(self) -> set[str]:
        """Those that it has commands for."""

    @abstractmethod
    def at(self, times: Doubles, joints: Sequence[str], scene: Scene) -> Doubles:
        """The commands in force at rising times, (n, joints); NaN where they are not known."""

    def _wanted(self, names: Sequence[str]) -> list[tuple[int, str]]:
        wanted = self._task.commanded if self._task else names
        return [(k, name) for k, name in enumerate(names) if name in wanted]


class Sampled(Source):
    """One number for each joint in a message."""

    def __init__(self, bag: Bag, topic: str, task: RobotTask | None) -> None:
        super().__init__(bag, topic, task)
        self._parts: dict[str, list[tuple[Doubles, ...]]] = defaultdict(list)

    def __call__(self, times: Doubles, messages: list[bytes]) -> None:
        for rows, stamps, names, values in self._groups(messages):
            if values.shape[1] == len(names):
                received, values = times[rows], tame(values)
                for k, name in self._wanted(names):
                    self._parts[name].append((received, stamps, values[:, k]))

    @property
    def joints(self) -> set[str]:
        return set(self._parts)

    def column(self, joint: str) -> list[Doubles]:
        """When each of a joint's commands came, its stamp and its value, in order."""
        columns = [np.concatenate(part) for part in zip(*self._parts[joint], strict=True)]
        order = columns[0].argsort(kind="stable")
        return [column[order] for column in columns]

    @abstractmethod
    def _groups(self, messages: list[bytes]) -> Iterator[tuple[Any, Doubles, list[str], Doubles]]:
        """Of messages that are alike: their places, stamps, joints and values."""


class JointCommands(Sampled):
    """JointState messages, each held from its arrival until the next for the same joint."""

    def held(self, received: Doubles, joint: str) -> Doubles:
        """The last that had come by these times on the recorder's clock."""
        came, _, values = self.column(joint)
        return np.asarray(np.append(np.nan, values)[came.searchsorted(received, "right")])

    def at(self, times: Doubles, joints: Sequence[str], scene: Scene) -> Doubles:
        received = scene.clock.received(times)
        return np.column_stack([self.held(received, joint) for joint in joints])

    def _groups(self, messages: list[bytes]) -> Iterator[tuple[Any, Doubles, list[str], Doubles]]:
        for rows, sample, arrays, stamps in alike(self._bag, messages, JOINT_STATE, *FIELDS):
            if self._task:
                arrays = [arrays[FIELDS.index(self._task.interface)]]
            yield rows, stamps, sample.name, max(arrays, key=np.size)


class ControllerStates(Sampled):
    """A trajectory controller's reference, which is where it wants each joint at the stamp."""

    def __init__(self, bag: Bag, topic: str, task: RobotTask | None) -> None:
        super().__init__(bag, topic, task)
        self._references = References(bag, topic)

    def at(self, times: Doubles, joints: Sequence[str], scene: Scene) -> Doubles:
        return np.column_stack([self._between(times, joint, scene) for joint in joints])

    def _between(self, times: Doubles, joint: str, scene: Scene) -> Doubles:
        column = self.column(joint)
        received, stamps, values = (part[np.isfinite(column[2])] for part in column)
        if len(values) < 2:
            return times * np.nan
        known = np.maximum.accumulate(scene.stamped(received, stamps))
        values, waits = np.unwrap(values) if joint in scene.wrapping else values, np.diff(known)
        gaps = np.pad(waits > max(GAP_WAITS * np.median(waits), GAP_SECONDS), 1, constant_values=1)
        return np.where(gaps[known.searchsorted(times)], np.nan, np.interp(times, known, values))

    def _groups(self, messages: list[bytes]) -> Iterator[tuple[Any, Doubles, list[str], Doubles]]:
        for rows, sample, (positions,), stamps in self._references.groups(messages):
            yield rows, stamps, sample.joint_names, positions
