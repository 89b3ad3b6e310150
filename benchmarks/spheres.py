"""How well fitted spheres stand for real arms. PyBullet places the links, and FCL measures."""

import json
import os
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from benchmarks.timing import Row
from lookahead_planner.kinematics.body import Body, body_for
from lookahead_planner.tasks.file import load_task
from lookahead_planner.urdf import locate_from, moving_joints, read_urdf

POSES, POINTS, CLEARANCE, ROOM, MOST = 2000, 20_000, 0.01, 0.002, 0.015
OPEN = 0.04  # the Panda's fingers
# Under the `robots` folder of example-robot-data.
URDFS = {
    "UR5": "ur_description/urdf/ur5_robot.urdf",
    "SO-101": "so_arm_description/urdf/so101.urdf",
}
ORDINARY = {
    "Panda": {"ready": [0, -0.785, 0, -2.356, 0, 1.571, 0.785, OPEN]},
    "UR5": {
        "zero": [0] * 6,
        "home": [0, -1.571, 0, -1.571, 0, 0],
        "bent": [0, -1.571, 1.571, -1.571, -1.571, 0],
    },
    "SO-101": {"zero": [0] * 6, "folded": [0, -1.7, 1.55, 0.9, 0, 0]},
}


class Arm:
    """A URDF's collision meshes by link, as they are and as convex hulls, beside our body."""

    def __init__(self, urdf: Path) -> None:
        import trimesh

        robot = read_urdf(urdf)
        joints = [joint for joint in moving_joints(robot) if not joint.leader]
        self.limits = np.transpose([joint.limits["position"] for joint in joints])
        keys = {joint.name: {"command": joint.limits["position"]} for joint in joints}
        task = load_task({"rate": 100, "urdf": str(urdf), "joints": keys})
        with TemporaryDirectory() as empty, patch.dict(os.environ, XDG_CACHE_HOME=empty):
            started = thread_time()
            self.body: Body = body_for(task)
            self.seconds = thread_time() - started
        self.meshes = {}
        for link in robot.findall("link"):
            for part in link.findall("collision/geometry/mesh/../.."):
                file = locate_from(urdf, part.find("geometry/mesh").get("filename"))
                mesh = trimesh.load_mesh(file, skip_materials=True)
                origin = part.find("origin").attrib if part.find("origin") is not None else {}
                xyz, rpy = (np.fromstring(origin.get(k, "0 0 0"), sep=" ") for k in ("xyz", "rpy"))
                mesh.vertices = Rotation.from_euler("xyz", rpy).apply(mesh.vertices) + xyz
                self.meshes.setdefault(link.get("name"), []).append(mesh)
        self.hulls = {link: [m.convex_hull for m in each] for link, each in self.meshes.items()}
        self.adjacent = [
            {joint.find(end).get("link") for end in ("parent", "child")}
            for joint in robot.findall("joint")
        ]
        self._load_links(robot, list(keys))

    def _load_links(self, robot: ElementTree.Element, joints: list[str]) -> None:
        import pybullet
        from pybullet_utils.bullet_client import BulletClient

        for link in robot.findall("link"):
            link[:] = link.findall("inertial")
        self._bullet = bullet = BulletClient(pybullet.DIRECT)
        with TemporaryDirectory() as folder:
            ElementTree.ElementTree(robot).write(path := f"{folder}/links.urdf")
            self._robot = bullet.loadURDF(path, useFixedBase=True)
        known = [bullet.getJointInfo(0, i) for i in range(bullet.getNumJoints(self._robot))]
        self._links = {joint[12].decode(): joint[0] for joint in known}
        places = {joint[1].decode(): joint[0] for joint in known}
        self._columns = {
            places[joint.name]: joints.index(joint.leader or joint.name)
            for joint in moving_joints(robot)
        }

    def spheres(self, link: str) -> np.ndarray:
        return self.body.spheres[np.take(self.body.tree.links, self.body.owners) == link]

    def place(self, solids: dict[str, list], position: np.ndarray) -> None:
        import fcl

        for joint, column in self._columns.items():
            self._bullet.resetJointState(self._robot, joint, position[column])
        for link in solids.keys() & self._links.keys():
            state = self._bullet.getLinkState(self._robot, self._links[link], 0, True)
            for solid in solids[link]:
                solid.setTransform(fcl.Transform(np.roll(state[5], 1), state[4]))

    def sphere_gaps(self, positions: np.ndarray) -> np.ndarray:
        """(poses,): the least distance between the spheres of any pair that is checked."""
        body, gaps = self.body, []
        centres = body.centres(positions)
        for a, b in ((body.owners == a, body.owners == b) for a, b in body.pairs):
            apart = np.linalg.norm(centres[:, a, None] - centres[:, None, b], axis=-1)
            gaps.append((apart - body.spheres[a, 3, None] - body.spheres[b, 3]).min((1, 2)))
        return np.min(gaps, 0)


