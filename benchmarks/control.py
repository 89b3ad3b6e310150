"""Swing-up: regret against time a decision, for us and for pytorch_mppi on the same model."""

import itertools
import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks import pendulum
from benchmarks.peer import peer
from benchmarks.timing import Row, Timed, duration
from lookahead_planner import Planner
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

SEEDS = range(100)
TUNING_SEEDS = range(1000, 1100)
UNSEEN_SEEDS = range(5000, 6000)
# Horizon, noise variance and temperature that `tune` finds. `torch.compile` only slows it down.
PEER_SETTINGS = (18, 25, 0.1)
PEER_SAMPLES = (100, 300, 1000)

TASK = load_task("swingup")
MODEL = load_model(TASK.model, TASK)


@dataclass
class Point:
    label: str
    regret: float
    timed: Timed
    episodes: pendulum.Episodes


def swing(label, act, reset, states, best) -> Point:
    torch.manual_seed(0)
    act(states[0])
    timed = Timed(act)
    episodes = pendulum.play_each(timed, reset, states)
    point = Point(label, episodes.regret(best), timed, episodes)
    print(f"{label}: regret {point.regret:.2%}, {timed}", file=sys.stderr)
    return point


def ours(guided: bool = True, **settings) -> Planner:
    task = Planner.load("swingup", threads=1, **settings).task
    planner = Planner(task, MODEL if guided else replace(MODEL, guide=None))
    planner.deadline = math.inf
    return planner


def control(plot: Path | None = None, optimum: Path | None = None) -> Iterator[Row]:
    states = pendulum.starts(SEEDS)
    table = optimum and json.loads(optimum.read_text())
    best = np.array([table[str(s)] for s in SEEDS]) if table else pendulum.optimum(states)

    mine = {}
    for guided, name in itertools.product((True, False), ("gradient", "mppi", "cem")):
        planner = ours(guided, optimizer=name)
        label = name if guided else f"{name}, world model only"
        mine[label] = swing(label, planner.act, planner.reset, states, best)
    theirs = [
        swing(f"{samples} samples", *peer(MODEL.world, samples, *PEER_SETTINGS), states, best)
        for samples in PEER_SAMPLES
    ]
    rival = min(theirs, key=lambda point: point.regret)
    regret = rival.regret

    default, episodes = mine["gradient"], mine["gradient"].episodes
    yield Row(
        "swing-up regret, seeds 0 to 99",
        "1% or less",
        f"{default.regret:.2%}",
        default.regret <= 0.01,
    )
    unseen = pendulum.starts(UNSEEN_SEEDS)
    wider = pendulum.play(ours().act, unseen).regret(pendulum.optimum(unseen))
    yield Row("the same, seeds 5000 to 5999", "1% or less", f"{wider:.2%}", wider <= 0.01)
    angle, chatter = episodes.final_degrees.max(), episodes.chatter.max()
    yield Row(
        "last 20 steps, worst seed",
        "under 0.5°, no chatter",
        f"{angle:.3f}°; torque changes by {chatter:.0e} N m a step at most",
        angle < 0.5 and chatter < 0.01,
    )
    ratio = rival.timed.median / default.timed.median
    yield Row(
        "`Planner.act` against pytorch_mppi at its best regret",
        "20 times faster",
        f"{ratio:.0f} times: {default.timed} against {rival.timed} at {regret:.1%} ({rival.label})",
        ratio >= 20 and default.regret <= regret,
    )
    means = [float(np.mean(point.timed.seconds)) for point in (default, rival)]
    yield Row(
        "the same by the mean",
        "",
        f"{means[1] / means[0]:.0f} times: {duration(means[0])} against {duration(means[1])}",
    )
    for label, point in list(mine.items())[1:]:
        worst = point.episodes.final_degrees.max()
        yield Row(
            f"our {label}",
            "",
            f"regret {point.regret:.2%}, {point.timed}, ends within {worst:.2f}°",
        )
    if plot:
        draw(plot, list(mine.values()), theirs)


def draw(path: Path, mine: list[Point], theirs: list[Point]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", title="Pendulum swing-up, seeds 0 to 99, one thread")
    groups = [
        ("Lookahead Planner", mine[:3], "o", "tab:blue"),
        ("Lookahead Planner, world model only", mine[3:], "s", "tab:cyan"),
        ("pytorch_mppi (number of samples)", theirs, "^", "tab:red"),
    ]
    for number, (name, points, marker, colour) in enumerate(groups):
        x, y = [p.timed.median * 1e6 for p in points], [p.regret * 100 for p in points]
        axes.scatter(x, y, marker=marker, color=colour, label=name, zorder=2)
        for k, point in enumerate(points):
            word = point.label.replace(",", " ").split()[0]
            offset = (0, -14 if number == 1 and k == 2 else 7)
            axes.annotate(word, (x[k], y[k]), offset, textcoords="offset points", ha="center")
    axes.set(xlabel="median time for a decision (µs)", ylabel="regret (%)")
    axes.margins(0.1, 0.15)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


def tune() -> Iterator[Row]:
    """Search the peer's settings one at a time, on seeds that the table does not report."""
    states = pendulum.starts(TUNING_SEEDS)
    best, settings = pendulum.optimum(states), (18, 10, 0.1)

    @cache
    def regret(settings):
        act, reset = peer(MODEL.world, max(PEER_SAMPLES), *settings)
        return swing(str(settings), act, reset, states, best).regret

    for place, values in enumerate([(15, 18, 21, 24), (4, 10, 25), (0.01, 0.1, 1.0)]):
        options = [(*settings[:place], value, *settings[place + 1 :]) for value in values]
        settings = min(options, key=regret)
    yield Row(f"pytorch_mppi at {settings}", "", f"regret {regret(settings):.2%}")
