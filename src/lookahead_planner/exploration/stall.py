"""Notice, with no model, that a joint or its sensor does not follow the commands."""

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY

# Distances, in seconds at a joint's top speed: one that counts as motion, and one that needs some.
MOTION, TRAVEL = 0.03, MAX_DELAY + 0.15
# A reading is frozen if it stays exactly the same for this long, at over this share of top speed.
FROZEN_SECONDS, SPEED = 0.15, 0.05
# An effort has to show once it has risen by this share of its range, and been full for this long.
PUSH, PUSH_SECONDS = 0.3, 1.0
# Against gravity it may show as no more than this, again in seconds at top speed.
GIVE = 0.005


class Stall:
    """Commands that grow against a brake or a dead sensor would fling the joint, or run it away.

    top: each commanded joint's top speed. period: seconds between two checks.
    """

    def __init__(self, task: RobotTask, top: Doubles, period: float) -> None:
        self._task, self._top, self._period = task, top, period
        self._wraps = np.array([task.joints[name].continuous for name in task.commanded])
        self._limits = np.transpose(list(task.commanded.values()))
        self._place, self._command, self._reading = np.full((3, len(top)), np.nan)
        self._strong = np.ones(len(top), bool)
        self._asked, self._frozen = np.zeros((2, len(top)))

    def check(self, position: Doubles, velocity: Doubles, command: Doubles) -> None:
        """Raise for the first joint that stalls. command: the last that was sent."""
        moved = np.abs(shortest(position - self._place, self._wraps))
        still = moved <= MOTION * self._top
        if self._task.interface == "effort":  # large efforts may just be holding it in place
            still = (moved <= GIVE * self._top) & (np.abs(velocity) <= SPEED * self._top)
        self._place = np.where(still, self._place, position)
        self._command = np.where(still, self._command, command)
        change, most = command - self._command, TRAVEL * self._top
        if self._task.interface == "position":
            self._asked = change
        elif self._task.interface == "velocity":
            self._asked = still * (self._asked + self._period * command)
        else:
            full = (command == self._limits).any(0)
            # A motor that has needed its full effort before may just be lifting all it can.
            self._strong &= ~(full & (np.abs(velocity) > SPEED * self._top))
            risen = np.abs(change) > PUSH * np.ptp(self._limits, axis=0)
            push = np.sign(change) * (self._strong & full & risen)
            self._asked = (self._asked * push > 0) * self._asked + self._period * push
            most = 0 * most + PUSH_SECONDS
        same = (position == self._reading) & (np.abs(velocity) > SPEED * self._top)
        self._frozen, self._reading = same * (self._frozen + 1), position
        frozen = self._frozen > max(2, FROZEN_SECONDS / self._period)
        for i in np.flatnonzero(frozen | (np.abs(self._asked) > most)):
            raise stalled(list(self._task.commanded)[i])


def stalled(joint: str, also: str = "") -> Fault:
    return Fault(
        Kind.BLOCKED,
        f"joint '{joint}' does not follow its commands; "
        f"is its controller active, its brake off, and its sensor working?{also}",
    )
