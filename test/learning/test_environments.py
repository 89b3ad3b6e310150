"""Environments of other kinds: Dict observations, float64 actions, and short steps."""

import math
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.online import practice
from lookahead_planner.learning.online.holding import Holding
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.model import Steps
from lookahead_planner.tasks.file import load_task


class Puck(gymnasium.Env):
    """It is paid for being near its target, and refuses an action outside its space.

    Like DMControl's environments, it takes only seeds of 32 bits.
    """

    dt = 0.01
    observation_space = gymnasium.spaces.Dict(
        target=gymnasium.spaces.Box(-1, 1, ()), place=gymnasium.spaces.Box(-9, 9, (1, 1), float)
    )
    action_space = gymnasium.spaces.Box(-0.1, 0.1, (1,), np.float64)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.RandomState(seed)
        self.place, self.target = self.np_random.uniform(-1, 1, 2)
        return self.seen(), {}

    def seen(self):
        return {"place": np.array([[self.place]]), "target": np.array(self.target, "f4")}

    def step(self, action):
        assert action.dtype == np.float64 and action in self.action_space
        self.place += action[0]
        return self.seen(), -abs(self.place - self.target), False, False, {}


gymnasium.register("Puck-v0", Puck, max_episode_steps=50)


def drive(planner, steps):
    """The actions, and each episode's last distance. It learns if the planner does."""
    env, actions, distances = gymnasium.make("Puck-v0"), [], []
    for step in range(steps):
        if step % 50 == 0:
            state = env.reset(seed=step)[0]
            planner.reset()
        actions.append(planner.act(state))
        after, reward, _, cut, _ = env.step(actions[-1])
        if planner.learner:
            planner.observe(state, actions[-1], after, reward)
        state, distances = after, distances + [-reward] * cut
    return np.ravel(actions), distances


def test_dicts_are_learned_from_and_actions_are_held_in_the_spaces_own_dtype():
    planner = Planner.load("Puck-v0", learn=True, deadline=math.inf)
    assert np.abs(drive(planner, 600)[0]).max() == 0.1
    planner.save("m")
    saved = Planner.load("Puck-v0", "m", deadline=math.inf)
    actions, distances = drive(saved, 150)
    assert max(distances) < 0.1
    assert saved.model.hold == 3 and not np.ptp(actions[:48].reshape(-1, 3), axis=1).any()
    with pytest.raises(LookaheadError, match="an observation of Puck-v0 is Dict"):
        saved.act({"place": [[0.0]]})


def test_saving_a_large_world_keeps_the_scale_of_its_value():
    large = Hyperparameters(units_each=40)
    planner = Planner.load("Puck-v0", learn=large, deadline=math.inf)
    drive(planner, 600)
    floor = planner.model.guidance.floor
    planner.save("m")
    saved = Planner.load("Puck-v0", "m", deadline=math.inf)
    assert saved.model.guidance.floor == pytest.approx(floor, rel=0.05)
    assert max(drive(saved, 150)[1]) < 0.1


def test_long_seeds_fit_an_environment_and_differ_from_short_ones():
    task, env = load_task("Puck-v0"), gymnasium.make("Puck-v0")
    seeds = [0, 1, 1 << 32, 1 << 40, (1 << 40) + 1, (1 << 40) + (30 << 64)]
    starts = [tuple(start_episode(env, task, seed).state) for seed in seeds]
    assert len(set(starts)) == len(seeds)
    env.reset(seed=1)
    assert set(starts[1]) == {env.unwrapped.place, np.float32(env.unwrapped.target)}


def test_a_task_may_say_how_long_an_action_is_held():
    task = {"rate": 100, "environment": "Puck-v0", "training": {"hold": 7}}
    assert Planner.load(task, learn=True).model.hold == 7


@given(hold=st.integers(1, 5), actions=st.lists(st.integers(0, 2), max_size=40), ends=st.booleans())
def test_held_steps_add_up_the_worlds_own(hold, actions, ends):
    holding, last = Holding(hold), len(actions) - 1
    for k, action in enumerate(actions):
        step = Steps(*map(np.float32, ([k], [action], [1], k, ends and k == last, k > 0, 1)))
        if whole := holding.add(step):
            covered = range(int(whole.states[0]), int(whole.states[0] + whole.changes[0]))
            assert len(covered) == hold or whole.ends
            assert whole.costs == sum(covered)
            assert whole.actions[0] == pytest.approx(np.mean([actions[i] for i in covered]))
        assert whole.ends if step.ends else True


def test_the_result_is_the_same_on_one_core_and_on_two():
    chosen = Hyperparameters(side_by_side=25)
    planners = [Planner.load("Puck-v0", learn=chosen, deadline=math.inf, threads=n) for n in (1, 2)]
    np.testing.assert_array_equal(*(drive(planner, 150)[0] for planner in planners))


def test_the_optimizer_does_not_change_what_is_learned():
    env, models = gymnasium.make("Pendulum-v1"), []
    for settings in ({}, {"optimizer": "gradient"}, {"optimizer": "mppi"}):
        planner, state = Planner.load("Pendulum-v1", learn=True, **settings), env.reset(seed=0)[0]
        for action in np.random.default_rng(0).uniform(-2, 2, (24, 1)):
            after, reward, *_ = env.step(action)
            planner.observe(state, action, state := after, reward)
        assert abs(planner.act(state)) <= 2
        parts = planner.model.dynamics.network, planner.model.guidance.policy
        models.append([part.weights for part in parts])
    np.testing.assert_equal(models[1:], models[:1] * 2)


def test_a_run_goes_on_from_its_checkpoint(monkeypatch):
    monkeypatch.setattr(practice, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(practice, "CHECKPOINT_SPACING", 0)
    task, path = load_task("Puck-v0"), Path("checkpoint")
    first = practice.Practice(task, 4, path)
    next(progress for progress in first.run(999) if progress.steps == 120)
    second = practice.Practice(task, 4, path)
    assert second.progress == first.progress and len(second.progress.returns) == 2
    np.testing.assert_equal(*(vars(run.planner.model.dynamics.network) for run in (first, second)))
    assert [progress.steps for progress in second.run(126)] == [*range(121, 127)]
    assert len(second.planner.learner.result(task, False).steps.ends) > 36
    with pytest.raises(LookaheadError, match="pass --seed 4 to resume"):
        practice.Practice(task, 5, path)
    path.write_text("mine")
    with pytest.raises(LookaheadError, match="cannot resume"):
        practice.Practice(task, 4, path)
    assert path.read_text() == "mine"


def test_an_error_of_our_own_is_not_called_a_divergence(monkeypatch):
    monkeypatch.setattr("lookahead_planner.learning.online.world.bounds_of", lambda *_: [][0])
    planner = Planner.load("Puck-v0", learn=True)
    with pytest.raises(IndexError):
        drive(planner, 50)
    assert planner.learner.failures == 0


def test_learning_and_saving_load_no_torch():
    code = (
        "import sys; from lookahead_planner import Planner\n"
        "planner = Planner.load('swingup', learn=True)\n"
        "for k in range(22): planner.observe([k / 9, 0], planner.act([k / 9, 0]), [k / 8, 1])\n"
        "planner.save('m'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
