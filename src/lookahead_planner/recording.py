"""What a robot did and was told, on one clock, to be read off at any times."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask, shortest

# A velocity that no sensor gives is the change of position over this share of a control period.
DERIVING_SHARE = 0.25
# Times that differ by less than this are the same.
INSTANT = 1e-5
SLOWEST_STATES = 1.25  # control periods apart
# A driver repeats its readings if they change only after this many messages, and at steady times:
# the upper quartile of those times is at most this many times the lower, and one message.
REPEATS, STEADY = 1.5, 1.5
# A reading that is still the same after this many refresh intervals is that of a robot at rest.
OVERDUE = 1.3
# A first-order lag gives the mean of its input at these times before, in time constants. Each is
# the centre of a sixteenth of its impulse response.
_SHARES = np.linspace(1, 1e-300, 17)
AGES = 16 * np.diff(_SHARES * (np.log(_SHARES) - 1))


def refresh_interval(gaps: Doubles, interval: float) -> float:
    """Seconds between fresh readings, if a driver sends each several times; or else 0.

    gaps: (n,) seconds from each change of the readings to the next. interval: between messages.
    """
    if len(gaps) < 2:
        return 0.0
    short, usual, long = np.quantile(gaps, [0.25, 0.5, 0.75]).tolist()
    return (
        float(usual) if usual >= REPEATS * interval and long <= STEADY * short + interval else 0.0
    )


@dataclass(frozen=True)
class Samples:
    """Some joints' states. times: (n,) seconds, rising. positions, velocities: (n, joints).

    columns: each joint's place in the task. wraps: whether its angle does.
    """

    columns: list[int]
    wraps: Mask
    times: Doubles
    positions: Floats
    velocities: Floats

    @cached_property
    def interval(self) -> float:
        """The usual time between two samples."""
        return float(np.median(np.diff(self.times)))

    def at(self, times: Doubles) -> tuple[Doubles, Doubles]:
        """Positions by cubic interpolation and velocities by linear, each (..., joints)."""
        k = np.searchsorted(self.times, times).clip(1, len(self.times) - 1)
        span = (self.times[k] - self.times[k - 1])[..., None]
        s = ((times - self.times[k - 1])[..., None] / span).clip(0, 1)
        moved = shortest(self.positions[k] - self.positions[k - 1], self.wraps)
        before, after = self.velocities[k - 1], self.velocities[k]
        bend = s * (1 - s) * span * (before - after) / 2
        return self.positions[k - 1] + s * moved + bend, before + s * (after - before)


class Spans:
    """Stretches of time, which may overlap."""

    def __init__(self, *pairs: tuple[Any, Any]) -> None:
        self._starts, self._ends = (np.sort(np.hstack(side)) for side in zip(*pairs, strict=True))

    def plus(self, *pairs: tuple[Any, Any]) -> "Spans":
        """These and some more."""
        return Spans((self._starts, self._ends), *pairs)

    def touch(self, starts: Doubles, ends: Doubles) -> Mask:
        """Whether each of these other stretches overlaps any."""
        begun = np.searchsorted(self._starts, ends - INSTANT)
        return np.asarray(begun > np.searchsorted(self._ends, starts + INSTANT))


class Curve(NamedTuple):
    """Position commands, straight between samples. times: (n,), rising. values: (n, actions)."""

    times: Doubles
    values: Doubles

    def at(self, times: Doubles, action: int) -> Doubles:
        """NaN where it is not known."""
        return np.asarray(np.interp(times, self.times, self.values[:, action], np.nan, np.nan))


@dataclass(frozen=True)
class Recording:
    """command_times: (m,), rising. commands: (m, actions), each held until the next.

    blind: gaps, resets and contact with a stop. unsure: when the command in force is not known.
    derived: joints whose velocities were worked out from their positions. path: the bag's.
    smoothed: the commands are control points of the task's spline, each from its period's start.
    curve: what the robot was really sent, if those only approximate it.
    explored: our explorer moved the robot. notes: what a user should know of its sensors.
    """

    samples: list[Samples]
    command_times: Doubles
    commands: Floats
    blind: Spans
    unsure: Spans
    derived: tuple[str, ...]
    path: Path
    smoothed: bool = False
    curve: Curve | None = None
    explored: bool = False
    notes: tuple[str, ...] = ()

    def states(self, times: Doubles) -> Doubles:
        """(..., state) at times of any shape."""
        states = np.empty((*times.shape, 2, sum(len(part.columns) for part in self.samples)))
        for part in self.samples:
            states[..., 0, part.columns], states[..., 1, part.columns] = part.at(times)
        return states.reshape(*times.shape, 2 * states.shape[-1])

    def mean_commands(self, times: Doubles, lag: float = 0.0) -> Doubles:
        """The mean command between each of some times and the next: (..., n - 1, actions).

        lag: the time constant of a first-order filter that the commands pass through.
        """
        if lag:
            return np.asarray(np.mean([self.mean_commands(times - lag * age) for age in AGES], 0))
        k = (np.searchsorted(self.command_times, times, "right") - 1).clip(0)
        total = self._integral[k] + self.commands[k] * (times - self.command_times[k])[..., None]
        return np.asarray(np.diff(total, axis=-2) / np.diff(times)[..., None])

    def windows(self, period: float) -> Doubles:
        """(joints,): the usual seconds over which a velocity would be worked out."""
        windows = np.empty(sum(len(part.columns) for part in self.samples))
        for part in self.samples:
            windows[part.columns] = part.interval * np.ceil(DERIVING_SHARE * period / part.interval)
        return windows

    def usable(self, starts: Doubles, period: float | Doubles, delay: float) -> Mask:
        """Whether the step from each of these times, and the commands behind it, are known."""
        hidden = self.blind.touch(starts - max(delay, 0), starts + period)
        return ~hidden & ~self.unsure.touch(starts - delay, starts + period - delay)

    @cached_property
    def _integral(self) -> Doubles:
        held = np.zeros(self.commands.shape)
        np.multiply(self.commands[:-1], np.diff(self.command_times)[:, None], out=held[1:])
        return np.cumsum(held, 0, out=held)
