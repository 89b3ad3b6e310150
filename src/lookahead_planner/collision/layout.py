"""The arrays that compiled queries read and write, laid out once for a body."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.collision.scene import CAPACITY, Scene
from lookahead_planner.collision.skeleton import Skeleton
from lookahead_planner.kinematics.body import Body
from lookahead_planner.kinematics.tree import NONE, Tree
from lookahead_planner.rollout.lanes import LANES, memory

MAX_CONTACTS = 256
# Far more than a line can need: each level of its subdivision leaves at most `LANES` spans.
MAX_SPANS = 32 * LANES

# A link's spheres, and whether they have been placed for the poses in the lanes.
LINK = np.dtype([("first", "i8"), ("end", "i8"), ("placed", "i8")])
# A gap lies between a link and another, or the obstacles if that is `NONE`. Between two poses that
# are checked, a sphere travels along a chord, and strays from it by up to a sagitta.
GAP = np.dtype([("link", "i8"), ("other", "i8"), ("chord", "f4"), ("sagitta", "f4")])
# `other` counts the links and then the obstacles; `partner` is a sphere, if `other` is a link.
FOUND = np.dtype(
    [("distance", "f8"), ("link", "i8"), ("other", "i8"), ("sphere", "i8"), ("partner", "i8")]
)
# The scene's count of obstacles and top speed, and the distance to keep.
STATUS = np.dtype([("obstacles", "i8"), ("speed", "f8"), ("clearance", "f8")])
LEVER, TURN, SLIDE = range(3)
TIMES, CUTOFFS, CENTRES = range(3)


class Layout(NamedTuple):
    """spheres: (n, 4), first one around each link's spheres, and then the body's own.

    levers: (gaps, 3, joints). For each unit of a joint, the most that a gap's spheres can move
        while sliding joints are at 0, how far its links turn, and how far they slide.
    allowed: (links, links + obstacles), the distance that each has to keep from each.
    scratch: lanes of `TIMES`, `CUTOFFS` and the spheres' `CENTRES`.
    found, counts: (LANES, MAX_CONTACTS) and (LANES,), each lane's contacts, nearest first.
    motion: (2, joints), the most that each joint moves between two poses, and is from 0.
    spans: (MAX_SPANS, 2), parts of a line that are still to be checked.
    """

    skeleton: Skeleton
    links: NDArray[Any]
    spheres: Floats
    gaps: NDArray[Any]
    levers: Doubles
    shapes: Floats
    bounds: Floats
    allowed: Floats
    status: NDArray[Any]
    scratch: Floats
    found: NDArray[Any]
    counts: Indices
    motion: Doubles
    spans: Doubles


def layout_of(body: Body, skeleton: Skeleton, scene: Scene, clearance: float) -> Layout:
    tree, count = body.tree, len(body.tree.links)
    own = [body.spheres[body.owners == link] for link in range(count)]
    edges = count + np.searchsorted(body.owners, np.arange(count + 1))
    pairs = [(link, NONE) for link in np.flatnonzero(body.moving)[::-1] if len(own[link])]
    pairs += [(a, b) for a, b in body.pairs if len(own[a]) and len(own[b])]
    levers = [_levers(tree, own, a, b) + _levers(tree, own, b, a) for a, b in pairs]
    spheres = np.vstack([*map(_around, own), body.spheres], dtype=np.float32)
    return Layout(
        skeleton,
        np.array([(edges[i], edges[i + 1], 0) for i in range(count)], LINK),
        spheres,
        np.array([(*pair, 0, 0) for pair in pairs], GAP),
        np.reshape(levers, (-1, 3, len(tree.joints))),
        scene.shapes,
        scene.bounds,
        np.full((count, count + CAPACITY), clearance, np.float32),
        np.array([(0, 0, clearance)], STATUS),
        memory(CENTRES + 3 * len(spheres), (LANES,)),
        np.zeros((LANES, MAX_CONTACTS), FOUND),
        np.zeros(LANES, np.int64),
        np.zeros((2, len(tree.joints))),
        np.zeros((MAX_SPANS, 2)),
    )


def _around(spheres: Doubles) -> Doubles:
    if not len(spheres):
        return np.zeros(4)
    centres, radii = spheres[:, :3], spheres[:, 3:]
    middle = ((centres - radii).min(0) + (centres + radii).max(0)) / 2
    return np.append(middle, (np.linalg.norm(centres - middle, axis=1) + radii[:, 0]).max())


def _levers(tree: Tree, own: list[Doubles], link: int, other: int) -> Doubles:
    """`Layout.levers` of the joints that carry `link` but not `other`."""
    levers, shared = np.zeros((3, len(tree.joints))), {NONE}
    while other != NONE:
        shared.add(other)
        other = tree.parents[other]
    # Wherever the joints so far are, each centre is within its `play` of its point.
    points, play = own[link][:, :3], 0.0
    while link not in shared:
        if (joint := tree.drivers[link]) != NONE:
            axis, rate = tree.axes[link], abs(tree.multipliers[link])
            if tree.sliding[link]:
                levers[(LEVER, SLIDE), joint] += rate
            else:
                on_axis = np.outer(points @ axis, axis)
                points, play = on_axis, play + np.linalg.norm(points - on_axis, axis=1)
                levers[(LEVER, TURN), joint] += rate * np.max(play), rate
        points = points @ tree.rotations[link].T + tree.translations[link]
        link = tree.parents[link]
    return levers