def _solids(meshes: dict[str, list]) -> dict[str, list]:
    import fcl

    def solid(mesh):
        model = fcl.BVHModel()
        model.beginModel(len(mesh.vertices), len(mesh.faces))
        model.addSubModel(mesh.vertices, mesh.faces)
        model.endModel()
        return fcl.CollisionObject(model)

    return {link: [solid(mesh) for mesh in each] for link, each in meshes.items()}


def _outside(points: np.ndarray, spheres: np.ndarray) -> np.ndarray:
    return (np.linalg.norm(points[:, None] - spheres[:, :3], axis=-1) - spheres[:, 3]).min(1)


def _stand_out(arm: Arm, meshes: dict[str, list]) -> dict[str, float]:
    """By link: how far from these meshes a point of its spheres is, outside the hulls."""
    import fcl

    rays, furthest = Rotation.random(300, 0).apply([0, 0, 1]), {}
    for link, solids in _solids(meshes).items():
        spheres = arm.spheres(link)
        points = (spheres[:, None, :3] + spheres[:, None, 3:] * rays).reshape(-1, 3)
        points = points[_outside(points, spheres) > -1e-9]
        for hull in arm.hulls[link]:
            points = points[Delaunay(hull.vertices).find_simplex(points) < 0]
        probes = (fcl.CollisionObject(fcl.Sphere(1e-9), fcl.Transform(x)) for x in points)
        furthest[link] = max(min(fcl.distance(s, probe) for s in solids) for probe in probes)
    return furthest


def _fit(name: str, arm: Arm) -> Iterator[Row]:
    import trimesh

    worst = max(
        _outside(np.concatenate([mesh.vertices, sampled]), arm.spheres(link)).max()
        for link in arm.meshes
        for mesh in arm.meshes[link] + arm.hulls[link]
        for sampled in [trimesh.sample.sample_surface(mesh, POINTS, seed=0)[0]]
    )
    count = f"{len(arm.body.spheres)} spheres in {arm.seconds:.1f} s"
    words = f"{count}; the furthest point is {1e3 * worst:.2g} mm outside them"
    yield Row(f"{name}: spheres cover its meshes and their hulls", "all", words, worst <= 1e-9)
    hulls, meshes = _stand_out(arm, arm.hulls), _stand_out(arm, arm.meshes)
    most, link = max(hulls.values()), max(meshes, key=meshes.get)
    yield Row(
        f"{name}: spheres stand out from the hulls",
        f"{1e3 * MOST:g} mm",
        f"{1e3 * most:.1f} mm; from the triangles of `{link}`, {1e3 * meshes[link]:.0f} mm",
        most <= MOST,
    )


def _touching(arm: Arm, meshes: dict[str, list], positions: np.ndarray) -> np.ndarray:
    """(poses,): whether links touch, other than adjacent ones and those that always do."""
    import fcl

    solids, found = _solids(meshes), []
    pairs = [pair for pair in combinations(solids, 2) if set(pair) not in arm.adjacent]
    for position in positions:
        arm.place(solids, position)
        found.append(
            [any(fcl.collide(*two) for two in product(solids[a], solids[b])) for a, b in pairs]
        )
    return np.array(found)[:, ~np.all(found, 0)].any(1)


