"""The controller of a spatial task: routes above it, contacts in its cost, and a guard below it."""

import math
import operator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.braking import braking_efforts
from lookahead_planner.control.controller import Controller
from lookahead_planner.control.effort_guard import EffortGuard
from lookahead_planner.control.guard import LONG_AFTER, USUAL_LAG, Guard, Motion
from lookahead_planner.control.navigation.contacts import Contacts
from lookahead_planner.control.navigation.following import Following
from lookahead_planner.control.navigation.forecast import Forecast
from lookahead_planner.control.navigation.goals import Goal, JointGoal, ToolGoal
from lookahead_planner.control.navigation.limits import effort_lag, motor_lag, route_limits
from lookahead_planner.control.navigation.navigator import Navigator
from lookahead_planner.control.navigation.strength import Strength
from lookahead_planner.control.navigation.tool_path import Poses, ToolPath
from lookahead_planner.control.prediction import Unroller
from lookahead_planner.control.search import Parts
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.costs.collision import CONTACTS
from lookahead_planner.costs.tool import ORIENTED
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.model import Model
from lookahead_planner.optimizers.ilqr import IterativeLqr
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose

# The share of a decision's time that the search for a route may take, and the seconds that it has
# to leave for its last slice and for the plan.
SEARCH_SHARE, AFTER_SEARCH = 0.7, 0.0007


