"""Notice, with no model, that a joint or its sensor does not follow the commands."""

import numpy as np

from lookahead_planner.errors import PlanningError
from lookahead_planner.models.model import Doubles
from lookahead_planner.recording import shortest
from lookahead_planner.task import MAX_DELAY, Task

# Distances, in seconds at a joint's top speed: one that counts as motion, and one that needs some.
MOTION, TRAVEL = 0.03, MAX_DELAY + 0.15
# A reading is frozen if it stays exactly the same for this long, at over this share of top speed.
FROZEN_SECONDS, FROZEN_SPEED = 0.15, 0.1
# An effort has to show after it has been this share of its range away from before, for this long.
PUSH, PUSH_SECONDS = 0.3, 1.0


class Stall:
    """Commands that grow against a brake or a dead sensor would fling the joint, or run it away.

    top: each commanded joint's top speed. period: seconds between two checks.
    """

    def __init__(self, task: Task, top: Doubles, period: float) -> None:
        self._task, self._top, self._period = task, top, period
        self._wraps = np.array([task.joints[name].continuous for name in task.commanded])
        self._range = np.ptp(list(task.commanded.values()), axis=1)
        self._place, self._command, self._reading = np.full((3, len(top)), np.nan)
        self._asked, self._frozen = np.zeros((2, len(top)))

    def check(self, position: Doubles, velocity: Doubles, command: Doubles) -> None:
        """Raise for the first joint that stalls. command: the last that was sent."""
        still = np.abs(shortest(position - self._place, self._wraps)) <= MOTION * self._top
        self._place = np.where(still, self._place, position)
        self._command = np.where(still, self._command, command)
        change, most = command - self._command, TRAVEL * self._top
        if self._task.interface == "position":
            self._asked = change
        elif self._task.interface == "velocity":
            self._asked = still * (self._asked + self._period * command)
        else:
            pushed = np.abs(change) > PUSH * self._range
            self._asked, most = (
                still * (self._asked + self._period * pushed),
                0 * most + PUSH_SECONDS,
            )
        same = (position == self._reading) & (np.abs(velocity) > FROZEN_SPEED * self._top)
        self._frozen, self._reading = same * (self._frozen + 1), position
        frozen = self._frozen > max(2, FROZEN_SECONDS / self._period)
        for i in np.flatnonzero(frozen | (np.abs(self._asked) > most)):
            raise PlanningError(
                f"joint '{list(self._task.commanded)[i]}' does not follow its commands; "
                "is its controller active, its brake off, and its sensor working?"
            )
