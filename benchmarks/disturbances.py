"""Robots that have changed since they were learned: a servo that sags more, and new friction."""

from collections.abc import Iterator

import numpy as np

from benchmarks.panda import panda
from benchmarks.runs import Result, ours, trained
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.tasks.file import load_task

LEARNED_SAG, NEW_SAG, MOST_ERROR = 0.015, 0.05, 0.005
# In N m, at the shoulder and the elbow. Only the first pair has a target.
FRICTIONS = ((1.0, 0.3), (0.3, 0.3), (1.0, 1.0))


def _words(result: Result) -> str:
    errors = result.each("late_error")
    return (
        f"{result.outcome}; over the last second within {errors.max():.2g} rad, the median episode "
        f"within {np.median(errors):.2g}, moving at {result.each('late_speed').max():.1g} rad/s"
    )


def sag() -> Iterator[Row]:
    result = ours(panda("position", sag=NEW_SAG), trained(panda("position", sag=LEARNED_SAG)))
    yield Row(
        f"Panda by position, learned with {LEARNED_SAG} rad of sag and run with {NEW_SAG}",
        f"within {MOST_ERROR} rad",
        _words(result),
        result.perfect and result.each("late_error").max() <= MOST_ERROR,
    )


def friction() -> Iterator[Row]:
    task = load_task("two_link")
    for torques in FRICTIONS:
        by_joint = dict(zip(task.joints, torques, strict=True))
        rough = task.simulation.model_copy(update={"friction": by_joint})
        planner = Planner.load("two_link", threads=1)
        result = ours(task.model_copy(update={"simulation": rough}), planner)
        judged = torques == FRICTIONS[0]
        yield Row(
            "`two_link` with unlearned dry friction of {} and {} N m".format(*torques),
            "50 of 50" if judged else "",
            _words(result),
            result.perfect if judged else None,
        )
