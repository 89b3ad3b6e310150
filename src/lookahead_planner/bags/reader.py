"""Stream the messages of any ROS 1 or ROS 2 bag. Nothing here changes the bag."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.errors import LookaheadError

JOINT_STATE = "sensor_msgs/msg/JointState"
ARRAY = "std_msgs/msg/Float64MultiArray"
INTEGER = "std_msgs/msg/Int32"


class Bag:
    """An open bag. topics: each one's type."""

    def __init__(self, path: Path, reader: Any) -> None:
        self.path, self._reader = path, reader
        self.topics: dict[str, str] = {c.topic: c.msgtype for c in reader.connections}
        # Only standard types are read, so definitions that are absent or odd do no harm.
        old = isinstance(reader, rosbag1.Reader)
        types = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_JAZZY)
        self.decode: Any = types.deserialize_ros1 if old else types.deserialize_cdr

    def named(self, kind: str) -> list[str]:
        """The topics of a type."""
        return [topic for topic, its in self.topics.items() if its == kind]

    def listing(self) -> str:
        """Every topic, in words."""
        names = [f"{t} ({kind.replace('/msg/', '/')})" for t, kind in sorted(self.topics.items())]
        return f"its topics are {', '.join(names)}" if names else "it has no topics"

    def messages(self, topics: list[str]) -> Iterator[tuple[Any, int, bytes]]:
        """(connection, nanoseconds when recorded, bytes), in the order of recording."""
        connections = [c for c in self._reader.connections if c.topic in topics]
        return self._reader.messages(connections) if connections else iter(())


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """A rosbag2 folder, or a .mcap, .db3 or .bag file. A failure to read it becomes one line."""
    if not os.path.exists(path):
        raise LookaheadError(f"the bag {path} does not exist")
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise LookaheadError(
            f"{path} has no metadata.yaml, so it is not a bag, or its recording did not finish; "
            "to use the .mcap, .db3 or .bag files in it, name those"
        )
    if path.suffix == ".zstd":
        raise LookaheadError(f"{path} is compressed; name its bag's folder, or unpack it with zstd")
    if path.is_file() and path.suffix not in (".mcap", ".db3", ".bag"):
        raise LookaheadError(f"{path} is not a bag: name a bag's folder, or a .mcap, .db3 or .bag")
    old = path.is_file() and path.suffix == ".bag"
    try:
        with (rosbag1.Reader if old else rosbag2.Reader)(path) as reader:
            yield Bag(path, reader)
    except LookaheadError:
        raise
    except Exception as error:  # each format and compression has exceptions of its own
        raise LookaheadError(
            f"cannot read the bag {path}; it may be damaged, "
            f"or need `mcap recover` or `ros2 bag reindex`: {error}"
        ) from None