def _self_collisions(name: str, arm: Arm) -> Iterator[Row]:
    ordinary = np.array(list(ORDINARY[name].values()), float)
    drawn = np.random.default_rng(1).uniform(*arm.limits, (POSES, arm.limits.shape[1]))
    positions = np.concatenate([drawn, ordinary])
    gaps = arm.sphere_gaps(positions)
    meshes, hulls = (_touching(arm, each, positions) for each in (arm.meshes, arm.hulls))
    missed = ((meshes | hulls) & (gaps > 0)).sum()
    yield Row(
        f"{name}: self-collisions that are missed, in {POSES:,} random poses",
        "none",
        f"{missed} of {meshes.sum()} of the meshes and {hulls.sum()} of their hulls",
        missed == 0,
    )
    yield Row(
        f"{name}: poses with the meshes apart in which spheres overlap",
        "",
        f"{(gaps[~meshes] <= 0).mean():.1%}; {(gaps[~meshes] < CLEARANCE).mean():.1%} are inside "
        f"a clearance of {1e3 * CLEARANCE:g} mm",
    )
    own = zip(ORDINARY[name], gaps[POSES:], meshes[POSES:], strict=True)
    words = [
        f"{pose} {1e3 * gap:.1f} mm{' (the meshes touch)' * int(hit)}" for pose, gap, hit in own
    ]
    what = f"{name}: gap between spheres in ordinary poses"
    yield Row(what, "over 0", ", ".join(words), gaps[POSES:].min() > 0)


def _grasps(arm: Arm, folder: Path) -> Iterator[Row]:
    import fcl

    hulls, roomy, kept = _solids(arm.hulls), 0, 0
    moving = arm.body.moving[arm.body.owners]
    solids = [solid for link in list(hulls)[1:] for solid in hulls[link]]
    for problem in json.loads((folder / "panda_problems.json").read_text()):
        obstacles = []
        for keys in problem["obstacles"].values():
            round_one = keys.get("cylinder")
            shape = fcl.Cylinder(*round_one.values()) if round_one else fcl.Box(*keys["box"])
            place = fcl.Transform(np.roll(keys["orientation"], 1), keys["position"])
            obstacles.append(fcl.CollisionObject(shape, place))
        arm.place(hulls, goal := np.array([*problem["goal"], OPEN]))
        if all(fcl.distance(*two) >= ROOM for two in product(solids, obstacles)):
            spheres = zip(arm.body.centres(goal)[moving], arm.body.spheres[moving, 3], strict=True)
            balls = [fcl.CollisionObject(fcl.Sphere(r), fcl.Transform(c)) for c, r in spheres]
            free = all(fcl.distance(*two) >= ROOM for two in product(balls, obstacles))
            roomy, kept = roomy + 1, kept + (free and arm.sphere_gaps(goal[None])[0] >= ROOM)
    yield Row(
        f"Panda: MotionBenchMaker's goals with {1e3 * ROOM:g} mm of room for its hulls, that have "
        "it for the spheres too",
        "97%",
        f"{kept} of {roomy}, {kept / roomy:.1%}",
        kept >= 0.97 * roomy,
    )


def spheres(robots: Path | None, problems: Path | None) -> Iterator[Row]:
    """robots: example-robot-data's folder of that name. problems: MotionBenchMaker's folder."""
    import pybullet_data

    urdfs = {"Panda": Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")}
    urdfs |= {name: robots / path for name, path in URDFS.items() if robots}
    for name, urdf in urdfs.items():
        yield from _fit(name, arm := Arm(urdf))
        yield from _self_collisions(name, arm)
        if problems and name == "Panda":
            yield from _grasps(arm, problems)
