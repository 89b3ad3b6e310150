"""What each mechanism of the learner pays: every task again, with that one taken away."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import learning, published, suite
from benchmarks.timing import Row
from benchmarks.trials import run_trials
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.tasks.file import load_task

SEED, STEPS, EPISODES = 20, 10_000, 5
WITHOUT = {
    "policy": {"policy_rate": 0, "tether": 0},
    "value": {"value_rate": 0},
    "imitation": {"imitation": 0},
    "tether": {"tether": 0},
    "uncertainty": {"curiosity": (0, 0), "known": 0, "caution": 0},
    "holding": {"hold_seconds": 0},
    "growth": {"units": (64, 64)},
    "memory": {"remembers": False},
    "forgetting": {"forgets": False},
}
# The figure to show, its value for an agent that does nothing useful, and its target.
SCALES = {task: ("return", 0, best) for task, best in published.BEST.items()} | {
    "InvertedDoublePendulum-v5": ("return", 0, 9100),
    "Hopper-v5": ("return", 0, 2500),
    "swingup": ("again", 301, 150),
    "cartpole": ("successes", 0, 9),
    "Pendulum-v1": ("return", -1200, -138.4),
    "MountainCarContinuous-v0": ("return", 0, 90),
    "CartPole-v1": ("return", 0, 500),
    "Acrobot-v1": ("return", -500, -100),
    "RollingBall-v0": ("successes", 0, 95),
    "PendulumAngle-v0": ("successes", 0, 95),
}
TASKS = list(SCALES)


def job(task: str, mechanism: str = "", seed: int = SEED) -> tuple:
    size = (min(STEPS, suite.STEPS[task]), EPISODES) if task in suite.STEPS else ()
    return learning.trial, suite.gymnasium_id(task), seed, WITHOUT.get(mechanism), *size


def acts(mechanism: str, task: str, whole: dict) -> bool:
    """Whether it had any part in the whole learner's run. If not, that run would only repeat."""
    chosen, loaded = Hyperparameters(), load_task(suite.gymnasium_id(task))
    return {
        "holding": chosen.hold(loaded) > 1,
        "growth": not chosen.small(loaded),
        "memory": whole.get("depth", 1) > 0,
        "forgetting": "curve" not in whole,
        "imitation": "curve" in whole,
    }.get(mechanism, True)


def ablation(tasks: list[str] | None, path: Path | None) -> Iterator[Row]:
    tasks = [task for task in tasks or TASKS if task in TASKS]
    whole = run_trials({f"{task} whole": job(task) for task in tasks}, path)
    jobs = {f"{task} another seed": job(task, seed=SEED + 1) for task in tasks} | {
        f"{task} no {mechanism}": job(task, mechanism)
        for mechanism in WITHOUT
        for task in tasks
        if acts(mechanism, task, whole[f"{task} whole"])
    }
    results = whole | run_trials(jobs, path)
    for variant in ["whole", "another seed", *(f"no {mechanism}" for mechanism in WITHOUT)]:
        figures, shares = [], []
        for task in tasks:
            (key, nothing, target), own = SCALES[task], results.get(f"{task} {variant}")
            figure = (own or whole[f"{task} whole"])[key]
            figures.append(f"{figure:.0f}" if own else "=")
            shares.append(np.clip((figure - nothing) / (target - nothing), 0, 1))
        yield Row(f"ablation, {variant}", "", f"{np.mean(shares):.0%}: {', '.join(figures)}")
