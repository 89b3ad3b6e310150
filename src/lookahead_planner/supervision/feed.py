"""Turn decisions into transitions to learn from."""

from collections import deque
from typing import Any

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.planner import Planner
from lookahead_planner.supervision.states import Reading

# States that are not a period apart are scaled to one, or else are of no use.
EXACT, USABLE = 0.02, 0.4


class Feed:
    """quarantine: seconds for which a transition is held back. A stop drops those, so that the
    steps which led to a fault are never learned.
    """

    def __init__(self, planner: Planner, quarantine: float = 0.0) -> None:
        self._planner, self._held = planner, round(quarantine * planner.task.rate)
        self.restart()

    def restart(self) -> None:
        """The next state does not follow from the last one's action."""
        self._last: tuple[float, Any, Any] | None = None
        self._waiting: deque[tuple[Any, ...]] = deque()

    def add(self, time: float, reading: Reading, action: Any) -> None:
        """A state, and the action that was sent for it."""
        state = np.array(reading.state)
        last, self._last = self._last, (time, state, action)
        if last is None:
            return
        (then, before, taken), task = last, self._planner.task
        periods = (time - then) * task.rate
        if abs(periods - 1) < USABLE:
            scaled = before + shortest(state - before, task.wraps) / periods
            after = state if abs(periods - 1) < EXACT else scaled
            self._waiting.append((before, taken, after, reading.reward, reading.terminated))
        if len(self._waiting) > self._held:
            self._planner.observe(*self._waiting.popleft())
