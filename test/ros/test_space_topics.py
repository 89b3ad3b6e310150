"""A spatial task's topics, between real nodes."""

import json
import math
import pathlib
import signal
import time

import numpy as np
import pytest
from crane import AHEAD, LEFT, RIGHT, crane, tip
from graph import Graph, Plant, ros  # noqa: F401
from processes import read_bag, reported, started, wait_until

from lookahead_planner import Planner
from lookahead_planner.bags.markers import write_array, write_marker
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.ros.space.inbox import Inbox
from lookahead_planner.ros.space.obstacle_table import marker_of
from lookahead_planner.ros.space.obstacles import ObstacleListener
from lookahead_planner.tasks.base import MIN_TIMEOUT
from lookahead_planner.tasks.space import Obstacle

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message, serialize_message
from scenery import marker, path, pose
from sensor_msgs.msg import JointState
from std_msgs.msg import Int32
from visualization_msgs.msg import Marker, MarkerArray

pytestmark = pytest.mark.realtime
# Three joints cannot turn the tool at will.
TOOL = {"link": "tip", "cost": {"orientation": 0}}


def array(*markers):
    return MarkerArray(markers=markers)


def test_each_message_is_taken_once_from_any_kind_of_publisher_and_the_last_comes_last():
    graph, heard = Graph(), []
    graph.nodes.append(node := BaseNode("listener"))
    graph._executor.add_node(node)
    qualities = topics.latched(5), 10, topics.REPEATED
    latched, plain, hasty = (graph.node.create_publisher(Int32, "n", q) for q in qualities)

    def hear(count):
        def step():
            graph.spin()
            heard.extend(deserialize_message(data, Int32).data for data in inbox.take())

        wait_until(lambda: len(heard) >= count, step, 10)

    latched.publish(Int32(data=1))
    inbox = Inbox(node, (Int32, "n"))
    wait_until(latched.get_subscription_count)  # it does not spin, so the history has yet to come
    latched.publish(Int32(data=2))
    hear(3)
    wait_until(hasty.get_subscription_count, graph.spin)
    for number, publisher in enumerate((latched, plain, hasty, plain), 3):
        publisher.publish(Int32(data=number))
        hear(number + 1)
    assert heard == [2, 1, 2, 3, 4, 5, 6]


def test_a_thousand_obstacles_that_all_move_never_hold_the_node_up_for_a_timeout():
    graph, planner, longest = Graph(), Planner.explorer(crane()), []
    graph.nodes.append(node := BaseNode("listener"))
    frames = Frames(planner.checker.body.tree)
    listener = ObstacleListener(node, planner, frames, time.monotonic, pytest.fail)
    sender = graph.node.create_publisher(MarkerArray, "obstacles", 1)
    wait_until(sender.get_subscription_count)

    def work():
        began = time.thread_time()
        listener.work_a_slice()
        longest.append(time.thread_time() - began)

    for step in range(4):
        shapes = [Obstacle(sphere=0.1, position=(i, 5, step / 100)) for i in range(1000)]
        added = (marker_of(f"/{i}", shape, "") for i, shape in enumerate(shapes))
        sender.publish(write_array(list(map(write_marker, added))))
        wait_until(lambda last=shapes[-1]: planner.obstacles.get("/999") == last, work)
        planner.act([*LEFT, 0, 0, 0])
    assert planner.checker.scene.moving and max(longest) < MIN_TIMEOUT


