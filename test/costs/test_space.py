import numpy as np
import pytest
from builders import random_batch
from servo_arm import JOINTS, LEFT, RIGHT, ServoArm, arm_planner, arm_task

from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.tool import ORIENTED
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.torch_backend import TorchRollout


def test_the_kernel_and_torch_agree_on_costs_and_gradients_in_space():
    planner, found = arm_planner(arm_task("velocity", rate=5)), []
    objective = Objective(planner.task, tree=planner.checker.body.tree)
    for kind in (KernelRollout, TorchRollout):
        rollout = kind(planner.model.dynamics, objective)
        batch = random_batch(np.random.default_rng(0), rollout, 1, 3, 4)
        batch.reference[:, objective.tables[ORIENTED]] = 1
        rollout.evaluate(batch, np.arange(1), True, False)
        found.append(batch)
    assert found[0].costs == pytest.approx(found[1].costs, rel=1e-3)
    steepest = float(np.abs(found[1].gradients).max())
    assert found[0].gradients == pytest.approx(found[1].gradients, abs=1e-3 * steepest)


@pytest.mark.parametrize("oriented", [0, 1])
def test_the_tools_residuals_are_its_distance_and_angle_from_the_reference(oriented):
    planner = arm_planner(arm_task())
    objective = Objective(planner.task, tree=planner.checker.body.tree)
    position = LEFT + np.random.default_rng(0).normal(0, 0.1, JOINTS)
    given = {"state": position, "wanted state": LEFT}
    given["wanted table"] = {objective.tables[ORIENTED]: oriented}

    def size(name):
        own = objective.residuals.only(
            np.flatnonzero(objective.columns == objective.names.index(name))
        )
        return np.linalg.norm(own.run(lambda key: given[key[0]][key[2]]))

    places, turns = planner.tool_pose([position, LEFT])
    assert size("tool.position") == pytest.approx(np.linalg.norm(places[0] - places[1]))
    assert size("tool.orientation") == pytest.approx(oriented * np.sin(angle_between(*turns)))


def test_a_goal_with_just_the_clearance_is_not_pushed_away():
    planner = arm_planner(arm_task())
    ball = {"sphere": 0.05, "position": planner.tool_pose(RIGHT)[0] - [0, 0, 0.1]}
    planner.set_obstacles({"ball": ball})
    spare = planner.checker.distances([RIGHT])[0] - planner.checker.clearance
    planner.set_obstacles({"ball": ball | {"sphere": 0.05 + spare - 1e-5}})
    planner.set_goal(RIGHT)
    robot = ServoArm(planner.task, LEFT).run(planner, 3)
    assert np.abs(robot.positions[-1] - RIGHT).max() < 1e-4
