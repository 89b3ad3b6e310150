"""Exploring arms under efforts, which differ from their URDFs."""

import copy
from pathlib import Path

import numpy as np
import pytest

from lookahead_planner import Planner
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.episodes import start_episode
from lookahead_planner.exploration.odometer import Odometer
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

pytest.importorskip("pybullet")

# A joint's axis, its place on the link before, its link's mass and length, and its motor's effort.
LINKS = {
    "waist": ("0 0 1", 0.0, 4.0, 0.1, 40),
    "shoulder": ("0 1 0", 0.1, 3.0, 0.4, 40),
    "elbow": ("0 1 0", 0.4, 1.5, 0.3, 15),
    "wrist": ("1 0 0", 0.3, 0.2, 0.04, 5),
}
SPEED, ACCELERATION = 1.6, 8.0
ROTORS = np.array([0.5, 0.5, 0.2, 0.05])
FRICTION = np.array([1.5, 1.5, 0.6, 0.3])


def write_urdf(path, flipped="", inertials=True):
    """An arm that reaches out level. Its wrist has a thousandth of its rotor's inertia."""
    parts, parent = ['<link name="base"/>'], "base"
    for name, (axis, place, mass, length, effort) in LINKS.items():
        rod, axis = mass * length**2 / 12, axis.replace("1", "-1") if name == flipped else axis
        inertial = (
            f'<inertial><origin xyz="{length / 2} 0 0"/><mass value="{mass}"/>'
            f'<inertia ixx="{rod}" iyy="{rod}" izz="{rod}" ixy="0" ixz="0" iyz="0"/></inertial>'
        )
        parts.append(
            f'<link name="{name}_link">{inertial * inertials}</link><joint name="{name}" '
            f'type="revolute"><parent link="{parent}"/><child link="{name}_link"/>'
            f'<origin xyz="{place} 0 0"/><axis xyz="{axis}"/>'
            f'<limit lower="-1.5" upper="1.5" effort="{effort}" velocity="3"/></joint>'
        )
        parent = f"{name}_link"
    Path(path).write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    return path


def arm(rate=100, shoulder=None, drawn=None, keys=None, rotors=ROTORS, **simulation):
    """The task of the simulator, and that of the explorer. drawn: how its URDF is wrong."""
    joint = {"position": [-1.5, 1.5], "velocity": [-SPEED, SPEED], "acceleration": ACCELERATION}
    joint["start"] = {"position": [-0.4, 0.4]}
    joints = {name: joint | {"command": [-link[-1], link[-1]]} for name, link in LINKS.items()}
    joints["shoulder"] |= shoulder or {}
    scene = {"urdf": write_urdf("true.urdf"), "mass_error": 0.25, "delay": 0.004}
    scene |= {"rotor": dict(zip(LINKS, rotors, strict=True)), "velocity_noise": 0.005}
    scene |= {"friction": dict(zip(LINKS, FRICTION * (rotors > 0), strict=True)), **simulation}
    drawing = {"urdf": write_urdf("drawn.urdf", **drawn or {})}
    common = {"rate": rate, "joints": joints, **(keys or {})}
    return [load_task(common | {"simulation": each}) for each in (scene, drawing)]


def explore(tasks, seconds, seed=0):
    true, known = tasks
    episode = start_episode(make_simulator(true), true, seed, round(seconds * true.rate))
    planner, states, commands = Planner.explorer(known, seed), [episode.state], []
    while not episode.over:
        commands.append(planner.act(episode.state))
        episode.step(commands[-1])
        states.append(episode.state)
    assert episode.summary()["inside_limits"]
    assert (np.clip(commands, *true.command_limits) == commands).all()
    return planner, np.array(states), np.array(commands)


