"""The thesis's proposals for the plan optimiser, each against our default.

Each variant changes one thing, and runs with and without the value and policy networks.
"""

import math
from functools import partial

import numpy as np

from benchmarks import pendulum
from experiments.variants import Controller, Weighted
from lookahead_planner.control.prediction import predict
from lookahead_planner.costs.objective import Objective
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.model_file.file import load_model
from lookahead_planner.optimizers import CrossEntropy, Gradient, PathIntegral
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.settings import Settings

TASK = load_task("swingup")
MODEL = load_model(TASK.model, TASK)
FIRST_SEED = 1000


def counting(rollout):
    """Have it count steps of the world model. One with its gradient counts twice."""
    evaluate, rollout.steps = rollout.evaluate, 0

    def counted(batch, rows, gradients, propose):
        rollout.steps += len(rows) * batch.plans[0].size * (1 + gradients)
        evaluate(batch, rows, gradients, propose)

    rollout.evaluate = counted
    return rollout


def plain(guidance):
    return counting(KernelRollout(MODEL.dynamics, Objective(TASK), guidance, threads=1))


class ConstantStep(Gradient):
    def prepare(self):
        super().prepare()
        self._sizes = [self.settings.step_size] * self.iterations


class PlainDescent(Gradient):
    """The thesis's rule and rate in place of Adam, with the same starts and stop."""

    def update(self, iteration, rows):
        stepped = self.batch.plans - 0.1 * self.batch.gradients
        left = super().update(iteration, rows)
        self.batch.plans[rows[:left]] = stepped[rows[:left]]
        return left


class SampleFirst(Gradient):
    """One pass of MPPI replaces the shifted last plan as the first start."""

    def prepare(self):
        super().prepare()
        self._sampler = PathIntegral(self.rollout, Settings(), TASK.rate, len(self._rows))

    def begin(self, rows, first):
        super().begin(rows, first)
        sampler = self._sampler
        sampler.batch.states[:] = self.batch.states
        sampler.best.plans[:] = np.roll(self.best.plans, 1, axis=1)  # it shifts them again
        sampler.decide()
        self.batch.plans[..., 0] = sampler.best.plans


class WhiteCrossEntropy(CrossEntropy):
    colour = 0.0


def growing_horizon(rollout, rows):
    """A plan of the usual length, or twice that where the usual one ends away from the goal."""
    short = Controller(rollout, rows)
    unused = plain(rollout.guidance)
    long = Controller(unused, rows, horizon=2 * short.optimizer.horizon)

    turns = Turns(load_task("swingup"))

    def act(states):
        unused.steps = 0
        near, far = short(states), long(states)
        ends = predict(rollout, turns, states, short.optimizer.best.plans)[:, -1, 0]
        away = np.cos(ends) < math.cos(0.2)
        rollout.steps += unused.steps * away.mean()
        return np.where(away[:, None], far, near)

    return act


def variants(guidance, rows):
    """Each variant's name, its rollout, and its controller."""
    usual = guidance.horizon if guidance else round(TASK.rate)
    changes = {
        "default": {},
        "constant step size": {"kind": ConstantStep},
        "plain descent": {"kind": PlainDescent},
        "one start": {"samples": 1},
        "no stop on convergence": {"tolerance": 0},
        "1.5 times the horizon": {"horizon": round(1.5 * usual)},
        "twice the horizon": {"horizon": 2 * usual},
        "sampling, then gradients": {"kind": SampleFirst},
        "MPPI": {"kind": PathIntegral},
        "CEM": {"kind": CrossEntropy},
        "CEM, white noise": {"kind": WhiteCrossEntropy},
    }
    for name, change in changes.items():
        yield name, (rollout := plain(guidance)), Controller(rollout, rows, **change)
    weightings = {"first steps weighted": (1.5, 0.5), "last steps weighted": (0.5, 1.5)}
    for name, ends in weightings.items():
        rollout = Weighted(MODEL.dynamics, Objective(TASK), guidance, partial(np.linspace, *ends))
        yield name, counting(rollout), Controller(rollout, rows)
    yield "a horizon that grows", (rollout := plain(guidance)), growing_horizon(rollout, rows)


def run(sheet, quick, seed):
    rows, first = 2 if quick else 300, FIRST_SEED + 300 * seed
    states, table = pendulum.starts(range(first, first + rows)), {}
    for guidance in (MODEL.guidance, None):
        for name, rollout, act in variants(guidance, rows):
            episodes = pendulum.play(act, states)
            angle, steps = episodes.final_degrees.max(), rollout.steps / rows / pendulum.STEPS
            figures = f"{episodes.returns.mean():.1f}", f"{angle:.2f}°", f"{steps:,.0f}"
            table.setdefault(name, [name]).extend(figures)
    header = ["return", "final angle", "steps"]
    sheet.table(
        "Variants", ["variant", *header, "return, no guidance", *header[1:]], table.values()
    )
