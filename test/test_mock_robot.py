import sys

import numpy as np
import pytest
from builders import turntable, urdf

from lookahead_planner import LookaheadError
from lookahead_planner.simulators import make_simulator


def after(task, *commands):
    robot = make_simulator(task, "mock")
    robot.reset(0, np.array([0, 0.5, 0, 0]))
    return np.array([robot.step(np.array(command))[0] for command in commands])


def test_a_position_is_reached_in_one_cycle_whatever_the_limits(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet", None)
    path = after(turntable("position"), [5, 0.4], [5, 0.4])
    assert path == pytest.approx(np.array([[5, 0.4, 100, -2], [5, 0.4, 0, 0]]))


def test_a_velocity_is_taken_up_at_once_after_the_delay():
    path = after(turntable("velocity", delay=0.05), *[[1, 0]] * 3)
    assert path[:, [0, 2]] == pytest.approx(np.array([[0, 0], [0.05, 1], [0.1, 1]]))


def test_it_starts_at_the_initial_values_or_else_inside_the_limits():
    control = """<ros2_control><joint name="yaw"><state_interface name="position">
      <param name="initial_value">-1.57</param></state_interface></joint></ros2_control>"""
    robot = make_simulator(turntable("position", text=urdf(control)), "mock")
    robot.reset(0)
    robot.step(np.ones(2))
    assert robot.reset(1) == pytest.approx([-1.57, 0.7, 0, 0])


def test_efforts_are_refused():
    with pytest.raises(LookaheadError, match="no masses"):
        make_simulator(turntable("effort"), "mock")
