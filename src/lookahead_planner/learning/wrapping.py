"""Refuse a recording in which a joint that is not `continuous` reads whole turns off its angle.

A model would take one angle for two places, and lead the joint to the wrong one.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.errors import LookaheadError
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import SLACK, RobotTask

Limits = tuple[float, float]

# This share of a joint's readings may be glitches.
GLITCHES = 0.01
# A step is ordinary up to this many times the size that three quarters of them keep to.
ORDINARY = 3
# A speed is steady if it changes by under this share in a step.
STEADY = 0.25
# Readings fit the limits if this share is inside them: a robot may overshoot.
FITTING = 0.9


def check_angles(recording: Recording, task: RobotTask) -> None:
    """Raise for the first joint whose reading wraps, or lies whole turns from its limits."""
    for part in recording.samples:
        # Over less than a period, a sensor's noise would hide how the speed changes.
        each_period = slice(None, None, max(1, round(1 / (task.rate * part.interval))))
        times, positions = part.times[each_period], part.positions[each_period].astype(float)
        for column, wraps, readings in zip(part.columns, part.wraps, positions.T, strict=True):
            name = list(task.joints)[column]
            if not wraps and (fault := _fault(times, readings, task, name)):
                raise LookaheadError(f"in {recording.path}, joint '{name}' {fault}")


def _fault(times: Doubles, readings: Doubles, task: RobotTask, name: str) -> str:
    """Words for what is wrong with one joint's readings and what to do; empty if nothing is."""
    joint = task.joints[name]
    limits = joint.position or (joint.command if task.interface == "position" else None)
    remedy = "unwrap the angle in its driver and record again"
    if jump := _wrap(times, readings, limits):
        if not limits:
            remedy = f"give it `continuous: true` if it turns freely, or else {remedy}"
        return f"has a reading that wraps from {jump[0]:.2f} to {jump[1]:.2f}; {remedy}"
    if limits and (found := _turns_away(readings, limits)):
        return (
            f"reads {found[0]:.2f} to {found[1]:.2f}, whole turns away from its limits "
            f"[{limits[0]:g}, {limits[1]:g}]; make its driver report the angle inside them and "
            "record again, or move the limits and the goal"
        )
    return ""


def _wrap(times: Doubles, readings: Doubles, limits: Limits | None) -> Limits | None:
    """The readings on both sides of the first wrap, if there is one.

    A wrap is a jump from one end of all readings to the other, across which the joint moves on
    smoothly once whole turns are taken off. A reset or a glitch is not both.
    """
    changes, waits = np.diff(readings), np.diff(times)
    moves, jumps = shortest(changes, True), np.abs(changes) > math.pi
    lasting = jumps[1:-1] & ~jumps[:-2] & ~jumps[2:]
    k = 1 + np.flatnonzero(lasting & (waits[1:-1] < 2 * np.median(waits)))
    if not len(k):
        return None
    speeds = moves / waits
    bends = np.abs(np.diff(speeds))
    bend, usual = np.maximum(bends[k - 1], bends[k]), _ordinary(bends)
    steady = bend < STEADY * np.abs(speeds[k])

    ends = np.sort([readings[k], readings[k + 1]], axis=0)
    least, greatest = np.quantile(readings, [GLITCHES, 1 - GLITCHES])
    margin = np.abs(moves[k]) + usual * waits[k]
    wraps = (
        (steady | (bend <= usual)) & (ends[0] - margin <= least) & (greatest <= ends[1] + margin)
    )
    if limits:  # steps at a stop are never learned from, and a reset may go from one to the other
        wraps &= (np.abs(ends.T - limits) > SLACK * np.ptp(limits)).any(1)
    # Among many resets a few look smooth by chance, so only a steady speed is proof there.
    found = k[wraps if wraps.mean() > 0.5 else wraps & steady]
    return (readings[found[0]], readings[found[0] + 1]) if len(found) else None


def _turns_away(readings: Doubles, limits: Limits) -> Limits | None:
    """The range of some readings that are outside the limits, and fit them whole turns further on.

    Readings that the joint moved between are judged together, so it may travel past its limits.
    """
    middle, half = np.mean(limits), np.ptp(limits) * (0.5 + SLACK)
    if np.mean(np.abs(readings - middle) > half) <= GLITCHES:
        return None
    ordered = np.sort(readings)
    breaks = np.diff(ordered) > _ordinary(np.abs(np.diff(readings)))
    for group in np.split(ordered, 1 + np.flatnonzero(breaks)):
        if len(group) > GLITCHES * len(readings):
            offset = np.median(group) - middle
            shifted = group - (offset - shortest(offset, True))
            if abs(offset) > half and np.mean(np.abs(shifted - middle) <= half) >= FITTING:
                return group[0], group[-1]
    return None


def _ordinary(sizes: Doubles) -> float:
    """The largest size that needs no explaining. A joint at rest says nothing of it."""
    return ORDINARY * float(np.quantile(sizes[sizes > 0], 0.75)) if sizes.any() else 0.0
