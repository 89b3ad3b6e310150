"""A joint trajectory on its way: how far along it is, by the states' time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.tasks.robot import RobotTask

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


class Trajectory:
    """times: (n,), as `Reference.checked` allows. positions: (n, joints), for all of the task's.

    start: on the host's clock; None for the next decision. named: the joints that it moves.
    """

    def __init__(
        self,
        task: RobotTask,
        times: Doubles,
        positions: Doubles,
        named: list[str],
        start: float | None,
    ) -> None:
        self._task, self._times, self._positions = task, times, positions
        wraps = task.wraps[: len(task.joints)]
        if wraps.any():  # such a joint goes the short way round from each point to the next
            self._positions = np.where(wraps, np.unwrap(positions, axis=0), positions)
        self.named, self._start = named, start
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

    def postpone(self, now: float, goals: Sequence[float]) -> None:
        """It came before driving began. goals: for the joints that it does not name."""
        if self._start is not None:
            self._start = max(self._start, now)
        moved = [name in self.named for name in self._task.joints]
        self._positions = np.where(moved, self._positions, goals)

    def advance(
        self, now: float, time: float | None, state: Sequence[float]
    ) -> tuple[Doubles, Doubles] | None:
        """Move on to a decision. Return what is left to follow, if the planner has to be told.

        time: of the state, or None if it is a period after the last.
        """
        period, before, self._time = 1 / self._task.rate, self._time, time
        if self._elapsed is None:
            self._elapsed = 0.0 if self._start is None else now - self._start
            self._lead_in(self._elapsed, state)
        else:
            passed = period if time is None or before is None else time - before
            self._elapsed += passed if 0 < passed <= self._longest_skip else period
            self._counted += period
            if abs(self._elapsed - self._counted) < SLIP_PERIODS * period:
                return None
        self._counted = elapsed = self._elapsed
        first = int(np.searchsorted(self._times, elapsed + 1e-9))
        times = np.append(0.0, self._times[first:] - elapsed)
        return times, np.vstack([self._at(elapsed), self._positions[first:]])

    @property
    def wanted(self) -> Doubles:
        """(joints,): the positions for the last decision."""
        return self._at(self._counted)

    @property
    def velocity(self) -> Doubles:
        """(joints,): the mean from the last decision to the next."""
        rate = self._task.rate
        return (self._at(self._counted + 1 / rate) - self.wanted) * rate

    def _at(self, elapsed: float) -> Doubles:
        after = int(np.searchsorted(self._times, elapsed, "right"))
        if after in (0, len(self._times)):
            return np.array(self._positions[max(after - 1, 0)])
        (then, until), (one, other) = (
            a[after - 1 : after + 1] for a in (self._times, self._positions)
        )
        between = one + (other - one) * (elapsed - then) / (until - then)
        return np.asarray(between.clip(np.minimum(one, other), np.maximum(one, other)))

    def _lead_in(self, elapsed: float, state: Sequence[float]) -> None:
        """Before its first point, it runs straight there from where the robot is."""
        if elapsed >= self._times[0]:
            return
        here = self._positions[0].copy()
        for i, (name, joint) in enumerate(self._task.joints.items()):
            if name in self.named:
                here[i] = joint.nearest(here[i] + joint.offset(state[i], here[i]))
        self._times = np.append(elapsed, self._times)
        self._positions = np.vstack([here, self._positions])
