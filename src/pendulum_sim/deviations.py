"""Make a URDF's robot differ from what its file says, as a task's `simulation` asks."""

from contextlib import suppress
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.tasks.robot import RobotTask, Simulation

BY_JOINT = ("friction", "damping", "rotor")
INTERFACES = {
    "sag": "position",
    "rotor": "effort",
    "gain": "effort",
    "gravity_compensation": "effort",
}


def check_keys(task: RobotTask, scene: Simulation) -> None:
    """Raise for a key that would have no effect."""
    for key in BY_JOINT:
        for name in getattr(scene, key).keys() - task.joints.keys():
            raise LookaheadError(
                f"'{key}' names '{name}', which is no joint of the task; "
                f"{suggest(name, task.joints)}"
            )
    for key, interface in INTERFACES.items():
        if task.interface != interface and getattr(scene, key) != getattr(Simulation(), key):
            raise LookaheadError(
                f"'{key}' is for {interface} commands, not {task.interface} commands"
            )


def deviate(robot: Element, scene: Simulation) -> None:
    """Change the masses and the damping in place."""
    if scene.mass_error:
        links = robot.findall("link")
        errors = np.random.default_rng(scene.seed).uniform(-1, 1, len(links)) * scene.mass_error
        for link, error in zip(links, errors.tolist(), strict=True):
            for part in link.findall("inertial/mass") + link.findall("inertial/inertia"):
                for key in part.attrib:
                    _change(part, key, times=1 + error)
    for joint in robot.findall("joint"):
        if added := scene.damping.get(joint.get("name", "")):
            for dynamics in joint.findall("dynamics") or [SubElement(joint, "dynamics")]:
                _change(dynamics, "damping", plus=added)


def _change(part: Element, key: str, times: float = 1.0, plus: float = 0.0) -> None:
    with suppress(ValueError):  # what is no number is left for PyBullet to judge
        part.set(key, repr(float(part.get(key, "0")) * times + plus))
