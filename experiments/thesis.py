"""Schimmelpfennig's thesis. It has one model; several are trained here, to show the spread."""

import math
from typing import NamedTuple

import numpy as np

from experiments import thesis_system as system
from experiments.sheet import spread
from experiments.thesis_system import WEIGHTINGS, observe, play
from experiments.variants import Controller, Descent, beginning
from lookahead_planner.model_file.file import load_model
from lookahead_planner.networks import features

# By plan length: the rollouts, then each strategy's mean and standard deviation.
PUBLISHED = {
    10: (60, {"none": (-577.5, 273.7), "first": (-573.8, 212.2), "last": (-686.7, 162.2),
              "random": (-619.8, 156.5)}),
    25: (25, {"none": (-644.8, 83.9), "first": (-614.0, 79.7), "last": (-643.7, 64.3),
              "random": (-590.3, 150.2)}),
}  # fmt: skip
HELD = {"none": "-22 to 20", "first": "-22 to 20", "last": "-18 to 16"}
AHEAD, DRIFT_STEPS = (1, 10, 20, 50, 100), 100


class Size(NamedTuple):
    models: int
    rollouts: int
    iterations: int
    episodes: int


def run(sheet, quick, seed):
    size = Size(1, 400, 2, 3) if quick else Size(5, system.ROLLOUTS, 100, 500)
    seeds = range(seed, seed + size.models)
    fits = [system.fit(system.collect(s, size.rollouts), s) for s in seeds]
    worlds, errors = zip(*fits, strict=True)
    drift(sheet, worlds, errors, size)
    conflict(sheet, worlds, size)
    no_return(sheet)
    balance(sheet, worlds, size)
    swing_up(sheet, worlds, size)


def drift(sheet, worlds, errors, size):
    """Figures 4.6 and 4.7."""
    true = play(system.at_random(99), range(size.episodes), DRIFT_STEPS)
    seen, ours = observe(true.states), load_model(system.TASK.model, system.TASK).dynamics.network

    def unrolled(world, state, inputs):
        path = [state]
        for torques in true.torques:
            path.append(path[-1] + world(np.column_stack([inputs(path[-1]), torques])))
        return np.array(path)

    paths = [unrolled(world, seen[0], lambda x: x) for world in worlds]
    paths.append(observe(unrolled(ours, true.states[0], lambda x: features(x, system.TASK.wraps))))
    *theirs, own = (np.sqrt(np.square(path - seen).mean(2)) for path in paths)
    sheet.table(
        "Mean RMSE of the predicted observation, by steps ahead (figure 4.7)",
        ["model", *map(str, AHEAD)],
        [
            ["4-30-3", *(spread([misses[n].mean() for misses in theirs], ".2g") for n in AHEAD)],
            ["the product's", *(f"{own[n].mean():.2g}" for n in AHEAD)],
        ],
    )
    with sheet.figure("drift", 1, 3) as (training, growth, example):
        training.semilogy(errors[0], lw=0.3)
        training.set(title="Training (figure 4.6)", xlabel="rollouts", ylabel="RMSE")
        for k, misses in enumerate(theirs):
            growth.semilogy(misses[1:].mean(1), "C0", label=None if k else "4-30-3, each model")
        growth.semilogy(own[1:].mean(1), "C2", label="the product's")
        growth.set(title="Drift (4.7b)", xlabel="steps ahead", ylabel="mean RMSE")
        for i, name in enumerate(("cosine", "sine", "velocity")):
            example.plot(seen[:51, 0, i], f"C{i}", label=name)
            example.plot(paths[0][:51, 0, i], f"C{i}--")
        example.set(title="True, and predicted in dashes (4.7c)", xlabel="steps ahead")


def conflict(sheet, worlds, size):
    """Figures 4.8 and 4.9: one plan of 25 steps, from an angle of 2 and a velocity of 4."""

    def descend(world, rate):
        """At each iteration: the cost, and the first action's gradient from each step's cost."""
        rollout, rows, costs, pulls = system.rollout_of(world), np.zeros(1, int), [], []
        optimizer = Controller(rollout, 1, Descent, horizon=25, step_size=rate).optimizer
        optimizer.batch.states[:] = observe(np.array([2.0, 4.0]))
        for _ in range(5 * size.iterations):
            parts = [beginning(rollout, optimizer.batch, rows, steps) for steps in range(1, 26)]
            pulls.append(np.diff([part.gradients[0, 0, 0, 0] for part in parts], prepend=0))
            costs.append(parts[-1].costs[0, 0])
            optimizer.batch.plans[:] -= rate * parts[-1].gradients
        return np.array(costs), np.array(pulls), np.abs(optimizer.batch.plans).max()

    rates = (0.01, 0.05, 0.1, 0.5)
    runs = {rate: [descend(world, rate) for world in worlds] for rate in rates}
    rows = []
    for rate, results in runs.items():
        costs, pulls, largest = map(np.array, zip(*results, strict=True))
        early, late = pulls[:, :, :5].sum(2), pulls[:, :, 5:].sum(2)
        opposed, net = (early * late < 0).mean(1), np.abs(pulls.sum(2)) / np.abs(pulls).sum(2)
        figures = spread(costs[:, -1]), spread(opposed, ".0%"), spread(1 - net.mean(1), ".0%")
        rows.append([rate, *figures, spread(largest)])
    header = ["rate", "last cost", "steps 1 to 5 oppose the rest", "gradient that cancels"]
    sheet.table("Gradient conflict (figures 4.8 and 4.9)", [*header, "largest torque"], rows)
    with sheet.figure("conflict", 2, 2) as (each, boxes, total, energy):
        pulls = runs[0.1][0][1]
        for step, pull in enumerate(pulls.T):
            each.plot(pull, color=str(0.85 * (1 - step / 24)), lw=0.6)
        each.set(title="From each step, later darker (4.8a)", xlabel="iteration", ylabel="gradient")
        boxes.boxplot(pulls, showfliers=False, manage_ticks=False)
        boxes.set(title="The same by step (4.8b)", xlabel="step of the plan")
        for rate, ((costs, pulls, _), *_) in runs.items():
            total.plot(pulls.sum(1), lw=0.6, label=f"rate {rate}")
            energy.plot(costs, lw=1)
        total.set(title="From all steps (4.9a)", xlabel="iteration", ylabel="gradient")
        energy.set(title="Cost of the plan (4.9b)", xlabel="iteration")


