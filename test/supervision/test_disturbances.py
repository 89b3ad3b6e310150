"""Load, sag and friction are no faults. The estimate that cancels them hides none."""

from pathlib import Path

import numpy as np
import pytest
from builders import two_link_network
from machines import arm
from rig import Mode, Rig

from lookahead_planner import Planner
from lookahead_planner.faults import Kind


def task_for(interface):
    if interface != "effort":
        return arm(interface, ["shoulder", "elbow"])
    pytest.importorskip("pybullet")
    return two_link_network()


@pytest.mark.parametrize(
    ("interface", "offset"), [("position", -0.05), ("velocity", 0.3), ("effort", [-1.5, 0.3])]
)
def test_a_steady_offset_is_cancelled_and_is_no_fault(interface, offset):
    rig = Rig(task_for(interface), [0.3, 0.3])
    rig.machine.offset = np.array(offset)
    rig.drive([1.2, -0.5], 6)
    assert rig.mode == Mode.DRIVING
    assert rig.machine.position == pytest.approx([1.2, -0.5], abs=0.005)


def test_dry_friction_that_the_model_never_met_is_no_fault():
    task = task_for("effort")
    text = Path(task.simulation.urdf).read_text()
    for damping, friction in (("0.05", 1.0), ("0.02", 0.3)):
        text = text.replace(f'damping="{damping}"', f'damping="{damping}" friction="{friction}"')
    assert text.count("friction=") == 2
    Path("rough.urdf").write_text(text)
    scene = task.simulation.model_copy(update={"urdf": "rough.urdf"})
    task = task.model_copy(update={"simulation": scene})
    planner = Planner.load(task)
    for start, goal in [([0.74, 0.6], [0.75, -0.44]), ([-1.45, 0.87], [0.1, -0.76])]:
        rig = Rig(task, start, planner)
        rig.drive(goal, 6)
        assert rig.mode == Mode.DRIVING
        assert rig.machine.position == pytest.approx(goal, abs=0.005)


@pytest.mark.parametrize(("distance", "seconds"), [(0.03, 4), (0.1, 1.5), (1.5, 1)])
@pytest.mark.parametrize("fault", ["blocked", "reversed"])
@pytest.mark.parametrize("interface", ["effort", "velocity", "position"])
def test_a_blocked_or_reversed_joint_is_still_stopped(interface, fault, distance, seconds):
    rig = Rig(task_for(interface), [0.3, 0.3])
    rig.drive(seconds=1)
    rig.machine.motor, rig.machine.blocked = -1, fault == "blocked"
    rig.aim([0.3 + distance, 0.3])
    rig.until(lambda: rig.mode == Mode.STOPPED, seconds)
    assert rig.kind in (Kind.MODEL, Kind.BLOCKED if fault == "blocked" else Kind.LIMIT)


@pytest.mark.parametrize("interface", ["effort", "velocity", "position"])
def test_a_joint_that_is_blocked_on_a_slow_round_trip_is_stopped(interface):
    rig = Rig(task_for(interface), [0.3, 0.3])
    rig.drive(seconds=1)
    rig.machine.blocked = True
    rig.follow([0, 5, 10], [[0.3, 0.3], [0.8, 0.3], [0.3, 0.3]])
    rig.until(lambda: rig.mode == Mode.STOPPED, 2.5)
