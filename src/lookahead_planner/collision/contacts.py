"""The nearest contacts at some poses, and how their distances change with the joints."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.layout import CUTOFFS, TIMES, Layout
from lookahead_planner.collision.lines import set_times
from lookahead_planner.collision.scene import SHAPE
from lookahead_planner.collision.skeleton import (
    Point,
    dot,
    fill_lanes,
    frame_of,
    minus,
    velocity_at,
)
from lookahead_planner.collision.survey import Listing, centre_of, distance_to, survey
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.rollout.compiler import compiled, part
from lookahead_planner.rollout.functions import Lanes, Pointer
from lookahead_planner.rollout.lanes import (
    LANES,
    above,
    lane,
    lane_numbers,
    numbers_of,
    skip,
    vectors,
    where,
    zeros,
)

# Metres between the points from which a shape's normal is found.
NUDGE = 5e-4


@part
def _lane_of(point: Point, index: int) -> Point:
    return lane(point[0], index), lane(point[1], index), lane(point[2], index)


@part
def _away_from(shape: Pointer, point: Point, time: float) -> Point:
    """The direction in which the distance to a shape grows, by central differences."""
    order = lane_numbers()

    def nudged(axis: int) -> Lanes:
        forth, back = above(order, 2 * axis - 0.5), above(order, 2 * axis + 0.5)
        return point[axis] + NUDGE * (forth - 2 * back + above(order, 2 * axis + 1.5))

    found = distance_to(shape, (nudged(0), nudged(1), nudged(2)), zeros() + time)
    forth = lane(found, 0), lane(found, 2), lane(found, 4)
    return minus(forth, (lane(found, 1), lane(found, 3), lane(found, 5)))


@part
def _add_gradient(layout: Layout, index: int, slot: int, gradient: Pointer) -> None:
    found, scratch, skeleton = layout.found[index, slot], vectors(layout.scratch), layout.skeleton
    centre = centre_of(scratch, found.sphere)
    point = _lane_of(centre, index)
    if found.partner == NONE:
        shape = skip(numbers_of(layout.shapes), (found.other - len(layout.links)) * SHAPE)
        normal = _away_from(shape, point, lane(scratch[TIMES], index))
    else:
        normal = minus(point, _lane_of(centre_of(scratch, found.partner), index))
    scale = 1 / max(np.sqrt(dot(normal, normal)), 1e-12)
    for link, sign in ((found.link, scale), (0 if found.partner == NONE else found.other, -scale)):
        while link:
            if skeleton.drivers[link] != NONE:
                rate = dot(velocity_at(frame_of(skeleton, link), centre), normal)
                gradient[skeleton.drivers[link]] += sign * lane(rate, index)
            link = skeleton.parents[link]


@compiled
def find_contacts(
    layout: Layout,
    positions: Doubles,
    times: Doubles,
    within: float,
    listing: Listing,
    distances: Doubles,
    gradients: Doubles,
) -> None:
    """As `Checker.contacts`, where `gradients` may be empty. The last lanes' lists remain."""
    scratch, joints = vectors(layout.scratch), positions.shape[1]
    for i in range(len(layout.gaps)):
        layout.gaps[i].chord = layout.gaps[i].sagitta = 0.0
    for i in range(gradients.size):
        numbers_of(gradients)[i] = 0.0
    for first in range(0, len(positions), LANES):
        fill_lanes(layout.skeleton, positions, first)
        set_times(layout, times, first)
        used = above(len(positions) - first, lane_numbers())
        scratch[CUTOFFS] = where(used, zeros() + within, zeros() - np.inf)
        for i in range(LANES):
            layout.counts[i] = 0
        survey(layout, 0.0, listing)
        for i in range(min(LANES, len(positions) - first)):
            for k in range(listing.most):
                listed = k < layout.counts[i]
                distances[first + i, k] = layout.found[i, k].distance if listed else within
                if listed and gradients.size:
                    slot = (first + i) * listing.most + k
                    _add_gradient(layout, i, k, skip(numbers_of(gradients), slot * joints))
