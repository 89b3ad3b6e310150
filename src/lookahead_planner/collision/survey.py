"""Every distance that matters, for the poses in the lanes.

The motion between two poses is judged from its ends. A sphere's centre that is at least `d` from
a shape at both ends of a chord `c` is at least `sqrt(d**2 - c**2 / 4)` from it in between, and the
true path strays from that chord by no more than its sagitta.
"""

from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.collision.layout import CENTRES, CUTOFFS, TIMES, Layout
from lookahead_planner.collision.scene import BALL, CENTRE, DISC, HALF, SHAPE, VELOCITY
from lookahead_planner.collision.skeleton import (
    ORIGIN,
    Point,
    dot,
    frame_of,
    minus,
    place_links,
    point_at,
)
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.functions import Lanes, Pointer
from lookahead_planner.rollout.lanes import (
    LANES,
    above,
    bits,
    lane,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    numbers_of,
    skip,
    sqrt,
    vectors,
    zeros,
)

# Metres, for rounding. A pose may be this much too close, and the motion between poses twice that.
TOLERANCE = 1e-5


class Listing(NamedTuple):
    """Which contacts to list, of those that are nearer than their lane's cutoff.

    most: for each lane; 0 lists none. each: the most for one link and one obstacle.
    excusing: whether to add what a link is allowed below the clearance to its distance.
    """

    most: int
    each: int
    excusing: bool


@part
def distance_to(shape: Pointer, point: Point, time: Lanes) -> Lanes:
    """The signed distance from a point to a row of `Scene.shapes`."""
    x, y, z = minus(point, point_at(shape, CENTRE))
    vx, vy, vz = point_at(shape, VELOCITY)
    offset = x - time * vx, y - time * vy, z - time * vz
    x, y, z = (
        dot(offset, point_at(shape, 0)),
        dot(offset, point_at(shape, 3)),
        dot(offset, point_at(shape, 6)),
    )
    flat = _beyond(maximum(x, -x) - shape[HALF], maximum(y, -y) - shape[HALF + 1]) - shape[DISC]
    return _beyond(flat, maximum(z, -z) - shape[HALF + 2]) - shape[BALL]


@part
def _beyond(a: Lanes, b: Lanes) -> Lanes:
    """The signed distance to a right-angled corner, from those to its two sides."""
    outside_a, outside_b = maximum(a, 0.0), maximum(b, 0.0)
    return sqrt(outside_a * outside_a + outside_b * outside_b) + minimum(maximum(a, b), 0.0)


@part
def _apart(a: Point, b: Point) -> Lanes:
    offset = minus(a, b)
    return sqrt(dot(offset, offset))


@part
def centre_of(scratch: Pointer, sphere: int) -> Point:
    return point_at(scratch, CENTRES + 3 * sphere)


@routine
def _place(frame: Pointer, spheres: Pointer, scratch: Pointer, first: int, end: int) -> None:
    for axis in range(3):
        row, origin = point_at(frame, 3 * axis), frame[ORIGIN + axis]
        for i in range(first, end):
            scratch[CENTRES + 3 * i + axis] = origin + dot(row, point_at(spheres, 4 * i))


@part
def _place_spheres(layout: Layout, index: int) -> None:
    link = layout.links[index]
    if not link.placed:
        frame, link.placed = frame_of(layout.skeleton, index), 1
        _place(frame, numbers_of(layout.spheres), vectors(layout.scratch), link.first, link.end)


@part
def _judge(gap: Any, distance: Lanes, radius: float, needed: float) -> int:
    """Bits for the lanes that are too close, and above them for those too close to move on from."""
    slack = distance - (needed - np.float32(TOLERANCE))
    spare = slack + (np.float32(TOLERANCE) - gap.sagitta)
    covered = spare * (maximum(spare, 0.0) + 2 * maximum(zeros(), radius + needed))
    doubtful = above(gap.chord * gap.chord * np.float32(0.25), covered)
    return bits(above(0.0, slack)) | bits(doubtful) << LANES  # type: ignore[no-any-return]


@routine
def _list(
    layout: Layout, listing: Listing, distances: Lanes, names: tuple[int, int, int, int]
) -> None:
    """Insert a contact into the list of each lane where it is near enough."""
    link, other, sphere, partner = names
    scratch, each = vectors(layout.scratch), listing.each if partner == NONE else 1
    if listing.excusing:
        distances += layout.status[0].clearance - layout.allowed[link, other]
    near = bits(above(scratch[CUTOFFS], distances))
    while near:
        i = lowest_bit(near)
        near &= near - 1
        found, count, distance = layout.found[i], layout.counts[i], lane(distances, i)
        # It takes the place of the last of its kind if there are enough of those, or of the last.
        slot, alike = min(count, listing.most - 1), 0
        for k in range(count):
            if found[k].link == link and found[k].other == other:
                alike += 1
                slot = k if alike == each else slot
        if slot < count and found[slot].distance <= distance:
            continue
        layout.counts[i] = max(count, slot + 1)
        while slot and found[slot - 1].distance > distance:
            found[slot] = found[slot - 1]
            slot -= 1
        new = found[slot]
        new.distance, new.link, new.other = distance, link, other
        new.sphere, new.partner = sphere, partner
        if layout.counts[i] == listing.most:
            numbers_of(scratch)[CUTOFFS * LANES + i] = found[listing.most - 1].distance


