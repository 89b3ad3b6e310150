"""A supervised robot that explores among obstacles."""

import pytest
from rig import Mode, Rig
from servo_arm import LEFT, WALL, arm_task

from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.startup import make_planner


@pytest.mark.parametrize(
    ("interface", "controller"), [("position", "trajectory"), ("velocity", "forward")]
)
def test_a_late_robot_is_explored_beside_a_wall_with_no_stop(interface, controller):
    task = arm_task(interface, rate=20, controller=controller)
    space = {"obstacles": task.obstacles | arm_task(obstacles={"wall": WALL}).obstacles}
    task = task.model_copy(update=space | {"simulation": None})
    planner = make_planner(task, PlannerOptions(task="arm", explore=True))
    rig = Rig(task, LEFT, planner, delay=0.15)
    rig.drive(seconds=25)
    assert rig.mode == Mode.DRIVING, rig.supervisor.fault
    assert planner.checker.distances(rig.machine.path).min() > 0 and rig.machine.strayed > 2
