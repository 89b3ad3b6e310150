import copy
import logging
import math
import pickle

import numpy as np
import pytest
from servo_arm import (
    CLEARANCE,
    JOINTS,
    LEFT,
    RATE,
    RIGHT,
    WALL,
    ServoArm,
    arm_planner,
    arm_task,
)

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.kinematics.poses import angle_between


def setting(interface="position", start=LEFT, **keys):
    task = arm_task(interface, **keys)
    planner = arm_planner(task)
    planner.set_obstacles({"wall": WALL})
    return planner, ServoArm(task, start)


def assert_rests_at(robot, goal, within=0.003):
    assert np.abs(robot.state - np.append(goal, np.zeros(JOINTS))).max() < within


@pytest.mark.parametrize(
    ("interface", "delay"), [("position", 0), ("position", 0.06), ("velocity", 0.04), ("effort", 0)]
)
def test_a_goal_behind_a_wall_is_reached_round_it(interface, delay):
    planner, robot = setting(interface, planner={"delay": delay})
    assert planner.checker.first_blocked([LEFT, RIGHT]) == 0
    planner.set_goal(RIGHT)
    robot.run(planner, 2.5)
    assert_rests_at(robot, RIGHT)
    assert robot.least_distance(planner.checker) > CLEARANCE / 2
    assert planner.obstruction == ""
    assert [joint.goal for joint in planner.task.joints.values()] == RIGHT.tolist()
    if interface != "effort":
        robot.check_limits(interface)


def test_the_tool_reaches_a_pose_a_position_and_the_tasks_own_goal():
    position, orientation = arm_planner(arm_task()).tool_pose(RIGHT)
    goal = {"position": position, "orientation": orientation}
    planner, robot = setting(tool={"link": "tool", "goal": goal})
    robot.run(planner, 2.5)
    reached = planner.tool_pose(robot.positions[-1])
    assert math.dist(reached[0], position) < 0.003
    assert angle_between(reached[1], orientation) < 0.03
    planner.set_tool_goal([0.3, 0.4, 0.3])
    robot.run(planner, 2.5)
    assert math.dist(planner.tool_pose(robot.positions[-1])[0], [0.3, 0.4, 0.3]) < 0.003
    assert planner.tool_goal == planner.task.tool.goal
    assert planner.tool_goal.orientation is None
    assert robot.least_distance(planner.checker) > CLEARANCE / 2


def test_with_no_goal_it_holds_and_inside_the_clearance_it_can_move_out():
    start = LEFT.copy()
    planner, _ = setting()
    while planner.checker.distances([start])[0] > CLEARANCE / 3:
        start[0] -= 0.002
    robot = ServoArm(planner.task, start).run(planner, 0.3)
    assert_rests_at(robot, start, 1e-4)
    planner.set_goal(RIGHT)
    assert_rests_at(robot.run(planner, 2.5), RIGHT)
    assert robot.least_distance(planner.checker) > planner.checker.distances([start])[0] - 2e-4


def test_goals_and_obstacles_that_change_at_any_time_leave_the_arm_clear_and_inside_its_limits():
    planner, _ = setting()
    for seed in range(6):
        rng, robot = np.random.default_rng(seed), ServoArm(planner.task, LEFT)
        planner.reset()
        planner.set_obstacles({"wall": WALL})
        for _ in range(4):
            planner.set_goal([LEFT, RIGHT][rng.integers(2)] + rng.uniform(-0.5, 0.5, JOINTS))
            robot.run(planner, rng.uniform(0.05, 0.6))
        planner.set_goal(RIGHT)
        assert_rests_at(robot.run(planner, 3), RIGHT)
        assert robot.least_distance(planner.checker) > CLEARANCE / 3
        robot.check_limits("position")


