"""The robots that are learned from bags, under us and under pytorch_mppi on the same model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.peer import PeerSettings, task_peer, terminal_value
from benchmarks.search import search
from benchmarks.timing import Row, Timed
from lookahead_planner import Planner
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.model_file.file import load_model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import Task

SEEDS, TUNING_SEEDS = range(50), range(1000, 1010)
MOST_SAMPLES = 3000
# What `tune` finds, by task and by whether the peer has our value network.
PEER_SETTINGS = {
    ("cartpole", False): PeerSettings(1000, 22, 1.0, 0.1),
    ("cartpole", True): PeerSettings(1000, 5, 0.5, 0.1),
    ("two_link", False): PeerSettings(3000, 15, 0.25, 0.1),
    ("arm", False): PeerSettings(3000, 10, 1.0, 1.0),
}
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


def play(task: Task, seeds: Sequence[int], begin: Callable) -> Result:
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


def ours(task: Task, planner: Planner) -> Result:
    def begin(goal):
        planner.reset()
        if goal is not None:
            planner.set_goal(goal)
        return planner.act

    planner.deadline = math.inf
    return play(task, SEEDS, begin)


def unguided(name: str) -> Planner:
    """A shipped task's planner, with no policy and no value."""
    loaded = Planner.load(name, threads=1)
    return Planner(loaded.task, replace(loaded.model, guide=None, steering=None))


def theirs(name: str, valued: bool, settings: PeerSettings, seeds: Sequence[int]) -> Result:
    task = load_task(name)
    model = load_model(task.model, task)
    terminal = terminal_value(model, task) if valued else None

    def begin(goal):
        aimed = task if goal is None else task.with_goal(goal)
        return task_peer(model.world, aimed, settings, terminal)

    return play(task, seeds, begin)


def robots() -> Iterator[Row]:
    for name in dict.fromkeys(name for name, _ in PEER_SETTINGS):
        task = load_task(name)
        mine, bare = ours(task, Planner.load(name, threads=1)), ours(task, unguided(name))
        rival = theirs(name, False, PEER_SETTINGS[name, False], SEEDS)
        yield Row(f"`{name}`", "50 of 50", str(mine), mine.good == len(SEEDS))
        yield Row(
            f"`{name}` under pytorch_mppi",
            "dearer, and 5 times as slow",
            f"{rival}: {rival.timed.times(mine.timed)}",
            mine.cost < rival.cost and rival.timed.median >= 5 * mine.timed.median,
        )
        yield Row(
            f"`{name}` with no policy or value, like the peer",
            "",
            f"{bare}; the peer takes {rival.timed.times(bare.timed)} as long",
        )
        if settings := PEER_SETTINGS.get((name, True)):
            helped = theirs(name, True, settings, SEEDS)
            what = f"`{name}` under pytorch_mppi with our value network"
            yield Row(what, "", f"{helped}: {helped.timed.times(mine.timed)}")


def delay() -> Iterator[Row]:
    task = load_task(LATE_PENDULUM)
    recording = explore_and_load(make_simulator(task), task, 0)
    model = train_on_recordings(task, [recording]).model
    result = ours(task, Planner(task, model))
    found = f"{result}; delay found: {model.delay * 1000:.0f} ms"
    yield Row("pendulum, 100 ms of delay and noise", "50 of 50", found, result.good == len(SEEDS))


def tune() -> Iterator[Row]:
    """Search the peer's settings for the least cost, on seeds that are not reported."""
    for (name, valued), start in PEER_SETTINGS.items():

        def cost(settings, seed, name=name, valued=valued):
            return theirs(name, valued, settings, [seed]).cost

        settings, mean = search(cost, start, TUNING_SEEDS, MOST_SAMPLES)
        what = "pytorch_mppi with our value network" if valued else "pytorch_mppi"
        yield Row(f"{what} on `{name}`", "", f"{settings}: cost {mean:.1f}")
