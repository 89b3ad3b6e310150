"""What every way of exploring has in common."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.interface import Control, checked_states
from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.tasks.robot import RobotTask


class Exploring(Control):
    """It moves one robot, with no plan and no goal."""

    passes = 0

    def __init__(self, task: RobotTask) -> None:
        self.task, self.settings = task, task.planner

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Doubles, bool]:
        numbers = checked_states(state, 2 * len(self.task.joints))
        if numbers.ndim > 1:
            raise LookaheadError("exploring takes one state at a time")
        try:
            with np.errstate(over="raise", invalid="raise"):
                return self.command(numbers.reshape(2, -1)).copy(), True
        except (FloatingPointError, np.linalg.LinAlgError):
            raise PlanningError("the state is too large to explore from") from None

    @abstractmethod
    def command(self, state: Doubles) -> Doubles:
        """The next. state: (2, joints), positions and velocities."""

    def plan(self) -> None:
        """It has none."""

    def set_goal(self, goal: ArrayLike) -> None:
        raise LookaheadError("a planner that explores follows no goal")
