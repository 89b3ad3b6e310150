import json
import os
import signal
import sys
from pathlib import Path

import pytest
from processes import assert_one_line_error, lookahead, reported, started

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task, shipped_tasks

QUICK = """
rate: 20
joints: {hinge: {continuous: true, command: [-2, 2]}}
training: {transitions: 10000, updates: 2000, rounds: 6}
"""


@pytest.mark.parametrize("task", shipped_tasks())
def test_every_shipped_task_succeeds(task):
    if getattr(load_task(task), "simulation", None):
        pytest.importorskip("pybullet")
    result = json.loads(lookahead("eval", task, "--seeds", "200:220", "--json").stdout)
    assert all(result.get("inside_limits", ()))
    assert result["success"] == [True] * 20
    assert len(result["returns"]) == 20


def test_a_shipped_arm_names_the_extra_that_has_its_urdf(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet_data", None)
    with pytest.raises(LookaheadError, match=r"pip install '.\[pybullet\]'"):
        Planner.load("panda")


def test_train_writes_a_model_that_swings_up():
    Path("quick.yaml").write_text(QUICK)
    trained = lookahead("train", "quick.yaml", "--out", "m.safetensors")
    assert trained.stdout.split()[3:9] == ["1", "step", "10", "steps", "25", "steps"]
    assert "Fitting the world model" in trained.stderr
    assert trained.returncode == 0 and "verdict: passed" in trained.stdout
    result = lookahead("eval", "quick.yaml", "--model", "m.safetensors", "--seeds", "0:10")
    assert result.stdout.startswith("10 of 10")


def test_a_model_that_fails_is_written_with_its_verdict_and_the_exit_code_is_one():
    untrained = QUICK.replace("updates: 2000, rounds: 6", "updates: 10, rounds: 0")
    Path("t.yaml").write_text(untrained + "planner: {restarts: 2}\n")
    trained = lookahead("train", "t.yaml", "--out", "m")
    verdict = load_model(Path("m"), load_task("t.yaml")).verdict
    assert trained.returncode == 1 and not verdict.passed
    assert f"verdict: failed; {verdict}" in trained.stdout
    assert "raise 'updates'" in trained.stderr.splitlines()[-1]


def test_ctrl_c_in_training_leaves_nothing_and_prints_no_traceback():
    with started("train", "swingup", "--out", "m") as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        _, log = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in log, os.listdir()) == (130, False, [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train swingup --out mine", "exists already"),
        ("train swingup --out no/folder/m", "not a writable folder"),
        ("eval swingup --model mine", "damaged or is not a model file"),
        ("eval swingup --seeds 5:2", "--seeds"),
        ("eval swing-up", "did you mean 'swingup'"),
        ("eval quick.yaml", "names no model file"),
        (f"eval swingup --model {'x' * 300}", "does not exist"),
    ],
)
def test_bad_input_gives_one_line(words, message):
    Path("mine").write_text("mine")
    Path("quick.yaml").write_text(QUICK)
    assert_one_line_error(lookahead(*words.split()), message)
    assert Path("mine").read_text() == "mine"


def test_an_episode_that_crosses_a_limit_fails_with_the_joint_and_the_amount():
    pytest.importorskip("rclpy")
    keys = load_task("swingup").model_dump(mode="json", exclude_unset=True)
    start = {"position": [0.1, 0.1], "velocity": [-0.75, -0.75]}
    keys["joints"]["hinge"] |= {"velocity": [-0.5, 0.5], "start": start}
    Path("t.yaml").write_text(json.dumps(keys))
    words = "joint 'hinge' has velocity -0.75, outside its limits [-0.5, 0.5] by 0.25"
    printed = lookahead("eval", "t.yaml", "--seeds", "0:2").stdout
    assert printed.startswith("0 of 2 episodes") and f"seed 1: {words}" in printed
    run = json.loads(lookahead("run", "t.yaml", "--lockstep", "--bag", "b", "--json").stdout)
    assert (run["success"], run["crossed"]) == (False, words) and run["final_error"] < 0.01
    (found,) = reported("b")
    assert (found["success"], found["causes"]) == (False, ["limit"])
    assert words in " ".join(lookahead("report", "b").stdout.split())
