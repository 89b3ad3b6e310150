"""What a new task under efforts takes from a URDF's masses: how fast it may go, or how it hangs."""

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.supervision.checkup.efforts import halt_seconds
from lookahead_planner.supervision.checkup.limits import LONGEST_HALT
from lookahead_planner.tasks.robot import RobotTask

# A URDF's masses may be made up, so they slow an arm to no less than this share of its speeds.
SLOWEST = 0.25
# Shares of the speeds are multiples of this.
STEP = 0.05
# A rig is let down its slope by steps of these sizes, in rad or m. A smaller pull is rounding.
DESCENT, LEAST_PULL = np.geomspace(0.2, 1e-4, 300), 1e-9
# A rig that hangs further than this from its target has to be swung up.
FALLEN = 0.5


def speed_share(task: RobotTask) -> float:
    """Of the task's speeds, from which the motors can halt the arm in good time."""
    seconds = halt_seconds(task, Mechanism.of_urdf(task))
    if seconds <= LONGEST_HALT:
        return 1.0
    return max(STEP * int(LONGEST_HALT / seconds / STEP), SLOWEST)


def hanging(task: RobotTask) -> Doubles | None:
    """The positions that it falls to from its target, or None if it stays near that."""
    rig, joints = Mechanism.of_urdf(task), task.joints.values()
    target = np.array([joint.target for joint in joints])
    low, high = np.transpose([joint.position or (-np.inf, np.inf) for joint in joints])
    pose = target + DESCENT[-1]  # off any balance
    for step in DESCENT:
        pull = -rig.holding(pose)
        pose = (pose + step * pull / max(np.abs(pull).max(), LEAST_PULL)).clip(low, high)
    fall = shortest(pose - target, task.wraps[: len(target)])
    return pose if np.abs(fall).max() > FALLEN else None
