"""A path of the tool, turned into positions of the joints a little ahead of each decision."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.interface import numbers
from lookahead_planner.control.reference import MAX_POINTS, Trajectory
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import slerp
from lookahead_planner.routes.inverse_kinematics import InverseKinematics, Unreachable
from lookahead_planner.tasks.space import MAX_LENGTH, Pose

# Periods that are solved at a time, beyond those that a plan needs.
CHUNK = 8


class Poses(NamedTuple):
    """times: (n,). positions: (n, 3). orientations: (n, 4) unit quaternions, or None for any."""

    times: Doubles
    positions: Doubles
    orientations: Doubles | None

    @classmethod
    def checked(
        cls, times: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None
    ) -> "Poses":
        seconds, points = numbers("list of times", times), numbers("tool's path", positions)
        if seconds.ndim != 1 or points.shape != (len(seconds), 3):
            raise LookaheadError(
                "a tool's path is (n,) times and (n, 3) positions; "
                f"not {seconds.shape} and {points.shape}"
            )
        if not 0 < len(seconds) <= MAX_POINTS:
            raise LookaheadError(f"a path has 1 to {MAX_POINTS:,} points, not {len(seconds):,}")
        rising = np.isfinite(seconds) & np.append(seconds[0] >= 0, seconds[1:] > seconds[:-1])
        for k in np.flatnonzero(~rising)[:1]:
            raise LookaheadError(
                f"times must rise from 0 or more, but point {k} has {seconds[k]:g}"
            )
        for k in np.flatnonzero(~(np.abs(points) <= MAX_LENGTH).all(1))[:1]:
            raise LookaheadError(
                f"the position of point {k}, {points[k].tolist()}, is not within {MAX_LENGTH:,} m"
            )
        return cls(seconds, points, None if orientations is None else _unit(orientations, points))

    @property
    def last(self) -> Pose:
        turn = None if self.orientations is None else tuple(self.orientations[-1].tolist())
        return Pose(position=tuple(self.positions[-1].tolist()), orientation=turn)

    def at(self, times: Doubles) -> tuple[Doubles, Doubles | None]:
        """Along straight lines and shortest turns. The first and last poses are held."""
        after = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        before = (after - 1).clip(min=0)
        spans = np.maximum(self.times[after] - self.times[before], 1e-300)
        shares = (times - self.times[before]).clip(0, spans) / spans
        first, turns = self.positions[before], self.orientations
        positions = first + shares[:, None] * (self.positions[after] - first)
        return positions, None if turns is None else slerp(turns[before], turns[after], shares)


def _unit(orientations: ArrayLike, points: Doubles) -> Doubles:
    turns = numbers("list of orientations", orientations)
    if turns.shape != (len(points), 4):
        raise LookaheadError(
            f"orientations are a quaternion for each point, ({len(points)}, 4); not {turns.shape}"
        )
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(turns, axis=1, keepdims=True)
    for k in np.flatnonzero(~((lengths >= 1e-6) & np.isfinite(lengths)))[:1]:
        why = "a zero quaternion" if np.isfinite(lengths[k]) else "not finite"
        raise LookaheadError(f"the orientation of point {k} is {why}")
    return np.asarray(turns / lengths)


class ToolPath:
    """ahead: the periods from a decision that its plan reads.

    failure: why the path is cut short, once that is known. The joints then stay where it ends.
    """

    def __init__(
        self, poses: Poses, kinematics: InverseKinematics, period: float, ahead: int
    ) -> None:
        self._poses, self._kinematics, self._period, self._ahead = poses, kinematics, period, ahead
        self._joints, self._solved, self._step, self.failure = np.zeros((0, 0)), 0, 0, ""
        self._count = math.ceil(min(poses.times[-1] / period, 1e18) - 1e-9) + 1

    @property
    def begun(self) -> bool:
        return self._step > 0

    def begin(self, joints: Doubles, position: Doubles, orientation: Doubles) -> None:
        """From these positions of the joints, at which the tool has this pose."""
        (times, positions, turns), self._joints = self._poses, joints[None]
        if times[0] > 0:
            turns = None if turns is None else np.vstack([orientation, turns])
            self._poses = Poses(np.append(0, times), np.vstack([position, positions]), turns)

    def advance(self) -> Trajectory | None:
        """Once a decision. Return the reference from now on, if it has grown."""
        step, self._step = self._step, self._step + 1
        if self._solved >= min(step + self._ahead, self._count):
            return None
        again = min(self._solved, 1)  # the last point, so that a leap from it shows
        steps = np.arange(self._solved - again, min(step + self._ahead + CHUNK, self._count))
        wanted = self._poses.at(steps * self._period)
        try:
            found = self._kinematics.along(*wanted, self._joints[-1])[again:]
        except Unreachable as error:
            assert error.reached is not None
            found, self.failure = error.reached[again:], str(error)
            self._count = self._solved + len(found)
        self._solved += len(found)
        self._joints = np.vstack([self._joints, found])[-max(self._solved - step, 1) :]
        return np.arange(len(self._joints), dtype=float) * self._period, self._joints
