"""Dynamics that are learned while running: members that share their hidden layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.dynamics.base import Dynamics, Outlook, Prediction

MEMBERS = 8
# After the state's change: the step's cost, the log-odds that it ends the episode, its cost if so.
OUTCOMES = 3
SUREST_ODDS = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(Dynamics):
    """The network gives the members' mean of the state's change and of the `OUTCOMES`, then how far
    each of the `MEMBERS` is from it.

    bounds: (2, state), which predictions are kept between.
    home: (2, state), a centre and weights for the squared distance from it, which is a cost. Where
        ends are bad, it keeps plans from drifting to edges that a few ends cannot trace.
    scale: a large cost for one step. curious: no reward has yet depended on the state.
    """

    bounds: Floats
    home: Floats
    scale: float
    curious: bool

    uncertain = skip = True

    @staticmethod
    def predict(state: Any, action: Any, outputs: Any, numbers: Any) -> Prediction:
        size = state.shape[-1]
        low, high, centre, pull = numbers.reshape(4, size)
        after = np.clip(state + outputs[..., :size], low, high)
        going, odds, final = (outputs[..., size + i] for i in range(OUTCOMES))
        ends = 1 / (1 + np.exp(-np.clip(odds, -SUREST_ODDS, SUREST_ODDS)))
        cost = going + ends * (final - going) + np.square(after - centre) @ pull
        variance = np.square(outputs[..., -MEMBERS:]).sum(-1)
        return Prediction(after, Outlook(cost, ends, variance / (1 + variance)))

    @classmethod
    def shapes(cls, size: int) -> tuple[int, dict[str, tuple[int, ...]]]:
        own = {"bounds": (2, size), "home": (2, size), "scale": (), "curious": ()}
        return size + OUTCOMES + MEMBERS, own

    @property
    def numbers(self) -> Floats:
        return np.concatenate([self.bounds, self.home], axis=None, dtype=np.float32)