def test_a_robot_takes_its_tool_round_obstacles_and_says_what_it_cannot_do():
    roof = {"box": [1, 1, 0.1], "position": [0, 0, 3]}
    task = crane(tool=TOOL, obstacles={"roof": roof}, timeout=0.5)
    plant = Plant(task, LEFT)
    plant.publish_clock()
    goals = plant.node.create_publisher(PoseStamped, "tool_goal", topics.LATCHED)
    paths = plant.node.create_publisher(Path, "tool_path", 1)
    kept = plant.node.create_publisher(MarkerArray, "obstacles", topics.LATCHED)
    others = plant.node.create_publisher(MarkerArray, "obstacles", 10)
    kept.publish(array(marker(0, tip(AHEAD), scale=[0.2] * 3, ns="ball")))
    goals.publish(pose(tip(RIGHT) - [0, 0, 1], frame="base"))
    many = serialize_message(array(*(marker(i, (i, 0, 5), ns="far") for i in range(1000))))
    times = np.linspace(0, 1, 3000)
    long = serialize_message(path(times, tip(np.add(RIGHT, np.outer(times, [-0.2, 0, 0])))))

    def reaches(joints):
        plant.until(lambda: math.dist(tip(plant.machine.position), tip(joints)) < 0.002, 60)

    words = ["--enable", "--bag", "b", "--ros-args", "-p", "use_sim_time:=true"]
    with started("run", "crane.yaml", "--sim", "none", *words) as run:
        plant.until(lambda: plant.machine.strayed > 0.05, 120)
        others.publish(many)
        others.publish(array(marker(1, kind=Marker.MESH_RESOURCE), marker(2, lifetime=0.2)))
        goals.publish(pose(tip(LEFT), frame="map"))
        reaches(RIGHT)
        assert np.linalg.norm(tip(plant.machine.path) - tip(AHEAD), axis=1).min() > 0.14
        plant.until(lambda: "obstacle '/1' refused: its type is MESH_RESOURCE" in plant.status)
        plant.until(lambda: plant.figures["obstacles"] == "1002")
        assert plant.figures["refused_goals"] == "2"

        others.publish(array(Marker(id=1, action=Marker.DELETE)))
        others.publish(array(Marker(ns="far", action=Marker.DELETEALL)))
        drawn = plant.listen(MarkerArray, "markers")
        paths.publish(long)
        reaches(np.add(RIGHT, [-0.2, 0, 0]))
        goals.publish(pose(tip(AHEAD)))
        plant.until(lambda: "'ball/0'" in plant.status)
        assert plant.reports[-1].status[0].level == DiagnosticStatus.WARN
        assert "refused" not in plant.status and plant.figures["stops"] == "0"
        assert float(plant.figures["least_clearance"]) > 0
        run.send_signal(signal.SIGINT)
        assert "tool goal refused: the frame 'map'" in plant.wait_for(run)

    shown = [each for message in drawn for each in message.markers if each.action == Marker.ADD]
    parts = {f"planner/{part}" for part in ("path", "goal", "spheres", "task")}
    assert {each.ns for each in shown} - {"far"} == {"ball", *parts}
    assert {each.header.frame_id for each in shown} == {"world"}
    bag = read_bag("b")
    assert len(bag["/tool_path"]) == 1 and bag["/goal"][-1].header.frame_id == "tip"
    assert bag["/tool_goal"][0].pose.position.z == pytest.approx(tip(RIGHT)[2])
    assert {m.ns for message in bag["/obstacles"] for m in message.markers} == {"", "ball", "far"}
    (found,) = reported("b")
    assert found["success"] is False and "would hit" in pathlib.Path("page.html").read_text()
    assert not any("several planners" in note for note in found["notes"])


def test_a_simulated_run_is_judged_by_the_tool_goal_and_the_obstacles_that_were_sent():
    pytest.importorskip("pybullet")
    crane(tool=TOOL, simulation={"lag": 0.04})
    graph, goal = Graph(), tip([0.3, 0.1, 0.2])
    goals = graph.node.create_publisher(PoseStamped, "lookahead_sim/tool_goal", topics.LATCHED)
    scene = graph.node.create_publisher(MarkerArray, "lookahead_sim/obstacles", 1)
    states = graph.listen(JointState, "lookahead_sim/joint_states")
    goals.publish(pose(goal))
    # Discovery can outlast the episode, so the simulator waits for this node too.
    heard = ["--ros-args", "-p", "simulator:wait_for:=planner logger tester"]
    with started("run", "crane.yaml", "--steps", 50, "--bag", "b", "--json", *heard) as run:
        wait_until(lambda: len(states) > 42, graph.spin, 120)
        scene.publish(array(marker(7, goal, ns="thrown")))
        result = json.loads(run.communicate(timeout=60)[0])
    assert "'thrown/7'" in result["contact"] and result["tool_position_error"] < 0.1
