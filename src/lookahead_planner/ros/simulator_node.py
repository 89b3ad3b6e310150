"""The simulator node: any `Simulator` behind a robot's topics, in real time or in lockstep."""

import math
import socket
from array import array
from typing import Any
from zlib import crc32

import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray, Int32
from std_srvs.srv import Trigger

from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import SimulatorOptions
from lookahead_planner.scoring import Score
from lookahead_planner.simulators import make_simulator, start_episode
from lookahead_planner.task_file import load_task


class SimulatorNode(BaseNode):
    """Holds the last command, as ros2_control does, and finishes after an episode's steps."""

    def __init__(self, defaults: SimulatorOptions) -> None:
        super().__init__("simulator")
        self.options = options = self.read_parameters(defaults)
        self.task = load_task(options.task)
        self.steps = options.steps or self.task.steps
        self._claim_topics()
        self._simulator = make_simulator(self.task, options.sim, options.gui)
        self._message = JointState(name=list(self.task.joints))
        self._episode = self._ticks = 0
        self._started = self._reset_wanted = False
        self._restart()

        self._states = self.create_publisher(*topics.STATES, topics.PUBLISHED)
        self._rewards = self.create_publisher(*topics.REWARD, topics.PUBLISHED)
        self._episodes = self.create_publisher(*topics.EPISODE, topics.PUBLISHED)
        self._outputs = [self._states, self._rewards, self._episodes]
        self.create_subscription(*topics.COMMANDS, self._on_command, topics.subscribed(True, 10))
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.when_heard(options.wait_for, self._outputs, self._start)

    def _claim_topics(self) -> None:
        """Two runs on the same topics would each act on the other's states and commands.

        Discovery can take a second, so on this host a name that only one socket can have decides.
        """
        topic = self.resolve_topic_name(topics.REWARD[1])
        taken = LookaheadError(
            f"another simulator is publishing {topic}; stop it, or give this run "
            "another ROS_DOMAIN_ID or namespace"
        )
        self._claim = socket.socket(socket.AF_UNIX)
        try:
            self._claim.bind(f"\0lookahead {self.context.get_domain_id()} {crc32(topic.encode())}")
        except OSError:
            raise taken from None

        def check_other_hosts() -> None:
            if self.count_publishers(topic) > 1:
                raise taken

        self.every(0.5, check_other_hosts)

    def _start(self) -> None:
        self._started = True
        self._episodes.publish(Int32(data=0))
        self._publish_state()
        if not self.options.lockstep:
            self.every(1 / self.task.rate, self._step)

    def _restart(self) -> None:
        seed = self.options.seed + self._episode
        self.state: list[float] = start_episode(self._simulator, self.task, seed).tolist()
        self.command: list[float] = self.task.stop_command(self.state).tolist()
        self.score = Score(self.task)

    def _on_command(self, message: Float64MultiArray) -> None:
        command = list(message.data)
        if len(command) != len(self.command) or not all(map(math.isfinite, command)):
            self.get_logger().error(
                f"ignored a command that is not {len(self.command)} finite numbers",
                throttle_duration_sec=1,
            )
        elif self._started:
            self.command = command
            if self.options.lockstep:
                self._step()

    def _on_reset(self, request: Any, response: Any) -> Any:
        # In lockstep a command for the old state may be on its way, and must not move the new one.
        driven = self.options.lockstep and self.count_publishers(
            self.resolve_topic_name("commands")
        )
        self._reset_wanted = response.success = self._started
        response.message = f"episode {self._episode + 1}" if self._started else "not started yet"
        if self._started and not driven:
            self._step()
        return response

    def _step(self) -> None:
        if self.finished:
            return
        self._ticks += 1
        if self._reset_wanted:
            self._episode, self._reset_wanted = self._episode + 1, False
            self._restart()
            self._episodes.publish(Int32(data=self._episode))
        else:
            state, reward = self._simulator.step(np.array(self.command))
            self.state = state.tolist()
            self.score.add(self.command, self.state, reward)
            self._rewards.publish(Float64(data=reward))
        self._publish_state()
        self.finished = self.score.steps >= self.steps

    def _publish_state(self) -> None:
        message, joints = self._message, len(self.task.joints)
        if self.options.lockstep:
            now = Time(nanoseconds=round(self._ticks / self.task.rate * 1e9))
        else:
            now = self.get_clock().now()
        message.header.stamp = now.to_msg()
        message.position = array("d", self.state[:joints])
        message.velocity = array("d", self.state[joints:])
        self._states.publish(message)

    def close(self) -> None:
        """Wait until the last state has arrived, and free the simulator."""
        for publisher in self._outputs:
            publisher.wait_for_all_acked(DELIVERY_TIME)
        self._simulator.close()
        self._claim.close()
