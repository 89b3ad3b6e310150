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
    discount: what the next step counts for, against this one.
    curiosity: what a fully uncertain step is worth while learning. caution: what it costs after.
    """

    bounds: Floats
    discount: float
    curiosity: float
    caution: float

    uncertain = skip = True

    @staticmethod
    def predict(state: Any, action: Any, outputs: Any, numbers: Any) -> Prediction:
        size = state.shape[-1]
        after = np.clip(state + outputs[..., :size], *numbers.reshape(2, size))
        going, odds, final = (outputs[..., size + i] for i in range(OUTCOMES))
        ends = 1 / (1 + np.exp(-np.clip(odds, -SUREST_ODDS, SUREST_ODDS)))
        variance = np.square(outputs[..., -MEMBERS:]).sum(-1)
        cost = going + ends * (final - going)
        return Prediction(after, Outlook(cost, ends, variance / (1 + variance)))

    @classmethod
    def shapes(cls, size: int) -> tuple[int, dict[str, tuple[int, ...]]]:
        own = {"bounds": (2, size), "discount": (), "curiosity": (), "caution": ()}
        return size + OUTCOMES + MEMBERS, own

    @property
    def numbers(self) -> Floats:
        return self.bounds.ravel()
