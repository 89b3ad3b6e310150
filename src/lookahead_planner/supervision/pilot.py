"""The planner at work, from a start to a stop: goals in, commands out, and each step judged."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.planner import Planner
from lookahead_planner.supervision import ramp
from lookahead_planner.supervision.checks import BLOCKED_SECONDS
from lookahead_planner.supervision.feed import Feed
from lookahead_planner.supervision.goals import Goals, swings_up
from lookahead_planner.supervision.inverse import efforts_for
from lookahead_planner.supervision.load import LoadCheck
from lookahead_planner.supervision.monitor import Monitor
from lookahead_planner.supervision.probe import misfit
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.supervision.states import Reading
from lookahead_planner.supervision.trajectory import (
    ToolTrajectory,
    ToolWaypoints,
    Trajectory,
    Waypoints,
)
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose

# Longer than any check takes to find a fault that shows in every step.
QUARANTINE_SECONDS = BLOCKED_SECONDS + 0.25
# Efforts for a controller on trial take this long to grow. It fails after this many steps that are
# far off, or after one that is this many times so.
TRIAL_SECONDS, TRIAL_MISSES, TRIAL_ERROR = 1.5, 3, 5.0
# An arm that is explored stays under this share of its top speed for that long.
TRIAL_SPEED = 0.5


class Pilot:
    """robot: faults stop it, and it holds where it is for want of a goal. gentle: commands ramp up.

    goals: None for a planner that explores, or has no joints.
    goal: the positions that the planner aims for now, as a new list at each change.
    velocity: that of `goal` along a trajectory, or else empty.
    tool_goal: the pose that it aims for now, if any; `goal` is then where that takes the joints.
    state: that of the last decision. on_trial: the controller has yet to prove good.
    """

    def __init__(self, task: Task, planner: Planner, robot: bool, gentle: bool) -> None:
        self._task, self._planner = task, planner
        self._explores = planner.model is None
        self._rigid = planner.mechanism is not None
        self._gentle = gentle and not self._explores  # exploring begins small by itself
        self.goals: Goals | None = None
        if isinstance(task, RobotTask) and not self._explores:
            self.goals = Goals(task, (robot or task.spatial) and not swings_up(task, planner.model))
            # A route begins gently by itself, and a ramp would keep the arm behind it.
            if task.spatial and not task.swings and (task.interface != "effort" or self._rigid):
                self._gentle = False
        self.monitor = Monitor(task, planner, robot)
        careful = self.monitor.judge is not None
        self._feed = Feed(planner, QUARANTINE_SECONDS * careful) if planner.learner else None
        self._ramp: ramp.Ramp | None = None
        self._step: tuple[Reading, float | None, Any] | None = None
        self.goal: list[float] | None = None
        self.velocity: list[float] = []
        self.tool_goal: Pose | None = None
        self.state: Any = None
        self._following = False  # the planner has a trajectory, and no fixed goal
        self._robot = robot
        self._trial_steps, self._start = 0, list[float]()

    @property
    def on_trial(self) -> bool:
        return self._trial_steps > 0

    def begin(
        self, now: float, state: Any, trial: bool = False, held: Doubles | None = None
    ) -> None:
        """Start from this state. `now` is always simulated time, where that is in use.

        held: the efforts that hold an arm up now, if a stop would.
        """
        self.restart()
        if held is not None:
            self._planner.resume(held)
        self._start = state
        self._trial_steps = round(TRIAL_SECONDS * self._task.rate) + 1 if trial else 0
        if self.goals:
            self.goals.begin(now, state)
            self.steer()
        if self._gentle:
            task, judge, holding = self._planner.task, self.monitor.judge, held
            if held is None and judge and task.interface == "effort":
                holding = efforts_for(task, judge, np.array(state), np.zeros(len(task.driven)))
            seconds = TRIAL_SECONDS if trial else ramp.SECONDS
            idle = task.idle_command(state) if held is None else held
            self._ramp = ramp.Ramp(task, idle, holding, seconds)

    def end(self) -> None:
        """Neither judge nor learn the last steps."""
        self._step = None
        if self._feed:
            self._feed.restart()

    def restart(self) -> None:
        """The next state does not follow from the last command."""
        self.end()
        self._planner.reset()
        self.monitor.restart()
        if self.goals and self.goals.trajectory and self.goals.trajectory.begun:
            self.end_trajectory()
            self.steer()

    def send_goal(self, names: list[str], positions: list[float]) -> None:
        self._goals_to_change().send(names, positions)

    def send_trajectory(self, waypoints: Waypoints, start: float | None) -> None:
        """start: when, or None for the next decision."""
        self._goals_to_change().send_trajectory(waypoints, start)
        if self._ramp:
            self._ramp.again()

    def send_tool_goal(self, pose: Pose) -> None:
        self._goals_to_change().send_tool_goal(pose)

    def send_tool_path(self, waypoints: ToolWaypoints, start: float | None) -> None:
        self._goals_to_change().send_tool_path(waypoints, start)

    def _goals_to_change(self) -> Goals:
        if not self.goals:
            raise LookaheadError("a planner that explores, or plays an environment, takes no goal")
        return self.goals

    def end_trajectory(self) -> None:
        if self.goals:
            self.goals.end_trajectory()

    def drop_goals(self) -> None:
        if self.goals:
            self.goals.drop()

    def steer(self) -> None:
        """Aim for the goals as they now are."""
        if not self.goals:
            return
        if pose := self.goals.tool:
            if pose == self.tool_goal and not self._following:
                return
            self._planner.set_tool_goal(pose.position, pose.orientation)
        else:
            goal = self.goals.positions
            if goal == self.goal and not (self._following or self.tool_goal):
                return
            self._planner.set_goal(goal)
            self.goal = goal
        self.tool_goal, self.velocity, self._following = pose, [], False
        if self._ramp:
            self._ramp.again()

    def decide(self, now: float, reading: Reading, time: float | None) -> Any:
        """The action to send. time: of the state, or None if it is a period after the last."""
        if reading.first:
            self.restart()
        if self.goals and self.goals.trajectory:
            # Our own simulator's stamps count its steps, so they show one that got no decision.
            stamp = time if time is not None or self._robot else reading.stamp
            self._follow(self.goals.trajectory, now, stamp, reading.state)
        action, self.state = self._planner.act(reading.state), reading.state
        if self._ramp and (allowed := self._ramp.limit(action)) is not action:
            self._planner.overrule(action := allowed)
        self._step = reading, time, action
        return action

    def overrule(self, action: Any) -> None:
        """The robot gets this in place of the last decision's action."""
        if self._step:
            self._planner.overrule(action)
            self._step = *self._step[:2], action

    def _follow(
        self, timeline: Trajectory | ToolTrajectory, now: float, time: float | None, state: Any
    ) -> None:
        if isinstance(timeline, ToolTrajectory):
            if rest := timeline.advance(now, time):
                times, positions, turns = rest[0], rest[1][:, :3], rest[1][:, 3:]
                self._planner.follow_tool(times, positions, turns if turns.size else None)
            self.tool_goal, self.velocity = timeline.pose, []
        else:
            if not timeline.begun:
                timeline.lead_in(now, state)
            if rest := timeline.advance(now, time):
                self._planner.follow(*rest)
            self.goal, self.velocity = timeline.wanted.tolist(), timeline.velocity.tolist()
            self.tool_goal = None
        # In space, even a goal at its end is news: that gets a route, and a trajectory does not.
        self._following = not timeline.over or self._planner.checker is not None
        if timeline.over:  # the planner holds the last point by itself
            self.end_trajectory()

    def _note_joints(self, goals: Goals) -> None:
        """Only the planner knows where the tool's goal takes them."""
        goal, route = self._planner.reference.tolist(), self._planner.route
        goals.pass_through(goal)
        if len(route) and not goals.trajectory:
            goal = route[-1].tolist()
        if goal != self.goal:
            self.goal = goal

    def review(self) -> None:
        """Once the action has gone out: raise for a fault in the step before, or learn from it."""
        if not self._step:
            return
        (reading, time, action), self._step = self._step, None
        if self.goals and self.tool_goal:
            self._note_joints(self.goals)
        if fault := self.monitor.fault(time, reading.state, action, self.goal, self.on_trial):
            raise fault
        if self.on_trial and isinstance(self._task, RobotTask):
            self._try(self._task, reading.state)
            self._trial_steps -= 1
        if self._feed:
            counted = (self._planner.decisions - 1) / self._task.rate
            self._feed.add(time or reading.stamp or counted, reading, action)

    def _try(self, task: RobotTask, state: list[float]) -> None:
        """Raise if a controller on trial does not take efforts as it should."""
        judge = self.monitor.judge
        if judge and (judge.misses >= TRIAL_MISSES or judge.error > TRIAL_ERROR):
            raise misfit(task, f"{judge.worst} was not as the model expected")
        scales = Scales(task)
        if isinstance(judge, LoadCheck) and judge.drift > 1:  # a payload would leave it on course
            off = scales.moved(scales.split(state)[0], self._planner.reference)
            if (np.abs(off) > scales.harmless).any():
                raise misfit(task, f"{judge.worst} was not as the model expected")
        if self._explores and self._rigid and not task.swings:  # it bears the weight from the start
            if (np.abs(scales.split(state)[1]) > TRIAL_SPEED * scales.usual_speeds).any():
                raise misfit(task, "the robot set off far faster than it was asked to")
        elif self._explores:  # its first efforts are too small to move a robot that is at rest
            (start, speed), position = scales.split(self._start), scales.split(state)[0]
            coasted = np.abs(speed).max() * TRIAL_SECONDS
            if (np.abs(scales.moved(position, start)) > scales.harmless + coasted).any():
                raise misfit(task, "the robot moved under next to no effort")
