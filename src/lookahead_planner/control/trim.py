"""Remove the steady error that friction or a payload leaves in joints under effort commands."""

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask, shortest
from lookahead_planner.models.model import Anchor
from lookahead_planner.tasks.robot import RobotTask

SECONDS = 0.6
# Near is this share of the distance that top speed covers in one time constant of the approach.
NEAR = 0.5
# The largest trim, as a share of the command's range.
MOST = 0.15


class Trim:
    """An effort to add, which grows while joints near their goal close in on it too slowly.

    pace: as in `Guide`. efforts: (rows, actions).
    """

    def __init__(self, task: RobotTask, anchor: Anchor, pace: Floats, rows: int) -> None:
        joints = len(pace)
        self._rest, self._wraps = anchor.state[:joints], task.wraps[:joints]
        self._stiffness = anchor.gain[:, :joints].T * (pace > 0)[:, None]
        self._lag = np.divide(1, pace, out=np.zeros(joints), where=pace > 0)
        speeds = [np.ptp(joint.velocity or 0) / 2 for joint in task.joints.values()]
        self._near = np.where(pace > 0, NEAR * self._lag * speeds, np.inf)
        self._most = MOST * np.ptp(list(task.commanded.values()), axis=1)
        self._share = min(0.1, 1 / task.rate / SECONDS)
        self.efforts = np.zeros((rows, joints))

    def restart(self, rows: Mask) -> None:
        self.efforts[rows] = 0

    def follow(self, states: Doubles) -> None:
        """states: (rows, state), one period after the last."""
        joints = len(self._rest)
        error = shortest(states[:, :joints] - self._rest, self._wraps)
        behind = error + self._lag * states[:, joints:]
        near = (np.maximum(np.abs(error), np.abs(behind)) < self._near).all(1, keepdims=True)
        change = np.where(near, behind @ self._stiffness, self.efforts)
        self.efforts = (self.efforts - self._share * change).clip(-self._most, self._most)
