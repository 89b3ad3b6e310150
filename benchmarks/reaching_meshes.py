"""MotionBenchMaker's problems for PyBullet's Panda, planned on spheres and judged on meshes."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np

from benchmarks.motion_bench_maker import CLEARANCE, SRDF, Problem, problems, task_keys
from benchmarks.panda import URDF
from benchmarks.reaching import LAG, PAYLOAD, RATE, solve, solved_row
from benchmarks.runs import trained
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle
from lookahead_planner.urdf import locate, locate_from, moving_joints, read_urdf
from pendulum_sim.bullet import connect
from pendulum_sim.geometry import MESH_MARGIN
from pendulum_sim.scenery import Scenery

# Metres. The judge measures no distance beyond this.
WITHIN = 0.01


def write_open_hand(path: Path) -> Path:
    """The Panda with its fingers fixed wide open, since most goals have a can between them."""
    robot = read_urdf(source := locate(URDF))
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(locate_from(source, mesh.get("filename"))))
    for finger in robot.findall("joint[@type='prismatic']"):
        origin, widest = finger.find("origin"), float(finger.find("limit").get("upper"))
        at, axis = (np.fromstring(p.get("xyz"), sep=" ") for p in (origin, finger.find("axis")))
        origin.set("xyz", " ".join(map(str, at + widest * axis)))
        finger.set("type", "fixed")
        finger[:] = [part for part in finger if part.tag != "mimic"]
    ElementTree.ElementTree(robot).write(path)
    return path


def meshed_panda(folder: Path, urdf: Path) -> RobotTask:
    """It has this URDF's ranges and speeds, and no SRDF: its pairs are worked out."""
    keys = task_keys(folder, RATE) | {"urdf": str(urdf), "srdf": None}
    for joint in moving_joints(read_urdf(urdf)):
        ranges = dict.fromkeys(("command", "position"), joint.limits["position"])
        keys["joints"][joint.name] |= ranges | {"velocity": joint.limits["velocity"]}
    return load_task(keys | {"simulation": {"lag": LAG, "payload": PAYLOAD}})


class MeshJudge:
    """PyBullet measures from the meshes' hulls, for the pairs of links that the SRDF leaves."""

    def __init__(self, urdf: Path, srdf: Path) -> None:
        self._bullet = bullet = connect(gui=False)
        self._robot = bullet.loadURDF(str(urdf), useFixedBase=True)
        self._scenery = Scenery(bullet, visible=False)
        joints = [bullet.getJointInfo(self._robot, i) for i in range(bullet.getNumJoints(0))]
        self._driven = [joint[0] for joint in joints if joint[2] != bullet.JOINT_FIXED]
        links = {-1: bullet.getBodyInfo(self._robot)[0]} | {joint[0]: joint[12] for joint in joints}
        disabled = ElementTree.parse(srdf).findall("disable_collisions")
        skipped = [{pair.get("link1"), pair.get("link2")} for pair in disabled]
        solid = [i for i in links if bullet.getCollisionShapeData(self._robot, i)]
        self._pairs = [
            (a, b)
            for a, b in combinations(solid, 2)
            if {links[a].decode(), links[b].decode()} not in skipped
        ]

    def least_distance(self, obstacles: dict[str, Obstacle], positions: np.ndarray) -> float:
        """At any of (n, 7), between links or to an obstacle. It is negative for a collision."""
        robot, closest, found = self._robot, self._bullet.getClosestPoints, [WITHIN]
        self._scenery.show(obstacles)
        for position in positions:
            self._bullet.resetJointStatesMultiDof(robot, self._driven, position[:, None].tolist())
            for body in self._scenery.bodies.values():
                found += [p[8] + MESH_MARGIN for p in closest(robot, body, WITHIN) if p[3] >= 0]
            for a, b in self._pairs:
                found += [p[8] + 2 * MESH_MARGIN for p in closest(robot, robot, WITHIN, a, b)]
        return min(found)


def leaves_room(planner: Planner, problem: Problem) -> bool:
    planner.reset()
    planner.set_obstacles(problem.obstacles)
    return planner.checker.distances([problem.start, problem.goal]).min() >= CLEARANCE


def reaching_meshes(folder: Path) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        urdf, given = write_open_hand(Path(scratch, "panda.urdf")), problems(folder)
        planner, judge = trained(meshed_panda(folder, urdf)), MeshJudge(urdf, folder / SRDF)
        chosen = [problem for problem in given if leaves_room(planner, problem)]
        gaps = [judge.least_distance(p.obstacles, np.array([p.start, p.goal])) for p in given]
        yield Row(
            "PyBullet's Panda: MotionBenchMaker's problems in which our spheres leave room",
            "",
            f"{len(chosen)} of {len(given)}; its meshes do in {sum(g >= CLEARANCE for g in gaps)}",
        )
        runs, distances = solve(planner, chosen, True, judge.least_distance)
    yield solved_row("those, with pose goals, judged on its meshes", 0.97, runs, distances)
