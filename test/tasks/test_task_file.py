import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.tasks.file import MAX_BYTES, load_task
from lookahead_planner.tasks.grid import GridTask
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask

CLEAN = """\
rate: 20
interface: effort
joints:
  hinge:
    continuous: true
    command: [-2.0, 2.0]
    velocity: [-8.0, 8.0]
    goal: 0.0
    cost: {position: 1.0, velocity: 0.1, command: 0.001}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "task.yaml").write_bytes(text.encode(encoding))
        return load_task(tmp_path / "task.yaml")

    return from_text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("rate", "\ufeffrate"),
        ("0.001", "1e-3"),
        ("0.001", "!!float 1e-3"),
        ("effort", "Effort"),
        ("rate", "Rate"),
        ("true", "Yes"),
        ("20", "'20'"),
        ("20", "020"),
        ("2.0]", "+2.]"),
        ("rate: 20\n", "---\nrate: 20  # Hz\nplanner:\n\n"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(load, old, new):
    assert load(CLEAN.replace(old, new)).model_dump() == load(CLEAN).model_dump()


def test_utf16_from_a_windows_shell_means_the_same(load):
    assert load(CLEAN, "utf-16") == load(CLEAN)


@pytest.mark.parametrize("name", ["1", "on", "No", "1.50", "Épaule", "010"])
def test_a_joint_keeps_its_name_as_typed(load, name):
    assert list(load(CLEAN.replace("hinge", name)).joints) == [name]


def test_joints_can_share_settings_through_an_anchor(load):
    task = load(
        "rate: 5\njoints:\n a: &j {command: [-1, 1], goal: 1}\n b: {<<: *j, goal: 2}\n c:\n"
    )
    assert task.commanded == {"a": (-1, 1), "b": (-1, 1)}
    assert [joint.target for joint in task.joints.values()] == [1, 2, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("continuous", "continous", r"line 5: .*continous.*did you mean 'continuous'"),
        ("position: 1", "postion: 1", r"line 9: .*did you mean 'position'"),
        ("joints", "joint", r"line 3: .*did you mean 'joints'"),
        ("[-2.0, 2.0]", "[2, -2]", r"line 6: .*reversed"),
        ("[-2.0, 2.0]", "2", r"line 6: .*two numbers"),
        ("[-2.0, 2.0]", "[2]", r"line 6: .*two numbers"),
        ("[-2.0, 2.0]", "[-2,0, 2,0]", r"line 6: .*two numbers"),
        ("[-8.0, 8.0]", "[1, 8]", r"line 7: .*include 0"),
        ("goal: 0.0", "goal: nan", r"line 8: .*goal"),
        ("goal: 0.0", "goal: 0,5", r"line 8: .*number.*'0,5'"),
        ("goal: 0.0", "position: [0, 1]", r"line 8: .*continuous"),
        ("continuous: true", "position: [1, 2]", r"line 8: .*outside"),
        ("0.1", "-0.1", r"line 9: .*velocity.*0"),
        ("rate: 20", "rate: 0", r"line 1: rate"),
        ("rate: 20", "", "rate: this key is required"),
        ("interface: effort", "rate: 30", r"line 2: .*'rate' is given twice"),
        ("interface: effort", "RATE: 30", r"line 2: .*given twice"),
        ("effort", "position", r"line 3: .*continuous joint .* not kept within \[-2, 2\]"),
        ("effort", "torque", r"line 2: .*'effort'.*'torque'"),
        ("    command: [-2.0, 2.0]\n", "", "nothing to control"),
        ("    goal", "\tgoal", r"line 8: not valid YAML"),
        ("20", "!!python/object/apply:os.getcwd []", r"line 1: not valid YAML"),
        ("20", "!!int twenty", "twenty"),
        ("rate: 20", "rate: 20\nplanner: {horizon: 1000000}", r"line 2: planner.horizon.*2000"),
        (CLEAN, "", "rate: this key is required"),
        (CLEAN, "- a\n- b\n", "key: value"),
        (CLEAN, "\0\1", "not YAML text"),
        pytest.param(CLEAN, "[" * 5000, "not YAML text", id="deep"),
        pytest.param(CLEAN, "#" * (MAX_BYTES + 1), "too large", id="large"),
    ],
)
def test_a_fault_gives_one_line_that_names_it(load, old, new, message):
    with pytest.raises(LookaheadError, match=message) as caught:
        load(CLEAN.replace(old, new))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("swingpu", "did you mean 'swingup'"), ("~no_such_user/a.yaml", "No such file")],
)
def test_a_missing_task_is_named(name, message):
    with pytest.raises(LookaheadError, match=message):
        load_task(name)


@pytest.mark.parametrize(
    ("interface", "expected"), [("effort", [0, 1]), ("velocity", [0, 1]), ("position", [0.5, 3])]
)
def test_stop_command_follows_the_interface_inside_the_limits(interface, expected):
    joints = {"a": {"command": [-1, 1]}, "passive": {}, "b": {"command": [1, 3]}}
    task = load_task({"rate": 10, "interface": interface, "joints": joints})
    assert task.stop_command([0.5, 7, 9]).tolist() == expected


DRAWN = """\
rate: 5
grid:
  layout: |
    .H..
    ....
    XX..
  target: |
    ....
    ...X
    ...X
