"""Read an MCAP file with no need of its index, so that one that was cut off or damaged opens too.

The libraries' readers refuse such a file, and take four times as long over a whole one.
"""

import io
import re
import struct
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

from lookahead_planner.bags.kinds import Message, Topic

RECORD = struct.Struct("<BQ")  # opcode, length
MESSAGE = struct.Struct("<H4xQQ")  # channel, received, sent
CHUNK = struct.Struct("<QQ")  # first time, last time
HEAD = RECORD.size + MESSAGE.size
INDEXED = (Opcode.CHUNK, Opcode.MESSAGE_INDEX)
CHUNK_START = re.compile(rb"(?s)(?=\x06....\0{4}.{20}\0{4}....(\0{4}|\x03\0{3}lz4|\x04\0{3}zstd))")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK, MAX_CHUNK = 1 << 20, 1 << 31
YEAR = 365 * 86_400 * 10**9
TIME = itemgetter(0)


class Part(NamedTuple):
    """A chunk, or a run of messages outside any. channels: those that an index says it has."""

    first_time: int
    start: int
    end: int
    channels: set[int]


class McapFile:
    """topics: by channel. cut: it has no proper end. damaged: bytes in its middle that are lost.

    foreign: topics that are not in ROS 2's encoding.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._size = path, path.stat().st_size
        self.topics: dict[int, Topic] = {}
        self.damaged, self.foreign = 0, list[str]()
        self._parts: list[Part] = []
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._definitions: dict[int, tuple[Any, Any]] = {
            Opcode.SCHEMA: (Schema, self._schemas),
            Opcode.CHANNEL: (Channel, self._channels),
        }
        with path.open("rb") as file:
            if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
                raise ValueError(f"{path.name} does not start as an MCAP file does")
            file.seek(max(0, self._size - len(MCAP0_MAGIC)))
            self.cut = self._size <= len(MCAP0_MAGIC) or file.read() != MCAP0_MAGIC
            self._survey(file)
            # A topic is defined in the first chunk that has it, and there under a checksum.
            met: set[int] = set()
            for part in self._parts:
                if not (part.channels and part.channels <= met):
                    self._define(self._records(file, part) or b"", checked=True)
                if not part.channels <= self._channels.keys():
                    part.channels.clear()
                met |= part.channels
        for number, channel in self._channels.items():
            schema, facts = self._schemas.get(channel.schema_id), channel.metadata
            if schema and channel.message_encoding == "cdr":
                extras = facts.get("offered_qos_profiles", ""), facts.get("topic_type_hash", "")
                self.topics[number] = Topic(
                    channel.topic, schema.name, schema.data, schema.encoding, *extras
                )
            else:
                self.foreign.append(channel.topic)

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        """Those of some topics, in the order in which they were received."""
        wanted = {number: topic for number, topic in self.topics.items() if topic.name in names}
        parts = [p for p in self._parts if not p.channels or p.channels & wanted.keys()]
        waiting: list[Message] = []
        with self.path.open("rb") as file:
            for part in sorted(parts, key=TIME):
                ready = bisect_left(waiting, part.first_time, key=TIME)
                yield from waiting[:ready]
                records = self._records(file, part)
                if records is None and not (self.cut and part is self._parts[-1]):
                    self.damaged += part.end - part.start
                waiting = sorted(waiting[ready:] + _messages(records or b"", wanted), key=TIME)
        yield from waiting

    def _survey(self, file: BinaryIO) -> None:
        """Note where the messages lie, stepping from record to record."""
        place, before, parts = len(MCAP0_MAGIC), 0, self._parts
        while place < self._size:
            file.seek(place)
            head = file.read(HEAD).ljust(HEAD, b"\0")
            opcode, length = RECORD.unpack_from(head)
            end = place + RECORD.size + length
            if opcode == Opcode.FOOTER and 0 <= self._size - end <= len(MCAP0_MAGIC):
                return
            stray = opcode == Opcode.MESSAGE_INDEX and before not in INDEXED
            if stray or not 0 < opcode <= Opcode.DATA_END or end > self._size:
                following = self._next_chunk(file, place + 1)
                end, opcode = following or self._size, 0
                self.damaged += (end - place) * bool(following or not self.cut)
                if before in INDEXED:  # its index may be short of some channels
                    parts[-1].channels.clear()
            elif opcode == Opcode.CHUNK:
                first, last = CHUNK.unpack_from(head, RECORD.size)  # no checksum covers these
                parts.append(Part(first * (0 <= last - first < YEAR), place, end, set()))
            elif opcode == Opcode.MESSAGE:
                channel, time, _ = MESSAGE.unpack_from(head, RECORD.size)
                goes_on = before == opcode and end - parts[-1].start < BLOCK
                run = parts.pop() if goes_on else Part(time, place, end, set())
                parts.append(Part(min(time, run.first_time), run.start, end, run.channels))
                run.channels.add(channel)
            elif opcode == Opcode.MESSAGE_INDEX:
                parts[-1].channels.add(MESSAGE.unpack_from(head, RECORD.size)[0])
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                file.seek(place)
                self._define(file.read(end - place))
            place, before = end, opcode
        if before in INDEXED:
            parts[-1].channels.clear()

    def _next_chunk(self, file: BinaryIO, place: int) -> int:
        """Where one seems to start after some damage; 0 if none does."""
        for start in range(place, self._size, BLOCK):
            file.seek(start)
            if found := CHUNK_START.search(file.read(BLOCK + 64)):
                return start + found.start()
        return 0

    def _records(self, file: BinaryIO, part: Part) -> bytes | None:
        """What a part holds; None if that fails its checksum."""
        file.seek(part.start)
        data = file.read(min(part.end - part.start, MAX_CHUNK))
        if data[0] == Opcode.MESSAGE:
            return data
        try:
            chunk = Chunk.read(ReadDataStream(io.BytesIO(data[RECORD.size :])))
            if chunk.uncompressed_size > MAX_CHUNK or len(chunk.data) + 64 < len(data):
                return None
            stream, length = get_chunk_data_stream(chunk, validate_crc=True)
            return stream.read(length)
        except Exception:  # each compression has exceptions of its own
            return None

    def _define(self, records: bytes, checked: bool = False) -> None:
        place = 0
        while place + RECORD.size <= len(records):
            opcode, length = RECORD.unpack_from(records, place)
            start, place = place + RECORD.size, place + RECORD.size + length
            if opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                kind, known = self._definitions[opcode]
                with suppress(Exception):  # each stands twice in a whole file
                    record = kind.read(ReadDataStream(io.BytesIO(records[start:place])))
                    if checked or record.id not in known:
                        known[record.id] = record


def _messages(records: bytes, wanted: dict[int, Topic]) -> list[Message]:
    found, place, size, message = [], 0, len(records), int(Opcode.MESSAGE)
    header = struct.Struct(RECORD.format + MESSAGE.format[1:])
    unpack, skipped = header.unpack_from, header.size
    while place + skipped <= size:
        opcode, length, channel, received, sent = unpack(records, place)
        start, place = place + skipped, place + 9 + length
        if opcode == message and channel in wanted:
            found.append((received, sent, wanted[channel], records[start:place]))
    if found and found[0][3].startswith(ZSTD_MAGIC):
        return [(*message[:3], unpacked(message[3])) for message in found]
    return found


def unpacked(data: bytes) -> bytes:
    """rosbag2 can compress each message. No CDR starts as such a one does."""
    if data[:4] != ZSTD_MAGIC:
        return data
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)
