"""The robots that are learned from bags, under us and under pytorch_mppi on the same model."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from benchmarks.peer import task_peer
from benchmarks.timing import Row, Timed
from lookahead_planner import Planner
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

SEEDS, TUNING_SEEDS = range(50), range(1000, 1006)
# What `tune` finds: samples, horizon, noise in half command ranges, temperature.
PEER_SETTINGS = {
    "cartpole": (1000, 20, 1.0, 0.1),
    "two_link": (3000, 15, 0.25, 0.1),
    "arm": (3000, 10, 1.0, 1.0),
}
CHOICES = [
    (300, 1000, 3000),
    (3, 5, 10, 15, 20, 30),
    (0.06, 0.12, 0.25, 0.5, 1.0),
    (0.01, 0.1, 1.0, 10.0),
]
LATE_PENDULUM = {
    "rate": 20,
    "simulation": {
        "urdf": "package://pendulum_sim/pendulum.urdf",
        "delay": 0.1,
        "position_noise": 0.005,
        "velocity_noise": 0.05,
    },
    "joints": {
        "hinge": {
            "continuous": True,
            "command": [-2, 2],
            "start": {"position": [-3.14, 3.14], "velocity": [-1, 1]},
        }
    },
}


@dataclass
class Result:
    episodes: list[dict]
    timed: Timed

    @property
    def cost(self) -> float:
        return -float(np.mean([episode["return"] for episode in self.episodes]))

    @property
    def good(self) -> int:
        return sum(episode["success"] and episode["inside_limits"] for episode in self.episodes)

    def __str__(self) -> str:
        crossed = sum(not episode["inside_limits"] for episode in self.episodes)
        worst = max(episode["final_error"] for episode in self.episodes)
        return (
            f"{self.good} of {len(self.episodes)}, {crossed} crossed a limit, ends within "
            f"{worst:.2g}, cost {self.cost:.1f}, {self.timed}"
        )


def play(task: RobotTask, seeds: range, begin: Callable) -> Result:
    """begin: given an episode's goal, or None, returns the function from a state to an action."""
    simulator, episodes, timed = make_simulator(task), [], Timed(lambda act, state: act(state))
    for seed in seeds:
        torch.manual_seed(seed)
        episode = start_episode(simulator, task, seed)
        act = begin(episode.goal)
        while not episode.over:
            episode.step(timed(act, episode.state))
        episodes.append(episode.summary())
    simulator.close()
    return Result(episodes, timed)


def ours(task: RobotTask, planner: Planner) -> Result:
    def begin(goal):
        planner.reset()
        if goal is not None:
            planner.set_goal(goal)
        return planner.act

    planner.deadline = math.inf
    return play(task, SEEDS, begin)


def theirs(name: str, settings: tuple, seeds: range) -> Result:
    task, world = load_task(name), Planner.load(name).model.world

    def begin(goal):
        return task_peer(world, task if goal is None else task.with_goal(goal), *settings)

    result = play(task, seeds, begin)
    print(f"{name} {settings}: {result}", file=sys.stderr)
    return result


def robots() -> Iterator[Row]:
    for name, settings in PEER_SETTINGS.items():
        mine = ours(load_task(name), Planner.load(name, threads=1))
        rival = theirs(name, settings, SEEDS)
        ratio = rival.timed.median / mine.timed.median
        yield Row(f"`{name}`", "50 of 50", str(mine), mine.good == len(SEEDS))
        yield Row(
            f"`{name}` under pytorch_mppi",
            "dearer, and 5 times as slow",
            f"{rival}: {ratio:.0f} times",
            mine.cost < rival.cost and ratio >= 5,
        )


def delay() -> Iterator[Row]:
    task = load_task(LATE_PENDULUM)
    recording = explore_and_load(make_simulator(task), task, 0)
    model = train_on_recordings(task, [recording]).model
    result = ours(task, Planner(task, model))
    found = f"{result}; delay found: {model.delay * 1000:.0f} ms"
    yield Row("pendulum, 100 ms of delay and noise", "50 of 50", found, result.good == len(SEEDS))


def tune() -> Iterator[Row]:
    """Search the peer's settings one at a time, twice over, on seeds that are not reported."""
    for name, settings in PEER_SETTINGS.items():
        cost = cache(lambda settings, name=name: theirs(name, settings, TUNING_SEEDS).cost)
        for place in (1, 2, 3, 1, 2, 0):
            options = [(*settings[:place], x, *settings[place + 1 :]) for x in CHOICES[place]]
            settings = min(options, key=cost)
        yield Row(f"pytorch_mppi on `{name}` at {settings}", "", f"cost {cost(settings):.1f}")
