"""Judge each step that was driven, by a model that learning cannot talk round."""

import math
from collections import deque

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.estimation.noise import Noise
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.model import Model
from lookahead_planner.planner import Planner
from lookahead_planner.supervision.checks import Blocked, ModelCheck
from lookahead_planner.supervision.inverse import effects
from lookahead_planner.supervision.load import LoadCheck
from lookahead_planner.supervision.shaking import Shaking
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.robot import RobotTask

# A model that starts from nothing judges the robot once it has been right for this many steps,
# and then as it was this many seconds ago.
PROVEN_STEPS, LAG_SECONDS = 100, 2.0
# A motor has failed if learning leaves it under this share of its effect, in so many comparisons.
WEAKEST, COMPARISONS, COMPARE_EVERY = 0.25, 5, 0.2
# An estimate is at its bound from this share of it on, as it is kept in single precision.
BOUND_SHARE = 0.999


class Monitor:
    """current: checks the model in use, for the figures. judge: checks the one that the run began
    with; there is none while exploring, or until a model that starts from nothing has proved good.
    """

    def __init__(self, task: Task, planner: Planner, robot: bool) -> None:
        self._planner = planner
        self.current = self.judge = self._lagging = self._blocked = self._shaking = None
        model, learner = planner.model, planner.learner
        if not (isinstance(task, RobotTask) and isinstance(model, Model)):
            return
        self._task, self._weak = task, np.zeros(len(task.commanded))
        self._most_disturbance = planner.most_disturbance
        self.current = self._check(model)
        if not robot:
            return
        if learner and learner.from_nothing:
            self._lagging, self._right = ModelCheck(task, model), 0
            self._models = deque([model], round(LAG_SECONDS * task.rate) + 1)
        else:
            self.judge = self._check(model) if learner else self.current
        if isinstance(self.judge, LoadCheck):
            self._shaking = Shaking(task, Noise.of(task, model).sensors[: len(task.joints)])
        if task.interface == "effort" or self._lagging:
            self._blocked = Blocked(task, np.transpose(list(planner.task.commanded.values())))

    def _check(self, model: Model) -> ModelCheck:
        if model.mechanism and not self._task.swings:
            return LoadCheck(self._task, model, self._planner.delay, self._most_disturbance)
        return ModelCheck(self._task, model, self._planner.delay)

    def restart(self) -> None:
        for check in (self.current, self.judge, self._lagging, self._blocked, self._shaking):
            if check:
                check.restart()

    def fault(
        self,
        time: float | None,
        state: list[float],
        command: Doubles,
        goal: list[float] | None,
        strict: bool,
    ) -> Fault | None:
        """Take in a state and the command sent for it. goal: each joint's wanted position.

        strict: allow for no disturbance, as a controller on trial may only look like one.
        """
        model = self._planner.model
        if not (self.current and isinstance(model, Model)):
            return None
        self.current.model = model
        allowance = None if strict or isinstance(self.current, LoadCheck) else self._allowance()
        for check in {self.current, self.judge, self._lagging}:
            if check:
                check.observe(time, state, command, allowance)
        if self._lagging:
            self._follow(self._lagging, model)
        blocked = self._blocked.fault(state, command, goal) if self._blocked and goal else None
        if not self.judge:
            return blocked
        shaking = self._shaking.fault(state, self._planner.reference) if self._shaking else None
        found = self.judge.fault() or blocked or shaking
        return found or self._compare(self.current, self.judge, state, command)

    def _allowance(self) -> Doubles:
        """For each command, the largest disturbance that is no fault.

        The estimate of a load or of friction settles. That of a blocked or reversed joint grows
        with the command that is to cancel it, until it meets its bound; then nothing is allowed.
        Nor is anything if the planner estimates none, as that would never meet its bound.
        """
        estimate, most = np.abs(self._planner.disturbance), self._most_disturbance
        return np.where((estimate < BOUND_SHARE * most) & estimate.any(), most, 0.0)

    def _compare(
        self, current: ModelCheck, judge: ModelCheck, state: list[float], command: Doubles
    ) -> Fault | None:
        """At rest, a failed motor can be learned from misses that are too small to count."""
        stride = math.ceil(COMPARE_EVERY * self._task.rate)
        if self._lagging or current.model is judge.model or self._planner.decisions % stride:
            return None
        now, then = (effects(self._task, c, np.array(state), command) for c in (current, judge))
        weak = (now * then).sum(1) < WEAKEST * (then * then).sum(1)
        self._weak = (self._weak + np.where(weak, 1, -1)).clip(0, COMPARISONS)
        if self._weak.max() < COMPARISONS:
            return None
        name = list(self._task.commanded)[int(self._weak.argmax())]
        words = f"learning finds that joint '{name}' no longer follows its commands"
        return Fault(Kind.MODEL, f"{words}; is it blocked, or its motor reversed?")

    def _follow(self, lagging: ModelCheck, model: Model) -> None:
        self._right = self._right + 1 if lagging.error <= 1 else 0
        if self._right >= PROVEN_STEPS:
            self.judge = lagging
        self._models.append(model)
        if not (self.judge and lagging.misses):
            lagging.model = self._models[0]
