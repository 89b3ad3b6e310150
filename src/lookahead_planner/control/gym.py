"""The controller for a Gymnasium environment, in that environment's own spaces."""

from collections.abc import Mapping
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
        self._hold, self._left = model.hold, 0
        discrete = self._spaces.first is not None
        super().__init__(task.motors, model, Parts((), len(task.wraps), discrete, learning))

    @property
    def task(self) -> Any:
        return self._own

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        """A decision stands for as many calls as the model holds an action."""
        states, in_time = self._checked(self._flat(state)), True
        if self._left and len(np.atleast_2d(states)) == len(self._commands.last):
            self._left -= 1
        else:
            self._left = 0  # in case of an error
            in_time = super().decide(states, started, deadline)[1]
            self._left = self._hold - 1
        last = self._commands.last
        return self._spaces.to_action(last if states.ndim > 1 else last[0]), in_time

    def reset(self, rows: ArrayLike | None) -> None:
        super().reset(rows)
        self._left = 0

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
        given = state if isinstance(state, Mapping) else numbers("state", state)
        return self._spaces.to_state(given)
