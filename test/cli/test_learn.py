import json
import os
import signal
import time
from pathlib import Path

import pytest
from processes import assert_one_line_error, lookahead, read_bag, started

from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

pytest.importorskip("rclpy")


def result_of(*words):
    done = lookahead(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_lockstep_run_learns_repeats_and_saves_with_no_torch(monkeypatch):
    Path("torch.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    # Up by step 200, as is the target: with NumPy's rounding, this seed's moves from 57 to 116.
    words = ["run", "swingup", "--learn", "--lockstep", "--steps", 220, "--seed", 3]
    first, second = (result_of(*words, "--out", name, "--bag", f"{name}bag") for name in "ab")
    assert first["success"] and first["return"] == second["return"] and first["swaps"] > 5
    assert all(result_of("eval", "swingup", "--model", "a", "--seeds", "0:3")["success"])
    figures = read_bag("abag")["/diagnostics"][-1].status[0].values
    assert 0 <= float(next(pair.value for pair in figures if pair.key == "uncertainty")) <= 1


def test_ctrl_c_saves_what_was_learned_in_real_time():
    with started("run", "swingup", "--learn", "--steps", 2000, "--out", "m", "--json") as process:
        lines = (line for line in process.stderr if line.startswith("swingup"))
        next(line for line in lines if int(line.split()[1].split("/")[0]) > 50)
        process.send_signal(signal.SIGINT)
        printed, log = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in log and json.loads(printed)["swaps"]
    assert sorted(os.listdir()) == ["bags", "m"]
    assert len(result_of("eval", "swingup", "--model", "m", "--seeds", 0)["returns"]) == 1


def test_an_environment_is_trained_scored_and_run_over_topics():
    assert "episodes" in lookahead("train", "CartPole-v1", "--steps", 400, "--out", "m").stdout
    scored = result_of("eval", "CartPole-v1", "--model", "m", "--seeds", 7)
    ran = result_of("run", "CartPole-v1", "--model", "m", "--seed", 7, "--lockstep", "--bag", "b")
    assert ran["return"] == scored["returns"][0] > 60
    assert len(read_bag("b")["/observation"]) == ran["steps"] + 1


def test_training_shows_its_returns_and_resumes_after_ctrl_c():
    words = "train", "Pendulum-v1", "--out", "m", "--steps"
    with started(*words, 50_000) as process:
        next(line for line in process.stderr if "latest returns" in line)
        while not Path("m.checkpoint").exists():
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in log
    assert os.listdir() == ["m.checkpoint"]
    steps = load_model(Path("m.checkpoint"), load_task("Pendulum-v1")).progress.steps + 100
    done = lookahead(*words, steps)
    assert f"after {steps - 100} steps" in done.stderr and f"{steps} steps in" in done.stdout
    assert os.listdir() == ["m"]
    printed = lookahead("eval", "Pendulum-v1", "--model", "m", "--seeds", 0).stdout
    assert printed.startswith("return: mean") and "goal" not in printed


def test_learning_over_topics_goes_on_through_the_ends_of_episodes():
    ran = result_of("run", "CartPole-v1", "--learn", "--lockstep", "--steps", 560)
    assert ran["steps"] == 560 and len(ran["returns"]) > 1
    assert max(*ran["returns"], 300 - sum(ran["returns"])) > 60


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run swingup --learn --out mine", "exists already"),
        ("run swingup --out other", "needs 'learn'"),
        ("run cartpole --learn --sim none", "explore and train first"),
        ("train Blackjack-v1", "supported are a Box observation"),
        ("eval Nothing-v3", "no Gymnasium environment 'Nothing-v3'"),
    ],
)
def test_bad_input_gives_one_line(words, message):
    Path("mine").write_text("mine")
    assert_one_line_error(lookahead(*words.split()), message)
    assert os.listdir() == ["mine"] and Path("mine").read_text() == "mine"
