"""One set of tests for every optimiser."""

import math

import numpy as np
import pytest
from builders import final_degrees, pendulum_planner, play, random_dynamics, random_task
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.model import Model
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.optimizers.sampling import coloured_noise
from lookahead_planner.tasks.settings import Settings

HANGING = (math.pi, 0.0)
STARTS = [HANGING, 0, 3, 7]
every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS)
# Any other cost leaves the value and policy networks out.
UNGUIDED = {"cost": {"command": 0.0011}}


@every_optimizer
@pytest.mark.parametrize(("joint", "degrees"), [({}, 0.5), (UNGUIDED, 2)])
def test_swings_up_and_settles(optimizer, joint, degrees):
    states, actions, returns = play(pendulum_planner(joint, optimizer=optimizer), STARTS)
    assert final_degrees(states) < degrees
    assert np.abs(actions).max() <= 2
    assert returns[1:].mean() > -175


@every_optimizer
def test_a_velocity_limit_holds_along_the_swing(optimizer):
    free, _, _ = play(pendulum_planner(optimizer=optimizer), STARTS)
    limited, _, _ = play(pendulum_planner({"velocity": [-6, 6]}, optimizer=optimizer), STARTS)
    assert np.abs(free[..., 1]).max() > 7
    assert np.abs(limited[..., 1]).max() <= 6
    assert final_degrees(limited) < 5


@every_optimizer
def test_a_rate_limit_holds_from_the_first_command(optimizer):
    states, actions, _ = play(pendulum_planner({"command_rate": 12}, optimizer=optimizer), STARTS)
    assert np.abs(np.diff(actions, axis=0, prepend=0)).max() <= 0.6 + 1e-12
    assert final_degrees(states) < 5


@every_optimizer
def test_a_cost_on_change_makes_commands_smoother(optimizer):
    def roughness(joint):
        _, actions, _ = play(pendulum_planner(joint, optimizer=optimizer), STARTS, 100)
        return np.square(np.diff(actions, axis=0)).sum()

    assert roughness({"cost": {"command_rate": 0.001}}) < roughness(UNGUIDED) / 3


@every_optimizer
@pytest.mark.parametrize(
    ("joint", "expected"),
    [({"cost": {"position": 0, "velocity": 0, "command": 0}}, 0), ({"command": [0.1, 0.1]}, 0.1)],
)
def test_a_flat_cost_or_equal_limits_give_a_command_that_does_not_drift(optimizer, joint, expected):
    _, actions, _ = play(pendulum_planner(joint, optimizer=optimizer), STARTS, 100)
    assert (actions == expected).all()


@every_optimizer
@pytest.mark.parametrize(
    "odd", [{"noise": 0, "step_size": 0}, {"horizon": 1}, {"samples": 1}, {"iterations": 1}]
)
def test_the_smallest_settings_keep_a_balanced_pendulum_still(optimizer, odd):
    states, actions, _ = play(pendulum_planner(optimizer=optimizer, **odd), [(0.0, 0.0)])
    assert np.abs(actions).max() < 0.05
    assert final_degrees(states) < 0.5


@every_optimizer
def test_a_reset_repeats_an_episode_exactly(optimizer):
    planner = pendulum_planner(UNGUIDED, optimizer=optimizer)
    np.testing.assert_array_equal(play(planner, [3], 30)[1], play(planner, [3], 30)[1])


@every_optimizer
def test_a_row_of_many_gets_what_it_would_alone(optimizer):
    planner = pendulum_planner(optimizer=optimizer)
    together = play(planner, STARTS, 40)[1]
    alone = np.concatenate([play(planner, [start], 40)[1] for start in STARTS], axis=1)
    np.testing.assert_array_equal(together, alone)


@every_optimizer
def test_many_states_get_the_same_actions_on_any_number_of_threads(optimizer):
    one, three = (pendulum_planner(optimizer=optimizer, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(play(one, range(300), 4)[1], play(three, range(300), 4)[1])


@every_optimizer
def test_a_deadline_returns_the_best_plan_so_far_and_is_counted(optimizer):
    hurried = pendulum_planner(UNGUIDED, optimizer=optimizer, iterations=50)
    hurried.deadline = 1e-9
    one_pass = pendulum_planner(UNGUIDED, optimizer=optimizer, iterations=1, restarts=0)
    assert hurried.act([2, 0]) == one_pass.act([2, 0])
    assert (hurried.passes, hurried.missed_deadlines, one_pass.missed_deadlines) == (1, 1, 0)


@every_optimizer
def test_sizes_past_the_limit_are_refused(optimizer):
    with pytest.raises(LookaheadError, match="over the limit"):
        pendulum_planner(optimizer=optimizer, samples=1_000_000, horizon=2000)


@every_optimizer
@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    joints=st.integers(1, 5),
    sizes=st.tuples(st.integers(1, 12), st.integers(1, 40), st.integers(1, 4)),
)
def test_commands_are_finite_and_inside_their_limits_for_any_robot(optimizer, seed, joints, sizes):
    rng = np.random.default_rng(seed)
    chosen = dict(zip(("horizon", "samples", "iterations"), sizes, strict=True))
    task = random_task(rng, joints)
    task = task.model_copy(update={"planner": Settings(optimizer=optimizer, **chosen)})
    driven = [joint for joint in task.joints.values() if joint.command]
    dynamics = random_dynamics(rng, task, [9], scale=1.0)
    planner = Planner(task, Model(dynamics, None, {}, {}, np.ones(2 * joints)))
    low, high = np.transpose([joint.command for joint in driven])
    change = np.array([(joint.command_rate or math.inf) / task.rate for joint in driven])
    last = np.zeros(len(driven))
    for _ in range(5):
        action = planner.act(rng.normal(size=2 * joints) * 10 ** rng.uniform(-3, 3))
        assert ((low <= planner.plan.actions) & (planner.plan.actions <= high)).all()
        assert (np.abs(action - last) <= change + 1e-12).all()
        np.testing.assert_array_equal(last := action, planner.plan.actions[0])


@pytest.mark.parametrize("joint", [{}, {"velocity": [-7, 7]}])
def test_mppi_weights_its_samples_by_the_temperature(joint):
    planners = [
        pendulum_planner(UNGUIDED | joint, optimizer="mppi", temperature=t) for t in (1e-6, 5)
    ]
    sharp, blunt = (np.abs(play(planner, STARTS, 10)[1]).mean() for planner in planners)
    assert blunt < 0.9 * sharp


def test_a_familiar_state_costs_one_pass_and_a_hard_one_more():
    planner, passes = pendulum_planner(), []
    for state in play(pendulum_planner(), [0])[0][:, 0]:
        planner.act(state)
        passes.append(planner.passes)
    assert max(passes[:60]) > 1
    assert set(passes[-100:]) == {1}


@pytest.mark.parametrize(("colour", "low", "high"), [(0, -0.05, 0.05), (2, 0.7, 1)])
def test_coloured_noise_has_unit_variance_and_is_smooth(colour, low, high):
    noise = coloured_noise(np.random.default_rng(0), (20, 2, 4000), colour)
    assert noise.var() == pytest.approx(1, abs=0.05)
    assert low < np.mean(noise[1:] * noise[:-1]) < high
