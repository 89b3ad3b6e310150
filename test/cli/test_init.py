"""`lookahead init`, and the simulated robot that its task file describes."""

import json
from pathlib import Path

import pytest
import yaml
from builders import urdf
from processes import assert_one_line_error, lookahead
from typer.testing import CliRunner

from lookahead_planner.cli.main import app
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.supervision.checkup.efforts import halt_seconds
from lookahead_planner.tasks.file import load_task

LIMIT = 'lower="-2" upper="2" effort="20" velocity="1"'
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
    """In this process, as starting one takes far longer than the command."""
    Path("r.urdf").write_bytes(text if isinstance(text, bytes) else text.encode())
    result = CliRunner().invoke(app, ["init", "r.urdf", *flags], catch_exceptions=False)
    Path("elsewhere").mkdir(exist_ok=True)
    Path("elsewhere/t.yaml").write_text(result.stdout)
    return load_task("elsewhere/t.yaml")


def joint(name, parent, kind="revolute", limit=LIMIT, more=""):
    """Its link is named after it."""
    links = f'<parent link="{parent}_link"/><child link="{name}_link"/>'
    body = f'<joint name="{name}" type="{kind}">{links}<limit {limit}/>{more}</joint>'
    return f'<link name="{name}_link"/>{body}'


def control(**joints):
    """Each joint has the names of its command interfaces, or else XML."""
    entries = []
    for name, offered in joints.items():
        parts = [f'<command_interface name="{kind}"/>' for kind in offered.split()]
        entries += [f'<joint name="{name}">{offered if "<" in offered else "".join(parts)}</joint>']
    return f'<ros2_control name="c" type="system">{"".join(entries)}</ros2_control>'


def positions(low, high):
    limits = f'<param name="min">{low}</param><param name="max">{high}</param>'
    return f'<command_interface name="position">{limits}</command_interface>'


def robot(*parts):
    return f'<robot name="r"><link name="base_link"/>{"".join(parts)}</robot>'


ARM = joint("a", "base") + joint("b", "a")
WHEEL = joint("a", "base", "continuous")
POLE = joint("pole", "a", "continuous", "")


@pytest.mark.parametrize(
    ("flags", "lift"),
    [
        (["--interface", "effort"], (-40, 40)),
        (["--interface", "Velocity"], (-1.6, 1.6)),
        ([], (0.2, 1.2)),
    ],
)
def test_the_task_has_the_urdfs_joints_and_limits(flags, lift):
    task = init(urdf(), *flags)
    assert list(task.commanded) == ["yaw", "lift"] and task.commanded["lift"] == lift
    joint = task.joints["lift"]
    speed = 1.6 if task.interface == "effort" else 3
    assert (joint.position, joint.velocity, joint.goal) == ((0.2, 1.2), (-speed, speed), None)
    assert joint.start.goal == joint.start.position == (0.4, 1.0)
    assert Path(task.simulation.urdf) == Path("r.urdf").resolve()


def test_an_arm_under_efforts_is_no_faster_than_its_motors_can_halt():
    strong, weak = (
        init(urdf().replace('effort="40"', f'effort="{yaw}"', 1), "--interface", "effort")
        for yaw in (40, 0.5)
    )
    assert strong.rate >= 100 and strong.joints["yaw"].velocity == (-1.6, 1.6)
    for task in (strong, weak):
        yaw = task.joints["yaw"]
        assert yaw.acceleration == pytest.approx(5 * yaw.velocity[1]) and yaw.tolerance == 0.005
        assert 0.2 < halt_seconds(task, Mechanism.of_urdf(task)) <= 0.3
    assert 0.8 < weak.joints["yaw"].velocity[1] < 1.6


def test_a_drive_that_is_known_to_cancel_gravity_is_said_to():
    hardware = "<hardware><plugin>franka_hardware/FrankaHardwareInterface</plugin></hardware>"
    block = control(yaw="effort", lift="effort")
    task = init(urdf(block.replace("<joint", f"{hardware}<joint", 1)))
    assert task.gravity_compensation and task.simulation.gravity_compensation
    assert init(urdf(block)).gravity_compensation is None


