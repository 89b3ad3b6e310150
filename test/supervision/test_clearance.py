"""Whatever a planner wants, the supervisor sends nothing from which the arm cannot brake clear."""

import numpy as np
import pytest
from rig import Mode, Rig
from servo_arm import LEFT, SPEED, WALL, arm_planner, arm_task

from lookahead_planner.faults import Kind

KINDS = {
    "trajectory": {"interface": "position", "controller": "trajectory"},
    "position": {"interface": "position"},
    "velocity": {"interface": "velocity"},
}


def reckless(kind, start=LEFT):
    """Its planner swings the arm round at full speed, whatever is there."""
    task = arm_task(**KINDS[kind]).model_copy(update={"simulation": None})
    rig, velocity = (
        Rig(task, start, arm_planner(task)),
        np.array([-0.7 * SPEED, 0, 0, 0, 0, 0]),
    )
    rig.planner.act = lambda state: velocity if kind == "velocity" else state[:6] + velocity
    rig.planner.overrule = lambda action: None
    rig.supervisor.pilot.monitor.current = None  # its model is not of the rig's machine
    return rig


def least_distance(rig):
    return rig.planner.checker.distances(rig.machine.path).min()


@pytest.mark.parametrize("kind", KINDS)
def test_a_planner_that_heads_for_a_wall_is_braked_before_it_and_stopped(kind):
    rig = reckless(kind)
    rig.planner.set_obstacles({"wall": WALL})
    rig.drive(seconds=0)
    rig.until(lambda: rig.mode == Mode.STOPPED, 5)
    rig.run(1)
    assert rig.kind == Kind.COLLISION and "'wall'" in str(rig.supervisor.fault)
    assert 0 < least_distance(rig) < 0.03


@pytest.mark.parametrize("kind", KINDS)
def test_an_obstacle_that_comes_too_late_to_brake_for_stops_the_robot(kind):
    rig = reckless(kind)
    rig.drive(seconds=0)
    rig.until(lambda: rig.machine.position[0] < 0.2)
    rig.planner.set_obstacles({"wall": WALL})
    assert rig.until(lambda: rig.mode == Mode.STOPPED) < 0.03
    assert rig.kind == Kind.COLLISION and "cannot brake before" in str(rig.supervisor.fault)


def test_an_arm_that_is_hit_is_stopped_and_may_then_only_move_out():
    rig = reckless("trajectory", LEFT * [0, 1, 1, 1, 1, 1])
    rig.planner.act = lambda state: np.array(state[:6])
    rig.drive()
    rig.planner.set_obstacles({"wall": WALL | {"position": [0.55, 0.035, 0.2]}})
    rig.run(0.05)
    assert rig.kind == Kind.COLLISION and "has met 'wall'" in str(rig.supervisor.fault)
    rig.planner.act = lambda state: state[:6] + np.array([0.1, 0, 0, 0, 0, 0])
    rig.drive(seconds=1)
    assert rig.kind == Kind.COLLISION and rig.machine.strayed < 0.002
    rig.planner.act = lambda state: state[:6] - np.array([0.1, 0, 0, 0, 0, 0])
    rig.drive(seconds=1)
    assert rig.mode == Mode.DRIVING and rig.machine.position[0] < -0.3
