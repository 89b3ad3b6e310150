"""Learning from nothing: each trial is one seed of one row of the table."""

import math
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import gymnasium
import numpy as np

from benchmarks import pendulum
from benchmarks.timing import Timed
from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.practice import practise
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

TRAINING_SEEDS = 1 << 20
UPRIGHT = math.radians(10)
BEST_KNOWN = -132.87  # the mean of `pendulum.optimum` over seeds 0 to 99
HANGING = np.array([math.pi, 0.0])
# Steps to learn for, and episodes to judge by.
ENVIRONMENTS = {
    "Pendulum-v1": (1000, 100),
    "MountainCarContinuous-v0": (5000, 20),
    "CartPole-v1": (2000, 10),
    "Acrobot-v1": (10_000, 20),
    "RollingBall-v0": (4000, 100),
    "PendulumAngle-v0": (2000, 100),
}


def learner(name: str, seed: int, chosen: Hyperparameters) -> Planner:
    """On one core, as each core has a trial."""
    return Planner.load(name, learn=chosen, seed=seed, threads=1, deadline=math.inf)


def frozen(planner: Planner) -> Planner:
    """What `--out` would save, loaded again."""
    with TemporaryDirectory() as folder:
        planner.save(path := Path(folder, "model"))
        loaded = Planner.load(planner.task, path)
    loaded.deadline = math.inf
    return loaded


def score(planner: Planner, episodes: int) -> tuple[float, int]:
    """The mean return and the successes, on seeds that learning did not use."""
    task, results = planner.task, []
    simulator = make_simulator(task)
    for seed in range(episodes):
        episode = start_episode(simulator, task, seed)
        planner.reset()
        while not episode.over:
            episode.step(planner.act(episode.state))
        results.append(episode.summary())
    simulator.close()
    good = sum(bool(r["success"]) and r.get("inside_limits", True) for r in results)
    return float(np.mean([r["return"] for r in results])), good


def steps_to_hold(planner: Planner, robot, steps: int) -> int:
    """Learn from hanging. The step from which it stays upright."""
    state, last_down = robot.reset(0, HANGING), 0
    for step in range(1, steps + 1):
        before, action = state, planner.act(state)
        state = robot.step(action)[0]
        planner.observe(before, action, state)
        last_down = step if abs(state[0]) > UPRIGHT else last_down
    return last_down + 1


def swingup(seed: int, chosen: Hyperparameters) -> dict:
    planner, robot = learner("swingup", seed, chosen), make_simulator(load_task("swingup"))
    upright = steps_to_hold(planner, robot, 1000)
    starts = pendulum.starts(range(100))
    regret = pendulum.play(frozen(planner).act, starts).regret(np.full(100, BEST_KNOWN))
    robot._env.m *= 1.5
    return {"upright": upright, "regret": regret, "again": steps_to_hold(planner, robot, 300)}


def cartpole(seed: int, chosen: Hyperparameters) -> dict:
    planner = learner("cartpole", seed, chosen)
    task = planner.task
    episode = start_episode(make_simulator(task), task, TRAINING_SEEDS + seed, 300)
    practise(planner, episode, 300)
    mean, good = score(frozen(planner), 10)
    return {"return": mean, "successes": good, "held": episode.success}


def environment(name: str, seed: int, chosen: Hyperparameters, steps: int, episodes: int) -> dict:
    planner = learner(name, seed, chosen)
    episode = start_episode(
        make_simulator(planner.task), planner.task, TRAINING_SEEDS + seed, steps
    )
    curve = []
    for done in range(1, steps + 1):
        practise(planner, episode, 1)
        if episode.ended:
            curve.append((done, episode.returns[-1]))
    final = frozen(planner)
    final.act = act = Timed(final.act)
    mean, good = score(final, episodes)
    result = {
        "return": mean,
        "successes": good,
        "depth": final.model.dynamics.depth,
        "curve": curve,
        "hold": final.model.hold,
        # Of calls that only repeat a held action, there are `hold - 1` for each decision.
        "decision": act.mean * final.model.hold,
        "torch": "torch" in sys.modules,
    }
    if name == "CartPole-v1":
        result["endless"] = endless(final, seed)
    return result | {"failures": planner.learner.failures}


def smoothed(curve: list, grid: np.ndarray) -> list[float]:
    """The mean return of the episodes in the last fifth of the steps so far, or of the nearest."""
    ends, returns = np.transpose(curve)
    chosen = [(0.8 * steps < ends) & (ends <= steps) for steps in grid]
    nearest = np.interp(grid, ends, returns, left=np.nan)
    return [returns[c].mean() if c.any() else x for c, x in zip(chosen, nearest, strict=True)]


def endless(planner: Planner, seed: int) -> int:
    env = gymnasium.make("CartPole-v1", max_episode_steps=20_000)
    (state, _), steps, over = env.reset(seed=seed), 0, False
    planner.reset()
    while not over:
        state, _, terminated, truncated, _ = env.step(planner.act(state))
        steps, over = steps + 1, terminated or truncated
    return steps


def trial(name: str, seed: int, changes: dict | None = None, *size: int) -> dict:
    """changes: to the hyperparameters. size: as in `ENVIRONMENTS`, for one that is not there."""
    started, chosen = perf_counter(), Hyperparameters(**changes or {})
    if size := size or ENVIRONMENTS.get(name):
        result = environment(name, seed, chosen, *size)
    else:
        result = globals()[name](seed, chosen)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return result | {"seconds": perf_counter() - started, "megabytes": megabytes}
