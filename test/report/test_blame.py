"""What a verdict says, and when it says that it happened."""

import numpy as np
import pytest
from processes import reported

from lookahead_planner.bags.markers import Action, Marker, Shape, write_array, write_marker
from lookahead_planner.bags.selection import Topics
from lookahead_planner.report.joints import joint_rows
from lookahead_planner.report.obstacles import MOST_CHANGES, ObstacleHistory
from lookahead_planner.report.review import review
from lookahead_planner.report.run import Series
from lookahead_planner.report.verdict import judge
from lookahead_planner.tasks.file import SHIPPED


def reviewed(bag):
    return review(bag, Topics((), ""), None, None)


def test_a_run_that_is_cut_short_is_told_how_near_it_came(good):
    bag, run = good("swingup", "--steps", 30)
    (finding,) = reviewed(bag).verdict.findings
    assert f"ended {run['final_error']:.3g} rad from its goal, and still closing" in finding.words


@pytest.mark.parametrize(("steps", "success"), [(19, False), (20, True)])
def test_run_and_report_have_one_rule_for_success(good, steps, success):
    bag, run = good("balance", "--steps", steps, "--seed", 1)
    assert reviewed(bag).outcome.ending.reached is run["success"] is success


@pytest.mark.parametrize(
    ("last", "advice"), [(112, "a push, a contact or a joint's stop"), (200, "train again")]
)
def test_a_model_that_recovers_gets_other_advice_than_one_that_stays_wrong(good, last, advice):
    found, steps = reviewed(good("swingup")[0]), np.arange(200)
    drift = Series(steps / 20, 1.0 * ((steps >= 100) & (steps < last)))
    verdict = judge(found.run, found.outcome, drift)
    end = f"{(last - 1) / 20:.2f} s"
    assert verdict.headline == f"The model's predictions were wrong from 5.00 s to {end}."
    assert advice in verdict.findings[0].words


def test_a_run_too_short_to_score_a_model_on_still_gets_a_report(good):
    (found,) = reported(
        good("swingup", "--steps", 2)[0], "--model", SHIPPED / "pendulum.safetensors"
    )
    assert found["steps"] == 2 and "too thin to score a model on" in found["notes"][0]


def test_each_joint_has_its_time_to_the_goal_its_time_at_a_limit_and_its_margin(good):
    run = reviewed(good("cartpole")[0]).run
    rail, pushes = run.positions["rail"].values, run.commands["rail"].at(run.steps)
    arrived, _, pressed, margin, _ = joint_rows(run)["rail"]
    assert arrived == f"{(np.flatnonzero(np.abs(rail) > 0.05)[-1] + 1) / 20:.2f} s"
    assert pressed == f"{50 * np.count_nonzero(np.abs(pushes) > 9.998)} ms"
    assert margin == f"{1 - np.abs(rail).max():.4f} m"


def ball(number, x):
    return write_marker(Marker("a", number, shape=Shape.SPHERE, pose=(x, 0, 0, 0, 0, 0, 1)))


def test_obstacles_stay_until_they_are_moved_or_deleted():
    history = ObstacleHistory()
    delete, clear = (write_marker(Marker("a", 0, how)) for how in (Action.DELETE, Action.DELETEALL))
    sent = [[ball(0, 1), ball(1, 5)], [ball(0, 2)], [delete], [clear, ball(2, 7)]]
    history(np.arange(4.0), list(map(write_array, sent)))
    stays = {s.obstacle.position[0]: tuple(np.round(s[:2], 2)) for s in history.stays()}
    assert stays == {1: (0, 1), 2: (1, 2), 5: (0, 3), 7: (3, np.inf)}


def test_an_obstacle_that_moves_for_long_is_thinned_and_keeps_its_last_place():
    history, times = ObstacleHistory(), np.arange(3 * MOST_CHANGES) / 100
    history(times, [write_array([ball(0, time)]) for time in times])
    stays = history.stays()
    assert len(stays) <= MOST_CHANGES and stays[-1].obstacle.position[0] == times[-1]
    assert max(abs(stay.obstacle.position[0] - stay.start) for stay in stays) < 0.1
