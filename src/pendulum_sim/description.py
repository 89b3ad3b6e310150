"""What every engine reads from a task's URDF: its joints, their first places, and the mimics."""

import math
from typing import NamedTuple

from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import locate, moving_joints, read_urdf

UNLIMITED = (-1e6, 1e6)


class Mimic(NamedTuple):
    """A joint's position is `multiplier` times its leader's, plus `offset`."""

    leader: str
    multiplier: float
    offset: float


class Description:
    """joints: all that move, by name.

    mimics: by name. No leader is itself a mimic.
    places: each joint at 0, or mid-range if its limits bar 0, or where its leader puts it.
    """

    def __init__(self, task: RobotTask) -> None:
        if not task.simulation:
            raise LookaheadError("the task has no 'simulation' part to name its URDF")
        self.scene, self.path = task.simulation, locate(task.simulation.urdf)
        self.robot = read_urdf(self.path)
        self.joints = {joint.name: joint for joint in moving_joints(self.robot)}
        for name in task.joints.keys() - self.joints.keys():
            raise LookaheadError(
                f"{self.path} has no moving joint '{name}'; {suggest(name, self.joints)}"
            )
        stated = self._stated_mimics()
        self.mimics = {name: self._traced(name, stated) for name in stated}
        for name in self.mimics.keys() & task.commanded.keys():
            raise LookaheadError(
                f"joint '{name}' mimics '{self.mimics[name].leader}' in {self.path}, so it takes "
                "no commands; remove its 'command' from the task"
            )
        self.places: dict[str, float] = {}
        for name, joint in self.joints.items():
            low, high = joint.limits.get("position", UNLIMITED)
            if name in task.joints:
                low, high = task.joints[name].position or (low, high)
            self.places[name] = 0.0 if low < 0 < high else (low + high) / 2
        for name, (leader, multiplier, offset) in self.mimics.items():
            self.places[name] = multiplier * self.places[leader] + offset

    def initial_positions(self) -> dict[str, float]:
        """Those that `<ros2_control>` gives for mock hardware."""
        value = "state_interface[@name='position']/param[@name='initial_value']"
        return {
            name: self._number(name, "initial_value", text)
            for joint in self.robot.findall("ros2_control/joint")
            if (name := joint.get("name", "")) in self.joints and (text := joint.findtext(value))
        }

    def _stated_mimics(self) -> dict[str, Mimic]:
        """Humble marks one in `<ros2_control>`. Jazzy goes by `<mimic>`, unless told not to."""
        stated = {
            joint.get("name", ""): dict(mimic.attrib)
            for joint in self.robot.findall("joint")
            for mimic in joint.findall("mimic")
        }
        for joint in self.robot.findall("ros2_control/joint"):
            name = joint.get("name", "")
            given = {p.get("name", ""): (p.text or "").strip() for p in joint.findall("param")}
            if joint.get("mimic", "").lower() == "false":
                stated.pop(name, None)
            elif given.get("mimic"):
                stated.setdefault(name, given | {"joint": given["mimic"]})
        return {
            name: Mimic(
                keys.get("joint", ""),
                self._number(name, "multiplier", keys.get("multiplier", "1")),
                self._number(name, "offset", keys.get("offset", "0")),
            )
            for name, keys in stated.items()
            if name in self.joints
        }

    def _traced(self, name: str, stated: dict[str, Mimic]) -> Mimic:
        """Follow a chain of mimics to the joint that leads them all."""
        leader, multiplier, offset = stated[name]
        for _ in stated:
            if leader in stated:
                leader, further, shift = stated[leader]
                multiplier, offset = multiplier * further, offset + multiplier * shift
        if leader in stated:
            raise LookaheadError(f"the mimic joints of {self.path} follow each other in a circle")
        if leader not in self.joints:
            raise LookaheadError(
                f"joint '{name}' of {self.path} mimics '{leader}', which is no moving joint"
            )
        return Mimic(leader, multiplier, offset)

    def _number(self, name: str, key: str, text: str) -> float:
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        raise LookaheadError(
            f"joint '{name}' of {self.path} has the {key} \"{text:.40}\", which is not a number"
        )
