"""A planner and its simulated robot in a loop, with the sensors that the task states."""

import math

import numpy as np
import pytest

from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator

FAR, NEAR = np.array([[0.5, 0.1, 0.4, -1.6, 0.5, 1.7, 0.0], [-0.5, 0.5, 0, -1.9, 0, 2.3, 0.5]])


def panda(**options):
    pytest.importorskip("pybullet")
    return Planner.load("panda_effort", deadline=math.inf, **options)


class Loop:
    """spoil: changes a reading. simulation: keys that replace the task's."""

    def __init__(self, planner, spoil=lambda state: state, **simulation):
        scene = planner.task.simulation.model_copy(update=simulation)
        task = planner.task.model_copy(update={"simulation": scene})
        self.planner, self.robot, self._spoil = planner, make_simulator(task), spoil
        self.episode = start_episode(self.robot, task, 0)
        self.episode.watches = False
        self._reading = spoil(self.episode.state.copy())

    def run(self, seconds, goal=None, push=0.0):
        """The tool's distance from its reference, at each step. push: is added to the commands."""
        planner, poses, self.commands = self.planner, [], []
        if goal is not None:
            planner.set_goal(goal)
        for _ in range(round(seconds * planner.task.rate)):
            before, action = self._reading, planner.act(self._reading)
            poses.append([self.episode.state[: len(action)], planner.reference])
            self.commands.append(action)
            self.episode.step(action + push)
            self._reading = self._spoil(self.episode.state.copy())
            if planner.learner:
                planner.observe(before, action, self._reading)
        tool = planner.tool_pose(poses)[0]
        return np.linalg.norm(tool[:, 0] - tool[:, 1], axis=1)


def without_velocities(state):
    state[len(state) // 2 :] = np.nan
    return state
