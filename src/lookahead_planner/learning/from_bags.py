"""From recordings of a robot to a model."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.control.coverage import narrowed
from lookahead_planner.costs.limits import allowed
from lookahead_planner.dynamics import Dynamics, NetworkDynamics
from lookahead_planner.dynamics.mechanism import Mechanism, why_no_mechanism
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.errors import LookaheadError
from lookahead_planner.guidance.lqr import find_lqr
from lookahead_planner.learning import sufficiency
from lookahead_planner.learning.accuracy import JUDGED_STEPS, Accuracy, long_episodes
from lookahead_planner.learning.holdout import Split, split
from lookahead_planner.learning.inverse_dynamics import fit_inverse_dynamics
from lookahead_planner.learning.resampling import resample
from lookahead_planner.learning.rigid.summary import summary
from lookahead_planner.learning.rigid.training import fit_rigid
from lookahead_planner.learning.saturation import gentle_limits
from lookahead_planner.learning.servo import Servo, fit_servos
from lookahead_planner.learning.servo_model import ServoModel
from lookahead_planner.learning.train import (
    HELD_OUT,
    Trained,
    add_guidance,
    describe,
    joints_alone,
    plain_model,
)
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.learning.unwinding import estimate_unwound_delay, on_one_turn, unwound
from lookahead_planner.learning.world import fit_linear, fit_world, prediction_errors
from lookahead_planner.learning.wrapping import check_angles
from lookahead_planner.model import Model
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track, quietly
from lookahead_planner.recording import Recording
from lookahead_planner.rollout.modules import StateSpace
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Training

# The model is not taken to know the furthest and the fastest of its states.
RARE = 0.002
# A linear model that misses no more than this share of the motion leaves nothing to a network.
LINEAR_ENOUGH = 0.01
# Elsewhere a network has to be this much better, since a linear model holds further from its data.
NETWORK_GAIN = 1.3
# Of so many poses from the data, this share has to be ones that the motors can hold.
TRIED_GOALS, HELD_SHARE = 40, 0.75
# A rigid-body model that misses this share of what constant velocity does has no rival.
RIGID_ENOUGH = 0.15
# The network that is judged on the widest motion gets this share of the updates.
TWIN_SHARE = 0.25
PILOT_SHARE, PILOT_ERROR, MOST_DECAY = 0.1, 0.1, 0.5
# A robot's delay varies by this share of a period, with its controller and the load on its host.
TIMING_SHARE = 0.2
# Smooth moves leave this share of a servo's lateness in doubt.
UNKNOWN_SHARE = 0.3


class _Fit(NamedTuple):
    """task: with the limits that the data allows. held_out: what the verdict is to go by."""

    model: Model
    task: RobotTask
    everything: Episodes
    held_out: Episodes
    accuracy: Accuracy
    notes: list[str]
    variants: Sequence[Dynamics] = ()


def train_on_recordings(
    task: RobotTask, recordings: list[Recording], seed: int = 0, track: Track = quietly
) -> Trained:
    """Find the delay, fit the world model, and find out how best to plan with it."""
    for recording in recordings:
        check_angles(recording, task)
    torch.manual_seed(seed)
    guess, remarks = _drawn(task)
    task, rng = joints_alone(task), np.random.default_rng(seed)
    recordings = [unwound(recording, task) for recording in recordings]
    try:
        if servos := _servos(recordings, task):
            fit = _fit_servos(servos, recordings, task, rng)
        elif guess:
            fit = _fit_drawn(guess, recordings, task, rng, track)
        else:
            fit = _fit_anything(recordings, task, rng, track)
    except sufficiency.ThinDataError as error:
        raise error.advised(any(recording.explored for recording in recordings)) from None

    task, model = fit.task, replace(fit.model, derived=_derived(recordings, task))
    if not model.mechanism:
        model = _guided(model, fit.everything, task, rng, track)
    notes = [
        f"learned from {fit.everything.lengths.sum() / task.rate:.0f} s of data",
        f"delay from command to effect: {model.delay * 1000:.0f} ms"
        + f", and then a lag of {model.lag * 1000:.0f} ms" * bool(model.lag),
        *remarks,
        *fit.notes,
        *dict.fromkeys(note for recording in recordings for note in recording.notes),
        *[f"velocities worked out from positions: {', '.join(model.derived)}"]
        * bool(model.derived),
    ]
    if model.gentle is not None:
        notes.append(
            "a motor seems to run into its effort limit, so commands will keep to speeds of "
            "{:.2g} and accelerations of {:.2g}, or less".format(*model.gentle.max(1))
        )
    return replace(describe(model, task, fit.held_out, fit.accuracy, notes), variants=fit.variants)


def _drawn(task: RobotTask) -> tuple[Mechanism | None, list[str]]:
    """The first guess of a robot that may be learned as rigid bodies, or a note of why not."""
    if task.interface != "effort" or not task.drawing or task.training.hidden:
        return None, []
    try:
        if not (reason := why_no_mechanism(task)):
            return Mechanism.of_urdf(task), []
    except LookaheadError as error:
        reason = str(error)
    return None, [f"no rigid-body model was tried: {reason}"]


def _fit_drawn(
    guess: Mechanism,
    recordings: list[Recording],
    task: RobotTask,
    rng: np.random.Generator,
    track: Track,
) -> _Fit:
    """Rigid bodies, unless a model that assumes nothing predicts clearly better."""
    everything = _steps(recordings, task, 0.0, rng)[0]
    parts = split(recordings, task)
    rigid = fit_rigid(guess, recordings, parts, task, rng)
    missed = rigid.accuracy.missed(task)
    assert rigid.model.noise is not None
    open_to_rivals = rigid.accuracy.improvable(rigid.model.noise, task) and missed > RIGID_ENOUGH
    if open_to_rivals and _quick_rival(parts, rigid.model, task, track) < missed:
        with suppress(sufficiency.ThinDataError):
            rival = _fit_anything(recordings, task, rng, track)
            if (times := missed / rival.accuracy.missed(task)) > NETWORK_GAIN:
                note = f"a rigid-body model was tried, and missed by {times:.2g} times as much"
                return rival._replace(notes=[*rival.notes, note])
    sufficiency.check_pinned(rigid.found.posterior, task, rigid.poses)
    sufficiency.check_explained(rigid.model, rigid.everything, task)
    notes = [f"held out: {parts.words}", *summary(rigid, task)]
    return _Fit(
        rigid.model, task, everything, rigid.everything, rigid.accuracy, notes, rigid.variants
    )


def _quick_rival(parts: Split, model: Model, task: RobotTask, track: Track) -> float:
    """`Accuracy.missed` of a linear model, or of a briefly fitted network if that is less."""
    kept, held = (long_episodes(part, task, model.delay + model.lag) for part in parts[:2])
    space = StateSpace(task.wraps)
    worlds = fit_linear(kept, space), fit_world(kept, space, _brief(task, PILOT_SHARE), track, True)
    return min(_accuracy(world, held, task).missed(task) for world in worlds)


def _guided(
    model: Model, everything: Episodes, task: RobotTask, rng: np.random.Generator, track: Track
) -> Model:
    """With the networks that help to plan with a model that assumes nothing."""
    visited = everything.visited
    if len(task.commanded) == len(task.joints):
        inverse = fit_inverse_dynamics(model.dynamics.network, visited, task, track)
        model = replace(model, inverse_dynamics=inverse)
    if model.inverse_dynamics and _holds_any_pose(model, task, visited, rng):
        return model
    return add_guidance(model, everything.split(HELD_OUT)[0], task, track)


def _fit_anything(
    recordings: list[Recording], task: RobotTask, rng: np.random.Generator, track: Track
) -> _Fit:
    """It assumes nothing of the robot, and so takes data that shows all of its behaviour."""
    paths = {recording.smoothed: recording.path for recording in recordings}
    if len(paths) > 1:
        raise LookaheadError(
            f"{paths[True]} has smoothed commands and {paths[False]} held ones; train on one kind"
        )
    delay = estimate_unwound_delay(recordings, task, rng)
    everything, seen = _steps(recordings, task, delay, rng)
    sufficiency.check_variety(everything, task, seen)
    idle = task.idle_command(everything.visited[0])  # which every run starts from
    actions = np.vstack([everything.actions[everything.real], idle])
    ranges = zip(actions.min(0).tolist(), actions.max(0).tolist(), strict=True)
    task = narrowed(task, dict(zip(task.commanded, ranges, strict=True)), seen)

    episodes, held_out = everything.split(HELD_OUT)
    world, refit = _simplest_world(episodes, held_out, StateSpace(model_wraps(task)), task, track)
    model, errors = plain_model(world, episodes, held_out, task)
    sufficiency.check_fit(
        model.dynamics, everything, task, errors[: min(JUDGED_STEPS, held_out.lengths.max())]
    )
    gentle = gentle_limits(model.dynamics, everything, task)
    model = replace(model, seen=seen, gentle=gentle, smoothed=recordings[0].smoothed)
    # It needs the widest motion to control with, so a twin is judged on that.
    parts = split(recordings, task)
    with torch.random.fork_rng():
        twin = refit(on_one_turn(resample(parts.kept, task, delay, np.random.default_rng(0)), task))
    accuracy = _accuracy(twin, long_episodes(parts.held, task, delay), task)
    model = replace(model, delay=max(delay, 0.0))
    return _Fit(model, task, everything, held_out, accuracy, [f"held out: {parts.words}"])


def _accuracy(world: Network, held_out: Episodes, task: RobotTask) -> Accuracy:
    return Accuracy.of(NetworkDynamics(world, model_wraps(task)).next_states, held_out, task)


def _brief(task: RobotTask, share: float) -> Training:
    return task.training.model_copy(update={"updates": math.ceil(share * task.training.updates)})


def _servos(recordings: list[Recording], task: RobotTask) -> list[Servo] | None:
    """The robot's joints as servos, if that is how they are to be learned.

    Held commands excite a servo well, and a model that assumes nothing learns from them. But the
    velocities that are worked out from such steps are nothing like those under a spline.
    """
    if task.interface != "position" or task.swings or task.training.hidden:
        return None
    if not any(recording.smoothed or recording.derived for recording in recordings):
        return None
    servos = fit_servos(recordings, task)
    if servos and (error := sufficiency.unfollowed(servos, task)):
        if not any(recording.curve for recording in recordings):
            return None
        _steps(recordings, task, 0.0, np.random.default_rng(0))  # it may name a plainer cause
        raise error
    return servos


def _fit_servos(
    servos: list[Servo], recordings: list[Recording], task: RobotTask, rng: np.random.Generator
) -> _Fit:
    """A servo is the same at any pose and speed, so it is not kept to those of its data."""
    real, seen = _steps(recordings, task, 0.0, rng)
    count, stated = len(task.joints), Scales(task).speeds
    speeds = np.where(np.isfinite(stated), stated, np.abs(seen[:, count:]).max(0))
    derived = np.isin(list(task.joints), _derived(recordings, task))
    windows = derived * np.max([r.windows(1 / task.rate) for r in recordings], 0)
    imagined = ServoModel(servos, task, speeds + 1e-6, windows, rng)
    brisk, gentle = imagined.episodes(real.visited[:, :count]), None
    model, steps = plain_model(imagined.world, brisk, brisk, task)[0], brisk
    far = np.maximum(model.far, imagined.timing_error(_leeway(servos, recordings, task)))
    if smoothed := [recording for recording in recordings if recording.smoothed]:
        # Three numbers a joint cannot be learned by heart, so all of the data can judge them.
        steps = on_one_turn(resample(smoothed, task, imagined.delay, rng), task)
        model = plain_model(imagined.world, steps, steps, task)[0]
        far = np.maximum(far, model.far)
        # A trajectory that the controller or the bag has missed would pass for a weak motor.
        if not any(recording.curve for recording in smoothed):
            gentle = gentle_limits(model.dynamics, steps, task)
        # In calmer data than exploring's, noise would pass for an error in the answer to a command.
        brisk = steps if all(recording.explored for recording in smoothed) else brisk
    if gentle is None:
        seen = np.hstack([task.plan_limits, [-speeds, speeds]]).astype(np.float32)
    model = replace(model, far=far, seen=seen, gentle=gentle, smoothed=True, delay=imagined.delay)
    accuracy = _accuracy(imagined.world, steps, task)
    return _Fit(model, task, real, brisk, accuracy, [_describe_servos(servos)])


def _leeway(servos: list[Servo], recordings: list[Recording], task: RobotTask) -> Doubles:
    """(joints,): seconds by which a robot that is in order may be earlier or later than its model.

    A decision goes by the state that is nearest to its time. Smooth moves show how late a servo is,
    but little of how it takes a brisk change.
    """
    interval = max(part.interval for recording in recordings for part in recording.samples)
    smooth = all(recording.curve for recording in recordings)
    lateness = np.array([max(servo.delay + servo.lag, 0.0) for servo in servos])
    unknown: Doubles = (UNKNOWN_SHARE if smooth else 0) * lateness
    return unknown + (TIMING_SHARE / task.rate + interval / 2)


def _steps(
    recordings: list[Recording], task: RobotTask, delay: float, rng: np.random.Generator
) -> tuple[Episodes, Floats]:
    """All that can be learned from, if that is enough, and `Model.seen`."""
    everything = on_one_turn(resample(recordings, task, delay, rng), task)
    sufficiency.check_amount(everything, task)
    sufficiency.check_motion(everything, task)
    return everything, np.quantile(everything.visited, [RARE, 1 - RARE], axis=0).astype(np.float32)


def _derived(recordings: list[Recording], task: RobotTask) -> tuple[str, ...]:
    return tuple(name for name in task.joints if any(name in r.derived for r in recordings))


def _describe_servos(servos: list[Servo]) -> str:
    delays, lags = (
        ", ".join(f"{max(seconds, 0) * 1000:.0f}" for seconds in column)
        for column in np.transpose(servos)[:2]
    )
    return f"the joints are servos with delays of {delays} ms and lags of {lags} ms"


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
) -> tuple[Network, Callable[[Episodes], Network]]:
    """A linear model, as suits most robots under velocity or position commands, or a network.

    It comes with a function that fits another like it.
    """
    ahead, joints = min(JUDGED_STEPS, int(held_out.lengths.max())), len(task.joints)
    linear, refit = fit_linear(episodes, space), partial(fit_linear, space=space)
    still = Network((0 * linear.weights[0],), (0 * linear.biases[0],))
    motion = prediction_errors(still, held_out, space, ahead)[-1, :joints] + 1e-12

    def missed(world: Network) -> float:
        errors = prediction_errors(world, held_out, space, ahead)[-1, :joints]
        return float(np.nan_to_num(errors / motion, nan=np.inf).mean())

    # Chance would give a servo a pull that depends on its pose, and plans would lean against it.
    if task.interface == "position" and not task.swings:
        servo = fit_linear(episodes, space, servo=True)
        if missed(servo) < max(NETWORK_GAIN * missed(linear), LINEAR_ENOUGH):
            linear, refit = servo, partial(refit, servo=True)
    if missed(linear) < LINEAR_ENOUGH and not task.training.hidden:
        return linear, refit
    settings, affine = task.training, task.interface == "effort"
    # What a quick fit leaves unexplained is mostly noise, which a long one would learn by heart.
    pilot = fit_world(episodes, space, _brief(task, PILOT_SHARE), track, affine)
    noise, change = (prediction_errors(w, held_out, space, 1)[0, joints:] for w in (pilot, still))
    decay = float(np.clip(np.mean(noise / (change + 1e-12)) - PILOT_ERROR, 0, MOST_DECAY))
    network = fit_world(episodes, space, settings, track, affine, decay)
    better = missed(network) * NETWORK_GAIN < missed(linear)
    if not (better or task.training.hidden):
        return linear, refit
    return network, lambda some: fit_world(
        some, space, _brief(task, TWIN_SHARE), track, affine, decay
    )
