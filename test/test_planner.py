import copy
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from builders import final_degrees, pendulum_planner, play

from lookahead_planner import LookaheadError, Planner, PlanningError
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task
from pendulum_sim.gym_pendulum import GymPendulum

# Mean return of value iteration on the true equations, seeds 0 to 99; see benchmarks/pendulum.py.
BEST_KNOWN = -132.87


def test_swingup_is_within_one_percent_of_the_optimum_and_settles_without_chatter():
    states, actions, returns = play(pendulum_planner(), range(100))
    assert returns.mean() / BEST_KNOWN - 1 < 0.01
    assert final_degrees(states) < 0.5
    assert np.abs(actions).max() <= 2
    assert np.abs(np.diff(actions[-20:], axis=0)).max() < 1e-3


def test_balance_catches_every_start_within_22_degrees():
    planner, angles = Planner.load("balance"), np.radians(np.linspace(-22, 22, 177))
    planner.deadline = math.inf
    states, _, _ = play(planner, [(angle, 0) for angle in angles])
    assert (np.abs(states[..., 0]) <= np.abs(angles) + 0.001).all()
    assert final_degrees(states) < 1


def test_the_plan_predicts_what_its_actions_do():
    planner, robot = pendulum_planner(horizon=12), GymPendulum(0.05)
    assert planner.plan is None
    start = robot.reset(0, [2.5 + 3 * math.tau, 3.0]) + np.array([3 * math.tau, 0])
    action, plan = planner.act(start), planner.plan
    assert action.shape == (1,) and action == plan.actions[0] and plan.cost > 0
    path = np.array([start] + [robot.step(u)[0] for u in plan.actions])
    path[:, 0] = np.unwrap(path[:, 0])
    np.testing.assert_allclose(plan.states, path, atol=0.03)


def test_an_angle_of_many_turns_gets_the_same_action():
    near, far = (pendulum_planner().act([0.03 + turns * math.tau, 0]) for turns in (0, 10**6))
    assert near == pytest.approx(far, abs=1e-4)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([math.nan, 0], "not finite"),
        ([0, -math.inf], "not finite"),
        ([[0, 0], [0, math.nan]], "state 1 is not finite"),
        (None, "shape"),
        ([0, 0, 0], r"shape \(2,\).*\(3,\)"),
        ([[0], [0]], "shape"),
        (np.zeros((0, 2)), "shape"),
        ("up", "not an array of numbers"),
        ([0, [0]], "not an array of numbers"),
    ],
)
def test_a_bad_state_raises_and_leaves_the_planner_as_it_was(state, message):
    planner, twin = (pendulum_planner({"command_rate": 5}) for _ in range(2))
    assert planner.act([2, 0]) == twin.act([2, 0])
    with pytest.raises(LookaheadError, match=message):
        planner.act(state)
    assert planner.act([2, 0.1]) == twin.act([2, 0.1])


def test_a_state_that_overflows_every_rollout_gives_no_command():
    planner = pendulum_planner()
    with pytest.raises(PlanningError, match="no plan has a finite cost"):
        planner.act([0, 1e30])
    assert planner.plan is None
    assert planner.act([0.2, 0]) == -2


@pytest.mark.parametrize("action", [[math.nan], [math.inf], [1, 2], 1, [10**400]])
def test_a_bad_overruled_action_is_refused_and_changes_nothing(action):
    planner, twin = pendulum_planner(), pendulum_planner()
    planner.act([2, 0]), twin.act([2, 0])
    with pytest.raises(LookaheadError, match="action"):
        planner.overrule(action)
    assert planner.act([2, 0.1]) == twin.act([2, 0.1])


def test_returned_actions_belong_to_the_caller():
    planner = pendulum_planner()
    first = planner.act([0.2, 0])
    planner.act([-0.2, 0])
    assert first == -2


def test_a_new_goal_is_reached_without_the_stale_value_network(caplog):
    planner = pendulum_planner()
    best = play(planner, [0])[2]
    planner.set_goal([0.2])
    assert "left out" in caplog.text
    states, _, _ = play(planner, [(math.pi, 0), (0, 0)])
    np.testing.assert_allclose(states[-20:, :, 0], 0.2, atol=0.02)
    planner.set_goal([0.0])
    assert play(planner, [0])[2] == best


@pytest.mark.parametrize("goal", [-0.3, -0.2, -0.1, 0.1, 0.2, 0.3])
def test_a_load_is_held_where_it_costs_least_without_a_value_network(goal):
    states, _, _ = play(pendulum_planner({"goal": goal}), [(0.0, 0.0), (goal, 0.0)])
    angles = np.linspace(-0.4, 0.4, 8001)
    holding = 5 * np.sin(angles)  # the torque that does
    cheapest = angles[np.argmin((angles - goal) ** 2 + 0.001 * holding**2)]
    np.testing.assert_allclose(states[-60:, :, 0], cheapest, atol=0.005)


def test_a_new_goal_does_not_break_the_rate_limit():
    planner = pendulum_planner({"command_rate": 10})
    states, actions, _ = play(planner, [(0.25, 0)], 4)
    planner.set_goal([3.0])
    assert actions[-1] < -1.5
    assert planner.act(states[-1]) == pytest.approx(actions[-1] + 0.5)


@pytest.mark.parametrize("goal", [[0, 0], [math.nan], "up", [[0]]])
def test_a_bad_goal_is_refused_and_the_old_one_stays(goal):
    planner = pendulum_planner()
    with pytest.raises(LookaheadError, match="goal"):
        planner.set_goal(goal)
    assert planner.task.joints["hinge"].goal == 0


