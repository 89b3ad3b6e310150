"""The thesis's proposals for the plan optimiser, each against our default.

    python -m experiments.proposals [--episodes N]

Each variant changes one thing, and runs with and without the value and experience networks.
"""

import argparse
import copy
import math

import numpy as np

from benchmarks import pendulum
from lookahead_planner.models.file import load_model
from lookahead_planner.optimizers import CrossEntropy, Gradient, PathIntegral
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.settings import Settings
from lookahead_planner.task_file import load_task

TASK = load_task("swingup")
MODEL = load_model(TASK.model, TASK)
FIRST_SEED = 1000


class Counting(KernelRollout):
    """Counts steps of the world model. One with its gradient counts twice."""

    steps = 0

    def __init__(self, guide):
        super().__init__(MODEL.world, Objective.of(TASK), guide, threads=1)

    def evaluate(self, batch, rows, gradients, propose):
        self.steps += len(rows) * batch.plans[0].size * (1 + gradients)
        super().evaluate(batch, rows, gradients, propose)


class Weighted(Counting):
    """Weights the steps' costs from `first` to `last`, as a sum of the costs of shorter plans."""

    def __init__(self, guide, first, last):
        super().__init__(guide)
        self._ends, self._plain = (first, last), Counting(None)

    def evaluate(self, batch, rows, gradients, propose):
        super().evaluate(batch, rows, gradients, propose)
        horizon = batch.plans.shape[1]
        weights = np.linspace(*self._ends, horizon)
        batch.costs[rows] *= weights[-1]
        batch.gradients[rows] *= weights[-1]
        for steps in range(1, horizon):
            short = Batch.zeros(self.objective, len(batch.states), steps, batch.costs.shape[1])
            short.states[:], short.plans[:] = batch.states, batch.plans[:, :steps]
            self._plain.evaluate(short, rows, gradients, False)
            share = weights[steps - 1] - weights[steps]
            batch.costs[rows] += share * short.costs[rows]
            batch.gradients[rows, :steps] += share * short.gradients[rows]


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
        self._sampler = PathIntegral(self.rollout, self.settings, TASK.rate, len(self._rows))

    def begin(self, rows):
        sampler = self._sampler
        sampler.batch.states[:] = self.batch.states
        sampler.best.plans[:] = np.roll(self.best.plans, 1, axis=1)  # it shifts them again
        sampler.decide()
        self.batch.plans[..., 0] = sampler.best.plans


class WhiteCrossEntropy(CrossEntropy):
    colour = 0.0


def controller(rollout, rows, kind=Gradient, **settings):
    optimizer = kind(rollout, Settings(**settings), TASK.rate, rows)

    def act(states):
        optimizer.batch.states[:] = states
        optimizer.decide()
        return optimizer.best.plans[:, 0].copy()

    act.optimizer = optimizer
    return act


def growing_horizon(rollout, rows):
    """A plan of the usual length, or twice that where the usual one ends away from the goal."""
    short = controller(rollout, rows)
    unused = copy.copy(rollout)
    long = controller(unused, rows, horizon=2 * short.optimizer.horizon)

    def act(states):
        unused.steps = 0
        near, far = short(states), long(states)
        batch, best = short.optimizer.batch, short.optimizer.best
        plans = zip(batch.states, batch.previous, best.plans, strict=True)
        ends = np.array([rollout.predict(*plan)[0][-1, 0] for plan in plans])
        away = np.cos(ends) < math.cos(0.2)
        rollout.steps += unused.steps * away.mean()
        return np.where(away[:, None], far, near)

    return act


def variants(guide, rows):
    """Each variant's name, its rollout, and its controller."""
    usual = guide.horizon if guide else round(TASK.rate)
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
        yield name, (rollout := Counting(guide)), controller(rollout, rows, **change)
    weightings = {"first steps weighted": (1.5, 0.5), "last steps weighted": (0.5, 1.5)}
    for name, ends in weightings.items():
        yield name, (rollout := Weighted(guide, *ends)), controller(rollout, rows)
    yield "a horizon that grows", (rollout := Counting(guide)), growing_horizon(rollout, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=300)
    rows = parser.parse_args().episodes
    states = pendulum.starts(range(FIRST_SEED, FIRST_SEED + rows))
    best, table = pendulum.optimum(states), {}
    for guide in (MODEL.guide, None):
        for name, rollout, act in variants(guide, rows):
            episodes = pendulum.play(act, states)
            table.setdefault(name, []).append(
                f"{episodes.regret(best):.2%} | {episodes.final_degrees.max():.2f}° | "
                f"{rollout.steps / rows / pendulum.STEPS:,.0f}"
            )
    print("| variant | regret | final angle | steps | regret, no guide | final angle | steps |")
    print("|---" * 7 + "|")
    for name, halves in table.items():
        print(f"| {name} | {' | '.join(halves)} |")


if __name__ == "__main__":
    main()
