"""Exploring rigs that have passive joints, with URDFs that are wrong."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.swinging import REAL_RIG
from lookahead_planner import Planner, PlanningError
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.episodes import from_rest, start_episode
from lookahead_planner.learning.rigid.identify import first_fit
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from pendulum_sim.double_pendulum import tip_height


def explore(task, seconds=35, seed=0):
    episode = start_episode(make_simulator(task), from_rest(task), seed, round(seconds * task.rate))
    planner, states = Planner.explorer(task, seed), []
    while not episode.over:
        episode.step(planner.act(episode.state))
        states.append(episode.state)
    assert episode.summary()["crossed"] is None
    return np.array(states)


def changed(name, joints=None, **keys):
    own = load_task(name).model_dump(exclude_unset=True)
    own["joints"] = {joint: given | (joints or {}) for joint, given in own["joints"].items()}
    return load_task(own | keys)


@pytest.mark.parametrize("scale", [0, 20], ids=["no masses", "20 times too heavy"])
def test_it_swings_a_pendubots_tip_above_its_shoulder(scale):
    text = Path(load_task("pendubot").urdf).read_text()
    scaled = re.sub(
        '(value|ixx|iyy|izz)="(.+?)"', lambda m: f'{m[1]}="{scale * float(m[2])}"', text
    )
    Path("rig.urdf").write_text(scaled)
    assert max(map(tip_height, explore(changed("pendubot", urdf="rig.urdf")))) > 0


@settings(max_examples=3, derandomize=True, deadline=None)
@given(st.sampled_from(["acrobot", "pendubot"]), st.floats(4, 30), st.integers(0, 1000))
def test_it_keeps_every_joint_under_its_speed_limit_and_uses_some_of_it(name, most, seed):
    states = explore(changed(name, {"velocity": [-most, most]}), seed=seed)
    assert np.abs(states[:, 2:]).max() > 0.2 * most


def test_it_keeps_a_cart_on_its_rail_behind_a_long_delay():
    pytest.importorskip("pybullet")
    scene = {"urdf": load_task("cartpole").drawing, "delay": 0.1, "velocity_noise": 0.05}
    assert np.cos(explore(changed("cartpole", simulation=scene), 45)[:, 1]).max() > 0


def test_it_gives_up_on_a_motor_that_does_not_move():
    planner = Planner.explorer("furuta")
    with pytest.raises(PlanningError, match="'arm' does not follow its commands"):
        for _ in range(4000):
            planner.act([0, np.pi, 0, 0])


def test_its_bag_gives_a_passive_links_inertia_despite_friction_and_noise():
    task = changed("pendubot", simulation=REAL_RIG, training={"transitions": 2500})
    recording = explore_and_load(make_simulator(task), task, seed=2)
    fit = first_fit(Mechanism.of_urdf(task), [recording], task)
    found = fit.equations.prior.mechanism(fit.rough.coordinates)
    assert found.mass_matrix([0, 0])[1, 1] / found.parameters.gain[0] == pytest.approx(0.051, 0.15)


def test_it_does_not_swing_a_pole_up_under_an_obstacle():
    pytest.importorskip("pybullet")
    ceiling = {"box": [3, 1, 0.1], "position": [0, 0, 1.3]}
    task = changed("cartpole", urdf=load_task("cartpole").drawing, obstacles={"ceiling": ceiling})
    assert 1 + 0.6 * np.cos(explore(task, 30)[:, 1]).max() < 1.25
