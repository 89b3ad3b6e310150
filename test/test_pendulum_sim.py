import gymnasium
import numpy as np
import pytest
from builders import final_degrees, pendulum_planner, play

from lookahead_planner import LookaheadError
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from pendulum_sim import GymPendulum, PyBulletPendulum


def test_gym_engine_is_pendulum_v1():
    env, ours = gymnasium.make("Pendulum-v1"), GymPendulum(0.05)
    env.reset(seed=5), ours.reset(5)
    for torque in np.random.default_rng(0).uniform(-3, 3, (100, 1)):
        (angle, velocity), reward = ours.step(torque)
        observation, theirs, *_ = env.step(torque)
        np.testing.assert_allclose([np.cos(angle), np.sin(angle), velocity], observation, atol=1e-5)
        assert reward == theirs


@pytest.mark.parametrize(("seed", "torque"), [(0, 0.0), (1, -1.0), (3, 5.0)])
def test_pybullet_has_the_same_mass_length_and_limits(seed, torque):
    """At PyBullet's own time step, the two integrate the same equation in the same way."""
    pytest.importorskip("pybullet")
    gym, bullet = GymPendulum(1 / 240), PyBulletPendulum(1 / 240)
    np.testing.assert_allclose(bullet.reset(seed), gym.reset(seed))
    for _ in range(480):
        np.testing.assert_allclose(*(np.hstack(s.step([torque])) for s in (bullet, gym)), atol=1e-4)


def test_the_shipped_model_swings_pybullet_up():
    pytest.importorskip("pybullet")
    assert final_degrees(play(pendulum_planner(), range(6), simulator=PyBulletPendulum)[0]) < 0.5


def test_balance_starts_at_rest_within_22_degrees():
    task = load_task("balance")
    simulator = make_simulator(task)
    starts = np.array([start_episode(simulator, task, seed).state for seed in range(200)])
    assert 21 < np.degrees(np.abs(starts[:, 0]).max()) <= 22.01
    assert not starts[:, 1].any()


@pytest.mark.parametrize(
    ("change", "engine", "message"),
    [
        ({}, "bulet", "did you mean 'pybullet'"),
        ({"simulator": "pendulm"}, None, "did you mean 'pendulum'"),
        ({"joints": {"elbow": {"command": [-1, 1]}}}, None, r"no simulator has .*elbow.*hinge"),
    ],
)
def test_a_simulator_that_does_not_fit_is_named(change, engine, message):
    task = load_task({"rate": 20, "joints": {"hinge": {"command": [-2, 2]}}} | change)
    with pytest.raises(LookaheadError, match=message):
        make_simulator(task, engine)
