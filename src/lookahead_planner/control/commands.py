"""Where a user's float64 states enter the search and its actions leave. The clamp comes last."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.costs.limits import command_changes
from lookahead_planner.costs.term import PAST
from lookahead_planner.optimizers.base import Best
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.tasks.robot import RobotTask


class Commands:
    """Holds each row's last commands exactly, so that limits hold whatever float32 rounds to.

    last: (rows, actions).
    limits: (actions, 2 + PAST), the lowest command, the highest, and `command_changes`.
    """

    def __init__(self, task: RobotTask, rows: int) -> None:
        self.limits = np.column_stack([task.plan_limits.T, command_changes(task)])
        self.last = np.zeros((rows, len(self.limits)))
        self._earlier = np.zeros((rows, 2, len(self.limits)))
        history, best = (
            np.zeros((0, 0, 0), "f4"),
            Best(np.zeros((0, 0, 0), "f4"), np.zeros(0, "f4")),
        )
        self._enter = bind(_enter, history, np.zeros(0, bool), self.last, self.last)
        self._leave = bind(_leave, *best, self.limits, self.last, self._earlier)

    def restart(self, rows: Mask, commands: Doubles) -> None:
        """These rows have long been under these commands."""
        self.last[rows] = commands
        self._earlier[rows] = self.last[rows, None]

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, actions), to every command that it holds."""
        self.last += change
        self._earlier += change[:, None]

    def enter(self, history: Floats, wraps: Mask, states: Doubles) -> None:
        """Add the states, each with its last command, to a batch's history."""
        self._enter(history, wraps, self.last, states)

    def leave(self, best: Best) -> bool:
        """Clamp each plan's first action into `last`. Return False if a cost is infinite."""
        return self._leave(best[0], best[1], self.limits, self.last, self._earlier)  # type: ignore[no-any-return]


@compiled
def _enter(history: Floats, wraps: Mask, last: Doubles, states: Doubles) -> None:
    actions = last.shape[1]
    for row in range(len(states)):
        for t in range(PAST - 1):
            for i in range(history.shape[2]):
                history[row, t, i] = history[row, t + 1, i]
        for a in range(actions):
            history[row, PAST - 1, a] = last[row, a]
        for i in range(len(wraps)):
            x = states[row, i]
            if wraps[i]:  # an angle of many turns has no precision left in float32
                x -= math.tau * np.rint(x / math.tau)
                turns = np.rint((x - history[row, PAST - 2, actions + i]) / math.tau)
                for t in range(PAST - 1):
                    history[row, t, actions + i] += math.tau * turns
            history[row, PAST - 1, actions + i] = x


@compiled
def _leave(plans: Floats, costs: Floats, limits: Doubles, last: Doubles, earlier: Doubles) -> bool:
    for row in range(len(last)):
        if not math.isfinite(costs[row]):
            return False
    for row in range(len(last)):
        for a in range(last.shape[1]):
            u, one, two, three = (
                np.float64(plans[row, 0, a]),
                last[row, a],
                earlier[row, 0, a],
                earlier[row, 1, a],
            )
            # Where limits conflict, that on the lower difference wins.
            for order, coasting in ((3, 3 * (one - two) + three), (2, 2 * one - two), (1, one)):
                most = limits[a, 1 + order]
                u = min(max(u, coasting - most), coasting + most)
            last[row, a] = min(max(u, limits[a, 0]), limits[a, 1])
            earlier[row, 0, a], earlier[row, 1, a] = one, two
    return True
