"""Compare a joint's reported velocities with the change of its positions.

Throughout, times are (n,) rising seconds, and positions and velocities are one joint's, (n,) and
finite. Positions run on where an angle wraps.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookahead_planner.arrays import Doubles

# Motion is compared over windows this long, in which a filter's lag counts for little.
WINDOW_SECONDS, OVERLAPPING = 0.5, 4
# A finding takes this many windows with clear motion, and this share of them has to agree.
FEWEST_WINDOWS, AGREEING = 6, 0.85
# Motion is clear from this share of the top speed, and this many times the sensors' noise.
SLOWEST, CLEAR = 0.05, 5.0
# A filter makes velocities smaller, but never larger.
LEAST_RATIO, MOST_RATIO = 0.3, 1.7
UNITS = {
    "degrees a second": 180 / math.pi,
    "turns a minute": 30 / math.pi,
    "turns a second": 1 / math.tau,
    "millimetres a second": 1000.0,
}
UNIT_TOLERANCE = 0.2
# It takes this many spikes, and this many for each dip below zero, as noise would give both alike.
FEWEST_SPIKES, SPIKES_PER_DIP, NEIGHBOURS = 12, 8, 9
# This share of the readings in motion may be glitches.
GLITCHES = 0.002


class Mismatch(NamedTuple):
    """words: follow "the velocities of joint 'NAME'". scaled: their sign or unit is wrong."""

    words: str
    scaled: bool = False

    def of(self, *joints: str) -> str:
        which = f"joint{'s' * (len(joints) > 1)} " + ", ".join(f"'{name}'" for name in joints)
        return f"the velocities of {which} {self.words}"


def summary(findings: Mapping[str, Mismatch]) -> list[str]:
    """Words for each different finding. findings: by joint."""
    return [
        found.of(*(name for name, its in findings.items() if its == found))
        for found in dict.fromkeys(findings.values())
    ]


@np.errstate(all="ignore")  # a broken sensor may send numbers of any size
def compare(
    times: Doubles, positions: Doubles, velocities: Doubles, limits: tuple[float, float] | None
) -> Mismatch | None:
    """What is wrong with the velocities; None if nothing is, or the joint has not moved enough.

    limits: the joint's, for its velocity.
    """
    if len(times) <= NEIGHBOURS:
        return None
    slowest = SLOWEST * (max(map(abs, limits)) if limits else 1.0)
    if _spiky(velocities, slowest):
        return Mismatch("come in spikes")
    starts = np.flatnonzero(np.diff(times * OVERLAPPING // WINDOW_SECONDS, prepend=-np.inf))
    starts, ends = starts[:-OVERLAPPING], starts[OVERLAPPING:]
    travel, steps = _integral(times, velocities), np.abs(np.diff(positions))
    moved, claimed = positions[ends] - positions[starts], travel[ends] - travel[starts]
    drift = _noise(velocities) * math.sqrt(WINDOW_SECONDS * np.median(np.diff(times)))
    blur = max(2 * _noise(positions), steps[steps > 0].min(initial=np.inf), drift)
    clear = np.abs(moved) > max(CLEAR * blur, slowest * WINDOW_SECONDS)
    if clear.sum() < FEWEST_WINDOWS:
        return None
    ratios = claimed[clear] / moved[clear]
    wrong = ratios < 0, np.abs(ratios) < LEAST_RATIO, np.abs(ratios) > MOST_RATIO
    return _scaled(float(np.median(ratios))) if np.mean(wrong, 1).max() >= AGREEING else None


@np.errstate(all="ignore")
def overstated(times: Doubles, positions: Doubles, velocities: Doubles) -> Mismatch | None:
    """A quick finding for a joint that reads far faster than it moves, and so past its limit."""
    recent = times >= times[-1] - WINDOW_SECONDS
    times, positions = times[recent], positions[recent]
    claimed, moved = _integral(times, velocities[recent])[-1], positions[-1] - positions[0]
    # Readings that stand still are those of a stuck sensor, whatever their unit.
    changes = np.count_nonzero(np.diff(positions[len(positions) // 2 :]))
    if changes < 2 or abs(claimed) < CLEAR * np.ptp(positions):
        return None
    if abs(moved) > 2 * CLEAR * _noise(positions):
        return _scaled(float(claimed / moved))
    return Mismatch("are far larger than the positions show, as if in another unit", True)


def _scaled(ratio: float) -> Mismatch:
    size = abs(ratio)
    if not size:
        return Mismatch("are zero during motion")
    causes = ["have the wrong sign"] * (ratio < 0)
    if not LEAST_RATIO <= size <= MOST_RATIO or not causes:
        near = [name for name, unit in UNITS.items() if abs(size / unit - 1) < UNIT_TOLERANCE]
        unit = near[0] if near else "another unit"
        causes.append(f"are {size:.3g} times what the positions show, as if in {unit}")
    return Mismatch(" and ".join(causes), True)


def _spiky(velocities: Doubles, slowest: float) -> bool:
    """Whether single readings leap, or drop to zero, while the joint moves on."""
    usual = sliding_window_view(velocities, NEIGHBOURS).mean(1)
    rows = np.flatnonzero(np.abs(usual) > slowest)
    before, now, after = (
        velocities[rows + NEIGHBOURS // 2 + k] * np.sign(usual[rows]) for k in (-1, 0, 1)
    )
    leaps = now > 2 * np.max([before, after, np.abs(usual[rows])], 0)
    drops = (now == 0) & (np.minimum(before, after) > 2 * slowest)
    dips = np.count_nonzero((now < 0) & (np.minimum(before, after) > now))
    needed = max(FEWEST_SPIKES, SPIKES_PER_DIP * int(dips), GLITCHES * len(rows))
    return bool(np.count_nonzero(leaps | drops) >= needed)


def _integral(times: Doubles, velocities: Doubles) -> Doubles:
    return np.append(0, np.cumsum(np.diff(times) * (velocities[1:] + velocities[:-1]) / 2))


def _noise(readings: Doubles) -> float:
    """Their standard deviation, if all that bends them is white noise."""
    return float(np.median(np.abs(np.diff(readings, 2)))) / 1.65
