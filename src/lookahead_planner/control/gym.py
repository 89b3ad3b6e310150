"""The controller for a Gymnasium environment, in that environment's own spaces."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.controller import Controller
from lookahead_planner.control.interface import Plan, numbers
from lookahead_planner.control.search import Parts
from lookahead_planner.model import Model
from lookahead_planner.tasks.gym import GymTask


class GymController(Controller):
    def __init__(self, task: GymTask, model: Model, learning: bool) -> None:
        self._own, self._spaces = task, task.spaces
        discrete = self._spaces.first is not None
        super().__init__(task.motors, model, Parts((), len(task.wraps), discrete, learning))

    @property
    def task(self) -> Any:
        return self._own

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        actions, in_time = super().decide(self._flat(state), started, deadline)
        return self._spaces.to_action(actions), in_time

    def plan(self) -> Plan | None:
        plan = super().plan()
        return plan and replace(plan, actions=self._spaces.to_action(plan.actions))

    def predict(self, state: ArrayLike, actions: ArrayLike) -> Any:
        given = np.atleast_1d(numbers("list of actions", actions))
        if self._parts.discrete:
            return super().predict(self._flat(state), list(map(self._spaces.to_numbers, given)))
        return super().predict(self._flat(state), given.reshape(len(given), -1))

    def overrule(self, action: Doubles) -> None:
        rows = action.reshape(len(self._commands.last), -1)
        super().overrule(np.array(list(map(self._spaces.to_numbers, rows))))

    def _flat(self, state: ArrayLike) -> Any:
        given = numbers("state", state)
        return given.ravel() if given.shape == self._spaces.seen else given
