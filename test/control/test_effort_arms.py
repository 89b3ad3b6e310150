"""The shipped model of a Panda under effort, on a simulated robot that differs from its URDF."""

import copy
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from lookahead_planner import Planner
from lookahead_planner.control.deceleration import braking_seconds, decelerations
from lookahead_planner.control.effort_guard import EffortGuard
from lookahead_planner.control.navigation.strength import Strength
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model_file.file import load_model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

pytest.importorskip("pybullet")
READY = np.array([0, -0.3, 0, -2.0, 0, 1.9, 0.7])
FAR = READY + np.array([1.2, 0.4, -0.8, 0.5, 1, 0.8, -1])
WAIST = np.eye(7)[0]
NO_SPACE = {"urdf": None, "tool": None}


@cache
def shipped():
    task = load_task("panda_effort")
    tool = task.tool.model_copy(update={"goal": None})
    return task.model_copy(update={"obstacles": {}, "tool": tool}), load_model(task.model, task)


def each_joint(task: RobotTask, keys) -> RobotTask:
    joints = {name: joint.model_copy(update=keys(joint)) for name, joint in task.joints.items()}
    return task.model_copy(update={"joints": joints})


@cache
def made(rate=100, spatial=True):
    task, model = shipped()
    task = task.model_copy(update={"rate": rate} | ({} if spatial else NO_SPACE))
    planner = Planner(task, replace(model, dynamics=replace(model.dynamics, period=1 / rate)))
    planner.deadline = math.inf
    return planner, make_simulator(task.model_copy(update=NO_SPACE))


class Arm:
    """At rest at READY. positions, velocities: the true ones so far."""

    def __init__(self, rate=100, spatial=True):
        self.planner, self.robot = made(rate, spatial)
        self.planner.reset()
        self.planner.set_goal(READY)
        if spatial:
            self.planner.set_obstacles({})
        self._states = [self.robot.reset(0, np.append(READY, np.zeros(7)))]
        self._rng, self.off = np.random.default_rng(0), 0.0

    def run(self, seconds):
        scene = self.planner.task.simulation
        noise = np.repeat([scene.position_noise, scene.velocity_noise], 7)
        for _ in range(round(seconds * self.planner.task.rate)):
            action = self.planner.act(self._rng.normal(self._states[-1], noise))
            self.off = max(self.off, np.abs(self.planner.reference - self._states[-1][:7]).max())
            self._states.append(self.robot.step(action)[0])
        self.positions, self.velocities = np.hsplit(np.array(self._states), 2)
        return self

    def assert_keeps_its_limits(self):
        task = self.planner.task
        for joint, q, v in zip(
            task.joints.values(), self.positions.T, self.velocities.T, strict=True
        ):
            assert joint.position[0] <= q.min() and q.max() <= joint.position[1]
            assert np.abs(v).max() <= joint.velocity[1]
            assert np.abs(np.diff(v)).max() * task.rate <= joint.acceleration

    def assert_rests_at(self, goal):
        assert self.positions[-1] == pytest.approx(goal, abs=0.002)
        assert np.abs(self.velocities[-1]).max() < 0.02
        assert self.planner.obstruction == ""
        self.assert_keeps_its_limits()


@pytest.mark.parametrize(("rate", "spatial"), [(100, True), (100, False), (500, True)])
def test_a_far_goal_is_reached_on_a_course_that_it_keeps_to(rate, spatial):
    arm = Arm(rate, spatial)
    arm.planner.set_goal(FAR)
    assert [joint.goal for joint in arm.planner.task.joints.values()] == FAR.tolist()
    arm.run(1.6).assert_rests_at(FAR)
    assert arm.off < 0.002


@pytest.mark.parametrize("spatial", [True, False])
def test_goals_may_change_at_any_time_and_the_load_with_them(spatial):
    arm, rng = Arm(spatial=spatial), np.random.default_rng(1)
    for k in range(8):
        arm.planner.set_goal(goal := READY + rng.uniform(-0.5, 0.5, 7))
        arm.robot.pick_up(0.5 * (k == 4))
        arm.run(rng.uniform(0.01, 0.4))
    arm.run(1.6).assert_rests_at(goal)


@pytest.mark.parametrize("spatial", [True, False])
@pytest.mark.parametrize("times", [[0], [0, 0.3]])
def test_a_trajectory_that_breaks_the_limits_does_not_make_the_arm_break_them(spatial, times):
    arm = Arm(spatial=spatial)
    arm.planner.follow(times, [READY, FAR][-len(times) :])
    arm.run(2).assert_rests_at(FAR)


@pytest.mark.parametrize(("rate", "spatial"), [(100, False), (500, True)])
def test_a_trajectory_that_ends_abruptly_by_a_limit_is_braked_for(rate, spatial):
    arm, end = Arm(rate, spatial), READY.copy()
    limit = arm.planner.task.joints["panda_joint4"].position[0]
    end[3] = limit + 0.01
    arm.planner.follow([0, 0.5], [READY, end])
    arm.run(1).assert_keeps_its_limits()
    assert arm.positions[-1, 3] < limit + 0.1