def test_one_row_of_many_can_start_a_new_episode():
    planner = pendulum_planner({"command_rate": 10})
    states = play(planner, [(0.25, 0), (0.25, 0)], 4)[0][-1]
    planner.reset((1,))
    np.testing.assert_allclose(planner.act(states), [[-2], [-0.5]])
    assert planner.plan.states.shape[0] == planner.plan.cost.shape[0] == 2


def test_a_misspelt_setting_suggests_the_nearest():
    with pytest.raises(LookaheadError, match="did you mean 'horizon'"):
        Planner.load("swingup", horizn=5)


def test_the_default_deadline_is_half_the_period():
    assert Planner.load("swingup").deadline == 0.025


def test_running_a_model_imports_neither_torch_nor_ros_and_compiles_nothing_late():
    script = """
import sys
from numba.core import event
from lookahead_planner import Planner
for name in (None, "ilqr", "gradient", "mppi", "cem"):
    planner = Planner.load("swingup", optimizer=name)
    with event.install_recorder("numba:compile") as compiled:
        planner.act([3, 0]), planner.plan, planner.set_goal([1]), planner.act([[3, 0]] * 3)
        planner.follow([0, 1], [[0], [1]]), planner.set_weights({"hinge.command": 1})
        planner.act([3, 0]), planner.plan
    assert not compiled.buffer
print(sorted({"torch", "rclpy", "gymnasium"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_a_goal_that_is_refused_for_its_size_changes_nothing():
    planner = pendulum_planner(optimizer="mppi")
    planner.act(np.zeros((10_000, 2)))
    with pytest.raises(LookaheadError, match="over the limit"):
        planner.set_goal([0.3])
    assert planner.task.joints["hinge"].goal == 0


def test_commands_stay_within_what_the_model_learned_from(caplog):
    assert pendulum_planner({"command": [-10, 10]}).act([0.3, 0]) == -2
    assert "from -2 to 2 only" in caplog.text
    with pytest.raises(LookaheadError, match="allows none"):
        pendulum_planner({"command": [3, 4]})


def test_with_a_delay_each_row_plans_from_where_its_own_commands_will_have_led():
    task = pendulum_planner().task
    planner = Planner(task, replace(load_model(task.model, task), delay=0.125))
    starts = np.array([[2.0, 0], [-2.0, 1]])
    sent = [planner.act(starts + 0.01 * k) for k in range(4)]
    for row, start in enumerate(starts + 0.03):
        robot = GymPendulum(0.025)
        robot.reset(0, start)
        path = [robot.step(sent[k][row])[0] for k in (0, 1, 1, 2, 2)]
        np.testing.assert_allclose(planner.plan.states[row, 0], path[-1], atol=0.04)


@pytest.mark.parametrize("name", ["swingup", "two_link"])
def test_predict_is_the_model_alone(name):
    planner, rng = Planner.load(name, delay=0.1), np.random.default_rng(0)
    size, actions = len(planner.task.wraps), len(planner.task.commanded)
    state, wild = rng.normal(size=size), rng.normal(0, 20, (7, actions))
    path = planner.predict(state, wild)
    assert path.shape == (8, size) and (path[0] == state).all()
    np.testing.assert_allclose(
        np.diff(path, axis=0), planner.model.dynamics.change(path[:-1], wild)
    )
    np.testing.assert_allclose(planner.predict([state] * 3, [wild] * 3), [path] * 3)
    assert planner.predict(state, []).shape == (1, size)
    for bad in (wild.T, wild[0], wild * math.nan, "up"):
        with pytest.raises(LookaheadError, match="actions"):
            planner.predict(state, bad)


def lean(step):
    return step.position - 0.1


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimizer": "mppi"},
        {"optimizer": "cem", "delay": 0.07},
        {"terms": [lean]},
        {"learn": True},
    ],
)
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(duplicate, options):
    def drive(planner, state):
        robot, actions = GymPendulum(0.05), []
        robot.reset(0, state)
        for _ in range(30):
            actions.append(planner.act(state))
            before, state = state, robot.step(actions[-1])[0]
            if planner.learner:
                planner.observe(before, actions[-1], state)
        return state, actions, planner.plan.cost

    planner = pendulum_planner(**options)
    state = drive(planner, [2.0, 0.0])[0]
    twin = duplicate(planner)
    np.testing.assert_equal(drive(twin, state), drive(planner, state))


def test_a_pickled_planner_decides_alike_in_another_process():
    planner = Planner.load("two_link", deadline=math.inf)
    planner.follow([0, 1], [[0, 0], [1, 1]])
    planner.act([0, 0, 0, 0])
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).act([0, 0, 0.1, 0]).tolist())"
    theirs = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(planner))
    assert theirs.decode().strip() == str(planner.act([0, 0, 0.1, 0]).tolist())


def test_a_task_may_state_its_stop_command():
    joints = {"a": {"command": [-1, 1], "stop": 0.5}, "b": {}, "c": {"command": [0.2, 1]}}
    keys = {"rate": 20, "joints": joints}
    assert load_task(keys).stop_command([0.1, 9, 0.7]).tolist() == [0.5, 0.2]
    held = load_task(keys | {"interface": "position"})
    assert held.stop_command([0.1, 9, 0.7]).tolist() == [0.5, 0.7]
    assert held.idle_command([0.1, 9, 0.7]).tolist() == [0.1, 0.7]
    with pytest.raises(LookaheadError, match="stop: 2 is outside"):
        load_task({"rate": 20, "joints": {"a": {"command": [-1, 1], "stop": 2}}})
