import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import turntable, two_link_network, urdf
from processes import assert_one_line_error, lookahead
from recordings import KEYS, TASK, Form, advance, write_bag

from benchmarks.panda import panda
from lookahead_planner import LookaheadError, Planner
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.bags.load import load_recording
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.settings import Training

torch.set_num_threads(1)
QUICK = Training(updates=1500, rounds=0)


def run(planner, task, seed):
    episode = start_episode(make_simulator(task), task, seed)
    planner.reset()
    planner.deadline = math.inf
    while not episode.over:
        episode.step(planner.act(episode.state))
    return episode.summary()


def test_from_a_urdf_to_a_controller_by_the_command_line():
    pytest.importorskip("rclpy"), pytest.importorskip("pybullet")
    Path("r.urdf").write_text(urdf())
    Path("t.yaml").write_text(lookahead("init", "r.urdf", "--interface", "velocity").stdout)
    assert lookahead("run", "t.yaml", "--explore", "--lockstep", "--bag", "b").returncode == 0
    printed = lookahead("train", "t.yaml", "b", "--out", "m").stdout
    assert "25 steps" in printed and "180 s of data" in printed and "effect: 0 ms" in printed
    result = json.loads(
        lookahead("eval", "t.yaml", "--model", "m", "--seeds", "0:10", "--json").stdout
    )
    assert all(result["success"]) and all(result["inside_limits"])

    lookahead("train", "t.yaml", "--out", "n")  # with no bag, it makes that same one itself
    first, second = (load_model(Path(name), load_task("t.yaml")).dynamics.network for name in "mn")
    np.testing.assert_allclose(first.weights[0], second.weights[0], atol=1e-5)


@pytest.mark.parametrize("interface", ["velocity", "position"])
def test_a_delay_is_found_stored_and_made_up_for(interface):
    pytest.importorskip("pybullet")
    lift = {"start": {"position": [0.3, 0.4]}, "tolerance": 0.01, "cost": {"velocity": 0.001}}
    task = turntable(interface, lift, delay=0.3, position_noise=1e-4, velocity_noise=0.005)
    task = task.model_copy(update={"training": QUICK})
    recording = explore_and_load(make_simulator(task), task, 0)
    save_model(train_on_recordings(task, [recording]).model, Path("m"))
    model = load_model(Path("m"), task)
    assert model.delay == pytest.approx(0.3, abs=0.02)
    aware, blind = (run(Planner(task, m), task, 0) for m in (model, replace(model, delay=0)))
    assert model.gentle is None
    assert aware["success"] and aware["inside_limits"]
    assert blind["return"] < 1.2 * aware["return"]


def test_an_awkward_bag_gives_a_model_as_good_as_a_clean_one():
    awkward = Form(
        storage="ros1", every=2, jitter=0.002, wrapped=False, velocity="empty", stamps="zero",
        gaps=True, state_topics=[("/s", ["slide"]), ("/s", ["finger", "hinge"])],
    )  # fmt: skip
    task, rng = TASK.model_copy(update={"training": QUICK}), np.random.default_rng(5)
    points = rng.uniform(-1, 1, (200, 6)) * [3, 1, 4, 1.5, 2, 1]
    truth = advance(points[:, :4], points[:, 4:]) - points[:, :4]
    for name, form in (("clean", Form()), ("awkward", awkward)):
        model = train_on_recordings(task, [load_recording(write_bag(name, form), task)]).model
        inputs = [[np.sin(x[0]), *x[1:4], np.cos(x[0]), *x[4:]] for x in points]
        errors = [model.dynamics.network(np.array(x)) for x in inputs] - truth
        assert (errors.std(0) < 0.05 * truth.std(0)).all()
    assert model.derived == ("hinge", "slide")


def commands(change):
    def changed(found):
        rng, state = np.random.default_rng(0), None
        for _, topic, message in found:
            if topic == "/commands":
                message.data = np.array(change(message.data, state or found[0][2], rng), float)
            else:
                state = message
        return found

    return changed


@pytest.mark.parametrize(
    ("form", "change", "goal", "message"),
    [
        (Form(span=(0, 8)), list, 0, r"has 7\.\d+ s .* needs at least 15 s"),
        (Form(), commands(lambda u, *_: [u[0], 0]), 0, "command for joint 'slide' never changes"),
        (Form(), commands(lambda u, *_: [u[0], u[0] / 2]), 0, "'hinge' only follows the state or"),
        (Form(), commands(lambda u, x, _: [u[0], -x.velocity[1]]), 0, "'slide' only follows the"),
        (
            Form(),
            commands(lambda u, _, rng: [u[0], rng.uniform(-1, 1)]),
            0,
            "'slide' has no visible",
        ),
        (Form(), list, 2.9, r"'slide' was seen from .* its goal is 2.9"),
    ],
)
def test_thin_data_is_refused_with_the_reason(form, change, goal, message):
    task = TASK.with_goal([0, goal]).model_copy(update={"training": Training(updates=300)})
    with pytest.raises(LookaheadError, match=f"too thin to control with: .*{message}"):
        train_on_recordings(task, [load_recording(write_bag("b", form, change), task)])


def test_a_bag_with_no_commands_lists_its_topics_and_leaves_no_model():
    Path("t.yaml").write_text(json.dumps(KEYS))
    bag = write_bag("b", Form(command_topics=(), span=(0, 2)))
    assert_one_line_error(lookahead("train", "t.yaml", bag, "--out", "m"), "are /joint_states (")
    assert not Path("m").exists()


def test_position_commands_start_from_the_robot_even_where_no_data_was():
    pytest.importorskip("pybullet")
    task = turntable("position", {"command_rate": 0.5})
    model = train_on_recordings(task, [explore_and_load(make_simulator(task), task, 0)]).model
    assert Planner(task, model).act([0, 0.2, 0, 0])[1] == pytest.approx(0.225)


def test_a_servo_that_saturates_is_driven_gently_and_comes_to_rest():
    pytest.importorskip("pybullet")
    task = panda("position").model_copy(update={"training": QUICK, "steps": 100})
    trained = train_on_recordings(task, [explore_and_load(make_simulator(task), task, 7)], 7)
    save_model(trained.model, Path("m"))
    assert "effort limit" in trained.notes[-1]
    planner = Planner.load(task, "m")
    for seed in range(200, 206):
        result = run(planner, task, seed)
        assert result["success"] and result["final_error"] < 0.001


def test_a_payload_leaves_no_steady_error():
    pytest.importorskip("pybullet")
    task = two_link_network()
    laden = task.model_copy(
        update={"simulation": task.simulation.model_copy(update={"payload": 0.15})}
    )
    for seed in range(5):
        episode, planner = start_episode(make_simulator(laden), laden, seed), Planner.load(task)
        planner.set_goal(episode.goal)
        while not episode.over:
            episode.step(planner.act(episode.state))
        assert episode.summary()["final_error"] < 0.005


def test_a_bag_with_no_usable_step_is_named():
    def parked(found):
        for _, topic, message in found:
            if topic == "/joint_states":
                message.position[1] = 3.0
        return found

    with pytest.raises(LookaheadError, match="'slide' never leaves its position limit"):
        load_recording(write_bag("a", Form(span=(0, 5)), parked), TASK)
    apart = write_bag(
        "b", change=lambda found: [m for m in found if (m[0] < 9) == (m[1] == "/commands")]
    )
    with pytest.raises(LookaheadError, match="it has 0 s with both"):
        train_on_recordings(TASK, [load_recording(apart, TASK)])
