import numpy as np
import pytest
from builders import turntable, urdf

from lookahead_planner import LookaheadError
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator

pytest.importorskip("pybullet")
START = np.array([0, 0.5, 0, 0])
ROTORS = {"yaw": 0.7, "lift": 0.4}
# Of the turntable at START: its inertia about each joint, and the arm's weight for each kilogram.
YAW, LIFT, WEIGHT = 0.06 + 0.08 * np.cos(0.5) ** 2, 0.11, 9.81 * 0.2 * np.cos(0.5)
STUCK = {"lift": 100}


def after(task, command, steps=1, start=START):
    robot = make_simulator(task)
    robot.reset(0, start)
    return np.array([robot.step(np.array(command))[0] for _ in range(steps)])


@pytest.mark.parametrize("seed", range(5))
def test_a_rotor_with_dry_and_viscous_friction_moves_as_the_closed_form_says(seed):
    rotor, dry, viscous, gain = np.random.default_rng(seed).uniform(0.3, 2, 4).tolist()
    keys = {"rotor": {"yaw": rotor}, "friction": {"yaw": dry} | STUCK, "damping": {"yaw": viscous}}
    path = after(turntable(gain=gain, **keys), [(dry + 1) / gain, 0], 25)
    times, slowness = np.arange(1, 26) / 50, (YAW + rotor) / viscous
    speed = (1 - np.exp(-times / slowness)) / viscous
    assert path[:, 2] == pytest.approx(speed, abs=1e-4)
    assert path[:, 0] == pytest.approx(times / viscous - slowness * speed, abs=1e-4)
    assert (path[:, 1] == 0.5).all()


def test_dry_friction_brings_a_rotor_to_rest_and_holds_it_exactly():
    task = turntable(rotor=ROTORS, friction={"yaw": 2} | STUCK)
    path = after(task, [0.5, 0], 50, start=np.array([0, 0.5, 1, 0]))
    assert path[-1, 0] == pytest.approx((YAW + 0.7) / (2 * 1.5), abs=1e-4)
    assert path[-1, 2] == 0


def test_with_a_weightless_rotor_it_moves_as_pybullet_moves_it():
    keys = {"friction": {"yaw": 0.2, "lift": 0.1}, "damping": {"yaw": 0.3}, "payload": 1}
    tasks = turntable(**keys), turntable(rotor={"yaw": 0}, **keys)
    tasks = [task.model_copy(update={"rate": 2000}) for task in tasks]
    theirs, ours = (after(task, [1, -4.8], 600) for task in tasks)
    assert np.abs(ours[-1, 2:]).min() > 0.3
    assert ours == pytest.approx(theirs, abs=5e-3)


def test_a_hard_stop_ends_a_fall():
    assert after(turntable(rotor=ROTORS), [0, 0], 50)[-1] == pytest.approx([0, 1.2, 0, 0])


def test_a_mimic_joint_adds_its_inertia_through_its_gear():
    wheel = """<link name="wheel"><inertial><mass value="1"/>
      <inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <joint name="spin" type="continuous"><parent link="base"/><child link="wheel"/>
      <axis xyz="0 0 1"/><mimic joint="yaw" multiplier="-3"/></joint>"""
    (state,) = after(turntable(text=urdf(wheel), rotor=ROTORS, friction=STUCK), [1, 0])
    assert state[2] == pytest.approx(1 / (YAW + 0.7 + 9 * 0.1) / 50, rel=1e-3)


@pytest.mark.parametrize("keys", [{}, {"rotor": ROTORS}])
def test_a_delay_of_part_of_a_period_is_kept(keys):
    prompt, late = (
        after(turntable(delay=delay, friction=STUCK, **keys), [1, 0])[0, 2] for delay in (0, 0.003)
    )
    assert late / prompt == pytest.approx(17 / 20, abs=0.005)


def test_brakes_hold_the_arm_until_its_first_command_takes_effect():
    path = after(turntable(rotor=ROTORS, delay=0.04), [0, 0], 3)
    assert path[1] == pytest.approx(START, abs=1e-5) and path[2, 3] > 0.1


def test_drives_that_cancel_gravity_leave_a_payload_that_is_picked_up_to_pull():
    robot = make_simulator(turntable(gravity_compensation=True, payload=2, payload_at=0.1))
    for _ in range(2):
        robot.reset(0, START)
        path = np.array([robot.step(np.zeros(2))[0] for _ in range(6)])
        assert path[4] == pytest.approx(START)
        assert path[5, 3] == pytest.approx(2 * WEIGHT / (LIFT + 0.08) / 50, rel=0.01)


@pytest.mark.parametrize("keys", [{}, {"rotor": ROTORS}])
def test_a_payload_can_be_put_down_but_no_more(keys):
    robot = make_simulator(turntable(payload=1, **keys))
    robot.reset(0, START)
    robot.pick_up(-1)
    assert robot.step(np.array([0, -2 * WEIGHT]))[0] == pytest.approx(START, abs=1e-4)
    with pytest.raises(LookaheadError, match="carries 0 kg cannot pick up -1 kg"):
        robot.pick_up(-1)


def test_each_seed_has_its_own_masses_within_the_error():
    def mass(seed):
        task = turntable(mass_error=0.25, seed=seed, rotor={"lift": 1000})
        return after(task, [0, 0])[0, 3] * 50 * 1000 / WEIGHT

    masses = [mass(seed) for seed in range(8)]
    assert 1.5 < min(masses) < 1.8 and 2.2 < max(masses) < 2.5 and mass(0) == masses[0]


def test_an_impossible_inertia_keeps_its_greatest_moment():
    flat = urdf().replace('ixx="0.03" iyy="0.03"', 'ixx="0" iyy="0"', 1)
    (state,) = after(turntable(text=flat, friction=STUCK), [1, 0])
    assert state[2] == pytest.approx(1 / YAW / 50, rel=1e-3)


def test_readings_come_in_steps():
    task = turntable(position_step=0.01, velocity_step=0.25, rotor=ROTORS)
    episode = start_episode(make_simulator(task), task, 0)
    for _ in range(10):
        episode.step([3, 0])
    steps = episode.state / [0.01, 0.01, 0.25, 0.25]
    assert steps.all() and steps == pytest.approx(steps.round())


def test_an_arm_that_would_sink_past_its_limits_starts_inside_them_with_its_brakes_on():
    task = turntable(lift={"position": [0.2, 1.0]}, velocity_noise=0.1)
    episode = start_episode(make_simulator(task), task, 0)
    first = episode.state
    episode.wait()
    assert episode.braked and episode.state[1] == pytest.approx(0.6)
    assert episode.state[2] != first[2]
    episode.step([0, 0])
    assert not episode.braked


@pytest.mark.parametrize(
    ("interface", "keys", "message"),
    [
        ("effort", {"rotor": {"yaws": 1}}, "'rotor' names 'yaws'.* did you mean 'yaw'"),
        ("position", {"gravity_compensation": True}, "is for effort commands"),
        ("effort", {"mass_error": 1}, "mass_error"),
    ],
)
def test_a_key_that_cannot_apply_is_refused(interface, keys, message):
    with pytest.raises(LookaheadError, match=message):
        make_simulator(turntable(interface, **keys))
