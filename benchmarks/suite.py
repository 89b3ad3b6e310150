"""Learning from nothing, on the tasks that researchers compare by."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import learning, published
from benchmarks.timing import Row, duration
from benchmarks.trials import run_trials

SEEDS = range(13, 16)  # the defaults were chosen on others
EPISODES, LEAST_SHARE = 10, 0.7
# No default was chosen on these.
HELD_OUT = ("hopper-stand", "pendulum-swingup")
# Steps to learn for, and the return to reach.
MUJOCO = {"InvertedDoublePendulum-v5": (10_000, 9100), "Hopper-v5": (50_000, 2500)}
STEPS = dict.fromkeys([*published.BEST, *HELD_OUT], 50_000) | {n: s[0] for n, s in MUJOCO.items()}


def gymnasium_id(task: str) -> str:
    return f"shimmy:dm_control/{task}-v0" if task in (*published.BEST, *HELD_OUT) else task


def jobs(tasks: list[str]) -> dict[str, tuple]:
    return {
        f"{task} {seed}": (learning.trial, gymnasium_id(task), seed, {}, STEPS[task], EPISODES)
        for seed in SEEDS
        for task in tasks
    }


def suite(tasks: list[str] | None, plot: Path | None, path: Path | None) -> Iterator[Row]:
    tasks = tasks or list(STEPS)
    results = run_trials(jobs(tasks), path)
    runs = {task: [results[f"{task} {seed}"] for seed in SEEDS] for task in tasks}
    means = {task: np.mean([run["return"] for run in own]) for task, own in runs.items()}
    for task, own in runs.items():
        each = ", ".join(f"{run['return']:,.0f}" for run in own)
        seconds = max(run["seconds"] for run in own)
        measured = f"{means[task]:,.0f} ({each}) in {seconds:.0f} s"
        if task in HELD_OUT:
            best = max(curves[task][1] for curves in published.CURVES.values())
            yield Row(f"{task}, held out", f"none; published {best}", measured)
        elif task in MUJOCO:
            yield Row(task, f"{MUJOCO[task][1]:,}", measured, means[task] >= MUJOCO[task][1])
        else:
            best = published.BEST[task]
            yield Row(task, f"70% of {best}", measured, means[task] >= LEAST_SHARE * best)
    if published.BEST.keys() <= means.keys():
        ours, best = np.transpose([(means[task], best) for task, best in published.BEST.items()])
        words = f"{ours.mean():.0f}; the mean share is {(ours / best).mean():.0%}"
        yield Row("mean of the seven", f"{best.mean():.0f}", words, ours.mean() >= best.mean())
    every = [run for own in runs.values() for run in own]
    seconds, megabytes = (max(run[key] for run in every) for key in ("seconds", "megabytes"))
    words, met = f"{seconds:.0f} s, {megabytes:.0f} MB", seconds < 1200 and megabytes < 2000
    yield Row("longest run on one core, and most memory", "20 minutes on two, 2 GB", words, met)
    if own := runs.get("cheetah-run"):
        slowest, torch = (max(run[key] for run in own) for key in ("decision", "torch"))
        words = f"{duration(slowest)}, with{'out' * (not torch)} torch"
        yield Row(
            "a decision for cheetah-run", "2 ms, no torch", words, slowest < 2e-3 and not torch
        )
    if plot:
        draw(plot, runs)


def draw(path: Path, runs: dict[str, list[dict]]) -> None:
    from matplotlib.figure import Figure

    columns = min(4, len(runs))
    rows = -(-len(runs) // columns)
    figure = Figure((3 * columns, 2.6 * rows + 0.4), layout="constrained")
    for k, (task, own) in enumerate(runs.items()):
        axes, grid = figure.add_subplot(rows, columns, k + 1), np.linspace(0, STEPS[task], 21)[1:]
        curves = [learning.smoothed(run["curve"], grid) for run in own]
        axes.fill_between(grid / 1000, np.min(curves, 0), np.max(curves, 0), alpha=0.25, lw=0)
        axes.plot(grid / 1000, np.mean(curves, 0), label="Lookahead Planner, while learning")
        saved = np.mean([run["return"] for run in own])
        axes.plot(grid[-1] / 1000, saved, "C0*", markersize=11, label="its saved model")
        for (name, theirs), style in zip(published.CURVES.items(), ("C3o--", "C2s--"), strict=True):
            if task in theirs:
                steps = np.divide(published.STEPS, 1000)
                axes.plot(steps, theirs[task], style, markersize=4, label=f"{name}, as published")
        title = task + " (held out)" * (task in HELD_OUT)
        axes.set(title=title, xlabel="thousands of steps", ylabel="return")
        axes.grid(alpha=0.3)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=columns)
    figure.savefig(path, dpi=90)
