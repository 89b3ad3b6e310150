"""A model that is learned while running: members that share their hidden layers, and a value."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.models.model import Network, describe_purpose, features
from lookahead_planner.tasks.gym import ContinuousTask

MEMBERS = 8
# After the state's change: the step's cost, the log-odds that it ends the episode, its cost if so.
OUTCOMES = 3
MAX_DEPTH = 3


class Steps(NamedTuple):
    """Transitions in the order in which they happened.

    states, changes: (n, state). actions: (n, actions). The others are (n,).
    costs: minus the reward. ends: 1 if it ended the episode. joined: 1 if it follows the last.
    weights: how much each still counts.
    """

    states: Floats
    actions: Floats
    changes: Floats
    costs: Floats
    ends: Floats
    joined: Floats
    weights: Floats


@dataclass(frozen=True)
class Ensemble:
    """Its state is the task's, then the change and the action of each of the last `depth` steps.

    trunk: reads features and action; its outputs are activated like the hidden units that they are.
    head: one layer on those inputs and units. It gives the members' mean of the state's change and
        of the `OUTCOMES`, then how far each of the `MEMBERS` is from it.
    value: for the `purpose` alone, the square root of the discounted cost to go, less `floor`.
    bounds: (2, state), which predictions are kept between.
    far: as in `Model`.
    home: (2, state), a centre and weights for the squared distance from it, which is a cost. Where
        ends are bad, it keeps plans from drifting to edges that a few ends cannot trace.
    scale: a large cost for one step. curious: no reward has yet depended on the state.
    steps: a sample of its data, to go on learning from.
    """

    trunk: Network
    head: Network
    value: Network | None
    bounds: Floats
    far: Floats
    home: Floats
    scale: float
    curious: bool
    depth: int
    robot: dict[str, Any]
    purpose: dict[str, Any]
    floor: float = 0.0
    steps: Steps | None = None

    def value_for(self, task: ContinuousTask) -> Network | None:
        """The value network, unless it was fitted for another cost, goal or limits."""
        return self.value if self.purpose == describe_purpose(task) else None

    def linearise(self, inputs: Doubles) -> tuple[Doubles, Doubles]:
        """As a world model's `Network` does: the state's change, and its derivative."""
        size, unit = (
            self.bounds.shape[1],
            np.eye(self.head.weights[0].shape[1] - len(inputs), dtype="f4"),
        )
        activated = Network((*self.trunk.weights, unit), (*self.trunk.biases, 0 * unit[0]))
        hidden, slopes = activated.linearise(inputs)
        weight = self.head.weights[0][:size]
        change = weight @ np.append(inputs, hidden) + self.head.biases[0][:size]
        return np.asarray(change), weight @ np.vstack([np.eye(len(inputs)), slopes])

    def predict(self, states: NDArray[Any], actions: NDArray[Any], wraps: Mask) -> Doubles:
        """The head's outputs, (n, outputs). wraps: of the task's own state."""
        inputs = np.hstack(
            [features(states, np.pad(wraps, (0, states.shape[1] - len(wraps)))), actions]
        )
        return basis(self.trunk, inputs) @ self.head.weights[0].T + self.head.biases[0]


def basis(trunk: Network, inputs: NDArray[Any]) -> Doubles:
    """What a head reads: the inputs, (n, inputs), then the trunk's activated outputs."""
    x = trunk(inputs)
    return np.hstack([inputs, x * trunk.gate(x)])


def doubt(outputs: Doubles) -> Doubles:
    """The members' disagreement, from 0 to 1, given the head's outputs."""
    spread = np.square(outputs[..., -MEMBERS:]).sum(-1)
    return np.asarray(spread / (1 + spread))
