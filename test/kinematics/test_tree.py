from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from lookahead_planner import LookaheadError
from lookahead_planner.kinematics import poses
from lookahead_planner.kinematics.tree import read_tree
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tracing.symbols import Graph
from lookahead_planner.urdf import RobotJoints
from pendulum_sim.bullet import connect

KINDS = ("revolute", "continuous", "prismatic", "fixed")
MASS = (
    '<inertial><mass value="1"/>'
    '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def words(numbers):
    return " ".join(map(str, numbers))


def tree_of(text, joints):
    Path("robot.urdf").write_text(text)
    return read_tree(RobotJoints(Path("robot.urdf"), dict.fromkeys(joints, Joint())), joints)


def random_robot(rng, count=10):
    """The URDF with long axes and with unit ones, the task's joints, and where each joint goes."""
    parts, units, driven, rules = [], [], [], {}
    for i in range(1, count):
        kind, axis, mimic = KINDS[rng.integers(4 if i > 1 else 3)], rng.normal(size=3), ""
        if kind != "fixed" and rules and rng.random() < 0.3:
            leader, (times, plus) = rng.choice(list(rules)), rng.normal(size=2)
            mimic = f'<mimic joint="j{leader}" multiplier="{times}" offset="{plus}"/>'
            rules[i] = lambda q, rule=rules[leader], a=times, b=plus: a * rule(q) + b
        elif kind != "fixed" and (not driven or rng.random() < 0.8):
            driven.append(f"j{i}")
            rules[i] = lambda q, name=f"j{i}": q[name]
        elif kind != "fixed":
            held = 0.0 if kind == "continuous" else 0.75
            rules[i] = lambda q, place=held: place
        joint = (
            f'<link name="l{i}">{MASS}</link><joint name="j{i}" type="{kind}">{mimic}'
            f'<parent link="l{rng.integers(i)}"/><child link="l{i}"/>'
            f'<origin xyz="{words(rng.normal(size=3))}" rpy="{words(rng.uniform(-4, 4, 3))}"/>'
            '<limit lower="0.5" upper="1" effort="1" velocity="1"/><axis xyz="{}"/></joint>'
        )
        parts.append(joint.format(words(axis)))
        units.append(joint.format(words(axis / np.linalg.norm(axis))))
    robot = f'<robot name="r"><link name="l0">{MASS}</link>{{}}</robot>'
    texts = robot.format("".join(rng.permutation(parts))), robot.format("".join(units))
    return *texts, rng.permutation(driven).tolist(), rules


def test_frames_of_random_trees_are_pybullets():
    bullet = pytest.importorskip("pybullet") and connect(gui=False)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        text, plain, joints, rules = random_robot(rng)
        Path(file := f"{seed}.urdf").write_text(plain)  # PyBullet remembers a file by its name
        tree, body = tree_of(text, joints), bullet.loadURDF(file, useFixedBase=True)
        index = {int(bullet.getJointInfo(body, i)[1][1:]): i for i in range(len(tree.links) - 1)}
        positions = rng.uniform(-3, 3, (2, 2, len(joints)))
        frames = tree.frames(positions)
        for place in np.ndindex(2, 2):
            named = dict(zip(joints, positions[place], strict=True))
            for joint, rule in rules.items():
                bullet.resetJointState(body, index[joint], rule(named))
            for link, i in index.items():
                origin, turn = bullet.getLinkState(body, i, computeForwardKinematics=True)[4:6]
                rotation, translation = frames[tree.index(f"l{link}")]
                assert translation[place] == pytest.approx(origin, abs=1e-5)
                assert rotation[place] == pytest.approx(poses.matrix_of(turn), abs=1e-5)
        still = [
            np.ptp(rotation, (0, 1)).max() + np.ptp(t, (0, 1)).max() == 0 for rotation, t in frames
        ]
        assert not (~tree.moved_by.any(1) & ~np.array(still)).any()
    bullet.disconnect()


def test_frames_can_be_traced():
    text, _, joints, _ = random_robot(np.random.default_rng(0))
    graph, tree = Graph(), tree_of(text, joints)
    rotation, translation = tree.frames(graph.vector(len(joints), "q"))[-1]
    assert (rotation.shape, translation.shape) == ((3, 3), (3,))
    assert {node[0] for node in graph.nodes} >= {"sin", "cos"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"0 0 1"', '"0 0 0"', "joint 'j' moves, but its axis is zero"),
        ('"0 0 1"', '"0 nan 1"', "joint 'j' has <axis xyz=\"0 nan 1\">; expected 3 numbers"),
        ('child link="b"', 'child link="c"', "joint 'j' joins 'c', which is no link"),
        ('parent link="a"', 'parent link="b"', "link 'b' is in a loop"),
        ("</robot>", '<link name="c"/></robot>', "no joint joins the links 'a' and 'c'"),
    ],
)
def test_a_urdf_that_is_no_tree_is_refused(old, new, message):
    text = (
        '<robot><link name="a"/><link name="b"/><joint name="j" type="continuous">'
        '<parent link="a"/><child link="b"/><axis xyz="0 0 1"/></joint></robot>'
    )
    with pytest.raises(LookaheadError, match=message):
        tree_of(text.replace(old, new), ["j"])


def test_rotations_agree_with_scipy():
    half_turns = Rotation.from_rotvec(np.pi * np.eye(4, 3))
    first, second = (
        Rotation.concatenate([Rotation.random(50, 0), half_turns]),
        Rotation.random(54, 1),
    )
    a, b = first.as_quat(), second.as_quat()
    assert poses.matrix_of(a) == pytest.approx(first.as_matrix())
    assert poses.rotation_about(first.as_rotvec()) == pytest.approx(first.as_matrix())
    assert abs((poses.quaternion_of(first.as_matrix()) * a).sum(1)) == pytest.approx(1)
    assert poses.angle_between(a, b) == pytest.approx((first.inv() * second).magnitude())
    for i in range(len(a)):
        expected = Slerp([0, 1], Rotation.from_quat([a[i], b[i]]))(0.3).as_matrix()
        assert poses.matrix_of(poses.slerp(a[i], b[i], 0.3)) == pytest.approx(expected)
