"""The arrays that the state filter's compiled code works on."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.rollout.matrices import padded


class Tuning(NamedTuple):
    """What stays the same from step to step.

    sensors, accelerations, efforts: as in `Noise`; the last for the actions alone.
    derived: (joints,), as in `Model`.
    most, spans: (actions,), the largest disturbance, and the range of each command.
    shares: as in `DelayBuffer`. period: in seconds.
    slow, quick: the share of the disturbance's error that a step takes in, usually and after a
        surprise. fading: the share of a surprise that is left after a step.
    whole, fraction: the parts of the delay, in periods. lag: in periods.
    """

    sensors: Doubles
    accelerations: Doubles
    efforts: Doubles
    derived: Mask
    most: Doubles
    spans: Doubles
    shares: Doubles
    period: float
    slow: float
    quick: float
    fading: float
    whole: int
    fraction: float
    lag: float


class Belief(NamedTuple):
    """What is kept for each row.

    means: (rows, state + actions), the state and the disturbance; NaN at an episode's start.
    settled: (rows, actions), the disturbance before the last surprise.
    levels: (rows,), the factor on the process noise. calm: (rows,), seconds since that surprise.
    sensors: (rows, 3, state), their standard deviations as they now seem, how far the last reading
        was from the mean, and by how much the model missed the change that led to it.
    """

    means: Doubles
    covariances: Doubles
    settled: Doubles
    levels: Doubles
    calm: Doubles
    sensors: Doubles

    @classmethod
    def of(cls, rows: int, size: int, actions: int) -> "Belief":
        room = padded(size + actions)
        return cls(
            np.full((rows, size + actions), np.nan),
            np.zeros((rows, room, room)),
            np.zeros((rows, actions)),
            np.zeros(rows),
            np.zeros(rows),
            np.zeros((rows, 3, size)),
        )


class Scratch(NamedTuple):
    """For one row's step. Matrices are padded as the covariances are.

    slopes: of the predicted mean, with a row for each number of the last one.
    noise: the covariance that a usual period adds to the state.
    acting: (3, actions), the commands in effect, by each of `Tuning.shares`.
    before: the last mean. targets: the reading, on the mean's turn; NaN where it does not count.
    """

    slopes: Doubles
    noise: Doubles
    matrix: Doubles
    acting: Doubles
    before: Doubles
    targets: Doubles
    vector: Doubles

    @classmethod
    def of(cls, size: int, actions: int) -> "Scratch":
        room = padded(size + actions)
        (slopes, noise, matrix), vectors = np.zeros((3, room, room)), np.zeros((3, room))
        return cls(slopes, noise, matrix, np.zeros((3, actions)), *vectors)
