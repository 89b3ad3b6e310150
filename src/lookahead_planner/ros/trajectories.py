"""Between a serialised JointTrajectory and arrays, quickly enough not to hold up control.

rclpy makes an object of each point, so a few thousand of them would outlast a robot's timeout.
"""

import struct
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.cdr import LITTLE_ENDIAN_CDR, PREAMBLE, read_count, read_text
from lookahead_planner.bags.kinds import seconds_of
from lookahead_planner.errors import LookaheadError
from lookahead_planner.supervision.trajectory import Waypoints

# A point is this many sequences of doubles, the positions first, and then its time.
SEQUENCES = 4

# Joints' names, seconds of the stamp, times (n,) and positions (n, names).
Contents = tuple[list[str], float, Doubles, Doubles]


class TrajectoryTemplate:
    """For trajectories of positions and velocities. label: goes in the header's `frame_id`."""

    def __init__(self, label: str, names: list[str]) -> None:
        zeros = [0.0] * len(names)
        point = JointTrajectoryPoint(positions=zeros, velocities=zeros)
        message = JointTrajectory(joint_names=names, points=[point, point])
        message.header.frame_id = label
        data = serialize_message(message)
        body = memoryview(data)[PREAMBLE:]
        at = _head(body)[2]
        self._preamble, self._names = data[:PREAMBLE], bytes(body[8 : at - 4])
        first = _point(body, at)
        self._layouts = first, _point(body, at + first.itemsize)

    def fill(self, stamp: int, times: Doubles, positions: Doubles, velocities: Doubles) -> bytes:
        """stamp: in nanoseconds. times: (n,) seconds. positions, velocities: (n, names)."""
        parts = [self._preamble, struct.pack("<iI", *divmod(stamp, 10**9)), self._names]
        parts.append(struct.pack("<I", len(times)))
        whole = np.rint(times * 1e9).astype(np.int64)
        for layout, rows in zip(self._layouts, (slice(1), slice(1, None)), strict=True):
            points = np.zeros(len(times[rows]), layout)
            points["count0"] = points["count1"] = positions.shape[1]
            points["numbers0"], points["numbers1"] = positions[rows], velocities[rows]
            points["seconds"], points["nanoseconds"] = np.divmod(whole[rows], 10**9)
            parts.append(points.tobytes())
        return b"".join(parts)


def read_trajectory(data: bytes, now: float) -> Waypoints:
    """now: the node's time in seconds, which a stamp is compared with."""
    try:
        contents = _read_uniform(data)
    except (struct.error, ValueError):
        contents = None
    names, stamp, times, positions = contents or _read_any(data)
    return Waypoints(names, times, positions, stamp - now if stamp else None)


def _read_any(data: bytes) -> Contents:
    try:
        message = deserialize_message(data, JointTrajectory)
    except (RuntimeError, ValueError):
        raise LookaheadError("it cannot be decoded") from None
    names, points, stamp = list(message.joint_names), message.points, message.header.stamp
    if not points:
        raise LookaheadError("it has no points")
    for number, point in enumerate(points):
        if len(point.positions) != len(names):
            raise LookaheadError(
                f"it has {len(names)} names, but point {number} has "
                f"{len(point.positions)} positions"
            )
    times = [seconds_of(p.time_from_start) for p in points]
    positions = np.array([point.positions for point in points], float)
    return names, seconds_of(stamp), np.array(times), positions


def _read_uniform(data: bytes) -> Contents | None:
    """None unless its points are all laid out alike, and so lie at even steps after the first."""
    if not data.startswith(LITTLE_ENDIAN_CDR):
        return None
    body = memoryview(data)[PREAMBLE:]
    seconds, nanoseconds = struct.unpack_from("<iI", body)
    names, count, at = _head(body)
    if count < 2:
        return None
    first = _point(body, at)
    other = _point(body, at + first.itemsize)
    parts = (
        np.frombuffer(body, first, 1, at),
        np.frombuffer(body, other, count - 1, at + first.itemsize),
    )
    alike = all((parts[1][f"count{i}"] == parts[0][f"count{i}"]).all() for i in range(SEQUENCES))
    if not (alike and names and parts[0]["count0"][0] == len(names)):
        return None
    times = np.concatenate([part["seconds"] + part["nanoseconds"] / 1e9 for part in parts])
    positions = np.concatenate([part["numbers0"] for part in parts])
    return names, seconds + nanoseconds / 1e9, times, positions


def _head(body: memoryview) -> tuple[list[str], int, int]:
    """The joints' names, the number of points, and where the first of those begins."""
    count, at = read_count(body, read_text(body, 8)[1])
    names = []
    for _ in range(count):
        name, at = read_text(body, at)
        names.append(name)
    return names, *read_count(body, at)


def _point(body: memoryview, start: int) -> Any:
    """The layout of the point that begins there."""
    fields: Any = {}  # by name, each one's type and offset
    at = start
    for i in range(SEQUENCES):
        count, at = read_count(body, at)
        fields[f"count{i}"] = "<u4", at - 4 - start
        if count:
            at += -at % 8
            fields[f"numbers{i}"] = ("<f8", (count,)), at - start
            at += 8 * count
    fields |= {"seconds": ("<i4", at - start), "nanoseconds": ("<u4", at + 4 - start)}
    return np.dtype(fields)
