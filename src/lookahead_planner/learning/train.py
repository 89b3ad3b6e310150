"""From a task and its simulator to a model."""

import logging
from dataclasses import dataclass

import numpy as np
import torch

from lookahead_planner.learning.guide import fit_guide
from lookahead_planner.learning.rehearsal import rehearse
from lookahead_planner.learning.transitions import Track, collect
from lookahead_planner.learning.world import fit_world, prediction_errors
from lookahead_planner.models.model import Floats, Model, describe_purpose, describe_robot
from lookahead_planner.models.modules import StateSpace
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.simulators import Simulator
from lookahead_planner.task import Task

log = logging.getLogger(__name__)

HELD_OUT = 0.1
STEPS_AHEAD = (1, 10, 25)


@dataclass(frozen=True)
class Trained:
    """errors: by steps ahead, the root mean square error of each state number on held-out data."""

    model: Model
    errors: dict[int, Floats]


def train(
    task: Task, simulator: Simulator, seed: int = 0, track: Track = lambda steps, _: steps
) -> Trained:
    """Collect transitions, fit the world model, then fit the guide inside it."""
    torch.manual_seed(seed)
    episodes, held_out = collect(simulator, task, np.random.default_rng(seed), track).split(
        HELD_OUT
    )
    objective = Objective.of(task)
    space = StateSpace(objective.states["wraps"] > 0)
    world = fit_world(episodes, space, task.training, track)
    errors = prediction_errors(world, held_out, space, max(STEPS_AHEAD))
    guide = fit_guide(world, episodes, space, task, track) if task.training.rounds else None
    model = Model(world, guide, describe_robot(task), describe_purpose(task))
    if guide:
        model = rehearse(model, task, objective.allowed(episodes.states[:, 0]), track)
    if task.training.rounds and not model.guide:
        reason = "they controlled worse than plain planning" if guide else "the goal cannot be held"
        log.warning("the model has no value or experience network: %s", reason)
    return Trained(model, {ahead: errors[ahead - 1] for ahead in STEPS_AHEAD})
