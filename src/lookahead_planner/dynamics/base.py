"""What all dynamics share: a network, and arithmetic that makes a state of its outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.networks import Network, features

MAX_DEPTH = 3
NUDGE = 1e-5


class Outlook(NamedTuple):
    """What a model may say of a step besides its state.

    cost: the part that is learned. ends: the chance that the episode ends there.
    uncertainty: from 0 to 1.
    """

    cost: Any
    ends: Any
    uncertainty: Any


class Prediction(NamedTuple):
    state: Any
    outlook: Outlook | None = None


# See `Dynamics.predict`. Equal ones share their compiled code.
Predictor = Callable[[Any, Any, Any, Any], Prediction]


@dataclass(frozen=True, eq=False)
class Dynamics(ABC):
    """A kind adds its own arrays and numbers as fields, which a model file then stores.

    wraps: which numbers of the task's state are angles that it reads by sine and cosine.
    depth: its state is the task's, then the change and the action of this many past steps.
    """

    network: Network
    wraps: Mask
    depth: int = 0

    # Whether it is known to be rough. Plans then have to be weighed by its `Outlook`.
    uncertain: ClassVar[bool] = False
    # As in its `Network`.
    skip: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def predict(state: Any, action: Any, outputs: Any, numbers: Any) -> Prediction:
        """One step, in NumPy along the last axis. The kernel's code is traced from this.

        outputs: the network's. numbers: see `numbers`.
        """

    @classmethod
    @abstractmethod
    def shapes(cls, size: int) -> tuple[int, dict[str, tuple[int, ...]]]:
        """For a state this large: the network's outputs, and the shape of each field of its own."""

    def facts(self) -> dict[str, Any]:
        """The fields that `shapes` leaves out, as JSON values."""
        return {}

    @classmethod
    def from_facts(cls, facts: dict[str, Any], size: int, actions: int) -> dict[str, Any]:
        """Those fields again. It raises ValueError, LookupError or TypeError if they do not fit."""
        return {}

    @property
    def numbers(self) -> Floats:
        """What `predict` reads that may change without compiling again."""
        return np.zeros(0, np.float32)

    @property
    def trapezoid(self) -> float:
        """Half a step's seconds, if each position gains exactly that times the sum of its
        velocities before and after the step; or else 0. Its slopes then come for nothing.
        """
        return 0.0

    @property
    def actions(self) -> int:
        """How many numbers an action has."""
        inputs, own = self.network.weights[0].shape[1], len(self.wraps)
        return int(inputs - self.wraps.sum() - own * (1 + self.depth)) // (1 + self.depth)

    @property
    def all_wraps(self) -> Mask:
        """`wraps`, for its whole state."""
        past = self.depth * (len(self.wraps) + self.actions) if self.depth else 0
        return np.append(self.wraps, np.zeros(past, bool)) if past else self.wraps

    def outputs(self, states: NDArray[Any], actions: NDArray[Any]) -> Doubles:
        """The network's. states: (..., state). actions: (..., actions)."""
        return self.network(np.concatenate([features(states, self.all_wraps), actions], -1))

    def step(self, states: NDArray[Any], actions: NDArray[Any]) -> Prediction:
        return self.predict(states, actions, self.outputs(states, actions), self.numbers)

    def next_states(self, states: NDArray[Any], actions: NDArray[Any]) -> Doubles:
        return np.asarray(self.step(states, actions).state)

    def change(self, states: NDArray[Any], actions: NDArray[Any]) -> Doubles:
        """Of the states, over one step."""
        return np.asarray(self.next_states(states, actions) - states)

    def linearise(self, state: Doubles, action: Doubles) -> tuple[Doubles, Doubles]:
        """The change, and its derivative by the state and then the action."""
        point = np.append(state, action).astype(float)
        nudges = NUDGE * np.eye(len(point))
        points = point + np.vstack([nudges, -nudges, 0 * point])
        changes = self.change(points[:, : len(state)], points[:, len(state) :])
        ahead, behind = np.split(changes[:-1], 2)
        return changes[-1], (ahead - behind).T / (2 * NUDGE)
