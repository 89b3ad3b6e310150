"""The README's recipe for a ROS install, which the tests have no ROS to run."""

import re
import shlex
from pathlib import Path

import pytest
from packaging.requirements import Requirement

README = Path(__file__).parents[1] / "README.md"


@pytest.mark.parametrize(
    ("name", "harmful", "working"),
    [("coverage", "7.4.4", "7.6.1"), ("numpy", "2.2.6", "1.26.4"), ("scipy", "1.8.0", "1.11.4")],
)
def test_the_recipe_rules_out_versions_that_clash_with_ubuntus(name, harmful, working):
    (words,) = re.findall(r"pip install src/lookahead_planner(.*)", README.read_text())
    bounds = {each.name: each.specifier for each in map(Requirement, shlex.split(words))}
    assert list(bounds[name].filter([harmful, working])) == [working]
