"""What a fit is given, and what it returns."""

from typing import NamedTuple

from lookahead_planner.arrays import Doubles
from lookahead_planner.model import Model, Steps
from lookahead_planner.tasks.gym import ContinuousTask


class Job(NamedTuple):
    """fresh: steps since the last fit. waited: since the last long one; 0 for a quick fit.

    last: the model is about to be saved, so its guidance is to avoid uncertainty.
    threads: how many it may use. Its result is the same for any number.
    """

    model: Model
    task: ContinuousTask
    steps: Steps
    fresh: int
    waited: int
    last: bool
    threads: int


class Fit(NamedTuple):
    """model: the one to go on with. weights: new ones for the steps, if the world has changed."""

    model: Model
    weights: Doubles | None
