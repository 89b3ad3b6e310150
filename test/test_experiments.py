"""Each experiment's quick form. The full ones take minutes; docs/papers.md has their results."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from PIL import Image

from experiments.sheet import Sheet

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "thesis": (["| here | 24 | -0.014474 |", "| the product |  | -22 to 22 |", "3 of 3 |"], 5),
    "thrun": (["| the same by the forward gradient |"], 1),
    "ablation": (["| value and policy networks | -79 | 3 |"], 1),
    "dqn": (["| two LSTMs | distance | 0 of 3 |", "| 1 of 1, in 42 steps | 11 |"], 1),
    "proposals": (["| a horizon that grows | -6"], 0),
    "memory": (["| window |", "| recurrent |"], 0),
}


def experiments(*words):
    command = [sys.executable, "-m", "experiments", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def test_they_are_listed():
    listed = [line.split()[0] for line in experiments("--list").stdout.splitlines()]
    assert listed == list(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_an_experiment_writes_its_tables_and_figures(name):
    result, (rows, figures) = experiments(name, "--quick", "--out", Path.cwd()), EXPECTED[name]
    assert result.returncode == 0, result.stderr
    tables = Path("tables.md").read_text("utf-8")
    assert [row for row in rows if row not in tables] == [] and "nan" not in tables
    assert len([file for file in Path().glob("*.png") if Image.open(file).width > 300]) == figures


def test_the_forward_gradient_is_backpropagations_and_a_seed_repeats():
    thrun = import_module("experiments.thrun")
    (caught, gaps), again = (thrun.trial(1, quick=True) for _ in range(2))
    assert max(gaps) < 1e-4 and (caught, gaps) == again


def test_results_are_not_overwritten():
    Sheet(Path()).table("Mine", ["a"], [[1]])
    assert "File exists" in experiments("memory", "--out", Path.cwd()).stderr
    assert Path("tables.md").read_text().startswith("## Mine")
