"""From the thesis's planner to ours. Each row keeps the changes of those above it."""

import numpy as np
import torch

from experiments import thesis_system as system
from experiments.sheet import spread
from experiments.thesis_system import TASK, play
from experiments.variants import Controller
from lookahead_planner.costs.objective import Objective
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.learning.train import add_guidance, plain_model
from lookahead_planner.learning.transitions import collect
from lookahead_planner.learning.world import fit_world
from lookahead_planner.model_file.file import load_model
from lookahead_planner.optimizers import Gradient
from lookahead_planner.progress import quietly
from lookahead_planner.rollout.modules import StateSpace
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.settings import Training
from pendulum_sim import GymPendulum

HORIZONS = (5, 10, 15, 20, 25, 40)
UNGUIDED, GUIDED = "multi-step loss", "value and policy networks"


def stages(seed, rows, quick):
    """Each stage's name, and a function from a plan's length, or None for its own, to a planner."""
    data = system.collect(seed, 200 if quick else system.ROLLOUTS)
    world, iterations = system.fit(data, seed)[0], 2 if quick else 100

    def theirs(limited=True, sine=0, **settings):
        rollout = system.rollout_of(world, limited=limited, sine=sine)
        return lambda n: system.planner(rollout, rows, horizon=n or 25, **settings)

    def ours(network, guidance=None):
        rollout = KernelRollout(
            NetworkDynamics(network, TASK.wraps), Objective(TASK), guidance, threads=1
        )
        return lambda n: Controller(rollout, rows, horizon=n or (None if guidance else 25))

    yield "the thesis's planner", theirs(False, step_size=0.1, iterations=iterations)
    yield "action limits", theirs(step_size=0.1, iterations=iterations)
    yield "Adam", theirs(kind=Gradient, samples=1, iterations=iterations)
    yield "16 starts", theirs(kind=Gradient, iterations=iterations)
    yield "8 iterations, not 100", theirs(kind=Gradient)
    world = system.fit(data, seed, change=True)[0]
    yield "predicting the change of state", theirs(kind=Gradient)
    yield "the sine's square in the cost", theirs(sine=1, kind=Gradient)
    recipe = {}
    for name, change in {
        "the angle as state, and the true cost": {"angle": True},
        "normalisation": {"normalised": True},
        "SiLU, not ReLU": {"activation": "silu"},
    }.items():
        recipe |= change
        yield name, ours(system.fit(data, seed, **recipe)[0])

    torch.manual_seed(seed)
    training = Training(transitions=2000, updates=200) if quick else Training()
    task, space = TASK.model_copy(update={"training": training}), StateSpace(TASK.wraps)
    episodes = collect(GymPendulum(1 / task.rate), task, np.random.default_rng(seed), quietly)
    network = fit_world(episodes, space, training, quietly, unrolled=0)
    yield "our data, two layers and a longer fit", ours(network)
    network = fit_world(episodes, space, training, quietly)
    yield UNGUIDED, ours(network)
    if quick:  # no guidance can be fitted in seconds
        model = load_model(TASK.model, TASK)
    else:
        model = add_guidance(
            plain_model(network, episodes, episodes, task)[0], episodes, task, quietly
        )
    yield GUIDED, ours(model.dynamics.network, model.guidance)


def run(sheet, quick, seed):
    seeds, starts = range(seed, seed + (1 if quick else 3)), range(3 if quick else 100)
    results, sweeps = {}, {}
    for number in seeds:
        for k, (name, make) in enumerate(stages(number, len(starts), quick)):
            results.setdefault(name, []).append(play(make(None), starts, 200))
            if k == 0 or name in (UNGUIDED, GUIDED):
                returns = [play(make(n), starts, 200).returns.mean() for n in HORIZONS]
                sweeps.setdefault(name, []).append(returns)
    means = {name: [run.returns.mean() for run in runs] for name, runs in results.items()}
    held = {name: [run.stays_within(5).sum() for run in runs] for name, runs in results.items()}
    sheet.table(
        "One change at a time",
        ["change", "mean return", f"of {len(starts)}, end within 5 degrees"],
        [[name, spread(means[name], ".0f"), spread(held[name], ".0f")] for name in results],
    )
    labels = ["the thesis's planner", "ours with no value", "ours"]
    curves = dict(zip(labels, map(np.array, sweeps.values()), strict=True))
    sheet.table(
        "Median return by the plan's length",
        ["planner", *map(str, HORIZONS)],
        [[label, *(f"{x:.0f}" for x in np.median(curve, 0))] for label, curve in curves.items()],
    )
    with sheet.figure("ablation", 1, 2, room=4) as (steps, sweep):
        costs = -np.array(list(means.values()))
        steps.barh(list(means), np.median(costs, 1), color="C0", alpha=0.5)
        steps.plot(costs, range(len(means)), "k.")
        steps.invert_yaxis()
        steps.set(xlabel="cost of an episode; a dot for each model")
        for label, curve in curves.items():
            sweep.plot(HORIZONS, -np.median(curve, 0), "o-", label=label)
            sweep.fill_between(HORIZONS, -curve.max(0), -curve.min(0), alpha=0.2)
        sweep.set(xlabel="steps in a plan", ylabel="cost of an episode")
