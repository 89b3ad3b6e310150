"""`lookahead init`, and the simulated robot that its task file describes."""

import json
from pathlib import Path

import pytest
import yaml
from builders import urdf
from processes import assert_one_line_error, lookahead

from lookahead_planner.tasks.file import load_task

CONTROL = """<ros2_control name="c" type="system">
  <joint name="yaw"><command_interface name="position"/>
    <command_interface name="velocity"><param name="min">-1</param><param name="max">1.5</param>
    </command_interface></joint>
  <joint name="lift"><state_interface name="position"/></joint>
</ros2_control>"""

STAGE = """<robot name="stage"><link name="base"/>
  <link name="slide"><inertial><mass value="0.4"/>
    <inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="y" type="prismatic"><parent link="base"/><child link="slide"/><axis xyz="0 1 0"/>
    <limit lower="1.200" upper="1.204" effort="20" velocity="0.004"/></joint>
</robot>"""


def init(text, *flags):
    Path("r.urdf").write_bytes(text if isinstance(text, bytes) else text.encode())
    result = lookahead("init", "r.urdf", *flags)
    Path("elsewhere").mkdir(exist_ok=True)
    Path("elsewhere/t.yaml").write_text(result.stdout)
    return result if result.returncode else load_task("elsewhere/t.yaml")


@pytest.mark.parametrize(
    ("flags", "lift"),
    [
        ([], (-40, 40)),
        (["--interface", "Velocity"], (-3, 3)),
        (["--interface", "position"], (0.2, 1.2)),
    ],
)
def test_the_task_has_the_urdfs_joints_and_limits(flags, lift):
    task = init(urdf(), *flags)
    assert list(task.commanded) == ["yaw", "lift"] and task.commanded["lift"] == lift
    joint = task.joints["lift"]
    assert (joint.position, joint.velocity, joint.goal) == ((0.2, 1.2), (-3, 3), None)
    assert joint.start.goal == joint.start.position == (0.4, 1.0)
    assert Path(task.simulation.urdf) == Path("r.urdf").resolve()


def test_weights_grow_as_a_range_shrinks_under_two_radians():
    joints = init(urdf(), "--interface", "position").joints
    wide, short = (dict(joints[name].cost) for name in ("yaw", "lift"))
    assert (wide["position"], wide["velocity"]) == (1, 0.1)
    assert short == pytest.approx({term: 4 * weight for term, weight in wide.items()})


@pytest.mark.parametrize("interface", ["velocity", "position", "effort"])
def test_a_stage_with_four_millimetres_of_travel_reaches_its_goals(interface):
    pytest.importorskip("pybullet")
    joint = init(STAGE, "--interface", interface).joints["y"]
    assert joint.start.goal == (1.2008, 1.2032) and joint.tolerance == 1e-4
    assert lookahead("train", "elsewhere/t.yaml", "--out", "m").returncode == 0
    result = lookahead("eval", "elsewhere/t.yaml", "--model", "m", "--seeds", "0:10", "--json")
    assert json.loads(result.stdout)["success"] == [True] * 10


def test_a_ros2_control_block_chooses_the_interface_and_the_passive_joints():
    task = init(urdf(CONTROL))
    assert task.interface == "velocity" and task.commanded == {"yaw": (-1, 1.5)}
    assert list(task.joints) == ["yaw", "lift"]


def test_a_continuous_joint_wraps_and_a_mimic_is_left_out():
    text = urdf().replace('"yaw" type="revolute"', '"yaw" type="continuous"')
    task = init(text.replace('<axis xyz="0 1 0"/>', '<mimic joint="yaw"/>'))
    assert list(task.joints) == ["yaw"] and task.joints["yaw"].continuous


@pytest.mark.parametrize("name", ["1", "on", "null", "a: b #c", "1e3", "élan", "x&#10;rate: 9"])
def test_a_joints_name_stays_text(name):
    meant = name.replace("&#10;", "\n")
    assert list(init(urdf().replace('"yaw"', f'"{name}"')).joints) == [meant, "lift"]
    assert next(iter(yaml.safe_load(Path("elsewhere/t.yaml").read_text())["joints"])) == meant


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_urdf_as_windows_saves_it_gives_the_same_task(encoding):
    assert init(urdf().replace("\n", "\r\n").encode(encoding)) == init(urdf())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not XML"),
        ("robot", "sdf", "not a URDF"),
        ('effort="40"', 'effort="${e}"', "xacro"),
        ('effort="40"', 'effort="4,5"', 'effort="4,5", which is not a number'),
        ('effort="40"', 'effort="0"', "takes effort commands inside known limits"),
        ('lower="0.2"', 'lower="2"', "'lift' has reversed limits"),
        ("revolute", "floating", "type 'floating'"),
        ("revolute", "fixed", "no joint that moves"),
        ('"lift"', '"yaw"', "name of its own"),
    ],
)
def test_a_bad_urdf_gives_one_line(old, new, message):
    assert_one_line_error(init(urdf().replace(old, new)), message)
