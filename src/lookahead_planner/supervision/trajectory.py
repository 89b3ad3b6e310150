"""A joint trajectory or a tool path on its way: how far along it is, by the states' time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.poses import slerp
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose

# The planner is told again where it is in a trajectory once it is this many periods out.
SLIP_PERIODS = 0.25
# States whose times are further apart than this, and than a timeout allows, are from a clock that
# was set. The trajectory must not leap with it.
LONGEST_SKIP_SECONDS = 1.0


class Waypoints(NamedTuple):
    """A trajectory as it was sent. times: (n,) seconds from its start. positions: (n, names).

    lead: seconds from now to its start, which is negative for the past; None to start at once.
    """

    names: Sequence[str]
    times: Doubles
    positions: Doubles
    lead: float | None = None


class ToolWaypoints(NamedTuple):
    """As `Waypoints`. positions: (n, 3). orientations: (n, 4), or None if any will do."""

    times: Doubles
    positions: Doubles
    orientations: Doubles | None = None
    lead: float | None = None


class Timeline(ABC):
    """times: (n,), rising. points: (n, ...). start: on the host's clock; None for at once."""

    def __init__(
        self, task: RobotTask, times: Doubles, points: Doubles, start: float | None
    ) -> None:
        self._task, self._times, self._points, self._start = task, times, points, start
        self._elapsed: float | None = None
        self._time: float | None = None
        self._counted = 0.0
        self._longest_skip = max(LONGEST_SKIP_SECONDS, task.stale_after + 1 / task.rate)

    @property
    def begun(self) -> bool:
        return self._elapsed is not None

    @property
    def over(self) -> bool:
        """Whether the last decision was at or after the last point."""
        return self._elapsed is not None and min(self._elapsed, self._counted) >= self._times[-1]

    @property
    def wanted(self) -> Doubles:
        """The point for the last decision."""
        return self._at(self._counted)

    def postpone(self, now: float) -> None:
        """It came before driving began."""
        if self._start is not None:
            self._start = max(self._start, now)

    def advance(self, now: float, time: float | None) -> tuple[Doubles, Doubles] | None:
        """Move on to a decision. Return what is left to follow, if the planner has to be told.

        time: of the state, or None if it is a period after the last.
        """
        period, before, self._time = 1 / self._task.rate, self._time, time
        if self._elapsed is None:
            self._elapsed = self._first_elapsed(now)
        else:
            passed = period if time is None or before is None else time - before
            self._elapsed += passed if 0 < passed <= self._longest_skip else period
            self._counted += period
            if abs(self._elapsed - self._counted) < SLIP_PERIODS * period:
                return None
        self._counted = elapsed = self._elapsed
        if elapsed < self._times[0]:
            return self._times - elapsed, self._points
        first = int(np.searchsorted(self._times, elapsed + 1e-9))
        times = np.append(0.0, self._times[first:] - elapsed)
        return times, np.vstack([self._at(elapsed), self._points[first:]])

    def _first_elapsed(self, now: float) -> float:
        return 0.0 if self._start is None else now - self._start

    def _at(self, elapsed: float) -> Doubles:
        after = int(np.searchsorted(self._times, elapsed, "right"))
        if after in (0, len(self._times)):
            return np.array(self._points[max(after - 1, 0)])
        (then, until), (one, other) = (
            a[after - 1 : after + 1] for a in (self._times, self._points)
        )
        return self._between(one, other, (elapsed - then) / (until - then))

    @abstractmethod
    def _between(self, one: Doubles, other: Doubles, share: float) -> Doubles: ...


class Trajectory(Timeline):
    """positions: (n, joints), for all of the task's. named: the joints that it moves."""

    def __init__(
        self,
        task: RobotTask,
        times: Doubles,
        positions: Doubles,
        named: list[str],
        start: float | None,
    ) -> None:
        wraps = task.wraps[: len(task.joints)]
        if wraps.any():  # such a joint goes the short way round from each point to the next
            positions = np.where(wraps, np.unwrap(positions, axis=0), positions)
        super().__init__(task, times, positions, start)
        self.named = named

    @property
    def velocity(self) -> Doubles:
        """(joints,): the mean from the last decision to the next."""
        rate = self._task.rate
        return (self._at(self._counted + 1 / rate) - self.wanted) * rate

    def hold_others(self, goals: Sequence[float]) -> None:
        """goals: for the joints that it does not name."""
        moved = [name in self.named for name in self._task.joints]
        self._points = np.where(moved, self._points, goals)

    def lead_in(self, now: float, state: Sequence[float]) -> None:
        """Before its first point, it runs straight there from where the robot is."""
        if (elapsed := self._first_elapsed(now)) >= self._times[0]:
            return
        here = self._points[0].copy()
        for i, (name, joint) in enumerate(self._task.joints.items()):
            if name in self.named:
                here[i] = joint.nearest(here[i] + joint.offset(state[i], here[i]))
        self._times = np.append(elapsed, self._times)
        self._points = np.vstack([here, self._points])

    def _between(self, one: Doubles, other: Doubles, share: float) -> Doubles:
        between = one + (other - one) * share
        return np.asarray(between.clip(np.minimum(one, other), np.maximum(one, other)))


class ToolTrajectory(Timeline):
    """A point is a position and, unless any will do, a unit quaternion."""

    @property
    def pose(self) -> Pose:
        """The one for the last decision."""
        point = self.wanted.tolist()
        return Pose(position=point[:3], orientation=point[3:] or None)

    def _between(self, one: Doubles, other: Doubles, share: float) -> Doubles:
        between = one + (other - one) * share
        if len(between) > 3:
            between[3:] = slerp(one[3:], other[3:], share)
        return between
