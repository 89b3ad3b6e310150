"""From recordings of a robot under efforts to a rigid-body model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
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
)
from lookahead_planner.learning.rigid.residual import with_residual
from lookahead_planner.learning.rigid.uncertainty import (
    anywhere,
    disagreement,
    process_noise,
    sensor_noise,
)
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.learning.train import far_off
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.model import Model, describe_purpose, describe_robot
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

VARIANTS, PROBES, POSES = 10, 2000, 50
# A network slows every decision, so it is kept only if it lowers the misses by this factor.
RESIDUAL_GAIN = 1.25


class RigidFit(NamedTuple):
    """accuracy: on `held_out`, before that was fitted too.

    variants: other dynamics that the data allows. poses: some from all over the task's limits.
    """

    model: Model
    found: Identified
    held_out: Episodes
    accuracy: Accuracy
    variants: list[RigidBody]
    poses: Doubles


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
    prior, period = first.equations.prior, 1 / task.rate
    tried = final_fit(prior, first.rough.coordinates, first.timing, first.equations.windows)
    windows = Windows.of(recordings, task, sum(tried.timing))
    found = final_fit(prior, tried.posterior.mean, tried.timing, windows)

    everything = long_episodes(recordings, task, *found.timing)
    rows, real = rng.integers(everything.lengths.sum(), size=PROBES), everything.real
    states, actions = everything.states[:, :-1][real][rows], everything.actions[real][rows]
    mechanism = found.posterior.mechanism
    # A swing, or a knock, takes a rig far past the speeds of its data.
    stages = STAGES[-1] if task.swings else stages_for(mechanism, states, actions, period)
    dynamics = RigidBody.of(mechanism, task.wraps, period, stages)

    held_out, noise = long_episodes(parts.held, task, *tried.timing), sensor_noise(found, period)
    judged = dynamics.with_parameters(tried.posterior.mechanism.parameters)
    accuracy = Accuracy.of(judged.next_states, held_out, task)
    if accuracy.improvable(noise, task):
        helped = Accuracy.of(with_residual(judged, tried, task).next_states, held_out, task)
        if (gain := accuracy.missed(task) / helped.missed(task)) > RESIDUAL_GAIN:
            dynamics, accuracy = with_residual(dynamics, found, task), helped
            # What the network explains is no longer a reason to doubt the parameters.
            surer = found.posterior.information * gain**2
            found = found._replace(posterior=replace(found.posterior, information=surer))

    variants = [dynamics.with_parameters(found.posterior.draw(rng)) for _ in range(VARIANTS)]
    beyond = anywhere(task, states.astype(float), rng)
    far = far_off(everything, accuracy.errors, task)
    model = Model(
        dynamics,
        None,
        describe_robot(task),
        describe_purpose(task),
        np.fmax(far, disagreement(dynamics, variants, beyond, task)).astype(np.float32),
        found.timing.delay,
        lag=found.timing.lag,
        noise=noise,
        process_noise=process_noise(found, period),
    )
    return RigidFit(model, found, held_out, accuracy, variants, beyond[:POSES, : len(task.joints)])
