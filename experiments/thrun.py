"""Look-ahead planning as Thrun, Möller and Linden had it, on the rolling ball.

The model's last unit is the reward. A plan's cost is the thesis's equation 3.1, with weights of 1
and a desired reward of 0: half the sum of that unit's squares.
"""

import numpy as np
import torch

from experiments.sheet import spread
from experiments.variants import Controller, Descent, unjointed
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.learning.transitions import FIRST_SEED
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.torch_backend import TorchRollout
from lookahead_planner.tasks.environments import make_environment
from lookahead_planner.tasks.file import load_task

TASK = load_task("RollingBall-v0")
SIZE, ACTIONS, EPISODE = 9, 2, 60
HORIZON, RATE, ITERATIONS = 10, 2.0, (1, 3, 10)


def reinforcement(world):
    """What a rollout is built from."""
    return unjointed(world, TASK.motors, SIZE, lambda step: 0.5**0.5 * step.state[-1])


class ForwardRollout(KernelRollout):
    """Carries each unit's derivative by every action forward through the chain of models."""

    def __init__(self, world):
        super().__init__(*reinforcement(world), threads=1)

    def evaluate(self, batch, rows, gradients, propose):
        super().evaluate(batch, rows, False, propose)  # for the costs and the limits
        for row in rows:
            state, plan = batch.states[row].astype(float), batch.plans[row, ..., 0]
            slopes, gradient = np.zeros((SIZE, plan.size)), np.zeros(plan.size)
            for t, action in enumerate(plan):
                change, jacobian = self.dynamics.linearise(state, action)
                state, slopes = state + change, slopes + jacobian[:, :SIZE] @ slopes
                slopes[:, ACTIONS * t : ACTIONS * (t + 1)] = jacobian[:, SIZE:]
                gradient += state[-1] * slopes[-1]
            batch.gradients[row, ..., 0] = gradient.reshape(plan.shape)


def experienced(world, experience):
    """An optimiser whose plans start as the experience network's, where the last has run out."""

    class Experienced(Descent):
        fresh = True

        def begin(self, rows, first):
            super().begin(rows, first)
            states, plans = self.batch.states.astype(float), self.batch.plans[..., 0]
            for t in range(self.horizon):
                if self.fresh or t + 1 == self.horizon:
                    plans[:, t] = experience(states).clip(-1, 1)
                states = states + world(np.hstack([states, plans[:, t].clip(-1, 1)]))
            self.fresh = False

    return Experienced


def play(act, seeds):
    """Episodes side by side: their states, actions and next states, and the share of catches."""
    envs = [make_environment(TASK.environment) for _ in seeds]
    seen = np.array([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
    states = np.column_stack([seen, -np.hypot(seen[:, 4], seen[:, 5])])
    going, steps = np.ones(len(envs), bool), []
    for _ in range(EPISODE):
        actions = np.clip(act(states), -1, 1)
        for k in np.flatnonzero(going):
            before = states[k].copy()
            states[k, :-1], states[k, -1], caught, _, _ = envs[k].step(actions[k])
            steps.append((before, actions[k], states[k].copy()))
            going[k] = not caught
    return *map(np.array, zip(*steps, strict=True)), 1 - going.mean()


def fit(inputs, outputs, updates):
    x, y = (torch.tensor(part, dtype=torch.float32) for part in (inputs, outputs))
    network = Normalised(x, [64], y)
    step = descent(network)
    for update, picked in enumerate(torch.randint(len(x), (updates, 128))):
        errors = (network(x[picked]) - y[picked]) / network.output_scale
        step(errors.square().mean(), 0.02 * cosine(update / updates))
    return network.export()


def gradient_gaps(world, states, rng):
    """The forward gradient's largest difference from two backward ones, over its own size."""
    found, plans = [], rng.uniform(-1, 1, (len(states), HORIZON, ACTIONS, 1))
    for rollout in (
        ForwardRollout(world),
        KernelRollout(*reinforcement(world)),
        TorchRollout(*reinforcement(world)),
    ):
        batch = Batch.of(rollout, len(states), HORIZON, 1)
        batch.states[:], batch.plans[:] = states, plans
        rollout.evaluate(batch, np.arange(len(states)), True, False)
        found.append(batch.gradients)
    return [np.abs(found[0] - other).max() / np.abs(found[0]).max() for other in found[1:]]


def trial(seed, quick):
    """The share of balls that each controller catches, and the `gradient_gaps`."""
    torch.manual_seed(seed)
    rng, (episodes, updates) = np.random.default_rng(seed), (5, 200) if quick else (100, 4000)
    first = FIRST_SEED + 1000 * seed

    def at_random(states):
        return rng.uniform(-1, 1, (len(states), ACTIONS))

    def planner(rollout, kind, iterations):
        settings = {"horizon": HORIZON, "step_size": RATE, "iterations": iterations}
        return Controller(rollout, episodes, kind, **settings)

    # The model learns from random play, and then from its own plans as well.
    data, act = [], at_random
    for start in (first, first + episodes):
        data.append(play(act, range(start, start + episodes))[:3])
        states, actions, after = map(np.vstack, zip(*data, strict=True))
        world = fit(np.hstack([states, actions]), after - states, updates)
        kernel = KernelRollout(*reinforcement(world), threads=1)
        act = planner(kernel, Descent, max(ITERATIONS))
    visited, planned, _, _ = play(act, range(first + 2 * episodes, first + 3 * episodes))
    experience = fit(visited, planned, updates)
    controllers = {"random": at_random, "the experience network alone": experience}
    for name, kind in (("zeros", Descent), ("experience", experienced(world, experience))):
        controllers |= {
            f"plans from {name}, iterations: {n}": planner(kernel, kind, n) for n in ITERATIONS
        }
    controllers["the same by the forward gradient"] = planner(
        ForwardRollout(world), experienced(world, experience), max(ITERATIONS)
    )
    caught = {name: play(act, range(episodes))[3] for name, act in controllers.items()}
    return caught, gradient_gaps(world, rng.permutation(states)[:episodes], rng)


def run(sheet, quick, seed):
    trials = [trial(number, quick) for number in range(seed, seed + (1 if quick else 3))]
    shares = {name: [caught[name] for caught, _ in trials] for name in trials[0][0]}
    gaps = np.max([gaps for _, gaps in trials], 0)
    sheet.table(
        "The forward gradient against backpropagation",
        ["backpropagation by", "largest difference, over the gradient's size"],
        zip(("the kernel", "torch"), (f"{gap:.1e}" for gap in gaps), strict=True),
    )
    rows = [[name, spread(share, ".0%")] for name, share in shares.items()]
    sheet.table("Balls caught", ["controller", "caught"], rows)
    with sheet.figure("thrun", 1, 1) as (axes,):
        for name in ("zeros", "experience"):
            medians = [np.median(shares[f"plans from {name}, iterations: {n}"]) for n in ITERATIONS]
            axes.plot(ITERATIONS, medians, "o-", label=f"plans from {name}")
        axes.set(xlabel="iterations for a decision", ylabel="share of balls caught", ylim=(0, 1.05))
