"""Refit a rigid-body model's parameters while it runs, in a fraction of a period and with no torch.

Each short window of motion gives one equation of motion a joint. Those that the fit does not expect
go to a rival, which starts again from the trained model, and takes over if it explains them all for
long enough. So a payload is learned, and a shove, which is soon over, is not.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.control.estimation.noise import Noise
from lookahead_planner.dynamics import RigidBody
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.learning.online.changes import Changes, Evidence, Posterior
from lookahead_planner.learning.online.transition import checked_transition
from lookahead_planner.model import Model
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

WINDOW_SECONDS, FEWEST_STEPS = 0.1, 4
# A change has to hold for this many windows in a row.
LASTING = 5
# Evidence is unexpected from this many standard deviations of its surprise on.
SURPRISING = 4.0
# Evidence fades over this many windows of motion.
MEMORY = 100
# Other parameters take over if they lower the mean square of the last misses by this much. A fit to
# those very windows gains less than that by chance.
WORTHWHILE = 0.7
# A step follows the last if it starts within this share of that one's motion from its end.
JOINED = 0.5


class Refitter:
    """What a `Learner` is to other kinds of model. It is too quick to need the `background`."""

    from_nothing, background, failures = False, False, 0

    def __init__(self, task: RobotTask, start: Model) -> None:
        assert isinstance(start.dynamics, RigidBody)
        self.model, self._start, self._task = start, start.dynamics, task
        self.dropped = self.swaps = 0
        mechanism, joints = start.dynamics.mechanism, len(task.joints)
        self._noise, self._wraps = Noise.of(task, start), task.wraps[:joints]
        self._derived = np.isin(list(task.joints), start.derived)
        self._changes = Changes(mechanism, self._noise.efforts)
        self._fit, self._rival = (Posterior(self._changes.basis.shape[1]) for _ in range(2))
        self._recent = deque[Evidence](maxlen=LASTING)
        self._resting = False
        self._due: list[Callable[[], None]] = []
        self._better: Parameters | None = None

        delay = start.delay if task.planner.delay is None else task.planner.delay
        steps = max(FEWEST_STEPS, round(WINDOW_SECONDS * task.rate))
        self._shares = DelayBuffer(delay * task.rate, 1, 1, start.lag * task.rate).shares[0]
        # Weights that vanish at a window's ends keep the sensors' noise out of its acceleration.
        self._taper = np.hanning(steps + 2)[1:-1] * 2 / (steps + 1)
        self._steps: list[tuple[Doubles, Doubles, Doubles]] = []
        self._needed = steps + len(self._shares) - 1
        self._sizes = 2 * joints, len(mechanism.driven)
        still, idle = (np.zeros((self._needed, size)) for size in self._sizes)
        self._evidence(still, idle, still)  # so that nothing is compiled while running
        start.dynamics.step(still, idle)

    def observe(
        self, task: Any, state: ArrayLike, action: ArrayLike, after: ArrayLike, reward: Any, _: bool
    ) -> None:
        """Take in one transition. A velocity may be NaN."""
        self._steps.append(checked_transition(task, self._sizes, state, action, after, reward)[:3])
        self.dropped += self._drops(*self._steps[-1])
        if len(self._steps) == self._needed:
            evidence = self._evidence(*map(np.array, zip(*self._steps, strict=True)))
            del self._steps[: len(self._taper)]
            if evidence:
                self._recent.append(evidence)
                self._due = [self._hand_over, self._improve, self._weigh]
        elif self._due:  # one at a time, so that no step has all the work
            self._due.pop()()

    def result(self, task: Any, polish: bool) -> Model:
        """The model as it is to be stored."""
        return self.model

    def _drops(self, state: Doubles, action: Doubles, after: Doubles) -> bool:
        """Whether the newest step is not finite. Its window then goes with it."""
        joints, table = len(self._wraps), np.abs(np.concatenate([state, after, action]))
        if table.max() < MAX_NUMBER:
            return False
        velocities = table[: 4 * joints].reshape(4, joints)[1::2]
        velocities[np.isnan(velocities)] = 0
        if table.max() < MAX_NUMBER:
            return False
        self._steps.clear()
        return True

    def _evidence(self, before: Doubles, sent: Doubles, after: Doubles) -> Evidence | None:
        """Of the last steps; None if they do not follow from each other.

        The first of them serve only to tell which efforts are in effect in the others.
        """
        joints, count, rate = len(self._wraps), len(self._taper), self._task.rate
        moved = shortest(after[:, :joints] - before[:, :joints], self._wraps)
        gaps = shortest(before[1:, :joints] - after[:-1, :joints], self._wraps)
        if (np.abs(gaps) > JOINED * np.abs(moved[:-1]) + self._noise.sensors[:joints]).any():
            return None
        commands = sliding_window_view(sent, len(self._shares), 0) @ self._shares
        before, after, moved = before[-count:], after[-count:], moved[-count:]
        velocities = np.vstack([before[:, joints:], after[-1, joints:]])
        blur = self._noise.sensors[joints:]
        if (unread := self._derived | np.isnan(velocities).any(0)).any():
            rates = np.gradient(np.vstack([0 * moved[0], moved.cumsum(0)]), axis=0) * rate
            velocities = np.where(unread, rates, velocities)
            blur = np.where(unread, self._noise.sensors[:joints] * rate, blur)
        q, v = before[:, :joints] + moved / 2, (velocities[1:] + velocities[:-1]) / 2
        a = np.diff(velocities, axis=0) * rate

        mechanism, parameters = self._start.mechanism, self._start.mechanism.parameters
        misses = self._start.residual(np.hstack([q, v]), commands) / parameters.gain
        misses[:, mechanism.driven] += commands
        misses -= mechanism.efforts(q, v, a)
        slopes = mechanism.compiled("efforts", slopes=0)(mechanism.numbers, q, v, a)
        slopes = np.tensordot(self._taper, slopes, 1)
        # At rest, dry friction may have any size up to its own.
        slow = np.hypot(parameters.creep, blur)
        stuck = self._taper @ (slow / np.hypot(v, slow))
        shaking = blur * rate * np.linalg.norm(np.diff(self._taper, prepend=0, append=0))
        unsure = np.square(mechanism.mass_matrix(q[count // 2])) @ shaking**2
        unsure = (unsure + (stuck * parameters.dry) ** 2) / parameters.gain**2
        deviations = np.sqrt(unsure + self._noise.efforts**2)
        slopes /= deviations[:, None]
        return Evidence(
            slopes, slopes @ self._changes.basis, self._taper @ misses / deviations, stuck
        )

    def _weigh(self) -> None:
        """Give the newest evidence to the fit or to its rival."""
        evidence, most = self._recent[-1], self._most_surprise
        rested, self._resting = self._resting, bool(evidence.stuck.min() > 0.5)
        if self._fit.surprise(evidence) <= most:
            if self._rival.count:
                self._rival = Posterior(len(self._fit.mean))
            if not (rested and self._resting):  # or it is the same evidence again
                self._fit.forget(1 / MEMORY)
                self._fit.add(evidence)
            return
        if self._rival.count and not self._rival.surprise(evidence) <= most:
            self._rival = Posterior(len(self._fit.mean))
        if self._rival.surprise(evidence) <= most:
            self._rival.add(evidence)
        if self._rival.count == LASTING:
            self._fit, self._rival = self._rival, Posterior(len(self._fit.mean))

    @property
    def _most_surprise(self) -> float:
        """The mean of a chi-squared distribution, and `SURPRISING` standard deviations."""
        return len(self._wraps) + SURPRISING * math.sqrt(2 * len(self._wraps))

    def _improve(self) -> None:
        """Accept the fit if it explains each of the last windows, and better than the model."""
        if len(self._recent) < LASTING:
            return
        slopes, _, misses, stuck = map(np.array, zip(*self._recent, strict=True))
        assert self.model.mechanism
        trained = self._start.mechanism.numbers
        # Any fit gains by explaining away the friction of a joint at rest.
        bar = np.square(misses - slopes @ (self.model.mechanism.numbers - trained)).sum()
        bar -= WORTHWHILE * misses.size + np.square(stuck).sum() / 2

        def better(change: Doubles) -> bool:
            squares = np.square(misses - slopes @ change).sum(1)
            return bool(squares.sum() < bar and squares.max() <= self._most_surprise)

        if better(self._changes.basis @ self._fit.mean):
            possible = self._changes.parameters(self._fit.mean)
            if possible and better(possible.flat() - trained):
                self._better = possible

    def _hand_over(self) -> None:
        if self._better:
            self.model = replace(self.model, dynamics=self._start.with_parameters(self._better))
            self._better, self.swaps = None, self.swaps + 1