def test_a_stream_of_tool_goals_is_followed_without_stopping():
    planner, robot = setting()
    position, orientation = planner.tool_pose(LEFT)
    for step in range(RATE):
        wanted = position + np.array([-0.1, 0, 0.2]) * step / RATE
        planner.set_tool_goal(wanted, orientation)
        robot.step(planner.act(robot.state))
    tool = planner.tool_pose(robot.positions)[0]
    speeds = np.linalg.norm(np.diff(tool[RATE // 2 :], axis=0), axis=1) * RATE
    assert np.abs(speeds / math.hypot(0.1, 0.2) - 1).max() < 0.2
    assert math.dist(tool[-1], wanted) < 0.05
    assert math.dist(planner.tool_pose(robot.run(planner, 1).positions[-1])[0], wanted) < 0.001


def test_an_obstacle_that_comes_into_the_route_is_gone_round():
    planner, robot = setting()
    planner.set_obstacles({})
    planner.set_goal(RIGHT)
    robot.run(planner, 0.1)
    planner.set_obstacles({"wall": WALL})
    assert_rests_at(robot.run(planner, 3), RIGHT)
    assert robot.least_distance(planner.checker) > CLEARANCE / 2


def test_a_goal_that_cannot_be_reached_says_why_once_and_is_tried_again(caplog):
    planner, robot = setting()
    planner.set_tool_goal([3, 0, 0])
    assert_rests_at(robot.run(planner, 0.2), LEFT, 1e-4)
    assert "reach" in planner.obstruction
    caplog.clear()
    planner.set_obstacles({"crate": {"sphere": 0.1, "position": planner.tool_pose(RIGHT)[0]}})
    planner.set_goal(RIGHT)
    with caplog.at_level(logging.WARNING):
        assert_rests_at(robot.run(planner, 0.5), LEFT, 1e-4)
    assert "crate" in planner.obstruction
    assert caplog.messages == [planner.obstruction]
    planner.set_obstacles({})
    assert_rests_at(robot.run(planner, 2), RIGHT)
    assert planner.obstruction == ""


def test_an_arm_that_is_held_back_says_so_and_goes_on_when_it_is_let_go():
    planner, robot = setting()
    planner.set_goal(RIGHT)
    for _ in range(2 * RATE):
        robot.step(planner.act(robot.state))
        robot.states[-1] = robot.states[0]
    assert "does not keep to its route" in planner.obstruction
    assert_rests_at(robot.run(planner, 8), RIGHT)
    assert planner.obstruction == ""


def test_an_arm_that_stalls_near_its_goal_says_so_though_the_goal_keeps_coming():
    planner, robot = setting()
    for _ in range(round(1.5 * RATE)):
        planner.set_goal(LEFT + 0.05)
        robot.step(planner.act(robot.state))
        robot.states[-1] = robot.states[0]
    assert "stalled" in planner.obstruction


def test_the_arm_waits_while_a_search_keeps_to_its_deadline():
    planner, robot = setting()
    planner.deadline = 1e-9
    planner.set_goal(RIGHT)
    assert_rests_at(robot.run(planner, 2 / RATE), LEFT, 1e-4)
    assert_rests_at(robot.run(planner, 5), RIGHT)


def test_a_continuous_joint_goes_the_short_way_across_its_wrap():
    turning = {"continuous": True, "position": None, "command": [-3.1416, 3.1416]}
    start, goal = np.append(2.6, LEFT[1:]), np.append(-2.6, LEFT[1:])
    planner, robot = setting(start=start, first=turning)
    planner.set_obstacles({"wall": WALL | {"position": [-0.55, 0, 0.2]}})
    planner.set_goal(goal)
    assert_rests_at(robot.run(planner, 2.5), goal)
    assert robot.positions[:, 0].min() > 2
    assert robot.least_distance(planner.checker) > CLEARANCE / 2
    planner.set_goal(start)
    assert_rests_at(robot.run(planner, 2.5), start)


@pytest.mark.parametrize("interface", ["position", "effort"])
def test_a_trajectory_into_a_wall_stops_short_of_it_and_says_so(interface):
    planner, robot = setting(interface)
    planner.follow([0, 1], [LEFT, LEFT * [0, 1, 1, 1, 1, 1]])
    robot.run(planner, 2)
    assert "wall" in planner.obstruction
    assert CLEARANCE / 3 < robot.least_distance(planner.checker) < 2 * CLEARANCE
    if interface != "effort":
        robot.check_limits(interface)
    planner.set_goal(RIGHT)
    assert_rests_at(robot.run(planner, 3), RIGHT)


def test_the_tool_follows_a_path_until_that_leaves_its_reach():
    planner, robot = setting()
    position, orientation = planner.tool_pose(LEFT)
    times = np.linspace(0, 2, 2 * RATE + 1)
    path = position + np.outer(1 - np.cos(np.pi * times), [-0.05, 0.02, 0.06])
    planner.follow_tool(times, path, np.tile(orientation, (len(times), 1)))
    tool, turns = planner.tool_pose(robot.run(planner, 2).positions)
    assert np.linalg.norm(tool - path, axis=1).max() < 0.001
    assert angle_between(turns, orientation).max() < 0.005
    assert planner.obstruction == ""
    planner.follow_tool([4], [[1, 1, 0.4]])
    robot.run(planner, 3)
    assert "cannot follow its path" in planner.obstruction
    assert np.abs(robot.state[JOINTS:]).max() < 0.01
    planner.follow_tool([0], [[3, 0, 0]])
    robot.run(planner, 0.1)
    assert "cannot follow its path" in planner.obstruction


@pytest.mark.parametrize("interface", ["velocity", "effort"])
def test_the_guard_stops_a_plan_that_is_too_short_to_see_the_wall(interface):
    planner, robot = setting(interface, planner={"horizon": 3})
    planner.follow([0, 1], [LEFT, RIGHT])
    assert robot.run(planner, 1.5).least_distance(planner.checker) > 0


@pytest.mark.parametrize("goal", [LEFT, RIGHT], ids=["holding", "under way"])
def test_a_ball_that_is_thrown_at_the_arm_misses_it(goal):
    planner, _ = setting()
    for seed in range(4):
        rng, robot = np.random.default_rng(seed), ServoArm(planner.task, LEFT)
        target = planner.tool_pose((LEFT + goal) / 2)[0]
        direction = rng.normal(size=3) * [1, 1, 0.2]
        direction[:2] -= (direction[:2] @ target[:2]) * target[:2] / (target[:2] @ target[:2]) / 2
        velocity, least = 0.5 * direction / np.linalg.norm(direction), math.inf
        planner.reset()
        planner.set_goal(goal)
        for step in range(5 * RATE):
            ball = {"sphere": 0.05, "position": target + (step / RATE - 0.7) * velocity}
            planner.set_obstacles({"ball": ball})
            least = min(least, planner.checker.distances(robot.state[None, :JOINTS])[0])
            robot.step(planner.act(robot.state))
        assert least > CLEARANCE / 2
        assert_rests_at(robot, goal)


@pytest.mark.parametrize("optimizer", ["gradient", "mppi", "cem"])
def test_every_optimizer_keeps_clear_on_its_way(optimizer):
    planner, robot = setting(
        "velocity", planner={"optimizer": optimizer, "horizon": 10, "samples": 16}
    )
    planner.set_goal(RIGHT)
    robot.run(planner, 1)
    assert robot.least_distance(planner.checker) > CLEARANCE / 3
    robot.check_limits("velocity")


def test_a_copy_goes_on_along_the_same_route():
    planner, robot = setting()
    planner.set_goal(RIGHT)
    robot.run(planner, 0.4)
    copies = [pickle.loads(pickle.dumps(planner)), copy.copy(planner)]
    for _ in range(5):
        actions = [one.act(robot.state) for one in (planner, *copies)]
        assert np.ptp(actions, axis=0).max() == 0
        robot.step(actions[0])


def test_bad_input_is_refused_by_name_and_changes_nothing():
    planner, robot = setting()
    planner.set_goal(RIGHT)
    here, nowhere = [0.3, 0, 0.3], [0, 0, 0, 0]
    for words, call, *given in [
        ("zero quaternion", planner.set_tool_goal, here, nowhere),
        ("position", planner.set_tool_goal, [0, math.nan, 0]),
        ("point 1 is a zero quat", planner.follow_tool, [0, 1], [here] * 2, [[1] * 4, nowhere]),
        ("times must rise", planner.follow_tool, [1, 1], [here] * 2),
        ("point 0", planner.follow_tool, [0], [[math.inf, 0, 0]]),
        (r"\(n, 3\)", planner.follow_tool, [0], [[0, 0]]),
        ("ball.sphere", planner.set_obstacles, {"ball": {"sphere": -1, "position": here}}),
        ("'floor' is the task's own", planner.set_obstacles, {"floor": WALL}),
        ("mapping", planner.set_obstacles, [WALL]),
        ("one state at a time", planner.act, [robot.state] * 2),
    ]:
        with pytest.raises(LookaheadError, match=words):
            call(*given)
    assert list(planner.obstacles) == ["floor", "wall"]
    assert_rests_at(robot.run(planner, 2.5), RIGHT)


def test_a_planner_that_learns_from_nothing_stays_clear_meanwhile():
    task = arm_task("velocity")
    planner, robot = Planner.load(task, learn=True), ServoArm(task, LEFT * [0.4, 1, 1, 1, 1, 1])
    planner.set_obstacles({"wall": WALL})
    planner.set_goal(RIGHT)
    for _ in range(RATE):
        state = robot.state
        robot.step(action := planner.act(state))
        planner.observe(state, action, robot.state)
    assert np.ptp(robot.positions, axis=0).max() > 0.01
    assert robot.least_distance(planner.checker) > 0


def test_an_arm_that_overlaps_a_wall_moves_out_before_it_moves_along_it():
    start = LEFT * [0, 1, 1, 1, 1, 1]
    planner, robot = setting(start=start)
    planner.set_obstacles({"wall": {"box": [0.6, 0.02, 0.8], "position": [0.5, 0.035, 0.4]}})
    planner.set_goal(goal := start + np.array([-0.2, -0.5, 0, 0, 0, 0]))
    robot.run(planner, 3)
    inside = planner.checker.distances(robot.positions) < 0
    assert inside[0] and np.abs(robot.positions[inside] - start)[:, 1:].max() < 0.05
    assert_rests_at(robot, goal)


def test_an_arm_that_is_deep_inside_an_obstacle_rests_and_says_so_until_that_goes():
    planner, robot = setting()
    planner.set_obstacles({"crate": {"box": [3, 3, 0.3], "position": [0, 0, 0.3]}})
    planner.set_goal(RIGHT)
    robot.run(planner, 0.5)
    assert "is inside 'crate'" in planner.obstruction
    assert_rests_at(robot, LEFT)
    planner.set_obstacles({})
    robot.run(planner, 2.5)
    assert_rests_at(robot, RIGHT)
    assert planner.obstruction == "" and np.isnan(planner.checker.distances([[np.nan] * JOINTS]))
