from pathlib import Path

import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.tasks.file import MAX_BYTES, load_task
from lookahead_planner.tasks.space import MAX_OBSTACLES

JOINTS = {"rate": 100, "joints": {"hinge": {"command": [-1, 1]}}}
TEXT = """\
rate: 100
urdf: arm.urdf
srdf: arm.srdf
clearance: 0.02
joints:
  hinge: {command: [-1, 1]}
tool:
  link: hand
  goal: {position: [0.5, 0.0, 0.3], orientation: [2, 0, 0, 0]}
obstacles:
  table: {box: [1.2, 0.8, 0.04], position: [0.5, 0, -0.02]}
  can: {cylinder: {radius: 0.03, length: 0.12}, position: [0.4, 0.2, 0.06]}
  ball: {sphere: 0.05, position: [0.3, -0.2, 0.4]}
"""


def load(text):
    Path("robot").mkdir(exist_ok=True)
    Path("robot/task.yaml").write_text(text)
    return load_task("robot/task.yaml")


def test_a_spatial_task_is_read_with_its_files_beside_it():
    task = load(TEXT)
    assert (task.urdf, task.srdf) == ("robot/arm.urdf", "robot/arm.srdf")
    assert task.spatial and task.simulation.urdf == task.urdf
    assert task.tool.goal.orientation == (1, 0, 0, 0)
    assert task.obstacles["can"].cylinder.length == 0.12
    assert task.with_weights({"tool.position": 3}).weights == task.weights | {"tool.position": 3}
    assert load_task(task.model_dump()) == task


def test_a_simulated_urdf_serves_a_task_that_states_a_spatial_key():
    keys = JOINTS | {"simulation": {"urdf": "arm.urdf"}}
    assert not load_task(keys).spatial and not load_task(load_task(keys).model_dump()).spatial
    assert load_task(keys | {"obstacles": {}}).urdf == "arm.urdf"
    assert load_task(keys | {"urdf": "drawn.urdf"}).simulation.urdf == "arm.urdf"
    assert load_task(JOINTS | {"urdf": "a", "simulation": {"lag": 1}}).simulation.urdf == "a"
    assert load_task(JOINTS | {"urdf": "a", "simulator": "pendulum"}).simulation is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2, 0, 0, 0]", "[0, 0, 0, 0]", "line 9: tool.goal.orientation: a zero quaternion"),
        ("[2, 0, 0, 0]", "[0, 0, 1]", "line 9: tool.goal.orientation: expected a quaternion"),
        ("[0.5, 0.0, 0.3]", "0.5", "line 9: tool.goal.position: expected three numbers"),
        ("0.8,", "-0.8,", "line 11: obstacles.table.box: input should be greater than 0"),
        ("0.03", "-0.03", "line 12: obstacles.can.cylinder.radius: input should be greater"),
        ("0.4]", "nan]", "line 13: obstacles.ball.position: input should be"),
        (
            "sphere: 0.05",
            "sphere: 1, box: [1, 1, 1]",
            "line 13: obstacles.ball.sphere: .* one shape",
        ),
        ("sphere: 0.05, ", "", "line 13: obstacles.ball: an obstacle needs a shape"),
        ("  link: hand\n", "", "line 7: tool.link: this key is required"),
        ("0.02\n", "-0.02\n", "line 4: clearance: input should be greater than or equal to 0"),
        ("urdf: arm.urdf\n", "", "line 2: srdf: this needs the robot's shape"),
        ("joints:\n  hinge: {command: [-1, 1]}", "environment: A-v0", "urdf: only a task with"),
    ],
)
def test_a_bad_key_is_refused_with_its_line(old, new, message):
    with pytest.raises(LookaheadError, match=message):
        load(TEXT.replace(old, new))


def test_obstacles_are_limited_to_a_count_that_a_file_can_hold():
    line = (
        "  obstacle_{}: {{cylinder: {{radius: 0.031234, length: 0.141234}}, position: "
        "[-0.247773, -1.073506, 0.297987], orientation: [0.12345, 0.12345, -0.523376, 0.852102]}}\n"
    )
    assert len(load(TEXT + "".join(map(line.format, range(1000)))).obstacles) == 1003
    assert MAX_OBSTACLES * len(line.format(MAX_OBSTACLES)) < MAX_BYTES
    many = {str(i): {"sphere": 1, "position": [0, 0, 0]} for i in range(MAX_OBSTACLES + 1)}
    with pytest.raises(LookaheadError, match="obstacles: there may be up to 4,096 obstacles"):
        load_task(JOINTS | {"urdf": "a", "obstacles": many})
