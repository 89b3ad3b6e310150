"""What it costs to change the planner's job at every step, or to add a term of one's own."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from benchmarks.runs import goal_of
from benchmarks.timing import Row, Timed
from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator

TASKS, SEEDS = ("arm", "two_link"), range(20)
# Goals sway by this many radians, and weights by this share, once in this many seconds.
SWAY, SWAY_SECONDS = 0.1, 4.0
# A new reference has this many points, a period apart.
POINTS = 20

# Given the planner, the episode's goal and the time: a call to make, and its arguments.
Change = Callable[[Planner, np.ndarray, float], tuple]


def _sway(time):
    return SWAY * np.sin(math.tau * time / SWAY_SECONDS)


def _nothing(planner, goal, time):
    return (lambda: None,)


def _goal(planner, goal, time):
    return planner.set_goal, goal + _sway(time)


def _reference(planner, goal, time):
    times = np.arange(POINTS) / planner.task.rate
    return planner.follow, times, goal + _sway(time + times)[:, None]


def _weight(planner, goal, time):
    return planner.set_weights, {f"{next(iter(planner.task.joints))}.position": 1 + _sway(time)}


def _load(name: str, **parts) -> Planner:
    return Planner.load(name, threads=1, deadline=math.inf, **parts)


def _race(*sides: tuple[Planner, Change]) -> tuple[list[Timed], np.ndarray]:
    """Each side's time for a change and a decision, and its mean cost, over the same episodes."""

    def decide(planner, state, call, *arguments):
        call(*arguments)
        return planner.act(state)

    task, timed, costs = sides[0][0].task, [Timed(decide) for _ in sides], np.zeros(len(sides))
    with closing(make_simulator(task)) as simulator:
        for seed in SEEDS:
            for k, (planner, change) in enumerate(sides):
                episode = start_episode(simulator, task, seed)
                planner.reset()
                planner.set_goal(goal := goal_of(task, episode.goal))
                while not episode.over:
                    call = change(planner, goal, episode.steps / task.rate)
                    episode.step(timed[k](planner, episode.state, *call))
                costs[k] -= episode.total / len(SEEDS)
    return timed, costs


def _row(what: str, timed: Timed, plain: Timed, most: float, more: str = "") -> Row:
    met = timed.median < most * plain.median and timed.mean < most * plain.mean
    measured = f"{timed.times(plain)}: {timed} against {plain}{more}"
    return Row(what, f"under {most} times", measured, met)


def changes() -> Iterator[Row]:
    kinds = {"goal": _goal, "reference": _reference, "weight": _weight}
    for name in TASKS:
        (plain, *others), _ = _race(*((_load(name), c) for c in (_nothing, *kinds.values())))
        for kind, timed in zip(kinds, others, strict=True):
            yield _row(f"`{name}`, a new {kind} at every step", timed, plain, 1.3)


def first_joint(step):
    return step.position[0] - step.reference.position[0]


def own_term() -> Iterator[Row]:
    """The first joint's position counts once more: by its weight, or by a user's term."""
    for name in TASKS:
        built_in, own = _load(name), _load(name, terms=[first_joint])
        key = f"{next(iter(own.task.joints))}.position"
        built_in.set_weights({key: built_in.weights[key] + 1})
        (plain, timed), costs = _race((built_in, _nothing), (own, _nothing))
        more = f"; episodes cost {costs[1]:.2f} against {costs[0]:.2f}"
        yield _row(f"`{name}`, a user's term against the same built in", timed, plain, 1.5, more)
