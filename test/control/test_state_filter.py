"""What a controller of rigid bodies makes of its readings and of the commands under way."""

import copy
import math
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from motors import motor_planner
from sensed import FAR, Loop, panda, without_velocities

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.dynamics import RigidBody
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import PlanningError
from lookahead_planner.model import Model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import SHIPPED, load_task

SHOVE = np.array([0, 12, 5, -8, 2, 0, 0])
ROTORS = {"shoulder": 0.02, "elbow": 0.01}


def two_links(passive=False, model=None, **simulation):
    """A planner whose model is exact, so that what it gets wrong is the filter's doing."""
    joint = {"continuous": True, "cost": {"position": 1, "velocity": 0.1, "command": 0.01}}
    joints = {"shoulder": joint | {"command": [-12, 12]}, "elbow": joint | {"command": [-4, 4]}}
    scene = {"urdf": str(SHIPPED / "two_link.urdf"), "rotor": ROTORS} | simulation
    keys = {"joints": joints | ({"elbow": joint} if passive else {}), "simulation": scene}
    search = {"deadline": math.inf, "horizon": 20, "restarts": 0}
    task = load_task(keys | {"rate": 100, "planner": search})
    stated = Mechanism.of_urdf(task)
    mechanism = stated.with_parameters(stated.parameters._replace(rotor=np.array([0.02, 0.01])))
    dynamics = RigidBody.of(mechanism, task.wraps, 0.01, stages=4)
    known = {"delay": task.simulation.delay, "lag": task.simulation.lag} | (model or {})
    return Planner(task, Model(dynamics, None, {}, {}, np.float32([0.01, 0.01, 0.1, 0.1]), **known))


def swing(planner, steps, read=lambda step, state: state):
    """The true states under rough commands, and those that the plans started from."""
    pytest.importorskip("pybullet")
    rng, states, starts = np.random.default_rng(0), [], []
    with closing(make_simulator(planner.task)) as robot:
        state = robot.reset(0, np.array([0.3, -0.2, 0, 0]))
        for step in range(steps):
            action = planner.act(read(step, state.copy()))
            states.append(state), starts.append(planner.plan.states[0])
            planner.overrule(action := rng.uniform(-2, 2, len(action)))
            state = robot.step(action)[0]
    return np.array(states), np.array(starts)


def rms(errors):
    return np.sqrt(np.square(errors).mean(0))


@given(st.floats(0, 3), st.just(0) | st.floats(0.05, 3), st.integers(0, 99))
def test_the_buffer_gives_what_a_delayed_and_lagging_motor_does(delay, lag, seed):
    commands, ticks = np.random.default_rng(seed).uniform(-1, 1, 8), 200
    buffer, effort, efforts = DelayBuffer(delay, 1, 1, lag), 0.0, []
    for command in commands:
        buffer.add(np.array([[command]]))
    for arrived in np.append(np.zeros(round(delay * ticks)), commands.repeat(ticks))[: 8 * ticks]:
        effort += (arrived - effort) * (-math.expm1(-1 / ticks / lag) if lag else 1)
        efforts.append(effort)
    last = np.array(efforts[-ticks:])
    mean, early, _ = buffer.shares @ buffer.sent[0, :, 0]
    assert mean == pytest.approx(buffer.acting()[0, 0, 0]) == pytest.approx(last.mean(), abs=0.02)
    assert early == pytest.approx(np.linspace(2, 0, ticks) @ last / ticks, abs=0.03)


@pytest.mark.parametrize(("delay", "lag"), [(0.004, 0), (0.014, 0), (0.004, 0.02)])
def test_plans_start_from_where_the_next_command_takes_over(delay, lag):
    """That is so if one step of the model leads from each start to the next."""
    planner = two_links(delay=delay, lag=lag)
    starts = swing(planner, 40)[1]
    commands = np.random.default_rng(0).uniform(-2, 2, (39, 1, 2))
    misses = np.abs(planner.predict(starts[:-1], commands)[:, 1] - starts[1:])[10:].max(0)
    changes = np.abs(np.diff(starts, axis=0)).max(0)
    assert (misses < (0.05 if lag else 0.005) * changes).all()


@pytest.mark.parametrize("passive", [False, True])
@pytest.mark.parametrize("velocities", ["noisy", "missing", "derived"])
def test_poor_velocities_are_filtered_through_the_model(velocities, passive):
    step, rng, positions = 4e-4, np.random.default_rng(1), [np.array([0.3, -0.2])]
    model = {"noise": np.repeat([step / 12**0.5, 0.1], 2), "process_noise": np.full(2, 0.3)}
    model["derived"] = ("shoulder", "elbow") if velocities == "derived" else ()

    def read(_, state):
        positions.append(np.round(state[:2] / step) * step)
        speeds = {
            "noisy": rng.normal(state[2:], 0.1),
            "missing": [np.nan, np.nan],
            "derived": 100 * (positions[-1] - positions[-2]),
        }
        return np.append(positions[-1], speeds[velocities])

    states, starts = swing(two_links(passive, model), 80, read)
    assert (rms((starts - states)[10:]) < [step / 3, step / 3, 0.01, 0.01]).all()


