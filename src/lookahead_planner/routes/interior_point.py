"""One step of a primal-dual interior-point method on a spline's control points and its span.

It minimises the duration, plus penalties on contacts and a little on effort. A B-spline keeps a
limit if the differences of its control points do, and those stay strictly inside at every step.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.lines import row
from lookahead_planner.rollout.compiler import compiled, part, routine
from lookahead_planner.rollout.functions import Pointer
from lookahead_planner.rollout.lanes import COLUMNS, numbers_of, read, skip, write
from lookahead_planner.routes.spline import HIGH, LOW, ORDER, RESTING, VELOCITY

# The weights of successive control points in a difference of each order.
DIFFERENCES = np.array([[1.0, 0, 0, 0], [-1, 1, 0, 0], [1, -2, 1, 0], [-1, 3, -3, 1]])
# The rows of `System.sides`: the way downhill, which becomes the step; the Hessian's column for
# the span; and one contact's gradient.
DOWNHILL, COUPLING, GRADIENT = range(3)
# The numbers in `System.scalars`, with `DOWNHILL` and `COUPLING` for the span itself.
SPAN, BARRIER = 2, 3
# Costs are in shares of the duration. These are on the mean square of each order of difference,
# in shares of its limit, so that joints with time to spare go gently.
EFFORTS = (0.0, 0.05, 0.1, 0.01)
# On a step, in shares of how far each joint could go in the whole duration.
DAMPING = 5.0
# Metres beyond the clearance. Within `ROOM` a contact costs a third of the cube of the share that
# is missing. Within `TIGHT` a spring pushes as well.
ROOM, TIGHT, STIFFNESS = 0.04, 0.02, 2e3
# A step goes at most this share of the way to any limit.
TO_BOUNDARY = 0.95


class System(NamedTuple):
    """limits: `Limits`, as an array. band: the Hessian's rows, each from its diagonal on.

    slacks, duals, rates: (ORDER, points, joints, 2), for each side of each limit. A rate is the
        share by which a whole step changes its dual.
    """

    limits: Doubles
    band: Doubles
    sides: Doubles
    scalars: Doubles
    slacks: Doubles
    duals: Doubles
    rates: Doubles


class Probes(NamedTuple):
    """Poses that depend on the spline, and their contacts.

    places: (n,), in spans. weights: (n, ORDER), of that span's control points in each pose.
    rooms: (n, K), distances beyond the clearance, nearest first. gradients: (n, K, joints).
    """

    places: Doubles
    weights: Doubles
    rooms: Doubles
    gradients: Doubles


def system_for(limits: Doubles, points: int) -> System:
    joints = limits.shape[1]
    width = ORDER * joints + COLUMNS
    band, sides = np.zeros((points * joints, width)), np.zeros((3, points * joints + width))
    return System(limits, band, sides, np.zeros(4), *np.zeros((3, ORDER, points, joints, 2)))


@part
def _add_scaled(target: Pointer, source: Pointer, factor: float, count: int) -> None:
    """The source must hold zeros beyond its count."""
    for i in range(0, count, COLUMNS):
        write(skip(target, i), read(skip(target, i)) + factor * read(skip(source, i)))


@part
def _difference(values: Pointer, order: int, joints: int) -> float:
    total = 0.0
    for k in range(order + 1):
        total += DIFFERENCES[order, k] * values[k * joints]
    return total


@part
def _bounds(system: System, order: int, joint: int) -> tuple[float, float, float]:
    """Of a difference of this order, and how fast each moves outwards with the span."""
    if order == 0:
        return system.limits[LOW, joint], system.limits[HIGH, joint], 0.0
    rate = system.limits[HIGH + order, joint] * system.scalars[SPAN] ** (order - 1)
    return -rate * system.scalars[SPAN], rate * system.scalars[SPAN], order * rate


@routine
def _add_limits(system: System, points: Doubles, fresh: bool) -> None:
    (count, joints), scalars, sides = points.shape, system.scalars, system.sides
    slacks, duals, barrier = system.slacks, system.duals, scalars[BARRIER]
    for order in range(ORDER):
        for j in range(joints):
            low, high, outwards = _bounds(system, order, j)
            effort = EFFORTS[order] / (count * high * high) if order else 0.0
            for i in range(RESTING - order, count - RESTING):
                first = i * joints + j
                value = _difference(skip(numbers_of(points), first), order, joints)
                slacks[order, i, j, 0], slacks[order, i, j, 1] = value - low, high - value
                below, above = 1 / (value - low), 1 / (high - value)
                if fresh:
                    duals[order, i, j, 0], duals[order, i, j, 1] = barrier * below, barrier * above
                lower, upper = duals[order, i, j, 0] * below, duals[order, i, j, 1] * above
                push = barrier * (below - above) - effort * value
                scalars[DOWNHILL] += barrier * (below + above) * outwards
                scalars[COUPLING] += (lower + upper) * outwards * outwards
                for k in range(order + 1):
                    at, weight = first + k * joints, DIFFERENCES[order, k]
                    sides[DOWNHILL, at] += weight * push
                    sides[COUPLING, at] += weight * (lower - upper) * outwards
                    for m in range(k, order + 1):
                        curvature = weight * DIFFERENCES[order, m] * (lower + upper + effort)
                        system.band[at, (m - k) * joints] += curvature


@routine
def _add_contacts(system: System, probes: Probes) -> None:
    """Gauss-Newton: each contact adds its gradient's outer product."""
    count, most, joints = probes.gradients.shape
    gradient, size = row(system.sides, GRADIENT), ORDER * joints
    for i in range(count):
        first = int(probes.places[i]) * joints
        for c in range(most):
            missing = 1 - probes.rooms[i, c] / ROOM
            if missing < 1e-6:
                break
            steepest = 0.0
            for j in range(joints):
                steepest = max(steepest, abs(probes.gradients[i, c, j]))
            if steepest < 1e-6:  # a gap that no joint changes
                continue
            force, curvature = missing * missing / ROOM, 2 * missing / ROOM**2
            if probes.rooms[i, c] < TIGHT:
                force += STIFFNESS * (TIGHT - probes.rooms[i, c])
                curvature += STIFFNESS
            for k in range(ORDER):
                for j in range(joints):
                    gradient[k * joints + j] = probes.weights[i, k] * probes.gradients[i, c, j]
            _add_scaled(skip(row(system.sides, DOWNHILL), first), gradient, force / count, size)
            for k in range(size):
                factor = curvature / count * gradient[k]
                _add_scaled(row(system.band, first + k), skip(gradient, k), factor, size - k)


