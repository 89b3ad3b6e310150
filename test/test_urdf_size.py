"""URDFs at their limits of size, and beyond."""

from pathlib import Path

import numpy as np
import pytest
from processes import assert_one_line_error, lookahead

from lookahead_planner import LookaheadError
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

TASK = "{rate: 20, joints: {j0: {command: [-1, 1]}}, simulation: {urdf: r.urdf}}"


def chain(joints, kind="fixed", extra=""):
    """On one line. The first joint turns, and the others are of this kind."""
    links = "".join(f'<link name="l{i}"/>' for i in range(joints + 1))
    parts = "".join(
        f'<joint name="j{i}" type="{kind if i else "continuous"}"><parent link="l{i}"/>'
        f'<child link="l{i + 1}"/><limit effort="1" velocity="1"/></joint>'
        for i in range(joints)
    )
    Path("r.urdf").write_text(f'<robot name="r">{links}{parts}{extra}</robot>')
    Path("t.yaml").write_text(TASK)


@pytest.mark.parametrize("command", ["init r.urdf", "train t.yaml"])
@pytest.mark.parametrize(
    ("robot", "message"),
    [
        ((40_000, "continuous"), "has 40,000 joints; a URDF may have up to 1,024"),
        ((40_000, "fixed"), "has 40,000 joints"),
        ((1, "fixed", '<link name="x"/>' * 40_000), "has 40,002 links"),
        ((1, "fixed", "<a>" * 5000 + "</a>" * 5000), "nested over 100 deep"),
    ],
    ids=["moving", "fixed", "links", "nested"],
)
def test_a_huge_urdf_is_refused_in_one_line(command, robot, message):
    if "train" in command:
        pytest.importorskip("pybullet")
    chain(*robot)
    assert_one_line_error(lookahead(*command.split()), message)


def test_the_most_links_are_simulated_and_one_more_is_refused():
    pytest.importorskip("pybullet")
    chain(127)
    robot = make_simulator(load_task("t.yaml"))
    robot.reset(0, np.zeros(2))
    assert robot.step(np.array([1e-6]))[0][1] > 0
    chain(128)
    with pytest.raises(LookaheadError, match="has 129 links; PyBullet simulates up to 128"):
        make_simulator(load_task("t.yaml"))
