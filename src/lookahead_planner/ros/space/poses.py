"""Between a tool's poses and their messages. A path is read from its bytes, as it may be long."""

import struct
from typing import Any

import numpy as np

from lookahead_planner.bags.cdr import body_of, read_count, read_text
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros.space import topics
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.supervision.trajectory import ToolWaypoints
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.space import Pose

STAMP = struct.Struct("<iI")


def read_pose(message: Any, frames: Frames) -> Pose:
    """A PoseStamped, in the root link's frame. A zero quaternion is refused."""
    at, turn = message.pose.position, message.pose.orientation
    numbers = np.array([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w])
    numbers = frames.to_root(message.header.frame_id, numbers)
    return validate(Pose, {"position": numbers[:3], "orientation": numbers[3:]})


def write_pose(pose: Pose, frame: str) -> Any:
    """A PoseStamped. Its quaternion is zero if any orientation will do."""
    message = topics.TOOL_GOAL[0]()
    message.header.frame_id, at, turn = frame, message.pose.position, message.pose.orientation
    at.x, at.y, at.z = pose.position
    turn.x, turn.y, turn.z, turn.w = pose.orientation or (0.0, 0.0, 0.0, 0.0)
    return message


def written_pose(message: Any) -> Pose:
    """What `write_pose` was given."""
    at, turn = message.pose.position, message.pose.orientation
    parts = turn.x, turn.y, turn.z, turn.w
    return Pose(position=(at.x, at.y, at.z), orientation=parts if any(parts) else None)


def read_path(data: bytes, frames: Frames, now: int) -> ToolWaypoints:
    """now: the node's time in nanoseconds. Poses are stamped with such times or, if the first stamp
    is nearer to zero than to now, with times since the path's own stamp.
    """
    with body_of(data) as body:
        seconds, nanoseconds = STAMP.unpack_from(body)
        frame, at = read_text(body, STAMP.size)
        count, at = read_count(body, at)
        if not count:
            raise LookaheadError("it has no poses")
        own_frame, rows = _poses(body, at, count)
    stamps = np.concatenate(
        [r["seconds"].astype(np.int64) * 10**9 + r["nanoseconds"] for r in rows]
    )
    poses = frames.to_root(own_frame or frame, np.concatenate([r["pose"] for r in rows]))
    start, first = seconds * 10**9 + nanoseconds, int(stamps[0])
    if 2 * first > now:
        start, stamps = first, stamps - first
    lead = (start - now) / 1e9 if start else None
    return ToolWaypoints(stamps / 1e9, poses[:, :3], poses[:, 3:], lead)


def _poses(body: memoryview, at: int, count: int) -> tuple[str, list[Any]]:
    """Their frame, then the first and the others, which lie at even steps if they share it."""
    frame = read_text(body, at + STAMP.size)[0]
    first = np.frombuffer(body, _layout(at, frame), 1, at)
    at += first.itemsize
    layout = _layout(at, frame)
    others = np.frombuffer(body, layout, min(count - 1, (len(body) - at) // layout.itemsize), at)
    alike = (others["length"] == first["length"]) & (others["frame"] == first["frame"])
    if (same := int(np.append(alike, False).argmin())) < count - 1:
        other = read_text(body, at + same * layout.itemsize + STAMP.size)[0]
        raise LookaheadError(
            f"its poses must share a frame, but pose 0 has '{frame:.80}' "
            f"and pose {same + 1} has '{other:.80}'"
        )
    return frame, [first, others]


def _layout(start: int, frame: str) -> Any:
    """Of the PoseStamped that begins there."""
    letters = len(frame.encode()) + 1
    end = 12 + letters
    fields: Any = {"seconds": ("<i4", 0), "nanoseconds": ("<u4", 4), "length": ("<u4", 8)}
    fields |= {"frame": (f"S{letters}", 12), "pose": (("<f8", (7,)), end + -(start + end) % 8)}
    return np.dtype(fields)
