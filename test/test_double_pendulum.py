"""RealAIGym's rig, against the energy that its published numbers give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner import LookaheadError
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import SHIPPED, load_task
from pendulum_sim.double_pendulum import JOINTS, tip_height

RIGS = {"pendubot": 0, "acrobot": 1}


def rig(name, **simulation):
    joints = {joint: {"continuous": True} for joint in JOINTS}
    joints[JOINTS[RIGS[name]]]["command"] = [-6, 6]
    keys = {"rate": 500, "simulator": name, "urdf": str(SHIPPED / "double_pendulum.urdf")}
    return make_simulator(load_task(keys | {"joints": joints, "simulation": simulation}))


def energy(state):
    """From the motion of each link's centre, as a complex number."""
    upper, lower = -1j * np.exp(1j * np.cumsum(state[:2]))
    first, second = np.cumsum(state[2:])
    links = [
        (0.52346023, 0.2, 0.03188720, first, 0.2 * upper, 0.2 * upper * first),
        (
            *(0.62556772, 0.25569305, 0.05086985, second),
            0.2 * upper + 0.25569305 * lower,
            0.2 * upper * first + 0.25569305 * lower * second,
        ),
    ]
    return sum(
        mass * (9.81 * place.imag + abs(speed) ** 2 / 2) + (inertia - mass * arm**2) * turn**2 / 2
        for mass, arm, inertia, turn, place, speed in links
    )


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(RIGS)),
    st.lists(st.floats(-6, 6), min_size=4, max_size=4),
    st.floats(-9, 9),
)
def test_it_gains_the_work_of_its_one_motor_of_6_newton_metres(name, start, torque):
    simulator = rig(name)
    states = np.array(
        [simulator.reset(0, start), *(simulator.step([torque])[0] for _ in range(99))]
    )
    work = np.clip(torque, -6, 6) * np.diff(np.unwrap(states[:, RIGS[name]])).sum()
    assert energy(states[-1]) - energy(states[0]) == pytest.approx(work, abs=1e-3)


def test_it_starts_hanging_and_feels_a_command_after_its_delay():
    simulator = rig("acrobot", delay=0.008)
    assert tip_height(simulator.reset(0)) == -0.5
    assert [simulator.step([1.0])[0].any() for _ in range(5)] == [False] * 4 + [True]


@pytest.mark.parametrize("key", ["friction", "damping"])
def test_friction_takes_its_energy_away(key):
    simulator = rig("acrobot", **{key: {"shoulder": 0.1}})
    states = np.array(
        [simulator.reset(0, [1, 0, 0, 0]), *(simulator.step([0])[0] for _ in range(500))]
    )
    speeds = np.abs(states[:, 2])
    lost = 0.1 * (speeds if key == "friction" else speeds**2).sum() / 500
    assert energy(states[0]) - energy(states[-1]) == pytest.approx(lost, rel=0.02)


@pytest.mark.parametrize(
    ("simulation", "message"),
    [
        ({"payload": 1}, "'acrobot' takes no 'simulation.payload'"),
        ({"friction": {"elbo": 0.1}}, "did you mean 'elbow'"),
        ({"urdf": "other.urdf"}, "has no 'simulator'"),
    ],
)
def test_what_it_cannot_simulate_is_named(simulation, message):
    with pytest.raises(LookaheadError, match=message):
        rig("acrobot", **simulation)
