"""Load a URDF into PyBullet as ROS reads it, with its meshes or without."""

import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from lookahead_planner.errors import LookaheadError, require
from lookahead_planner.files import scratch_folder
from lookahead_planner.kinematics.shapes import Shape, shape_elements
from lookahead_planner.urdf import locate_from

# PyBullet would give a bare frame, such as a tool tip, a mass of 1 kg.
FRAME_MASS, FRAME_MOMENT = "1e-6", "1e-9"
BARELY_POSSIBLE = 1.001  # the sum of the lesser moments, in greatest ones
MAX_LINKS = 128  # PyBullet loads more, but cannot report their state
MESH_KINDS = (".obj", ".stl", ".dae")


def load_body(bullet: Any, robot: Element, path: Path, visible: bool) -> int:
    """A body with its base fixed. It touches nothing, so it needs no collision shapes."""
    for link in robot.findall("link"):
        link[:] = [
            part
            for part in link
            if part.tag != "collision"
            and (part.tag != "visual" or (visible and _find_meshes(part, path)))
        ]
    with scratch_folder() as folder:
        return _load(bullet, robot, path, folder)


def load_shapes(bullet: Any, robot: Element, path: Path) -> int:
    """A body that has nothing but its collision shapes, less any meshes that are missing."""
    with scratch_folder() as folder:
        for link in robot.findall("link"):
            parts = [p for p in shape_elements(link) if _has_size(p) and _find_meshes(p, path)]
            link[:] = parts
            for part in parts:
                part.tag, part[:] = "collision", part.findall("origin") + part.findall("geometry")
        for number, mesh in enumerate(robot.findall("link/collision/geometry/mesh")):
            _as_obj(mesh, folder / f"{number}.obj")
        return _load(bullet, robot, path, folder)


def _load(bullet: Any, robot: Element, path: Path, folder: Path) -> int:
    links = robot.findall("link")
    if len(links) > MAX_LINKS:
        raise LookaheadError(
            f"{path} has {len(links):,} links; PyBullet simulates up to {MAX_LINKS}, "
            "counting those on fixed joints"
        )
    for link in links:
        _give_mass(link)
    for joint in robot.findall("joint"):
        _restate(joint)
    _check_tree(robot, path)
    indent(robot)  # PyBullet cuts a line of over 8 KiB in two
    ElementTree(robot).write(plain := folder / "robot.urdf")
    flags = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_USE_IMPLICIT_CYLINDER
    try:
        return int(bullet.loadURDF(str(plain), useFixedBase=True, flags=flags))
    except require("pybullet", "pybullet").error:
        raise LookaheadError(f"PyBullet cannot load {path}; its reason is above") from None


def _give_mass(link: Element) -> None:
    """A link with no mass or no inertia gets a trace of it, or PyBullet would lock its joint."""
    if link.find("inertial") is None:
        inertial = SubElement(link, "inertial")
        SubElement(inertial, "mass", value="0")
        SubElement(inertial, "inertia", {f"i{a}{b}": "0" for a in "xyz" for b in "xyz" if a <= b})
    for mass in link.findall("inertial/mass"):
        if _numbers(mass.get("value", "")) == [0]:
            mass.set("value", FRAME_MASS)
    for inertia in link.findall("inertial/inertia"):
        for moment in ("ixx", "iyy", "izz"):
            if _numbers(inertia.get(moment, "")) == [0]:
                inertia.set(moment, FRAME_MOMENT)
        _make_possible(inertia)


def _make_possible(inertia: Element) -> None:
    """No principal moment of a real body is above the sum of the other two. PyBullet would drop
    an inertia that breaks this rule, so its lesser moments are raised until it does not.
    """
    keys = [f"i{min(a, b)}{max(a, b)}" for a in "xyz" for b in "xyz"]
    stated = _numbers(" ".join(inertia.get(key, "0") for key in keys))
    if len(stated) != len(keys) or not np.isfinite(stated).all():
        return
    moments, axes = np.linalg.eigh(np.reshape(stated, (3, 3)))
    if 0 < moments[2] > moments[:2].sum():
        moments = np.maximum(moments, 0)
        moments[:2] += max(BARELY_POSSIBLE * moments[2] - moments[:2].sum(), 0) / 2
        mended = (axes * moments) @ axes.T
        inertia.attrib |= dict(zip(keys, map(repr, mended.ravel().tolist()), strict=True))


def _restate(joint: Element) -> None:
    """PyBullet scales a joint's motion by the length of its axis, and locks it at limits of 0."""
    joint.set("type", kind := joint.get("type", "").strip().lower())
    if kind == "fixed":
        return
    for axis in joint.findall("axis"):
        direction = _numbers(text := axis.get("xyz", "1 0 0"))
        if len(direction) != 3 or not 0 < (length := math.hypot(*direction)) < math.inf:
            raise LookaheadError(
                f"joint '{joint.get('name')}' has the axis \"{text:.40}\", which is no direction"
            )
        axis.set("xyz", " ".join(str(part / length) for part in direction))
    for limit in joint.findall("limit") or [SubElement(joint, "limit")]:
        if _numbers(limit.get("lower", "0")) == _numbers(limit.get("upper", "0")):
            limit.attrib |= {"lower": "0", "upper": "-1"}  # PyBullet's way to say that it has none


def _numbers(text: str) -> list[float]:
    """None at all, if any word is not one."""
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        return []


def _check_tree(robot: Element, path: Path) -> None:
    """PyBullet crashes on links that do not form one tree."""
    links, parents = {link.get("name") for link in robot.findall("link")}, {}
    for joint in robot.findall("joint"):
        parent, child = (
            next((end.get("link") for end in joint.findall(tag)), None)
            for tag in ("parent", "child")
        )
        if not {parent, child} <= links or child in parents:
            raise LookaheadError(
                f"joint '{joint.get('name')}' of {path} must join two of its links, "
                "and a link can be the child of only one joint"
            )
        parents[child] = parent
    reached = links - parents.keys()
    roots = len(reached)
    while further := {child for child, parent in parents.items() if parent in reached} - reached:
        reached |= further
    if roots != 1 or reached != links:
        raise LookaheadError(f"the links of {path} do not form one tree")


def _find_meshes(part: Element, urdf: Path) -> bool:
    """Give each mesh its full path; return whether PyBullet can load them all."""
    for mesh in part.iter("mesh"):
        found = locate_from(urdf, mesh.get("filename", ""))
        if not (found and found.suffix.lower() in MESH_KINDS):
            return False
        mesh.set("filename", str(found.resolve()))
    return True


def _has_size(part: Element) -> bool:
    """A shape of no size stands for nothing."""
    return any(
        shape.tag == "mesh" or any(_numbers(" ".join(shape.attrib.values())))
        for shape in part.findall("geometry/*")
    )


def _as_obj(mesh: Element, copy: Path) -> None:
    """PyBullet cannot read an STL file in text, and turns a DAE file by its up axis, unlike ROS."""
    from lookahead_planner.kinematics.hulls import hulls_of

    if (file := Path(mesh.get("filename", ""))).suffix.lower() == ".obj":
        return
    (hull,) = hulls_of(Shape("mesh", (1, 1, 1), file.name, np.eye(3), np.zeros(3)), file)
    corners, faces = np.unique(hull.triangles.reshape(-1, 3), axis=0, return_inverse=True)
    with copy.open("w") as text:
        np.savetxt(text, corners, "v %.9g %.9g %.9g")
        np.savetxt(text, faces.reshape(-1, 3) + 1, "f %d %d %d")
    mesh.set("filename", str(copy))
