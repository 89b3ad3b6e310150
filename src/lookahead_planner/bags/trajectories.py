"""What a trajectory controller made of a topic's trajectories: each replaces the one before."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.bags.kinds import TRAJECTORY, seconds_of
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.sources import Scene, Source
from lookahead_planner.bags.streams import tame
from lookahead_planner.splines import Spline, Start
from lookahead_planner.tasks.robot import RobotTask

FIELDS = ("positions", "velocities", "accelerations")
# Times are sampled so many at once, which bounds the memory for one long trajectory.
CHUNK = 4096


class Trajectory(NamedTuple):
    """times: (points,), from the stamp. points: (fields that are filled, points, names)."""

    received: float
    stamp: float
    names: list[str]
    times: Doubles
    points: Doubles


class Trajectories(Source):
    """They are decoded only when they are asked for, as other commands usually win."""

    def __init__(self, bag: Bag, topic: str, task: RobotTask | None) -> None:
        super().__init__(bag, topic, task)
        self._messages: list[tuple[float, bytes]] = []

    def __call__(self, times: Doubles, messages: list[bytes]) -> None:
        self._messages += zip(times.tolist(), messages, strict=True)

    @property
    def joints(self) -> set[str]:
        different = {tuple(trajectory.names) for trajectory in self._accepted}
        return {name for names in different for _, name in self._wanted(names)}

    def at(self, times: Doubles, joints: Sequence[str], scene: Scene) -> Doubles:
        received, stamps = np.transpose([trajectory[:2] for trajectory in self._accepted])
        arrivals, starts = scene.clock.at(received), scene.stamped(received, stamps)
        taken = [
            (arrival, start, trajectory)
            for arrival, start, trajectory in zip(arrivals, starts, self._accepted, strict=True)
            if start + trajectory.times[-1] >= arrival  # the controller rejects any other
        ]
        cuts = [*times.searchsorted([arrival for arrival, _, _ in taken]), len(times)]
        commands, spline = np.full((len(times), len(joints)), np.nan), None
        wraps = np.array([joint in scene.wrapping for joint in joints])
        for (arrival, start, trajectory), first, end in zip(taken, cuts, cuts[1:], strict=False):
            # The controller sets off from the measured position, on the turn of the first point.
            motion = spline.at(arrival) if spline else np.zeros((3, len(joints)))
            measured = np.array([scene.position(joint, trajectory.received) for joint in joints])
            points = _arranged(trajectory, joints, measured)
            # No command jumps by a turn, whichever turn the trajectory is on.
            lead = points[0, 0] - motion[0]
            points[0] -= np.nan_to_num(lead - shortest(lead, wraps))
            motion[0] = points[0, 0] + shortest(measured - points[0, 0], wraps)
            positions, velocities, accelerations, *_ = *points, None, None
            spline = Spline(
                start + trajectory.times,
                positions,
                velocities,
                accelerations,
                Start(arrival, motion),
            )
            for k in range(first, end, CHUNK):
                rows = slice(k, min(k + CHUNK, end))
                commands[rows] = spline.at(times[rows])[:, 0]
        return commands

    @cached_property
    def _accepted(self) -> list[Trajectory]:
        found = (_trajectory(time, self._bag.decode(m, TRAJECTORY)) for time, m in self._messages)
        return [trajectory for trajectory in found if trajectory]


def _trajectory(received: float, message: Any) -> Trajectory | None:
    """None if it has no positions, or the controller would reject it."""
    names, filled = message.joint_names, []
    for field in FIELDS:
        rows = [getattr(point, field) for point in message.points]
        if {len(row) for row in rows} != {len(names)}:
            break
        filled.append(rows)
    times = np.array([seconds_of(point.time_from_start) for point in message.points])
    if not (names and filled and (np.diff(times) > 0).all()):
        return None
    return Trajectory(
        received, seconds_of(message.header.stamp), names, times, tame(np.array(filled))
    )


def _arranged(trajectory: Trajectory, joints: Sequence[str], measured: Doubles) -> Doubles:
    """Its points for these joints. One that it leaves out stays where it is."""
    points = np.zeros((*trajectory.points.shape[:2], len(joints)))
    points[0] = measured
    for column, joint in enumerate(joints):
        if joint in trajectory.names:
            points[..., column] = trajectory.points[..., trajectory.names.index(joint)]
    return points
