"""Explore a simulator and write the bag that a lockstep run would leave, with no need of ROS."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.bags.kinds import ACTIONS, ARRAY, JOINT_STATE, Topic
from lookahead_planner.bags.load import load_recording
from lookahead_planner.bags.writer import BagWriter
from lookahead_planner.episodes import SpatialEpisode, from_rest, start_episode
from lookahead_planner.exploration.choice import explorer_for, usual_steps
from lookahead_planner.files import scratch_folder
from lookahead_planner.progress import Track, quietly
from lookahead_planner.recording import Recording
from lookahead_planner.simulators import Simulator
from lookahead_planner.tasks.robot import RobotTask


def explore_and_load(
    simulator: Simulator, task: RobotTask, seed: int, track: Track = quietly
) -> Recording:
    """Data from a simulator takes the same path as a robot's: through a bag."""
    with scratch_folder() as folder:
        _record(simulator, task, seed, path := folder / "exploration", track)
        return replace(load_recording(path, task), explored=True)


def _record(simulator: Simulator, task: RobotTask, seed: int, path: Path, track: Track) -> None:
    """For the task's `training.transitions` steps, or else the usual time."""
    store = get_typestore(Stores.ROS2_JAZZY)
    types: Any = store.types
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    steps = task.training.transitions or usual_steps(task)
    episode = start_episode(simulator, from_rest(task), seed, steps)
    if isinstance(episode, SpatialEpisode):
        episode.watches = False  # a contact pushes nothing, so it leaves no trace in the data
    explorer, bag = explorer_for(task, seed), BagWriter(path)
    for step in track(range(steps + 1), "Exploring"):
        now = round(step / task.rate * 1e9)
        stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
        header, parts = types["std_msgs/msg/Header"](stamp, ""), episode.state.reshape(2, -1)
        state = types[JOINT_STATE](header, list(task.joints), *parts, np.zeros(0))
        action, _ = explorer.decide(episode.state, 0, 0)
        sent = "/commands", types[ARRAY](layout, action)
        if task.controller == "trajectory":  # a simulator follows only this one along the spline
            none = np.zeros(0)
            sent = (
                f"/{ACTIONS}",
                types[JOINT_STATE](header, list(task.commanded), action, none, none),
            )
        for topic, message in (("/joint_states", state), sent):
            data = bytes(store.serialize_cdr(message, message.__msgtype__))
            bag.write([(now, now, Topic(topic, message.__msgtype__), data)])
        episode.step(action)
    bag.close()
