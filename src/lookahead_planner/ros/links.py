"""Arrays to messages and back: one link for joints, and one for a grid's images."""

import math
from array import array
from collections.abc import Collection
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray, Int32
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lookahead_planner.environments import Ending
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.states import StateReader
from lookahead_planner.task import Task

MAX_NAMES_SHOWN = 20


class JointLink:
    """holds: the robot keeps applying its last command, so it has to be told to stop."""

    states, actions, goals, holds = topics.STATES, topics.COMMANDS, topics.GOAL, True

    def __init__(self, task: Task, derived: Collection[str]) -> None:
        self._task, self._reader = task, StateReader(task, derived)
        self._command, self._state = Float64MultiArray(), JointState(name=list(task.joints))

    @property
    def awaited(self) -> str:
        """What the next state still lacks."""
        return f"state for {sorted(self._reader.missing)}"

    @property
    def why_silent(self) -> str:
        """The likely cause, given that the topic has a publisher."""
        if self._reader.repeating:
            return "its stamps do not advance; does its publisher wait for simulated time?"
        if names := list(self._reader.names[:MAX_NAMES_SHOWN]):
            return f"its last message named {names}"
        return "its publisher sends nothing; is it paused, or its controller inactive?"

    @property
    def time(self) -> float:
        """Of the last whole state."""
        return self._reader.time

    def stamp(self, message: JointState) -> float:
        return _seconds(message.header.stamp)

    def read_state(self, message: JointState, time: float | None = None) -> list[float] | None:
        return self._reader.read(message.name, message.position, message.velocity, time)

    def write_state(self, state: Any) -> JointState:
        numbers, joints = state.tolist(), len(self._task.joints)
        self._state.position = array("d", numbers[:joints])
        self._state.velocity = array("d", numbers[joints:])
        return self._state

    def read_action(self, message: Float64MultiArray) -> list[float]:
        return list(message.data)

    def write_action(self, action: Any) -> Float64MultiArray:
        self._command.data = array("d", action.tolist())
        return self._command

    def stop_message(self, state: Any) -> Float64MultiArray | None:
        """state: the last that the robot was driven from, or None if it is not being driven.

        A position to hold is then not known, and any other would be a jump.
        """
        if state is None and self._task.interface == "position":
            return None
        return self.write_action(self._task.stop_command(state or ()))

    def read_goal(self, message: JointState, task: Task) -> list[float]:
        goals = {name: joint.target for name, joint in task.joints.items()}
        if len(message.name) != len(message.position) or not goals.keys() >= set(message.name):
            raise LookaheadError(f"it must give a position for each name, from {list(goals)}")
        goals.update(zip(message.name, message.position, strict=True))
        return list(goals.values())

    def write_goal(self, goal: Any) -> JointState:
        return JointState(name=list(self._task.joints), position=array("d", goal.tolist()))

    def write_plan(self, states: Any, delay: float) -> JointTrajectory:
        message = JointTrajectory(joint_names=list(self._task.joints))
        joints = len(self._task.joints)
        for step, row in enumerate(states.tolist()):
            seconds, nanoseconds = divmod(round((delay + step / self._task.rate) * 1e9), 10**9)
            point = JointTrajectoryPoint(
                positions=array("d", row[:joints]),
                velocities=array("d", row[joints:]),
                time_from_start=Duration(sec=seconds, nanosec=nanoseconds),
            )
            message.points.append(point)
        return message


class GridLink:
    """An action happens once, so sending none is the way to stop."""

    states, actions, goals, holds = topics.IMAGE, topics.ACTION, topics.TARGET, False
    awaited, why_silent = "image", "its publisher sends nothing new"
    time = -math.inf

    def stamp(self, message: Image) -> float:
        return _seconds(message.header.stamp)

    def read_state(self, message: Image, time: float | None = None) -> Any:
        if time is not None:
            repeated, self.time = time == self.time, time
            if repeated:
                return None
        if message.encoding.lower() not in ("mono8", "8uc1"):
            raise LookaheadError(f"an image's encoding must be mono8, not '{message.encoding}'")
        if message.step < message.width or len(message.data) != message.height * message.step:
            raise LookaheadError(
                f"an image of {message.height} rows of {message.width} pixels, with a step of "
                f"{message.step}, cannot have {len(message.data)} bytes"
            )
        rows = np.asarray(message.data, np.uint8).reshape(message.height, message.step)
        return rows[:, : message.width]

    def write_state(self, image: Any) -> Image:
        height, width = image.shape
        pixels = array("B", (255 * image).astype(np.uint8).tobytes())
        return Image(height=height, width=width, step=width, encoding="mono8", data=pixels)

    write_goal = write_state

    def read_action(self, message: Int32) -> int:
        return int(message.data)

    def write_action(self, action: int) -> Int32:
        return Int32(data=action)

    def stop_message(self, state: Any) -> None:
        return None

    def read_goal(self, message: Image, task: Task) -> Any:
        return self.read_state(message)


class EnvironmentLink:
    """An observation's message starts with the step's number, its `Ending`, and its reward.

    The answer to an episode's last observation is not carried out: it starts the next episode.
    """

    states, actions, goals, holds = topics.OBSERVATION, topics.COMMANDS, topics.GOAL, False
    awaited, why_silent = "observation", "its publisher sends nothing new"

    def __init__(self, task: Task) -> None:
        self._rate, self._size = task.rate, len(task.wraps)
        self.time, self.ending, self.reward = -math.inf, Ending.FIRST, 0.0

    def stamp(self, message: Float64MultiArray) -> float:
        if len(message.data) != 3 + self._size or message.data[1] not in set(Ending):
            raise LookaheadError(
                f"an observation is a step's number, an ending from 0 to 3, a reward, "
                f"and {self._size} numbers"
            )
        return float(message.data[0] + 1) / self._rate

    def read_state(self, message: Float64MultiArray, time: float | None = None) -> Any:
        self.time, self.ending, self.reward = self.stamp(message), message.data[1], message.data[2]
        return np.array(message.data[3:])

    def write_step(self, number: int, episode: Any) -> Float64MultiArray:
        numbers = [number, episode.ending, episode.reward, *episode.state.tolist()]
        return Float64MultiArray(data=array("d", numbers))

    def read_action(self, message: Float64MultiArray) -> list[float]:
        return list(message.data)

    def write_action(self, action: Any) -> Float64MultiArray:
        return Float64MultiArray(data=array("d", np.ravel(action).tolist()))

    def stop_message(self, state: Any) -> None:
        return None

    def read_goal(self, message: Any, task: Task) -> Any:
        return message.position


def link_for(task: Task, derived: Collection[str] = ()) -> JointLink | GridLink | EnvironmentLink:
    if task.environment:
        return EnvironmentLink(task)
    return GridLink() if task.grid else JointLink(task, derived)


def _seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)
