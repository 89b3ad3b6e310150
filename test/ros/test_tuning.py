"""What a planner node is asked for while it runs: trajectories, weights and a user's terms."""

import json
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from graph import Graph, Plant, planner, rclpy, ros  # noqa: F401
from machines import NAMES, POSE, arm
from processes import assert_one_line_error, lookahead, read_bag, reported, started, wait_until

from lookahead_planner import LookaheadError
from lookahead_planner.model import Verdict
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.ros import topics
from lookahead_planner.ros.trajectories import read_trajectory
from lookahead_planner.tasks.file import load_task

# isort: split
from builtin_interfaces.msg import Duration
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint


def message(names, times, positions, **others):
    points = [
        JointTrajectoryPoint(
            positions=list(map(float, row)),
            time_from_start=Duration(sec=int(time), nanosec=round(time % 1 * 1e9)),
            **others,
        )
        for time, row in zip(times, positions, strict=True)
    ]
    return JointTrajectory(joint_names=names, points=points)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("names", [["a"], ["épaule", "b"], ["abc", "de", "fghij"]])
@pytest.mark.parametrize("others", [(), ("velocities",), ("velocities", "effort"), ("uneven",)])
def test_a_trajectory_is_read_whatever_else_its_points_hold(monkeypatch, count, names, others):
    times, positions = 0.75 * np.arange(count), np.random.default_rng(0).random((count, len(names)))
    extra = {key: [7.0] * len(names) for key in others if key != "uneven"}
    sent = message(names, times, positions, **extra)
    if "uneven" in others:
        sent.points[-1].accelerations = [7.0]
    elif count > 1:  # rclpy would take too long over a long one
        monkeypatch.delattr("lookahead_planner.ros.trajectories.deserialize_message")
    for frame in ("", "base"):
        sent.header.frame_id, sent.header.stamp.sec = frame, len(frame)
        read = read_trajectory(serialize_message(sent), 1.0)
        assert (read.names, read.lead) == (names, 3.0 if frame else None)
        assert (read.times == times).all() and (read.positions == positions).all()


@pytest.mark.parametrize(
    ("rows", "words"),
    [([], "no points"), ([[], []], "point 0 has 0"), ([[1], [1], []], "point 2 has 0")],
)
def test_a_trajectory_that_lacks_positions_is_refused(rows, words):
    with pytest.raises(LookaheadError, match=words):
        read_trajectory(serialize_message(message(["a"], range(len(rows)), rows)), 0.0)


def set_weight(plant, name, value):
    given = [rclpy.Parameter(f"weights.{name}", value=value).to_parameter_msg()]
    answer = plant.call(SetParameters, "/planner/set_parameters", plant.step, parameters=given)
    return answer.results[0]


@pytest.mark.realtime
def test_a_robot_follows_a_trajectory_takes_weights_and_its_bag_shows_both():
    arm(path="arm.yaml")
    plant = Plant("arm.yaml", POSE)
    sender = plant.node.create_publisher(JointTrajectory, "trajectory", topics.LATCHED)
    sender.publish(message(NAMES, [0.1], [[2, 2, 2]]))
    words = ["--enable", "--bag", "b", "--ros-args", "-p", "weights.elbow.position:=3"]
    with started("run", "arm.yaml", "--sim", "none", *words) as run:
        plant.until(lambda: plant.commands and sender.get_subscription_count())
        plant.run(0.5)
        assert plant.machine.strayed < 0.001 and plant.figures.get("refused_goals", "0") == "0"

        sender.publish(message(["finger", "waist"], [2, 60], [[9, 0.5], [9, -2]]))
        plant.run(0.5)
        sender.publish(message(NAMES, [], []))
        assert set_weight(plant, "waist.position", 2).successful
        for bad, reason in ((-1.0, "waist.position"), (True, "number"), (float("nan"), "waist")):
            assert reason in set_weight(plant, "waist.position", bad).reason
        names = ["weights.waist.position", "weights.elbow.position"]
        values = plant.call(
            GetParameters, "/planner/get_parameters", plant.step, names=names
        ).values
        assert [rclpy.parameter.parameter_value_to_python(value) for value in values] == [2, 3]
        plant.until(lambda: plant.state[0] < 0.42)
        assert plant.figures["last_refusal"] == "trajectory refused: it has no points"
        run.send_signal(signal.SIGINT)
        assert "trajectory refused: it has no points" in plant.wait_for(run)

    bag = read_bag("b")
    assert [list(m.joint_names) for m in bag["/trajectory"]] == [["finger", "waist"]]
    task = json.loads(bag["/planner/description"][0].data)["task"]
    assert task["joints"]["elbow"]["cost"]["position"] == 3
    (found,) = reported("b")
    assert found["success"] and '{"waist.position": 2.0}' in " ".join(found["notes"])


@pytest.mark.realtime
def test_a_simulated_run_is_judged_by_the_trajectory_that_it_was_sent():
    pytest.importorskip("pybullet")
    graph = Graph()
    sender = graph.node.create_publisher(JointTrajectory, "lookahead_sim/trajectory", 10)
    states = graph.listen(JointState, "lookahead_sim/joint_states")
    with started("run", "arm", "--steps", 90, "--bag", "b", "--json") as run:
        wait_until(lambda: states and sender.get_subscription_count(), graph.spin)
        here = np.array(states[-1].position)
        sender.publish(message(states[-1].name, [0, 10], [here, -here]))
        result = json.loads(run.communicate(timeout=60)[0])
    assert result["success"] and reported("b")[0]["success"]


@pytest.mark.realtime
def test_a_node_finds_a_users_term_by_its_entry_point():
    keys = arm(names=["waist"]).model_dump(mode="json", exclude_unset=True)
    Path("arm.yaml").write_text(json.dumps(keys | {"terms": {"lean": 1000}}))
    words = ["node", "planner", "--ros-args", "-p", "task:=arm.yaml"]
    assert_one_line_error(lookahead(*words), "'lean'")

    (info := Path("site/my_terms-1.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text("Name: my_terms\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lookahead_planner.terms]\nlean = my_terms:lean\n")
    Path("site/my_terms.py").write_text("def lean(step):\n    return step.position[0] - 0.2\n")
    path = os.pathsep.join(filter(None, [str(info.parent.resolve()), os.getenv("PYTHONPATH")]))
    plant = Plant("arm.yaml", [0.6])
    with planner("arm.yaml", env=os.environ | {"PYTHONPATH": path}):
        plant.until(lambda: abs(plant.state[0] - 0.2) < 0.02, 90)
        assert set_weight(plant, "lean", 0).successful
        plant.until(lambda: abs(plant.state[0] - 0.6) < 0.02)


def test_a_misspelt_weight_is_one_line():
    words = ["-p", "task:=swingup", "-p", "weights.hinge.postion:=2"]
    assert_one_line_error(lookahead("node", "planner", "--ros-args", *words), "hinge.position")


@pytest.mark.realtime
def test_only_a_robots_node_refuses_a_model_that_failed_its_check():
    task = load_task("swingup")
    save_model(replace(load_model(task.model, task), verdict=Verdict(10, 10, 2)), Path("failed"))
    words = ["swingup", "--model", "failed"]
    assert_one_line_error(lookahead("run", *words, "--sim", "none"), "may not drive a robot")
    for command in (["run", "--lockstep", "--steps", 5], ["eval", "--seeds", 0]):
        result = lookahead(*command, *words)
        assert result.returncode == 0 and "failed the check" in result.stderr
