"""Count the whole turns between the commands that go out and those that a controller plans with."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.dynamics.turns import Turns


class Winding:
    """Plans stay on the model's turn, where float32 is fine enough. The rest is added in float64.

    A joint is taken to move by less than half a turn between two decisions, so it does not matter
    where its readings wrap, or whether they do.
    """

    def __init__(self, turns: Turns, rows: int, actions: int) -> None:
        self._turns, self._offsets = turns, np.zeros((rows, actions))
        self._positions = np.zeros((rows, len(turns.joints)))

    def enter(self, states: Doubles, fresh: Mask | None) -> tuple[Doubles, Doubles]:
        """The states on the model's turn, and the angles, (rows, endless joints), that have to be
        added to all that is kept from earlier decisions.

        fresh: the rows that start an episode. Their commands go on from the reading as it is.
        """
        turns, seen = self._turns, states.copy()
        seen[:, turns.joints] = positions = turns.positions(states)
        angles = _whole_turns(positions - self._positions)
        self._positions = positions
        self._offsets[:, turns.actions] -= angles
        if fresh is not None:
            self._offsets[np.ix_(fresh, turns.actions)] = (states - seen)[fresh][:, turns.joints]
        return seen, angles

    def leave(self, actions: Doubles) -> Doubles:
        """Planned actions, (rows, actions) or (rows, steps, actions), as they go out."""
        return actions + (self._offsets if actions.ndim == 2 else self._offsets[:, None])

    def overrule(self, sent: Doubles, planned: Doubles) -> Doubles:
        """Commands that went out, on the turn of the planned ones. The next go on from them."""
        seen = self._turns.near(sent, planned)
        self._offsets = sent - seen
        return seen


def _whole_turns(angles: Doubles) -> Doubles:
    return np.asarray(math.tau * np.rint(angles / math.tau))
