"""Each node as a real process, with this one as the rest of the ROS graph."""

import math
import os
import signal

import numpy as np
import pytest
from graph import Graph, rclpy, ros  # noqa: F401
from processes import started, wait_until

from blockworld_sim.layouts import paper_layout
from blockworld_sim.rules import picture

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray, Int32
from std_srvs.srv import SetBool, Trigger

pytestmark = pytest.mark.realtime


class Robot(Graph):
    """Leans by 0.2 rad, which calls for a torque of -2, and publishes best effort."""

    def __init__(self):
        super().__init__()
        self._commands = []
        self.play_controller("commands", self._commands.append, ["hinge"], "effort")
        self.reports = self.listen(DiagnosticArray, "/diagnostics")
        self.states = self.node.create_publisher(
            JointState, "joint_states", rclpy.qos.qos_profile_sensor_data
        )
        self.goals = self.node.create_publisher(JointState, "goal", 10)

    @property
    def torque(self):
        return self._commands[-1].data[0] if self._commands else None

    def publish(self, angle=0.2, velocity=0.0):
        state = JointState(name=["wheel", "hinge"], position=[9.0, angle], velocity=[0.0, velocity])
        self.states.publish(state)
        self.spin()

    def until(self, torque, step=None):
        wait_until(lambda: self.torque == torque, step or self.publish)

    def drive(self):
        """Publish, and enable again if a pause of this process made the planner stop."""
        if self.torque == 0 or (self.reports and self.reports.pop().status[0].level == b"\2"):
            self.call(SetBool, "planner/enable", data=True)
        self.publish()


def test_a_robots_planner_starts_disabled_and_stops_on_request():
    robot = Robot()
    with started("run", "swingup", "--sim", "none"):
        wait_until(lambda: robot.reports, robot.publish)
        assert robot.torque is None and robot.reports[0].status[0].message == "disabled"
        robot.call(SetBool, "planner/enable", data=True)
        robot.until(-2)
        robot.call(SetBool, "planner/enable", data=False)
        robot.until(0)


def test_a_state_that_no_plan_survives_sends_the_stop_command_and_it_stays_stopped():
    robot = Robot()
    with started("run", "swingup", "--sim", "none", "--enable"):
        robot.until(-2, robot.drive)
        robot.until(0, lambda: robot.publish(velocity=1e30))
        wait_until(lambda: any("finite cost" in str(r) for r in robot.reports), robot.publish)
        assert robot.torque == 0 and robot.reports[-1].status[0].level == b"\2"
        robot.call(SetBool, "planner/enable", data=True)
        robot.until(-2)


def test_lockstep_without_our_simulator_still_stops_on_silence():
    robot = Robot()
    with started("run", "swingup", "--sim", "none", "--enable", "--lockstep"):
        robot.until(-2)
        robot.until(0, robot.spin)
        robot.until(-2)


def test_a_paused_terminal_does_not_hold_up_the_stop_command():
    robot, (keyboard, screen) = Robot(), os.openpty()
    with started("run", "swingup", "--sim", "none", "--enable", stderr=screen):
        robot.until(-2, robot.drive)
        os.write(keyboard, b"\x13")  # Ctrl-S
        try:
            for _ in range(25):
                robot.publish()
            robot.until(0, robot.spin)
        finally:
            os.write(keyboard, b"\x11")


def test_a_goal_message_moves_the_goal_and_ctrl_c_stops_the_robot():
    robot = Robot()
    with started(
        "node", "planner", "--ros-args", "-p", "task:=swingup", "-p", "enable:=true"
    ) as planner:
        robot.until(-2, robot.drive)
        robot.goals.publish(JointState(name=["hinge"], position=[math.nan]))
        robot.goals.publish(JointState(name=["hinge"], position=[2.0]))
        wait_until(lambda: robot.torque > 0, robot.drive)
        planner.send_signal(signal.SIGINT)
        robot.until(0)
        assert "goal refused" in planner.communicate(timeout=30)[1]
        assert planner.returncode == 0


