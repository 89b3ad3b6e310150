"""What `lookahead check` makes of a robot that it has seen."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import turntable, two_link_network

from lookahead_planner.model import Verdict
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.supervision.checkup.robot import check_robot
from lookahead_planner.supervision.checkup.sighting import Heard, Sighting
from lookahead_planner.supervision.choice import Candidate
from lookahead_planner.supervision.controller import Listener
from lookahead_planner.tasks.file import load_task

NOW = 1.7e9
JOINT = {"command": [-2, 2], "position": [-2, 2], "command_rate": 1.6, "acceleration": 8}
URDF = b"""<robot><joint name="a" type="revolute"><limit lower="-2" upper="2" velocity="3"/></joint>
  <ros2_control><hardware><plugin>mock</plugin></hardware></ros2_control></robot>"""
ARM = Candidate(Listener("/arm", True, ("a",), ("position",)), "/arm/commands", "forward")
TRAJECTORY = replace(ARM, kind="trajectory")


def task(controller="forward", **joint):
    keys = {"rate": 20, "interface": "position", "controller": controller}
    return load_task(keys | {"joints": {"a": JOINT | joint}})


def states(hertz=100, stamp=lambda time: time, **fields):
    heard = Heard(0, 0, None, ["finger", "a"], [0, 1], [0, 0])._replace(**fields)
    times = NOW + np.arange(2 * hertz) / hertz
    return [heard._replace(arrival=time, stamp=stamp(time)) for time in times]


def simulated(speed):
    times = [1 + speed * (heard.arrival - NOW) for heard in states(10)]
    return [it._replace(stamp=t, clock=t) for it, t in zip(states(10), times, strict=True)]


def seen(**fields):
    usual = {"states": states(), "candidates": [ARM], "description": URDF}
    words = {"no_states": "no states", "no_controller": "none", "commands_topic": "/commands"}
    return Sighting(**usual | words | fields)


def faults(task, sighting, model=None):
    found = check_robot(task, sighting, model).items()
    return {
        name: f"{it.status.value}: {it.message}"
        for name, it in found
        if it.status in ("warning", "failed")
    }


@pytest.mark.parametrize(
    "sighting",
    [
        seen(),
        seen(description=b""),
        seen(states=states(velocities=[])),
        seen(states=states(velocities=[0, math.nan])),
        seen(states=simulated(0.1), simulated_time=True),
        seen(candidates=[replace(ARM, active=None)], commands_topic=ARM.topic, remapped=True),
    ],
)
def test_a_robot_that_fits_has_no_fault(sighting):
    assert faults(task(), sighting) == {}


@pytest.mark.parametrize(
    ("sighting", "name", "status", "words"),
    [
        (seen(states=[]), "states", "failed", "no states"),
        (seen(states=states(positions=[0, math.nan])), "states", "failed", "not finite"),
        (seen(states=states(10)), "rate", "failed", "come at 10 Hz"),
        (seen(states=simulated(0.1)), "rate", "failed", "use_sim_time:=true"),
        (seen(states=states()[:50] + states()[65:]), "rate", "warning", "gap of 0.160 s"),
        (seen(states=states(stamp=lambda t: 0)), "stamps", "warning", "no stamps"),
        (seen(states=states(stamp=lambda t: 5)), "stamps", "failed", "do not advance"),
        (seen(states=states(stamp=lambda t: t // 0.025 / 40)), "stamps", "warning", "repeat"),
        (seen(states=states(stamp=lambda t: t - 7)), "stamps", "warning", "7 s behind"),
        (seen(simulated_time=True), "stamps", "failed", "no time comes on /clock"),
        (seen(candidates=[]), "controller", "failed", "none"),
        (seen(candidates=[TRAJECTORY]), "controller", "failed", "`controller: trajectory`"),
        (
            seen(candidates=[replace(ARM, active=False)], commands_topic=ARM.topic, remapped=True),
            "controller",
            "failed",
            "--activate arm",
        ),
        (
            seen(candidates=[ARM, Candidate(Listener("/mute"), "/commands", "forward")]),
            "controller",
            "warning",
            "small moves",
        ),
        (seen(states=states(names=["b", "a1"])), "joints", "failed", "did you mean 'a1'"),
        (seen(description=URDF.replace(b'"a"', b'"b"')), "joints", "failed", "the URDF lacks"),
        (seen(states=states(positions=[0, 2.5])), "pose", "failed", "`recover`"),
        (seen(description=URDF.replace(b'"2"', b'"1.5"')), "limits", "failed", "[-2, 1.5]"),
        (seen(description=URDF.replace(b'"3"', b'"1"')), "limits", "failed", "`command_rate`"),
        (seen(description=b"<robot"), "limits", "warning", "not XML"),
    ],
)
def test_each_fault_of_a_robot_is_named(sighting, name, status, words):
    found = faults(task(), sighting)[name]
    assert found.startswith(status) and words in found


def test_stamps_of_another_clock_fail_for_a_trajectory_controller():
    sighting = seen(states=states(stamp=lambda time: time + 7), candidates=[TRAJECTORY])
    (found,) = faults(task("trajectory"), sighting).values()
    assert found.startswith("failed: the stamps are 7 s ahead of")


def test_a_slow_halt_and_an_abrupt_one_are_warned_of():
    assert "takes 1.00 s to halt" in faults(task(acceleration=2), seen())["halt"]
    assert "halt at once" in faults(task(acceleration=None), seen())["halt"]


@pytest.mark.parametrize(
    ("lift", "keys", "driver", "name", "words"),
    [
        ({}, {}, "mock", "gravity", "ok: its motors can hold the arm up; exploring will find out"),
        ({}, {}, "mock", "halt", "ok: a halt from top speed takes 0.22 s"),
        ({"acceleration": 3}, {}, "mock", "halt", "warning: a halt from top speed takes 1.11 s"),
        (
            {"command": [-3, 3]},
            {},
            "mock",
            "gravity",
            "warning: joint 'lift' needs an effort of -3",
        ),
        ({"command_rate": 10}, {}, "mock", "gravity", "warning: `command_rate` is too low"),
        ({"command_rate": 10}, {"gravity_compensation": False}, "mock", "gravity", "ok"),
        ({}, {}, "franka_hardware/Arm", "gravity", "warning: this robot's drive cancels gravity"),
        ({}, {"gravity_compensation": False}, "franka_hardware/Arm", "gravity", "failed"),
    ],
)
def test_an_arm_under_efforts_has_to_be_held_up_and_halted(lift, keys, driver, name, words):
    arm = turntable("effort", lift).model_copy(update=keys)
    heard = states(names=list(arm.joints), positions=[0, 0.5])
    sighting = seen(states=heard, description=URDF.replace(b"mock", driver.encode()))
    status, message = check_robot(arm, sighting, None)[name]
    assert f"{status.value}: {message}".startswith(words)


def test_long_steps_fail_for_the_driver_that_ignores_them():
    fast, strict = task(command_rate=5), URDF.replace(b"mock", b"ur_robot_driver/Hardware")
    assert faults(fast, seen())["steps"].startswith("warning: joint 'a' gets steps of up to 0.05")
    assert faults(fast, seen(description=strict))["steps"].startswith("failed")
    assert "steps" not in faults(fast, seen(states=states(500), description=strict))


@pytest.mark.parametrize(
    ("changes", "message", "name", "words"),
    [
        ({}, {}, "model", ""),
        ({"verdict": Verdict(30, 3, 3)}, {}, "model", "from 3 of 30 starts"),
        ({}, {"positions": [0, 2]}, "model", "'elbow' is at 2, and the model saw it from -1 to 1"),
        ({}, {"velocities": []}, "states", "learned from measured ones"),
    ],
)
def test_a_model_has_to_have_passed_and_to_know_the_pose(changes, message, name, words):
    arm = two_link_network()
    known = {"seen": np.float32([[-1] * 4, [1] * 4]), "verdict": Verdict(30, 30, 30)}
    save_model(replace(load_model(arm.model, arm), **known | changes), Path("m"))
    sighting = seen(states=states(names=list(arm.joints), **message))
    finding = check_robot(arm, sighting, Path("m"))[name]
    assert finding.status == ("failed" if words else "ok") and words in finding.message


def test_another_robots_model_fails():
    assert "was made for" in faults(task(), seen(), load_task("two_link").model)["model"]


BALL = '<collision><origin xyz="1 0 0"/><geometry><sphere radius="0.1"/></geometry></collision>'
MESH = '<collision><geometry><mesh filename="package://n/a"/></geometry></collision>'
IN_THE_WAY = {"obstacles": {"post": {"sphere": 0.1, "position": [0.54, 0.84, 0.15]}}}


@pytest.mark.parametrize(
    ("shapes", "keys", "name", "words"),
    [
        (BALL, {"obstacles": {"post": {"sphere": 0.1, "position": [1, 0, 0]}}}, "", ""),
        (BALL, IN_THE_WAY, "clearance", "warning: 'arm' is 50 mm inside 'post'"),
        (MESH, {}, "shape", "warning: the meshes of the link 'arm' are missing"),
        (MESH, {"ranges_free": True}, "", ""),
        ("", {}, "shape", "warning: the URDF gives no moving link a shape"),
        (BALL, {"tool": {"link": "hand"}}, "shape", "has no link 'hand'"),
    ],
)
def test_an_arms_shape_has_to_be_known_and_its_pose_clear(shapes, keys, name, words):
    Path("r.urdf").write_text(
        f'<robot><link name="base"/><link name="arm">{shapes}</link><joint name="a" '
        'type="continuous"><parent link="base"/><child link="arm"/><axis xyz="0 0 1"/>'
        "</joint></robot>"
    )
    keys = task().model_dump(exclude_unset=True) | keys | {"urdf": "r.urdf"}
    found = faults(load_task(keys), seen())
    assert list(found) == [name] * bool(name) and words in found.get(name, "")
