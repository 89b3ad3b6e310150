"""A serialised MarkerArray, one marker at a time. rclpy takes 50 ms to read a thousand."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.cdr import (
    COUNT,
    LITTLE_ENDIAN_CDR,
    body_of,
    read_count,
    read_text,
    write_text,
)
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.space import Obstacle

# Its id, type and action; then its pose, scale, colour, lifetime and `frame_locked`.
KINDS, NUMBERS = struct.Struct("<3i"), struct.Struct("<10d4fiI4x")
STAMP_BYTES = 8
# The sequences and texts that follow, from `points` to `mesh_file.data`: the bytes before each,
# and those of one element. One flag ends the marker.
SEQUENCES = ((0, 24), (0, 16), (0, 1), (STAMP_BYTES, 1), (0, 1), (0, 1), (0, 8), *[(0, 1)] * 4)
NO_TEXT, NO_ELEMENTS = write_text(""), COUNT.pack(0)
# All that follows `points`, empty. With it a marker's size is a multiple of 8, so that markers are
# aligned alike wherever they are in an array.
END = b"".join(
    [NO_ELEMENTS, NO_TEXT, bytes(STAMP_BYTES), 2 * NO_TEXT, 2 * NO_ELEMENTS, 3 * NO_TEXT, bytes(8)]
)
UNMOVED = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
NO_POINTS = np.zeros((0, 3))

Colour = tuple[float, float, float, float]


class Shape(IntEnum):
    """A marker's `type`."""

    ARROW = 0
    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    LINE_LIST = 5
    CUBE_LIST = 6
    SPHERE_LIST = 7
    POINTS = 8
    TEXT_VIEW_FACING = 9
    MESH_RESOURCE = 10
    TRIANGLE_LIST = 11
    ARROW_STRIP = 12


SOLIDS = (Shape.CUBE, Shape.SPHERE, Shape.CYLINDER)


class Action(IntEnum):
    ADD = 0
    DELETE = 2
    DELETEALL = 3


class Marker(NamedTuple):
    """pose: a position and a quaternion. lifetime: in seconds; 0 is for ever."""

    namespace: str
    number: int = 0
    action: int = Action.ADD
    frame: str = ""
    shape: int = Shape.ARROW
    pose: tuple[float, ...] = UNMOVED
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    lifetime: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.number}"


def read_markers(data: bytes) -> Iterator[Marker]:
    with body_of(data) as body:
        count, at = read_count(body, 0)
        for _ in range(count):
            frame, at = read_text(body, at + -at % 4 + STAMP_BYTES)
            namespace, at = read_text(body, at)
            at += -at % 4
            number, shape, action = KINDS.unpack_from(body, at)
            at += KINDS.size + -(at + KINDS.size) % 8
            numbers = NUMBERS.unpack_from(body, at)
            at += NUMBERS.size
            for before, size in SEQUENCES:
                at += before + -at % 4
                at += COUNT.size + size * COUNT.unpack_from(body, at)[0]
            at += 1
            pose, scale, lifetime = numbers[:7], numbers[7:10], numbers[14] + numbers[15] / 1e9
            yield Marker(namespace, number, action, frame, shape, pose, scale, lifetime)


def obstacle_of(marker: Marker) -> Obstacle:
    """In the marker's frame. A sphere or a cylinder whose diameters differ gets the largest."""
    if marker.action != Action.ADD:
        raise LookaheadError(f"its action, {marker.action}, is none of ADD, DELETE and DELETEALL")
    if marker.shape not in SOLIDS:
        kind = next((shape.name for shape in Shape if shape == marker.shape), marker.shape)
        raise LookaheadError(f"its type is {kind}, and not CUBE, SPHERE or CYLINDER")
    x, y, z = marker.scale
    if not (x > 0 and y > 0 and z > 0):
        raise LookaheadError(f"each size in its scale must be above 0, not [{x:g}, {y:g}, {z:g}]")
    keys = {"position": marker.pose[:3], "orientation": marker.pose[3:]}
    if marker.shape == Shape.CUBE:
        return validate(Obstacle, keys | {"box": marker.scale})
    if marker.shape == Shape.SPHERE:
        return validate(Obstacle, keys | {"sphere": max(x, y, z) / 2})
    return validate(Obstacle, keys | {"cylinder": {"radius": max(x, y) / 2, "length": z}})


def write_marker(
    marker: Marker, colour: Colour = (0, 0, 0, 0), points: Doubles = NO_POINTS
) -> bytes:
    """For `write_array`. It has no stamp, and lasts for ever. points: (n, 3)."""
    head = bytes(STAMP_BYTES) + write_text(marker.frame) + write_text(marker.namespace)
    head += KINDS.pack(marker.number, marker.shape, marker.action)
    head += bytes(-(COUNT.size + len(head)) % 8)
    numbers = NUMBERS.pack(*marker.pose, *marker.scale, *colour, 0, 0)
    return head + numbers + COUNT.pack(len(points)) + points.astype("<f8").tobytes() + END


def write_array(markers: Sequence[bytes]) -> bytes:
    return b"".join([LITTLE_ENDIAN_CDR, bytes(2), COUNT.pack(len(markers)), *markers])
