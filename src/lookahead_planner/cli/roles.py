"""What a task makes of each joint of a URDF, and which kind of command suits the robot."""

import logging
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum

from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import WHOLE_TURN
from lookahead_planner.urdf import INTERFACES, UrdfJoint

log = logging.getLogger(__name__)

GRIPPER_WORDS = re.compile("grip|finger|thumb|knuckle|jaw|claw", re.IGNORECASE)


class Role(Enum):
    """Those that are left out of a task are named by the reason."""

    COMMANDED = "commanded"
    PASSIVE = "passive"
    GRIPPER = "it is a gripper's, which has a controller of its own"
    MIMIC = "it mimics another joint"
    ELSEWHERE = "something else drives it"


def grippers(joints: Sequence[UrdfJoint]) -> set[str]:
    """Joints that have a gripper's name, or that one on another branch mimics, as an opposite
    finger does; unless they carry other joints. A robot that is only a hand has none.
    """
    parents = {joint.name: joint.parent for joint in joints}

    def chain(name: str | None) -> list[str]:
        """A joint, and all from there to the base."""
        names = []
        while name:
            names.append(name)
            name = parents[name]
        return names

    own = [joint for joint in joints if joint.leader is None]
    likely = {joint.name for joint in own if GRIPPER_WORDS.search(joint.name)}
    likely |= {j.leader for j in joints if j.leader and j.leader not in chain(j.name)}
    arm = {name for joint in own if joint.name not in likely for name in chain(joint.name)}
    movable = any(joint.interfaces != () for joint in own if joint.name in arm)
    return likely - arm if movable else set()


def arm_joints(joints: Sequence[UrdfJoint]) -> list[UrdfJoint]:
    """Those that are neither a gripper's nor a mimic."""
    hand = grippers(joints)
    return [joint for joint in joints if joint.leader is None and joint.name not in hand]


def usual_interface(joints: Sequence[UrdfJoint]) -> str:
    """Positions for an arm, as its driver is likeliest to take those; efforts for what swings.

    Of those that `<ros2_control>` offers, it is one that most joints can be commanded by.
    """
    arm = arm_joints(joints)
    if all(joint.interfaces is None for joint in arm):
        motors = ["effort" in joint.limits for joint in arm]
        swings = any(motors) and (not all(motors) or all(joint.continuous for joint in arm))
        bounded = all("position" in joint.limits or _has_motor(joint) for joint in arm)
        if not swings and bounded and any("position" in joint.limits for joint in arm):
            return "position"
        order = ["effort", "velocity", "position"]
        return next((kind for kind in order if any(_takes(j, kind) for j in arm)), order[0])
    swings = any(_passive(joint) for joint in arm)
    order = ["effort", "velocity", "position"] if swings else ["position", "velocity", "effort"]
    best = max(order, key=lambda kind: sum(_takes(joint, kind) for joint in arm))
    for kind in order[: order.index(best)]:
        for fault in [joint.unusable[kind] for joint in arm if kind in joint.unusable][:1]:
            log.warning("%s commands are passed over, since %s", kind, fault)
    return best


def roles(
    joints: Sequence[UrdfJoint], interface: str, driven: Collection[str] | None = None
) -> dict[str, Role]:
    """driven: the joints to command, if a running controller says so and not the URDF."""
    hand, found = grippers(joints), {}
    for joint in joints:
        own = joint.leader is None and joint.name not in hand
        wanted = own and _offers(joint, interface) if driven is None else joint.name in driven
        if wanted and interface in joint.unusable:
            raise LookaheadError(f"{joint.unusable[interface]}; {_remedy(joints, interface)}")
        if wanted and _limited(joint, interface):
            found[joint.name] = Role.COMMANDED
        elif wanted and driven is not None:
            raise LookaheadError(
                f"joint '{joint.name}' has no {interface} limit; give it in <limit>"
            )
        elif not own:
            found[joint.name] = Role.GRIPPER if joint.leader is None else Role.MIMIC
        elif joint.interfaces is None and driven is not None:
            found[joint.name] = Role.ELSEWHERE if _has_motor(joint) else Role.PASSIVE
        elif wanted or _passive(joint) or (interface == "effort" and not joint.interfaces):
            found[joint.name] = Role.PASSIVE
        else:
            found[joint.name] = Role.ELSEWHERE
    if Role.COMMANDED not in found.values():
        offered = any(_offers(joint, interface) for joint in arm_joints(joints))
        why = f"no joint takes {interface} commands inside known limits"
        if not offered:
            why = f"the URDF's <ros2_control> offers no {interface} commands for the arm"
        raise LookaheadError(f"{why}; {_remedy(joints, interface)}")
    return found


def as_commanded(joint: UrdfJoint, interface: str) -> UrdfJoint:
    """A continuous joint that may be sent less than a turn of positions is one with limits."""
    if not joint.continuous or interface != "position":
        return joint
    low, high = joint.limits.get("position", (-math.inf, math.inf))
    return replace(joint, continuous=high - low >= WHOLE_TURN)


def _remedy(joints: Sequence[UrdfJoint], failed: str) -> str:
    """Only what will work."""
    arm = arm_joints(joints)
    others = [
        f"--interface {kind}"
        for kind in INTERFACES
        if any(_takes(joint, kind) for joint in arm)
        and not any(kind in joint.unusable for joint in arm)
    ]
    if any(_offers(joint, failed) for joint in arm):
        mend = "mend its limits in the URDF"
    else:
        mend = "add a <command_interface> for each joint that has a motor"
    return f"choose {' or '.join(others)}" if others else mend


def _offers(joint: UrdfJoint, interface: str) -> bool:
    return joint.interfaces is None or interface in joint.interfaces


def _limited(joint: UrdfJoint, interface: str) -> bool:
    """Whether the range of its commands is known. A continuous joint's positions need none."""
    endless = interface == "position" and joint.continuous
    return interface in joint.limits or (endless and (bool(joint.interfaces) or _has_motor(joint)))


def _takes(joint: UrdfJoint, interface: str) -> bool:
    usable = interface not in joint.unusable
    return usable and _offers(joint, interface) and _limited(joint, interface)


def _has_motor(joint: UrdfJoint) -> bool:
    """A URDF gives a joint that turns freely no effort, or an effort of 0."""
    return "effort" in joint.limits


def _passive(joint: UrdfJoint) -> bool:
    """Whether `<ros2_control>` only reads it, or leaves it out and it seems to have no motor."""
    return not joint.interfaces and (joint.listed or not _has_motor(joint))
