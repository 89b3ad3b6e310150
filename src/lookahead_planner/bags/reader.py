"""Stream the messages of any ROS 1 or ROS 2 bag, finished or not. Nothing here changes the bag."""

import os
import re
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.metadata import dump_qos_v8
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.bags.kinds import LOST, Message, Topic
from lookahead_planner.bags.mcap_file import McapFile, unpacked
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import scratch_folder

SPLIT = re.compile(r"(.*?)(?:_(\d+))?(\.mcap|\.db3)(\.zstd)?")
MAX_TOPICS_SHOWN = 50


class Bag:
    """An open bag. topics: each one's type. about: all that it says of each.

    old: it is of ROS 1.
    lost: what it lacks, or lacked before it was repaired. `end`: its recorder was killed or the
    disk failed, so its last moments may be missing. `parts`: it has gaps where it was damaged.
    left_out: files and topics that cannot be read.
    """

    def __init__(
        self, path: Path, files: list["McapFile | _Other"], lost: set[str], left_out: list[str]
    ) -> None:
        self.path, self._files, self.old = path, files, path.is_file() and path.suffix == ".bag"
        self.lost = lost | {"end" for file in files if file.cut}
        self.left_out = left_out + sorted({name for file in files for name in file.foreign})
        self.about = {topic.name: topic for file in files for topic in file.topics.values()}
        self.topics = {name: topic.kind for name, topic in self.about.items()}
        # Standard types are read as such, so definitions that are absent or odd do no harm.
        self.types = types = get_typestore(Stores.ROS1_NOETIC if self.old else Stores.ROS2_JAZZY)
        self.decode: Any = types.deserialize_ros1 if self.old else types.deserialize_cdr

    @property
    def damaged(self) -> int:
        """Bytes that were found unreadable so far, other than at a cut-off end."""
        return sum(file.damaged for file in self._files)

    def named(self, kind: str, ending: str = "") -> list[str]:
        """The topics of a type; given a relative name, those that have it, in any namespace."""
        found = [topic for topic, its in self.topics.items() if its == kind]
        return [topic for topic in found if not ending or f"/{topic}".endswith(f"/{ending}")]

    def listing(self) -> str:
        """Every topic, in words."""
        names = [f"{t} ({kind.replace('/msg/', '/')})" for t, kind in sorted(self.topics.items())]
        names[MAX_TOPICS_SHOWN:] = ["and more"] * (len(names) > MAX_TOPICS_SHOWN)
        return f"its topics are {', '.join(names)}" if names else "it has no topics"

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """In the order of recording."""
        return chain.from_iterable(file.messages(topics) for file in self._files)


class _Other:
    """An open reader of the rosbags library, made to look like an `McapFile`."""

    cut, damaged, foreign = False, 0, ()

    def __init__(self, reader: Any) -> None:
        self._reader, self.topics, self._cdr = reader, {}, isinstance(reader, rosbag2.Reader)
        for c in reader.connections:
            encoding = "ros2idl" if c.msgdef.format.name == "IDL" else "ros2msg"
            qos = dump_qos_v8(getattr(c.ext, "offered_qos_profiles", []))
            about = c.msgdef.data.encode(), encoding, qos, c.digest
            self.topics[c.id] = Topic(c.topic, c.msgtype, *about)

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        if connections := [c for c in self._reader.connections if c.topic in names]:
            for connection, time, data in self._reader.messages(connections):
                yield time, time, self.topics[connection.id], unpacked(data) if self._cdr else data


