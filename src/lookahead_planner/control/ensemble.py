"""Control through an `Ensemble`: of joints that are being learned, or of any environment."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.anchor import find_anchor
from lookahead_planner.control.boundary import Boundary
from lookahead_planner.control.coverage import within_coverage
from lookahead_planner.control.interface import Plan, checked_states, numbers, with_goal
from lookahead_planner.control.joints import JointControl
from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.ensemble import Ensemble, doubt
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.rollout.ensemble_backend import EnsembleRollout, View
from lookahead_planner.rollout.ensemble_kernel import Attitude
from lookahead_planner.rollout.objective import STATE_TERM, Objective
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

log = logging.getLogger(__name__)

SEARCH = {"optimizer": "cem", "horizon": 25, "samples": 64, "iterations": 3}
DISCOUNT, DISTRUST = 0.99, 0.02
# The cost of full doubt, in large costs of one step: before anything was found, in learning, after.
CURIOUS, EXPLORING, CAUTIOUS = -2.0, -0.02, 0.2
# Where the reward is not known either: in learning; and after, unless an episode can end badly.
SEEKING_REWARD, TRUSTING = -0.4, 0.05
# With no model yet, a random action is kept for about this many steps.
HOLD = 3
# A model's bounds are about this many standard deviations of its data apart.
BOUND_SPREADS = 20


def view_of(task: ContinuousTask, model: Ensemble, exploring: bool, learning: bool) -> View:
    """exploring: seek doubt a little. learning: seek it a lot, if nothing else is worth seeking."""
    seeking = SEEKING_REWARD if isinstance(task, GymTask) else EXPLORING
    avoiding = TRUSTING if isinstance(task, GymTask) and not model.home[1].any() else CAUTIOUS
    caution = CURIOUS if learning and model.curious else seeking if exploring else avoiding
    discrete = bool(isinstance(task, GymTask) and task.spaces.first is not None)
    attitude = Attitude(DISCOUNT, caution * float(model.scale), DISTRUST, discrete)
    found = None
    if isinstance(task, RobotTask) and model.bounds.any():
        spread = np.minimum(np.ptp(model.bounds, axis=0).astype(float) / BOUND_SPREADS, 2) + 1e-6
        with np.errstate(all="ignore"):
            found = find_anchor(model, objective_of(task, model.depth), spread)
    return View(replace(model, value=model.value_for(task)), found[0] if found else None, attitude)


def objective_of(task: ContinuousTask, depth: int = 0) -> Objective:
    """An environment's cost is all in its model, and what a model remembers costs nothing."""
    states, actions = Objective.of(
        task.motors, len(task.wraps) if isinstance(task, GymTask) else None
    )
    past = np.zeros(depth * (len(states) + len(actions)), STATE_TERM)
    past["low"], past["high"] = -np.inf, np.inf
    return Objective(np.append(states, past), actions)


