"""Estimate a rigid body's positions, its velocities, and the efforts that its model misses.

This is an extended Kalman filter on the very step that plans take, so what a plan cancels leaves no
steady error. The estimate is then moved on to when the next command takes effect.
"""

import math
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.control.disturbance import SECONDS, most_disturbance
from lookahead_planner.control.estimation.belief import Belief, Scratch, Tuning
from lookahead_planner.control.estimation.correction import begin, correct, near
from lookahead_planner.control.estimation.noise import Noise
from lookahead_planner.control.estimation.prediction import look_ahead, predict
from lookahead_planner.model import Model
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.frames import World, lay_out, sizes
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.robot import RobotTask

# The time constants of the disturbance after a surprise, and of the surprise's own fading.
QUICK_SECONDS, FADING_SECONDS = 0.08, 0.05
# The disturbance takes in this share of its error in a step at most.
LARGEST_SHARE = 0.25


class StateFilter:
    """rollout: one of its own. buffer: the commands under way, which it only reads."""

    def __init__(
        self, task: RobotTask, model: Model, rollout: KernelRollout, buffer: DelayBuffer
    ) -> None:
        (rows, _, actions), size, period = buffer.sent.shape, rollout.size, 1 / task.rate
        self._rollout, self._sent, self._mechanism = rollout, buffer.sent, model.mechanism
        # A swing's misses come and go with its state, and each change would upset a long plan.
        quick = SECONDS if task.swings else QUICK_SECONDS
        noise, wanted = Noise.of(task, model), task.planner.disturbance
        self._tuning = Tuning(
            sensors=noise.sensors,
            accelerations=noise.accelerations,
            efforts=noise.efforts[task.driven],
            derived=np.isin(list(task.joints), model.derived),
            most=most_disturbance(task, rigid=True) if wanted else np.zeros(actions),
            spans=np.ptp(task.plan_limits, axis=0),
            shares=buffer.shares,
            period=period,
            slow=min(period / SECONDS, LARGEST_SHARE) if wanted else 0.0,
            quick=min(period / quick, LARGEST_SHARE),
            fading=math.exp(-period / FADING_SECONDS),
            whole=buffer.whole,
            fraction=buffer.fraction,
            lag=model.lag * task.rate,
        )
        self._belief, self._scratch = Belief.of(rows, size, actions), Scratch.of(size, actions)
        self._arguments: tuple[Any, ...] = ()
        readings, history = np.zeros((0, 0)), np.zeros((0, 0, 0), "f4")
        example = readings, history, np.zeros((0, 0), "f4"), readings, readings
        self._update = bind(_update, *self._job(), *example)

    def restart(self, rows: Mask, disturbances: Doubles | float = 0.0) -> None:
        """disturbances: those that these rows start from."""
        self._belief.means[rows] = np.nan
        self._belief.settled[rows] = np.clip(disturbances, -self._tuning.most, self._tuning.most)

    def update(
        self, readings: Doubles, history: Floats, disturbances: Floats
    ) -> tuple[Doubles, Doubles]:
        """Take in the readings, (rows, state), that have just entered a batch's history, and put
        the states that plans start from in their place. A velocity may be NaN, or a glitch.

        Returns the estimates for the readings' time and those states, on the readings' turn.
        """
        estimates = readings.copy(), readings.copy()
        self._update(*(self._arguments or self._job()), readings, history, disturbances, *estimates)
        return estimates

    def install(self, model: Model, disturbances: Floats) -> None:
        """Go on with other parameters. What they have learned leaves the disturbance."""
        before, after, most = self._mechanism, model.mechanism, self._tuning.most
        assert before and after
        means, size = self._belief.means, self._rollout.size
        states = np.nan_to_num(means[:, :size])
        changes = self._rollout.dynamics.change(states, self._sent[:, -1] + disturbances)
        motion = *np.split(states, 2, 1), changes[:, size // 2 :] / self._tuning.period
        learned = (after.efforts(*motion) - before.efforts(*motion))[:, after.driven]
        self._rollout.renumber(model.dynamics)
        self._mechanism = after
        started = ~np.isnan(means[:, :1])
        for estimates in (means[:, size:], self._belief.settled, disturbances):
            np.clip(estimates + learned, -most, most, out=estimates, where=started)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arguments": ()}

    def _job(self) -> tuple[Any, ...]:
        variant = self._rollout.variant(wide=False, gradients=False, terms=False)
        own = self._tuning, self._belief, self._scratch, self._sent
        self._arguments = (variant.world, *self._rollout.scratch(variant, 1), *own)
        return self._arguments


@compiled
def _update(
    world: World,
    memory: Floats,
    starts: Indices,
    tuning: Tuning,
    belief: Belief,
    scratch: Scratch,
    sent: Doubles,
    readings: Doubles,
    history: Floats,
    disturbances: Floats,
    present: Doubles,
    ahead: Doubles,
) -> None:
    work, (actions, size, _) = lay_out(memory, starts), sizes(world)
    for row in range(len(readings)):
        mean, reading, disturbance = belief.means[row], readings[row], disturbances[row]
        for k in range(3):
            for a in range(actions):
                scratch.acting[k, a] = 0
                for t in range(sent.shape[1]):
                    scratch.acting[k, a] += tuning.shares[k, t] * sent[row, t, a]
        going = not np.isnan(mean[0])
        if going:
            predict(world, work, tuning, belief, scratch, row, disturbance)
            going = correct(world.wraps, tuning, belief, scratch, row, reading)
        if not going:  # or lost
            begin(tuning, belief, row, reading)
        for a in range(actions):
            disturbance[a] = mean[size + a]

        # The history has each angle on a turn where single precision is fine enough.
        entered = history[row, -1, actions:]
        for i in range(size):
            present[row, i] = near(mean[i], reading[i]) if world.wraps[i] else mean[i]
            ahead[row, i] = mean[i] = near(mean[i], entered[i]) if world.wraps[i] else mean[i]
        look_ahead(world, work, tuning, ahead[row], scratch.acting[2], sent[row], disturbance)
        for i in range(size):
            entered[i] = ahead[row, i]
            ahead[row, i] += present[row, i] - mean[i]
