"""Write a rosbag2 folder: one MCAP file, and the metadata that Humble and Jazzy both accept."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.background import BackgroundWriter
from lookahead_planner.errors import LookaheadError

METADATA_VERSION = 8  # Humble cannot read 9


def new_bag_path(task: str) -> Path:
    """A free folder under `bags/`, named for a task and the time."""
    stem = f"bags/{Path(task).stem}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))


def check_new(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder will do."""
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise LookaheadError(f"{path} exists already; a bag needs a new or empty folder")


class BagWriter:
    """Takes messages that are serialised already. Only `close` waits for the disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._name = f"{path.resolve().name}_0.mcap"
        self._topics: dict[int, dict[str, Any]] = {}
        self._channels: dict[tuple[str, str], int] = {}
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._first = self._last = 0
        with self._disk():
            check_new(path)
            path.mkdir(parents=True, exist_ok=True)
            self._file = (path / self._name).open("xb")
            self._stream = BackgroundWriter(self._file.fileno())
            self._mcap = Writer(cast(Any, self._stream), compression=CompressionType.NONE)
            self._mcap.start(profile="ros2")

    def _add_topic(self, name: str, kind: str) -> int:
        definition, _ = self._types.generate_msgdef(kind, ros_version=2)
        schema = self._mcap.register_schema(kind, "ros2msg", definition.encode())
        channel: int = self._mcap.register_channel(
            name, "cdr", schema, {"offered_qos_profiles": ""}
        )
        about = {
            "name": name,
            "type": kind,
            "serialization_format": "cdr",
            "offered_qos_profiles": "",
            "type_description_hash": self._types.hash_rihs01(kind),
        }
        self._topics[channel] = {"topic_metadata": about, "message_count": 0}
        return channel

    def write(self, messages: list[tuple[int, int, tuple[str, str], bytes]]) -> None:
        """Add messages: (nanoseconds when received, when sent, (topic, type), CDR bytes)."""
        with self._disk():
            for received, sent, topic, data in messages:
                if topic not in self._channels:
                    self._channels[topic] = self._add_topic(*topic)
                channel = self._channels[topic]
                self._mcap.add_message(channel, received, data, sent)
                self._topics[channel]["message_count"] += 1
                self._first = min(self._first, received) if self.count else received
                self._last = max(self._last, received)
                self.count += 1

    def flush(self) -> None:
        """Send everything so far on its way to the file."""
        with self._disk():
            self._mcap.flush()

    def close(self) -> None:
        """Write the index and the metadata."""
        span = {
            "starting_time": {"nanoseconds_since_epoch": self._first},
            "duration": {"nanoseconds": self._last - self._first},
            "message_count": self.count,
        }
        about = {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **span,
            "topics_with_message_count": list(self._topics.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._name],
            "files": [{"path": self._name, **span}],
            "custom_data": {},
            "ros_distro": os.environ.get("ROS_DISTRO", "jazzy"),
        }
        text = yaml.dump({"rosbag2_bagfile_information": about}, Dumper=_Plain, sort_keys=False)
        with self._disk(), self._file:
            self._mcap.finish()
            self._stream.finish()
            (self.path / "metadata.yaml").write_text(text, "utf-8")

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LookaheadError(f"cannot write the bag {self.path}: {error.strerror}") from None


class _Plain(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