class SpatialController(Controller):
    """It either follows a trajectory as that was given, or has a goal for its navigator.

    A robot that has to swing cannot keep to a route or brake at will, so it gets the terms alone.
    If it has no shapes either, it pays for no collision queries.
    """

    surroundings: Surroundings
    # Of the present decision: whether it is an episode's first, the time that a search has to end
    # by, and the state that its plan starts from.
    _starting: bool
    _search_until: float
    _start: Doubles
    # The task as it was last read, and what it was made from: nodes read it at every step.
    _shown: RobotTask
    _shown_for: tuple[object, ...] = (None,)

    def __init__(self, task: RobotTask, model: Model | None, parts: Parts) -> None:
        body = body_for(task, model.body if model else None)
        self.surroundings = Surroundings(task, body)
        self._untouchable = task.swings and body.shapeless
        parts = replace(parts, tree=body.tree, collides=not self._untouchable)
        mechanism = model.mechanism if model and not task.swings else None
        super().__init__(task, model, replace(parts, tracks=mechanism is not None))
        task, lag = self._task, USUAL_LAG
        self._joints, self._servos = len(task.joints), task.interface != "effort"
        if not self._servos:
            lag = effort_lag(task)
        elif model and not model.dynamics.uncertain:
            lag = motor_lag(task, model.dynamics)
        self._kinematics = None
        self._guard: Guard | None = None
        self._effort_guard: EffortGuard | None = None
        self._strength: Strength | None = None
        self._navigator: Navigator | None = None
        self._following: Following | None = None
        self._own_goal = True  # the joints' goals as the task states them are still in force
        if not self._untouchable:
            self._forecast = Forecast(task, self.surroundings)
        if mechanism:
            self._effort_guard = EffortGuard(task, self.surroundings.checker, mechanism)
        elif not task.swings:
            self._guard = Guard(task, self.surroundings.checker, lag + self.delay * self._servos)
        if not (task.swings or "cost" in parts.torch):
            limits = route_limits(task, lag, mechanism)
            if task.tool:
                self._kinematics = InverseKinematics(body.tree, task.tool.link, *limits[:2])
            self._strength = strength = Strength(task, body.tree, mechanism)
            self._navigator = Navigator(
                task, self._forecast, limits, self._kinematics, strength, self._ahead
            )
        if task.tool and task.tool.goal and "cost" not in parts.torch:
            self.set_tool_goal(task.tool.goal.position, task.tool.goal.orientation)
        self._prepare()

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        given = self._checked(state)
        if given.size > self._objective.size:
            raise LookaheadError(
                f"a task with a 'urdf' takes one state at a time, not {len(given)}"
            )
        measured, self._starting = given.ravel(), self._fresh is not None
        self._search_until = started + min(SEARCH_SHARE * deadline, deadline - AFTER_SEARCH)
        if self._guard and self._starting:
            self._guard.restart(measured)
        action, in_time = super().decide(given, started, deadline)
        if self._guard:
            action = self._guarded(self._guard, measured, action.ravel()).reshape(action.shape)
        elif self._effort_guard:
            self._guard_efforts(self._effort_guard, action)
        self.surroundings.advance()
        return action, in_time and perf_counter() <= started + deadline

    def reset(self, rows: ArrayLike | None) -> None:
        super().reset(rows)
        if self._fresh is not None and not self._fresh.any():
            self._fresh = None
            return
        self.surroundings.restart()
        if self._navigator:
            self._navigator.restart()

    def overrule(self, action: Doubles) -> None:
        super().overrule(action)
        if self._guard:
            self._guard.overrule(action.ravel())

    def set_goal(self, goal: ArrayLike) -> None:
        if self._navigator:
            self._head_for(JointGoal(self._task, self._reference().checked_goal(goal)[1][0]))
        else:
            super().set_goal(goal)

    def set_tool_goal(self, position: ArrayLike, orientation: ArrayLike | None) -> None:
        kinematics = self._tool_kinematics()
        pose = validate(Pose, {"position": position, "orientation": orientation})
        self._head_for(ToolGoal(self.surroundings, kinematics, pose))

    def follow(self, times: ArrayLike, positions: ArrayLike) -> None:
        super().follow(times, positions)
        if not self._untouchable:
            self._track(Following(self._task, self._forecast, self._aim.reference.times[-1]))

    def follow_tool(
        self, times: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None
    ) -> None:
        kinematics, poses = self._tool_kinematics(), Poses.checked(times, positions, orientations)
        ahead = math.ceil(self._ahead * self._task.rate) + self._optimizer.horizon + 3
        path = ToolPath(poses, kinematics, 1 / self._task.rate, ahead)
        self._track(Following(self._task, self._forecast, poses.times[-1], path, poses.last))

    def install(self, model: Model) -> None:
        optimizer = self._optimizer
        super().install(model)
        if self._effort_guard and model.mechanism:
            self._effort_guard.install(model.mechanism)
            if self._strength:
                self._strength.mechanism = model.mechanism
        if self._optimizer is not optimizer:
            self._prepare()

    @property
    def task(self) -> RobotTask:
        """A tool's goal shows in the joints' goals once a route to it is known."""
        parts = task, goal, pose = self._aim.task, self._goal, self.tool_goal
        if all(map(operator.is_, parts, self._shown_for)):
            return self._shown
        if goal and goal.positions is not None:
            task = task.with_goal(goal.positions.tolist())
        if task.tool and task.tool.goal is not pose:
            task = task.model_copy(update={"tool": task.tool.model_copy(update={"goal": pose})})
        self._shown_for, self._shown = parts, task
        return task

    @property
    def tool_goal(self) -> Pose | None:
        aim = self._following or self._goal
        return aim.pose if aim else None

    @property
    def obstruction(self) -> str:
        aim = self._following or self._navigator
        return aim.obstruction if aim else ""

    @property
    def _goal(self) -> Goal | None:
        return self._navigator.goal if self._navigator and not self._following else None

    def _prepare(self) -> None:
        """Make what depends on the optimiser."""
        if self._untouchable:
            return
        optimizer, first = self._optimizer, self._objective.tables[CONTACTS]
        checker, shared = self._forecast.checker, self._effort_guard is not None
        self._contacts = Contacts(self._task, checker, optimizer.horizon, first, shared)
        self._next = np.arange(1, optimizer.horizon + 1).clip(max=optimizer.horizon - 1)
        self._path = np.zeros((optimizer.horizon + 1, 2 * self._joints))
        self._path_known = False
        if self._guard:
            steps = len(self._guard.commands) if self._servos else 1
            self._unroll_guard = Unroller(optimizer.rollout, optimizer.batch, steps)

    def _tool_kinematics(self) -> InverseKinematics:
        self._reference()
        if self.surroundings.tool and not self._kinematics:
            raise LookaheadError("a robot that has to swing takes no goal for its tool")
        assert self._kinematics
        return self._kinematics

    def _head_for(self, goal: Goal) -> None:
        assert self._navigator
        self._navigator.aim(goal)
        self._following, self._own_goal = None, False

    def _track(self, following: Following) -> None:
        self._following, self._own_goal = following, False
        if self._navigator:
            self._navigator.restart()

    def _lay_out(self, measured: Doubles, states: Doubles, until: float) -> None:
        table = self._optimizer.batch.reference
        if self._untouchable:
            super()._lay_out(measured, states, until)
            table[:, self._objective.tables.get(ORIENTED, self._objective.width) :] = 1
            return
        position, self._start = measured[0, : self._joints], states[0]
        self._forecast.update(position, self._starting)
        if self._following:
            self._follow(self._following, measured[0])
        if self._navigator and not self._following:
            self._navigate(self._navigator, position)
        super()._lay_out(measured, states, until)

        if column := self._objective.tables.get(ORIENTED):
            pose = self.tool_goal
            table[:, column] = pose is None or pose.orientation is not None
        self._contacts.write(table, self._expected(), self._forecast.age + self._ahead)
        if self._following:
            guard = self._guard or self._effort_guard
            pressed = self._contacts.pressed or bool(guard and guard.braking)
            self._following.watch(position, self._aim.reference, pressed)

    def _expected(self) -> Doubles:
        """(horizon, state): after each step of the last plan, if that went on from here."""
        if self._path_known and not self._starting:
            # Efforts alone would drift from the path that feedback keeps the arm on.
            return self._path[1:]
        moved = self._unroll_plan(self._optimizer.best.plans[:, self._next])[0]
        return np.asarray(self._start + moved[0, 1:, : len(self._start)])

    def _follow(self, following: Following, state: Doubles) -> None:
        if path := following.path:
            if not path.begun:
                position = state[: self._joints]
                path.begin(position, *self.surroundings.tool_pose(position))
            if trajectory := path.advance():
                self._aim_for(trajectory, None)
        end = self._aim.reference.positions[-1]
        if self._navigator and following.done(state, end):  # from now on it can get out of the way
            goal: Goal = JointGoal(self._task, end)
            if following.pose and self._kinematics:
                goal = ToolGoal(self.surroundings, self._kinematics, following.pose)
            self._navigator.hold(goal, end)
            self._following = None

    def _navigate(self, navigator: Navigator, position: Doubles) -> None:
        if self._starting and self._own_goal:
            stated = zip(self._task.joints.values(), position, strict=True)
            goal = [joint.nearest(x) if joint.goal is None else joint.goal for joint, x in stated]
            navigator.aim(JointGoal(self._task, np.array(goal)))
        if trajectory := navigator.steer(position, self._stopping, self._search_until):
            self._aim_for(trajectory, None)

    def _stopping(self) -> Doubles:
        if self._effort_guard:
            return self._effort_guard.stopping(self._start, self._optimizer.batch.disturbances[0])
        assert self._guard
        if not self._starting and (motion := self._motion(self._guard)):
            return self._guard.stopping(motion)
        return self._guard.line(*np.split(self._start, 2))

    def _motion(self, guard: Guard) -> Motion | None:
        """None, unless the model can be trusted with where commands take the joints."""
        if not self._servos or (self._model and self._model.dynamics.uncertain):
            return None
        return partial(self._unrolled, guard)

    def _unrolled(self, guard: Guard, commands: Doubles) -> Doubles:
        turns = guard.last - self._commands.last[0] if self._winding else 0.0
        moved = self._unroll_guard((commands - turns)[None])[0]
        return np.asarray(self._start[: self._joints] + moved[0, :, : self._joints])

    def _guard_efforts(self, guard: EffortGuard, action: Doubles) -> None:
        """Put braking in place of this action, if it has to be; and note the plan's path."""
        assert self._clamp
        optimizer, path, joints = self._optimizer, self._path, self._joints
        assert isinstance(optimizer, IterativeLqr)  # `choose_search` refuses any other
        states = optimizer.frames[0, :, joints : 3 * joints]
        np.subtract(states[1:], states[0], out=path[:-1])
        path[-1], self._path_known = path[-2], True
        path += self._start
        age = self._forecast.age + self._ahead
        if guard.limit(optimizer.batch, self._start, self._clamp.after, action, age):
            super().overrule(action)

    def _guarded(self, guard: Guard, state: Doubles, action: Doubles) -> Doubles:
        """This action, or the one that has to go out in its place."""
        plan, batch = self._optimizer.best.plans[0], self._optimizer.batch
        if self._servos:
            age = self._forecast.age + self.delay
            instead = guard.limit(state, action, age, self._motion(guard))
            if not guard.braking:
                return action
            super().overrule(instead)
            steps = np.arange(len(plan)).clip(max=len(guard.commands) - 1)
            plan[:] = guard.commands[steps] - (instead - self._commands.last[0])
            return instead
        position, velocity = np.split(self._start, 2)
        gained = self._unroll_guard(action[None, None])[0][0, 1, self._joints : 2 * self._joints]
        if guard.can_brake(position, velocity + gained, LONG_AFTER):
            return action
        instead = braking_efforts(self._task, self._optimizer.rollout, batch, action)
        super().overrule(instead)
        return instead
