"""Every shipped task, in its simulator. A change may raise these returns, but not lower them."""

import math
from contextlib import closing

import numpy as np
import pytest

from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task, shipped_tasks

# Mean of seeds 0 to 19.
RETURNS = {
    "acrobot": -455.51,
    "arm": -258.81,
    "balance": -0.4295,
    "blockworld": 29.559,
    "cartpole": -123.58,
    "furuta": -272.89,
    "panda": -218.70,
    "panda_effort": -473.33,
    "pendubot": -111.52,
    "swingup": -127.19,
    "two_link": -89.035,
}
SLACK = 0.005


def episodes(name, planner, seeds):
    task, planner.deadline = load_task(name), math.inf
    with closing(make_simulator(task)) as simulator:
        for seed in seeds:
            episode = start_episode(simulator, task, seed)
            planner.reset()
            if episode.goal is not None:
                planner.set_goal(episode.goal)
            while not episode.over:
                episode.step(planner.act(episode.state))
            yield episode.summary()


@pytest.mark.parametrize("name", shipped_tasks())
def test_a_shipped_task_succeeds_and_keeps_its_return(name):
    if getattr(load_task(name), "simulation", None):
        pytest.importorskip("pybullet")
    results = list(episodes(name, Planner.load(name), range(20)))
    assert all(result["success"] for result in results)
    mean = np.mean([result["return"] for result in results])
    assert mean >= RETURNS[name] - SLACK * abs(RETURNS[name])
