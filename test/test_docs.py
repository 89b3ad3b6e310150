"""The docs' examples run, and their reference tables say what the code does."""

import re
import runpy
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from builders import urdf
from PIL import Image
from processes import lookahead, started

from lookahead_planner.ros import options
from lookahead_planner.tasks import grid, joint, keys, robot, settings, space
from lookahead_planner.tasks.file import load_task

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
SECTIONS = [
    keys.TaskFile,
    joint.Joint,
    joint.Cost,
    joint.Start,
    robot.Simulation,
    space.Tool,
    space.Pose,
    space.ToolTolerance,
    space.ToolCost,
    space.Obstacle,
    grid.Grid,
    settings.Settings,
    settings.Training,
]
SECTIONS += [options.PlannerOptions, options.SimulatorOptions, options.LoggerOptions]
SECTIONS += [options.WatchdogOptions]
SHORTER = {
    "run": ["--steps", 25, "--lockstep"],
    "train": ["--steps", 100],
    "eval": ["--seeds", 0],
}
ELSEWHERE = ["--ros-args", "-r", "__ns:=/robot"]


def table(section):
    rows = ["| key | default | meaning |", "|---|---|---|"]
    for name, field in section.model_fields.items():
        default = field.default
        if field.is_required():
            shown = "required"
        elif default is None or default == "" or isinstance(default, settings.Section):
            shown = ""
        else:
            shown = f"`{list(default) if isinstance(default, tuple) else default}`".lower()
        rows.append(f"| `{name}` | {shown} | {field.description} |")
    return "\n".join(rows)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("section", SECTIONS)
def test_reference_table_matches_the_code(section):
    assert table(section) in TEXT, f"paste this into the docs:\n{table(section)}"


@pytest.mark.parametrize(
    "command", ["init", "check", "run", "eval", "train", "report", "repair", "simulate"]
)
def test_every_flag_is_documented(command):
    flags = set(re.findall(r"^  (--[a-z-]+)", lookahead(command, "--help").stdout, re.MULTILINE))
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    assert len(flags) > 1
    assert [flag for flag in flags - {"--help"} if flag not in page] == []


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:python|yaml)")], ids=lambda p: p.name
)
def test_examples_run(page):
    for text in blocks(page, "yaml"):
        Path("task.yaml").write_text(text)
        if "controller_manager" in text:  # ros2_control's, which is not here to load it
            assert yaml.safe_load(text)["planned"]["ros__parameters"]["joints"]
        else:
            assert load_task("task.yaml").rate == yaml.safe_load(text)["rate"]
    names = {}
    for code in blocks(page, "python"):
        if "panda" in code:
            pytest.importorskip("pybullet")
        exec(code, names)


def commands(page):
    """Its shell examples, line by line, but for those that say why they cannot be run."""
    pattern = r"(<!-- Not run by the tests: .{15,200}? -->\n)?```sh\n(.*?)```"
    found = re.findall(pattern, page.read_text("utf-8"), re.DOTALL)
    lines = [line for reason, block in found if not reason for line in block.splitlines()]
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_run(page):
    pytest.importorskip("rclpy"), pytest.importorskip("pybullet")
    Path("robot.urdf").write_text(re.sub("<visual>.*</visual>", "", urdf()))  # its mesh is missing
    with ExitStack() as running:
        for program, *words in commands(page):
            assert program == "lookahead"
            if words[0] == "simulate":  # in a namespace, since it stays while others simulate too
                running.enter_context(started(*words, *ELSEWHERE, stderr=subprocess.DEVNULL))
                continue
            words, out = (words[:-2], words[-1]) if ">" in words else (words, "printed")
            fewer = SHORTER.get(words[0], []) if words[:2] != ["train", "robot.yaml"] else []
            result = lookahead(*words, *fewer, *ELSEWHERE * ("none" in words))
            assert result.returncode == 0 and result.stdout, result.stderr
            Path(out).write_text(result.stdout + "training: {updates: 300, rounds: 0}\n")
            if "--explore" in words:  # three minutes of it, in a few seconds
                shutil.rmtree("explored")
                lookahead("run", "robot.yaml", "--explore", "--lockstep", "--bag", "explored")


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_ported_pytorch_mppi_script_swings_up(capsys):
    runpy.run_path(str(ROOT / "examples/port_from_pytorch_mppi.py"))
    assert abs(float(capsys.readouterr().out.split()[-2])) < 5


@pytest.mark.parametrize(("name", "frames"), [("blocks", 43), ("swingup", 50)])
def test_an_animation_has_a_frame_for_each_step_that_moves(monkeypatch, name, frames):
    monkeypatch.setattr("sys.argv", ["", "moving.gif"])
    runpy.run_path(str(ROOT / f"examples/animate_{name}.py"))
    assert frames <= Image.open("moving.gif").n_frames <= frames + 30 * (name == "swingup")