def test_the_simulator_steps_on_good_commands_only_and_resets_to_the_next_seed():
    graph = Graph()
    states, episodes = graph.listen(JointState, "joint_states"), graph.listen(Int32, "episode")
    commands = graph.node.create_publisher(Float64MultiArray, "commands", 10)
    words = ["-p", "task:=swingup", "-p", "lockstep:=true", "-p", "wait_for:=tester"]
    with started("node", "simulator", "--ros-args", *words):
        wait_until(lambda: states and commands.get_subscription_count(), graph.spin)
        for data in ([math.nan], [], [1.0, 1.0], [1.0]):
            commands.publish(Float64MultiArray(data=data))
        wait_until(lambda: len(states) >= 2, graph.spin)
        assert graph.call(Trigger, "simulator/reset").success
        commands.publish(Float64MultiArray(data=[1.0]))
        wait_until(lambda: len(states) >= 3 and len(episodes) == 2, graph.spin)
    assert [m.position[0] for m in states] == pytest.approx([0.8606, 0.8735, 0.0743], abs=1e-4)
    assert [m.data for m in episodes] == [0, 1]


def test_the_block_simulator_rejects_an_action_out_of_range_and_keeps_running():
    graph = Graph()
    images = graph.listen(Image, "blocks/image")
    actions = graph.node.create_publisher(Int32, "blocks/action", 10)
    words = ["-p", "task:=blockworld", "-p", "lockstep:=true", "-p", "wait_for:=tester"]
    with started("node", "simulator", "--ros-args", *words):
        wait_until(lambda: images and actions.get_subscription_count(), graph.spin)
        for action in (8, -1, 3):
            actions.publish(Int32(data=action))
        wait_until(lambda: len(images) >= 2, graph.spin)
    assert [list(image.data).index(255) // 30 for image in images] == [9, 6]


def test_a_bad_image_gets_a_message_and_no_action_and_a_padded_one_is_read():
    graph = Graph()
    actions, reports = (
        graph.listen(Int32, "blocks/action"),
        graph.listen(DiagnosticArray, "/diagnostics"),
    )
    outputs = [
        graph.node.create_publisher(Image, f"blocks/{name}", 10) for name in ("image", "target")
    ]

    def show(encoding):
        for publisher, cells, kind in zip(
            outputs, paper_layout(), (encoding, "mono8"), strict=True
        ):
            data = np.pad(picture(cells), ((0, 0), (0, 2)), constant_values=7).tobytes()
            publisher.publish(Image(height=30, width=30, step=32, encoding=kind, data=data))
        graph.spin()

    with started("run", "blockworld", "--sim", "none", "--enable"):
        wait_until(
            lambda: reports and "rgb8" in reports[-1].status[0].message, lambda: show("rgb8")
        )
        assert not actions
        wait_until(lambda: actions, lambda: show("mono8"))
    assert actions[0].data in (0, 1, 2)


def test_a_simulated_robot_holds_its_last_command_and_publishes_its_clock():
    pytest.importorskip("pybullet")
    graph = Graph()
    states, clock = graph.listen(JointState, "joint_states"), graph.listen(Clock, "/clock")
    commands = graph.node.create_publisher(Float64MultiArray, "commands", 10)
    with started("simulate", "arm", "--state-rate", 100, "--clock"):
        wait_until(lambda: states and clock and commands.get_subscription_count(), graph.spin)
        commands.publish(Float64MultiArray(data=[0.5, 0, 0, 0, 0, 0, 0]))
        wait_until(lambda: states[-1].position[0] > 0.2, graph.spin)
    before, after = states[-2:]
    assert after.position[0] - before.position[0] == pytest.approx(0.005, abs=1e-4)
    assert before.header.stamp in [message.clock for message in clock]
