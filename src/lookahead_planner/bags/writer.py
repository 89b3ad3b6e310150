"""Write a rosbag2 folder: MCAP files, and the metadata that Humble and Jazzy both accept."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.bags.kinds import SPLIT_MEGABYTES, Message, Topic
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import free_name, whole_file

METADATA_VERSION = 8  # Humble cannot read 9
CHUNK_BYTES = 1 << 20
# A file's index stays in memory until the file ends, so a slow recording is split as well.
MAX_CHUNKS = 15_000
MESSAGE_OVERHEAD = 47

# The folders that `new_bag_path` made for a bag, until a writer takes them over.
_claimed: dict[Path, list[Path]] = {}


def new_bag_path(task: str) -> Path:
    """Make an empty folder under `bags/`, named for a task and the time, that no other run gets."""
    stem = f"bags/{Path(task).stem}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    while True:
        made = _missing(path := free_name(stem))
        try:
            path.mkdir(parents=True)
        except OSError as error:
            if os.path.lexists(path):  # another run was quicker
                continue
            _remove_empty(made)
            raise _unwritable(path, error) from None
        _claimed[path] = made
        return path


def check_new(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder will do."""
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise LookaheadError(f"{path} exists already; a bag needs a new or empty folder")


class BagWriter:
    """Takes messages that are serialised already. After a failure it goes on in a new file.

    count: messages that have reached a file. latest: the file that they now go to.
    """

    def __init__(self, path: Path, split_megabytes: float = SPLIT_MEGABYTES) -> None:
        self.path, self._split, self.count = path, split_megabytes * 1e6, 0
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._topics: dict[Topic, Topic] = {}
        self._counts: Counter[Topic] = Counter()
        self._files: list[dict[str, Any]] = []
        self._forget_chunk()
        self._file: Any = None
        self._mcap: Writer
        self._good = self._chunks = 0
        self._whole = True
        made = _claimed.pop(path, None) or _missing(path)
        try:
            with self._disk():
                check_new(path)
                path.mkdir(parents=True, exist_ok=True)
                self._begin()
        except LookaheadError:
            _remove_empty(made)
            raise

    def write(self, messages: Iterable[Message]) -> None:
        """Add messages. They reach the file a chunk at a time; if one fails, all of it is lost."""
        most = min(CHUNK_BYTES, self._split / 4)
        with self._disk():
            for received, sent, topic, data in messages:
                if not self._times:
                    self._make_room(most)
                channel = self._channels.get(topic) or self._add_channel(topic)
                self._mcap.add_message(channel, received, data, sent)
                self._pending[topic] += 1
                self._times.append(received)
                self._bytes += len(data) + MESSAGE_OVERHEAD
                if self._bytes >= most:
                    self.flush()

    def flush(self) -> None:
        """Hand all so far to the operating system, as one chunk."""
        if not (times := self._times):
            return
        with self._disk():
            self._mcap.flush()
        self._good, self._chunks, file = self._file.tell(), self._chunks + 1, self._files[-1]
        file["first"], file["last"] = min(file["first"], *times), max(file["last"], *times)
        file["count"] += len(times)
        self.count += len(times)
        self._counts.update(self._pending)
        self._forget_chunk()

    def close(self, custom: dict[str, str] | None = None) -> None:
        """Write the index and, if every file has one, the metadata that marks the bag as whole."""
        self.flush()
        if self._file:
            with self._disk():
                self._end()
        if self._whole:
            with whole_file(self.path / "metadata.yaml") as file:
                file.write(
                    yaml.safe_dump(self._metadata(custom or {}), sort_keys=False, encoding="utf-8")
                )

    def _forget_chunk(self) -> None:
        self._pending, self._times, self._bytes = Counter[Topic](), list[int](), 0

    def _make_room(self, size: float) -> None:
        if self._file and (self._good + size > self._split or self._chunks == MAX_CHUNKS):
            self._end()
        if not self._file:
            self._begin()

    def _begin(self) -> None:
        name = f"{self.path.resolve().name}_{len(self._files)}.mcap"
        self._good = self._chunks = 0
        self._file, self.latest = (self.path / name).open("xb"), self.path / name
        self._files.append({"path": name, "first": 1 << 63, "last": 0, "count": 0})
        self._channels: dict[Topic, int] = {}
        self._mcap = Writer(self._file, chunk_size=1 << 62, compression=CompressionType.NONE)
        self._mcap.start(profile="ros2")
        self._file.flush()

    def _end(self) -> None:
        self._mcap.finish()
        self._file.close()
        self._file = None

    def _add_channel(self, given: Topic) -> int:
        topic = given._replace(qos=dump_qos_v8(parse_qos(given.qos)))
        if not topic.definition and topic.kind in self._types.fielddefs:
            definition = self._types.generate_msgdef(topic.kind, ros_version=2)[0].encode()
            digest = topic.digest or self._types.hash_rihs01(topic.kind)
            topic = topic._replace(definition=definition, encoding="ros2msg", digest=digest)
        schema = self._mcap.register_schema(topic.kind, topic.encoding, topic.definition)
        facts = {"offered_qos_profiles": topic.qos, "topic_type_hash": topic.digest}
        self._channels[given] = self._mcap.register_channel(topic.name, "cdr", schema, facts)
        self._topics[given] = topic
        return self._channels[given]

    def _metadata(self, custom: dict[str, str]) -> dict[str, Any]:
        topics: dict[str, dict[str, Any]] = {}
        for given, count in self._counts.items():
            topic = self._topics[given]
            about = {"name": topic.name, "type": topic.kind, "serialization_format": "cdr"}
            about |= {"offered_qos_profiles": topic.qos, "type_description_hash": topic.digest}
            entry = topics.setdefault(topic.name, {"topic_metadata": about, "message_count": 0})
            entry["message_count"] += count
        return {
            "rosbag2_bagfile_information": {
                "version": METADATA_VERSION,
                "storage_identifier": "mcap",
                **_span(self._files),
                "topics_with_message_count": list(topics.values()),
                "compression_format": "",
                "compression_mode": "",
                "relative_file_paths": [file["path"] for file in self._files],
                "files": [{"path": file["path"], **_span([file])} for file in self._files],
                "custom_data": custom,
                "ros_distro": os.environ.get("ROS_DISTRO", "jazzy"),
            }
        }

    @contextmanager
    def _disk(self) -> Iterator[None]:
        """On a failure, leave the file with its whole chunks only, so that `count` is exact."""
        try:
            yield
        except OSError as error:
            file, self._file, self._whole = self._file, None, False
            self._forget_chunk()
            if file:
                with suppress(OSError):
                    file.close()
                with suppress(OSError):
                    os.truncate(self.latest, self._good)
                    if not self._good:
                        self.latest.unlink()
                        self._files.pop()
            raise _unwritable(self.path, error) from None


def _unwritable(path: Path, error: OSError) -> LookaheadError:
    return LookaheadError(f"cannot write the bag {path}: {error.strerror}")


def _missing(path: Path) -> list[Path]:
    """The folders that making this one adds, deepest first."""
    return [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _span(files: list[dict[str, Any]]) -> dict[str, Any]:
    last = max(file["last"] for file in files)
    first = min(last, *(file["first"] for file in files))
    return {
        "starting_time": {"nanoseconds_since_epoch": first},
        "duration": {"nanoseconds": last - first},
        "message_count": sum(file["count"] for file in files),
    }
