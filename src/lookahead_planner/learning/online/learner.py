"""Takes in transitions, decides when to fit, and hands over each better model."""

import logging
import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import shortest
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.costs.score import Score
from lookahead_planner.dynamics.base import MAX_DEPTH
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.online.fitters import Correcting, Fit, Growing, Replacing
from lookahead_planner.learning.online.replay import Replay, pick
from lookahead_planner.learning.online.transition import checked_transition
from lookahead_planner.model import Model, Steps
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

FIRST_FIT, FIRST_LONG_FIT = 6, 20
# A fit is due after this share of new data, and after this many steps at the latest.
QUICK, LONG = (0.02, 100), (0.15, 500)
# A fit is also due once this many steps were missed by this many times the usual.
SURPRISED_STEPS, SURPRISING = 5, 5
# A last fit is as long as if this many more steps had come.
POLISH = 600
SAVED_STEPS = 5000


class Learner:
    """background: fit on a thread, so that `observe` never waits. Runs then do not repeat.

    dropped: transitions that were not finite. failures: fits that diverged. swaps: better models.
    successor: a blank of the `Ensemble` that may come to replace a trained network.
    """

    def __init__(self, task: ContinuousTask, start: Model | None) -> None:
        self._wraps, self._actions = task.wraps, len(task.motors.commanded)
        self._turns, self._arrived = Turns(task), np.zeros(0)
        self._score = Score(task) if isinstance(task, RobotTask) else None
        rng, actions = np.random.default_rng([task.planner.seed, 4]), self._actions
        delay = task.planner.delay if task.planner.delay is not None else start and start.delay
        self._fitter: Any
        if start and not start.dynamics.uncertain:
            assert isinstance(task, RobotTask)
            # Learning afresh takes liberties that position limits or a delay do not allow.
            free = not (delay or any(joint.position for joint in task.joints.values()))
            afresh = free and start.guidance
            self._fitter = Replacing(task, start, rng) if afresh else Correcting(task, start, rng)
        else:
            planner = task.planner.model_copy(update={"delay": delay})
            self._fitter = Growing(task.model_copy(update={"planner": planner}), start, rng)
        self.model: Model = self._fitter.first
        self.successor: Model | None = getattr(self._fitter, "blank", None)
        self.from_nothing, known = start is None, start and start.steps
        self._replay = Replay(len(self._wraps), actions)
        self._delayed = DelayBuffer((delay or 0) * task.rate, 1, actions)
        for step in zip(*known or (), strict=True):
            self._replay.add(*step)
        # Steps that still count, and those since the last fit and since the last long one.
        self._known, self._fresh, self._waited = float(self._replay.count), 0, self._replay.count
        self._newest: list[tuple[Any, ...]] = []
        self._after: Any = None
        self._usual, self._surprised = math.inf, 0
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
        if step := self._checked(task, state, action, after, reward, ended):
            self._replay.add(*step)
            self._judge(step)
            self._known += 1
            self._fresh += 1
            self._waited += 1
        self.collect()
        quick, long = (min(share * self._known, most) for share, most in (QUICK, LONG))
        is_long = self._known >= FIRST_LONG_FIT and self._waited >= max(long, SURPRISED_STEPS)
        due = self._fresh >= quick or self._surprised >= SURPRISED_STEPS or is_long
        if due and self._fresh and self._known >= FIRST_FIT and not self._job:
            self._start(task, is_long)

    def _judge(self, step: tuple[Any, ...]) -> None:
        """Note whether the model missed a step by more than usual."""
        self._newest = [*self._newest[-MAX_DEPTH:], step]
        newest = Steps(*map(np.array, zip(*self._newest, strict=True)))
        misses = self._fitter.judge(self.model, newest)
        miss, surprising = float(np.abs(misses[-1]).sum()), SURPRISING * self._usual
        self._surprised += miss > surprising
        usual = 0.98 * self._usual + 0.02 * min(miss, surprising + 1e-6)
        self._usual = miss if usual == math.inf else usual

    def collect(self, wait: bool = False) -> None:
        """Take over the result of a fit that has ended."""
        if not (self._job and (wait or self._job[0].done())):
            return
        (future, count), self._job = self._job, None
        try:
            model, weights = future.result()
        except (LookaheadError, np.linalg.LinAlgError, ValueError, IndexError) as error:
            self.failures += 1
            self._fitter.recover()
            log.warning("a fit diverged, so the last model stays: %s", error)
            return
        if weights is not None:
            self._replay.reweigh(weights, count)
            self._known = max(float(weights.sum()), FIRST_LONG_FIT)
        self.swaps += model is not self.model
        self.model = model

    def result(self, task: ContinuousTask, polish: bool) -> Model:
        """The model as it is to be stored. polish: first learn from the newest steps."""
        self.collect(wait=True)
        if polish and self._known >= FIRST_FIT:
            self._waited += POLISH
            self._start(task, True)
            self.collect(wait=True)
        if not self.model.dynamics.uncertain:
            return self.model
        steps = self._replay.steps()
        if self.model is self._fitter.first and not self.model.steps:
            raise LookaheadError(f"nothing has been learned yet, from {len(steps.ends)} steps")
        # Whole stretches are kept, so that each step still has its past.
        stretch = np.arange(len(steps.ends))[::-1] // 50
        kept = stretch % math.ceil(len(stretch) / SAVED_STEPS) == 0
        kept |= np.isin(stretch, stretch[steps.ends > 0][-20:])
        return replace(self.model, steps=pick(steps, np.flatnonzero(kept)))

    def _start(self, task: ContinuousTask, long: bool) -> None:
        job = (self.model, task, self._replay.steps(), self._fresh, self._waited * long)
        self._job = self._pool.submit(self._fit, *job), self._replay.count
        self._fresh, self._surprised, self._waited = 0, 0, self._waited * (not long)
        if not self.background:
            self.collect(wait=True)

    def _fit(self, *job: Any) -> Fit:
        with np.errstate(all="ignore"):
            fit: Fit = self._fitter.fit(*job)
        return fit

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
