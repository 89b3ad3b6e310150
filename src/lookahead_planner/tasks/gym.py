"""A Gymnasium environment as a task. Its reward is learned, so it has no cost and no goal."""

import numpy as np

from lookahead_planner.arrays import Mask
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.environments import Spaces, spaces_of
from lookahead_planner.tasks.joint import Cost, Joint
from lookahead_planner.tasks.robot import RobotTask


class GymTask(Task):
    """environment: a Gymnasium id. A state is an observation, flattened."""

    environment: str

    @property
    def spaces(self) -> Spaces:
        return spaces_of(self.environment)

    @property
    def motors(self) -> RobotTask:
        """A robot's task with a joint for each number of an action, and no cost on it."""
        pairs = enumerate(self.spaces.limits.T.tolist())
        joints = {str(i): Joint(command=(a, b), cost=Cost(command=0)) for i, (a, b) in pairs}
        shared = {key: getattr(self, key) for key in self.model_fields_set - {"environment"}}
        return RobotTask(joints=joints, **shared)

    @property
    def wraps(self) -> Mask:
        """No number of an observation is known to be an angle."""
        return np.zeros(self.spaces.bounds.shape[1], bool)


# A task whose states and actions are vectors of real numbers.
ContinuousTask = RobotTask | GymTask
