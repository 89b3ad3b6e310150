import numpy as np
import pytest
from bodies import Y, Z, arm, random_body

from lookahead_planner.kinematics.poses import angle_between, quaternion_of
from lookahead_planner.routes.inverse_kinematics import InverseKinematics, Unreachable

TREE = arm().tree
BENT = np.array([0.0, 0.5, 1.0, 0.2, 0.6, 0.0])


def pose_of(tree, positions):
    rotation, origin = tree.frames(positions)[-1]
    return origin, quaternion_of(rotation)


def solver(limit=2.9, tree=TREE):
    high = np.full(len(tree.joints), limit)
    return InverseKinematics(tree, tree.links[-1], -high, high)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_solutions_of_any_tree_reach_the_pose_inside_the_limits(seed, whole):
    random = np.random.default_rng(seed)
    tree = random_body(random, links=12, joints=8).tree
    kinematics = solver(1.5, tree)
    for goal in random.uniform(-1.5, 1.5, (10, 8)):
        (position, orientation), seeds = pose_of(tree, goal), random.uniform(-1.5, 1.5, (70, 8))
        seeds[:, ~kinematics.moves] = 0.3
        found = kinematics.solutions(position, orientation if whole else None, seeds)
        assert len(found) and abs(found).max() <= 1.5 and (found[:, ~kinematics.moves] == 0.3).all()
        reached, turned = pose_of(tree, found)
        assert np.linalg.norm(reached - position, axis=1).max() < 1.02e-4
        assert not whole or angle_between(turned, orientation).max() < 1.02e-3


def test_the_solution_is_the_one_next_to_the_seed_or_none():
    assert solver().solve(*pose_of(TREE, BENT), BENT + 0.2) == pytest.approx(BENT, abs=1e-3)
    assert solver().solve((2, 0, 0), None, BENT) is None
    assert solver().solve((np.nan, 0, 0), None, BENT) is None


@pytest.mark.parametrize("turn", [0.3, np.pi, -2.0])
def test_a_continuous_joint_goes_the_short_way(turn):
    seed = np.append(BENT[:5], 20)
    found = solver(np.inf).solve(*pose_of(TREE, np.append(BENT[:5], 20 + turn)), seed)
    assert abs(found[5] - 20) == pytest.approx(abs(turn), abs=1e-2)


def test_a_path_is_followed_without_a_leap_through_whole_turns():
    joints = BENT + np.outer(np.linspace(0, 1, 200), [9, 0.3, -0.2, 0, 0, -8])
    assert solver(np.inf).along(*pose_of(TREE, joints), BENT) == pytest.approx(joints, abs=1e-3)


def test_a_path_that_cannot_be_followed_says_where_and_why():
    planar = arm((Z, Y, Y), (0.1, 0.4, 0.4)).tree
    around = pose_of(planar, BENT[:3] + np.outer(np.linspace(0, 4, 100), [1, 0, 0]))[0]
    for points, why in (
        (around, "joint 'joint1' is at its limit"),
        (np.linspace(around[0], (1, 0, 0.5), 100), "out of reach"),
        (np.linspace((0.5, 1e-3, 0.5), (-0.5, 1e-3, 0.5), 101), "'joint1' would have to leap"),
    ):
        with pytest.raises(Unreachable, match=why) as error:
            solver(tree=planar).along(points, None, BENT[:3])
        reached = error.value.reached
        assert 5 < len(reached) < 100
        assert pose_of(planar, reached)[0] == pytest.approx(points[: len(reached)], abs=1e-4)
