"""The docs' examples run, and their reference tables say what the code does."""

import re
import runpy
from pathlib import Path

import pytest
import yaml
from PIL import Image
from processes import lookahead

from lookahead_planner import settings, task
from lookahead_planner.ros import options
from lookahead_planner.task_file import load_task

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
SECTIONS = [
    task.Task,
    task.Joint,
    task.Cost,
    task.Start,
    task.Simulation,
    task.Grid,
    settings.Settings,
    settings.Training,
]
SECTIONS += [options.PlannerOptions, options.SimulatorOptions, options.LoggerOptions]
SECTIONS += [options.WatchdogOptions]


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


@pytest.mark.parametrize("command", ["init", "run", "eval", "train", "simulate"])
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
        exec(code, names)


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_ported_pytorch_mppi_script_swings_up(capsys):
    runpy.run_path(str(ROOT / "examples/port_from_pytorch_mppi.py"))
    assert abs(float(capsys.readouterr().out.split()[-2])) < 5


def test_the_animation_has_a_frame_for_each_step(monkeypatch):
    monkeypatch.setattr("sys.argv", ["", "blocks.gif"])
    runpy.run_path(str(ROOT / "examples/animate_blocks.py"))
    assert Image.open("blocks.gif").n_frames == 43
