"""Load a URDF into PyBullet as ROS reads it, with its meshes or without."""

import os
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from lookahead_planner.errors import LookaheadError, require
from lookahead_planner.files import scratch_folder
from lookahead_planner.urdf import locate

# PyBullet would give a bare frame, such as a tool tip, a mass of 1 kg.
FRAME_MASS = "1e-6"
MAX_LINKS = 128  # PyBullet loads more, but cannot report their state
MESH_KINDS = (".obj", ".stl", ".dae")


def load_body(bullet: Any, robot: Element, path: Path, visible: bool) -> int:
    """A body with its base fixed. It touches nothing, so it needs no collision shapes."""
    links = robot.findall("link")
    if len(links) > MAX_LINKS:
        raise LookaheadError(
            f"{path} has {len(links):,} links; PyBullet simulates up to {MAX_LINKS}, "
            "counting those on fixed joints"
        )
    for link in links:
        link[:] = [
            part
            for part in link
            if part.tag != "collision"
            and (part.tag != "visual" or (visible and _find_meshes(part, path.parent)))
        ]
        if link.find("inertial") is None:
            inertial = SubElement(link, "inertial")
            SubElement(inertial, "mass", value=FRAME_MASS)
            moments = {
                f"i{a}{b}": "1e-9" if a == b else "0" for a in "xyz" for b in "xyz" if a <= b
            }
            SubElement(inertial, "inertia", moments)
    _check_tree(robot, path)
    indent(robot)  # PyBullet cuts a line of over 8 KiB in two
    with scratch_folder() as folder:
        ElementTree(robot).write(plain := folder / "robot.urdf")
        try:
            body: int = bullet.loadURDF(
                str(plain), useFixedBase=True, flags=bullet.URDF_USE_INERTIA_FROM_FILE
            )
        except require("pybullet", "pybullet").error:
            raise LookaheadError(f"PyBullet cannot load {path}; its reason is above") from None
    return body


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


def _find_meshes(visual: Element, folder: Path) -> bool:
    """Give each mesh its full path; return whether PyBullet can draw them all."""
    for mesh in visual.iter("mesh"):
        name = mesh.get("filename", "")
        try:
            found = folder / locate(name)
        except LookaheadError:
            found = folder / name.removeprefix("package://")
        if not (os.path.isfile(found) and found.suffix.lower() in MESH_KINDS):
            return False
        mesh.set("filename", str(found.resolve()))
    return True
