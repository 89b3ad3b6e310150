import numpy as np
import pytest
from builders import turntable

from lookahead_planner.control.navigation.strength import SLOWEST, USED, Strength
from lookahead_planner.kinematics.masses import GRAVITY, efforts, read_masses
from lookahead_planner.kinematics.tree import read_tree
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.urdf import RobotJoints, locate, moving_joints, read_urdf


def test_efforts_are_those_of_pybullet():
    pybullet = pytest.importorskip("pybullet")
    path = locate("package://pybullet_data/kuka_iiwa/model.urdf")
    names = [joint.name for joint in moving_joints(read_urdf(path))]
    robot = RobotJoints(path, dict.fromkeys(names, Joint()))
    tree, client = read_tree(robot, names), {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    flags = pybullet.URDF_USE_INERTIA_FROM_FILE
    body = pybullet.loadURDF(str(path), useFixedBase=True, flags=flags, **client)
    pybullet.setGravity(0, 0, -GRAVITY, **client)
    for motion in np.random.default_rng(0).uniform(-2, 2, (5, 3, len(names))):
        theirs = pybullet.calculateInverseDynamics(body, *motion.tolist(), **client)
        ours = efforts(tree, read_masses(robot.robot, tree), motion, GRAVITY)
        assert ours == pytest.approx(theirs, abs=1e-4)
    pybullet.disconnect(**client)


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
