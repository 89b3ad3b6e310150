"""The last steps, for dynamics that read them as a part of their state."""

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.dynamics import Dynamics


class Past:
    """discrete: an action is a score for each choice, and the highest was taken."""

    def __init__(self, dynamics: Dynamics, rows: int, discrete: bool = False) -> None:
        self._wraps, self._discrete = dynamics.wraps, discrete
        self._last = np.full((rows, len(self._wraps)), np.nan)
        self._steps = np.zeros((rows, len(dynamics.all_wraps) - len(self._wraps)))

    def restart(self, rows: Mask | slice) -> None:
        self._last[rows] = np.nan

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, whole state), to what it remembers."""
        self._last += change[:, : len(self._wraps)]
        self._steps += change[:, len(self._wraps) :]

    def add(self, states: Doubles, actions: Doubles) -> Doubles:
        """The states, each with its last steps. At an episode's start, those are zeros.

        actions: those that led to them.
        """
        if self._discrete:
            actions = np.eye(actions.shape[1])[actions.argmax(1)]
        newest = np.hstack([shortest(states - self._last, self._wraps), actions])
        self._steps = np.hstack([newest, self._steps])[:, : self._steps.shape[1]]
        self._steps[np.isnan(self._last[:, 0])] = 0
        self._last = states.copy()
        return np.hstack([states, self._steps])
