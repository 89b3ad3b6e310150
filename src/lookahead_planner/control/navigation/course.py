"""The joints' positions from now until they are at rest, and joining a route on to that."""

import math
from collections.abc import Iterator

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.reference import NOW, Trajectory
from lookahead_planner.routes.timing import Limits
from lookahead_planner.tasks.robot import RobotTask

# A route may begin when these shares of the course before it are over.
OVERLAPS = (0.0, 0.15, 0.3, 0.5, 0.75)
# Two motions at once may be this much brisker than the limits, or than the first alone.
SLACK = 1.05
# The last positions of a course are left off if they are this close to its end.
SETTLED = 1e-4


class Course:
    """Positions are a period apart. A continuous joint's run on from turn to turn.

    lead: the periods from now that commands which are under way have settled already.
    """

    def __init__(self, task: RobotTask, delay: float, limits: Limits) -> None:
        self._period, self.lead = 1 / task.rate, math.ceil(delay * task.rate - 1e-6)
        self._changes = [most * self._period**order for order, most in enumerate(limits[2:], 1)]
        self._positions, self._step, self._changed = np.zeros((1, len(task.joints))), 0, False

    @property
    def present(self) -> Doubles:
        return np.asarray(self._positions[min(self._step, len(self._positions) - 1)])

    @property
    def end(self) -> Doubles:
        return np.asarray(self._positions[-1])

    @property
    def ahead(self) -> Doubles:
        """From the last position that is settled on."""
        return self._positions[min(self._step + self.lead, len(self._positions) - 1) :]

    @property
    def around(self) -> Doubles:
        """(3, joints): the first of `ahead`, with those before and after it."""
        return self._rows(self.lead - 1, self.lead + 2)

    @property
    def rested(self) -> float:
        """Seconds since it came to its end; negative before that."""
        return (self._step + 1 - len(self._positions)) * self._period

    def restart(self, position: Doubles, path: Doubles) -> None:
        """The arm is here, and will be on this path once the commands under way have acted."""
        moving = np.flatnonzero(np.abs(path - path[-1]).max(1) > SETTLED)
        path = path[: moving[-1] + 2] if len(moving) else path[-1:]
        shares = np.arange(-1, self.lead)[:, None] / max(self.lead, 1)
        before = position + (path[0] - position) * shares
        # The position before the path's first goes with its velocity and acceleration.
        before[-1] = (3, -3, 1) @ path.take(range(3), 0, mode="clip")
        self._positions, self._step, self._changed = np.vstack([before, path]), 1, True

    def turn_into(self, path: Doubles) -> None:
        """Put this in place of `ahead`."""
        self._positions = np.concatenate([self._rows(-1, self.lead), path])
        self._step, self._changed = 1, True

    def joins(self, route: Doubles) -> Iterator[tuple[Doubles, int]]:
        """Ways to go on along a route from `end` that keep the limits, the soonest first.

        Each is a new `ahead`, and how many of its first positions have yet to be checked.
        """
        ahead = self.ahead
        count = len(ahead)
        for first in sorted({round(share * count) for share in OVERLAPS} - {count - 1, count}):
            steps = np.arange(max(count, first + len(route)))
            added = route[(steps - first).clip(0, len(route) - 1)] - route[0]
            both = ahead[steps.clip(max=count - 1)] + added
            if self._keeps_limits(both[: count + 3], ahead):
                yield both, count
        yield np.concatenate([ahead[:-1], route]), 0

    def advance(self) -> Trajectory | None:
        """Move on a period. Return the course from this decision on, if it has changed."""
        changed, step = self._changed, self._step
        self._changed, self._step = False, step + 1
        if not changed:
            return None
        positions = self._positions[step:]
        times = np.arange(len(positions), dtype=float) * self._period
        return times if len(positions) > 1 else NOW, positions

    def _rows(self, first: int, last: int) -> Doubles:
        steps = np.arange(self._step + first, self._step + last)
        return self._positions.take(steps, 0, mode="clip")

    def _keeps_limits(self, path: Doubles, alone: Doubles) -> bool:
        for most in self._changes:
            path, alone = path[1:] - path[:-1], alone[1:] - alone[:-1]
            if (np.abs(path) > SLACK * np.maximum(most, np.abs(alone).max(0, initial=0))).any():
                return False
        return True
