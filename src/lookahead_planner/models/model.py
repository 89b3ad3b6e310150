"""The learned parts as plain arrays: world model, value network and experience network."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.task import Task

Floats = NDArray[np.float32]


@dataclass(frozen=True)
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
    horizon: the length of plan that they need to control well.
    """

    value: Network
    experience: Network
    anchor: Anchor
    horizon: int


@dataclass(frozen=True)
class Model:
    """A model file's contents.

    robot: `describe_robot` of the task that it was learned for.
    purpose: `describe_purpose` of that task; the guide holds for this alone.
    """

    world: Network
    guide: Guide | None
    robot: dict[str, Any]
    purpose: dict[str, Any]

    def guide_for(self, task: Task) -> Guide | None:
        """The guide, unless it was fitted for another cost, goal or limits."""
        return self.guide if self.purpose == describe_purpose(task) else None


def describe_robot(task: Task) -> dict[str, Any]:
    """What a world model depends on, as JSON values."""
    return {
        "joints": list(task.joints),
        "continuous": [name for name, joint in task.joints.items() if joint.continuous],
        "commanded": list(task.commanded),
        "interface": task.interface,
        "time_step": 1 / task.rate,
        "delay": 0.0,
    }


def describe_purpose(task: Task) -> dict[str, Any]:
    """What a guide depends on besides the world model, as JSON values.

    Defaults that mean "none" are left out, so a key added later does not outdate stored guides.
    """
    limits = {"command", "command_rate", "position", "velocity"}
    return {
        name: {
            "goal": joint.target,
            "cost": {term: weight for term, weight in joint.cost if weight},
            **joint.model_dump(mode="json", include=limits, exclude_none=True),
        }
        for name, joint in task.joints.items()
    }
