"""A stand-in for ros2_control's joint trajectory controller, as arms' drivers configure it."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.errors import LookaheadError
from lookahead_planner.splines import Spline

# The real controller counts a last velocity up to this as zero.
AT_REST = float(np.finfo(np.float32).eps)
Numbers = Sequence[float] | Doubles


class Point(NamedTuple):
    """time: seconds from the trajectory's start. The others have a number a joint, or none."""

    time: float
    positions: Numbers
    velocities: Numbers = ()
    accelerations: Numbers = ()
    effort: Numbers = ()


class Trajectory(NamedTuple):
    """start: on the controller's clock, or None to start when it is taken up, as a stamp of 0."""

    joints: Sequence[str]
    points: Sequence[Point]
    start: float | None = None


class TrajectoryController:
    """Turns trajectories into a position command for each cycle. Times are seconds on one clock.

    A new trajectory replaces the old one with no blending. If its first point is still to come, the
    way there leads from the measured state. Its last point is held.

    joints: the order of states and commands. wraps: which are continuous. period: of a cycle.
    positions: what it holds until the first trajectory.
    """

    def __init__(
        self, joints: Sequence[str], wraps: Mask, period: float, positions: Doubles
    ) -> None:
        self._joints, self._wraps, self._period = list(joints), wraps, period
        self._command = np.array(positions, float)
        self._waiting: Trajectory | None = None
        self._points = [Point(0.0, self._command)]
        self._times, self._start = [0.0], 0.0
        self._segment: tuple[int, Spline] | None = None

    def take(self, trajectory: Trajectory, now: float) -> None:
        """Follow this from the next cycle on. If it is rejected, raise and keep to the old one."""
        joints, points, start = trajectory
        if sorted(joints) != sorted(self._joints):
            raise LookaheadError(f"its joints are {list(joints)[:20]}, and not {self._joints}")
        if not points:
            raise LookaheadError("it has no points")
        for number, point in enumerate(points):
            sizes = {len(point.velocities), len(point.accelerations)} - {0} | {len(point.positions)}
            if sizes != {len(joints)}:
                raise LookaheadError(f"point {number} does not have one number for each joint")
            if len(point.effort):
                raise LookaheadError(f"point {number} has efforts, and the joints take positions")
        for name, velocity in zip(joints, points[-1].velocities, strict=False):
            if abs(velocity) > AT_REST:
                raise LookaheadError(f"the last velocity of '{name}' is {velocity:g}, not zero")
        if start is not None and start + points[-1].time < now:
            raise LookaheadError(f"it ended {now - start - points[-1].time:.3f} s in the past")
        if any(after.time <= before.time for before, after in pairwise(points)):
            raise LookaheadError("its times do not rise from each point to the next")
        self._waiting = trajectory

    def update(self, now: float, positions: Doubles, velocities: Doubles) -> Doubles:
        """One cycle: from the measured state, the positions to reach by the next cycle."""
        # Nothing rejects a number that is not finite. Mock hardware then keeps its last command.
        with np.errstate(invalid="ignore", over="ignore"):
            if self._waiting:
                self._take_up(self._waiting, now, positions, velocities)
            wanted = self._sample(now + self._period - self._start)
        self._command = np.where(np.isfinite(wanted), wanted, self._command)
        return self._command

    def _take_up(
        self, trajectory: Trajectory, now: float, positions: Doubles, velocities: Doubles
    ) -> None:
        order = [trajectory.joints.index(name) for name in self._joints]
        self._start = now if trajectory.start is None else trajectory.start
        self._points = [
            Point(
                point.time, *([part[i] for i in order] if len(part) else () for part in point[1:])
            )
            for point in trajectory.points
        ]
        first, elapsed = self._points[0], now - self._start
        if elapsed < first.time:
            # Only the measured angle is moved by whole turns, and never a point.
            away = shortest(positions - np.asarray(first.positions), self._wraps)
            here = np.where(self._wraps, away + first.positions, positions)
            self._points.insert(0, Point(elapsed, here, np.array(velocities), np.zeros(len(here))))
        self._times = [point.time for point in self._points]
        self._waiting = self._segment = None

    def _sample(self, time: float) -> Doubles:
        """Each segment is a spline of its own, of the degree that both of its ends allow."""
        end = bisect_right(self._times, time)
        if end in (0, len(self._points)):
            return np.asarray(self._points[max(end - 1, 0)].positions)
        if not self._segment or self._segment[0] != end:
            times, *parts = zip(*self._points[end - 1 : end + 1], strict=True)
            positions, velocities, accelerations, _ = (
                np.array(part if all(map(len, part)) else ()) for part in parts
            )
            self._segment = end, Spline(np.array(times), positions, velocities, accelerations)
        return np.asarray(self._segment[1].at(time)[0])
