"""From a task and its simulator to a model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from lookahead_planner.arrays import Floats, shortest
from lookahead_planner.blocks.model import GridModel
from lookahead_planner.costs.limits import allowed
from lookahead_planner.dynamics import Dynamics, NetworkDynamics
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning import grid_world
from lookahead_planner.learning.accuracy import STEPS_AHEAD, Accuracy, steps_ahead
from lookahead_planner.learning.grid_value import fit_grid_value, untrained_value
from lookahead_planner.learning.guidance import fit_guidance
from lookahead_planner.learning.rehearsal import rehearse
from lookahead_planner.learning.transitions import Episodes, collect
from lookahead_planner.learning.unwinding import on_one_turn
from lookahead_planner.learning.world import fit_world, prediction_errors
from lookahead_planner.model import FAR_SHARE, Model, describe_purpose, describe_robot
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track, quietly
from lookahead_planner.rollout.modules import StateSpace
from lookahead_planner.simulators import GridSimulator, Simulator
from lookahead_planner.tasks.grid import Grid, GridTask
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

HELD_OUT = 0.1
# With noisy sensors, a prediction is far off only at this many times its usual error.
FAR_ERRORS = 4.0
GRID_TRANSITIONS = 300_000
MAX_GRID_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Trained:
    """errors: of each named part on held-out data, so many steps `ahead`, as `measure` says.

    held_out: a robot's data for its verdict. coasting: the errors of constant velocity.
    variants: other dynamics that the data allows, if the model has physical parameters.
    """

    model: Model | GridModel
    measure: str
    errors: dict[str, list[float]]
    notes: list[str] = field(default_factory=list)
    held_out: Episodes | None = None
    coasting: dict[str, list[float]] = field(default_factory=dict)
    ahead: tuple[int, ...] = STEPS_AHEAD
    variants: Sequence[Dynamics] = ()


def train(
    task: RobotTask | GridTask, simulator: Any, seed: int = 0, track: Track = quietly
) -> Trained:
    """Collect transitions, fit the world model, then fit the value inside it."""
    torch.manual_seed(seed)
    if isinstance(task, GridTask):  # a stream apart from those that seed episodes
        return _train_grid(task, task.grid, simulator, np.random.default_rng([seed, 1]), track)
    return _train_joints(task, simulator, np.random.default_rng(seed), track)


def _train_joints(
    task: RobotTask, simulator: Simulator, rng: np.random.Generator, track: Track
) -> Trained:
    task = joints_alone(task)
    episodes, held_out = on_one_turn(collect(simulator, task, rng, track), task).split(HELD_OUT)
    world = fit_world(episodes, StateSpace(model_wraps(task)), task.training, track)
    model = plain_model(world, episodes, held_out, task)[0]
    accuracy = Accuracy.of(model.dynamics.next_states, held_out, task)
    return describe(add_guidance(model, episodes, task, track), task, held_out, accuracy, [])


def joints_alone(task: RobotTask) -> RobotTask:
    """The task that a model is fitted and judged for: what is in the way is no part of a model.

    A spatial task gets no guidance, which would see neither its obstacles nor its routes.
    """
    if not task.spatial:
        return task
    training = task.training.model_copy(update={"rounds": 0})
    nowhere = dict.fromkeys(("urdf", "srdf", "tool"))
    return task.model_copy(update={**nowhere, "obstacles": {}, "training": training})


def plain_model(
    world: Network, episodes: Episodes, held_out: Episodes, task: RobotTask
) -> tuple[Model, Floats]:
    """A model with no guidance, and its `prediction_errors`."""
    errors = prediction_errors(world, held_out, StateSpace(model_wraps(task)), max(STEPS_AHEAD))
    dynamics, far = NetworkDynamics(world, model_wraps(task)), far_off(episodes, errors, task)
    return Model(dynamics, None, describe_robot(task), describe_purpose(task), far), errors


def far_off(episodes: Episodes, errors: Floats, task: RobotTask) -> Floats:
    """`Model.far`, for motion like that of the data. errors: the model's `prediction_errors`."""
    changes = shortest(np.diff(episodes.states, axis=1)[episodes.real], task.wraps)
    return np.asarray(np.maximum(FAR_SHARE * changes.std(0), FAR_ERRORS * errors[0]))


def add_guidance(model: Model, episodes: Episodes, task: RobotTask, track: Track) -> Model:
    """The model with value and policy networks, if the task wants them and they help."""
    # They see a state alone, and so neither a user's terms nor the steps that led there.
    blind = task.terms or any(joint.acceleration or joint.jerk for joint in task.joints.values())
    # Fitted on one turn of an endless joint, they would lead it the long way round.
    if blind or task.endless.any() or not task.training.rounds:
        return model
    guidance = fit_guidance(model.dynamics, episodes, task, track)
    if guidance:
        starts = allowed(task, episodes.states[:, 0])
        model = rehearse(replace(model, guidance=guidance), task, starts, track)
    if not model.guidance:
        why = "they controlled worse than plain planning" if guidance else "the goal cannot be held"
        log.warning("the model has no value or policy network: %s", why)
    return model


def describe(
    model: Model, task: RobotTask, held_out: Episodes, accuracy: Accuracy, notes: list[str]
) -> Trained:
    names = [f"{joint} {part}" for part in ("position", "velocity") for joint in task.joints]
    ahead = tuple(steps for steps in steps_ahead(task) if steps <= len(accuracy.errors))
    errors, coasting = (
        dict(zip(names, table[np.subtract(ahead, 1)].T.tolist(), strict=True)) for table in accuracy
    )
    return Trained(model, "held-out error (rms)", errors, notes, held_out, coasting, ahead)


def _train_grid(
    task: GridTask, grid: Grid, simulator: GridSimulator, rng: np.random.Generator, track: Track
) -> Trained:
    settings, tiles = task.training, grid_world.find_tiles(simulator, grid.CELL, rng)
    transitions = settings.transitions or GRID_TRANSITIONS
    if transitions * grid.rows * grid.columns > MAX_GRID_CELLS:
        raise LookaheadError(
            f"transitions x rows x columns is over the limit of {MAX_GRID_CELLS:,}"
        )
    walks = grid_world.walk(simulator, tiles, transitions, rng)
    hidden = settings.hidden or (64, 64)
    parts = grid_world.fit_grid_world(walks, len(tiles), simulator.actions, hidden, track)
    watched, effects, world = parts
    conserved = not np.diff(np.count_nonzero(walks.cells, axis=(2, 3)), axis=0).any()
    model = GridModel(tiles, watched, effects, world, untrained_value().export(), conserved)

    held_out = grid_world.walk(simulator, tiles, transitions // 3, rng)
    wrong = [grid_world.count_errors(model, held_out, ahead) for ahead in STEPS_AHEAD]
    model = fit_grid_value(model, walks, settings.rounds, rng, track)
    return Trained(model, "wrong predictions", {f"in {held_out.actions.size:,} held out": wrong})