class EnsembleControl:
    """A `Control`. It acts at random while its model is `blank`."""

    def __init__(
        self, task: ContinuousTask, model: Ensemble, learning: bool, blank: bool = False
    ) -> None:
        task = task if learning or isinstance(task, GymTask) else within_coverage(task, model)
        given = task.planner.model_dump(exclude_unset=True, exclude_none=True)
        self._settings = task.planner.model_copy(update=SEARCH | given)
        if self._settings.optimizer == "gradient":
            raise LookaheadError("a model that is learned while running is planned by cem or mppi")
        self.task, self._model, self._learning, self._blank = task, model, learning, blank
        self._rng, self._wraps = np.random.default_rng([task.planner.seed, 3]), task.wraps
        self._prepare(1)

    def install(self, model: Ensemble) -> None:
        """Plan with this model from the next decision on."""
        before, self._model, self._blank = self._model, model, False
        if model.depth == before.depth:
            self._rollout.install(self._view())
        else:
            self._renew()

    def succeed(self, other: JointControl) -> None:
        """Go on with another's goal and episodes."""
        self.task = other.task
        self._prepare(other.boundary.rows)
        self._boundary.continue_from(other.boundary)

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        size = len(self._wraps)
        given = numbers("state", state)
        whole = isinstance(self.task, GymTask) and given.shape == self.task.spaces.seen
        states = checked_states(given.ravel() if whole else given, size)
        table = states.reshape(-1, size)
        if len(table) != self._boundary.rows:
            self._prepare(len(table))
        remembered = self._remember(table)
        actions, in_time = self._boundary.decide(
            remembered if states.ndim > 1 else remembered[0],
            started + len(table) * deadline,
            self._guess if self._blank else None,
        )
        self._last, self._taken = table, actions.reshape(len(table), -1)
        if isinstance(self.task, GymTask):
            spaces = self.task.spaces
            if spaces.first is not None:
                self._taken = np.eye(actions.shape[-1])[self._taken.argmax(1)]
            actions = spaces.to_action(actions)
        return actions, in_time

    def uncertainty(self) -> float | None:
        """The doubt about the last decision's step; of many rows, the largest."""
        if self._blank or np.isnan(self._last).all():
            return None
        outputs = self._model.predict(np.hstack([self._last, self._past]), self._taken, self._wraps)
        return float(np.nanmax(doubt(outputs)))

    def plan(self) -> Plan | None:
        if self._blank:
            return None
        plan, spaces = (
            self._boundary.plan(),
            (self.task.spaces if isinstance(self.task, GymTask) else None),
        )
        actions = spaces.to_action(plan.actions) if spaces else plan.actions
        return Plan(actions, plan.states[..., : len(self._wraps)], plan.cost)

    def reset(self, rows: ArrayLike | None) -> None:
        self._last = np.where(self._boundary.restart(rows)[:, None], np.nan, self._last)

    def overrule(self, action: Doubles) -> None:
        self._boundary.overrule(action)
        self._taken = np.array(action).reshape(self._taken.shape)

    def set_goal(self, goal: ArrayLike) -> None:
        if isinstance(self.task, GymTask):
            raise LookaheadError("an environment has its own reward, and takes no goal")
        task = with_goal(self.task, goal)
        if task != self.task:
            if self._model.value_for(self.task) and not self._learning:
                log.warning("the value network was fitted for another goal, so it is left out")
            self.task = task
            self._renew()

    @property
    def settings(self) -> Settings:
        return self._optimizer.settings

    @property
    def passes(self) -> int:
        return self._optimizer.passes

    def _view(self) -> View:
        return view_of(self.task, self._model, self._learning, self._learning)

    def _prepare(self, rows: int) -> None:
        model = self._model
        self._rollout = EnsembleRollout(objective_of(self.task, model.depth), self._view())
        kind = OPTIMIZERS[self._settings.optimizer]
        self._optimizer = kind(self._rollout, self._settings, self.task.rate, rows)
        self._boundary = Boundary(self.task.motors, self._optimizer)
        self._last, self._taken = (
            np.full((rows, len(self._wraps)), np.nan),
            np.zeros((rows, len(self._optimizer.reach))),
        )
        self._past = np.zeros((rows, model.bounds.shape[1] - len(self._wraps)))

    def _renew(self) -> None:
        """Prepare again, and go on with the same episodes."""
        before, last, taken = self._boundary, self._last, self._taken
        self._prepare(before.rows)
        self._boundary.continue_from(before)
        self._last, self._taken = last, taken

    def _remember(self, table: Doubles) -> Doubles:
        """The states, each with its last steps. At an episode's start, those are zeros."""
        if self._past.size:
            newest = np.hstack([shortest(table - self._last, self._wraps), self._taken])
            self._past = np.hstack([newest, self._past])[:, : self._past.shape[1]]
            self._past[np.isnan(self._last[:, 0])] = 0
        return np.hstack([table, self._past])

    def _guess(self, until: float) -> bool:
        best, limits = self._optimizer.best, self._rollout.objective.actions
        if self._rng.random() < 1 / HOLD or np.isnan(self._last).any():
            best.plans[:, 0] = self._rng.uniform(
                limits["low"], limits["high"], best.plans[:, 0].shape
            )
        best.costs[:] = 0
        return True
