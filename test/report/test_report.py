import csv
import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from processes import assert_one_line_error, lookahead, read_bag, reported, trajectory
from recordings import KEYS, Form, write_bag

from lookahead_planner.bags.kinds import TEXT, Topic
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.writer import BagWriter
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.report.thinning import envelope
from lookahead_planner.tasks.file import SHIPPED, load_task

SWINGUP = load_task("swingup")


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wrong_model():
    """It takes the motor to be twice as strong as it is."""
    model = load_model(SWINGUP.model, SWINGUP)
    weights = (
        model.dynamics.network.weights[0] * np.float32([1, 1, 1, 2]),
        *model.dynamics.network.weights[1:],
    )
    wrong = replace(model.dynamics, network=replace(model.dynamics.network, weights=weights))
    save_model(replace(model, dynamics=wrong), Path("wrong"))
    return "wrong"


def staged(*words, **keys):
    pytest.importorskip("rclpy")
    Path("t.yaml").write_text(
        json.dumps(SWINGUP.model_dump(mode="json", exclude_unset=True) | keys)
    )
    assert lookahead("run", "t.yaml", "--seed", 3, "--bag", "b", *words).returncode == 0
    return reported("b")[0]


@pytest.mark.parametrize("task", ["swingup", "arm", "blockworld"])
def test_a_good_run_gets_no_blame_and_its_own_figures(good, task):
    bag, run = good(task)
    (found,) = reported(bag)
    assert (found["verdict"], found["causes"], found["success"]) == ("No fault found.", [], True)
    assert found["steps"] == run["steps"] and found["dropped_messages"] == 0
    assert found["costs"] == [pytest.approx(42 if task == "blockworld" else -run["return"])]
    assert found["errors"]["the run's model"][9] < 0.005


@pytest.mark.parametrize("task", ["panda_effort", "two_link"])
def test_joints_that_stick_at_rest_are_no_fault_of_the_model(good, task):
    pytest.importorskip("pybullet")
    assert reported(good(task)[0])[0]["causes"] == []


def test_a_bag_names_its_task_settings_and_model(good):
    (said,) = read_bag(good("swingup")[0])["/planner/description"]
    about = json.loads(said.data)
    assert load_task(about["task"]) == SWINGUP and about["settings"]["samples"] == 8
    assert about["model_sha256"] == hashlib.sha256(SWINGUP.model.read_bytes()).hexdigest()


def test_the_table_has_each_steps_state_command_and_reward(good):
    bag, _ = good("swingup")
    reported(bag, "--csv", "t.csv")
    rows, messages = rows_of("t.csv"), read_bag(bag)
    states, torques = trajectory(messages)
    names = ["time", "position.hinge", "velocity.hinge", "command.hinge", "reward"]
    wanted = [
        (k / 20, *states[k], torques[k], reward.data)
        for k, reward in enumerate(messages["/reward"])
    ]
    np.testing.assert_allclose([[float(row[n]) for n in names] for row in rows], wanted, atol=1e-5)
    assert all(0 < float(row["decision_time"]) < 1 for row in rows)


def test_the_gaps_of_a_repaired_bag_are_not_the_sensors(good):
    shutil.copytree(good("swingup")[0], "source")
    with open_bag(Path("source")) as source:
        bag = BagWriter(Path("b"), split_megabytes=0.05)
        bag.write(source.messages(source.topics)), bag.close()
    Path("b/b_1.mcap").unlink()
    assert_one_line_error(lookahead("report", "b"), "b_1.mcap is missing")
    lookahead("repair", "b", "--out", "whole")
    (found,) = reported("whole")
    assert found["causes"] == [] and "repaired" in found["notes"][0]


def test_remapped_topics_are_followed():
    pytest.importorskip("rclpy"), pytest.importorskip("pybullet")
    rules = [
        w for old in ("goal", "joint_states", "commands") for w in ("-r", f"{old}:=/{old[:3]}")
    ]
    lookahead("run", "two_link", "--lockstep", "--bag", "b", "--ros-args", *rules)
    assert [(f["success"], f["steps"]) for f in reported("b")] == [(True, 250)]


def test_a_wrong_model_is_blamed():
    assert staged("--lockstep", "--model", wrong_model())["causes"] == ["model"]


def test_too_short_a_deadline_is_blamed():
    assert staged("--steps", 40, planner={"deadline": 1e-6})["causes"] == ["timing"]
    with open_bag(Path("b")) as bag:  # as release 0.1 recorded it, with nothing on planner/
        older = BagWriter(Path("older"))
        older.write(bag.messages([topic for topic in bag.topics if "planner/" not in topic]))
        older.close()
    assert reported("older")[0]["causes"] == ["timing"]


def test_a_plan_that_is_too_short_to_swing_up_is_blamed():
    joints = {"hinge": {"continuous": True, "command": [-2, 2], "cost": {"velocity": 0.2}}}
    assert staged("--lockstep", joints=joints, planner={"horizon": 2})["causes"] == ["plan"]


def test_another_model_is_scored_and_not_blamed_for_the_run(good):
    (found,) = reported(good("swingup")[0], "--model", wrong_model())
    assert found["errors"]["wrong"][9] > 20 * found["errors"]["the run's model"][9]
    assert found["causes"] == []


@pytest.mark.parametrize("hold", [1, 2])
def test_an_environments_episodes_are_told_apart_and_its_model_is_scored(hold):
    pytest.importorskip("rclpy")
    Path("t.yaml").write_text(f"rate: 20\nenvironment: CartPole-v1\ntraining: {{hold: {hold}}}")
    words = ["--learn", "--lockstep", "--steps", 120, "--bag", "b", "--out", "m", "--json"]
    run = json.loads(lookahead("run", "t.yaml", *words).stdout)
    (found,) = reported("b", "--model", "m")
    assert found["steps"] == 120 and found["errors"]["m"][0] < 0.02
    assert [-cost for cost in found["costs"]][: len(run["returns"])] == run["returns"]


