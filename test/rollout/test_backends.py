import copy
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import pendulum_planner, play, random_batch, random_problem
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.rollout import compiler
from lookahead_planner.rollout.lanes import LANES
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.torch_backend import TorchRollout

BACKENDS = [KernelRollout, TorchRollout]


def evaluated(rollout, batch, rows=None, gradients=True, propose=True):
    batch = copy.deepcopy(batch)
    rows = np.arange(len(batch.states)) if rows is None else np.array(rows)
    rollout.prepare(batch, gradients)
    rollout.evaluate(batch, rows, gradients, propose)
    return batch


def assert_close(ours, theirs, share):
    np.testing.assert_allclose(ours, theirs, rtol=share, atol=share * np.abs(theirs).max())


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32),
    joints=st.integers(1, 8),
    hidden=st.lists(st.integers(1, 70), max_size=3),
    activation=st.sampled_from(["silu", "relu"]),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 40)),
    guided=st.sampled_from([False, True, "inverse dynamics"]),
    propose=st.booleans(),
)
def test_kernel_agrees_with_autograd(seed, joints, hidden, activation, shape, guided, propose):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, joints, hidden, activation, guided)
    batch = random_batch(rng, KernelRollout(*problem), *shape)
    ours, theirs = (evaluated(kind(*problem), batch, propose=propose) for kind in BACKENDS)
    assert_close(ours.plans, theirs.plans, 1e-4)
    assert_close(ours.paths, theirs.paths, 1e-4)
    assert_close(ours.costs, theirs.costs, 1e-4)
    assert_close(ours.gradients, theirs.gradients, 1e-3)


@pytest.mark.parametrize("kind", BACKENDS)
def test_costs_are_the_same_with_and_without_gradients(kind):
    rng = np.random.default_rng(0)
    problem = random_problem(rng, 3, [20, 20])
    rollout, batch = kind(*problem), random_batch(rng, KernelRollout(*problem), 2, 9, 11)
    with_them, without = (evaluated(rollout, batch, gradients=g).costs for g in (True, False))
    np.testing.assert_array_equal(with_them, without)


@pytest.mark.parametrize("kind", BACKENDS)
def test_only_the_given_rows_are_touched(kind):
    rng = np.random.default_rng(1)
    problem = random_problem(rng, 2, [16])
    batch = random_batch(rng, KernelRollout(*problem), 3, 5, 3)
    after = evaluated(kind(*problem), batch, rows=[1])
    for name in ("plans", "gradients", "costs"):
        np.testing.assert_array_equal(getattr(after, name)[::2], getattr(batch, name)[::2])
    assert after.costs[1].all()


@pytest.mark.parametrize("kind", BACKENDS)
@pytest.mark.parametrize("activation", ["silu", "relu"])
def test_a_rollout_that_goes_nan_ranks_last_and_spares_its_neighbours(kind, activation):
    rng = np.random.default_rng(2)
    problem = random_problem(rng, 2, [16], activation)
    batch = random_batch(rng, KernelRollout(*problem), 1, 5, 6)
    batch.plans[0, 2, 0, 3] = np.nan
    costs = evaluated(kind(*problem), batch, propose=False).costs[0]
    assert costs[3] == np.inf
    assert np.isfinite(np.delete(costs, 3)).all()


def test_threads_do_not_change_the_answer():
    rng = np.random.default_rng(4)
    problem = random_problem(rng, 3, [64, 64])
    batch = random_batch(rng, KernelRollout(*problem), 7, 15, 101)
    one, four = (evaluated(KernelRollout(*problem, threads=n), batch) for n in (1, 4))
    for ours, theirs in zip(one[:-1], four[:-1], strict=True):
        np.testing.assert_array_equal(ours, theirs)


def only_plans(batch, count):
    parts = ("plans", "gradients", "costs", "handover", "paths")
    return batch._replace(**{name: getattr(batch, name)[..., :count].copy() for name in parts})


@pytest.mark.parametrize("joints", [1, 2, 3])
def test_a_plan_gets_the_same_bits_among_few_plans_and_among_many(joints):
    rng = np.random.default_rng(6)
    problem = random_problem(rng, joints, [33, 20])
    rollout, batch = KernelRollout(*problem), random_batch(rng, KernelRollout(*problem), 2, 12, 40)
    among_many = only_plans(evaluated(rollout, batch), 3)
    for ours, theirs in zip(
        evaluated(rollout, only_plans(batch, 3)), among_many[:-1], strict=False
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_a_proposal_that_overflows_spares_the_plans_that_do_not_take_it():
    rng = np.random.default_rng(7)
    dynamics, objective, guidance = random_problem(rng, 2, [16])
    wild = replace(guidance, lqr=replace(guidance.lqr, action=guidance.lqr.action + np.inf))
    rollout = KernelRollout(dynamics, objective, wild)
    batch = random_batch(rng, rollout, 1, 5, 2)
    batch.handover[:] = 5, 0
    alone = evaluated(rollout, only_plans(batch, 1))
    assert evaluated(rollout, batch).costs[0, 0] == alone.costs[0, 0] < np.inf


def answers():
    rng = np.random.default_rng(5)
    problem = random_problem(rng, 3, [33, 20])
    return evaluated(
        KernelRollout(*problem), random_batch(rng, KernelRollout(*problem), 2, 12, 21)
    )[:-1]


def decisions():
    """Each optimiser's actions in closed loop, with the value network and without it."""
    return [
        play(pendulum_planner({"goal": goal}, optimizer=optimizer), [0, 1], 40)[1]
        for optimizer in OPTIMIZERS
        for goal in (0, 0.2)
    ]


def compiled_for(cpu, features, lanes, arrays):
    """The arrays that an expression in this file's functions gives on another processor."""
    script = f"""
import numpy, lookahead_planner.rollout.lanes
lookahead_planner.rollout.lanes.LANES = {lanes}
from test_backends import *
numpy.savez("arrays", *{arrays})
"""
    here = Path(__file__).parent
    env = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    env["PYTHONPATH"] = os.pathsep.join([str(here), str(here.parent), *sys.path])
    subprocess.run([sys.executable, "-c", script], env=os.environ | env, check=True)
    return np.load("arrays.npz").values()


def test_kernel_gives_nearly_the_same_answers_on_a_plain_processor():
    for ours, theirs in zip(answers(), compiled_for("generic", "", 8, "answers()"), strict=True):
        assert_close(ours, theirs, 1e-4)


def test_decisions_are_the_same_at_both_widths_of_lanes():
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    other = compiled_for("haswell", "+avx2,+fma", {8: 16, 16: 8}[LANES], "answers(), *decisions()")
    for ours, theirs in zip([*answers(), *decisions()], other, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_an_edit_to_any_file_that_compiled_code_can_import_changes_the_cache(tmp_path):
    package = shutil.copytree(Path(compiler.__file__).parents[1], tmp_path / "p", symlinks=True)
    folders = {compiler._cache_folder(package)}
    files = [path for path in package.rglob("*.py") if not compiler.UNCOMPILED & set(path.parts)]
    for path in files:
        path.write_text(path.read_text() + "# edited")
        folders.add(compiler._cache_folder(package))
    assert len(folders) == len(files) + 1 > 80


def test_each_width_of_lanes_keeps_its_compiled_code_apart(monkeypatch):
    folders = set()
    for lanes in (8, 16):
        monkeypatch.setattr(compiler, "LANES", lanes)
        folders.add(compiler._cache_folder())
    assert len(folders) == 2
