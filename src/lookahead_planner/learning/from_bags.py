"""From recordings of a robot to a model."""

import math
from dataclasses import replace

import numpy as np
import torch

from lookahead_planner.arrays import Floats
from lookahead_planner.control.coverage import narrowed
from lookahead_planner.costs.limits import allowed
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.guidance.lqr import find_lqr
from lookahead_planner.learning import sufficiency
from lookahead_planner.learning.inverse_dynamics import fit_inverse_dynamics
from lookahead_planner.learning.resampling import resample
from lookahead_planner.learning.saturation import gentle_limits
from lookahead_planner.learning.train import HELD_OUT, Trained, add_guidance, describe, plain_model
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.learning.unwinding import estimate_unwound_delay, on_one_turn, unwound
from lookahead_planner.learning.world import fit_linear, fit_world, prediction_errors
from lookahead_planner.learning.wrapping import check_angles
from lookahead_planner.model import Model
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track, quietly
from lookahead_planner.recording import Recording
from lookahead_planner.rollout.modules import StateSpace
from lookahead_planner.tasks.robot import RobotTask

JUDGED_AHEAD = 10
# The model is not taken to know the furthest and the fastest of its states.
RARE = 0.002
# A linear model that misses no more than this share of the motion leaves nothing to a network.
LINEAR_ENOUGH = 0.01
# Elsewhere a network has to be this much better, since a linear model holds further from its data.
NETWORK_GAIN = 1.3
# Of so many poses from the data, this share has to be ones that the motors can hold.
TRIED_GOALS, HELD_SHARE = 40, 0.75
PILOT_SHARE, PILOT_ERROR, MOST_DECAY = 0.1, 0.1, 0.5


def train_on_recordings(
    task: RobotTask, recordings: list[Recording], seed: int = 0, track: Track = quietly
) -> Trained:
    """Find the delay, fit the world model, and find out how best to plan with it."""
    for recording in recordings:
        check_angles(recording, task)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    recordings = [unwound(recording, task) for recording in recordings]
    delay = estimate_unwound_delay(recordings, task, rng)
    everything = on_one_turn(resample(recordings, task, delay, rng), task)
    sufficiency.check_amount(everything, task)
    visited, actions = everything.visited, everything.actions[everything.real]
    seen = np.quantile(visited, [RARE, 1 - RARE], axis=0).astype(np.float32)
    sufficiency.check_variety(everything, task, seen)
    actions = np.vstack([actions, task.idle_command(visited[0])])  # which every run starts from
    ranges = zip(actions.min(0).tolist(), actions.max(0).tolist(), strict=True)
    task = narrowed(task, dict(zip(task.commanded, ranges, strict=True)), seen)

    episodes, held_out = everything.split(HELD_OUT)
    space = StateSpace(model_wraps(task))
    world = _simplest_world(episodes, held_out, space, task, track)
    model, errors = plain_model(world, episodes, held_out, task)
    sufficiency.check_fit(
        model.dynamics, everything, task, errors[: min(JUDGED_AHEAD, held_out.lengths.max())]
    )
    derived = tuple(name for name in task.joints if any(name in r.derived for r in recordings))
    gentle = gentle_limits(model.dynamics, everything, task)
    model = replace(model, seen=seen, derived=derived, gentle=gentle)
    if len(task.commanded) == len(task.joints):
        model = replace(model, inverse_dynamics=fit_inverse_dynamics(world, visited, task, track))
    if not (model.inverse_dynamics and _holds_any_pose(model, task, visited, rng)):
        model = add_guidance(model, episodes, task, track)
    notes = [
        f"learned from {everything.lengths.sum() / task.rate:.0f} s of data",
        f"delay from command to effect: {max(delay, 0) * 1000:.0f} ms",
        *[f"velocities worked out from positions: {', '.join(derived)}"] * bool(derived),
    ]
    if gentle is not None:
        notes.append(
            "a motor seems to run into its effort limit, so commands will keep to speeds of "
            "{:.2g} and accelerations of {:.2g}, or less".format(*gentle.max(1))
        )
    return describe(replace(model, delay=max(delay, 0.0)), task, held_out, errors, notes)


def _holds_any_pose(
    model: Model, task: RobotTask, visited: Floats, rng: np.random.Generator
) -> bool:
    """If so, a value network would serve one goal of many, and the optimiser needs none."""
    poses, deviation = allowed(task, visited)[:, : len(task.joints)], visited.std(0) + 1e-6
    tasks = [task, *map(task.with_goal, rng.choice(poses, TRIED_GOALS))]
    held = [find_lqr(model.dynamics, one, deviation) is not None for one in tasks]
    return (held[0] or not any(task.aims)) and sum(held) >= HELD_SHARE * len(held)


def _simplest_world(
    episodes: Episodes, held_out: Episodes, space: StateSpace, task: RobotTask, track: Track
) -> Network:
    """A linear model, as suits most robots under velocity or position commands, or a network."""
    ahead, joints = min(JUDGED_AHEAD, int(held_out.lengths.max())), len(task.joints)
    linear = fit_linear(episodes, space)
    still = Network((0 * linear.weights[0],), (0 * linear.biases[0],))
    motion = prediction_errors(still, held_out, space, ahead)[-1, :joints] + 1e-12

    def missed(world: Network) -> float:
        errors = prediction_errors(world, held_out, space, ahead)[-1, :joints]
        return float(np.nan_to_num(errors / motion, nan=np.inf).mean())

    # Chance would give a servo a pull that depends on its pose, and plans would lean against it.
    if task.interface == "position" and not task.swings:
        servo = fit_linear(episodes, space, servo=True)
        linear = (
            servo if missed(servo) < max(NETWORK_GAIN * missed(linear), LINEAR_ENOUGH) else linear
        )
    if missed(linear) < LINEAR_ENOUGH and not task.training.hidden:
        return linear
    settings, affine = task.training, task.interface == "effort"
    # What a quick fit leaves unexplained is mostly noise, which a long one would learn by heart.
    quick = settings.model_copy(update={"updates": math.ceil(PILOT_SHARE * settings.updates)})
    pilot = fit_world(episodes, space, quick, track, affine)
    noise, change = (prediction_errors(w, held_out, space, 1)[0, joints:] for w in (pilot, still))
    decay = float(np.clip(np.mean(noise / (change + 1e-12)) - PILOT_ERROR, 0, MOST_DECAY))
    network = fit_world(episodes, space, settings, track, affine, decay)
    better = missed(network) * NETWORK_GAIN < missed(linear)
    return network if better or task.training.hidden else linear
