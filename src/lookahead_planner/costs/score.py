"""What a step scores in a result: its distance from the goal, and the size of its command."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.costs.effort import effort
from lookahead_planner.costs.term import Step
from lookahead_planner.costs.tracking import tracking
from lookahead_planner.tasks.robot import RobotTask


def at_goal(task: RobotTask) -> Step:
    """The reference of a task that is to rest at its goal."""
    joints = task.joints.values()
    goal = np.array(
        [math.remainder(j.target, math.tau) if j.continuous else j.target for j in joints]
    )
    action = goal[task.driven] if task.interface == "position" else np.zeros(len(task.driven))
    return Step(np.append(goal, np.zeros(len(goal))), action)


class Score:
    def __init__(self, task: RobotTask) -> None:
        self._terms, self._goal, weights = (
            (*tracking(task), effort(task)),
            at_goal(task),
            task.weights,
        )
        self._task = task
        self._weights = [np.array([weights[name] for name in t.weights]) for t in self._terms]

    def __reduce__(self) -> tuple[Any, ...]:
        return Score, (self._task,)

    def __call__(self, state: NDArray[Any], action: NDArray[Any]) -> Any:
        """The cost of an action and the state that it led to; or of many, along a first axis."""
        step, pairs = Step(state, action, self._goal), zip(self._terms, self._weights, strict=True)
        return sum(term.residuals(step) ** 2 @ weights for term, weights in pairs)
