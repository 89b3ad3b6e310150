"""Bags as other people's tools write them, of a pendulum that is simulated here at 1 kHz."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.tasks.file import load_task

EPOCH = 1_800_000_000
JOINT_STATE, ARRAY = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
KEYS = {
    "rate": 20,
    "joints": {
        "hinge": {"continuous": True, "command": [-2, 2]},
        "slide": {"command": [-1, 1], "position": [-3, 3]},
    },
}
TASK = load_task(KEYS)


def accelerate(position, velocity, command):
    """A pendulum and, beside it, a mass on a spring."""
    pull = np.stack([15 * np.sin(position[..., 0]), -4 * position[..., 1]], -1)
    return pull - 0.3 * velocity + 3 * command


def advance(states, commands, seconds=0.05):
    position, velocity = states[..., :2], states[..., 2:]
    for _ in range(round(seconds * 1000)):
        velocity = velocity + 0.001 * accelerate(position, velocity, commands)
        position = position + 0.001 * velocity
    return np.concatenate([position, velocity], -1)


@cache
def motion(seconds=40, delay=0.0, jitter=0.0, reset_every=4):
    """(times, states, command times, commands). It is put somewhere else every few seconds."""
    rng, count, length = np.random.default_rng(0), seconds // reset_every, reset_every * 1000
    sent = np.arange(20 * seconds) / 20 + rng.uniform(0, 2 * jitter, 20 * seconds)
    commands = rng.uniform(-1, 1, (len(sent), 2)) * [2, 1]
    times = np.arange(1000 * seconds) / 1000
    acting = commands[(np.searchsorted(sent + delay, times + 5e-4) - 1).clip(0)]
    states = [rng.uniform(-1, 1, (count, 4)) * [1, 1, 5, 2]]
    for command in acting.reshape(count, length, 2).transpose(1, 0, 2)[:-1]:
        states.append(advance(states[-1], command, 0.001))
    return times, np.stack(states, 1).reshape(-1, 4), sent, commands


@dataclass
class Form:
    """How a bag differs from the cleanest one. state_topics: the joints that each publishes."""

    storage: str = "mcap"
    compression: str = ""
    every: int = 10  # milliseconds between two states
    delay: float = 0.0
    jitter: float = 0.0
    wrapped: bool = True
    shuffled: bool = False
    velocity: str = "true"
    stamps: str = "true"
    speed: float = 1.0
    gaps: bool = False
    noise: float = 0.0
    state_topics: list = field(default_factory=lambda: [("/joint_states", ["hinge", "slide"])])
    command_topics: tuple = ("/commands",)
    span: tuple = (0, 40)


def messages(form, types):
    """(seconds when recorded, topic, message)"""
    rng, old = np.random.default_rng(1), form.storage == "ros1"
    times, states, sent, commands = motion(delay=form.delay, jitter=form.jitter)
    found = []
    for number, (topic, joints) in enumerate(form.state_topics):
        for time, state in list(zip(times, states, strict=True))[number :: form.every]:
            state = state + rng.normal(0, form.noise, 4) * [0.1, 0.1, 1, 1]
            angle = (
                (state[0] + np.pi) % (2 * np.pi) - np.pi if form.wrapped else state[0] + 200 * np.pi
            )
            known = {"hinge": (angle, state[2]), "slide": state[1::2]}
            names = list(map(str, rng.permutation(joints))) if form.shuffled else joints
            position, velocity = np.transpose([known.get(n, (np.nan, 0)) for n in names]).copy()
            factor = {"nan": np.nan, "zero": 0}.get(form.velocity, 1)
            velocity = velocity[: 0 if form.velocity == "empty" else None] * factor
            stamp = {"zero": 0, "restarting": time % 4, "own": 500 * (number + 1) + time}.get(
                form.stamps, EPOCH + time
            )
            stamp = types["builtin_interfaces/msg/Time"](*divmod(round(stamp * 1e6) * 1000, 10**9))
            header = types["std_msgs/msg/Header"](*[0] * old, stamp, "")
            message = types[JOINT_STATE](header, names, position, velocity, np.zeros(0))
            found.append((time + rng.uniform(0, form.jitter / 10), topic, message))
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    for topic in form.command_topics:
        found += [(t, topic, types[ARRAY](layout, u)) for t, u in zip(sent, commands, strict=True)]
    kept = [m for m in found if form.span[0] <= m[0] < form.span[1]]
    return sorted((m for m in kept if not (form.gaps and 2 < m[0] % 7 < 2.4)), key=lambda m: m[0])


def write_bag(path, form=None, change=lambda found: found):
    form = form or Form()
    old = form.storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    if old:
        writer = rosbag1.Writer(path := Path(path).with_suffix(".bag"))
        if form.compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[form.compression])
    else:
        plugin = rosbag2.StoragePlugin[form.storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if form.compression:
            mode = rosbag2.CompressionMode[form.compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections, encode = {}, store.serialize_ros1 if old else store.serialize_cdr
    with writer:
        for time, topic, message in change(messages(form, store.types)):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            nanoseconds = EPOCH * 10**9 + round(time / form.speed * 1e9)
            writer.write(connections[topic], nanoseconds, encode(message, kind))
    return Path(path)
