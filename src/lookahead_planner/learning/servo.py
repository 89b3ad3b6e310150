"""Fit each joint as a position servo: a delay, a first-order lag and an offset.

Three numbers can be told from the smooth moves of everyday work, which barely excite a servo. They
are fitted to its positions alone, so neither noise nor odd velocities bias them.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.recording import Recording
from lookahead_planner.smoothing import along
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY

# A position is explained by the commands of these ages. A recorder may hear a command late.
EARLIEST, MEMORY, SPACING = -0.024, 1.2, 0.004
AGES = np.arange(EARLIEST - SPACING, MEMORY, SPACING)
LAGS = (0, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.065, 0.08, 0.1, 0.13, 0.17, 0.22)
RESOLUTION = 0.001
# Friction holds a joint back against the way that its command went in these last seconds.
RECENT = 0.1
PROBES, FEWEST_PROBES = 4000, 100
# A reading is left out if it is missed by this many times what three quarters of those in motion
# keep to: the motor was at its limit, or the robot was moved by other means.
OUTLYING, ROUNDS = 3.0, 4
# Of delays that fit alike, as for a robot that jumps to each held command, the longest is true.
LEANING = 1e-7


class Servo(NamedTuple):
    """delay, lag: in seconds. offset: of its position at rest from its command.

    noise: the rms of what that leaves unexplained, but for outliers. spread: that of its positions.
    """

    delay: float
    lag: float
    offset: float
    noise: float
    spread: float


def response(delay: float | Doubles, lag: float, ages: Doubles) -> Doubles:
    """(..., ages): how much a command of each of some evenly spaced ages adds to a position."""
    spacing = ages[1] - ages[0]
    since = (np.append(ages[0], ages + spacing) - np.expand_dims(delay, -1)).clip(0)
    ramp = since + lag * np.expm1(-since / lag) if lag else since
    steps = np.diff(ramp) / spacing
    steps[..., -1] = 1
    return np.asarray(np.diff(steps, prepend=0))


def fit_servos(recordings: list[Recording], task: RobotTask) -> list[Servo] | None:
    """One for each joint, which all have position commands; None if there is too little data."""
    delays = np.arange(EARLIEST, MAX_DELAY, RESOLUTION)
    tried = np.array([(delay, lag) for lag in LAGS for delay in delays])
    responses = np.vstack([response(delays, lag, AGES) for lag in LAGS])
    servos = []
    for column in range(len(task.joints)):
        readings = [_readings(recording, column) for recording in recordings]
        count = sum(len(times) for times, _ in readings)
        # At random, as a stride could keep to one phase of the period.
        rng, parts = np.random.default_rng(0), []
        for recording, (times, positions) in zip(recordings, readings, strict=True):
            picked = rng.random(len(times)) * count < PROBES
            sent = _sent(recording, times[picked, None] - AGES, column, task)
            parts.append(np.column_stack([positions[picked], sent]))
        table = np.vstack(parts)
        table = table[np.isfinite(table).all(1)]
        if len(table) < FEWEST_PROBES:
            return None
        servos.append(_fit(table[:, 0], table[:, 1:], task.wraps[column], tried, responses))
    return servos


def _fit(
    positions: Doubles, sent: Doubles, wraps: bool, tried: Doubles, responses: Doubles
) -> Servo:
    """positions: (n,). sent: (n, ages). tried: (m, 2) delays and lags. responses: (m, ages)."""
    x, y = sent - sent[:, :1], shortest(positions - sent[:, 0], wraps)
    travel = np.abs(x[:, : len(AGES) // 4]).max(1)
    moving, kept = travel >= travel.mean() / 2, np.ones(len(y), bool)
    # Friction would pass for lateness in slow moves, and sag for a lag. Plans cancel both anyway.
    direction = np.sign(x[:, round(RECENT / SPACING)])
    others = np.column_stack([np.ones(len(y)), direction, sent[:, 0] - sent[:, 0].mean()])
    for _ in range(ROUNDS):
        fitting = np.linalg.pinv(others[kept])
        left = x[kept] - others[kept] @ (fitting @ x[kept])
        gram = left.T @ left
        costs = ((responses @ gram - 2 * y[kept] @ left) * responses).sum(1)
        best = (costs - LEANING * gram.diagonal().mean() * tried[:, 0]).argmin()
        misses = y - x @ responses[best]
        sizes = np.abs(misses - others @ (fitting @ misses[kept]))
        kept = sizes <= OUTLYING * max(np.quantile(part, 0.75) for part in (sizes[moving], sizes))
    numbers = *tried[best], misses[kept].mean(), misses[kept].std(), positions.std()
    return Servo(*map(float, numbers))


def _readings(recording: Recording, column: int) -> tuple[Doubles, Doubles]:
    """Times and positions of a joint, where they are good and the commands before are known."""
    part = next(part for part in recording.samples if column in part.columns)
    times = part.times
    good = ~recording.blind.touch(times - part.interval, times + part.interval)
    good &= ~recording.unsure.touch(times - MEMORY, times - EARLIEST)
    return times[good], part.positions[good, part.columns.index(column)].astype(float)


def _sent(recording: Recording, times: Doubles, column: int, task: RobotTask) -> Doubles:
    """A joint's command at times of any shape."""
    if recording.curve:
        return recording.curve.at(times, column)
    commands = recording.commands[:, column].astype(float)
    last = (np.searchsorted(recording.command_times, times, "right") - 1).clip(0)
    shares = ((times - recording.command_times[last]) * task.rate).clip(0, 1)
    ages = range(task.smoothing * recording.smoothed, -1, -1)
    return along([commands[(last - age).clip(0)] for age in ages], shares)