@pytest.mark.parametrize("seed", range(6))
def test_any_arm_is_held_up_from_the_first_step_and_kept_inside_its_limits(seed):
    rng = np.random.default_rng(seed)
    rate, rotors = [50, 100, 250][seed % 3], ROTORS * rng.uniform(0.2, 2, 4) * (seed < 5)
    late = {"delay": rng.uniform(0.004, 0.012), "lag": rng.uniform(0, 0.005)}
    tasks = arm(rate, rotors=rotors, seed=seed, gravity_compensation=seed % 2 == 1, **late)
    _, states, _ = explore(tasks, 4, seed)
    assert np.abs(states[: rate // 2, :4] - states[0, :4]).max() < 0.07
    assert np.abs(states[:, 4:]).max() < 0.8 * SPEED


def test_it_covers_the_range_and_learns_what_holds_the_arm_even_through_a_stop():
    tasks = arm(mass_error=0)
    planner, states, _ = explore(tasks, 20)
    assert np.ptp(states[:, :4], axis=0).min() > 1.2
    assert np.abs(np.diff(states[800:, 4:], axis=0)).max() * 100 < ACCELERATION
    found, pose = planner.mechanism, states[-1, :4]
    assert found.parameters.rotor[2:] == pytest.approx(ROTORS[2:], rel=0.25)
    assert (abs(found.holding(pose) - Mechanism.of_urdf(tasks[0]).holding(pose)) < FRICTION).all()
    planner = copy.deepcopy(planner)
    planner.reset()
    assert planner.act([*pose, 0, 0, 0, 0]) == pytest.approx(found.holding(pose), abs=0.5)


@pytest.mark.parametrize(("cancels", "share"), [(None, 0.5), (True, 0), (False, 1)])
def test_its_first_effort_is_half_the_weight_unless_the_task_knows_better(cancels, share):
    _, task = arm(keys={"gravity_compensation": cancels})
    weight = Mechanism.of_urdf(task).holding(np.zeros(4))
    assert Planner.explorer(task).act(np.zeros(8)) == pytest.approx(share * weight, abs=0.1)


def test_a_urdf_with_no_masses_is_explored_with_a_warning(caplog):
    _, states, _ = explore(arm(drawn={"inertials": False}), 5)
    assert np.ptp(states[:, :4], axis=0).min() > 0.1 and "no usable mass" in caplog.text


@pytest.mark.parametrize("joint", ["shoulder", "elbow"])
def test_a_reversed_axis_is_named_within_seconds(joint):
    with pytest.raises(Fault, match=f"'{joint}'.* the other way") as raised:
        explore(arm(drawn={"flipped": joint}), 5)
    assert raised.value.kind == Kind.MODEL


@pytest.mark.parametrize("joint", ["shoulder", "elbow"])
def test_a_joint_that_is_sent_the_wrong_weight_is_soon_caught(joint):
    _, states, _ = explore(arm(drawn={"flipped": joint}), 0.6)
    assert np.abs(states[:, :4] - states[0, :4]).max() < 0.12


def test_a_joint_that_falls_at_the_start_is_blamed_on_the_weight():
    planner = Planner.explorer(arm()[1])
    planner.act(np.zeros(8))
    with pytest.raises(Fault, match=r"'shoulder' set off at 3, .* 'gravity_compensation' stated"):
        planner.act(3 * np.eye(8)[5])


def test_friction_of_a_quarter_of_the_effort_is_no_brake():
    friction = {name: link[-1] / 4 for name, link in LINKS.items()}
    _, states, _ = explore(arm(friction=friction), 5)
    assert np.ptp(states[:, :4], axis=0).min() > 0.2


@pytest.mark.parametrize("factor", [-1, 0, 10])
def test_velocities_that_the_positions_belie_are_named(factor):
    planner = Planner.explorer(arm()[1])
    with pytest.raises(Fault, match="'elbow' has moved by") as raised:
        for step in range(30):
            planner.act([0, 0, 0.002 * step, 0, 0, 0, 0.2 * factor, 0])
    assert raised.value.kind == Kind.SENSOR


def test_velocities_that_are_only_late_are_no_fault():
    times = np.arange(300)[:, None, None] / 100 * np.ones(4)
    states = np.hstack([np.sin(4 * times) / 4, np.cos(4 * (times - 0.05))])
    odometer = Odometer(arm()[1], np.ones(4), states[0])
    for state in states[1:]:
        odometer.check(state)
    with pytest.raises(Fault, match="has moved by"):
        for _ in range(30):
            odometer.check(states[-1])


def test_it_does_not_lean_hard_on_a_brake_nor_start_again_with_that_effort():
    task, commands = arm()[1], []
    planner, reach = Planner.explorer(task), task.command_limits[1]
    with pytest.raises(Fault, match="is its controller active, its brake off"):
        while len(commands) < 500:
            commands.append(planner.act(np.zeros(8)))
    assert (np.abs(commands - commands[0]) < 0.5 * reach).all()
    planner.reset()
    assert (np.abs(planner.act(np.zeros(8)) - commands[0]) < 0.1 * reach).all()


def test_a_wild_reading_is_a_fault_and_teaches_nothing():
    planner, states, _ = explore(arm(), 1)
    before = planner.mechanism.holding(states[-1, :4])
    with pytest.raises(Fault, match="'elbow' does not follow"):
        planner.act(states[-1] + 50 * np.eye(8)[6])
    assert (planner.mechanism.holding(states[-1, :4]) == before).all()


def test_it_keeps_to_a_limit_on_the_change_of_an_effort():
    tasks = arm(shoulder={"command_rate": 50}, keys={"gravity_compensation": False})
    _, states, commands = explore(tasks, 8)
    assert np.abs(np.diff(commands[:, 1])).max() <= 0.5 + 1e-9 and np.ptp(states[:, 1]) > 0.3


def test_it_keeps_out_of_poses_that_a_motor_cannot_hold():
    weak = {"command": [-11, 11], "start": {"position": [1.3, 1.3]}}
    tasks = arm(shoulder=weak, mass_error=0)
    _, states, _ = explore(tasks, 12)
    loads = np.abs(Mechanism.of_urdf(tasks[0]).holding(states[:, :4])[:, 1])
    assert 6 < loads.max() < 10.5


@pytest.mark.parametrize(
    ("count", "mimic", "reason"), [(33, "", "over 32"), (2, '<mimic joint="j0"/>', "'j1' mimics")]
)
def test_what_is_no_mechanism_is_explored_as_with_no_urdf(count, mimic, reason, caplog):
    links = "".join(
        f'<link name="l{k + 1}"/><joint name="j{k}" type="continuous"><parent link="l{k}"/>'
        f'<child link="l{k + 1}"/>{mimic * k}</joint>'
        for k in range(count)
    )
    Path("chain.urdf").write_text(f'<robot name="chain"><link name="l0"/>{links}</robot>')
    joints = {f"j{k}": {} if mimic and k else {"command": [-1, 1]} for k in range(count)}
    task = load_task({"rate": 100, "joints": joints, "simulation": {"urdf": "chain.urdf"}})
    explorer = Planner.explorer(task)
    assert np.abs(explorer.act(np.zeros(2 * count))).max() <= 1 and explorer.mechanism is None
    assert reason in caplog.text
