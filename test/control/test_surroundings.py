import numpy as np
import pytest
from servo_arm import RATE, arm_task

from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.kinematics.body import body_for


def seen(positions):
    """The velocity that it gives a ball after each step. None is a step with no news."""
    task = arm_task()
    around, velocities = Surroundings(task, body_for(task)), []
    for position in positions:
        if position is not None:
            around.set({"ball": {"sphere": 0.05, "position": position}})
        velocities.append(around.velocities.get("ball", np.zeros(3)))
        around.advance()
    return np.array(velocities)


@pytest.mark.parametrize("every", [1, 2, 10])
def test_a_velocity_is_found_at_any_rate_through_noise(every):
    rng = np.random.default_rng(every)
    velocity = rng.uniform(-0.5, 0.5, 3)
    path = np.outer(np.arange(RATE) / RATE, velocity) + rng.normal(0, 0.001, (RATE, 3))
    found = seen([None if step % every else position for step, position in enumerate(path)])
    assert np.abs(found[RATE // 2 :] - velocity).max() < 0.02


def test_neither_noise_nor_a_jump_is_a_velocity():
    path = np.random.default_rng(0).normal(0, 0.002, (RATE, 3))
    path[RATE // 2 :] += 0.1
    assert not seen(path).any()
    assert not seen([[0, 0, 0], None, [0.1, 0, 0], None, None]).any()


def test_an_obstacle_that_is_no_longer_updated_comes_to_rest():
    found = seen([*np.outer(np.arange(10) / RATE, [0.5, 0, 0]), *[None] * 10])
    assert found[10] == pytest.approx([0.5, 0, 0])
    assert not found[-5:].any()