@contextmanager
def open_bag(path: Path, salvage: bool = False) -> Iterator[Bag]:
    """A rosbag2 folder, or a .mcap, .db3 or .bag file. A failure to read it becomes one line.

    salvage: pass over damage, which is otherwise an error.
    """
    if not os.path.exists(path):
        raise LookaheadError(f"the bag {path} does not exist")
    if path.name == "metadata.yaml":
        path = path.parent
    if not (
        path.is_dir() or (path.is_file() and (path.suffix == ".bag" or SPLIT.fullmatch(path.name)))
    ):
        raise LookaheadError(f"{path} is not a bag: name a bag's folder, or a .mcap, .db3 or .bag")
    bag, damage = None, "it is damaged, and `lookahead repair` saves what can still be read"
    try:
        with ExitStack() as stack:
            bag = _open_parts(path, salvage, stack)
            if not (bag.topics or bag.damaged):
                early = ", or was cut off before its first whole chunk" * bool(bag.lost)
                cause = f"it is empty{early}; no topics"
                if bag.left_out:
                    cause = (
                        f"none of {', '.join(bag.left_out[:MAX_TOPICS_SHOWN])} is in ROS 2's CDR"
                    )
                raise LookaheadError(f"cannot read the bag {path}: {cause}")
            yield bag
            if bag.damaged and not salvage:
                raise ValueError(damage)
    except Exception as error:  # each format and compression has exceptions of its own
        if bag and bag.damaged and not salvage:  # whatever else is wrong may follow from that
            raise LookaheadError(f"cannot read the bag {path}: {damage}; {bag.listing()}") from None
        if isinstance(error, LookaheadError):
            raise
        cause = getattr(error, "strerror", None) or f"it may be damaged ({error})"
        found = f"; {bag.listing()}" if bag else ""
        raise LookaheadError(f"cannot read the bag {path}: {cause}{found}") from None


def _open_parts(path: Path, salvage: bool, stack: ExitStack) -> Bag:
    paths, lost = _parts(path) if path.is_dir() else ([path], set())
    files, left_out = [], []
    for part in paths:
        try:
            files.append(_open(part, stack))
        except Exception as error:
            if len(paths) == 1:
                raise
            if not (salvage or ("end" in lost and part == paths[-1])):
                cause = f"cannot be read ({error})" if part.exists() else "is missing"
                raise LookaheadError(
                    f"cannot read the bag {path}: its file {part.name} {cause}; "
                    "`lookahead repair` saves the rest"
                ) from None
            left_out.append(part.name)
            lost.add("end" if part == paths[-1] else "parts")
    return Bag(path, files, lost, left_out)


def _parts(folder: Path) -> tuple[list[Path], set[str]]:
    """A bag's files, and what it is known to have `lost`."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        about = yaml.safe_load((folder / "metadata.yaml").read_bytes())[
            "rosbag2_bagfile_information"
        ]
        if paths := [folder / Path(name).name for name in about["relative_file_paths"]]:
            return paths, set((about.get("custom_data") or {}).get(LOST, "").split())
    found = [match for name in os.listdir(folder) if (match := SPLIT.fullmatch(name))]
    if len({(match[1], match[3]) for match in found}) != 1:
        have = "files of several recordings; name one" if found else "no .mcap or .db3 file"
        raise LookaheadError(f"{folder} is not a bag: it has no metadata.yaml, and {have}")
    # A file that was being compressed is there twice, and only the plain one is whole.
    names = {int(match[2] or 0): match[0] for match in sorted(found, key=lambda m: not m[4])}
    return [folder / names[number] for number in sorted(names)], {"end"}


def _open(path: Path, stack: ExitStack) -> McapFile | _Other:
    if path.suffix == ".zstd":
        plain = Path(stack.enter_context(scratch_folder()), path.stem)
        with path.open("rb") as source, plain.open("wb") as sink:
            zstandard.ZstdDecompressor().copy_stream(source, sink)
        path = plain
    if path.suffix == ".mcap":
        return McapFile(path)
    if (log := Path(f"{path}-wal")).is_file() and log.stat().st_size:
        # A killed recorder's newest messages are in this log, and to read it is to change it.
        folder = stack.enter_context(scratch_folder())
        path, _ = (Path(shutil.copyfile(file, Path(folder, file.name))) for file in (path, log))
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint")
    reader = rosbag1.Reader if path.suffix == ".bag" else rosbag2.Reader
    return _Other(stack.enter_context(reader(path)))