@part
def _reach(layout: Layout, gap: Any) -> Lanes:
    """Nothing that is further than this from a link can matter."""
    return vectors(layout.scratch)[CUTOFFS] + (gap.sagitta + gap.chord * np.float32(0.5))


@part
def _against_obstacles(layout: Layout, gap: Any, needed: float, listing: Listing) -> int:
    scratch, spheres, link = vectors(layout.scratch), layout.spheres, layout.links[gap.link]
    status, time, verdict = layout.status[0], scratch[TIMES], 0
    x, y, z = middle = centre_of(scratch, gap.link)
    size = _reach(layout, gap) + spheres[gap.link, 3] + maximum(time, -time) * status.speed
    box = (
        *(least(x - size), least(y - size), least(z - size)),
        *(-least(-x - size), -least(-y - size), -least(-z - size)),
    )
    bounds, stride = numbers_of(layout.bounds), layout.bounds.shape[1]
    for first in range(0, status.obstacles, LANES):
        near = (1 << min(LANES, status.obstacles - first)) - 1
        for axis in range(3):
            low = load(skip(bounds, axis * stride + first), LANES, zeros())
            high = load(skip(bounds, (axis + 3) * stride + first), LANES, zeros())
            near &= bits(above(box[axis + 3], low)) & bits(above(high, box[axis]))
        while near:
            obstacle = first + lowest_bit(near)
            near &= near - 1
            shape = skip(numbers_of(layout.shapes), obstacle * SHAPE)
            distance = distance_to(shape, middle, time) - spheres[gap.link, 3]
            if not bits(above(_reach(layout, gap), distance)):
                continue
            _place_spheres(layout, gap.link)
            other = len(layout.links) + obstacle
            allowed = min(needed, layout.allowed[gap.link, other])
            for i in range(link.first, link.end):
                distance = distance_to(shape, centre_of(scratch, i), time) - spheres[i, 3]
                if not listing.most:
                    verdict |= _judge(gap, distance, spheres[i, 3], allowed)
                elif bits(above(scratch[CUTOFFS], distance)):
                    _list(layout, listing, distance, (gap.link, other, i, NONE))
    return verdict


@part
def _against_link(layout: Layout, gap: Any, needed: float, listing: Listing) -> int:
    scratch, spheres, verdict = vectors(layout.scratch), layout.spheres, 0
    middle, reach = centre_of(scratch, gap.other), _reach(layout, gap) + spheres[gap.other, 3]
    if not bits(above(reach + spheres[gap.link, 3], _apart(centre_of(scratch, gap.link), middle))):
        return 0
    _place_spheres(layout, gap.link)
    link, other = layout.links[gap.link], layout.links[gap.other]
    allowed = min(needed, layout.allowed[gap.link, gap.other])
    for i in range(link.first, link.end):
        centre = centre_of(scratch, i)
        if not bits(above(reach + spheres[i, 3], _apart(centre, middle))):
            continue
        _place_spheres(layout, gap.other)
        for k in range(other.first, other.end):
            radius = spheres[i, 3] + spheres[k, 3]
            distance = _apart(centre, centre_of(scratch, k)) - radius
            if not listing.most:
                verdict |= _judge(gap, distance, radius, allowed)
            elif bits(above(scratch[CUTOFFS], distance)):
                _list(layout, listing, distance, (gap.link, gap.other, i, k))
    return verdict


@routine
def survey(layout: Layout, needed: float, listing: Listing) -> int:
    """Either judge the lanes, as `_judge` does for the distance `needed`, or list their contacts.

    The caller sets the joints, times and cutoffs, and each gap's chord and sagitta.
    """
    place_links(layout.skeleton)
    spheres, scratch = numbers_of(layout.spheres), vectors(layout.scratch)
    for i in range(len(layout.links)):
        layout.links[i].placed = 0
        _place(frame_of(layout.skeleton, i), spheres, scratch, i, i + 1)
    verdict = 0
    for i in range(len(layout.gaps)):
        gap = layout.gaps[i]
        if gap.other == NONE:
            verdict |= _against_obstacles(layout, gap, np.float32(needed), listing)
        else:
            verdict |= _against_link(layout, gap, np.float32(needed), listing)
    return verdict
