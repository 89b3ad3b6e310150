"""Dynamics of rigid bodies with motors, and a network for the efforts that those leave out."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Mask, shortest
from lookahead_planner.dynamics import motion
from lookahead_planner.dynamics.base import Dynamics, Prediction
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.mechanism import Mechanism, parameter_shapes
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.networks import Network
from lookahead_planner.tracing.compiled import Compiled

# The network counts half this share of its data's range beyond that range, and soon not at all.
FADING = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class RigidBody(Dynamics):
    """period: the seconds of a step. stages: as in `motion.advance`.

    most: (joints,), the largest effort that the network may add; all zero if it has no part.
    trusted: (2, state + actions), the least and the greatest of each number in its data.
    """

    mechanism: Mechanism
    period: float
    stages: int
    most: Floats
    trusted: Doubles

    @classmethod
    def of(cls, mechanism: Mechanism, wraps: Mask, period: float, stages: int = 1) -> "RigidBody":
        """The mechanism alone."""
        joints, numbers = len(wraps) // 2, len(wraps) + len(mechanism.driven)
        nothing = np.zeros(joints, np.float32)
        network = Network((np.zeros((joints, numbers + wraps.sum()), np.float32),), (nothing,))
        own: dict[str, Any] = {"most": nothing, "trusted": np.zeros((2, numbers))}
        return cls(network, wraps, mechanism=mechanism, period=period, stages=stages, **own)

    def with_parameters(self, parameters: Parameters) -> "RigidBody":
        return replace(self, mechanism=self.mechanism.with_parameters(parameters))

    @cached_property
    def predict(self) -> "_Step":
        mechanism, wraps = self.mechanism, tuple(self.wraps.tolist())
        settings = self.period, self.stages, bool(self.most.any())
        return _Step(mechanism.linkage, mechanism.driven, wraps, *settings)

    @classmethod
    def shapes(cls, size: int) -> tuple[int, dict[str, tuple[int, ...]]]:
        return size // 2, {"most": (size // 2,)}

    def facts(self) -> dict[str, Any]:
        own = {"period": self.period, "stages": self.stages, "trusted": self.trusted.tolist()}
        return own | self.mechanism.facts()

    @classmethod
    def from_facts(cls, facts: dict[str, Any], size: int, actions: int) -> dict[str, Any]:
        mechanism, period = Mechanism.from_facts(facts), float(facts["period"])
        trusted = np.array(facts["trusted"], float).reshape(2, size + actions)
        fits = (2 * len(mechanism.linkage.joints), len(mechanism.driven)) == (size, actions)
        usable = facts["stages"] in motion.STAGES and np.isfinite([period, *trusted.ravel()]).all()
        if not (fits and usable and period > 0):
            raise ValueError("its rigid bodies do not fit its joints")
        stages = int(facts["stages"])
        return {"mechanism": mechanism, "period": period, "stages": stages, "trusted": trusted}

    @cached_property
    def numbers(self) -> Floats:
        return self._doubles.astype(np.float32)

    @property
    def trapezoid(self) -> float:
        return self.period / 2 if self.stages <= 2 else 0.0

    def step(self, states: NDArray[Any], actions: NDArray[Any]) -> Prediction:
        outputs = self.outputs(states, actions) if self.most.any() else self.most
        step = _compiled(self.predict, len(self._doubles))
        return Prediction(step(states, actions, outputs, self._doubles))

    def residual(self, states: Doubles, actions: Doubles) -> Doubles:
        """(..., joints): the efforts that the network adds."""
        if not self.most.any():
            return np.zeros((*states.shape[:-1], len(self.most)))
        inputs, outputs = np.concatenate([states, actions], -1), self.outputs(states, actions)
        return np.asarray(_residual(inputs, outputs, self._doubles, self.wraps))

    @cached_property
    def _doubles(self) -> Doubles:
        low, high = self.trusted
        box = (low + high) / 2, 1 / np.maximum(high - low, 1e-9)
        return np.concatenate([self.most, *box, self.mechanism.numbers], dtype=float)


@dataclass(frozen=True)
class _Step:
    """All of a `RigidBody` that its code depends on."""

    linkage: Linkage
    driven: tuple[int, ...]
    wraps: tuple[bool, ...]
    period: float
    stages: int
    residual: bool

    def __call__(self, state: Any, action: Any, outputs: Any, numbers: Any) -> Prediction:
        flat = numbers[len(outputs) + 2 * (len(state) + len(action)) :]
        parameters = parameter_shapes(self.linkage).like(flat)
        efforts = motion.drive(parameters, self.driven, action)
        if self.residual:
            inputs = np.concatenate([state, action])
            efforts = efforts + _residual(inputs, outputs, numbers, self.wraps)
        after = motion.advance(self.linkage, parameters, state, efforts, self.period, self.stages)
        return Prediction(after)


def _residual(inputs: Any, outputs: Any, numbers: Any, wraps: Any) -> Any:
    """The network's outputs, limited and faded. inputs: states, each followed by its action."""
    size = inputs.shape[-1]
    most, centre, scale, _ = np.split(numbers, np.cumsum([outputs.shape[-1], size, size]))
    away = abs(shortest(inputs - centre, np.pad(wraps, (0, size - len(wraps))))) * scale
    beyond = np.square(np.maximum(away - 0.5, 0) * (1 / FADING)).sum(-1, keepdims=True)
    return np.clip(outputs, -most, most) * (1 / (1 + np.square(beyond)))


@lru_cache(maxsize=64)
def _compiled(step: _Step, numbers: int) -> Compiled:
    sizes = len(step.wraps), len(step.driven), len(step.linkage.joints), numbers
    return Compiled(lambda *vectors: step(*vectors).state, *sizes)
