"""The launch files under the real `ros2 launch`. They need ROS 2, and this package built in it."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from processes import read_bag, started, trajectory, wait_until

pytest.importorskip("launch_ros")
PREFIXES = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
if not (
    shutil.which("ros2") and any(Path(p, "share/lookahead_planner").is_dir() for p in PREFIXES)
):
    pytest.skip("ros2 cannot find this package", allow_module_level=True)

pytestmark = pytest.mark.realtime
LAUNCH = ["ros2", "launch", "lookahead_planner"]


def launch(*words):
    return subprocess.run([*LAUNCH, *words], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "words", [["swingup.launch.py"], ["swingup.launch.py", "sim:=pybullet"], ["balance.launch.py"]]
)
def test_a_launch_file_ends_upright_and_records_every_step(words):
    assert launch(*words, "lockstep:=true", "bag:=123").returncode == 0
    states, torques = trajectory(read_bag("123"))
    assert len(states) == 201 and len(torques) > 200 and torques[-1] == 0
    assert np.abs(np.array(states)[-20:, 0]).max() < np.radians(0.5)


@pytest.mark.parametrize("bad", ["model:=gone", "sim:=gim", "bag:=/dev/null/b"])
def test_a_node_that_fails_fails_the_launch(bad):
    result = launch("swingup.launch.py", bad)
    assert result.returncode != 0
    assert "error: " in result.stdout and "Traceback" not in result.stdout + result.stderr


def test_ctrl_c_sends_zero_torque_and_closes_the_bag():
    command = [*LAUNCH, "swingup.launch.py", "bag:=b", "steps:=2000"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            wait_until(lambda: sum(p.stat().st_size for p in Path().glob("b/*")) > 30_000)
        finally:
            os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=30)[0]
    assert trajectory(read_bag("b"))[1][-1] == 0


@pytest.mark.parametrize("engine", ["gym", "pybullet"])
def test_blockworld_builds_the_papers_target_in_42_steps(engine):
    assert launch("blockworld.launch.py", f"sim:={engine}", "bag:=b").returncode == 0
    rewards = read_bag("b")["/reward"]
    assert len(rewards) == 42 and rewards[-1].data == 1


@pytest.mark.parametrize("enable", ["true", "false"])
def test_the_robot_launch_drives_a_robot_only_if_enabled(enable):
    words = ["robot.launch.py", "task:=arm", f"enable:={enable}", "commands:=/c/in", "bag:=b"]
    robot = started("simulate", "arm", "--ros-args", "-r", "commands:=/c/in")
    pipes = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with robot, subprocess.Popen([*LAUNCH, *words], **pipes) as run:
        try:
            wait_until(lambda: sum(p.stat().st_size for p in Path().glob("b/*")) > 100_000)
        finally:
            os.killpg(run.pid, signal.SIGINT)
        log = run.communicate(timeout=30)[0]
    commands = read_bag("b")["/c/in"]
    assert "Traceback" not in log and "ERROR" not in log
    assert not commands[-1].data.any() if enable == "true" else not commands


def test_a_launch_learns_from_nothing_and_saves():
    words = ["learn:=true", "out:=m", "lockstep:=true", "steps:=120", "bag:=b"]
    assert launch("swingup.launch.py", *words).returncode == 0
    assert abs(trajectory(read_bag("b"))[0][-1][0]) < 0.1 and Path("m").exists()


def test_a_launch_takes_the_weights_of_a_parameter_file_and_nothing_else():
    keys = "{trial: false, weights: {hinge: {velocity: 2}}}"
    Path("tuned.yaml").write_text(f"/planner: {{ros__parameters: {keys}}}")
    words = ["swingup.launch.py", "lockstep:=true", "steps:=5"]
    assert launch(*words, "weights:=gone.yaml").returncode != 0
    result = launch(*words, "weights:=tuned.yaml", "bag:=b")
    assert result.returncode == 0, result.stdout
    about = json.loads(read_bag("b")["/planner/description"][0].data)
    assert about["task"]["joints"]["hinge"]["cost"]["velocity"] == 2
    assert about["parameters"]["trial"]
