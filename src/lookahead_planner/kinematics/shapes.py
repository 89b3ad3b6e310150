"""The shapes that a URDF gives its links."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.elements import numbers, origin_of

MAX_SHAPES, MAX_LINKS = 4096, 128
# For each kind, the attributes that give its size, with their defaults. 0 is no size.
SIZES: dict[str, dict[str, tuple[float, ...]]] = {
    "box": {"size": (0, 0, 0)},
    "cylinder": {"radius": (0,), "length": (0,)},
    "capsule": {"radius": (0,), "length": (0,)},
    "sphere": {"radius": (0,)},
    "mesh": {"scale": (1, 1, 1)},
}


class Shape(NamedTuple):
    """kind: one of `SIZES`. size: the numbers of its attributes there. file: a mesh's, as stated.

    rotation, translation: its place in its link's frame.
    """

    kind: str
    size: tuple[float, ...]
    file: str
    rotation: Doubles
    translation: Doubles


def shape_elements(link: Element) -> list[Element]:
    """Its collision elements. A link with none is taken to be as it is drawn."""
    return link.findall("collision") or link.findall("visual")


def read_shapes(robot: Element) -> dict[str, list[Shape]]:
    """By link. Those with no size, which stand for nothing, are left out."""
    parts = {link.get("name", ""): shape_elements(link) for link in robot.findall("link")}
    if (count := sum(map(len, parts.values()))) > MAX_SHAPES:
        raise LookaheadError(f"the URDF has {count:,} shapes; it may have up to {MAX_SHAPES:,}")
    if (count := sum(map(bool, parts.values()))) > MAX_LINKS:
        raise LookaheadError(
            f"the URDF has {count} links with shapes; it may have up to {MAX_LINKS}"
        )
    shapes = {name: [_shape(part, f"link '{name}'") for part in parts[name]] for name in parts}
    return {name: [shape for shape in shapes[name] if any(shape.size)] for name in shapes}


def _shape(part: Element, owner: str) -> Shape:
    geometry = part.find("geometry/*")
    if geometry is None or geometry.tag not in SIZES:
        found = "no geometry" if geometry is None else f"a <{geometry.tag}>"
        raise LookaheadError(f"{owner} has {found} in its <{part.tag}>; use {', '.join(SIZES)}")
    kind = geometry.tag
    size = [float(x) for key in SIZES[kind].items() for x in numbers(geometry, *key, owner)]
    if kind != "mesh" and min(size) < 0:  # a mesh's negative scale mirrors it
        raise LookaheadError(f"{owner} has a {kind} with a negative size")
    file = geometry.get("filename", "") if kind == "mesh" else ""
    if kind == "mesh" and not file:
        raise LookaheadError(f"{owner} has a mesh with no filename")
    return Shape(kind, tuple(size), file, *origin_of(part, owner))
