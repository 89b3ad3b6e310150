"""The controller of a rigid-body arm that has limits on its motion, and nothing in its way.

Under efforts those limits are penalties, which a far goal would outweigh. So a goal becomes a
motion that keeps them, as it does for an arm in space.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.control.controller import Controller
from lookahead_planner.control.effort_guard import EffortGuard
from lookahead_planner.control.navigation.course import Course
from lookahead_planner.control.navigation.glide import Glide
from lookahead_planner.control.navigation.goals import JointGoal
from lookahead_planner.control.navigation.limits import effort_lag, route_limits, stray_limits
from lookahead_planner.control.navigation.strength import Strength
from lookahead_planner.control.reference import NOW
from lookahead_planner.control.search import Parts
from lookahead_planner.model import Model
from lookahead_planner.routes.timing import Limits, straight_route
from lookahead_planner.tasks.robot import RobotTask


class PacedController(Controller):
    """Many states at once share one reference, so for them a goal stays a point, and there is
    no guard.
    """

    _start: Doubles  # the state that the present decision's plan starts from

    def __init__(self, task: RobotTask, model: Model, parts: Parts) -> None:
        super().__init__(task, model, replace(parts, tracks=True))
        assert model.mechanism
        self._limits = limits = route_limits(task, effort_lag(task), model.mechanism)
        self._course, self._glide = Course(task, self._ahead, limits), Glide(limits, 1 / task.rate)
        self._strength = Strength(task, model.mechanism.linkage.tree, model.mechanism)
        self._guard = EffortGuard(task, None, model.mechanism)
        self._strays = stray_limits(task, limits)
        self._goal: JointGoal | None = JointGoal(task, self._aim.reference.positions[-1])
        self._heading: JointGoal | None = None
        self._lost = True

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        assert self._clamp
        action, in_time = super().decide(state, started, deadline)
        batch, after = self._optimizer.batch, self._clamp.after
        if len(batch.history) == 1 and self._guard.limit(batch, self._start, after, action):
            self.overrule(action)
        return action, in_time

    def set_goal(self, goal: ArrayLike) -> None:
        wanted = JointGoal(self._task, self._reference().checked_goal(goal)[1][0])
        if not (self._goal and self._goal.key == wanted.key):
            self._goal = wanted
        self._aim.head_for(wanted.positions)

    def follow(self, times: ArrayLike, positions: ArrayLike) -> None:
        super().follow(times, positions)
        self._goal, self._lost = None, True

    def install(self, model: Model) -> None:
        super().install(model)
        if model.mechanism:
            self._guard.install(model.mechanism)
            self._strength.mechanism = model.mechanism

    def _restart(self, rows: Mask, states: Doubles) -> None:
        super()._restart(rows, states)
        self._lost = True

    def _lay_out(self, measured: Doubles, states: Doubles, until: float) -> None:
        self._start = states[0]
        if self._goal and len(states) > 1:
            self._aim.reference.follow(NOW, self._goal.positions[None])
            self._lost = True
        elif self._goal:
            self._steer(self._goal, measured[0, : len(self._strays)])
            if trajectory := self._course.advance():
                self._aim.reference.follow(*trajectory)
        super()._lay_out(measured, states, until)

    def _steer(self, goal: JointGoal, position: Doubles) -> None:
        course = self._course
        off = shortest(position - course.present, self._wraps[: len(position)])
        if self._lost or (np.abs(off) > self._strays).any():
            self._stop(position)
        if self._heading is goal:
            return
        moving = len(course.ahead) > 1
        path = self._glide(course.around, goal.joints_from(course.end))
        if path is None or self._strength.stretch(path) > 1:
            if moving and goal.near(self._heading):  # or a stream of goals would keep it braking
                return
            if moving and self._heading:
                self._stop(position)
            path = next(course.joins(self._route(course.end, goal.joints_from(course.end))))[0]
        course.turn_into(path)
        self._heading = goal

    def _stop(self, position: Doubles) -> None:
        disturbance = self._optimizer.batch.disturbances[0]
        self._course.restart(position, self._guard.stopping(self._start, disturbance))
        self._heading, self._lost = None, False

    def _route(self, start: Doubles, end: Doubles) -> Doubles:
        line, limits, period = np.array([start, end]), self._limits, 1 / self._task.rate
        route = straight_route(line, limits, period).positions
        if (stretch := self._strength.stretch(route)) == 1:
            return route
        slower = (most / stretch**order for order, most in enumerate(limits[2:], 1))
        return straight_route(line, Limits(limits.low, limits.high, *slower), period).positions
