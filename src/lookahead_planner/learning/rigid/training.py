"""From recordings of a robot under efforts to a rigid-body model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics.mechanism import MAX_BODIES, Mechanism
from lookahead_planner.dynamics.motion import STAGES
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.accuracy import Accuracy, long_episodes
from lookahead_planner.learning.holdout import Split
from lookahead_planner.learning.rigid.axes import check_axes
from lookahead_planner.learning.rigid.identify import (
    Identified,
    final_fit,
    first_fit,
    stages_for,
    white_noise,
)
from lookahead_planner.learning.rigid.posterior import Posterior
from lookahead_planner.learning.rigid.residual import with_residual
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.learning.train import far_off
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.model import PROPORTION, Model, describe_purpose, describe_robot
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

VARIANTS, PROBES, POSES = 10, 2000, 50
# A network is tried if rigid bodies miss over this share of what constant velocity does. It slows
# every decision, so it is kept only if it lowers the misses by this factor.
LITTLE_LEFT, RESIDUAL_GAIN = 0.02, 1.25
# A joint with no limit on its speed may be driven this many times as fast as in its data.
FASTER = 2.0


class RigidFit(NamedTuple):
    """poses: some from all over the task's limits.

    accuracy: on `held_out`, before that was fitted too. variants: others that the data allows.
    """

    model: Model
    posterior: Posterior
    poses: Doubles
    held_out: Episodes
    accuracy: Accuracy
    variants: list[RigidBody]


def drawn_mechanism(task: RobotTask) -> Mechanism:
    """The URDF's. It raises with the reason if that cannot describe the task's joints."""
    guess = Mechanism.of_urdf(task)
    if len(guess.linkage.bodies) > MAX_BODIES:
        raise LookaheadError(f"the URDF has over {MAX_BODIES} moving links")
    for place, name in enumerate(task.joints):
        if place not in guess.linkage.drivers:
            raise LookaheadError(f"joint '{name}' mimics another; take it out of the task")
    return guess


def fit_rigid(
    guess: Mechanism,
    recordings: list[Recording],
    parts: Split,
    task: RobotTask,
    rng: np.random.Generator,
) -> RigidFit:
    """Fit what is kept, judge that on what is held, and then go on with all of the data."""
    first = first_fit(guess, parts.kept, task)
    check_axes(first, task)
    prior = first.equations.prior
    tried = final_fit(prior, first.rough.coordinates, first.timing, first.equations.windows)
    held_out = long_episodes(parts.held, task, *tried.timing)
    windows = Windows.of(recordings, task, sum(tried.timing))
    found = final_fit(prior, tried.posterior.mean, tried.timing, windows)

    everything = long_episodes(recordings, task, *found.timing)
    rows = rng.integers(everything.lengths.sum(), size=PROBES)
    states, actions = (
        x[everything.real][rows].astype(float)
        for x in (everything.states[:, :-1], everything.actions)
    )
    anywhere = _anywhere(task, states, rng)
    mechanism, period = found.posterior.mechanism, 1 / task.rate
    # A swing, or a knock, takes a rig far past the speeds of its data.
    stages = STAGES[-1] if task.swings else stages_for(mechanism, states, actions, period)
    dynamics = RigidBody.of(mechanism, task.wraps, period, stages)
    before = dynamics.with_parameters(tried.posterior.mechanism.parameters)
    accuracy = Accuracy.of(before.next_states, held_out, task)

    posterior, missed = found.posterior, accuracy.missed(task)
    if missed > LITTLE_LEFT:
        helped = Accuracy.of(with_residual(before, tried, task).next_states, held_out, task)
        if (gain := missed / helped.missed(task)) > RESIDUAL_GAIN:
            dynamics, accuracy = with_residual(dynamics, found, task), helped
            # What the network explains is no longer a reason to doubt the parameters.
            posterior = replace(posterior, information=posterior.information * gain**2)

    variants = [dynamics.with_parameters(posterior.draw(rng)) for _ in range(VARIANTS)]
    far = np.maximum(
        far_off(everything, accuracy.errors, task), _doubt(dynamics, variants, anywhere, task)
    )
    noise = _sensor_noise(found, recordings, period)
    model = Model(
        dynamics, None, describe_robot(task), describe_purpose(task), far.astype(np.float32)
    )
    model = replace(
        model,
        delay=found.timing.delay,
        lag=found.timing.lag,
        noise=noise,
        process_noise=_process_noise(found, period),
    )
    return RigidFit(
        model, posterior, anywhere[:POSES, : len(task.joints)], held_out, accuracy, variants
    )


def _anywhere(task: RobotTask, seen: Doubles, rng: np.random.Generator) -> Doubles:
    """As many states, from all over the task's limits."""
    joints, (lows, highs) = task.joints.values(), np.split(seen, 2, 1)
    places = [
        (-np.pi, np.pi) if joint.continuous else joint.position or (path.min(), path.max())
        for joint, path in zip(joints, lows.T, strict=True)
    ]
    fastest = FASTER * np.abs(highs).max(0)
    speeds = [joint.velocity or (-most, most) for joint, most in zip(joints, fastest, strict=True)]
    low, high = np.transpose(places + speeds)
    return np.asarray(rng.uniform(low, high, seen.shape))


def _doubt(
    dynamics: RigidBody, variants: list[RigidBody], states: Doubles, task: RobotTask
) -> Doubles:
    """(state,): by how much the variants' steps differ, beyond the share that any step may.

    That is most where large efforts cancel, so the commands are those for a steady speed.
    """
    positions, velocities = np.split(states, 2, 1)
    steady = dynamics.mechanism.efforts(positions, velocities, 0 * velocities)[:, task.driven]
    actions = steady.clip(*task.command_limits)
    expected = dynamics.change(states, actions)
    misses = np.abs([variant.change(states, actions) - expected for variant in variants])
    return np.asarray(np.nanquantile(misses - PROPORTION * np.abs(expected), 0.95, axis=(0, 1)))


def _sensor_noise(found: Identified, recordings: list[Recording], period: float) -> Floats:
    positions, velocities = np.split(white_noise(found.misses), 2)
    differenced = np.sqrt(2) * positions / np.min([r.windows(period) for r in recordings], 0)
    measured = np.split(found.windows.measured, 2)[1]
    return np.append(positions, np.where(measured, velocities, differenced)).astype(np.float32)


def _process_noise(found: Identified, period: float) -> Floats:
    """The accelerations, new at each step, that would leave such misses of the positions.

    Once a line is taken out of it, the double integral of white noise of density S has a mean
    square of S T^3 / 420 over T seconds.
    """
    misses, count = found.misses, found.misses.shape[2] // 2
    lasting = np.square(misses).mean((0, 1)) - np.square(white_noise(misses))
    lasting = np.maximum(lasting, np.square(misses).mean((0, 1)) / misses.shape[1])[:count]
    seconds = found.windows.seconds.sum(1).mean()
    return np.asarray(np.sqrt(420 * lasting / seconds**3 / period), np.float32)
