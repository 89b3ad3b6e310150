"""An arm under efforts is stopped and held though its delay, sensors or motors are wrong."""

import numpy as np
import pytest
from rig import Mode, Rig

from lookahead_planner import Planner
from lookahead_planner.faults import Kind
from lookahead_planner.supervision.shaking import Shaking
from lookahead_planner.tasks.file import load_task

pytest.importorskip("pybullet")

START = np.array([-2.6, -0.6, 0.0, -2.0, 0.0, 1.8, 0.5])


def top_speed(rig):
    return np.abs(np.diff(rig.machine.path, axis=0)).max() * rig.machine.hertz


@pytest.mark.parametrize("later", [0.02, 0.03])
def test_an_arm_that_shakes_with_more_delay_is_stopped_and_comes_to_rest(later):
    rig = Rig(load_task("panda_effort"), START, delay=later)
    rig.drive(START + 0.1)
    rig.until(lambda: rig.kind, 2)
    assert rig.kind == Kind.MODEL and "shakes" in str(rig.supervisor.fault)
    rig.run(1.5)
    assert rig.machine.speed < 0.01 and rig.machine.strayed < 0.25


@pytest.mark.parametrize(("asked", "hertz", "shakes"), [(0, 5, True), (1, 5, False), (0, 1, False)])
def test_only_quick_swings_that_nobody_asked_for_are_shaking(asked, hertz, shakes):
    check = Shaking(load_task("panda_effort"), np.zeros(7))
    waves = 0.01 * np.sin(2 * np.pi * hertz * np.arange(700) / 100)
    faults = [check.fault(START + wave, START + asked * wave) for wave in waves]
    assert any(faults) == shakes


@pytest.mark.parametrize("factor", [-1, 0, 10])
def test_a_hold_goes_by_the_positions_once_they_belie_the_velocities(factor):
    rig = Rig(load_task("panda_effort"), START)
    rig.drive(START + 0.8, 0.4)
    rig.spoil = lambda state: state * np.repeat([1, factor], 7)
    rig.run(1.2)
    assert rig.mode == Mode.STOPPED and rig.machine.speed < 0.02 and top_speed(rig) < 2


def test_a_reversed_motor_is_caught_though_exploring_has_yet_to_learn_the_inertias():
    task = load_task("panda_effort")
    rig = Rig(task, START, Planner.explorer(task))
    rig.machine.motor = 1 - 2 * np.eye(7)[1]
    rig.enable(), rig.run(2)
    assert rig.mode == Mode.STOPPED and rig.machine.speed < 0.05 and rig.machine.strayed < 1
