"""Forward kinematics in the lanes: `Tree.frames`, compiled for one robot."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.kinematics.tree import NONE, Tree
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.functions import Lanes, Pointer
from lookahead_planner.rollout.lanes import LANES, call, memory, numbers_of, skip, vectors
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.tracing.assembly import Place, Vector
from lookahead_planner.tracing.symbols import Graph

# A link's frame holds its rotation by rows, its origin, and the twist that its own joint gives it
# at unit speed: the angular velocity, then the velocity of the point at the root link's origin.
ORIGIN, ANGULAR, LINEAR, FRAME = 9, 12, 15, 18

Point = Any  # x, y and z, each a number or lanes


class Skeleton(NamedTuple):
    """program: its address. joints, frames: lanes, for what it reads and what it writes."""

    program: int
    joints: Floats
    frames: Floats
    parents: Indices
    drivers: Indices


@lru_cache(maxsize=16)
def frames_program(tree: Tree) -> Program:
    """Whoever calls it by its address has to keep it."""
    # A URDF's right angles leave terms of 1e-12, which would each cost a multiplication.
    tree, graph = replace(tree, rotations=tree.rotations.round(9)), Graph()
    results: dict[Place, Any] = {}
    for link, (rotation, origin) in enumerate(tree.frames(graph.vector(len(tree.joints), "q"))):
        numbers = [*rotation.flat, *origin]
        if tree.drivers[link] != NONE:
            axis = rotation @ (tree.multipliers[link] * tree.axes[link])
            turning = [*axis, *cross.py_func(origin, axis)]
            numbers += [0.0, 0.0, 0.0, *axis] if tree.sliding[link] else turning
        results |= {("frames", link * FRAME + i): number for i, number in enumerate(numbers)}
    trace = graph.trace(results.values())
    return Program(trace, list(results), {"q": "own", "frames": "own"}, Vector(LANES))


def skeleton_of(tree: Tree, program: Program) -> Skeleton:
    joints, frames = (memory(n, (LANES,)) for n in (len(tree.joints), len(tree.links) * FRAME))
    return Skeleton(program.address, joints, frames, tree.parents, tree.drivers)


@part
def fill_lanes(skeleton: Skeleton, positions: Doubles, first: int) -> None:
    """Put rows from `first` on into the lanes. The last row fills any that are left."""
    joints = numbers_of(vectors(skeleton.joints))
    for i in range(LANES):
        row = min(first + i, len(positions) - 1)
        for j in range(positions.shape[1]):
            joints[j * LANES + i] = positions[row, j]


@part
def place_links(skeleton: Skeleton) -> None:
    call(skeleton.program, (vectors(skeleton.joints), vectors(skeleton.frames)))


@part
def frame_of(skeleton: Skeleton, link: int) -> Pointer:
    return skip(vectors(skeleton.frames), link * FRAME)


@part
def point_at(numbers: Pointer, first: int) -> Point:
    return numbers[first], numbers[first + 1], numbers[first + 2]


@part
def dot(a: Point, b: Point) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@part
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@part
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@part
def velocity_at(frame: Pointer, point: Point) -> Point:
    """Of a point that this frame's joint carries, at unit speed."""
    return minus(point_at(frame, LINEAR), cross(point, point_at(frame, ANGULAR)))


def rows(positions: object, joints: int) -> Doubles:
    """(n, joints), as compiled code takes it. That code checks no sizes."""
    array = np.ascontiguousarray(positions, np.float64)
    if array.shape[-1] != joints or array.ndim > 2:
        raise ValueError(f"expected rows of {joints} numbers, not an array of shape {array.shape}")
    return array.reshape(-1, joints)
