"""Arrays to messages and back: one link for joints, and one for a grid's images."""

import math
from array import array
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray, Int32, MultiArrayDimension
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lookahead_planner.bags.kinds import seconds_of
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.trajectories import TrajectoryTemplate
from lookahead_planner.supervision.states import Reading, StateReader
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.environments import Ending
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask

MAX_NAMES_SHOWN = 20


def labelled(label: str, size: int) -> Float64MultiArray:
    """A message to fill with this many numbers, again and again."""
    message = Float64MultiArray()
    message.layout.dim = [MultiArrayDimension(label=label, size=size, stride=size)]
    return message


class JointLink:
    """holds: the robot keeps applying its last command, so it has to be told to stop."""

    states, actions, goals, holds = topics.STATES, topics.COMMANDS, topics.GOAL, True

    def __init__(
        self, task: RobotTask, derived: Collection[str], ignored: Collection[str] = ()
    ) -> None:
        """derived, ignored: as in `StateReader`."""
        self._task, self._reader = task, StateReader(task, derived, ignored)
        self._command, self._state = Float64MultiArray(), JointState(name=list(task.joints))
        self._plan: tuple[str, TrajectoryTemplate] | None = None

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

    def read(self, message: JointState, now: float | None = None) -> Reading | None:
        """now: stands in for a missing stamp. If None, every message is news."""
        stamp = seconds_of(message.header.stamp)
        time = None if now is None else stamp or now
        state = self._reader.read(message.name, message.position, message.velocity, time)
        return None if state is None else Reading(state, stamp)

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

    def write_step(self, action: Any) -> JointTrajectory:
        """For a trajectory controller in lockstep: to be there a period from now."""
        point = JointTrajectoryPoint(
            positions=array("d", action.tolist()), time_from_start=_duration(1 / self._task.rate)
        )
        return JointTrajectory(joint_names=list(self._task.commanded), points=[point])

    def write_goal(self, goal: Any, velocity: Sequence[float] = ()) -> JointState:
        names = list(self._task.joints)
        return JointState(name=names, position=array("d", goal), velocity=array("d", velocity))

    def write_plan(self, states: Any, delay: float, header: Any) -> bytes:
        """header: that of the state which it was made for."""
        if self._plan is None or self._plan[0] != header.frame_id:
            self._plan = header.frame_id, TrajectoryTemplate(header.frame_id, self._state.name)
        stamp, joints = header.stamp.sec * 10**9 + header.stamp.nanosec, len(self._task.joints)
        times = delay + np.arange(len(states)) / self._task.rate
        return self._plan[1].fill(stamp, times, states[:, :joints], states[:, joints:])


class GridLink:
    """An action happens once, so sending none is the way to stop."""

    states, actions, goals, holds = topics.IMAGE, topics.ACTION, topics.TARGET, False
    awaited, why_silent = "image", "its publisher sends nothing new"
    time = -math.inf

    def read(self, message: Image, now: float | None = None) -> Reading | None:
        stamp = seconds_of(message.header.stamp)
        if now is not None:
            repeated, self.time = (stamp or now) == self.time, stamp or now
            if repeated:
                return None
        return Reading(self.read_image(message), stamp)

    def read_image(self, message: Image) -> Any:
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


class EnvironmentLink:
    """An observation's message starts with the step's number, its `Ending`, and its reward.

    The answer to an episode's last observation is not carried out: it starts the next episode.
    """

    states, actions, goals, holds = topics.OBSERVATION, topics.COMMANDS, topics.GOAL, False
    awaited, why_silent = "observation", "its publisher sends nothing new"

    def __init__(self, task: GymTask) -> None:
        self._rate, self._size = task.rate, len(task.wraps)
        self.time = -math.inf

    def read(self, message: Float64MultiArray, now: float | None = None) -> Reading:
        if len(message.data) != 3 + self._size or message.data[1] not in set(Ending):
            raise LookaheadError(
                f"an observation is a step's number, an ending from 0 to 3, a reward, "
                f"and {self._size} numbers"
            )
        number, ending, reward = message.data[:3]
        self.time, state = (number + 1) / self._rate, np.array(message.data[3:])
        return Reading(
            state, self.time, reward, ending == Ending.TERMINATED, ending == Ending.FIRST
        )

    def write_step(self, number: int, episode: Any) -> Float64MultiArray:
        numbers = [number, episode.ending, episode.reward, *episode.state.tolist()]
        return Float64MultiArray(data=array("d", numbers))

    def read_action(self, message: Float64MultiArray) -> list[float]:
        return list(message.data)

    def write_action(self, action: Any) -> Float64MultiArray:
        return Float64MultiArray(data=array("d", np.ravel(action).tolist()))


def link_for(
    task: Task, derived: Collection[str] = (), ignored: Collection[str] = ()
) -> JointLink | GridLink | EnvironmentLink:
    if isinstance(task, RobotTask):
        return JointLink(task, derived, ignored)
    return EnvironmentLink(task) if isinstance(task, GymTask) else GridLink()


def _duration(seconds: float) -> Duration:
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return Duration(sec=whole, nanosec=nanoseconds)
