import numpy as np
import pytest
from builders import turntable, urdf

from lookahead_planner import LookaheadError
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator
from lookahead_planner.smoothing import along
from lookahead_planner.tasks.joint import Joint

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
        ('xyz="0 0 1"', 'xyz="0 0 0"', "which is no direction"),
    ],
)
def test_a_urdf_that_cannot_be_simulated_says_why(old, new, message):
    with pytest.raises(LookaheadError, match=message):
        make_simulator(turntable(text=urdf().replace(old, new)))


def changed(task, name, **keys):
    """The task with other keys for one joint, which it may not have had."""
    joint = task.joints.get(name, Joint()).model_copy(update=keys)
    return task.model_copy(update={"joints": task.joints | {name: joint}})


def finger(name, mimic="", kind="revolute"):
    return f"""<link name="{name}"><inertial><origin xyz="0.05 0 0"/><mass value="0.05"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <joint name="{name}" type="{kind}"><parent link="arm"/><child link="{name}"/>
      <axis xyz="0 1 0"/><limit lower="-9" upper="9" effort="40" velocity="9"/>{mimic}</joint>"""


MIMIC = '<mimic joint="yaw" multiplier="-2" offset="0.1"/>'
HUMBLE = """<ros2_control><joint name="finger">
  <param name="mimic">yaw</param><param name="multiplier">-2</param></joint></ros2_control>"""
CHAIN = finger("finger", '<mimic joint="thumb" multiplier="0.5" offset="0.2"/>')


@pytest.mark.parametrize("engine", ["pybullet", "mock"])
@pytest.mark.parametrize(
    ("extra", "multiplier", "offset"),
    [
        (finger("finger", MIMIC), -2, 0.1),
        (finger("finger", MIMIC, "prismatic"), -2, 0.1),
        (finger("finger") + HUMBLE, -2, 0),
        (CHAIN + finger("thumb", MIMIC), -1, 0.25),
    ],
    ids=["revolute", "prismatic", "humble", "chain"],
)
def test_a_mimic_joint_follows_its_leader(engine, extra, multiplier, offset):
    robot = make_simulator(changed(turntable("velocity", text=urdf(extra)), "finger"), engine)
    start = robot.reset(0, np.array([0.2, 0.5, 0, 0, 0, 0]))
    path = np.array([start] + [robot.step(np.array([1, 0]))[0] for _ in range(8)])
    assert path[:, 2] == pytest.approx(multiplier * path[:, 0] + offset, abs=1e-3)
    assert path[-1, [3, 5]] == pytest.approx([1, multiplier], abs=1e-2)


@pytest.mark.parametrize(
    ("extra", "command", "message"),
    [
        (finger("finger", MIMIC), (-1, 1), "mimics 'yaw' .* takes no commands"),
        (finger("finger", '<mimic joint="tip"/>'), None, "'tip', which is no moving joint"),
        (CHAIN + finger("thumb", '<mimic joint="finger"/>'), None, "in a circle"),
        (finger("finger", '<mimic joint="yaw" offset="nan"/>'), None, "not a number"),
    ],
    ids=["commanded", "fixed", "circle", "nan"],
)
def test_a_mimic_that_cannot_follow_is_refused(extra, command, message):
    with pytest.raises(LookaheadError, match=message):
        make_simulator(changed(turntable(text=urdf(extra)), "finger", command=command))


def test_the_length_of_an_axis_changes_nothing():
    text = urdf().replace('xyz="0 0 1"', 'xyz="0 0 3"').replace('xyz="0 1 0"', 'xyz="0 0.5 0"')
    assert after(turntable(text=text), [1, -1], 3) == pytest.approx(after(turntable(), [1, -1], 3))


@pytest.mark.parametrize("limit", ['<limit lower="0" upper="0" effort="0" velocity="0"/>', ""])
def test_a_joint_with_no_stated_limits_turns_as_fast_as_it_is_told(limit):
    text = urdf().replace('<limit lower="-2" upper="2" effort="40" velocity="3"/>', limit)
    text = text.replace('<origin xyz="0.2 0 0"/>', "")
    assert after(turntable("velocity", text=text), [300, 0], 3)[-1, 2] == pytest.approx(300)


def test_a_link_with_no_mass_or_inertia_moves():
    text = urdf().replace('"0.03"', '"0"').replace('<mass value="2"/>', '<mass value="0"/>')
    path = after(turntable("position", text=text), [0.5, 1], 20)
    assert path[-1] == pytest.approx([0.5, 1, 0, 0], abs=1e-3)


@pytest.mark.parametrize("command", [3.5, 3.5 - 2 * np.pi, 3.5 + 4 * np.pi])
def test_a_continuous_joint_goes_the_short_way_to_its_command(command):
    task = turntable("position", text=urdf().replace("revolute", "continuous", 1), lag=0.05)
    robot = make_simulator(changed(task, "yaw", continuous=True, position=None, command=(-4, 4)))
    robot.reset(0, np.array([3, 0.5, 0, 0]))
    path = np.array([robot.step(np.array([command, 0.5]))[0] for _ in range(20)])
    assert path[:, 2].min() > -1e-6
    assert path[-1, 0] == pytest.approx(3.5 - 2 * np.pi, abs=1e-3)


def test_a_trajectory_task_moves_along_its_spline_within_a_step():
    task = turntable("position")
    smooth = after(task.model_copy(update={"controller": "trajectory"}), [0.1, 0.5], 3)
    hardware = make_simulator(task.model_copy(update={"rate": 240}))
    hardware.reset(0, START)
    actions = np.array([[0, 0.5]] * 2 + [[0.1, 0.5]] * 3)
    commands = [along(actions[k : k + 3], i / 12) for k in range(3) for i in range(1, 13)]
    path = np.array([hardware.step(command)[0] for command in commands])
    assert smooth == pytest.approx(path[11::12])
    assert smooth[0, 0] < after(task, [0.1, 0.5])[0, 0] / 3