@routine
def _solve(system: System, first: int, end: int, size: int) -> float:
    """Turn `DOWNHILL` into the step of the variables from `first` to `end`. Return the span's."""
    band, sides, scalars = system.band, system.sides, system.scalars
    for i in range(first, end):
        pivot = row(band, i)
        inverse = pivot[0] = 1 / pivot[0]
        for k in range(1, min(size, end - i)):
            _add_scaled(row(band, i + k), skip(pivot, k), -pivot[k] * inverse, size - k)
        for side in (DOWNHILL, COUPLING):
            factor = -sides[side, i] * inverse
            scalars[side] += factor * sides[COUPLING, i]
            _add_scaled(skip(row(sides, side), i + 1), skip(pivot, 1), factor, size - 1)
    change = scalars[DOWNHILL] / scalars[COUPLING]
    for i in range(sides.shape[1] - 1, -1, -1):
        total = 0.0
        if first <= i < end:
            total = sides[DOWNHILL, i] - change * sides[COUPLING, i]
            for k in range(size - 1, 0, -1):
                total -= band[i, k] * sides[DOWNHILL, i + k]
            total *= band[i, 0]
        sides[DOWNHILL, i] = total
    return change  # type: ignore[no-any-return]


@routine
def _take_step(system: System, points: Doubles, change: float) -> float:
    """As much of it as keeps slacks and duals positive. Return the share that the points took."""
    (count, joints), step = points.shape, row(system.sides, DOWNHILL)
    slacks, duals, rates, scalars = system.slacks, system.duals, system.rates, system.scalars
    primal = dual = TO_BOUNDARY  # the greatest shares by which they would shrink
    for order in range(ORDER):
        for j in range(joints):
            # A bound is convex in the span, so one that this tangent keeps is truly kept.
            outwards = _bounds(system, order, j)[2] * change
            for i in range(RESTING - order, count - RESTING):
                rate = _difference(skip(step, i * joints + j), order, joints)
                for side in range(2):
                    at = order, i, j, side
                    shrinking = -(outwards + (-rate if side else rate)) / slacks[at]
                    rates[at] = scalars[BARRIER] / (slacks[at] * duals[at]) - 1 + shrinking
                    primal, dual = max(primal, shrinking), max(dual, -rates[at])
    primal, dual = TO_BOUNDARY / primal, TO_BOUNDARY / dual
    for order in range(ORDER):
        for i in range(RESTING - order, count - RESTING):
            for j in range(joints):
                for side in range(2):
                    duals[order, i, j, side] *= 1 + dual * rates[order, i, j, side]
    for i in range(points.size):
        numbers_of(points)[i] += primal * step[i]
    scalars[SPAN] += primal * change
    return primal


@compiled
def improve(system: System, points: Doubles, probes: Probes, fresh: bool) -> float:
    """Move (m, joints) control points and `SPAN` in place, and return the share of a step taken.

    fresh: whether this is the first step, which sets the duals.
    """
    (count, joints), scalars = points.shape, system.scalars
    for i in range(points.size * system.band.shape[1]):
        numbers_of(system.band)[i] = 0.0
    for i in range(system.sides.size):
        numbers_of(system.sides)[i] = 0.0
    # The cost is the span's logarithm. The curvature is not that one's, but damping.
    scalars[DOWNHILL], scalars[COUPLING] = -1 / scalars[SPAN], 0.5 / scalars[SPAN] ** 2
    for i in range(points.size):
        way = system.limits[VELOCITY, i % joints] * scalars[SPAN] * count
        system.band[i, 0] = DAMPING / (count * way * way)
    _add_limits(system, points, fresh)
    _add_contacts(system, probes)
    change = _solve(system, RESTING * joints, (count - RESTING) * joints, ORDER * joints)
    return _take_step(system, points, change)  # type: ignore[no-any-return]
