"""Exploring among obstacles, with no model."""

import numpy as np
import pytest
from bodies import random_obstacles
from builders import turntable
from servo_arm import CLEARANCE, JOINTS, LEFT, RATE, WALL, ServoArm, arm_task

from lookahead_planner import Planner
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.damper import ROOM_SECONDS, damped
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.startup import make_planner
from lookahead_planner.tasks.space import Obstacle


def distances(planner, positions):
    return Checker(planner.checker.body, Scene(planner.obstacles), CLEARANCE).distances(positions)


@pytest.mark.parametrize(
    ("interface", "delay", "seed"),
    [("position", 0.24, 0), ("position", 0, 1), ("velocity", 0.24, 2), ("effort", 0, 3)],
)
def test_it_covers_a_cluttered_space_and_touches_nothing(interface, delay, seed):
    task = arm_task(interface, planner={"delay": delay})
    planner = Planner.explorer(task, seed)
    things = random_obstacles(np.random.default_rng(seed), 12)
    planner.set_obstacles({n: o for n, o in things.items() if np.hypot(*o.position[:2]) > 0.3})
    robot = ServoArm(task, np.zeros(JOINTS), lag=0.03).run(planner, 40)
    assert robot.least_distance(planner.checker) > CLEARANCE / 2
    assert np.quantile(distances(planner, robot.positions), 0.1) > 2 * CLEARANCE
    assert np.ptp(robot.positions, axis=0).min() > 1.5 and np.abs(robot.positions).max() < 2.8
    if interface != "effort":
        robot.check_limits(interface)


@pytest.mark.parametrize("interface", ["position", "velocity"])
def test_it_brakes_inside_its_limits_for_what_appears_in_its_way_and_goes_on(interface):
    task = arm_task(interface)
    planner, robot = Planner.explorer(task), ServoArm(task, LEFT)
    robot.run(planner, 15)
    surprises = 0
    while surprises < 6:
        position, velocity = robot.run(planner, 0.2).state.reshape(2, -1)
        coasting = position + np.linspace(0, 0.3, 7)[:, None] * velocity
        tool = planner.tool_pose(coasting[-1])[0]
        planner.set_obstacles({"ball": {"sphere": 0.03, "position": tool}})
        if distances(planner, coasting[:4]).min() > CLEARANCE:  # there is room to brake
            assert distances(planner, robot.run(planner, 1).positions[-RATE:]).min() > 0
            surprises += 1
        planner.set_obstacles({})
        assert len(robot.states) < 60 * RATE
    robot.check_limits(interface)


@pytest.mark.parametrize("sag", [-0.02, 0.02])
def test_an_arm_that_starts_in_an_obstacle_only_moves_out_though_it_sags(sag):
    task = arm_task(obstacles={"wall": WALL})
    planner, robot = Planner.explorer(task), ServoArm(task, LEFT * [0.05, 1, 1, 1, 1, 1])
    for _ in range(6 * RATE):
        robot.step(planner.act(robot.state) + sag)
    found = distances(planner, robot.positions)
    assert found[0] < 0 and found[RATE // 2 :].min() >= found[RATE // 2] - 1e-4
    assert found[-RATE:].min() > CLEARANCE


def test_the_damper_slides_along_a_contact_and_ignores_one_that_nothing_moves():
    wanted, bounds = np.array([-0.5, 0.5]), np.array([[-1.0, -1], [1, 1]])
    gaps, gradients = np.array([ROOM_SECONDS, 0]), np.array([[1.0, 0], [0, -1e-7]])
    assert damped(wanted, bounds, gaps, gradients) == pytest.approx([0, 0.5], abs=0.01)
    assert damped(wanted, bounds, gaps + 1, gradients) is wanted


def test_a_real_robot_whose_meshes_are_missing_is_explored_only_if_its_ranges_are_free():
    task = turntable("velocity").model_copy(update={"urdf": "turntable.urdf"})
    real, simulated = (PlannerOptions(task="t", explore=True, simulated=it) for it in (False, True))
    with pytest.raises(LookaheadError, match=r"link 'base' are missing.*`ranges_free: true`"):
        make_planner(task, real)
    free = task.model_copy(update={"ranges_free": True, "obstacles": {"wall": Obstacle(**WALL)}})
    for planner in (make_planner(task, simulated), make_planner(free, real)):
        assert np.abs(planner.act([0, 0.7, 0, 0])).max() > 0
