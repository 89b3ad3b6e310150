"""Learning a servo on a continuous joint, whose readings wrap."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from motors import RATE, motor

from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.learning.online.practice import practise
from lookahead_planner.learning.train import train
from lookahead_planner.learning.verdict import judge
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.recording import Recording, Samples, Spans
from lookahead_planner.tasks.file import load_task

JOINT = {"continuous": True, "command": [-3.1416, 3.1416], "command_rate": 2, "velocity": [-3, 3]}
KEYS = {"rate": RATE, "interface": "position", "joints": {"wrist": JOINT}}
TASK = load_task(KEYS)


class Wrist:
    """A `Simulator`. Its servo goes the short way round, so many steps after each command."""

    def __init__(self, delay=0):
        self._delay, self._servo = delay, motor("position")

    def reset(self, seed, state=None):
        self.state = np.array([2.0, 0.0] if state is None else state)
        self._sent = [self.state[0]] * self._delay
        return self.state

    def step(self, action):
        self._sent.append(action[0])
        command = self.state[0] + shortest(self._sent.pop(0) - self.state[0], True)
        self.state = self._servo @ [*self.state, command]
        return shortest(self.state, [True, False]), None


def recorded(delay, wrapped_commands=False, steps=1200, act=None):
    wrist, act = Wrist(delay), act or Planner.explorer(TASK).act
    states, commands = [wrist.reset(0)], []
    for _ in range(steps):
        commands.append(act(states[-1]))
        states.append(wrist.step(commands[-1])[0])
    times, table = np.arange(steps) / RATE, np.float32(states[:-1])
    assert np.abs(np.diff(table[:, 0])).max() > 6
    samples = Samples([0], np.array([True]), times, table[:, :1], table[:, 1:])
    sent = (
        shortest(np.array(commands), True) if wrapped_commands else np.add(commands, 3 * math.tau)
    )
    outside = Spans((-math.inf, 0.0), (times[-1], math.inf))
    return Recording([samples], times, np.float32(sent), outside, outside, (), Path())


def travel(planner, wrist, goal):
    """How far it goes from 2 rad."""
    planner.deadline, state = math.inf, wrist.reset(0)
    planner.reset()
    planner.set_goal([goal])
    for _ in range(80):
        state = wrist.step(planner.act(state))[0]
    return wrist.state[0] - 2


@pytest.mark.parametrize("wrapped_commands", [False, True])
def test_a_recording_gives_a_linear_servo_and_its_delay(wrapped_commands):
    trained = train_on_recordings(TASK, [recorded(2, wrapped_commands)])
    save_model(trained.model, Path("wrist.safetensors"))
    model = load_model(Path("wrist.safetensors"), TASK)
    (weight,) = model.dynamics.network.weights
    assert weight == pytest.approx(motor("position") - np.eye(2, 3), abs=0.01)
    assert model.delay == pytest.approx(0.1)
    for optimizer in ("ilqr", "gradient"):
        planner = Planner.load(KEYS, "wrist.safetensors", optimizer=optimizer)
        assert travel(planner, Wrist(2), -2) == pytest.approx(math.tau - 4, abs=0.01)
    if wrapped_commands:
        assert judge(TASK, model, trained.held_out).passed


def test_the_delay_is_found_in_a_joint_that_keeps_going_round():
    rng = np.random.default_rng(0)
    commands = iter(2 + np.cumsum(rng.normal(1.5, 0.2, (4000, 1)), axis=0) / RATE)
    recording = recorded(2, steps=4000, act=lambda _: next(commands))
    assert train_on_recordings(TASK, [recording]).model.delay == pytest.approx(0.1)


def test_a_network_from_a_simulator_holds_on_both_sides_of_pi():
    task = load_task(KEYS | {"training": {"transitions": 10_000, "updates": 800}})
    planner = Planner(task, train(task, Wrist()).model)
    assert planner.model.guidance is None
    for goal in (-2, math.pi, -0.5):
        assert travel(planner, Wrist(), goal) == pytest.approx(shortest(goal - 2, True), abs=0.05)


def test_learning_while_running_mends_a_model_on_any_turn():
    model = train_on_recordings(TASK, [recorded(0)]).model
    network = model.dynamics.network
    wrong = replace(network, weights=(0.7 * network.weights[0],))
    planner = Planner(
        TASK, replace(model, dynamics=replace(model.dynamics, network=wrong)), learn=True
    )
    times = np.arange(11.0)
    planner.follow(times, (2 + 1.5 * times + np.sin(2 * times) / 4)[:, None])
    practise(planner, start_episode(Wrist(), TASK, 0), 200)
    state = np.array([20.0, 1.0])
    expected = motor("position") @ [*state, 20.1]
    assert planner.predict(state, [[20.1]])[1] == pytest.approx(expected, abs=0.05)
