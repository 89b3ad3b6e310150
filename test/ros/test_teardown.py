import signal
import subprocess
import sys
from pathlib import Path

import pytest

STUCK = """
import itertools, pathlib, time
from lookahead_planner.ros import process
from lookahead_planner.ros.node import BaseNode

class Stuck(BaseNode):
    def close(self):
        time.sleep(1.5)
        pathlib.Path("closed").touch()

    def destroy_node(self):
        any(itertools.repeat(False))  # in C, with the GIL held

process.TEARDOWN_SECONDS = 1
with process.Process([]) as nodes:
    nodes.add(Stuck("stuck"))
"""


def test_a_process_that_hangs_in_ros_ends_but_not_before_its_nodes_have_closed():
    pytest.importorskip("rclpy")
    ended = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, timeout=60)
    assert ended.returncode == -signal.SIGALRM and Path("closed").exists(), ended.stderr
