import hashlib
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import random_network, two_link_network
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.model import Verdict
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

TASK = load_task("swingup")
MODEL = load_model(TASK.model, TASK)
BYTES = TASK.model.read_bytes()
HINGE = {"continuous": True, "command": [-2, 2]}


def arrays(model):
    networks = (model.dynamics.network, model.guidance.value, model.guidance.policy)
    return [a for n in networks for a in n.weights + n.biases] + [
        *vars(model.guidance.lqr).values()
    ]


def test_a_saved_model_loads_unchanged(tmp_path):
    save_model(MODEL, tmp_path / "m")
    loaded = load_model(tmp_path / "m", TASK)
    assert all(np.array_equal(a, b) for a, b in zip(arrays(loaded), arrays(MODEL), strict=True))
    assert loaded.guidance_for(TASK) is loaded.guidance
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_format_1_as_documented_still_opens(tmp_path):
    """Written here without `save_model`, so that a change to both sides cannot hide a break."""
    tensors = {"world.0.bias": np.ones(2, "f4"), "world.0.weight": np.eye(2, 4, dtype="f4")}
    text = (
        '{"activations": "{\\"world\\": \\"silu\\"}", "commanded": "[\\"hinge\\"]", '
        '"continuous": "[\\"hinge\\"]", "delay": "0.0", "format_version": "1", '
        '"interface": "\\"effort\\"", "joints": "[\\"hinge\\"]", "purpose": "{}", '
        '"time_step": "0.05"}'
    )
    content = text.encode() + b"".join(k.encode() + v.tobytes() for k, v in tensors.items())
    metadata = json.loads(text) | {"sha256": hashlib.sha256(content).hexdigest()}
    save_file(tensors, tmp_path / "m", metadata)
    model = load_model(tmp_path / "m", TASK)
    np.testing.assert_array_equal(model.dynamics.network.weights[0], np.eye(2, 4))
    assert model.far == pytest.approx([0.35, 0.9], rel=0.15) and model.delay == 0


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("2_swingup", "swingup"),
        ("2_two_link", "two_link"),
        ("2_learned_swingup", "swingup"),
        ("2_learned_cartpole", "CartPole-v1"),
        ("3_two_link", "two_link"),
        ("4_learned_cartpole", "CartPole-v1"),
    ],
)
def test_an_older_format_opens_whole_and_controls(name, task):
    """These files were written by the release that had that format."""
    path, task = Path(__file__).parent / f"stored/format_{name}.safetensors", load_task(task)
    save_model(load_model(path, task), Path("m"))
    old, new = load_file(path), {a.tobytes() for a in load_file("m").values()}
    # An ensemble's `home` has moved into its last layer; see the next test.
    moved = ("home", "head.", "dynamics.home", "dynamics.2.") if "learned" in name else ()
    assert all(a.tobytes() in new for key, a in old.items() if not key.startswith(moved))
    pytest.importorskip("pybullet")
    planner = Planner.load(task, model="m", deadline=math.inf)
    episode = start_episode(make_simulator(task), task, 1)
    if episode.goal is not None:
        planner.set_goal(episode.goal)
    while not episode.over:
        episode.step(planner.act(episode.state))
    assert episode.success


def test_an_older_ensemble_predicts_the_same_motion_and_the_cost_of_its_home():
    path = Path(__file__).parent / "stored/format_4_learned_cartpole.safetensors"
    model, old = load_model(path, load_task("CartPole-v1")), load_file(path)
    states, (centre, pull) = model.steps.states, old["dynamics.home"]
    inputs, network = np.hstack([states, model.steps.actions]), model.dynamics.network
    before = network.with_head(old["dynamics.2.weight"], old["dynamics.2.bias"])
    added, home = network(inputs) - before(inputs), (states - centre) ** 2 @ pull
    assert not np.delete(added, [4, 6], 1).any()
    assert np.abs(added[:, 4] - home).mean() < 0.2 * home.mean()


def test_a_verdict_is_stored():
    save_model(replace(MODEL, verdict=Verdict(20, 19, 3)), Path("m"))
    verdict = load_model(Path("m"), TASK).verdict
    assert verdict == (20, 19, 3) and not verdict.passed


def test_what_was_learned_from_bags_loads_unchanged(tmp_path):
    task = two_link_network()
    model = replace(load_model(task.model, task), delay=0.03, derived=("elbow",))
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m", task)
    assert (loaded.delay, loaded.derived) == (0.03, ("elbow",))
    for a, b in zip(
        *((m.far, m.seen, *m.inverse_dynamics.weights) for m in (loaded, model)), strict=True
    ):
        np.testing.assert_array_equal(a, b)


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    (tmp_path / "m").write_text("mine")
    with pytest.raises(LookaheadError, match="exists already"):
        save_model(MODEL, tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    save_model(MODEL, tmp_path / "m", overwrite=True)
    assert load_model(tmp_path / "m", TASK).guidance


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(0, 4000) | st.integers(0, len(BYTES) - 1), cut=st.booleans())
def test_a_cut_or_flipped_file_is_refused(tmp_path, place, cut):
    damaged = bytearray(BYTES)
    damaged[place] ^= 4
    (tmp_path / "m").write_bytes(damaged[:place] if cut else damaged)
    with pytest.raises(LookaheadError, match=r"damaged|format version"):
        load_model(tmp_path / "m", TASK)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joints": {"elbow": HINGE}}, r"joints \['hinge'\], but the task has \['elbow'\]"),
        ({"joints": {"hinge": HINGE, "pole": {}}}, "made for joints"),
        ({"joints": {"hinge": {"command": [-2, 2]}}}, "continuous joints"),
        ({"rate": 50}, "rate of 20, but the task has 50"),
        ({"interface": "velocity"}, "interface 'effort'"),
    ],
)
def test_a_model_for_another_robot_is_refused(change, message):
    with pytest.raises(LookaheadError, match=message):
        load_model(TASK.model, load_task({"rate": 20, "joints": {"hinge": HINGE}} | change))


def test_layers_that_do_not_fit_the_joints_never_reach_the_kernel(tmp_path):
    world = random_network(np.random.default_rng(0), [3, 8, 2])
    save_model(replace(MODEL, dynamics=replace(MODEL.dynamics, network=world)), tmp_path / "m")
    with pytest.raises(LookaheadError, match=r"dynamics.0.weight is not \(8, 4\)"):
        load_model(tmp_path / "m", TASK)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    save_file({"x": np.zeros(1)}, tmp_path / "m", {"format_version": "99"})
    with pytest.raises(LookaheadError, match=r"version 99.*upgrade"):
        load_model(tmp_path / "m", TASK)
