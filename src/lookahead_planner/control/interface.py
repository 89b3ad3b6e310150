"""What the two controllers have in common."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

NO_PLAN = "no plan has a finite cost: the model or cost gives NaN from here"


@dataclass(frozen=True)
class Plan:
    """One decision's plan. After a call with many states, each field has one more, first, axis.

    actions: (horizon, actions) in command units, or (horizon,) action numbers for a grid. The first
        is the one returned.
    states: (horizon + 1, state) or images, from the given state on or, with a delay, from the
        one predicted for when the first action takes effect. Angles run on without wrapping.
    cost: of those steps, plus the value of the last state if a value network is in use.
    """

    actions: NDArray[Any]
    states: NDArray[Any]
    cost: Any


class Control(Protocol):
    """The state between decisions."""

    @property
    def task(self) -> Task:
        """With the goal in force."""

    @property
    def passes(self) -> int:
        """How often the last decision unrolled the model."""

    @property
    def settings(self) -> Settings:
        """As in force."""

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        """The action, and whether the search ended by itself and in time."""

    def plan(self) -> Plan | None:
        """The last decision's plan."""

    def reset(self, rows: ArrayLike | None) -> None:
        """Start a new episode."""

    def overrule(self, action: Doubles) -> None:
        """This went out in place of the last decision's action."""

    def set_goal(self, goal: ArrayLike) -> None:
        """Aim for another goal from the next decision on."""


def numbers(name: str, given: Any) -> Doubles:
    """A float64 copy of a list, an array or a torch tensor."""
    try:
        plain = given.detach().cpu().numpy() if hasattr(given, "detach") else given
        return np.array(plain, float, order="C")
    except (TypeError, ValueError):
        raise LookaheadError(f"the {name} is not an array of numbers: {given!r:.60}") from None


def with_goal(task: RobotTask, goal: ArrayLike) -> RobotTask:
    """The task with a user's goal, which has to be inside the position limits."""
    goals = np.atleast_1d(numbers("goal", goal))
    if goals.shape != (len(task.joints),):
        raise LookaheadError(
            f"a goal is one position for each of {list(task.joints)}, "
            f"not an array of shape {goals.shape}"
        )
    for (name, joint), position in zip(task.joints.items(), goals.tolist(), strict=True):
        if not joint.allows(position):
            why = "outside its position limits" if math.isfinite(position) else "not finite"
            raise LookaheadError(f"the goal for joint '{name}', {position:g}, is {why}")
    return task.with_goal(goals.tolist())


def checked_states(given: ArrayLike, size: int) -> Doubles:
    """One finite state, (size,), or many, (n, size)."""
    array = numbers("state", given)
    if array.ndim not in (1, 2) or array.shape[-1] != size or not array.size:
        raise LookaheadError(
            f"a state has shape ({size},), positions then velocities, or (n, {size}) for many; "
            f"this one has shape {array.shape}"
        )
    # For one state, Python's own test is several times quicker than numpy's.
    if not (
        all(map(math.isfinite, array.tolist())) if array.ndim == 1 else np.isfinite(array).all()
    ):
        table = array.reshape(-1, size)
        bad = np.isfinite(table).all(1).argmin()
        where = "the state" if array.ndim == 1 else f"state {bad}"
        raise LookaheadError(f"{where} is not finite: {table[bad].tolist()}")
    return array
