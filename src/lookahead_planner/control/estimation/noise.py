"""How far a rigid body's readings and its model's steps are to be trusted."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.model import Model
from lookahead_planner.tasks.robot import RobotTask

# What single precision leaves of a position and of a velocity.
FINEST = (1e-6, 1e-5)
# A model that does not say what it misses is taken to miss by this share of what is far off.
USUAL_MISS = 0.1


class Noise(NamedTuple):
    """Standard deviations, none of which is zero.

    sensors: (state,). accelerations: (joints,), that the model misses.
    efforts: (joints,), in command units, that would make up those accelerations.
    """

    sensors: Doubles
    accelerations: Doubles
    efforts: Doubles

    @classmethod
    def of(cls, task: RobotTask, model: Model) -> "Noise":
        mechanism, joints = model.mechanism, len(task.joints)
        assert mechanism
        sensors = np.maximum(0 if model.noise is None else model.noise, np.repeat(FINEST, joints))
        missed = model.process_noise
        if missed is None:
            missed = USUAL_MISS * model.far[joints:] * task.rate
        accelerations = np.maximum(missed, FINEST[1] * task.rate, dtype=float)
        pose = np.array([joint.target for joint in task.joints.values()], float)
        mobility = (
            np.linalg.pinv(mechanism.mass_matrix(pose)).diagonal() * mechanism.parameters.gain
        )
        return cls(sensors, accelerations, np.abs(accelerations / mobility))