def test_the_guard_keeps_a_trajectory_out_of_a_wall():
    arm = Arm(500)
    arm.planner.set_obstacles({"wall": {"box": [2, 0.02, 2], "position": [0, 0.35, 0.5]}})
    arm.planner.follow([0, 0.5], [READY, READY + WAIST])
    arm.run(0.8).assert_keeps_its_limits()
    assert 0.004 < arm.planner.checker.distances(arm.positions).min() < 0.011
    assert "'wall'" in arm.planner.obstruction


def test_the_tool_follows_a_circle_within_half_a_millimetre():
    arm, times = Arm(), np.arange(201) / 100
    start, orientation = arm.planner.tool_pose(READY)
    turn = np.pi * (1 - np.cos(np.pi * times / times[-1]))
    circle = start + 0.05 * np.column_stack([0 * turn, np.sin(turn), np.cos(turn) - 1])
    arm.planner.follow_tool(times, circle, np.tile(orientation, (len(times), 1)))
    arm.run(2).assert_keeps_its_limits()
    assert np.linalg.norm(arm.planner.tool_pose(arm.positions)[0] - circle, axis=1).max() < 5e-4


def test_it_gets_out_of_the_way_of_a_ball_and_comes_back():
    arm, least = Arm(), math.inf
    place = arm.planner.tool_pose(READY)[0] + [0, 0, 0.1]
    for step in range(200):
        ball = {"sphere": 0.05, "position": place + np.array([0, step / 200 - 0.5, 0])}
        arm.planner.set_obstacles({"ball": ball})
        least = min(least, arm.planner.checker.distances(arm.run(0.01).positions[-1])[0])
    assert least > 0.005
    arm.planner.set_obstacles({})
    arm.run(1.5).assert_rests_at(READY)


def test_a_copy_goes_on_as_the_original_does():
    arm = Arm()
    arm.planner.set_goal(FAR)
    arm.run(0.2)
    state = np.append(arm.positions[-1], arm.velocities[-1])
    assert copy.deepcopy(arm.planner).act(state) == pytest.approx(arm.planner.act(state))


def test_many_states_of_an_arm_with_no_shape_head_for_one_goal():
    planner, _ = made(100, False)
    states = np.pad(READY + [[0.2], [-0.2]] * WAIST, ((0, 0), (0, 7)))
    planner.reset()
    planner.set_goal(READY)
    for _ in range(80):
        states = planner.predict(states, planner.act(states)[:, None])[:, -1]
    assert states[:, :7] == pytest.approx(np.tile(READY, (2, 1)), abs=0.005)


def test_only_weights_that_are_left_out_are_stiffened():
    task, model = shipped()
    own = task.joints["panda_joint1"].model_dump(exclude_unset=True) | {"cost": {"command": 0.5}}
    joints = task.joints | {"panda_joint1": type(task.joints["panda_joint1"])(**own)}
    weights = Planner(task.model_copy(update={"joints": joints} | NO_SPACE), model).weights
    assert weights["panda_joint1.command"] == 0.5 and weights["panda_joint2.command"] < 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_a_slowed_route_needs_no_more_than_the_learned_motors_have(seed):
    rng, (task, model) = np.random.default_rng(seed), shipped()
    task = each_joint(task, lambda joint: {"command": tuple(0.6 * np.array(joint.command))})
    move, seconds = rng.uniform(-0.8, 0.8, 7), rng.uniform(0.3, 0.5)

    def path(seconds):
        turn = np.linspace(0, math.tau, round(seconds * task.rate))[:, None]
        return READY + move * (turn - np.sin(turn)) / math.tau

    stretch = Strength(task, model.body.tree, model.mechanism).stretch(path(seconds))
    velocities = np.gradient(positions := path(stretch * seconds), axis=0) * task.rate
    motion = positions, velocities, np.gradient(velocities, axis=0) * task.rate
    assert stretch > 1
    assert 0.5 < (np.abs(model.mechanism.efforts(*motion)) / task.command_limits[1]).max() < 0.9


@pytest.mark.parametrize("seed", range(5))
def test_the_guard_brakes_on_the_line_of_a_stop_inside_the_efforts_limits(seed):
    rng, (task, model) = np.random.default_rng(seed), shipped()
    mechanism, limits, none = model.mechanism, task.command_limits, np.zeros(7, np.float32)
    guard = EffortGuard(task, made()[0].checker, mechanism)
    state = np.append(READY, velocity := rng.uniform(-2, 2, 7))
    seconds = braking_seconds(mechanism, limits, decelerations(task), READY, velocity)
    end, command = READY + velocity * seconds / 2, mechanism.holding(READY)
    assert guard.stopping(state, none)[-1] == pytest.approx(end, abs=0.01)
    for _ in range(round(1.2 * seconds * task.rate) + 5):
        command = guard.brake(state, none, command)
        assert (np.abs(command) < limits[1]).all()
        state = model.dynamics.next_states(state, command)
    assert state == pytest.approx(np.append(end, np.zeros(7)), abs=0.05)


@pytest.mark.parametrize("other", [{"optimizer": "mppi"}, {"cost": lambda s, a: s[:, 0]}])
def test_a_search_that_would_not_keep_it_on_its_route_is_refused(other):
    with pytest.raises(LookaheadError, match="'ilqr' alone"):
        Planner.load("panda_effort", **other)
