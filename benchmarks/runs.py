"""Episodes of a robot's task in its simulator, under any controller, and how they went."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.timing import Timed
from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.robot import RobotTask

SEEDS = range(50)


@dataclass
class Result:
    """episodes: each one's summary, with `settling` in seconds, infinite if it did not settle, and
    `late_error` and `late_speed`, the largest of any joint in the last second.
    """

    episodes: list[dict]
    timed: Timed

    def each(self, key: str) -> np.ndarray:
        return np.array([episode[key] for episode in self.episodes])

    @property
    def cost(self) -> float:
        return -float(self.each("return").mean())

    @property
    def good(self) -> int:
        return int(self.each("success").sum())

    @property
    def perfect(self) -> bool:
        return self.good == len(self.episodes)

    @property
    def outcome(self) -> str:
        crossed = [episode["crossed"] for episode in self.episodes if episode["crossed"]]
        first = f" (first: {crossed[0]})" if crossed else ""
        return (
            f"{self.good} of {len(self.episodes)}, {len(crossed)} crossed a limit{first}, "
            f"ends within {self.each('final_error').max():.2g}"
        )

    def __str__(self) -> str:
        return f"{self.outcome}, cost {self.cost:.1f}, {self.timed}"


def play(task: RobotTask, seeds: Sequence[int], begin: Callable) -> Result:
    """begin: given an episode's goal, or None, returns the function from a state to an action."""
    episodes, timed = [], Timed(lambda act, state: act(state))
    with closing(make_simulator(task)) as simulator:
        for seed in seeds:
            torch.manual_seed(seed)
            episode = start_episode(simulator, task, seed)
            act, path = begin(episode.goal), [episode.state]
            while not episode.over:
                episode.step(timed(act, episode.state))
                path.append(episode.state)
            episodes.append(episode.summary() | _ending(task, episode.goal, np.array(path)))
    return Result(episodes, timed)


def _ending(task: RobotTask, goal: np.ndarray | None, path: np.ndarray) -> dict[str, float]:
    positions, velocities = np.hsplit(path, 2)
    errors = np.abs(shortest(positions - goal_of(task, goal), task.wraps[: len(task.joints)]))
    away = (errors > [joint.tolerance for joint in task.joints.values()]).any(1)
    steps = math.inf if away[-1] else np.flatnonzero(away).max(initial=-1) + 1
    second = slice(-round(task.rate), None)
    return {
        "settling": steps / task.rate,
        "late_error": errors[second].max(),
        "late_speed": np.abs(velocities[second]).max(),
    }


def goal_of(task: RobotTask, drawn: np.ndarray | None) -> np.ndarray:
    return np.array([joint.target for joint in task.joints.values()]) if drawn is None else drawn


def ours(task: RobotTask, planner: Planner, seeds: Sequence[int] = SEEDS) -> Result:
    def begin(goal):
        planner.reset()
        if goal is not None:
            planner.set_goal(goal)
        return planner.act

    planner.deadline = math.inf
    return play(task, seeds, begin)


def trained(task: RobotTask, seed: int = 0) -> Planner:
    """A planner on one thread, with the model that `lookahead train` learns in the simulator."""
    with closing(make_simulator(task)) as simulator:
        recording = explore_and_load(simulator, task, seed)
    model = train_on_recordings(task, [recording], seed).model
    settings = task.planner.model_copy(update={"threads": 1, "deadline": math.inf})
    return Planner(task.model_copy(update={"planner": settings}), model)


def unguided(name: str, **settings) -> Planner:
    """A shipped task's planner, with no policy or value network."""
    loaded = Planner.load(name, threads=1, deadline=math.inf, **settings)
    return Planner(loaded.task, replace(loaded.model, guidance=None, inverse_dynamics=None))
