"""Position commands for continuous joints, whose readings may wrap while the commands run on."""

import math

import numpy as np
import pytest
from motors import RATE, motor, motor_planner

from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.errors import LookaheadError
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.supervision.scales import Scales

ENDLESS = {"continuous": True, "command": [-3.1416, 3.1416], "position": None, "command_rate": 2.5}
GENTLE = ENDLESS | {"acceleration": 8, "jerk": 100}
DRIVERS = {
    "signed": lambda angles: shortest(angles, True),
    "positive": lambda angles: angles % math.tau,
    "counting": lambda angles: angles,
}
SERVO = np.kron(motor("position"), np.eye(2))


def read(states, driver):
    return np.concatenate([DRIVERS[driver](states[..., :2]), states[..., 2:]], -1)


def drive(planner, steps, start, driver="signed", sag=0.0, each=None):
    """True states and commands, both from the first reading on. start: (..., 2) positions."""
    states = [read(np.concatenate([start, np.zeros_like(start)], -1), driver)]
    delay = round(planner.delay * RATE)
    commands = [states[0][..., :2]] * (3 + delay)
    for step in range(steps):
        commands.append(planner.act(read(states[-1], driver)))
        if each:
            each(step, states[-1], commands[-1])
        states.append(np.concatenate([states[-1], commands[-1 - delay] + sag], -1) @ SERVO.T)
    return np.array(states), np.array(commands)


def assert_keeps_limits(commands, *limits):
    for order, most in enumerate(limits, 1):
        assert np.abs(np.diff(commands, order, axis=0)).max() * RATE**order <= most * (1 + 1e-6)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_goal_is_reached_the_short_way_through_pi(optimizer):
    planner = motor_planner("position", ENDLESS, optimizer=optimizer)
    planner.set_goal([-2.0, math.pi])
    states, commands = drive(planner, 80, np.array([2.0, -2.5]))
    assert states[-1, :2] == pytest.approx([math.tau - 2, -math.pi], abs=0.08)
    assert_keeps_limits(commands, 2.5)


def test_no_turn_or_driver_changes_the_motion():
    """A servo is the same all the way round, so it has to move as it does near zero."""
    rng = np.random.default_rng(0)
    for delay in (0.0, 0.1):
        planner = motor_planner("position", ENDLESS, delay=delay)
        for driver in DRIVERS:
            move, sag = rng.uniform(-3, 3, 2), rng.uniform(-0.03, 0.03, 2)
            paths = []
            for middle in (np.zeros(2), math.pi + math.tau * rng.integers(-1000, 1000, 2)):
                middle = middle + rng.uniform(-0.5, 0.5, 2)
                planner.reset()
                planner.set_goal(middle + move / 2 + math.tau * rng.integers(-3, 3, 2))
                states, commands = drive(planner, 70, middle - move / 2, driver, sag)
                assert_keeps_limits(commands, 2.5)
                paths.append(states[:, :2] - states[0, :2])
            assert paths[1] == pytest.approx(paths[0], abs=0.001)
            assert paths[1][-1] == pytest.approx(move, abs=0.01)


@pytest.mark.parametrize("driver", DRIVERS)
def test_many_rows_follow_a_trajectory_for_many_turns(driver):
    planner, times = motor_planner("position", GENTLE, delay=0.05), np.arange(11.0)
    path = 20 + times[:, None] * [2.0, -2.0]
    planner.follow(times, shortest(path, True))
    check = ModelCheck(planner.task, planner.model, planner.delay)

    def watch(step, states, commands):
        plan = planner.plan
        assert (plan.actions[:, 0] == commands).all()
        assert_keeps_limits(plan.actions.transpose(1, 0, 2), 2.5001)
        assert plan.states[:, 0, :2] == pytest.approx(read(states, driver)[:, :2], abs=0.2)
        check.observe(None, read(states[0], driver), commands[0])
        assert check.error < 0.01

    start = path[0] + np.array([[0.0], [0.3], [-math.tau]])
    states, commands = drive(planner, 230, start, driver, each=watch)
    assert_keeps_limits(commands, 2.5, 8, 100)
    assert states[-1, :, :2] - states[0, :, :2] + [[0], [0.3], [0]] == pytest.approx(
        np.tile([20, -20], (3, 1)), abs=0.01
    )
    assert np.abs(np.diff(states[60:180, :, :2], axis=0)) * RATE == pytest.approx(2, abs=0.01)


def test_commands_go_on_from_an_overruling_one_and_after_a_reset_from_the_reading():
    planner, states = motor_planner("position", GENTLE), np.tile([3.0, 20.0, 0, 0], (2, 1))
    planner.set_goal(states[0, :2])
    sent = planner.act(states) + 5 * math.tau
    planner.overrule(sent)
    assert planner.act(states) == pytest.approx(sent, abs=1e-4)
    planner.reset([1])
    assert planner.act(states) == pytest.approx(np.array([sent[0], states[1, :2]]), abs=1e-4)


def test_a_prediction_runs_on_from_the_state_whichever_turn_the_commands_are_on():
    planner, ramp = motor_planner("position", ENDLESS), 0.1 * np.arange(100)[:, None] * [1, -1]
    expected = [np.array([20.0, 3.0, 0, 0])]
    for command in expected[0][:2] + ramp:
        expected.append(SERVO @ np.append(expected[-1], command))
    wrapped = shortest(expected[0][:2] + ramp, True)
    assert planner.predict(expected[0], wrapped) == pytest.approx(np.array(expected), abs=1e-4)


def test_exploring_goes_past_the_stated_pair_from_any_reading():
    task = motor_planner("position", GENTLE).task
    _, commands = drive(Planner.explorer(task), 600, np.array([20.0, -20.0]), "counting")
    assert_keeps_limits(commands, 2.5, 8, 100)
    assert np.ptp(commands, axis=0).min() > 2


def test_nothing_bounds_such_a_joint_when_it_starts_or_stops():
    task, state = motor_planner("position", ENDLESS).task, [20.0, -4.0, 0, 0]
    assert task.crossed(state, starting=True) is None
    assert task.stop_command(state).tolist() == task.idle_command(state).tolist() == state[:2]
    assert np.isinf([Scales(task).limits, Scales(task).places]).all()


def test_a_stop_position_is_refused():
    with pytest.raises(LookaheadError, match="'a' cannot have a 'stop' position"):
        motor_planner("position", ENDLESS | {"stop": 0})