"""


@pytest.mark.parametrize(
    ("old", "new"), [("\n", "\r\n"), ("X", "x"), ("X", "#"), (".", ". "), ("..\n", "..  \n\n")]
)
def test_a_layout_as_people_type_it_means_the_same(load, old, new):
    grid = load(DRAWN.replace(old, new)).grid
    assert (grid.rows, grid.columns, grid.blocks) == (3, 4, 2)
    assert grid.layout == (".H..", "....", "XX..")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".H..", "....", "line 3: .*one hand"),
        (".H..", ".H.", "line 3: .*row 2 has 4 cells, but row 1 has 3"),
        (".H..", ".H.?", r"line 3: .*row 1 has '\?'"),
        ("XX..", "XXX.", "line 7: .*has 2 blocks, but the layout has 3"),
        ("layout: |", "layout:", r"line 3: .*after a \|"),
        ("grid:", "grid:\n  rows: 9", "line 3: .*the layout has 3"),
        ("grid:", "joints: {a: {command: [0, 1]}}\ngrid:", "either 'joints' or a 'grid'"),
        (DRAWN, "rate: 5\ngrid: {rows: 4, columns: 4, blocks: 11}", "room for"),
        (DRAWN, "rate: 5\ngrid: {rows: 1000}", "rows.*40"),
    ],
)
def test_a_bad_layout_is_named(load, old, new, message):
    with pytest.raises(LookaheadError, match=message):
        load(DRAWN.replace(old, new))


def multiplied(form, levels=30):
    """Anchors that each hold the one before nine times, on one line."""
    text = "&a0 {goal: 1}"
    for level in range(levels):
        text = f"&a{level + 1} " + form.format(text + f", *a{level}" * 8)
    return text


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        pytest.param(f"? {multiplied('[{}]')}\n: 1", "aliases stand for over", id="key"),
        pytest.param(f"steps: {multiplied('[{}]')}", "aliases stand for over", id="value"),
        pytest.param(
            f"steps: [&a {'x' * 9000}{', *a' * 200}]", "aliases stand for over", id="text"
        ),
        pytest.param(
            f"planner: {{<<: [&a {dict.fromkeys(range(900), 1)}{', *a' * 900}]}}",
            "aliases stand for over",
            id="merges",
        ),
        ("planner: &a {<<: *a}", r"the alias \*a is inside its own anchor"),
        ("? [a, b]\n: 1", "a key must be a name"),
    ],
)
def test_aliases_that_multiply_are_refused_wherever_they_are(load, addition, message):
    with pytest.raises(LookaheadError, match=f"line 10: .*{message}"):
        load(CLEAN + addition)


def test_each_of_the_most_joints_can_merge_the_one_before(load):
    own = "command: [-1.000, 1.000], position: [-2.000, 2.000], velocity: [-3.000, 3.000]"
    joints = [f" j{i + 1}: &j{i + 1} {{<<: *j{i}, {own}}}" for i in range(255)]
    task = load("\n".join(["rate: 5", "joints:", " j0: &j0 {goal: 1}", *joints]))
    assert [joint.goal for joint in task.joints.values()] == [1] * 256


TWO_JOINTS = "rate: 20\njoints:\n  a:\n    command: [-1, 1]\n  b:\n    command: [-1, 1]\n"


@pytest.mark.parametrize(
    "line",
    [
        "interface:",
        "Interface:  # to do",
        "interface: null",
        "    position:",
        "    velocity:",
        "    command_rate:",
        "    stop:",
        "    <<: {velocity: }",
        "  c: {command: }",
    ],
)
def test_an_empty_key_never_drops_a_safeguard(load, line):
    with pytest.raises(LookaheadError, match=r"line 7: .*this key is empty"):
        load(TWO_JOINTS + line)


@pytest.mark.parametrize(
    "lines",
    [
        "timeout:\nmodel:\ntraining:",
        "    cost:\n    start:\n    goal:",
        "    velocity: null\n    position: ~",
        "    continuous: true\n    position:",
        "  passive: {command_rate: , stop: }",
    ],
)
def test_a_harmless_empty_key_counts_as_absent(load, lines):
    task = load(TWO_JOINTS + lines)
    assert (task.interface, list(task.commanded)) == ("effort", ["a", "b"])


def test_a_task_that_was_stored_with_its_nulls_opens(load):
    task = load(CLEAN)
    assert load(task.model_dump_json()).model_dump() == task.model_dump()
    assert load_task(task.model_dump() | {"interface": None}).model_dump() == task.model_dump()


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"joints": {"a": {"command": [-1, 1]}}}, RobotTask),
        ({"grid": {}}, GridTask),
        ({"environment": "Pendulum-v1"}, GymTask),
    ],
)
def test_a_task_opens_with_the_unused_keys_of_other_kinds(keys, kind):
    unused = {"interface": "velocity", "joints": {}, "grid": None, "simulation": None}
    task = load_task({"rate": 5} | unused | keys)
    assert type(task) is kind
    assert load_task(task.model_dump(exclude_unset=True)) == task
    with pytest.raises(LookaheadError, match=r"interface: .*'torque'"):
        load_task({"rate": 5, "interface": "torque"} | keys)


@pytest.mark.parametrize(
    ("interface", "keys", "weights"),
    [
        ("effort", {}, (1, 0.1, 0.001)),
        ("velocity", {"position": [-3, 3]}, (1, 0.1, 0.001)),
        ("velocity", {"position": [1, 1]}, (1, 0.1, 0.001)),
        ("effort", {"position": [0, 0.2]}, (100, 10, 0.001)),
        ("velocity", {"position": [0, 0.2]}, (100, 10, 0.1)),
        ("position", {"position": [0, 0.2], "cost": {"position": 1, "velocity": 0}}, (1, 0, 0.1)),
        ("position", {"position": [0, 1e-300]}, (1e9, 1e9, 1e9)),
    ],
)
def test_weights_that_are_left_out_scale_with_the_range(interface, keys, weights):
    joints = {"a": {"command": [-1, 1]} | keys}
    task = load_task({"rate": 5, "interface": interface, "joints": joints})
    cost = task.joints["a"].cost
    assert (cost.position, cost.velocity, cost.command) == pytest.approx(weights)
    for dump in (task.model_dump(), task.model_dump(exclude_unset=True)):
        assert load_task(dump).model_dump() == task.model_dump()
