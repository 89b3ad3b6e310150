"""Real `lookahead` processes, and the bags that they leave."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from rosbags.highlevel import AnyReader

LOOKAHEAD = Path(sys.executable).with_name("lookahead")


def lookahead(*words, **options):
    return subprocess.run(
        [LOOKAHEAD, *map(str, words)], capture_output=True, text=True, timeout=300, **options
    )


@contextmanager
def started(*words, before=(), **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*before, LOOKAHEAD, *map(str, words)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition, step=lambda: time.sleep(0.02), seconds=60):
    until = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < until, "timed out"
        step()


def read_bag(path):
    """Each topic's messages, decoded by the rosbags library from the bag's own definitions."""
    messages = defaultdict(list)
    with AnyReader([Path(path)]) as reader:
        for connection, _, data in reader.messages():
            messages[connection.topic].append(reader.deserialize(data, connection.msgtype))
        assert all(c.msgcount == len(messages[c.topic]) for c in reader.connections)
    return messages


def trajectory(messages, namespace=""):
    """A pendulum bag's (angle, velocity) pairs and torques."""
    states = [(m.position[0], m.velocity[0]) for m in messages[f"{namespace}/joint_states"]]
    return states, [m.data[0] for m in messages[f"{namespace}/commands"]]


def assert_one_line_error(result, message):
    assert result.returncode != 0
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert message in line


def reported(*words):
    """What `lookahead report` finds in each bag. Its page is page.html."""
    result = lookahead("report", *words, "--out", "page.html", "--overwrite", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["bags"]
