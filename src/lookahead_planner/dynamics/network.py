"""Dynamics that are a network alone. With one layer, they are linear."""

from dataclasses import dataclass
from typing import Any

from lookahead_planner.dynamics.base import Dynamics, Prediction


@dataclass(frozen=True, eq=False)
class NetworkDynamics(Dynamics):
    """The network gives the state's change over one step."""

    @staticmethod
    def predict(state: Any, action: Any, outputs: Any, numbers: Any) -> Prediction:
        return Prediction(state + outputs)

    @classmethod
    def shapes(cls, size: int) -> tuple[int, dict[str, tuple[int, ...]]]:
        return size, {}
