"""What a new task says of an arm in space: its likely tool, and a floor under its base."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.body import Body, body_for
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle
from lookahead_planner.urdf import RobotJoints, joined_link, locate

# What makers call the link that is to be placed, the likeliest first.
TOOL_WORDS = ("tcp", "tool", "grasp", "effector|(?<![a-z])eef?(?![a-z])", "grip|hand", "flange")
# An arm hangs if it starts further below its base than this share of its reach.
HANGING_SHARE = 0.1
# Each link has to clear the floor, by this many clearances, in this share of random poses.
POSES, CLEARANCES, CLEAR_SHARE = 200, 1.1, 0.25
# The floor's sides, in reaches. Random poses do not show all of the reach, nor does a missing mesh.
SIDES = np.array([4, 4, 0.2])


class ArmInSpace(NamedTuple):
    """floor: None if the arm hangs below its base. uncovered: links whose meshes are missing."""

    tool: str
    floor: Obstacle | None
    uncovered: tuple[str, ...]


def is_arm(task: RobotTask) -> bool:
    """Whether it is a chain of motors that has no need to swing."""
    pendulum = task.interface == "effort" and all(j.continuous for j in task.joints.values())
    return len(task.joints) > 1 and not (task.swings or pendulum)


def arm_in_space(task: RobotTask, urdf: str) -> ArmInSpace:
    """This fits the arm's spheres, which later commands find in the cache."""
    description = RobotJoints(locate(urdf), task.joints)
    body = body_for(task.model_copy(update={"urdf": urdf}))
    start = [
        description.places[name] if (first := description.joints[name].initial) is None else first
        for name in task.joints
    ]
    return ArmInSpace(_tool(body, description), _floor(task, body, start), body.uncovered)


def _tool(body: Body, description: RobotJoints) -> str:
    """Of the links that are fixed to the end of the longest chain, the best named or the last."""
    tree = body.tree
    loose = {
        joined_link(joint, "child")
        for joint in description.robot.findall("joint")
        if joint.get("name") in description.joints
    }
    fixed = [int(tree.moved_by.sum(1).argmax())]
    for link, name in enumerate(tree.links):
        if tree.parents[link] in fixed and name not in loose:
            fixed.append(link)
    names = list(dict.fromkeys(tree.links[link] for link in fixed))
    named = (n for words in TOOL_WORDS for n in names[::-1] if re.search(words, n, re.IGNORECASE))
    return next(named, names[-1])


def _floor(task: RobotTask, body: Body, start: Sequence[float]) -> Obstacle | None:
    tree, moving = body.tree, body.moving
    poses = np.vstack([start, task.random_poses(POSES)])
    origins = np.stack([frame.translation for frame in tree.frames(poses)], 1)
    # The base is the lowest fixed link with a shape: a `world` link may lie well below it.
    covered = np.isin(range(len(moving)), body.owners)
    shaped = covered | np.isin(tree.links, body.uncovered)
    carrier = tree.parents[np.flatnonzero(tree.drivers != NONE)[0]]
    base = min(origins[0, shaped & ~moving], key=lambda p: p[2], default=origins[0, carrier])
    lowest, reach = _extent(body, poses, origins - base, base)
    if not reach or lowest[0, moving].min() < -HANGING_SHARE * reach:
        return None
    # A link that turns just above the base could otherwise never keep the clearance.
    usual = np.quantile(lowest[:, moving & covered], 1 - CLEAR_SHARE, axis=0).min(initial=math.inf)
    top = math.floor(1000 * (base[2] + min(usual - CLEARANCES * task.clearance, 0)) + 1e-6) / 1000
    sides = np.ceil(10 * reach * SIDES) / 10
    return Obstacle(box=sides, position=np.round([*base[:2], top - sides[2] / 2], 3) + 0.0)


def _extent(body: Body, poses: Doubles, origins: Doubles, base: Doubles) -> tuple[Doubles, float]:
    """(poses, links), the height of each link above the base; and the furthest that one gets."""
    centres, radii = body.centres(poses) - base, body.spheres[:, 3]
    lowest = origins[..., 2].copy()
    np.minimum.at(lowest.T, body.owners, (centres[..., 2] - radii).T)
    outmost = (np.linalg.norm(centres, axis=-1) + radii)[:, body.moving[body.owners]]
    return lowest, outmost.max(initial=np.linalg.norm(origins[:, body.moving], axis=-1).max())
