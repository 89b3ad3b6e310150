"""Swing-up: regret against time a decision, for us and for pytorch_mppi on the same model."""

import itertools
import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import pendulum
from benchmarks.peer import PeerSettings, peer, terminal_value
from benchmarks.search import search
from benchmarks.timing import Row, Timed
from lookahead_planner import Planner
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

SEEDS = range(100)
TUNING_SEEDS = range(1000, 1100)
UNSEEN_SEEDS = range(5000, 6000)
# What `tune` finds, without and with our value network. `torch.compile` only slows the peer down.
PEER_SETTINGS = {
    False: PeerSettings(1000, 18, 2.0, 0.32),
    True: PeerSettings(1000, 3, 64.0, 0.032),
}
PEER_SAMPLES = (100, 300, 1000)

OPTIMIZERS = ("gradient", "mppi", "cem", "ilqr")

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
    planner = Planner(task, MODEL if guided else replace(MODEL, guidance=None))
    planner.deadline = math.inf
    return planner


def rival(settings: PeerSettings, valued: bool) -> tuple[Callable, Callable]:
    return peer(MODEL.dynamics.network, settings, terminal_value(MODEL, TASK) if valued else None)


def control(plot: Path | None = None, optimum: Path | None = None) -> Iterator[Row]:
    states = pendulum.starts(SEEDS)
    table = optimum and json.loads(optimum.read_text())
    best = np.array([table[str(s)] for s in SEEDS]) if table else pendulum.optimum(states)

    mine = {}
    for guided, name in itertools.product((True, False), OPTIMIZERS):
        if guided and name == "ilqr":  # which uses no value or policy
            continue
        planner = ours(guided, optimizer=name)
        label = name if guided else f"{name}, world model only"
        mine[label] = swing(label, planner.act, planner.reset, states, best)
    theirs = {
        valued: [
            swing(f"{n} samples", *rival(settings._replace(samples=n), valued), states, best)
            for n in PEER_SAMPLES
        ]
        for valued, settings in PEER_SETTINGS.items()
    }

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
    bare = mine["ilqr, world model only"]
    pairs = [
        ("`Planner.act` against pytorch_mppi at its best regret", default, False, 20),
        ("the same, the peer with our value network", default, True, None),
        ("the same, neither with a value or a policy", bare, False, None),
    ]
    for what, point, valued, times in pairs:
        other = min(theirs[valued], key=lambda point: point.regret)
        ahead = times and other.timed.median >= times * point.timed.median
        yield Row(
            what,
            f"{times} times faster" if times else "",
            f"{other.timed.times(point.timed)}: {point.timed} at {point.regret:.2%} against "
            f"{other.timed} at {other.regret:.2%} ({other.label})",
            ahead and point.regret <= other.regret,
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


def draw(path: Path, mine: list[Point], theirs: dict[bool, list[Point]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", title="Pendulum swing-up, seeds 0 to 99, one thread")
    groups = [
        ("Lookahead Planner", mine[:3], "o", "tab:blue"),
        ("Lookahead Planner, world model only", mine[3:], "s", "tab:cyan"),
        ("pytorch_mppi (number of samples)", theirs[False], "^", "tab:red"),
        ("pytorch_mppi with our value network", theirs[True], "v", "tab:orange"),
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
    """Search the peer's settings, on seeds that the table does not report."""
    states = dict(zip(TUNING_SEEDS, pendulum.starts(TUNING_SEEDS), strict=True))
    least = -pendulum.optimum(np.array(list(states.values()))).mean()
    for valued, start in PEER_SETTINGS.items():

        def cost(settings, seed, valued=valued):
            torch.manual_seed(seed)
            return -pendulum.play_each(*rival(settings, valued), states[seed][None]).returns[0]

        settings, mean = search(cost, start, TUNING_SEEDS, max(PEER_SAMPLES))
        what = "pytorch_mppi with our value network" if valued else "pytorch_mppi"
        yield Row(f"{what} on `swingup`", "", f"{settings}: regret {mean / least - 1:.2%}")
