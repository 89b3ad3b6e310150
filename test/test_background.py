import os

import pytest

from lookahead_planner.background import BackgroundWriter


def test_writing_goes_on_while_the_reader_is_stalled_and_nothing_is_lost():
    source, sink = os.pipe()
    writer, data = BackgroundWriter(sink), os.urandom(1 << 20)
    writer.write(data), writer.write(b"end")
    assert writer.backlog == len(data) + 3
    with os.fdopen(source, "rb") as reader:
        assert reader.read(len(data) + 3) == data + b"end"
    writer.finish()


def test_a_full_disk_is_reported():
    with open("/dev/full", "wb") as full, pytest.raises(OSError, match="No space"):
        writer = BackgroundWriter(full.fileno())
        writer.write(b"x")
        writer.finish()
