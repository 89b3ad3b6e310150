"""Turn the planner node's decisions into transitions to learn from. No ROS is needed here."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.planner import Planner

# States that are not a period apart are scaled to one, or else are of no use.
EXACT, USABLE = 0.02, 0.4


class Feed:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self.restart()

    def restart(self) -> None:
        """The next state does not follow from the last one's action."""
        self._last: tuple[float, Any, Any] | None = None

    def add(
        self, time: float, state: Any, action: Any, reward: float | None = None, ended: bool = False
    ) -> None:
        """A state, what the step to it earned, and the action that was sent for it."""
        last, self._last = self._last, (time, np.array(state), action)
        if last is None:
            return
        (then, before, taken), task = last, self._planner.task
        periods = (time - then) * task.rate
        if abs(periods - 1) < USABLE:
            scaled = before + shortest(state - before, task.wraps) / periods
            after = state if abs(periods - 1) < EXACT else scaled
            self._planner.observe(before, taken, after, reward, ended)
