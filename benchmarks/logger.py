"""The logger under load, killed, and out of room."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import rclpy
from sensor_msgs.msg import JointState

from benchmarks.first_run import LOOKAHEAD
from benchmarks.timing import Row
from lookahead_planner.bags.kinds import JOINT_STATE
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.repair import repair_bag

KILLS, FULL_DISKS = 50, 50


class Source:
    """Publishes seven joints. A message's stamp is its number, in seconds."""

    def __init__(self) -> None:
        rclpy.init()
        self._node = rclpy.create_node("source")
        self._publisher = self._node.create_publisher(JointState, "joint_states", 100)
        numbers = [0.5] * 7
        self._message = JointState(name=list("abcdefg"), position=numbers, velocity=numbers)

    def start_logger(self, bag: Path, prefix: tuple[str, ...] = ()) -> subprocess.Popen:
        """In a namespace of its own, since a killed logger stays in sight for a while."""
        self._node.destroy_publisher(self._publisher)
        self._publisher = self._node.create_publisher(JointState, f"/{bag.name}/joint_states", 100)
        words = ["node", "logger", "--ros-args", "-p", f"bag:={bag}", "-r", f"__ns:=/{bag.name}"]
        logger = subprocess.Popen([*prefix, LOOKAHEAD, *words], stderr=subprocess.DEVNULL)
        self.sent, file = 0, Path(f"/proc/{logger.pid}/root{bag}/{bag.name}_0.mcap")
        self._message.header.stamp.sec = 0
        while not (self._publisher.get_subscription_count() and file.stat().st_size > 1000):
            self._publisher.publish(self._message)  # until it is heard
            time.sleep(0.05)
        return logger

    def send(self, rate: float, seconds: float) -> None:
        started, first = time.monotonic(), self.sent
        while self.sent - first < rate * seconds:
            time.sleep(max(0, started + (self.sent - first) / rate - time.monotonic()))
            self.sent += 1
            self._message.header.stamp.sec = self.sent
            self._publisher.publish(self._message)


def recorded(path: Path) -> list[int]:
    with open_bag(path) as bag:
        messages = bag.messages(bag.named(JOINT_STATE))
        stamps = [bag.decode(message[3], JOINT_STATE).header.stamp.sec for message in messages]
    return [number for number in stamps if number]


def logger() -> Iterator[Row]:
    source = Source()
    with TemporaryDirectory() as folder:
        process, sizes = source.start_logger(bag := Path(folder, "load")), []
        for _ in range(12):
            source.send(5000, 5)
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
        process.terminate(), process.wait()
        lost = source.sent - len(set(recorded(bag)))
        yield Row(
            "5,000 messages a second for 60 s",
            "none lost, flat memory",
            f"{lost} of {source.sent:,} lost; {sizes[1]:.0f} MB, then {sizes[-1]:.0f}",
            not lost and sizes[-1] < sizes[1] + 5,
        )
        yield _kills(source, Path(folder))
        yield _full_disks(source, Path(folder))
    rclpy.shutdown()


def _kills(source: Source, folder: Path) -> Row:
    rng, losses = np.random.default_rng(0), []
    for k in range(KILLS):
        process, rate = source.start_logger(bag := folder / f"k{k}"), (20, 500, 5000)[k % 3]
        source.send(rate, rng.uniform(0.5, 2))
        process.kill(), process.wait()
        repair_bag(bag, folder / f"whole{k}")
        found = recorded(bag)
        assert found == recorded(folder / f"whole{k}") == list(range(1, len(found) + 1))
        losses.append((source.sent - len(found)) / rate)
    words = f"{np.median(losses):.2f} s at the median, {max(losses):.2f} s at worst"
    return Row(f"lost to `kill -9`, {KILLS} times", "1 s", words, max(losses) <= 1)


def _full_disks(source: Source, folder: Path) -> Row:
    """The logger gets a small tmpfs, and what counts as lost is what would still have fitted."""
    rng, losses, rate = np.random.default_rng(1), [], 1000
    (disk := folder / "disk").mkdir()
    for k in range(FULL_DISKS):
        room = 4096 * int(rng.integers(25, 60))
        mount = f'mount -t tmpfs -o size={room} none {disk} && exec "$@"'
        process = source.start_logger(disk / f"f{k}", ("unshare", "-rm", "sh", "-c", mount, "sh"))
        source.send(rate, 1.4)
        file = Path(f"/proc/{process.pid}/root{disk}/f{k}/f{k}_0.mcap")
        found, used = recorded(file), file.stat().st_size
        whole = next(n for n, number in enumerate([*found, 0], 1) if n != number) - 1
        assert process.poll() is None and whole < source.sent
        process.terminate(), process.wait()
        losses.append((room - used) / used * whole / rate)
    words = f"{np.median(losses):.2f} s at the median, {max(losses):.2f} s at worst"
    return Row(f"lost to a full disk, {FULL_DISKS} times", "1 s", words, max(losses) <= 1)
