"""Bags that were cut off, damaged or split, and disks that are slow or full."""

import os
import resource
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from processes import assert_one_line_error, lookahead, read_bag, wait_until
from recordings import TASK, Form, write_bag

from lookahead_planner import LookaheadError
from lookahead_planner.bags import recorder
from lookahead_planner.bags.kinds import INTEGER, Topic
from lookahead_planner.bags.load import load_recording
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.repair import repair_bag
from lookahead_planner.bags.writer import BagWriter
from lookahead_planner.ros.losses import Losses

COUNT = Topic("/count", INTEGER)


def counted(numbers):
    return [(10 + n, 5 + n, COUNT, b"\0\1\0\0" + n.to_bytes(4, "little")) for n in numbers]


def written(path, chunks=20, **options):
    """Chunks of ten numbers each."""
    bag = BagWriter(Path(path), **options)
    for chunk in range(chunks):
        bag.write(counted(range(10 * chunk, 10 * chunk + 10)))
        bag.flush()
    bag.close()
    return Path(path)


def numbers(path):
    with open_bag(Path(path)) as bag:
        return [bag.decode(message[3], INTEGER).data for message in bag.messages(["/count"])]


def stock_numbers(path):
    """As the rosbags library reads them, if the mcap library and the metadata agree."""
    about = yaml.safe_load(Path(path, "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    found, others = [message.data for message in read_bag(path)["/count"]], []
    for entry in about["files"]:
        with Path(path, entry["path"]).open("rb") as file:
            own = [m for _, _, m in make_reader(file, validate_crcs=True).iter_messages()]
        assert entry["message_count"] == len(own)
        assert entry["starting_time"]["nanoseconds_since_epoch"] == own[0].log_time
        others += own
    assert [(m.log_time, m.publish_time, COUNT, m.data) for m in others] == counted(found)
    assert (about["version"], about["message_count"]) == (8, len(found))
    return found


def test_a_long_recording_is_split_and_both_libraries_read_it():
    bag = written("b", 200, split_megabytes=0.01)
    sizes = [file.stat().st_size for file in bag.glob("*.mcap")]
    assert len(sizes) > 10 and max(sizes) < 13_000
    assert stock_numbers(bag) == numbers(bag) == list(range(2000))
    (bag / "metadata.yaml").unlink()
    assert numbers(bag) == list(range(2000))


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["kill", "power cut"])
def test_a_file_cut_at_any_byte_gives_every_whole_chunk(tail):
    file = written("b", 3) / "b_0.mcap"
    with file.open("rb") as stream:
        chunks = make_reader(stream).get_summary().chunk_indexes
    ends, whole = [c.chunk_start_offset + c.chunk_length for c in chunks], file.read_bytes()
    Path("b/metadata.yaml").unlink()
    for length in range(ends[0], len(whole), 3):
        file.write_bytes(whole[:length] + tail)
        found, kept = numbers("b"), 10 * sum(end <= length for end in ends)
        assert found == list(range(len(found))) and kept <= len(found) <= kept + 10 * bool(tail)


def test_damage_anywhere_is_named_or_harmless_and_repair_saves_the_other_chunks():
    file, rng = written("b") / "b_0.mcap", np.random.default_rng(0)
    whole = file.read_bytes()
    for place in rng.integers(8, len(whole) - 20, 150):
        file.write_bytes(spoilt := whole[:place] + rng.bytes(12) + whole[place + 12 :])
        try:
            assert numbers("b") == list(range(200))
        except LookaheadError as error:
            assert "damaged" in str(error) and "topics" in str(error)
        repair_bag(Path("b"), Path("mended"))
        found = stock_numbers("mended")
        assert len(found) >= 180 and found == sorted(set(found)) and file.read_bytes() == spoilt
        shutil.rmtree("mended")


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False}, *({"compression": c, "chunk_size": 500} for c in CompressionType)],
)
def test_another_recorders_file_is_put_in_order_and_repaired_with_its_own_types(options):
    Path("b").mkdir()
    with open("b/b_0.mcap", "wb") as file:
        writer = Writer(file, **options)
        writer.start("ros2")
        schema = writer.register_schema("my/msg/Count", "ros2msg", b"int32 data")
        channel = writer.register_channel("/count", "cdr", schema)
        for received, sent, _, data in counted(n ^ 31 for n in range(192)):
            writer.add_message(channel, received, data, sent)
        writer.flush()
    assert lookahead("repair", "b", "--out", "whole").stdout.startswith("192 messages")
    assert stock_numbers("whole") == list(range(192))


