"""Takes in transitions, decides when to fit, and hands over each better model."""

import logging
import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from lookahead_planner.arrays import shortest
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.costs.score import Score
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import DivergedError, LookaheadError
from lookahead_planner.learning.online.correction import Correction
from lookahead_planner.learning.online.fitter import Fitter
from lookahead_planner.learning.online.holding import Holding
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.job import Fit, Job
from lookahead_planner.learning.online.replay import Replay
from lookahead_planner.learning.online.transition import checked_transition
from lookahead_planner.model import Model, Steps
from lookahead_planner.rollout.cores import available_cores
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

DEFAULTS = Hyperparameters()
_libraries = cache(ThreadpoolController)


class Learner:
    """background: fit on a thread, so that `observe` never waits. Runs then do not repeat.

    dropped: transitions that were not finite. failures: fits that diverged. swaps: new models.
    """

    def __init__(
        self, task: ContinuousTask, start: Model | None, chosen: Hyperparameters = DEFAULTS
    ) -> None:
        self._wraps, self._actions = task.wraps, len(task.motors.commanded)
        self._turns, self._arrived, self._chosen = Turns(task), np.zeros(0), chosen
        self._score = Score(task) if isinstance(task, RobotTask) else None
        rng, actions = np.random.default_rng([task.planner.seed, 4]), self._actions
        delay = task.planner.delay if task.planner.delay is not None else start and start.delay
        self._fitter: Fitter | Correction
        if start and not start.dynamics.uncertain:
            self._fitter = Correction(start, chosen, rng)
        else:
            planner = task.planner.model_copy(update={"delay": delay})
            self._fitter = Fitter(task.model_copy(update={"planner": planner}), start, chosen, rng)
        self.model: Model = self._fitter.first
        self.from_nothing, known = start is None, start and start.steps
        self._replay = Replay(len(self._wraps), actions, chosen.steps_each * chosen.width(task))
        self._delayed = DelayBuffer((delay or 0) * task.rate, 1, actions)
        for step in zip(*known or (), strict=True):
            self._replay.add(*step)
        # Steps that still count, and those since the last fit and since the last long one.
        self._known, self._fresh, self._waited = float(self._replay.count), 0, self._fitter.behind
        self._after: Any = None
        self._holding = Holding(self.model.hold)
        self._pool = ThreadPoolExecutor(1, "learning")
        self._job: tuple[Future[Fit], int] | None = None
        self.background = False
        self.dropped = self.failures = self.swaps = 0

    def __getstate__(self) -> dict[str, Any]:
        self.collect(wait=True)
        return vars(self) | {"_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _pool=ThreadPoolExecutor(1, "learning"))

    def observe(
        self,
        task: ContinuousTask,
        state: ArrayLike,
        action: ArrayLike,
        after: ArrayLike,
        reward: Any,
        ended: bool,
    ) -> None:
        """Take in one transition, and fit if that is due."""
        step = self._checked(task, state, action, after, reward, ended)
        if step and (whole := self._holding.add(Steps(*step))):
            self._replay.add(*whole)
            self._known += 1
            self._fresh += 1
            self._waited += 1
        self.collect()
        chosen = self._chosen
        quick, long = self._share(chosen.quick), self._share(chosen.long)
        is_long = self._known >= chosen.first[1] and self._waited >= max(long, 5)
        due = self._fresh >= quick or is_long
        if due and self._fresh and self._known >= chosen.first[0] and not self._job:
            self._start(task, is_long)

    def collect(self, wait: bool = False) -> None:
        """Take over the result of a fit that has ended."""
        if not (self._job and (wait or self._job[0].done())):
            return
        (future, count), self._job = self._job, None
        try:
            model, weights = future.result()
        except DivergedError as error:
            self.failures += 1
            self._fitter.recover(replace(self.model, steps=self._replay.steps()))
            log.warning("a fit diverged, so the last model stays: %s", error)
            return
        if weights is not None:
            self._replay.reweigh(weights, count)
            self._known = max(float(weights.sum()), self._chosen.first[1])
        self.swaps += model is not self.model
        self.model = model

    def result(self, task: ContinuousTask, polish: bool) -> Model:
        """The model as it is to be stored. polish: first learn from the newest steps."""
        self.collect(wait=True)
        if polish and self._known >= self._chosen.first[0]:
            self._waited += math.ceil(self._share(self._chosen.polish))
            self._start(task, True, last=True)
            self.collect(wait=True)
        if not self.model.dynamics.uncertain:
            return self.model
        steps = self._replay.steps()
        if self.model.blank:
            raise LookaheadError(f"nothing has been learned yet, from {len(steps.ends)} steps")
        return replace(self.model, steps=steps)

    def _share(self, rule: tuple[float, int]) -> float:
        """A share of the steps that count, up to a number of the world's own."""
        return min(rule[0] * self._known, rule[1] / self.model.hold)

    def _start(self, task: ContinuousTask, long: bool, last: bool = False) -> None:
        # In the background, the other cores are left to the controller.
        threads = 1 if self.background else task.planner.threads or available_cores()
        counts = self._fresh, self._waited * long
        job = Job(self.model, task, self._replay.steps(), *counts, last, threads)
        self._job = self._pool.submit(self._fit, job), self._replay.count
        self._fresh, self._waited = 0, self._waited * (not long)
        if not self.background:
            self.collect(wait=True)

    def _fit(self, job: Job) -> Fit:
        # BLAS's own threads gain nothing at these sizes, and would change the result.
        with np.errstate(all="ignore"), _libraries().limit(limits=1, user_api="blas"):
            return self._fitter.fit(job)

    def _checked(
        self,
        task: ContinuousTask,
        state: ArrayLike,
        action: ArrayLike,
        after: ArrayLike,
        reward: Any,
        ended: bool,
    ) -> tuple[Any, ...]:
        """The fields of `Steps`; nothing for a transition that is not to be learned from."""
        sizes = len(self._wraps), self._actions
        x, u, y, paid = checked_transition(task, sizes, state, action, after, reward)
        before, self._after = self._after, None
        if not (np.abs(np.concatenate([x, y, u, paid])) < MAX_NUMBER).all():
            self.dropped += 1
            return ()
        u = task.spaces.to_numbers(u) if isinstance(task, GymTask) else u
        joined = before is not None and np.allclose(before, x, 1e-5, 1e-7)
        if not joined:
            self._delayed.restart(slice(None), self._turns.near(task.motors.idle_command(x), u))
        self._delayed.add(u)
        if not isinstance(task, GymTask) and (
            task.crossed(x) or task.crossed(y)
        ):  # it may have met a stop
            return ()
        self._after = None if ended else y
        cost = self._score(y, u) if self._score else -paid[0]
        change = shortest(y - x, self._wraps)
        acting, final = self._delayed.acting()[0, 0], ended and isinstance(task, GymTask)
        if turns := self._turns:
            turns.aim([joint.target for joint in task.motors.joints.values()])
            x, acting = turns.frame(x, acting)
            # A step on another turn has no past, as its past commands would be a turn away.
            joined = joined and bool((np.abs(x[turns.joints] - self._arrived) < math.pi).all())
            self._arrived = (x + change)[turns.joints]
        return x, acting, change, cost, float(final), float(joined), 1.0
