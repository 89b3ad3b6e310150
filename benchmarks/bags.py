"""Read a long bag of a fast robot, in a process of its own so that its memory can be told."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from benchmarks.timing import Row
from lookahead_planner.bags.kinds import ARRAY, JOINT_STATE
from lookahead_planner.tasks.file import load_task

# Everything that `lookahead train` does before it fits, with torch loaded as it is there.
READ = """
import resource, sys, time, numpy, pathlib
started = time.perf_counter()
from lookahead_planner.bags.load import load_recording
from lookahead_planner.learning.from_bags import estimate_delay, resample
from lookahead_planner.tasks.file import load_task
task = load_task("arm").model_copy(update={"rate": float(sys.argv[2])})
recordings, rng = [load_recording(pathlib.Path(sys.argv[1]), task)], numpy.random.default_rng(0)
steps = resample(recordings, task, estimate_delay(recordings, task, rng), rng).lengths.sum()
print(time.perf_counter() - started, resource.getrusage(0).ru_maxrss / 1024, steps)
"""


def write(path: Path, seconds: int, storage: str) -> None:
    """Seven joints at 1 kHz, with efforts, and commands at 20 Hz."""
    store, names = get_typestore(Stores.ROS2_JAZZY), list(load_task("arm").joints)
    types, rng, position = store.types, np.random.default_rng(0), np.zeros(7)
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as bag:
        states = bag.add_connection("/joint_states", JOINT_STATE, typestore=store)
        commands = bag.add_connection("/commands", ARRAY, typestore=store)
        for tick in range(1000 * seconds):
            now = 1_800_000_000 * 10**9 + tick * 10**6
            if tick % 50 == 0:
                speed = rng.uniform(-1, 1, 7) - position
                bag.write(commands, now, store.serialize_cdr(types[ARRAY](layout, speed), ARRAY))
            stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
            state = types[JOINT_STATE](
                types["std_msgs/msg/Header"](stamp, ""), names, position, speed, speed
            )
            bag.write(states, now, store.serialize_cdr(state, JOINT_STATE))
            position = position + speed / 1000


def long_bag() -> Iterator[Row]:
    for storage, minutes, rates in (
        ("MCAP", 6, [20]),
        ("MCAP", 60, [20, 100]),
        ("SQLITE3", 60, [20]),
    ):
        with TemporaryDirectory() as folder:
            write(path := Path(folder, "bag"), 60 * minutes, storage)
            for rate in rates:
                printed = subprocess.check_output([sys.executable, "-c", READ, path, str(rate)])
                seconds, megabytes, steps = map(float, printed.split())
                yield Row(
                    f"{minutes} minutes of seven joints at 1 kHz, {storage}, a rate of {rate}",
                    "60 s, 1 GB",
                    f"{seconds:.1f} s, {megabytes:.0f} MB, {steps:,.0f} steps",
                    seconds < 60 and megabytes < 1000,
                )