def test_a_cut_off_bag_gives_training_the_same_steps():
    bag = write_bag("b", Form(every=1))
    whole, file = load_recording(bag, TASK), bag / "b.mcap"
    os.truncate(file, file.stat().st_size * 9 // 10)
    (bag / "metadata.yaml").write_text("")
    cut = load_recording(bag, TASK)
    assert 600 < len(cut.commands) < len(whole.commands)
    np.testing.assert_array_equal(cut.commands, whole.commands[: len(cut.commands)])


def test_each_file_of_an_unfinished_bag_is_read_or_named():
    bag = written("b", 60, split_megabytes=0.01)
    (bag / "metadata.yaml").unlink()
    for name, keep in (("b_0.mcap", False), ("b_1.mcap", True)):  # killed while compressing this
        packed = zstandard.compress((bag / name).read_bytes())
        (bag / f"{name}.zstd").write_bytes(packed[: 50 if keep else None])
        keep or (bag / name).unlink()
    (bag / "b_99.mcap").write_bytes(bytes(500))
    assert numbers(bag) == list(range(600))
    (bag / "b_2.mcap").write_bytes(bytes(500))
    with pytest.raises(LookaheadError, match=r"b_2\.mcap cannot be read"):
        numbers(bag)
    assert "left out: b_2.mcap, b_99.mcap" in lookahead("repair", bag, "--out", "whole").stdout
    assert stock_numbers("whole")[-1] == 599


def test_a_killed_sqlite_recorders_log_is_read_and_left_as_it_is():
    bag = write_bag("b", Form(storage="sqlite3", span=(0, 2)))
    with closing(sqlite3.connect("b/b.db3")) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, timestamp + 2000000000, data FROM messages"
        )
        shutil.copytree(bag, "killed", ignore=shutil.ignore_patterns("*.yaml"))
    before = {file: file.read_bytes() for file in Path("killed").iterdir()}
    assert repair_bag(Path("killed"), Path("whole")).messages == 480
    assert len(read_bag("whole")["/joint_states"]) == 400
    assert {file: file.read_bytes() for file in Path("killed").iterdir()} == before


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("gone", "o", "does not exist"),
        ("empty.mcap", "o", "is empty"),
        ("b", "b/inside", "would change a bag"),
        ("b", "b", "exists already"),
    ],
)
def test_repair_refuses_bad_input_and_leaves_nothing(source, out, message):
    written("b"), Path("empty.mcap").touch()
    assert_one_line_error(lookahead("repair", source, "--out", out), message)
    assert len(list(Path().rglob("*"))) == 4


def test_a_failing_disk_is_survived_and_each_dropped_message_is_counted():
    taking, limits = recorder.Recorder(BagWriter(Path("b"))), resource.getrlimit(1)
    taking.add(counted(range(100)))
    wait_until(lambda: taking.bag.count == 100)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("b/b_0.mcap").stat().st_size + 99, limits[1]))
    try:
        taking.add(counted(range(100, 1000)))
        wait_until(lambda: taking.dropped)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    taking.add(counted(range(1000, 1100)))
    taking.close()
    assert taking.dropped == 900 and "too large" in taking.fault
    assert numbers("b") == [*range(100), *range(1000, 1100)]
    assert not Path("b/metadata.yaml").exists()


def test_a_stalled_disk_holds_nothing_up_and_its_backlog_is_bounded(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_BACKLOG", 100_000)
    bag, free = BagWriter(Path("b")), threading.Event()
    write = bag.write
    bag.write = lambda messages: free.wait() and write(messages)
    taking = recorder.Recorder(bag)
    for first in range(0, 1000, 10):
        taking.add(counted(range(first, first + 10)))
    free.set()
    taking.close()
    assert 500 < taking.dropped < 700 and "too slow" in taking.fault
    assert stock_numbers("b") == list(range(1000 - taking.dropped))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), max_size=50))
def test_lost_messages_are_counted_for_each_publisher(arrivals):
    losses, lasts = Losses(lambda: 2), [5000, 7]
    losses.note(lasts[0]), losses.note(lasts[1])
    for who, skipped in arrivals:
        lasts[who] += 1 + skipped
        losses.note(lasts[who])
    losses.note(1), losses.note(2)  # one starts again
    assert losses.count == sum(skipped for _, skipped in arrivals)
