import math

import numpy as np
import pytest

from lookahead_planner.costs.score import Score
from lookahead_planner.guidance.lqr import find_lqr
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

SWINGUP, DEVIATION = load_task("swingup"), np.array([1.8, 4])
DYNAMICS = load_model(SWINGUP.model, SWINGUP).dynamics


@pytest.mark.parametrize("goal", [0.0, 0.25, math.pi - 0.2])
def test_lqr_has_the_true_cost_to_go_near_the_goal(goal):
    task = SWINGUP.with_goal([goal])
    (lqr, cost_of_rest), score = find_lqr(DYNAMICS, task, DEVIATION), Score(task)
    assert lqr.action[0] == pytest.approx(-5 * math.sin(lqr.state[0]), abs=0.01)
    error = lqr.radius * np.array([0.3, -0.1])
    state, total = lqr.state + error, 0.0
    for _ in range(80):
        action = lqr.action - lqr.gain @ (state - lqr.state)
        state = DYNAMICS.step(state, action).state
        total += score(state, action) - cost_of_rest
    assert total == pytest.approx(error @ (lqr.slope + lqr.curvature @ error), rel=0.03)


def test_a_goal_that_the_motor_cannot_hold_has_no_lqr():
    assert find_lqr(DYNAMICS, SWINGUP.with_goal([1.5]), DEVIATION) is None
