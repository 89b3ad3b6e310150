"""A task's cost and limits as tables, one row for each number of a state or an action."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Floats, shortest
from lookahead_planner.tasks.robot import RobotTask

# A limit's penalty starts this share of the range inside it, which leaves room for model error.
MARGIN = 0.025
# At the limit itself, the penalty is this many times the cost of a step far from the goal.
SEVERITY = 100.0

STATE_TERM = np.dtype(
    [(name, np.float32) for name in ("goal", "weight", "low", "high", "stiffness", "wraps")]
)
ACTION_TERM = np.dtype(
    [(name, np.float32) for name in ("goal", "weight", "low", "high", "change", "change_weight")]
)


class Objective(NamedTuple):
    """One step's cost, of the action and of the state that it leads to.

    states: `weight * (x - goal)**2 + stiffness * (x - clip(x, low, high))**2`, with `x - goal`
        taken the short way round where `wraps` is set.
    actions: `weight * (u - goal)**2 + change_weight * (u - previous)**2`, with `u` first kept
        within `change` of `previous`, and then within `low` and `high`.
    """

    states: NDArray[Any]
    actions: NDArray[Any]

    @classmethod
    def of(cls, task: RobotTask, state_size: int | None = None) -> "Objective":
        """The tables for a task's joints or, given a size, for a state that is not joints."""
        joints = list(task.joints.values())
        terms = [(j.target, j.cost.position, j.position, j.continuous) for j in joints]
        terms += [(0.0, j.cost.velocity, j.velocity, False) for j in joints]
        if state_size is not None:
            terms = [(0.0, 0.0, None, False)] * state_size
        far = sum(w * (np.ptp(limits) / 2 if limits else math.pi) ** 2 for _, w, limits, _ in terms)
        states = [
            (
                math.remainder(goal, math.tau) if wraps else goal,
                weight,
                *_wall(limits, goal, SEVERITY * (far or 1.0)),
                wraps,
            )
            for goal, weight, limits, wraps in terms
        ]
        actions = [
            (
                joint.target if task.interface == "position" else 0.0,
                joint.cost.command,
                *joint.command,
                (joint.command_rate or math.inf) / task.rate,
                joint.cost.command_rate * task.rate**2,
            )
            for joint in joints
            if joint.command
        ]
        return cls(np.array(states, STATE_TERM), np.array(actions, ACTION_TERM))

    def error(self, states: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        """`states - others`, with angles taken the short way round."""
        return np.asarray(shortest(states - others, self.states["wraps"]))

    def cost(self, state: NDArray[Any], action: NDArray[Any]) -> float:
        """A step's score: the part of its cost that is distance from the goal and command size."""
        x, u = self
        distance = self.error(state, x["goal"]) ** 2 @ x["weight"]
        return float(distance + (action - u["goal"]) ** 2 @ u["weight"])

    def allowed(self, states: NDArray[Any]) -> NDArray[Any]:
        """Those of some states, (n, state), that are inside the limits; all, if under two are."""
        inside = ((self.states["low"] <= states) & (states <= self.states["high"])).all(1)
        return states[inside] if inside.sum() > 1 else states

    @property
    def reach(self) -> Floats:
        """Half of each command's range: the unit of step sizes and noise. (actions,)"""
        return np.asarray((self.actions["high"] - self.actions["low"]) / 2, np.float32)


def _wall(limits: tuple[float, float] | None, goal: float, penalty: float) -> tuple[float, ...]:
    """Where a limit's penalty starts, never short of the goal, and how steeply it grows."""
    if limits is None:
        return -math.inf, math.inf, 0.0
    low, high = limits
    margin = MARGIN * (high - low)
    return min(low + margin, goal), max(high - margin, goal), penalty / max(margin, 1e-4) ** 2
