"""Rigid-body dynamics, against Pinocchio's and against finely integrated motion."""

import copy
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pinocchio
import pytest
from builders import random_batch
from scipy.integrate import solve_ivp

from lookahead_planner import Planner
from lookahead_planner.costs.objective import Objective
from lookahead_planner.dynamics import RigidBody
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import Model, describe_robot
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.networks import Network
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.torch_backend import TorchRollout
from lookahead_planner.tasks.file import load_task


def random_robot(seed, links):
    """A tree of turning, sliding and fixed joints at any angle, as a task."""
    rng, parts, joints = np.random.default_rng(seed), ['<link name="l0"/>'], {}

    def triple(size):
        return " ".join(map(str, rng.uniform(-size, size, 3)))

    for k in range(1, links + 1):
        kind = "revolute" if k == 1 else rng.choice(["revolute", "revolute", "prismatic", "fixed"])
        xx, yy, zz = rng.uniform(0.02, 0.035, 3)
        parts.append(
            f'<link name="l{k}"><inertial><origin xyz="{triple(0.2)}" rpy="{triple(3)}"/>'
            f'<mass value="{rng.uniform(0.5, 3)}"/><inertia ixx="{xx}" iyy="{yy}" izz="{zz}" '
            'ixy="0.001" ixz="-0.002" iyz="0.0015"/></inertial></link>'
            f'<joint name="j{k}" type="{kind}"><parent link="l{rng.integers(max(0, k - 3), k)}"/>'
            f'<child link="l{k}"/><origin xyz="{triple(0.3)}" rpy="{triple(3)}"/>'
            f'<axis xyz="{triple(1)}"/><limit lower="-9" upper="9" effort="99" velocity="99"/>'
            "</joint>"
        )
        joints |= {} if kind == "fixed" else {f"j{k}": {"command": [-99, 99]}}
    Path("tree.urdf").write_text(f'<robot name="tree">{"".join(parts)}</robot>')
    shuffled = {name: joints[name] for name in rng.permutation(list(joints)).tolist()}
    return load_task({"rate": 100, "joints": shuffled, "simulation": {"urdf": "tree.urdf"}})


def worn(mechanism, dry=0.3):
    rng, count = np.random.default_rng(1), len(mechanism.linkage.joints)
    ranges = {"rotor": (0.01, 0.1), "viscous": (0, 0.5), "dry": (dry / 2, dry), "gain": (0.8, 1.2)}
    numbers = {key: rng.uniform(*ends, count) for key, ends in ranges.items()}
    numbers |= {
        "carried": 0.5 * mechanism.parameters.inertias[:, :4],
        "offset": np.full(count, 0.1),
    }
    return mechanism.with_parameters(mechanism.parameters._replace(**numbers))


@pytest.mark.parametrize("seed", range(8))
def test_the_dynamics_of_any_tree_are_pinocchios(seed):
    task = random_robot(seed, links=seed + 1)
    ours, model = Mechanism.of_urdf(task), pinocchio.buildModelFromUrdf("tree.urdf")
    data, order = model.createData(), [list(task.joints).index(n) for n in list(model.names)[1:]]
    rng, back = np.random.default_rng(seed), np.argsort(order)
    model.armature = rng.uniform(0, 0.1, model.nv)
    ours = ours.with_parameters(ours.parameters._replace(rotor=model.armature[back]))
    # The two parsers' rotations differ by 1e-10.
    for q, v, a in rng.uniform(-3, 3, (5, 3, model.nv)):
        efforts = pinocchio.rnea(model, data, q[order], v[order], a[order])[back]
        assert ours.efforts(q, v, a) == pytest.approx(efforts, abs=1e-7)
        mass = pinocchio.crba(model, data, q[order])[np.ix_(back, back)]
        assert ours.mass_matrix(q) == pytest.approx(mass, abs=1e-8)
        gained = ours.advance(np.append(q, v), efforts, 1e-7)[model.nv :] - v
        assert gained / 1e-7 == pytest.approx(a, abs=1e-3)


def test_efforts_are_linear_in_the_inertias_and_a_drive_may_carry_weight():
    plain = Mechanism.of_urdf(random_robot(3, links=3))
    inertias, count = plain.parameters.inertias, len(plain.driven)
    q, v, a = np.random.default_rng(0).uniform(-2, 2, (3, 4, count))
    assert plain.regressor(q, v, a) @ inertias.ravel() == pytest.approx(plain.efforts(q, v, a))
    assert plain.weight_regressor(q) @ inertias[:, :4].ravel() == pytest.approx(plain.holding(q))
    carried = plain.with_parameters(plain.parameters._replace(carried=inertias[:, :4]))
    assert carried.efforts(q, v, a) == pytest.approx(plain.efforts(q, v, a) - plain.holding(q))


def test_a_mimic_joint_loads_its_leader():
    free = random_robot(5, links=2)
    both = Mechanism.of_urdf(free.model_copy(update={"joints": dict(sorted(free.joints.items()))}))
    mimic = '<child link="l2"/><mimic joint="j1" multiplier="-2" offset="0.3"/>'
    Path("tree.urdf").write_text(Path("tree.urdf").read_text().replace('<child link="l2"/>', mimic))
    one = Mechanism.of_urdf(free.model_copy(update={"joints": {"j1": free.joints["j1"]}}))
    gear = np.array([1, -2])
    efforts = both.efforts(0.5 * gear + [0, 0.3], 1.5 * gear, 2 * gear)
    assert one.efforts([0.5], [1.5], [2]) == pytest.approx([gear @ efforts])
    assert one.mass_matrix([0.5])[0] == pytest.approx(gear @ both.mass_matrix([0.5, -0.7]) @ gear)


