"""The controller of a spatial task."""

from typing import Any

from numpy.typing import ArrayLike

from lookahead_planner.control.controller import Controller
from lookahead_planner.control.search import Parts
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.model import Model
from lookahead_planner.tasks.robot import RobotTask


class SpatialController(Controller):
    surroundings: Surroundings

    def __init__(self, task: RobotTask, model: Model | None, parts: Parts) -> None:
        self.surroundings = Surroundings(task, body_for(task, model.body if model else None))
        super().__init__(task, model, parts)

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        decision = super().decide(state, started, deadline)
        self.surroundings.advance()
        return decision
