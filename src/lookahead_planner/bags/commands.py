"""Find a bag's commands, in whichever form it has them, and put them on the states' clock."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags import kinds
from lookahead_planner.bags.batches import Taker
from lookahead_planner.bags.clocks import Clock
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.selection import (
    choose_array,
    is_actions,
    named_array,
    named_like_commands,
)
from lookahead_planner.bags.sources import ControllerStates, JointCommands, Scene, Source
from lookahead_planner.bags.streams import States, Streams
from lookahead_planner.bags.trajectories import Trajectories
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

SOURCES: dict[str, type[Source]] = {
    kinds.CONTROLLER_STATE: ControllerStates,
    kinds.TRAJECTORY: Trajectories,
    kinds.JOINT_STATE: JointCommands,
}
# A curve is sampled about this often, in seconds, or else with each state.
FINEST, MOST_PIECES = 0.004, 25


class Commands(NamedTuple):
    """received: (n,), on the recorder's clock. values: (n, joints), NaN where they are not known.

    times: (n,) on the states' clock, if they do not simply count from their arrival.
    joints: empty if the commands do not name theirs. stops: as in `Arrays`.
    curved: they are samples of a curve. smoothed: they are control points of the task's spline.
        Any others are each held until the next.
    """

    received: Doubles
    values: Any
    times: Doubles | None = None
    joints: Sequence[str] = ()
    stops: Sequence[float] = ()
    curved: bool = False
    smoothed: bool = False


class CommandFinder:
    """topics: those that may hold commands. arrays, takers: what `read_streams` is to read."""

    def __init__(self, bag: Bag, task: RobotTask | None, topics: Sequence[str]) -> None:
        self._bag, self._task = bag, task
        self.arrays = [topic for topic in topics if bag.topics[topic] == kinds.ARRAY]
        self._sources: list[Source] = [
            SOURCES[bag.topics[topic]](bag, topic, task)
            for topic in topics
            if topic not in self.arrays
        ]
        self.takers: dict[str, Taker] = {source.topic: source for source in self._sources}

    @property
    def heard(self) -> bool:
        """Whether any commands named a joint of the task."""
        return any(source.joints for source in self._sources)

    def commands(
        self, streams: Streams, chosen: list[tuple[States, list[str]]], clock: Clock
    ) -> Commands:
        """A planner's own actions win, then an array that is named like commands, then the rest."""
        task, states = self._task, {name: s for s, joints in chosen for name in joints}
        sources = [source for source in self._sources if is_actions(source.topic) and source.joints]
        if not (sources or named_array(streams, task)):
            sources = [source for source in self._sources if source.joints & states.keys()]
        if not sources:
            arrays = choose_array(self._bag, streams, task)
            return Commands(*arrays.table(), stops=arrays.stops)
        heard = set().union(*(source.joints for source in sources))
        joints = list(task.commanded) if task else sorted(heard & states.keys())
        having = [(source, source.joints) for source in sources]
        best = {name: self._best([s for s, its in having if name in its], name) for name in joints}
        wrapping = frozenset(name for name in joints if task and task.joints[name].continuous)
        scene = Scene(clock, streams.origin, states, wrapping)
        held = {name: source for name, source in best.items() if isinstance(source, JointCommands)}
        return _held(held, scene) if len(held) == len(best) else _curve(best, scene)

    def _best(self, sources: list[Source], joint: str) -> Source:
        """A controller's state has all that it followed, also what it was sent by an action."""
        bag = self._bag
        if not sources:
            raise LookaheadError(
                f"{bag.path} has no commands for joint '{joint}'; record its controller's state "
                f"too, or take the joint out of the task; {bag.listing()}"
            )
        ranks = [
            (list(SOURCES).index(bag.topics[s.topic]), not named_like_commands(s.topic))
            for s in sources
        ]
        first = [source for source, rank in zip(sources, ranks, strict=True) if rank == min(ranks)]
        if len(first) > 1:
            raise LookaheadError(
                f"{bag.path} has commands for joint '{joint}' on "
                f"{' and '.join(source.topic for source in first)}; choose with --commands"
            )
        return first[0]


def _held(sources: dict[str, JointCommands], scene: Scene) -> Commands:
    columns = [source.column(joint) for joint, source in sources.items()]
    received, rows = np.unique(np.concatenate([c[0] for c in columns]), return_index=True)
    values = np.column_stack([source.held(received, joint) for joint, source in sources.items()])
    if not all(is_actions(source.topic) for source in sources.values()):
        return Commands(received, values, joints=list(sources))
    times = scene.stamped(received, np.concatenate([column[1] for column in columns])[rows])
    return Commands(received, values, times, list(sources), smoothed=True)


def _curve(sources: dict[str, Source], scene: Scene) -> Commands:
    """Sampled between the states, so that a long pause in a bag takes no memory."""
    times = np.unique(scene.clock.times)
    waits = np.diff(times, append=times[-1])
    pieces = min(max(1, math.floor(np.median(waits) / FINEST)), MOST_PIECES)
    times = np.unique(times[:, None] + waits[:, None] * np.arange(pieces) / pieces)
    values, joints = np.empty((len(times), len(sources))), list(sources)
    for source in set(sources.values()):
        columns = [k for k, joint in enumerate(joints) if sources[joint] is source]
        values[:, columns] = source.at(times, [joints[k] for k in columns], scene)
    return Commands(scene.clock.received(times), values, times, joints, curved=True)
