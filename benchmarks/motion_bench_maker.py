"""MotionBenchMaker's Panda problems, and a judge of collisions that shares no code with ours.

The folder holds `panda_problems.json`, `panda_spherized.urdf` and `panda.srdf`.
"""

import json
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from lookahead_planner.kinematics.body import body_for
from lookahead_planner.kinematics.poses import quaternion_of
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle
from lookahead_planner.urdf import read_urdf

URDF, SRDF, TOOL = "panda_spherized.urdf", "panda.srdf", "panda_hand"
CLEARANCE, ACCELERATION, JERK = 0.002, 15.0, 500.0
INERTIAL = (
    '<inertial><mass value="1"/>'
    '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
)


class Problem(NamedTuple):
    """position, orientation: of the tool at `goal`. number: in its scene, from 1 on."""

    scene: str
    start: np.ndarray
    goal: np.ndarray
    position: np.ndarray
    orientation: np.ndarray
    obstacles: dict[str, Obstacle]
    number: int

    @property
    def tuning(self) -> bool:
        """True for half of each scene."""
        return self.number % 2 == 0


def task_keys(folder: Path, rate: int = 100) -> dict:
    """The Panda under position commands, with the URDF's speeds and hard limits.

    Four goals lie beyond the soft limit of joint 4.
    """
    joints = {}
    for joint in read_urdf(folder / URDF).findall("joint[@type='revolute']"):
        low, high, speed = (
            float(joint.find("limit").get(k)) for k in ("lower", "upper", "velocity")
        )
        joints[joint.get("name")] = {
            "command": (low, high),
            "position": (low, high),
            "velocity": (-speed, speed),
            "acceleration": ACCELERATION,
            "jerk": JERK,
        }
    space = {"urdf": str(folder / URDF), "srdf": str(folder / SRDF), "clearance": CLEARANCE}
    return {"rate": rate, "interface": "position", "joints": joints, "tool": {"link": TOOL}} | space


def panda_task(folder: Path) -> RobotTask:
    return load_task(task_keys(folder))


def problems(folder: Path) -> list[Problem]:
    """Those whose start and goal have the clearance, by the judge: 694 of 700."""
    tree, judge = body_for(panda_task(folder)).tree, Judge(folder)
    seen, found = Counter(), []
    for given in json.loads((folder / "panda_problems.json").read_text()):
        obstacles = {name: Obstacle(**keys) for name, keys in given["obstacles"].items()}
        ends = np.array([given["start"], given["goal"]])
        seen[given["scene"]] += 1
        if judge.least_distance(obstacles, ends) >= CLEARANCE:
            rotation, position = tree.frames(ends[1])[tree.index(TOOL)]
            pose, number = (position, quaternion_of(rotation)), seen[given["scene"]]
            found.append(Problem(given["scene"], *ends, *pose, obstacles, number))
    return found


class Judge:
    """PyBullet places the URDF's spheres, and FCL measures from them to the obstacles."""

    def __init__(self, folder: Path) -> None:
        import pybullet
        from pybullet_utils.bullet_client import BulletClient

        robot = ElementTree.parse(folder / URDF).getroot()
        spheres = [
            (
                link.get("name"),
                [float(x) for x in part.find("origin").get("xyz").split()],
                float(part.find("geometry/sphere").get("radius")),
            )
            for link in robot.findall("link")
            for part in link.findall("collision")
        ]
        self._bullet = BulletClient(pybullet.DIRECT)
        self._robot = self._load_links(robot)
        count = self._bullet.getNumJoints(self._robot)
        joints = [self._bullet.getJointInfo(self._robot, i) for i in range(count)]
        self._driven = [joint[0] for joint in joints if joint[2] != pybullet.JOINT_FIXED]
        self._links = list(range(count))
        places = {joint[12].decode(): joint[0] + 1 for joint in joints}
        names, self._centres, self._radii = map(np.array, zip(*spheres, strict=True))
        self._owners = np.array([places.get(name, 0) for name in names])
        disabled = ElementTree.parse(folder / SRDF).findall("disable_collisions")
        skipped = [{pair.get("link1"), pair.get("link2")} for pair in disabled]
        self._pairs = np.array(
            [
                (a, b)
                for a, b in combinations(range(len(names)), 2)
                if names[a] != names[b] and {names[a], names[b]} not in skipped
            ]
        )

    def _load_links(self, robot: ElementTree.Element) -> int:
        """Without their shapes, since the meshes are not in the folder."""
        for link in robot.findall("link"):
            link[:] = [ElementTree.fromstring(INERTIAL)]
        with TemporaryDirectory() as folder:
            ElementTree.ElementTree(robot).write(path := f"{folder}/links.urdf")
            return self._bullet.loadURDF(path, useFixedBase=True)

    def _place(self, position: np.ndarray) -> np.ndarray:
        self._bullet.resetJointStatesMultiDof(self._robot, self._driven, position[:, None].tolist())
        states = self._bullet.getLinkStates(self._robot, self._links, computeForwardKinematics=True)
        origins = np.array([(0, 0, 0), *(state[4] for state in states)])
        turns = Rotation.from_quat([(0, 0, 0, 1), *(state[5] for state in states)])
        return origins[self._owners] + turns[self._owners].apply(self._centres)

    def least_distance(self, obstacles: dict[str, Obstacle], positions: np.ndarray) -> float:
        """At any of (n, 7), between links or to an obstacle. It is negative for a collision."""
        import fcl

        centres = np.array([self._place(position) for position in np.asarray(positions, float)])
        first, second = self._pairs.T
        apart = np.linalg.norm(centres[:, first] - centres[:, second], axis=-1)
        least = (apart - self._radii[first] - self._radii[second]).min()
        moving = self._owners > 0
        for obstacle in obstacles.values():
            if obstacle.box:
                shape, sides = fcl.Box(*obstacle.box), obstacle.box
            elif obstacle.cylinder:
                radius, length = obstacle.cylinder.radius, obstacle.cylinder.length
                shape, sides = fcl.Cylinder(radius, length), (2 * radius, 2 * radius, length)
            else:
                shape, sides = fcl.Sphere(obstacle.sphere), (2 * obstacle.sphere,) * 3
            turn = Rotation.from_quat(obstacle.orientation).as_matrix()
            placed = fcl.CollisionObject(shape, fcl.Transform(turn, obstacle.position))
            # No sphere is nearer than it is to the planes of a box around the shape.
            bounds = (abs((centres - obstacle.position) @ turn) - np.divide(sides, 2)).max(-1)
            bounds = np.where(moving, bounds - self._radii, np.inf)
            near = np.argwhere(bounds < least)
            for step, i in near[bounds[tuple(near.T)].argsort()]:
                if bounds[step, i] >= least:
                    break
                ball = fcl.Sphere(self._radii[i]), fcl.Transform(centres[step, i])
                least = min(least, fcl.distance(fcl.CollisionObject(*ball), placed))
                if least < 0:
                    return float(least)
        return float(least)