@pytest.mark.parametrize(("height", "start"), [(0.3, (3.04, 3.24)), (-0.3, (-1.88, 1.88))])
def test_what_has_to_be_swung_up_starts_where_it_hangs(height, start):
    bob = f'<inertial><origin xyz="0 0 {height}"/><mass value="1"/></inertial>'
    pole = POLE.replace('_link"/>', f'_link">{bob}</link>', 1)
    task = init(robot(joint("a", "base", "prismatic", more='<axis xyz="0 1 0"/>'), pole))
    assert task.joints["pole"].start.position == start


@pytest.mark.parametrize(
    ("centre", "goal"), [("0 0 3", (0, 0)), ("0 3 0", (1.5708, 1.5708)), ("0 0 1", (-1.88, 1.88))]
)
def test_a_pendulum_is_given_only_goals_that_it_can_hold(centre, goal):
    bob = f'<inertial><origin xyz="{centre}"/><mass value="1"/></inertial>'
    hinge = init(robot(WHEEL.replace('_link"/>', f'_link">{bob}</link>', 1))).joints["a"]
    assert hinge.start.goal == goal and hinge.goal is None


@pytest.mark.parametrize(("centre", "wheel"), [(0, True), (0.2, False)])
def test_a_reaction_wheel_may_spin_and_stop_at_any_angle(centre, wheel):
    inertia = '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>'
    mass = f'<inertial><origin xyz="0 0 {centre}"/><mass value="1"/>{inertia}</inertial>'
    disc = joint("disc", "a", "continuous", more='<origin xyz="0 0 0.3"/>')
    disc = disc.replace('_link"/>', f'_link">{mass}</link>', 1)
    cost = init(robot(joint("a", "base", "continuous", ""), disc)).joints["disc"].cost
    assert (cost.position, cost.velocity) == ((0, 0.001) if wheel else (1, 0.1))


@pytest.mark.parametrize(("travel", "speed"), [(0.1, 0.2), (0.5, 0.4), (3, 0.7639)])
def test_a_slide_under_efforts_has_the_speed_to_sag_at_first(travel, speed):
    slide = joint("b", "a", "prismatic", f'lower="0" upper="{travel}" effort="50" velocity="2"')
    task = init(robot(joint("a", "base"), slide), "--interface", "effort")
    assert task.joints["b"].velocity == (-speed, speed)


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


@pytest.mark.parametrize(
    ("parts", "interface"),
    [
        ([ARM], "position"),
        ([ARM.replace('effort="20"', 'effort="0"')], "position"),
        ([WHEEL, joint("b", "a")], "position"),
        ([ARM, control(a="velocity effort position", b="velocity effort position")], "position"),
        ([ARM, control(a="effort velocity", b="effort velocity position")], "velocity"),
        ([ARM, control(a="effort", b="effort")], "effort"),
        ([WHEEL], "effort"),
        ([joint("a", "base", "prismatic"), POLE], "effort"),
        ([joint("a", "base"), POLE, control(a="position velocity effort", pole="")], "effort"),
    ],
)
def test_an_arm_gets_a_trajectory_controller_and_what_swings_gets_efforts(parts, interface):
    task = init(robot(*parts))
    assert task.interface == interface
    assert task.controller == ("trajectory" if interface == "position" else "forward")


def placed(name, parent, xyz, kind="fixed", shape=""):
    text = joint(name, parent, kind, more=f'<origin xyz="{xyz}"/><axis xyz="0 1 0"/>')
    shape = shape and f"<collision><geometry>{shape}</geometry></collision>"
    return text.replace('_link"/>', f'_link">{shape}</link>', 1)


