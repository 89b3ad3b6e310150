import math
from pathlib import Path

import numpy as np
import pytest
from builders import final_degrees, pendulum_planner, play
from motors import drive, motor_planner

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.tasks.file import load_task

AIMLESS = {"cost": {"position": 0}}


def distance(step):
    return step.position - step.reference.position


def tool(step):
    """The tip of two links of 1 m, against a point."""
    first, second = step.position[0], step.position.sum()
    return np.cos(first) + np.cos(second) - 0.5, np.sin(first) + np.sin(second) - 1.2


@pytest.mark.parametrize("interface", ["velocity", "effort"])
def test_a_users_term_controls_as_the_same_term_of_ours_does(interface):
    ours, theirs = motor_planner(interface), motor_planner(interface, AIMLESS, terms=[distance])
    for planner in (ours, theirs):
        planner.set_goal([1, -2])
    np.testing.assert_allclose(*(drive(p, 60)[0][:, :2] for p in (theirs, ours)), atol=0.01)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_term_that_is_not_linear_reaches_its_minimum(optimizer):
    planner = motor_planner("velocity", AIMLESS, terms=[tool], optimizer=optimizer)
    first, second = drive(planner, 100, (0, 0.5, 0, 0))[0][-1, :2].cumsum()
    assert np.exp(1j * first) + np.exp(1j * second) == pytest.approx(0.5 + 1.2j, abs=0.01)


def test_a_term_alone_swings_the_pendulum_up():
    def height(step):
        return 1 - np.cos(step.position), np.sin(step.position)

    assert final_degrees(play(pendulum_planner(AIMLESS, terms=[height]), [0, 3])[0]) < 0.5


def test_a_term_may_branch_and_its_weight_may_change():
    def keep_left(step):
        if step.position[0] > 0.5:
            return step.position[0] - 0.5
        return 0

    planner = motor_planner("velocity", terms=[keep_left])
    planner.set_goal([1.5, 1.5])
    assert drive(planner, 80)[0][-1, :2] == pytest.approx([1, 1.5], abs=0.001)
    planner.set_weights({"keep_left": 9})
    assert drive(planner, 80)[0][-1, :2] == pytest.approx([0.6, 1.5], abs=0.001)


def test_a_heavy_term_does_not_outweigh_the_limits():
    planner = motor_planner("effort", terms=[lambda step: 3000 * (step.position - 10)])
    states, _ = drive(planner, 100)
    assert not any(map(planner.task.crossed, states)) and states[-1, 0] > 2.8


def test_a_task_names_an_installed_term(monkeypatch):
    Path("mine.py").write_text("def lean(step):\n    return step.position - 0.4\n")
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text(
        "[lookahead_planner.terms]\nlean = mine:lean"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    keys = load_task("swingup").model_dump(exclude_unset=True)
    planner = Planner.load(keys | {"terms": {"lean": 1}}, deadline=math.inf)
    assert play(planner, [(0, 0)])[0][-1, 0, 0] == pytest.approx(0.2, abs=0.005)
    with pytest.raises(LookaheadError, match=r"no cost term 'leen'.*did you mean 'lean'"):
        Planner.load(keys | {"terms": {"leen": 1}})


@pytest.mark.parametrize("optimizer", ["ilqr", "gradient"])
@pytest.mark.parametrize(
    "term",
    [
        lambda step: np.maximum(0, 0.5 - step.position) ** 1.7,
        lambda step: 0.1 * abs(step.velocity) ** 1.2,
        lambda step: 1 / (1 + np.exp(-100 * (step.position - 2.5))),
    ],
)
def test_a_term_with_a_singular_slope_does_not_stop_the_search(optimizer, term):
    planner = motor_planner("effort", terms=[term], optimizer=optimizer)
    planner.set_goal([2, 2])
    np.testing.assert_allclose(drive(planner, 100)[0][-1, :2], 2, atol=0.02)


def into_floats(step):
    residuals = np.zeros(2)
    residuals += step.position
    return residuals


def hiding(step):
    try:
        return math.sin(step.position[0])
    except Exception:
        return 0


def forever(step):
    x = step.position[0]
    while x > 1:
        x = x / 2
    return x


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda step: math.sin(step.position[0]), "use NumPy's functions"),
        (lambda step: np.array(step.position, float), "use NumPy's functions"),
        (lambda step: np.cbrt(step.position), "numpy.cbrt cannot be compiled"),
        (lambda step: step.position[5], "IndexError"),
        (lambda state, action: state, "TypeError"),
        (lambda step: None, "returns nothing"),
        (lambda step: "near", "could not convert"),
        (lambda step: [1, 2] if step.action[0] > 0 else [1], "different counts"),
        (into_floats, "an array of floats"),
        (hiding, "use NumPy's functions"),
        (lambda step: np.sum(step.position, where=[True, False]), "cannot take `where`"),
        (lambda step: np.nan_to_num(step.position), "nan_to_num cannot be compiled"),
        (lambda step: np.sin(np.array([step.position[0], 1.0])), "numpy.hstack"),
        (forever, "use a fixed count"),
        ("tool", "a list of functions"),
    ],
)
def test_a_term_that_cannot_be_compiled_is_refused_with_the_reason(term, message):
    with pytest.raises(LookaheadError, match=message):
        motor_planner("velocity", terms=[term])
