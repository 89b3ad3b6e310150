import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from processes import (
    LOOKAHEAD,
    assert_one_line_error,
    lookahead,
    read_bag,
    reported,
    started,
    trajectory,
)

from pendulum_sim import GymPendulum

pytest.importorskip("rclpy")


def run(*words):
    result = lookahead("run", *words, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def wait_for_steps(process):
    while (line := process.stderr.readline()) and not re.match(r"swingup [1-9]\d", line):
        pass


def test_a_lockstep_run_repeats_and_its_bag_holds_every_state_and_command():
    first, second = (run("swingup", "--lockstep", "--seed", 3, "--bag", bag) for bag in "ab")
    assert first["success"] and first["steps"] == 200 and first["return"] == second["return"]
    bag = read_bag("a")
    states, torques = trajectory(bag)
    assert (states, torques) == trajectory(read_bag("b"))

    robot = GymPendulum(0.05)
    replayed = [robot.reset(3)] + [robot.step(np.array([u]))[0] for u in torques[:-1]]
    np.testing.assert_array_equal(states, replayed)
    assert torques[-1] == 0
    assert sum(m.data for m in bag["/reward"]) == pytest.approx(first["return"])
    assert len(bag["/plan"]) == 200
    assert bag["/plan"][7].points[1].positions[0] == pytest.approx(states[8][0], abs=1e-3)
    assert json.loads(lookahead("eval", "swingup", "--seeds", 3, "--json").stdout)["returns"] == [
        first["return"]
    ]

    about = yaml.safe_load(Path("a/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    with Path("a", *about["relative_file_paths"]).open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == about["message_count"]


def test_a_long_lockstep_run_loses_nothing():
    run("swingup", "--lockstep", "--steps", 6000, "--bag", "b")
    assert [len(part) for part in trajectory(read_bag("b"))] == [6001, 6001]


@pytest.mark.realtime
def test_real_time_run_swings_up_and_leaves_a_bag():
    result = run("swingup", "--steps", 120)
    states = read_bag(result["bag"])["/joint_states"]
    stamps = [m.header.stamp.sec + m.header.stamp.nanosec / 1e9 for m in states]
    assert result["success"]
    assert np.median(np.diff(stamps)) == pytest.approx(0.05, rel=0.1)


def test_pybullet_in_a_namespace():
    pytest.importorskip("pybullet")
    words = ["balance", "--sim", "pybullet", "--lockstep", "--bag", "b", "--json"]
    result = lookahead("run", *words, "--ros-args", "-r", "__ns:=/lab")
    assert json.loads(result.stdout)["success"]
    assert len(trajectory(read_bag("b"), "/lab")[0]) == 201


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_sends_zero_torque_and_closes_the_bag(number):
    with started("run", "swingup", "--seed", 3, "--bag", "b") as process:
        wait_for_steps(process)
        process.send_signal(number)
        process.send_signal(number)
        _, log = process.communicate(timeout=30)
    _, torques = trajectory(read_bag("b"))
    assert "Traceback" not in log and process.returncode == 128 + number
    assert torques[-1] == 0 and torques[-2] != 0


@pytest.mark.realtime
def test_a_killed_run_keeps_all_but_its_last_second():
    with started("run", "swingup", "--bag", "b") as process:
        wait_for_steps(process)
        time.sleep(1.3)
        killed = time.time()
        process.kill()
    (found,) = reported("b")
    assert re.fullmatch(r"The recording breaks off at \d+\.\d\d s\.", found["verdict"])
    assert "did not finish" in found["notes"][0] and found["errors"]["the run's model"][0] < 0.01
    assert lookahead("repair", "b", "--out", "whole").returncode == 0
    stamps = [message.header.stamp for message in read_bag("whole")["/joint_states"]]
    seconds = [stamp.sec + stamp.nanosec / 1e9 for stamp in stamps]
    assert seconds[-1] > killed - 1 and np.diff(seconds) == pytest.approx(0.05, abs=1e-5)


@pytest.mark.realtime
def test_control_goes_on_when_the_disk_is_full():
    Path("disk").mkdir()
    small = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=48k none disk && "$@"', "sh"]
    if subprocess.run([*small, "true"], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    script = '"$0" run swingup --steps 100 --bag disk/b --json; code=$?; cp -r disk/b .; exit $code'
    result = subprocess.run([*small, "sh", "-c", script, LOOKAHEAD], capture_output=True, text=True)
    summary = json.loads(result.stdout)
    assert summary["success"] and summary["dropped_messages"] > 100 and result.returncode == 1
    assert "No space left" in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    assert 30 < reported("b")[0]["steps"] < 80


def test_a_second_run_on_the_same_topics_is_refused_and_spoils_nothing():
    with started("run", "swingup", "--steps", 2000) as process:
        wait_for_steps(process)
        assert_one_line_error(lookahead("run", "swingup", "--bag", "b"), "another simulator")
        assert process.poll() is None and not Path("b").exists()


def test_an_existing_bag_is_left_alone():
    Path("b").mkdir()
    Path("b/data").write_text("mine")
    assert_one_line_error(lookahead("run", "swingup", "--bag", "b"), "exists already")
    assert os.listdir("b") == ["data"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["swingup", "--model", "gone.safetensors"], "gone.safetensors does not exist"),
        (["CartPole-v1", "--explore"], "an environment is not explored"),
        (["swingup", "--sim", "gim"], "did you mean 'gym'"),
        (["swingup", "--bag", "/dev/null/b"], "cannot write the bag"),
        (["swingup", "--ros-args", "-p", "steps:=many"], "steps"),
    ],
)
def test_bad_input_gives_one_line_and_no_bag(words, message):
    assert_one_line_error(lookahead("run", *words), message)
    assert not os.listdir()


def test_the_wheels_refuse_to_shadow_a_sourced_ros():
    pytest.importorskip("ros_wheels_bootstrapper")
    marker = Path("jazzy/share/ament_index/resource_index/packages/rclpy")
    marker.parent.mkdir(parents=True)
    marker.touch()
    sourced = os.environ | {"AMENT_PREFIX_PATH": str(Path("jazzy").resolve())}
    assert_one_line_error(lookahead("run", "swingup", env=sourced), "shadow")


@pytest.mark.parametrize("engine", ["gym", "pybullet"])
def test_blockworld_takes_42_steps_and_shows_and_records_them(engine):
    pytest.importorskip("pybullet" if engine == "pybullet" else "gymnasium")
    result = lookahead("run", "blockworld", "--sim", engine, "--lockstep", "--bag", "b", "--json")
    summary, bag = json.loads(result.stdout), read_bag("b")
    assert summary["success"] and summary["steps"] == 42
    assert (len(bag["/blocks/image"]), len(bag["/blocks/action"])) == (43, 42)
    shown = [line for line in result.stderr.splitlines() if "[]" in line]  # PyBullet prints too
    assert shown[-1] == " . .[][][][][] . . .     . .[][][][][] . . ."


def test_an_unreachable_target_fails_the_run_and_leaves_its_bag():
    Path("t.yaml").write_text("rate: 5\ngrid: {layout: [H.., ..., X.X], target: [..., X.X, ...]}")
    result = lookahead("run", "t.yaml", "--bag", "b")
    assert result.returncode == 1 and "cannot be reached" in result.stderr.splitlines()[-1]
    assert read_bag("b")["/blocks/image"]
