import numpy as np
import pytest
from servo_arm import ACCELERATION, JERK, JOINTS, LEFT, RATE, SPEED, WALL, ServoArm, arm_task

from lookahead_planner.control.braking import Brake
from lookahead_planner.control.guard import Guard
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.kinematics.body import body_for


def guarded(interface):
    task = arm_task(interface)
    around = Surroundings(task, body_for(task))
    around.set({"wall": WALL})
    return task, around, Guard(task, around.checker)


@pytest.mark.parametrize("interface", ["position", "velocity"])
def test_commands_that_make_for_a_wall_stop_short_of_it_inside_their_limits(interface):
    task, around, guard = guarded(interface)
    for seed in range(5):
        rng, robot, braked = np.random.default_rng(seed), ServoArm(task, LEFT), 0
        wanted = np.append(-rng.uniform(0.5, 0.9), rng.uniform(-0.1, 0.1, JOINTS - 1)) * SPEED
        guard.restart(robot.state)
        sent = [task.idle_command(robot.state)] * 3
        for _ in range(2 * RATE):
            speeds = np.diff(sent[-3:], axis=0) * RATE if interface == "position" else sent[-2:]
            before = (speeds[1] - speeds[0]) * RATE
            change = (8 * (wanted - speeds[1])).clip(-ACCELERATION, ACCELERATION) - before
            speed = speeds[1] + (before + change.clip(-JERK / RATE, JERK / RATE)) / RATE
            action = sent[-1] + speed / RATE if interface == "position" else speed
            sent.append(guard.limit(robot.state, action))
            assert (sent[-1] is not action) == guard.braking
            braked += guard.braking
            robot.step(sent[-1])
        assert braked
        assert 0 < robot.least_distance(around.checker) < 0.03
        robot.check_limits(interface)


def test_braking_keeps_to_a_straight_line_and_ends_at_rest():
    brake = Brake(arm_task())
    for seed in range(50):
        step = np.random.default_rng(seed).uniform(-SPEED, SPEED, JOINTS) / RATE
        commands = np.zeros((brake.steps, JOINTS))
        brake.after(np.outer([-2, -1, 0], step), commands)
        assert np.ptp(commands / step, axis=1).max() < 1e-9
        assert np.abs(commands[-1] - commands[-2]).max() < 1e-12
        speed = np.abs(step).max() * RATE
        assert np.abs(commands).max() <= speed * (speed / ACCELERATION + ACCELERATION / JERK) / 2


def test_an_arm_can_brake_unless_it_heads_for_the_wall_too_fast():
    guard, towards = guarded("effort")[2], -np.eye(JOINTS)[0]
    near = LEFT + 0.6 * towards
    assert guard.can_brake(near, 0.2 * towards)
    assert guard.can_brake(near, -SPEED * towards)
    assert not guard.can_brake(near, SPEED * towards)
