from dataclasses import replace

import numpy as np
import pytest

from lookahead_planner import Planner
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.learning.transitions import Episodes, collect
from lookahead_planner.learning.verdict import ModelError, advice, judge
from lookahead_planner.model import Model, describe_purpose, describe_robot
from lookahead_planner.networks import Network
from lookahead_planner.progress import quietly
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

RATE = 20


def cart(**keys):
    """A mass of 1 kg on a rail, with no goal unless the keys give one."""
    joint = {"command": [-5, 5], "position": [-2, 2], "velocity": [-3, 3], "tolerance": 0.02}
    return load_task({"rate": RATE, "joints": {"x": joint | keys}})


def model_of(task, gain=1.0, delay=0.0):
    """gain: the acceleration that it expects of a unit of force."""
    weight = np.array([[0, 1, gain / RATE / 2], [0, 0, gain]], "f4") / RATE
    dynamics = NetworkDynamics(Network((weight,), (np.zeros(2, "f4"),)), task.wraps)
    far = np.ones(2, "f4")
    return Model(dynamics, None, describe_robot(task), describe_purpose(task), far, delay)


def data(noise=0.0, gain=1.0):
    rng, change = np.random.default_rng(0), model_of(cart(), gain).dynamics.change
    actions, states = rng.uniform(-2, 2, (30, 20, 1)), [rng.uniform(-0.7, 0.7, (20, 2))]
    for action in actions:
        states.append(states[-1] + change(states[-1], action))
    read = rng.normal(states, [noise, 10 * noise])
    return Episodes(read.transpose(1, 0, 2), actions.transpose(1, 0, 2), np.full(20, 30))


@pytest.mark.parametrize("keys", [{}, {"goal": 1}, {"start": {"goal": [-1, 1]}}])
@pytest.mark.parametrize("delay", [0, 0.13])
def test_an_exact_model_passes_from_every_start(keys, delay):
    task = cart(**keys)
    assert judge(task, model_of(task, delay=delay), data()) == (30, 30, 30)


def test_sensor_noise_does_not_fail_a_good_model():
    assert judge(cart(), model_of(cart()), data(noise=0.02)) == (30, 30, 30)


def test_a_model_that_underrates_its_motor_fails_only_when_perturbed():
    verdict = judge(cart(), model_of(cart()), data(gain=12))
    assert verdict.reached == 30 and verdict.reached_perturbed < 10
    assert "errors are too large" in advice(verdict, cart())


def test_the_perturbation_is_as_large_as_the_held_out_error():
    held_out, model = data(gain=1.5), model_of(cart())
    states, actions = held_out.states[:, :-1].reshape(-1, 2), held_out.actions.reshape(-1, 1)
    error = ModelError.of(model, held_out, cart().wraps)
    drawn = error.at(error.draw(len(states), np.random.default_rng(0)), states, actions)
    real = np.diff(held_out.states, axis=1).reshape(-1, 2) - model.dynamics.change(states, actions)
    assert drawn.std(0) == pytest.approx(real.std(0), rel=0.15)


@pytest.mark.parametrize(
    "keys",
    [
        {"goal": 1, "command": [1, 5]},  # it cannot stop
        {"goal": 0, "start": {"position": [1.7, 1.8], "velocity": [2.9, 2.9]}},  # nor in time
    ],
)
def test_a_goal_that_cannot_be_reached_inside_the_limits_fails(keys):
    task = cart(**keys)
    verdict = judge(task, model_of(task), data())
    assert verdict == (30, 0, 0) and "even inside the model" in advice(verdict, task)


def test_a_slow_robot_is_given_the_time_that_it_needs():
    task = cart(goal=1.5, velocity=[-0.1, 0.1], start={"position": [-1.5, -1]})
    assert judge(task, model_of(task), data()).passed


def test_a_tasks_own_terms_are_left_out():
    task = cart(goal=1).model_copy(update={"terms": {"not_installed": 1.0}})
    assert judge(task, model_of(cart()), data()).passed


def test_the_shipped_pendulum_passes():
    planner = Planner.load("swingup")
    training = planner.task.training.model_copy(update={"transitions": 2000})
    task = planner.task.model_copy(update={"training": training})
    held_out = collect(make_simulator(task), task, np.random.default_rng(0), quietly)
    assert judge(task, planner.model, held_out) == (30, 30, 30)
    assert judge(task, replace(planner.model, guidance=None), held_out).passed
