"""Rigid bodies from recordings of a cart with a rod, whose URDF is a quarter wrong."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from lookahead_planner import LookaheadError
from lookahead_planner.bags.samples import slopes
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.learning.accuracy import Accuracy
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.learning.holdout import split
from lookahead_planner.learning.rigid.prior import Prior
from lookahead_planner.learning.verdict import judge
from lookahead_planner.recording import Recording, Samples, Spans
from lookahead_planner.tasks.file import load_task

torch.set_num_threads(1)
RATE, TICK, SECONDS = 50, 0.001, 12
NOISE = np.repeat([2e-4, 0.02], 2)
ROTOR, DRY, VISCOUS = np.array([0.0, 0.004]), np.array([0.4, 0.03]), np.array([0.5, 0.01])
CART, ROD, CENTRE, INERTIA = 1.25, 0.3, 0.25, 0.008
MASSES = (
    '<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01"/></inertial>',
    '<inertial><origin xyz="0 0 -0.25"/><mass value="0.4"/>'
    '<inertia ixx="0.01" iyy="0.01" izz="0.0001"/></inertial>',
)


def task_of(masses=MASSES, axis="0 1 0", passive=False, mount="0 0 0", **training):
    Path("cart.urdf").write_text(f"""<robot name="cart"><link name="base"/>
      <link name="cart">{masses[0]}</link><link name="rod">{masses[1]}</link>
      <joint name="rail" type="prismatic"><parent link="base"/><child link="cart"/>
        <origin rpy="{mount}"/>
        <axis xyz="1 0 0"/><limit lower="-9" upper="9" effort="20" velocity="9"/></joint>
      <joint name="hinge" type="continuous"><parent link="cart"/><child link="rod"/>
        <axis xyz="{axis}"/></joint></robot>""")
    hinge = {"continuous": True} | ({} if passive else {"command": [-2, 2], "goal": 2})
    joints = {"rail": {"command": [-20, 20], "goal": 0.5}, "hinge": hinge}
    keys = {"rate": RATE, "joints": joints, "training": {"updates": 500, "rounds": 0} | training}
    return load_task(keys | {"simulation": {"urdf": "cart.urdf"}})


def accelerate(state, effort, gravity=9.81):
    (_, angle), velocity = np.split(state, 2)
    moment = ROD * CENTRE
    coupling = -moment * np.cos(angle)
    mass = np.array([[CART + ROD, coupling], [coupling, INERTIA + moment * CENTRE]])
    pull = -moment * np.sin(angle) * np.array([velocity[1] ** 2, gravity])
    friction = VISCOUS * velocity + DRY * np.tanh(velocity / 0.03)
    return np.linalg.solve(mass + np.diag(ROTOR), effort + pull - friction)


@cache
def recorded(delay=0.006, lag=0.0, passive=False, gravity=9.81, spring=0.0):
    """At 200 Hz, under random efforts and a controller that answers the sensors' noise."""
    rng, state, acting, wanted = np.random.default_rng(0), np.zeros(4), np.zeros(2), np.zeros(2)
    readings, commands, every = [], [], round(1 / RATE / TICK)
    for tick in range(round(SECONDS / TICK)):
        if tick % 5 == 0:
            readings.append(rng.normal(state, NOISE))
        if tick % every == 0:
            wanted = rng.uniform(-1, 1, 2) * [6, 0.5] if rng.random() < 0.25 else wanted
            answer = [10, 0.2] * readings[-1][:2] + [3, 0.05] * readings[-1][2:]
            commands.append((wanted - answer) * [1, not passive])
        arrived = commands[max(0, tick - round(delay / TICK)) // every]
        acting = arrived + (acting - arrived) * (np.exp(-TICK / lag) if lag else 0)
        effort = acting - [spring * np.sin(8 * state[0]), 0]
        halfway = state + TICK / 2 * np.append(state[2:], accelerate(state, effort, gravity))
        state = state + TICK * np.append(halfway[2:], accelerate(halfway, effort, gravity))
    times, sent = np.arange(len(readings)) * 5 * TICK, np.arange(len(commands)) / RATE
    samples = Samples([0, 1], np.array([False, True]), times, *np.split(np.float32(readings), 2, 1))
    blind, unsure = Spans((-np.inf, 0), (times[-1], np.inf)), Spans((-np.inf, 0))
    commands = np.float32(commands)[:, : 2 - passive]
    return Recording([samples], sent, commands, blind, unsure, (), Path("bag"))


def with_samples(recording, **fields):
    return replace(recording, samples=[replace(recording.samples[0], **fields)])


def assert_predicts_beyond_its_data(model, gravity=9.81):
    """All round the hinge's turn, at speeds and efforts that the data does not have."""
    rng, driven = np.random.default_rng(1), list(model.mechanism.driven)
    states, efforts = rng.uniform(-1, 1, (50, 4)) * [5, 3, 5, 15], np.zeros((50, 2))
    efforts[:, driven] = (rng.uniform(-1, 1, (50, 2)) * [20, 2])[:, driven]
    true = np.array([accelerate(*row, gravity) for row in zip(states, efforts, strict=True)])
    found = (model.mechanism.advance(states, efforts[:, driven], 1e-5) - states)[:, 2:] / 1e-5
    assert ((found - true).std(0) < 0.03 * true.std(0)).all()


def test_the_robot_is_found_and_printed_beside_its_urdf():
    trained = train_on_recordings(task := task_of(), [recorded()])
    model, found = trained.model, trained.model.mechanism.parameters
    assert_predicts_beyond_its_data(model)
    assert (model.delay, model.lag) == (pytest.approx(0.006, abs=0.001), 0)
    assert found.dry / found.gain == pytest.approx(DRY, rel=0.15)
    assert model.noise == pytest.approx(NOISE, rel=0.15)
    assert not (found.carried.any() or model.dynamics.most.any() or model.guidance)
    rows = {note.split()[0]: note.split() for note in trained.notes}
    assert rows["rail"][2] == "(1.4)" and "?" not in rows["rail"][1]
    assert rows["rod"][5].endswith("?")  # its centre along the hinge, which moves nothing
    assert rows["rail"][3].endswith("?")  # its rotor, which moves just as the cart does
    assert abs(float(rows["hinge"][5]) - 0.03) < 0.005  # its dry friction, with no '?'
    assert trained.errors["hinge position"][1] < trained.coasting["hinge position"][1] / 10
    assert judge(task, model, trained.held_out, variants=trained.variants) == (10, 10, 10)


def test_a_lag_is_told_from_a_delay():
    model = train_on_recordings(task_of(), [recorded(0.04, 0.02)]).model
    assert (model.delay, model.lag) == pytest.approx((0.04, 0.02), abs=0.003)


def test_a_drive_that_cancels_gravity_is_noticed():
    trained = train_on_recordings(task_of(), [recorded(gravity=0.0)])
    assert "the drive cancels gravity by itself" in trained.notes
    assert_predicts_beyond_its_data(trained.model, 0.0)


def test_a_passive_joint_with_no_velocity_sensor_is_learned():
    part = (recording := recorded(passive=True)).samples[0]
    velocities = np.float32([slopes(part.times, x, False, 0.005) for x in part.positions.T]).T
    recording = replace(with_samples(recording, velocities=velocities), derived=("rail", "hinge"))
    assert_predicts_beyond_its_data(train_on_recordings(task_of(passive=True), [recording]).model)


def test_missing_and_impossible_inertias_are_named_and_found():
    trained = train_on_recordings(task_of(("", MASSES[1].replace("0.0001", "9"))), [recorded()])
    said = " ".join(trained.notes)
    assert "no mass for 'cart'" in said and "an impossible inertia for 'rod'" in said
    assert_predicts_beyond_its_data(trained.model)


def test_a_mass_or_an_inertia_that_is_no_number_counts_as_missing():
    task = task_of((MASSES[0].replace('"1"', '"nan"'), MASSES[1].replace("0.0001", "inf")))
    assert Prior(Mechanism.of_urdf(task), task).flaws == {"cart": "no mass", "rod": "no inertia"}


@pytest.mark.parametrize(("axis", "cause"), [("0 -1 0", "reversed"), ("0 0 1", "0 1 0")])
def test_a_wrong_axis_is_named(axis, cause):
    with pytest.raises(LookaheadError, match=f"contradicts.* axis of joint 'hinge' is {cause}"):
        train_on_recordings(task_of(axis=axis), [recorded()])


def test_inertias_in_other_units_are_set_aside_and_no_axis_is_blamed():
    masses = [text.replace('="0.01"', '="1e4"').replace('="0.0001"', '="100"') for text in MASSES]
    trained = train_on_recordings(task_of(masses), [recorded()])
    assert any("are they in kg and m?" in note for note in trained.notes)
    assert_predicts_beyond_its_data(trained.model)


def test_a_base_on_a_wall_is_named():
    with pytest.raises(LookaheadError, match="gravity points along 0 1 0 of its root link"):
        train_on_recordings(task_of(mount="1.5708 0 0"), [recorded()])


def test_a_joint_with_another_zero_is_pointed_out():
    across = MASSES[1].replace("0 0 -0.25", "0.25 0 0")
    notes = train_on_recordings(task_of((MASSES[0], across)), [recorded()]).notes
    assert [note.split()[1] for note in notes if "check its joint's zero" in note] == ["'rod'"]


def test_a_network_learns_what_is_left_and_fades_out_beyond_its_data():
    trained = train_on_recordings(task := task_of(), [recorded(spring=2.0)])
    dynamics, states = trained.model.dynamics, trained.held_out.visited.astype(float)
    assert Accuracy.of(dynamics.next_states, trained.held_out, task).missed(task) < 0.1
    pull = dynamics.residual(states, 0 * states[:, :2])[:, 0]
    assert np.corrcoef(pull, -np.sin(8 * states[:, 0]))[0, 1] > 0.7
    states[:, 0] += 3
    assert abs(dynamics.residual(states, 0 * states[:, :2])).max() < 0.01


def test_commands_that_explain_nothing_are_refused_with_advice_that_can_help():
    commands = recorded().commands.copy()
    commands[:, 1] = np.random.default_rng(0).normal(0, 0.3, len(commands))
    with pytest.raises(LookaheadError, match=r"too thin.*joint 'hinge'.*check that its motor"):
        train_on_recordings(task_of(), [replace(recorded(), commands=commands, explored=True)])


def test_the_widest_recording_is_held_out_whole_or_else_the_widest_stretch():
    part, task = recorded().samples[0], task_of()
    wide = replace(with_samples(recorded(), velocities=2 * part.velocities), path=Path("wide"))
    parts = split([recorded(), wide, recorded(), recorded()], task)
    assert [recording.path.name for recording in parts.held] == ["wide"] and len(parts.kept) == 3

    faster = np.where(abs(part.times - 8) < 0.9, 9, 1)[:, None] * part.velocities
    (kept,), (held,), _ = split([with_samples(recorded(), velocities=faster)], task)
    times = np.array([2.0, 8.0, 11.0])
    assert kept.usable(times, 0.02, 0).tolist() == [True, False, True]
    assert held.usable(times, 0.02, 0).tolist() == [False, True, False]


@pytest.mark.parametrize("seed", range(5))
def test_any_guess_and_any_coordinates_give_a_possible_mechanism(seed):
    rng, guess = np.random.default_rng(seed), Mechanism.of_urdf(task := task_of())
    stated = guess.parameters._replace(inertias=rng.normal(size=(2, 10)))
    prior = Prior(guess.with_parameters(stated), task)
    found = prior.parameters(rng.normal(0, 2, prior.size))
    assert min(found.rotor.min(), found.dry.min(), found.viscous.min()) >= 0
    for mass, *moment, xx, xy, yy, xz, yz, zz in found.inertias:
        inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        second = np.trace(inertia) / 2 * np.eye(3) - inertia
        assert mass > 0 and np.linalg.eigvalsh(second - np.outer(moment, moment) / mass)[0] > 0


def test_a_pose_of_the_wrong_length_has_no_holding_efforts():
    with pytest.raises(LookaheadError, match=r"a position for each of 2 joints, not \(4,\)"):
        Mechanism.of_urdf(task_of()).holding([0, 0, 0, 0])