@pytest.mark.parametrize(
    "form",
    [
        Form(storage="ros1", velocity="empty"),
        Form(storage="sqlite3", command_topics=(), stamps="zero"),
        Form(state_topics=[("/a", ["hinge"]), ("/b", ["slide"])], stamps="restarting"),
        Form(state_topics=[(t, ["hinge", "slide"]) for t in "ab"], command_topics=("c", "d")),
    ],
)
def test_any_bag_with_joint_states_will_do(form):
    (found,) = reported(write_bag("b", replace(form, span=(0, 6))), "--csv", "t.csv")
    rows = rows_of("t.csv")
    assert found["causes"] == [] and found["steps"] == len(rows)
    assert len(rows) == (120 if len(form.command_topics) == 1 else 600)
    assert {"position.hinge", "position.slide"} < rows[0].keys()


@pytest.mark.parametrize("fault", ["silent", "late", "stuck", "position", "velocity"])
def test_a_stale_sensor_is_found_in_a_foreign_bag(fault):
    def spoil(found):
        hit = [m for m in found if 2 < m[0] < 2.5 and m[1] == "/joint_states"]
        for _, _, message in hit:
            if fault == "stuck":
                message.position, message.velocity = hit[0][2].position, hit[0][2].velocity
            elif fault in ("position", "velocity"):
                getattr(message, fault)[0] = np.nan
        if fault not in ("silent", "late"):
            return found
        others = [m for m in found if not (2 < m[0] < 2.5 and m[1] == "/joint_states")]
        late = [(2.4999, *m[1:]) for m in hit if fault == "late"]
        return sorted(others + late, key=lambda m: m[0])

    assert reported(write_bag("b", Form(span=(0, 4)), spoil))[0]["causes"] == ["sensor"]


def test_a_model_or_a_task_explains_a_foreign_bag():
    def pendulum(found):
        for _, topic, message in found:
            if topic == "/commands":
                message.data = message.data[:1] / 4
        return found

    Path("t.yaml").write_text(yaml.dump(KEYS))
    (found,) = reported(write_bag("a", Form(span=(0, 4))), "--task", "t.yaml")
    assert found["success"] is False and found["costs"][0] > 100
    (found,) = reported(write_bag("b", Form(span=(0, 4)), pendulum), "--model", SWINGUP.model)
    assert found["causes"] == ["model"]


def test_a_bag_cannot_have_a_module_imported(good):
    (said,) = read_bag(good("swingup")[0])["/planner/description"]
    about = json.loads(said.data) | {"task": {"rate": 20, "environment": "trap:CartPole-v1"}}
    Path("trap.py").write_text("open('sprung', 'w')")
    text, bag = json.dumps(about).encode() + b"\0", BagWriter(Path("b"))
    data = b"\0\1\0\0" + len(text).to_bytes(4, "little") + text
    bag.write([(1, 1, Topic("/planner/description", TEXT), data)]), bag.close()
    result = lookahead("report", "b", env=os.environ | {"PYTHONPATH": "."})
    assert_one_line_error(result, "its topics are /planner/description")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gone"], "does not exist"),
        (["folder"], "is not a bag"),
        (["commands"], "no joint states (sensor_msgs/JointState); its topics are /commands"),
        (["b", "--out", "mine"], "exists already"),
        (["b", "--csv", "b/b.mcap", "--overwrite"], "would change a bag"),
        (["b/b.mcap", "--out", "b/metadata.yaml", "--overwrite"], "would change a bag"),
        (["b", "--out", "x", "--csv", "x"], "same file"),
        (["b", "--model", "mine"], "not a model file"),
        (["b", "--model", SHIPPED / "arm.safetensors"], "no state for joint 'lbr_iiwa_joint_1'"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(words, message):
    write_bag("b", Form(span=(0, 1))), write_bag("commands", Form(span=(0, 1), state_topics=[]))
    Path("folder").mkdir(), Path("mine").write_text("mine")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert_one_line_error(lookahead("report", *words), message)
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


@given(st.integers(1, 5000), st.integers(4, 300), st.integers(0, 1000))
def test_thinning_keeps_the_extremes_and_both_ends(count, points, seed):
    values = np.random.default_rng(seed).normal(size=count)
    values[1::7] = np.nan
    rows = envelope(values, points).tolist()
    assert {0, count - 1, np.nanargmin(values), np.nanargmax(values)} <= set(rows)
    assert len(rows) <= points and rows == sorted(rows)


def test_the_viewers_files_name_what_a_bag_holds(good):
    bag = read_bag(good("swingup")[0])
    series = {f"/joint_states/hinge/{part}" for part in ("position", "velocity")}
    series |= {"/commands/data[0]", "/reward/data"}
    for status in (report.status[0] for report in bag["/diagnostics"]):
        series |= {
            f"/diagnostics/{status.hardware_id}/{status.name}/{v.key}" for v in status.values
        }
    curves = {c.get("name") for c in ElementTree.parse(SHIPPED / "plotjuggler.xml").iter("curve")}
    assert len(curves) > 8 and curves <= series
    view = yaml.safe_load((SHIPPED / "lookahead.rviz").read_text())["Visualization Manager"]
    topics = {display["Topic"]["Value"] for display in view["Displays"] if "Topic" in display}
    live = {"/markers"}  # drawn only for a viewer that listens, and so in no bag
    assert topics > live and topics - live <= read_bag(good("blockworld")[0]).keys()
