import numpy as np
import pytest
from builders import turntable, urdf

from lookahead_planner import LookaheadError
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator

pytest.importorskip("pybullet")
START = np.array([0, 0.5, 0, 0])


def after(task, command, steps=1):
    robot = make_simulator(task)
    robot.reset(0, START)
    return np.array([robot.step(np.array(command))[0] for _ in range(steps)])


@pytest.mark.parametrize("payload", [0, 1])
def test_an_effort_works_against_gravity_and_a_bare_frame_weighs_nothing(payload):
    weight, inertia = (2 + payload) * 9.81 * 0.2 * np.cos(0.5), 0.03 + (2 + payload) * 0.2**2
    (state,) = after(turntable(payload=payload), [0, -1])
    assert state[3] == pytest.approx((weight - 1) / inertia / 50, rel=0.01)


def test_velocity_and_position_commands_are_followed_inside_the_urdfs_limits():
    assert after(turntable("velocity"), [9, -0.5], 4)[-1, 2:] == pytest.approx([3, -0.5], abs=1e-3)
    path = after(turntable("position"), [1, 5], 30)
    assert path[-1] == pytest.approx([1, 1.2, 0, 0], abs=1e-3)
    assert np.abs(path[:, 2:]).max() < 3.001


def test_a_command_acts_after_the_delay():
    path = after(turntable("velocity", delay=0.125), [1, 0], 4)
    assert path[:, 0] == pytest.approx([0, 0, 0.025, 0.075], abs=1e-3)


def test_a_velocity_follows_its_command_with_the_lag_after_the_delay():
    path = after(turntable("velocity", lag=0.1, delay=0.05), [1, 0], 4)
    assert path[:, 2] == pytest.approx(1 - np.exp([0, -0.5, -1, -1.5]), abs=1e-3)


@pytest.mark.parametrize(
    ("interface", "command"), [("effort", [1, -3.4]), ("position", [0.1, 0.5])]
)
def test_the_lag_holds_back_efforts_and_positions_too(interface, command):
    prompt, late = (after(turntable(interface, lag=lag), command)[0, 0] for lag in (0, 0.1))
    assert 0 < late < prompt / 2


def test_a_new_episode_forgets_the_lagging_command():
    robot = make_simulator(turntable("velocity", lag=0.5))
    for command in ([1, 0], [0, 0]):
        robot.reset(0, START)
        state, _ = robot.step(np.array(command))
    assert state == pytest.approx(START, abs=1e-4)


@pytest.mark.parametrize(("axis", "lift"), [("0 1 0", 0.85), ("0 -1 0", 0.75)])
def test_a_servo_sags_with_gravity_or_else_downwards(axis, lift):
    text = urdf().replace('<axis xyz="0 1 0"/>', f'<axis xyz="{axis}"/>')
    path = after(turntable("position", text=text, sag=0.05), [0.3, 0.8], 30)
    assert path[-1] == pytest.approx([0.25, lift, 0, 0], abs=1e-3)


def test_dry_friction_holds_its_joint_until_the_effort_is_larger():
    rough = turntable(friction={"yaw": 2})
    assert after(rough, [1.9, -3.4], 5)[-1, 2] == pytest.approx(0, abs=1e-3)
    assert after(rough, [3, -3.4], 5) == pytest.approx(after(turntable(), [1, -3.4], 5), abs=5e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"friction": {"yaws": 1}}, "did you mean 'yaw'"), ({"sag": 0.1}, "for position commands")],
)
def test_a_flaw_that_cannot_apply_is_refused(keys, message):
    with pytest.raises(LookaheadError, match=message):
        make_simulator(turntable(**keys))


def test_noise_is_in_the_readings_and_not_in_the_robot():
    task = turntable("velocity", position_noise=0.2, velocity_noise=0.5)
    episode, readings = start_episode(make_simulator(task), task, 0, 400), []
    while not episode.over:
        episode.step([0, 0])
        readings.append(episode.state)
    assert np.std(readings, 0) == pytest.approx([0.2, 0.2, 0.5, 0.5], rel=0.15)
    assert episode.success and episode.summary()["inside_limits"]


def test_with_no_start_it_lies_where_gravity_leaves_it():
    assert make_simulator(turntable()).reset(0)[1:] == pytest.approx([1.2, 0, 0], abs=1e-3)


def test_settling_does_not_push_a_free_joint_across_a_short_range():
    task = turntable()
    short = task.joints["yaw"].model_copy(update={"position": (-0.01, 0.01)})
    task = task.model_copy(update={"joints": task.joints | {"yaw": short}})
    assert abs(make_simulator(task).reset(0)[0]) < 0.002


def test_strong_damping_on_a_light_link_stays_stable():
    text = urdf().replace('<axis xyz="0 0 1"/>', '<axis xyz="0 0 1"/><dynamics damping="200"/>')
    assert after(turntable(text=text), [20, -3.4], 5)[-1, 2] == pytest.approx(0.1, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"lift"', '"Lifts"', "no moving joint 'lift'; did you mean 'Lifts'"),
        ('child link="arm"', 'child link="gone"', "must join two of its links"),
        ('parent link="base"', 'parent link="arm"', "one tree"),
        ('<mass value="3"/>', "", "PyBullet cannot load"),
    ],
)
def test_a_urdf_that_cannot_be_simulated_says_why(old, new, message):
    with pytest.raises(LookaheadError, match=message):
        make_simulator(turntable(text=urdf().replace(old, new)))