def upright(height, mount="0 0 0", shape='<sphere radius="0.05"/>'):
    """The elbow is at this height above the shoulder."""
    return (
        placed("mount", "base", mount, shape=shape)
        + placed("a", "mount", "0 0 0.1", "revolute", shape)
        + placed("b", "a", f"0 0 {height}", "revolute", shape)
    )


@pytest.mark.parametrize(
    ("parts", "top"),
    [
        (upright(0.5), 0),
        (upright(0.5, mount="1 2 0.8"), 0.8),
        (upright(0.5, shape='<sphere radius="0.12"/>'), -0.031),
        (upright(-0.5), None),
    ],
)
def test_an_arm_gets_a_floor_under_its_base_that_it_can_clear_unless_it_hangs(parts, top):
    task = init(robot(parts))
    floor = task.obstacles.get("floor")
    assert task.spatial and (floor and floor.position[2] + floor.box[2] / 2) == pytest.approx(top)
    assert not floor or min(floor.box[:2]) > 1.3


@pytest.mark.parametrize(
    ("parts", "tool"),
    [
        ([], "b"),
        ([joint("c", "b", "fixed"), joint("jaw", "c"), joint("tcp", "jaw", "fixed")], "c"),
        ([joint("tool0", "b", "fixed"), joint("camera", "b", "fixed")], "tool0"),
        (
            [joint("ee", "b", "fixed"), joint("sleeve", "b", "fixed"), joint("tool", "a", "fixed")],
            "ee",
        ),
    ],
)
def test_the_tool_is_the_best_named_link_at_the_end_of_the_arm(parts, tool):
    assert init(robot(ARM, *parts)).tool.link == f"{tool}_link"


@pytest.mark.parametrize(
    "parts",
    [
        [WHEEL],
        [WHEEL, POLE],
        [joint("a", "base", "prismatic"), POLE],
        [WHEEL, joint("b", "a", "continuous")],
    ],
)
def test_what_swings_knows_nothing_of_space(parts):
    assert not init(robot(*parts)).spatial


def test_missing_meshes_and_an_unreadable_shape_are_warned_of(caplog):
    task = init(robot(upright(0.5, shape='<mesh filename="package://n/a"/>')))
    assert task.obstacles and not task.ranges_free and "'mount_link' and 2 more" in caplog.text
    assert not init(robot(upright(0.5, shape="<cone/>"))).spatial
    assert "keeps clear of nothing" in caplog.text


def test_the_controller_can_be_chosen_and_a_trajectory_means_positions():
    assert init(robot(ARM), "--controller", "Forward").controller == "forward"
    assert init(robot(WHEEL), "--controller", "trajectory").interface == "position"


@pytest.mark.parametrize(
    ("kind", "limit", "speed"),
    [
        ("revolute", LIMIT, 0.8),
        ("revolute", 'lower="-2" upper="2" velocity="6"', 1.6),
        ("prismatic", 'lower="0" upper="0.62832" velocity="4.8"', 0.16),
    ],
)
def test_speeds_are_moderate_and_a_halt_takes_a_fifth_of_a_second(kind, limit, speed):
    text = robot(joint("a", "base", kind, limit))
    placed, sped = (init(text, "--interface", it).joints["a"] for it in ("position", "velocity"))
    assert (placed.command_rate, sped.command) == (speed, (-speed, speed))
    assert placed.acceleration == sped.acceleration == pytest.approx(5 * speed)
    assert placed.velocity == sped.velocity and placed.velocity[1] >= 1.25 * speed


def test_simulated_starts_take_in_where_mock_hardware_starts():
    folded = joint("b", "a", limit=LIMIT.replace('upper="2"', 'upper="0.1"'))
    value = '<state_interface name="position"><param name="initial_value">-1.9</param>'
    block = control(a=f"{positions(-2, 2)}{value}</state_interface>", b="position")
    joints = init(robot(joint("a", "base"), folded, block)).joints
    assert (joints["a"].start.position, joints["b"].start.position) == ((-1.9, 1.2), (-1.58, 0))


