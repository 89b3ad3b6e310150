import numpy as np
import pytest
from builders import turntable

from lookahead_planner.control.navigation.strength import SLOWEST, USED, Strength
from lookahead_planner.kinematics.tree import read_tree
from lookahead_planner.urdf import RobotJoints, locate


def test_a_route_is_slowed_until_the_motors_can_follow_it():
    task = turntable("position").model_copy(update={"urdf": "turntable.urdf"})
    tree = read_tree(RobotJoints(locate(task.urdf), task.joints), list(task.joints))
    strength, inertia = Strength(task, tree), 2 * 0.03 + 2 * 0.2**2

    def stretch(effort):
        yaw = effort / inertia * (np.arange(-1, 2) / task.rate) ** 2 / 2
        return strength.stretch(np.column_stack([yaw, 0 * yaw]))

    assert stretch(30) == 1
    assert stretch(1.5**2 * USED * 40) == pytest.approx(1.5)
    assert stretch(4000) == SLOWEST
