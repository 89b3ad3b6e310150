import numpy as np
import pytest
from builders import turntable

from lookahead_planner import Planner, PlanningError
from lookahead_planner.episodes import from_rest, start_episode
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

pytest.importorskip("pybullet")

KINDS = pytest.mark.parametrize(
    ("interface", "drawn"),
    [("effort", True), ("effort", False), ("velocity", True), ("position", True)],
)


def without_urdf(task):
    return task.model_copy(update={"simulation": None})


def explore(task, seconds=60, seed=100):
    episode = start_episode(make_simulator(task), from_rest(task), seed, round(seconds * task.rate))
    planner, states, commands = Planner.explorer(without_urdf(task), seed), [], []
    while not episode.over:
        commands.append(planner.act(episode.state))
        episode.step(commands[-1])
        states.append(episode.state)
    assert episode.summary()["inside_limits"]
    return np.array(states), np.array(commands)


@pytest.mark.parametrize("name", ["cartpole", "two_link", "arm", "effort", "velocity", "position"])
def test_it_starts_small_stays_smooth_and_covers_the_range_inside_the_limits(name):
    shipped = name in ("cartpole", "two_link", "arm")
    task = load_task(name) if shipped else turntable(name, delay=0.0 if name == "effort" else 0.1)
    states, commands = explore(task)
    low, high = np.transpose(list(task.commanded.values()))
    assert ((low <= commands) & (commands <= high)).all()
    assert (np.abs(commands[: round(task.rate / 2)] - commands[0]) < 0.1 * (high - low)).all()
    assert (np.abs(np.diff(commands, axis=0)) <= 4.001 * (high - low) / task.rate).all()
    for joint, path in zip(task.joints.values(), states.T, strict=False):
        assert np.ptp(path) > 0.55 * np.ptp(joint.position or (-np.pi, np.pi))


@pytest.mark.parametrize(("limits", "seed"), [([-8, 8], 100), (None, 0)])
def test_it_swings_a_weak_and_late_pendulum_to_the_top_below_any_speed_limit(limits, seed):
    hinge = {"continuous": True, "command": [-2, 2], "velocity": limits}
    scene = {"urdf": "package://pendulum_sim/pendulum.urdf", "delay": 0.1, "velocity_noise": 0.05}
    states, _ = explore(
        load_task({"rate": 20, "simulation": scene, "joints": {"hinge": hinge}}), 180, seed
    )
    assert (np.abs(states[:, 0]) < 0.2).sum() > 20


def test_it_keeps_to_a_rate_limit():
    _, commands = explore(turntable("velocity", {"command_rate": 1}), 30)
    assert 0.04 < np.abs(np.diff(commands[:, 1])).max() <= 0.05 + 1e-12


@KINDS
def test_it_gives_up_on_a_joint_that_does_not_move(interface, drawn):
    task = turntable(interface)
    planner = Planner.explorer(task if drawn else without_urdf(task))
    with pytest.raises(PlanningError, match="does not follow its commands"):
        for _ in range(round(31 * planner.task.rate)):
            planner.act([0, 0.7, 0, 0])


@pytest.mark.parametrize("reported", [0, 1], ids=["brake", "dead sensor"])
@KINDS
def test_it_gives_up_on_a_joint_that_stops_in_mid_run(interface, drawn, reported):
    task = turntable(interface)
    planner = Planner.explorer(task if drawn else without_urdf(task))
    episode = start_episode(make_simulator(task), task, 0, 10**6)
    while episode.steps < 25 * task.rate or abs(episode.state[2]) < 0.5:
        episode.step(planner.act(episode.state))
    last = episode.state * [1, 1, reported, 1]
    with pytest.raises(PlanningError, match="'yaw' does not follow"):
        for _ in range(round((0.3 if reported else 6) * task.rate)):
            episode.step(planner.act(np.where([1, 0, 1, 0], last, episode.state)))


@pytest.mark.parametrize("rate", [20, 100])
@pytest.mark.parametrize("interface", ["velocity", "position"])
@pytest.mark.parametrize("keys", [{"acceleration": 0.5}, {"acceleration": 2, "jerk": 8}])
def test_its_commands_keep_to_acceleration_and_jerk_limits(interface, rate, keys):
    task = turntable(interface, keys, delay=0.05).model_copy(update={"rate": rate})
    states, commands = explore(task, 50)
    velocity = commands[:, 1] if interface == "velocity" else np.diff(commands[:, 1]) * rate
    acceleration = np.diff(velocity) * rate
    assert np.abs(acceleration).max() <= keys["acceleration"] * 1.001
    assert np.abs(np.diff(acceleration) * rate).max() <= keys.get("jerk", np.inf) * 1.001
    assert np.ptp(states[:, 1]) > 0.5
