import signal
import time
from pathlib import Path

import numpy as np
import pytest
from builders import turntable
from graph import Graph, JointState, JointTrajectory, rclpy, ros  # noqa: F401
from processes import started, wait_until
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectoryPoint

from lookahead_planner.ros import topics


def point(seconds, positions, velocities):
    when = rclpy.duration.Duration(seconds=seconds).to_msg()
    return JointTrajectoryPoint(time_from_start=when, positions=positions, velocities=velocities)


def nanoseconds(message):
    return rclpy.time.Time.from_msg(message.header.stamp).nanoseconds


@pytest.mark.realtime
def test_simulate_stands_in_for_the_trajectory_controller_on_mock_hardware():
    task = turntable("position").model_copy(update={"controller": "trajectory", "rate": 30})
    Path("robot.yaml").write_text(task.model_dump_json(exclude_unset=True))
    graph, descriptions = Graph(), []
    states = graph.listen(JointState, "joint_states")
    commands = graph.node.create_publisher(JointTrajectory, "commands", 10)
    with started("simulate", "robot.yaml", "--sim", "mock") as process:
        wait_until(lambda: states and commands.get_subscription_count(), graph.spin)
        graph.node.create_subscription(
            String, "robot_description", descriptions.append, topics.LATCHED
        )
        wait_until(lambda: descriptions, graph.spin)
        (listener,) = graph.node.get_subscriptions_info_by_topic("/commands")
        names = ["joints", "command_interfaces"]
        reply = graph.call(GetParameters, "simulator/get_parameters", names=names)

        points = [point(0, [0.7, 0.0], [0.0, 0.0]), point(1, [0.7, 1.0], [0.0, 0.0])]
        sent = JointTrajectory(header=states[-1].header, joint_names=["lift", "yaw"], points=points)
        commands.publish(sent)
        wait_until(lambda: states[-1].position[0] > 0.1, graph.spin)
        first = len(states)
        commands.publish(JointTrajectory(joint_names=["lift", "yaw"]))

        # Its stamps must keep up with the wall clock, although its timer misses periods.
        process.send_signal(signal.SIGSTOP)
        graph.spin(0.35)
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: states[-1].position[0] == 1, graph.spin)
        behind = (time.time_ns() - nanoseconds(states[-1])) / 1e9
        process.terminate()
        log = process.communicate(timeout=20)[1]

    assert '<robot name="turntable">' in descriptions[0].data
    assert listener.qos_profile.reliability == rclpy.qos.ReliabilityPolicy.BEST_EFFORT
    assert [list(v.string_array_value) for v in reply.values] == [["yaw", "lift"], ["position"]]
    assert log.count("rejected a trajectory: it has no points") == 1
    assert behind < 0.2
    times = np.array([nanoseconds(state) - nanoseconds(sent) for state in states[first:]]) / 1e9
    assert np.diff(times) == pytest.approx(1 / 210)
    share = times.clip(max=1)
    path = [state.position[0] for state in states[first:]]
    assert path == pytest.approx(3 * share**2 - 2 * share**3, abs=1e-7)


@pytest.mark.realtime
def test_brakes_hold_an_arm_under_effort_until_its_first_command():
    pytest.importorskip("pybullet")
    task = turntable(rotor={"lift": 0.1}, velocity_noise=0.01)
    Path("robot.yaml").write_text(task.model_dump_json(exclude_unset=True))
    graph = Graph()
    states = graph.listen(JointState, "joint_states")
    commands = graph.node.create_publisher(Float64MultiArray, "commands", 10)
    with started("simulate", "robot.yaml") as process:
        wait_until(lambda: len(states) > 10 and commands.get_subscription_count(), graph.spin)
        held = list(states)

        def fallen():
            commands.publish(Float64MultiArray(data=[0.0, 0.0]))
            return states[-1].position[1] > 1

        wait_until(fallen, graph.spin)
        process.terminate()
    assert [state.position[1] for state in held] == pytest.approx([0.7] * len(held))
    assert len({state.velocity[1] for state in held}) == len(held)
