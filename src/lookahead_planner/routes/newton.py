"""Damped least squares on a link's pose, from a seed in each lane."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.collision.skeleton import (
    ANGULAR,
    ORIGIN,
    Skeleton,
    cross,
    dot,
    fill_lanes,
    frame_of,
    place_links,
    point_at,
    velocity_at,
)
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.rollout.compiler import compiled, part
from lookahead_planner.rollout.functions import Lanes, Pointer, clip
from lookahead_planner.rollout.lanes import (
    LANES,
    above,
    bits,
    lane,
    maximum,
    numbers_of,
    skip,
    sqrt,
    vectors,
    zeros,
)

# The scratch holds the target's frame, the error, a 6 x 6 system, and then a `COLUMN` a joint:
# that joint's column of the Jacobian, and 1 unless a limit holds it.
ERROR, SYSTEM, JACOBIAN, FREE, COLUMN = 12, 18, 54, 6, 7
ITERATIONS = 24
# Of the squared error, which is in shares of the arm's size.
CONVERGED, DAMPING, LEAST_DAMPING = 1e-11, 0.1, 3e-6


class Chain(NamedTuple):
    """limits: (2, joints). size: in metres, to make errors comparable with angles."""

    skeleton: Skeleton
    link: int
    size: float
    limits: Doubles
    scratch: Floats


@part
def _errors(chain: Chain, turning: float) -> tuple[Lanes, Lanes]:
    """Write the weighted error, and return the squares of the distance and about the angle."""
    frame, scratch = frame_of(chain.skeleton, chain.link), vectors(chain.scratch)
    error, trace = skip(scratch, ERROR), zeros()
    for i in range(3):
        error[i], error[3 + i] = scratch[ORIGIN + i] - frame[ORIGIN + i], zeros()
    for i in range(3):
        axis = frame[i], frame[3 + i], frame[6 + i]
        wanted = scratch[i], scratch[3 + i], scratch[6 + i]
        trace, turn = trace + dot(axis, wanted), cross(axis, wanted)
        for k in range(3):
            error[3 + k] += turn[k]
    # This makes it twice the sine of half the angle. At half a turn, any direction is a start.
    scale, reversed_ = 1 / sqrt(maximum(1 + trace, 1e-4)), above(1e-4, 1 + trace)
    for i in range(3):
        error[3 + i] = error[3 + i] * scale + reversed_
    offset, turn = point_at(error, 0), point_at(error, 3)
    for i in range(3):
        error[i], error[3 + i] = offset[i] * (1 / chain.size), turn[i] * turning
    return dot(offset, offset), dot(turn, turn)


@part
def _jacobian(chain: Chain, turning: float) -> None:
    skeleton, link, columns = chain.skeleton, chain.link, skip(vectors(chain.scratch), JACOBIAN)
    origin = point_at(frame_of(skeleton, link), ORIGIN)
    for j in range(chain.limits.shape[1]):
        for i in range(6):
            columns[j * COLUMN + i] = zeros()
    while link:
        if skeleton.drivers[link] != NONE:
            frame, column = frame_of(skeleton, link), skip(columns, skeleton.drivers[link] * COLUMN)
            velocity = velocity_at(frame, origin)
            for i in range(3):
                column[i] += velocity[i] * (1 / chain.size)
                column[3 + i] += frame[ANGULAR + i] * turning
        link = skeleton.parents[link]


@part
def _solve(system: Pointer, right: Pointer) -> None:
    """Gaussian elimination, in place, on the upper half of a positive definite 6 x 6 matrix."""
    for i in range(6):
        system[7 * i] = 1 / maximum(system[7 * i], LEAST_DAMPING)
        for k in range(i + 1, 6):
            factor = system[6 * i + k] * system[7 * i]
            right[k] -= factor * right[i]
            for m in range(k, 6):
                system[6 * k + m] -= factor * system[6 * i + m]
    for i in range(5, -1, -1):
        for k in range(i + 1, 6):
            right[i] -= system[6 * i + k] * right[k]
        right[i] *= system[7 * i]


@part
def _step(chain: Chain, damping: Lanes) -> None:
    scratch, joints = vectors(chain.scratch), vectors(chain.skeleton.joints)
    system, error, columns = skip(scratch, SYSTEM), skip(scratch, ERROR), skip(scratch, JACOBIAN)
    for i in range(6):
        for k in range(i, 6):
            total = damping if i == k else zeros()
            for j in range(chain.limits.shape[1]):
                column = skip(columns, j * COLUMN)
                total += column[FREE] * column[i] * column[k]
            system[6 * i + k] = total
    _solve(system, error)
    for j in range(chain.limits.shape[1]):
        column, low, high = skip(columns, j * COLUMN), chain.limits[0, j], chain.limits[1, j]
        change = dot(point_at(column, 0), point_at(error, 0))
        change += dot(point_at(column, 3), point_at(error, 3))
        wanted = joints[j] + change
        joints[j] = clip(joints[j] + column[FREE] * change, low, high)
        column[FREE] = 1 - above(wanted, high) - above(low, wanted)


@compiled
def converge(
    chain: Chain, targets: Doubles, turning: float, chained: bool, seeds: Doubles, errors: Doubles
) -> None:
    """Move each of (n, joints) seeds, in place, until the link is at its target.

    targets: (n, 12), as frames. turning: the weight of an angle; 0 leaves the orientation free.
    chained: whether each but the first starts from the result before it.
    errors: (n, 2), the distance and angle that remain.
    """
    scratch, joints = vectors(chain.scratch), vectors(chain.skeleton.joints)
    count = 1 if chained else LANES
    for first in range(0, len(seeds), count):
        if not (chained and first):
            fill_lanes(chain.skeleton, seeds, first)
        used = min(count, len(seeds) - first)
        for i in range(LANES):
            for k in range(ERROR):
                numbers_of(scratch)[k * LANES + i] = targets[first + min(i, used - 1), k]
        for j in range(seeds.shape[1]):
            joints[j] = clip(joints[j], chain.limits[0, j], chain.limits[1, j])
            scratch[JACOBIAN + j * COLUMN + FREE] = zeros() + 1
        distance = angle = zeros()
        for iteration in range(ITERATIONS + 1):
            place_links(chain.skeleton)
            distance, angle = _errors(chain, turning)
            error = distance * (1 / chain.size**2) + angle * turning**2
            if iteration == ITERATIONS or not bits(above(error, CONVERGED)) & (1 << used) - 1:
                break
            _jacobian(chain, turning)
            _step(chain, DAMPING * error + LEAST_DAMPING)
        for i in range(used):
            errors[first + i, 0] = np.sqrt(lane(distance, i))
            errors[first + i, 1] = 2 * np.arcsin(min(np.sqrt(lane(angle, i)) / 2, 1.0))
            for j in range(seeds.shape[1]):
                seeds[first + i, j] = lane(joints[j], i)
