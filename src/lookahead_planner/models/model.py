"""The learned parts as plain arrays: world model, value network and experience network."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask

# A prediction is far off if it misses by this share of what a step usually changes.
FAR_SHARE = 0.5
# A large change may be missed by this share of itself as well.
PROPORTION = 0.25
# Misses are averaged over this many steps to tell a wrong model from noise.
DRIFT_STEPS = 4
# A steering network is asked for no more than this share of a velocity limit.
SPEED_SHARE = 0.96


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with an activation between them, and normalisation folded into the weights.

    Every network reads a state's *features*: the state with each wrapping angle replaced by its
    sine, then those angles' cosines. The world model reads the action after them, and returns the
    state's change over one step.

    weights: (outputs, inputs) for each layer. biases: (outputs,) for each layer.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: Literal["silu", "relu"] = "silu"

    def __call__(self, inputs: Doubles) -> Doubles:
        """(..., inputs) -> (..., outputs)."""
        x = inputs @ self.weights[0].T + self.biases[0]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            x = x * self.gate(x) @ weight.T + bias
        return np.asarray(x)

    def gate(self, x: Doubles) -> Doubles:
        """The activation of `x` is `x` times this."""
        smooth = self.activation == "silu"
        return np.asarray((1 + np.tanh(x / 2)) / 2 if smooth else 1.0 * (x > 0))

    def linearise(self, x: Doubles) -> tuple[Doubles, Doubles]:
        """The outputs for one vector of inputs, and their derivative, (outputs, inputs)."""
        slopes = np.eye(len(x))
        for k, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x, slopes = weight @ x + bias, weight @ slopes
            if k + 1 < len(self.weights):
                gate = self.gate(x)
                x, slopes = x * gate, slopes * (gate + x * gate * (1 - gate))[:, None]
        return x, slopes


@dataclass(frozen=True)
class Anchor:
    """The world model's cheapest state of rest, and the exact linear-quadratic control near it.

    With `e` the wrapped distance from `state`, the cost to go is `slope @ e + e @ curvature @ e`
    and the best action is `action - gain @ e`. These have the share `1 / (1 + r**2)` of the value
    and of the proposed action, with `r = sum((e / radius)**2)`; the networks have the rest.

    state, radius, slope: (state,). curvature: (state, state). action: (actions,).
    gain: (actions, state).
    """

    state: Floats
    radius: Floats
    slope: Floats
    curvature: Floats
    action: Floats
    gain: Floats


@dataclass(frozen=True)
class Guide:
    """What planning has taught about one cost: it is of no use for another.

    value: the square root of the cost to go. experience: the first action of the best plan.
        Where either is None, the anchor has the whole share.
    horizon: the length of plan that they need to control well.
    pace: (joints,), in 1/s. If given, `experience` is a steering network: after the features, it
        reads each joint's wanted velocity, `-pace * e` kept inside the velocity limits.
    """

    value: Network | None
    experience: Network | None
    anchor: Anchor
    horizon: int
    pace: Floats | None = None


@dataclass(frozen=True)
class Model:
    """A model file's contents.

    robot: `describe_robot` of the task that it was learned for.
    purpose: `describe_purpose` of that task; the guide holds for this alone.
    far: (state,), the errors over one step at which a prediction counts as far off.
    delay: seconds from a command to its effect. The world model's action is the one in effect.
    derived: joints whose velocities it learned from the change of their positions.
    seen: (2, state), the least and the greatest of each number in the bags that it learned from.
    steering: the action that takes a robot with no passive joint towards wanted velocities.
    goal_horizon: the length of plan with which that and an `Anchor` lead to any goal, if one does.
    """

    world: Network
    guide: Guide | None
    robot: dict[str, Any]
    purpose: dict[str, Any]
    far: Floats
    delay: float = 0.0
    derived: tuple[str, ...] = ()
    seen: Floats | None = None
    steering: Network | None = None
    goal_horizon: int | None = None

    def guide_for(self, task: Task) -> Guide | None:
        """The guide, unless it was fitted for another cost, goal or limits."""
        return self.guide if self.purpose == describe_purpose(task) else None


def features(state: NDArray[Any], wraps: Mask) -> Doubles:
    """What a network reads of states, (..., state); see `Network`."""
    return np.concatenate([np.where(wraps, np.sin(state), state), np.cos(state[..., wraps])], -1)


def how_far_off(miss: Doubles, expected: Doubles, far: Floats) -> Doubles:
    """For each number of a predicted change, its miss as a share of what counts as far off."""
    return np.asarray(miss / (far + PROPORTION * np.abs(expected) + 1e-9))


def describe_robot(task: Task) -> dict[str, Any]:
    """What a world model depends on, as JSON values."""
    if isinstance(task, GymTask):
        return {"joints": [], "environment": task.spaces.name}
    if not isinstance(task, RobotTask):
        return {"joints": []}
    return {
        "joints": list(task.joints),
        "continuous": [name for name, joint in task.joints.items() if joint.continuous],
        "commanded": list(task.commanded),
        "interface": task.interface,
        "time_step": 1 / task.rate,
    }


def describe_purpose(task: Task) -> dict[str, Any]:
    """What a guide depends on besides the world model, as JSON values.

    Defaults that mean "none" are left out, so a key added later does not outdate stored guides.
    """
    if not isinstance(task, RobotTask):
        return {}
    limits = {"command", "command_rate", "position", "velocity"}
    return {
        name: {
            "goal": joint.target,
            "cost": {term: weight for term, weight in joint.cost if weight},
            **joint.model_dump(mode="json", include=limits, exclude_none=True),
        }
        for name, joint in task.joints.items()
    }