@pytest.mark.parametrize(("most", "wraps"), [(1, False), (6.2832, True)])
def test_a_continuous_joint_takes_positions_and_wraps_if_it_may_go_round(most, wraps):
    taken = init(robot(WHEEL, control(a=positions(-most, most)))).joints["a"]
    assert taken.continuous == wraps and taken.position == (None if wraps else (-1, 1))
    assert taken.command == ((-3.1416, 3.1416) if wraps else (-1, 1))


@pytest.mark.parametrize(
    "hand",
    [
        [joint("Jaw", "b")],
        [joint("Jaw", "b"), control(a="velocity", b="velocity", Jaw="position")],
        [joint("Jaw", "b"), control(a="position", b="position")],
        [joint("drive", "b"), joint("other", "b", more='<mimic joint="drive"/>')],
        [
            joint("drive", "b") + joint("other", "b"),
            control(a="position", b="position", drive="position"),
            control(other='<param name="mimic">drive</param><command_interface name="position"/>'),
        ],
    ],
)
def test_a_gripper_is_left_out_and_a_comment_says_so(hand):
    task = init(robot(ARM, *hand))
    assert list(task.joints) == list(task.commanded) == ["a", "b"]
    assert "is left out: it is a gripper's" in Path("elsewhere/t.yaml").read_text()


def test_a_hand_keeps_its_fingers_and_a_joint_that_carries_others_is_no_gripper():
    assert list(init(robot(joint("finger", "base"))).joints) == ["finger"]
    linkage = joint("rod", "base", more='<mimic joint="a"/>')
    assert list(init(robot(ARM, linkage)).joints) == ["a", "b"]


def test_a_joint_that_takes_only_other_commands_is_not_passive():
    task = init(robot(ARM, control(a="velocity", b="position")), "--interface", "velocity")
    assert list(task.joints) == ["a"]


def test_joints_go_from_the_base_outwards():
    parts = joint("wrist", "mount"), joint("mount", "b", "fixed"), joint("b", "a")
    assert list(init(robot(*parts, joint("a", "base"))).joints) == ["a", "b", "wrist"]


def test_every_block_of_a_joint_counts():
    text = robot(WHEEL, control(a="velocity"), control(a="effort"))
    assert init(text).interface == "velocity"
    assert init(text, "--interface", "effort").commanded == {"a": (-20, 20)}


SPOILED = robot(WHEEL, control(a=positions("${-pi}", 3)), control(a="velocity"))


def test_a_bad_limit_of_an_unused_interface_does_no_harm():
    assert init(SPOILED).commanded == {"a": (-0.8, 0.8)}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SPOILED, "--interface position", "not a number; choose --interface velocity$"),
        (
            robot(ARM, control(a="position", b="position")),
            "--interface effort",
            "offers no effort commands for the arm; choose --interface position$",
        ),
        (
            robot(ARM.replace('effort="20"', 'effort="0"')),
            "--interface effort",
            "known limits; choose --interface velocity or --interface position$",
        ),
        (robot(joint("a", "base", limit="")), "", "known limits; mend its limits in the URDF$"),
        (robot(ARM, control(a="", b="")), "", "add a <command_interface>"),
        (robot(ARM), "--interface velocity --controller trajectory", "--controller forward$"),
    ],
)
def test_a_refusal_advises_only_what_works(text, flags, message):
    with pytest.raises(LookaheadError, match=message):
        init(text, *flags.split())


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
        ('lower="0.2"', 'lower="2"', "'lift' has reversed limits"),
        ("revolute", "floating", "type 'floating'"),
        ("revolute", "fixed", "no joint that moves"),
        ('"lift"', '"yaw"', "name of its own"),
    ],
)
def test_a_bad_urdf_gives_one_line(old, new, message):
    Path("r.urdf").write_text(urdf().replace(old, new))
    assert_one_line_error(lookahead("init", "r.urdf"), message)
