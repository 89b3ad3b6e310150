"""The shipped pendulum under other weights, with no retraining, against their own optimum."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks import pendulum
from benchmarks.pendulum import Weights
from benchmarks.timing import Row, Timed
from lookahead_planner import Planner

SEEDS = range(100)
CHANGED = (Weights(position=5.0), Weights(velocity=0.5), Weights(command=0.1))


def weights() -> Iterator[Row]:
    states = pendulum.starts(SEEDS)
    for changed in CHANGED:
        planner = Planner.load("swingup", threads=1, deadline=math.inf)
        planner.set_weights({f"hinge.{term}": w for term, w in changed._asdict().items()})
        timed, best = Timed(planner.act), pendulum.optimum(states, changed)
        episodes = pendulum.play_each(timed, planner.reset, states, changed)
        regret, lost = episodes.regret(best), best - episodes.returns
        yield Row(
            "pendulum with weights {:g}, {:g} and {:g}".format(*changed),
            "regret of 1% or less",
            f"{regret:.2%}: {episodes.returns.mean():.2f} against {best.mean():.2f}; "
            f"{np.sum(lost > 0.05 * -best.mean())} seeds lose over 5% of that, the worst "
            f"{lost.max():.3g}; ends within {episodes.final_degrees.max():.2f}°; {timed}",
            regret <= 0.01,
        )
