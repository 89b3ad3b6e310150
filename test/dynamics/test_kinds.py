"""A new kind of dynamics is one class: the kernel, every optimiser and the file then serve it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from builders import final_degrees, play

from lookahead_planner import Planner
from lookahead_planner.dynamics import KINDS, Dynamics
from lookahead_planner.dynamics.base import Prediction
from lookahead_planner.model import Model, describe_robot
from lookahead_planner.model_file.file import save_model
from lookahead_planner.networks import Network
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.tasks.file import load_task


@dataclass(frozen=True, eq=False, kw_only=True)
class Swinging(Dynamics):
    """Gravity and a motor, and a network for the rest."""

    effects: np.ndarray

    @staticmethod
    def predict(state, action, outputs, numbers):
        pull = numbers[0] * np.sin(state[..., :1]) + numbers[1] * action + outputs
        velocity = state[..., 1:] + 0.05 * pull
        return Prediction(np.concatenate([state[..., :1] + 0.05 * velocity, velocity], -1))

    @classmethod
    def shapes(cls, size):
        return 1, {"effects": (2,)}

    @property
    def numbers(self):
        return self.effects


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_new_kind_is_stored_and_planned_with(optimizer, monkeypatch):
    monkeypatch.setitem(KINDS, "swinging", Swinging)
    task, rest = load_task("swingup"), Network((np.zeros((1, 4), "f4"),), (np.zeros(1, "f4"),))
    dynamics = Swinging(rest, task.wraps, effects=np.float32([15, 3]))
    save_model(Model(dynamics, None, describe_robot(task), {}, np.ones(2)), Path("m"))
    planner = Planner.load(task, model="m", optimizer=optimizer, deadline=math.inf)
    assert final_degrees(play(planner, [0, 3])[0]) < 2
