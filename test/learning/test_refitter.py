"""A rigid-body model that is refitted while it runs."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sensed import FAR, NEAR, Loop, panda, without_velocities

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.dynamics.inertias import nearest_possible, sizes_of
from lookahead_planner.learning.online.changes import Changes, Evidence, Posterior
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tracing.compiled import Compiled


def kilograms(planner):
    return planner.model.mechanism.parameters.inertias[:, 0].sum()


def flaws(mechanism):
    return any(nearest_possible(mechanism.parameters.inertias, sizes_of(mechanism))[1])


@pytest.mark.parametrize("spoil", [lambda state: state, without_velocities])
def test_a_payload_is_learned_saved_and_unlearned_with_nothing_compiled(spoil, monkeypatch):
    loop = Loop(planner := panda(learn=True), spoil)
    monkeypatch.setattr(Compiled, "__init__", lambda *_, **__: pytest.fail("it compiled"))
    empty, before = kilograms(planner), loop.run(2, FAR).max()
    loop.robot.pick_up(2.0)
    assert loop.run(2, NEAR)[80:].max() < 0.001
    assert kilograms(planner) - empty == pytest.approx(2, abs=0.15)
    assert loop.run(2, FAR).max() < 2.5 * before
    planner.save("loaded.safetensors")
    loop.robot.pick_up(-2.0)
    loop.run(2, NEAR)
    assert kilograms(planner) == pytest.approx(empty, abs=0.15)
    saved = panda(model="loaded.safetensors")
    assert kilograms(saved) - empty == pytest.approx(2, abs=0.15)
    assert not flaws(saved.model.mechanism)


def test_neither_a_shove_nor_a_push_from_the_side_is_learned():
    loop = Loop(planner := panda(learn=True))
    trained = planner.mechanism.holding(FAR)
    loop.run(0.6, FAR)
    for seconds, push in [(0.2, [0, 12, 0, -8, 0, -1, 0]), (0.5, 0), (1.2, [8, 0, 6, 0, 0, 0, 0])]:
        loop.run(seconds, push=np.array(push))
        assert planner.model.mechanism.holding(FAR) == pytest.approx(trained, abs=0.5)


def test_steps_that_are_not_finite_are_counted_and_a_copy_goes_on_learning():
    planner, state = panda(learn=True), np.append(FAR, np.zeros(7))
    holding = planner.mechanism.holding(FAR)
    planner.observe(state * np.nan, holding, state)
    planner.observe(state, holding + np.inf, state)
    with pytest.raises(LookaheadError, match="a state of 14 numbers"):
        planner.observe(FAR, holding, state)
    for step in range(80):  # as if the arm were a little heavier than its model
        planner = pickle.loads(pickle.dumps(planner)) if step == 11 else planner
        planner.observe(state, 1.3 * holding, state)
    assert (planner.learner.dropped, planner.learner.swaps > 0) == (2, True)


@settings(max_examples=10)
@given(st.integers(0, 99), st.floats(0, 5))
def test_any_change_gives_possible_bodies_or_none(seed, size):
    task = load_task("panda_effort")
    start = load_model(task.model, task).mechanism
    changes = Changes(start, np.ones(7))
    found = changes.parameters(np.random.default_rng(seed).normal(0, size, changes.basis.shape[1]))
    assert found or size > 0.05
    if found:
        assert not flaws(start.with_parameters(found))
        assert min(found.rotor.min(), found.viscous.min(), found.dry.min()) >= 0


def test_what_no_evidence_shows_neither_drifts_nor_loses_its_prior():
    rng, posterior, rows = np.random.default_rng(0), Posterior(3), np.array([[30.0, 30, 0]])
    for _ in range(3000):
        posterior.forget(0.01)
        posterior.add(Evidence(rows, rows, rng.normal(30, 1, 1), np.zeros(1)))
    assert posterior.mean == pytest.approx([0.5, 0.5, 0], abs=0.01)
    unseen = np.array([[0, 0, 1.0]])
    assert posterior.surprise(Evidence(unseen, unseen, np.ones(1), np.zeros(1))) == pytest.approx(
        0.5
    )


def test_an_arm_is_not_learned_from_nothing():
    with pytest.raises(LookaheadError, match="explore and train first"):
        Planner.load(load_task("panda_effort").model_copy(update={"model": None}), learn=True)


def test_it_loads_no_torch():
    Path("learn.py").write_text(
        "import sys, lookahead_planner.learning.online.refitter, lookahead_planner.planner\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "learn.py"], check=True)
