"""Finding a robot on a graph that has controllers as a driver loads them."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from builders import urdf
from graph import Graph, JointState, JointTrajectory, rclpy, ros  # noqa: F401
from processes import started, wait_until

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from std_msgs.msg import String

from lookahead_planner.ros import topics
from lookahead_planner.ros.finder import LOOKING, Finder
from lookahead_planner.ros.listeners import UNNAMED
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.tasks.file import load_task

ARM = ["yaw", "lift"]


class Driver(Graph):
    """A controller manager. key: how its report names a controller; None if it makes none."""

    def __init__(self, namespace, key="{}.state"):
        super().__init__("controller_manager", namespace=namespace)
        self.commands, self._states, self._key = [], {}, key
        self._reports = self.node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._joints = self.node.create_publisher(JointState, "joint_states", 10)
        description = self.node.create_publisher(String, "robot_description", topics.LATCHED)
        description.publish(String(data=urdf()))
        self.node.create_timer(0.3, self._report)
        self.node.create_timer(0.01, self._sense)

    def load(self, name, state, interface=None, joints=ARM):
        """With no interface, it is a trajectory controller."""
        controller = Graph(name, namespace=self.node.get_namespace())
        if interface:
            controller.play_controller("~/commands", self.commands.append, joints, interface)
        else:
            node = controller.node
            node.declare_parameters("", [("joints", joints), ("command_interfaces", ["effort"])])
            node.create_subscription(JointTrajectory, "~/joint_trajectory", self.commands.append, 1)
        self.host(controller.node)
        self._states[name] = state

    def host(self, node):
        self._executor.add_node(node)
        return node

    def _report(self):
        if self._key:
            values = [KeyValue(key=self._key.format(n), value=s) for n, s in self._states.items()]
            name = "controller_manager: Controllers Activity"
            status = DiagnosticStatus(name=name, values=values)
            self._reports.publish(DiagnosticArray(status=[status]))

    def _sense(self):
        message = JointState(name=ARM, position=[0.0, 0.5], velocity=[0.0, 0.0])
        message.header.stamp = self.node.get_clock().now().to_msg()
        self._joints.publish(message)


def usual_driver(namespace="/"):
    driver = Driver(namespace)
    driver.load("arm", "active")
    driver.load("spare", "inactive")
    driver.load("speeds", "inactive", "velocity")
    driver.load("hand", "active", joints=["finger"])
    return driver


def finder(driver, namespace, controller="trajectory", interface="position"):
    Graph.nodes.append(node := BaseNode(f"planner_{len(Graph.nodes)}", namespace=namespace))
    joints = {name: {"command": [-1, 1]} for name in ARM}
    keys = {"controller": controller, "interface": interface, "joints": joints}
    return Finder(driver.host(node), load_task({"rate": 20} | keys))


def answers(driver, *finders):
    found = {}

    def poll():
        found.update({each: each.update(time.monotonic()) for each in finders})
        return all(each.why != LOOKING for each in finders)

    wait_until(poll, lambda: driver.spin(0.1), 20)
    for each in finders:
        each.close()
    return [found[each] or each.why for each in finders]


@pytest.mark.realtime
def test_only_an_active_controller_of_the_nodes_own_namespace_is_found():
    driver = usual_driver("/ur")
    iron, humble, twin = Driver("/iron", "{}"), Driver("/humble", None), Driver("/twin")
    iron.load("reported", "active")
    humble.load("unreported", "active")
    twin.load("speeds", "active", "velocity")  # its reports and the first driver's look alike
    for other in (iron, humble, twin):
        for node in other._executor.get_nodes():
            driver.host(node)
    spaces = ("/ur", "/iron", "/humble", "/")
    finders = [finder(driver, space) for space in spaces]
    ur, older, untold, outside, alike = answers(
        driver, *finders, finder(driver, "/ur", "forward", "velocity")
    )
    assert (ur, older) == ("/ur/arm/joint_trajectory", "/iron/reported/joint_trajectory")
    assert "nothing tells whether it is active" in untold and "nothing tells" in alike
    assert "__ns:=/ur" in outside


def test_a_listener_to_the_plain_topic_wins_before_it_has_answered():
    driver, mute = usual_driver(), Graph("mute", start_parameter_services=False)
    mute.listen(JointTrajectory, "commands")
    looking = finder(driver, "/")
    wait_until(lambda: looking.update(0.0) == "/commands", seconds=10)


def test_one_whose_name_never_comes_wins_after_a_wait(monkeypatch):
    looking, kind = finder(Driver("/"), "/"), topics.type_name(topics.TRAJECTORY)
    info = SimpleNamespace(
        node_name=UNNAMED, node_namespace="", topic_type=kind, endpoint_gid=b"id"
    )
    node = Graph.nodes[-1]
    monkeypatch.setattr(node, "get_topic_names_and_types", lambda: [("/commands", [kind])])
    monkeypatch.setattr(node, "get_subscriptions_info_by_topic", lambda topic: [info])
    assert [looking.update(now) for now in (0, 1, 3)] == [None, None, "/commands"]


@pytest.mark.realtime
def test_init_writes_the_running_robots_task_and_check_passes_it_without_a_command():
    def run(*words):
        with started(*words, "--ros-args", "-r", "__ns:=/ur") as process:
            wait_until(lambda: process.poll() is not None, driver.spin, 30)
            return process.returncode, process.stdout.read()

    driver = usual_driver("/ur")
    Path("robot.urdf").write_text("another robot")
    Path("t.yaml").write_text(run("init")[1])
    task = load_task("t.yaml")
    assert (task.controller, list(task.commanded)) == ("trajectory", ARM)
    assert Path(task.simulation.urdf).read_text() == urdf()
    assert Path("robot.urdf").read_text() == "another robot"

    code, printed = run("check", "t.yaml", "--json")
    result = json.loads(printed)
    assert code == 0 and result["ok"], result
    assert result["checks"]["controller"]["message"].endswith("/ur/arm/joint_trajectory")
    assert result["checks"]["limits"]["status"] == "ok" and not driver.commands


def test_with_no_robot_both_commands_give_up_and_say_what_is_missing():
    nowhere = ("--ros-args", "-r", "__ns:=/nowhere")
    with started("init", *nowhere) as init, started("check", "arm", *nowhere) as check:
        (task, error), (lines, _) = init.communicate(timeout=30), check.communicate(timeout=30)
    assert (init.returncode, check.returncode, task) == (1, 1, "")
    assert error.startswith("error: nothing publishes /nowhere/robot_description")
    assert lines.startswith("failed  states      nothing publishes /nowhere/joint_states")
    assert len(error.splitlines()) == 1 and not list(Path().iterdir())
