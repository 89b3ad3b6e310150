"""Begin a rigid-body arm's plan along each new reference that the arm is on.

Around a plan at rest, dry friction looks like a damper, and the arm would start with a jolt.
"""

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.reference import Reference
from lookahead_planner.optimizers import Optimizer
from lookahead_planner.optimizers.ilqr import IterativeLqr
from lookahead_planner.tasks.robot import RobotTask

# An arm is on its reference within so many rad or m.
NEARLY_ON = 0.05


class SettingOff:
    def __init__(self, task: RobotTask) -> None:
        self._wraps = task.wraps[: len(task.joints)]
        self._times: Doubles | None = None  # of the reference that it last saw

    def __call__(self, optimizer: Optimizer, reference: Reference) -> None:
        """Once a decision, after the reference has been laid out."""
        if reference.times is self._times:
            return
        self._times, batch, joints = reference.times, optimizer.batch, len(self._wraps)
        if isinstance(optimizer, IterativeLqr) and len(batch.history) == 1:
            steps, here = batch.reference[:, : 3 * joints].astype(float), batch.states[0, :joints]
            ahead = shortest(steps[:, joints : 2 * joints] - here, self._wraps)
            steps[:, joints : 2 * joints] = here + ahead
            steps[:, :joints] -= batch.disturbances
            if np.abs(ahead[0]).max() < NEARLY_ON:
                optimizer.suggest(steps)