def no_return(sheet):
    """Figure 4.10: one step of full torque towards the top, from rest."""
    degrees = np.arange(180)
    starts = np.column_stack([np.radians(degrees), 0 * degrees])
    gained = degrees - np.degrees(play(lambda s: -2 + 0 * s[:, :1], starts, 1).states[1, :, 0])
    first = int((gained < 0).argmax())
    sheet.table(
        "The point of no return (figure 4.10)",
        ["", "first angle that falls", "its change in degrees"],
        [["published", 24, -0.014474], ["here", first, f"{gained[first]:.6f}"]],
    )
    with sheet.figure("no_return", 1, 1) as (axes,):
        axes.plot(degrees, gained)
        axes.set(xlabel="degrees from upright", ylabel="degrees gained in one step")


def balance(sheet, worlds, size):
    """Figure 5.1. Held is within 23 degrees over the last 20 of 50 steps, and never past 30."""
    degrees = np.arange(-30, 31, 2)
    starts = np.column_stack([np.radians(degrees), 0 * degrees])
    settings = {"horizon": 10, "step_size": 0.5, "iterations": size.iterations}
    results = {
        name: [
            play(
                system.planner(system.rollout_of(world, name), len(starts), **settings), starts, 50
            )
            for world in worlds
        ]
        for name in WEIGHTINGS
    } | {"the product": [play(system.product(), starts, 50)]}
    rows = []
    for name, runs in results.items():
        held = [run.stays_within(23) & run.stays_within(30.1, 50) for run in runs]
        spans = [f"{degrees[h][0]} to {degrees[h][-1]}" if h.any() else "none" for h in held]
        pairs = zip(runs, held, strict=True)
        rests = [np.degrees(run.states[-1, h, 0]).mean() for run, h in pairs if h.any()]
        torques = [np.abs(run.torques[0]).max() for run in runs]
        rest = spread(rests, ".1f") if rests else ""
        rows.append(
            [name, HELD.get(name.split(",")[0], ""), "; ".join(spans), rest, spread(torques)]
        )
    header = ["weighting", "published", "held from, in degrees, by each model", "rests at"]
    sheet.table("Balancing (figure 5.1)", [*header, "largest first torque"], rows)
    with sheet.figure("balance", 2, 3, sharey=True) as panels:
        for axes, (name, (run, *_)) in zip(panels, results.items(), strict=True):
            axes.plot(np.degrees(np.unwrap(run.states[..., 0], axis=0)), lw=0.8)
            axes.set(title=name, xlabel="step", ylabel="degrees", ylim=(-45, 45))


def swing_up(sheet, worlds, size):
    """Tables 5.1 and 5.2, figures 5.2 and 5.3. Each model has starts of its own."""
    with sheet.figure("swing_up", 1, 2, sharey=True) as panels:
        for axes, (horizon, (count, published)) in zip(panels, PUBLISHED.items(), strict=True):
            rows, episodes = [], min(count, size.episodes)
            settings = {"horizon": horizon, "step_size": 0.1, "iterations": size.iterations}
            for name in (*WEIGHTINGS, "random", "the product"):
                runs = []
                for k, world in enumerate(worlds):
                    if name in WEIGHTINGS:
                        act = system.planner(system.rollout_of(world, name), episodes, **settings)
                    else:
                        act = system.at_random(k) if name == "random" else system.product()
                    runs.append(play(act, range(k * episodes, (k + 1) * episodes), 100))
                rows.append([name, *_compared(runs, count, *published.get(name.split(",")[0], ()))])
                axes.plot(np.hstack([run.rewards for run in runs]).mean(1), label=name)
            axes.set(title=f"Plans of {horizon} steps", xlabel="step", ylabel="mean reward")
            header = ["strategy", "published", "here", "each model's mean", "apart", "swung up"]
            sheet.table(f"Return over 100 steps, with plans of {horizon} steps", header, rows)


def _compared(runs, count, mean=None, deviation=None):
    """Means with their standard deviations, and how many standard errors lie between the two."""
    returns = np.array([run.returns for run in runs])
    up = sum(run.stays_within(23).sum() for run in runs)
    theirs = apart = ""
    if mean:
        error = math.sqrt(deviation**2 / count + returns.var(ddof=1) / returns.size)
        theirs, apart = f"{mean:.0f} ± {deviation:.0f}", f"{(returns.mean() - mean) / error:+.1f}"
    ours = f"{returns.mean():.0f} ± {returns.std(ddof=1):.0f}"
    means = f"{returns.mean(1).min():.0f} to {returns.mean(1).max():.0f}"
    return theirs, ours, means, apart, f"{up} of {returns.size}"
