"""What a new task under efforts takes from a URDF's masses: speeds, where it hangs, its wheels."""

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
# Over a turn, a reaction wheel changes its inertias and its share of its effort by under this.
UNBALANCE = 0.05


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


def upright(task: RobotTask) -> float | None:
    """The highest angle of a pendulum, if its motor is too weak to hold it at every other."""
    angles = np.radians(np.arange(-179.0, 181))
    holding = Mechanism.of_urdf(task).holding(angles[:, None])[:, 0]
    if np.abs(holding).max() <= np.abs(task.command_limits).min():
        return None
    return float(angles[(holding.cumsum() - holding / 2).argmax()])


def reaction_wheels(task: RobotTask) -> dict[str, float]:
    """The driven joints that turn nothing but a balanced wheel.

    Each comes with the speed that the rig would take from it, for a unit of its own.
    """
    rig, joints, wheels = Mechanism.of_urdf(task), list(task.joints.values()), {}
    bearing = rig.linkage.drivers[[body for body in rig.linkage.parents if body >= 0]]
    passive = [i for i, joint in enumerate(joints) if not joint.command]
    for i, (name, limits) in zip(task.driven, task.commanded.items(), strict=True):
        poses = np.tile([joint.target for joint in joints], (8, 1))
        poses[:, i] = np.linspace(0, 2 * np.pi, len(poses), endpoint=False)
        masses = rig.mass_matrix(poses)
        own, whole = masses[0, i, i], masses[0].diagonal()[passive].max()
        even = np.ptp(masses[:, i], axis=0).max() < UNBALANCE * own
        level = np.ptp(rig.holding(poses)[:, i]) < UNBALANCE * np.ptp(limits)
        if joints[i].continuous and i not in bearing and even and level and own < whole:
            wheels[name] = float(own / whole)
    return wheels
