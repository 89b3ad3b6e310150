"""From recordings of a robot under efforts to a rigid-body model."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.motion import STAGES
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.learning.accuracy import Accuracy, long_episodes
from lookahead_planner.learning.holdout import Split
from lookahead_planner.learning.rigid.axes import check_axes
from lookahead_planner.learning.rigid.identify import (
    FirstFit,
    Identified,
    final_fit,
    first_fit,
    stages_for,
)
from lookahead_planner.learning.rigid.residual import fit_residual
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
# The URDF's inertias are set aside if the misses are then smaller by this factor.
DOUBTING_GAIN = 1.5


class RigidFit(NamedTuple):
    """accuracy: on the data that was held out, before that was fitted too.

    variants: other dynamics that the data allows. poses: some from all over the task's limits.
    """

    model: Model
    found: Identified
    everything: Episodes
    accuracy: Accuracy
    variants: list[RigidBody]
    poses: Doubles


def _checked_first_fit(guess: Mechanism, recordings: list[Recording], task: RobotTask) -> FirstFit:
    """Inertias in the wrong units are a worse start than none.

    But free ones can mirror a wrong axis, so an axis that explains nearly as much comes first.
    """
    first = first_fit(guess, recordings, task)
    free = first_fit(guess, recordings, task, doubted=True) if first.poor else first
    excess = first.rough.surprise - free.rough.surprise - np.log(DOUBTING_GAIN)
    check_axes(first, task, len(task.joints) * excess)
    if not excess > 0:
        return first
    check_axes(free, task)
    return free


def fit_rigid(
    guess: Mechanism,
    recordings: list[Recording],
    parts: Split,
    task: RobotTask,
    rng: np.random.Generator,
) -> RigidFit:
    """Fit what is kept, judge that on what is held, and then go on with all of the data."""
    first = _checked_first_fit(guess, parts.kept, task)
    equations, period = first.equations, 1 / task.rate
    tried = final_fit(equations.prior, first.rough.coordinates, first.timing, equations.windows)

    everything = long_episodes(recordings, task, *tried.timing)
    rows, real = rng.integers(everything.lengths.sum(), size=PROBES), everything.real
    states = everything.states[:, :-1][real][rows].astype(float)
    actions = everything.actions[real][rows].astype(float)
    mechanism = tried.posterior.mechanism
    # A swing, or a knock, takes a rig far past the speeds of its data.
    stages = STAGES[-1] if task.swings else stages_for(mechanism, states, actions, period)
    dynamics = RigidBody.of(mechanism, task.wraps, period, stages)

    def judged(dynamics: RigidBody, fit: Identified) -> Accuracy:
        return Accuracy.of(dynamics.next_states, long_episodes(parts.held, task, *fit.timing), task)

    accuracy = judged(dynamics, tried)
    if accuracy.improvable(sensor_noise(tried, period), task):
        helped = fit_residual(dynamics, tried, tried.windows, task)
        its = judged(*helped)
        # It fades out over the widest motion, so what it gains in the rest counts as much.
        before, after = (
            Accuracy.of(d.next_states, everything, task) for d in (dynamics, helped[0])
        )
        gain = accuracy.missed(task) / its.missed(task)
        if gain > 1 and np.sqrt(gain * before.missed(task) / after.missed(task)) > RESIDUAL_GAIN:
            (dynamics, tried), accuracy = helped, its

    windows = Windows.of(recordings, task, sum(tried.timing))
    if dynamics.most.any():
        dynamics, found = fit_residual(dynamics, tried, windows, task)
    else:
        found = final_fit(tried.posterior.prior, tried.posterior.mean, tried.timing, windows)
        dynamics = dynamics.with_parameters(found.posterior.mechanism.parameters)

    variants = [dynamics.with_parameters(found.posterior.draw(rng)) for _ in range(VARIANTS)]
    beyond = anywhere(task, states, rng)
    far = far_off(everything, accuracy.errors, task)
    model = Model(
        dynamics,
        None,
        describe_robot(task),
        describe_purpose(task),
        np.fmax(far, disagreement(dynamics, variants, beyond, task)).astype(np.float32),
        found.timing.delay,
        lag=found.timing.lag,
        noise=sensor_noise(found, period),
        process_noise=process_noise(found, period),
    )
    return RigidFit(
        model, found, everything, accuracy, variants, beyond[:POSES, : len(task.joints)]
    )