def test_more_stages_follow_the_true_motion_more_closely():
    mechanism = worn(Mechanism.of_urdf(random_robot(5, links=2)), dry=0.0)
    mechanism = mechanism.with_parameters(mechanism.parameters._replace(viscous=np.zeros(2)))
    start, commands = np.array([0.3, -0.5, 4.0, -3.0]), np.array([1.0, -1.0])

    def rates(_, state):
        spare = (
            commands - mechanism.efforts(*state.reshape(2, 2), [0, 0])
        ) * mechanism.parameters.gain
        return [*state[2:], *np.linalg.solve(mechanism.mass_matrix(state[:2]), spare)]

    true = solve_ivp(rates, (0, 0.02), start, rtol=1e-11, atol=1e-12).y[:, -1]
    one, two, four = (
        np.abs(mechanism.advance(start, commands, 0.02, n) - true).max() for n in (1, 2, 4)
    )
    assert 10 * four < two < one < 0.02


def test_friction_stops_a_joint_and_holds_it_at_any_step():
    mechanism = worn(Mechanism.of_urdf(random_robot(5, links=2)), dry=50.0)
    state = np.array([0.3, -0.5, 4.0, -3.0])
    for _ in range(5):
        state = mechanism.advance(state, [0, 0], 0.1)
    assert np.abs(state[2:]).max() < 0.01


@pytest.fixture
def rigid():
    """A task, and dynamics with a network that adds up to 2 N m within 1 of the origin."""
    task, rng = random_robot(5, links=2), np.random.default_rng(0)
    alone = RigidBody.of(worn(Mechanism.of_urdf(task)), task.wraps, 1 / task.rate, stages=2)
    weights = tuple(rng.normal(size=shape).astype("f4") for shape in ((8, 6), (2, 8)))
    network = Network(weights, (np.ones(8, "f4"), np.ones(2, "f4")))
    trusted = np.outer([-1, 1], np.ones(6))
    return task, replace(alone, network=network, most=np.full(2, 2, "f4"), trusted=trusted)


def test_the_network_fades_out_away_from_its_data(rigid):
    _, dynamics = rigid

    def added(speed):
        state, action = np.array([0.1, 0.2, speed, 0.3]), np.array([0.5, -0.5])
        alone = dynamics.mechanism.advance(state, action, dynamics.period, dynamics.stages)
        return np.abs(dynamics.next_states(state, action) - alone).max()

    assert added(0.9) > 1e-3 and added(2.0) < 1e-3 * added(0.9)


@pytest.mark.parametrize("stages", [1, 4])
def test_the_kernels_gradient_is_autograds(rigid, stages):
    task, dynamics = rigid
    parts = replace(dynamics, stages=stages), Objective(task)
    ours = random_batch(np.random.default_rng(0), KernelRollout(*parts), 2, 6, 5)
    theirs = copy.deepcopy(ours)
    for kind, batch in ((KernelRollout, ours), (TorchRollout, theirs)):
        kind(*parts).evaluate(batch, np.arange(2), True, False)
    assert ours.paths == pytest.approx(theirs.paths, abs=1e-4)
    assert ours.gradients == pytest.approx(
        theirs.gradients, abs=1e-3 * theirs.gradients.max().item()
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [("driven", [0, 7]), ("creep", [0, 0]), ("stages", 3), ("rotor", [1]), ("period", "soon")],
)
def test_a_stored_mechanism_is_checked(rigid, key, value):
    with pytest.raises(ValueError, match=r"range|fit|reshape|float"):
        RigidBody.from_facts(rigid[1].facts() | {key: value}, 4, 2)


def test_a_stored_model_serves_any_faster_rate(rigid):
    task, dynamics = rigid
    save_model(Model(dynamics, None, describe_robot(task), {}, np.ones(4)), Path("m"))
    faster = load_model(Path("m"), task.model_copy(update={"rate": 200})).dynamics
    state, action = np.array([0.1, 0.2, 0.8, -0.5]), np.array([0.5, -0.5])
    twice = faster.next_states(faster.next_states(state, action), action)
    assert twice == pytest.approx(dynamics.next_states(state, action), abs=2e-3)
    with pytest.raises(LookaheadError, match="a rate of 100 or more, but the task has 50"):
        load_model(Path("m"), task.model_copy(update={"rate": 50}))


@pytest.mark.parametrize("optimizer", ["ilqr", "gradient"])
def test_a_stored_model_needs_no_urdf_and_takes_the_robot_to_its_goal(rigid, optimizer):
    task, dynamics = rigid
    model = Model(dynamics, None, describe_robot(task), {}, np.ones(4), noise=np.zeros(4))
    save_model(replace(model, process_noise=np.ones(2), lag=0.003), Path("lagging"))
    save_model(model, Path("m"))
    Path("tree.urdf").unlink()
    assert load_model(Path("lagging"), task).lag == 0.003
    task = task.with_weights({"j1.command": 1e-6, "j2.command": 1e-6}).with_goal([0.4, -0.2])
    planner = copy.deepcopy(Planner.load(task, model="m", optimizer=optimizer, deadline=math.inf))
    state = np.zeros(4)
    for _ in range(300):
        state = dynamics.next_states(state, planner.act(state))
    assert state == pytest.approx([0.4, -0.2, 0, 0], abs=0.02)