@pytest.mark.parametrize("read", [lambda state: state, without_velocities])
def test_a_robot_that_is_put_elsewhere_is_followed_with_no_load_inferred(read):
    planner = two_links(passive=True)
    for _ in range(2):  # the second time it is a jump, and many turns on
        states, starts = swing(
            planner, 30, lambda _, x: read(x + np.array([9, 0, 0, 0]) * math.tau)
        )
        errors = np.abs(starts - states - np.array([9, 0, 0, 0]) * math.tau)
        assert errors[:, :2].max() < 1e-4
        assert errors[0 if read is not without_velocities else 4 :, 2:].max() < 0.01
        assert np.abs(planner.disturbance).max() < 0.01


def test_each_row_is_filtered_as_it_would_be_alone_and_a_copy_goes_on():
    readings = np.random.default_rng(0).normal(0, 0.01, (12, 3, 4)).cumsum(0)
    readings[:, 1, 2:] = np.nan
    many, alone = two_links(delay=0.004, lag=0.01), two_links(delay=0.004, lag=0.01)
    for step, rows in enumerate(readings):
        if step == 4:
            many.reset([0])
            many = copy.copy(many)
        assert many.act(rows)[1] == pytest.approx(alone.act(rows[1]), abs=1e-6)


def test_only_a_velocity_may_be_missing_and_only_for_rigid_bodies():
    for planner, state in [
        (two_links(), [np.nan, 0, 0, 0]),
        (two_links(), [0, 0, np.inf, 0]),
        (motor_planner("effort"), [0, 0, np.nan, 0]),
    ]:
        with pytest.raises(LookaheadError, match="not finite"):
            planner.act(state)


@settings(max_examples=20)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4))
def test_no_wild_reading_outlasts_itself(wild):
    planner = two_links()

    def read(step, state):
        if step == 3:
            with suppress(PlanningError):
                planner.act(wild)
        return state

    states, starts = swing(planner, 6, read)
    assert starts[3:] == pytest.approx(states[3:], abs=1e-3)


@pytest.mark.parametrize("spoil", [lambda state: state, without_velocities])
def test_an_arm_with_dry_friction_settles_quietly_and_takes_up_a_payload(spoil):
    loop = Loop(planner := panda(), spoil)
    assert loop.run(2.5, FAR)[-50:].max() < 0.001
    assert loop.episode.state[:7] == pytest.approx(FAR, abs=0.002)
    assert np.diff(loop.commands[-50:], axis=0).std(0).max() < 0.3  # N m, of 87
    loop.robot.pick_up(2.0)
    errors = loop.run(1.5)
    assert errors.max() < 0.006
    assert errors[50:].max() < 0.002
    assert planner.mechanism.holding(FAR) == pytest.approx(np.mean(loop.commands[-20:], 0), abs=1.5)


def test_a_shove_leaves_the_disturbance_as_it_was():
    loop = Loop(planner := panda())
    loop.run(0.6, FAR)
    before = planner.disturbance
    loop.run(0.2, push=SHOVE)
    loop.run(0.04)
    assert planner.disturbance == pytest.approx(before, abs=0.3)


@pytest.mark.parametrize(("wrong", "readings"), [(1, 1), (-30, 1), (1, 20)])
def test_velocities_that_the_positions_do_not_bear_out_move_nothing(wrong, readings):
    errors = []
    loop = Loop(panda(), lambda state: state + (errors.pop() if errors else 0) * np.eye(14)[8])
    loop.run(0.6, FAR)
    errors += [wrong] * readings
    assert loop.run(0.4).max() < 0.0005
    assert np.abs(np.diff(loop.commands, axis=0)).max() < 5  # N m


def test_sensors_ten_times_noisier_than_in_training_are_soon_trusted_less():
    loop = Loop(panda(), position_noise=2e-4, velocity_noise=0.05)
    assert loop.run(3, FAR)[-100:].max() < 0.002
    assert np.diff(loop.commands[-50:], axis=0).std(0).max() < 0.5


def test_a_blocked_arm_cannot_push_the_disturbance_past_its_bound_and_it_can_be_turned_off():
    planner = two_links()
    settings = planner.task.planner.model_copy(update={"disturbance": False})
    without = Planner(planner.task.model_copy(update={"planner": settings}), planner.model)
    for each in (planner, without):
        for _ in range(200):
            each.overrule(0 * each.act([0.0, 0, 0, 0]) + [12, 4])
    assert -planner.disturbance == pytest.approx(planner.most_disturbance)
    assert not without.disturbance.any()
