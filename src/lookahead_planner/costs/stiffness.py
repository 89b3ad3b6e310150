"""Weights for a rigid-body arm that tracks routes. No servo makes it stiff, so these have to."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

# A velocity's error counts as much as the distance that it covers in so many seconds.
VELOCITY_SECONDS = 0.02
# An error of about this many rad or m calls for a full command, unless the joint would then ring at
# over so many rad/s, which a few milliseconds of unknown delay would make it do for good.
FULL_ERROR, FASTEST = 0.04, 35.0
POSES = 32


def stiffened(task: RobotTask, mechanism: Mechanism) -> RobotTask:
    """The task with these in place of the weights that it leaves out."""
    # A joint is lightest when the others give way to it.
    lightness = np.linalg.pinv(usual_inertias(task, mechanism)).diagonal(0, 1, 2)
    ringing = FASTEST**2 / np.abs(np.median(lightness, 0) * mechanism.parameters.gain)
    stiffness = np.minimum(np.abs(task.command_limits).max(0) / FULL_ERROR, ringing)
    weights = {}
    for (name, joint), each in zip(task.joints.items(), stiffness.tolist(), strict=True):
        own = {"velocity": VELOCITY_SECONDS**2, "command": each**-2 if each > 0 else 0.0}
        for key in own.keys() - joint.cost.model_fields_set if joint.cost.position else ():
            weights[f"{name}.{key}"] = min(own[key] * joint.cost.position, MAX_NUMBER)
    return task.with_weights(weights)


def usual_inertias(task: RobotTask, mechanism: Mechanism) -> Doubles:
    """(POSES, joints, joints): its mass matrices in poses from all over the joints' ranges."""
    return mechanism.mass_matrix(task.random_poses(POSES))
