"""Shapes as convex hulls, which is how physics engines collide them."""

import io
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.shapes import Shape

MESH_KINDS = ("stl", "obj", "dae")
# A prism round a cylinder, with this many sides, stands out by 0.1% of the radius.
SIDES = 72
MAX_CORNERS = 256
# Metres by which a flat shape is thickened, so that it has an inside.
THICKNESS = 1e-5
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def directions(count: int) -> Doubles:
    """(count, 3) unit vectors, spread evenly as a Fibonacci lattice."""
    steps = np.arange(count) + 0.5
    height, angle = 1 - 2 * steps / count, np.pi * (1 + np.sqrt(5)) * steps
    width = np.sqrt(1 - height**2)
    return np.column_stack([width * np.cos(angle), width * np.sin(angle), height])


_WAYS = directions(4 * MAX_CORNERS)


class Hull(NamedTuple):
    """triangles: (n, 3, 3), its whole surface.

    corners: (m, 3), and planes: (k, 4), are those of a simpler hull just inside it. A plane is an
    outward normal and an offset, such that `planes @ [x, y, z, 1]` is negative inside.
    """

    triangles: Doubles
    corners: Doubles
    planes: Doubles


def hulls_of(shape: Shape, mesh: Path | None) -> list[Hull]:
    """In its link's frame: one, or one for each object of an OBJ file. mesh: a mesh's file."""
    if mesh:
        clouds = [points * shape.size for points in _read_mesh(mesh)]
    elif shape.kind == "box":
        clouds = [CORNERS * shape.size]
    else:
        radius, length = shape.size
        angles = np.linspace(0, 2 * np.pi, SIDES, endpoint=False)
        ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        end = ring / np.cos(np.pi / SIDES)
        if shape.kind == "capsule":
            end = directions(SIDES**2)
            end /= -ConvexHull(end).equations[:, 3].max()
        clouds = [np.concatenate([radius * end + [0, 0, z] for z in (-length / 2, length / 2)])]
    return [_hull(points @ shape.rotation.T + shape.translation) for points in clouds]


def depths_in(hulls: Sequence[Doubles], points: Doubles) -> tuple[Doubles, Doubles]:
    """How far each point (n, 3) is inside the hull that it is deepest in, and the way out of that.

    hulls: the `planes` of each. A point that is outside them all has a negative depth.
    """
    depths, normals = np.full(len(points), -np.inf), np.zeros_like(points)
    for planes in hulls:
        heights = points @ planes[:, :3].T + planes[:, 3]
        nearest = heights.argmax(1)
        depth = -heights[np.arange(len(points)), nearest]
        deeper = depth > depths
        depths[deeper], normals[deeper] = depth[deeper], planes[nearest[deeper], :3]
    return depths, normals


def outermost(points: Doubles) -> Doubles:
    """Few of these points (n, 3), whose hull is nearly that of all."""
    hull = _convex(points)
    corners = hull.points[hull.vertices]
    if len(corners) > MAX_CORNERS:
        furthest = [(ways @ corners.T).argmax(1) for ways in np.split(_WAYS, 16)]
        corners = corners[np.unique(furthest)]
    return np.asarray(corners)


def _hull(points: Doubles) -> Hull:
    full = _convex(points)
    corners = outermost(full.points[full.vertices])
    planes = np.unique(_convex(corners).equations, axis=0)
    return Hull(full.points[full.simplices], corners, planes)


def _convex(points: Doubles) -> ConvexHull:
    try:
        return ConvexHull(points)
    except QhullError:
        return ConvexHull(
            (points[:, None] + THICKNESS * CORNERS).reshape(-1, 3), qhull_options="QJ"
        )


def _read_mesh(path: Path) -> list[Doubles]:
    """The vertices (n, 3) of each convex piece, in metres."""
    import trimesh  # it takes half a second, which a robot of primitives need not wait

    if (kind := path.suffix.lower().removeprefix(".")) not in MESH_KINDS:
        raise LookaheadError(f"{path} is not a kind of mesh that can be read: STL, OBJ or DAE")
    try:
        # From memory, so that no material or texture that the file names is opened.
        scene = trimesh.load_scene(
            io.BytesIO(path.read_bytes()),
            file_type=kind,
            process=False,
            skip_materials=True,
            split_objects=True,
            group_material=False,
        )
        parts: list[Any] = scene.dump()
        clouds = [
            part.vertices * trimesh.units.unit_conversion(part.units or "meters", "meters")
            for part in parts
            if len(part.vertices)
        ]
    except Exception as error:  # each format's parser fails in ways of its own
        raise LookaheadError(f"cannot read the mesh {path}: {error!r:.100}") from None
    if not clouds or not all(np.isfinite(points).all() for points in clouds):
        raise LookaheadError(f"the mesh {path} is empty or damaged")
    return clouds if kind == "obj" else [np.concatenate(clouds)]
