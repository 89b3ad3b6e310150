"""RRT-Connect (Kuffner and LaValle, 2000), from one start to any of several goals."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.collision.layout import Layout
from lookahead_planner.collision.lines import is_free, row
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.rollout.compiler import bind, compiled, part, routine
from lookahead_planner.rollout.lanes import (
    LANES,
    above,
    bits,
    lane,
    lane_numbers,
    least,
    load,
    lowest_bit,
    minimum,
    numbers_of,
    skip,
    where,
    zeros,
)

MAX_NODES = 8192  # in each tree
STARTS, GOALS = range(2)
# The longest line, in shares of the box's diagonal.
STEP = 0.08
# The share of samples that are a random step from a random node. Uniform ones all pull on the same
# few nodes of a tree that is in a corner, and it never gets out if those are hemmed in.
LOCAL = 0.25
# The larger tree gets one in this many.
TURN = 16


class Nodes(NamedTuple):
    """positions: (2 * MAX_NODES, joints), the start's tree and then the goals'.

    scaled: the same by joints, in shares of `box`, for finding the nearest.
    box: (2, joints), the low corner and the sides of where samples are drawn.
    ends: (2,), the first unused node of each tree. met: (2,), the nodes that joined them.
    """

    positions: Doubles
    scaled: Floats
    parents: Indices
    box: Doubles
    ends: Indices
    met: Indices
    sample: Doubles


class Trees:
    """Two trees of free lines. They grow a few samples at a time, in bounded memory."""

    def __init__(self, layout: Layout, joints: int) -> None:
        self._nodes = Nodes(
            np.zeros((2 * MAX_NODES, joints)),
            np.zeros((joints, 2 * MAX_NODES + LANES), np.float32),
            np.zeros(2 * MAX_NODES, np.int64),
            np.zeros((2, joints)),
            np.zeros(2, np.int64),
            np.zeros(2, np.int64),
            np.zeros(joints),
        )
        self._grow = bind(_grow, layout, self._nodes, self._nodes.box)

    @property
    def full(self) -> bool:
        return bool(self._nodes.ends[0] == MAX_NODES or self._nodes.ends[1] == 2 * MAX_NODES)

    def plant(self, start: Doubles, low: Doubles, high: Doubles, goals: list[Doubles]) -> None:
        """Begin again, with samples from this box."""
        self._nodes.box[:] = low, np.maximum(high - low, 1e-9)
        self._nodes.ends[:] = 0, MAX_NODES
        self._add_root(STARTS, start)
        for goal in goals:
            self.add_goal(goal)

    def add_goal(self, goal: Doubles) -> None:
        if not self.full:
            self._add_root(GOALS, goal)

    def grow(self, layout: Layout, random: np.random.Generator, samples: int) -> Doubles | None:
        """A free path, (n, joints), once the trees meet."""
        nodes = self._nodes
        if not self._grow(layout, nodes, random.random((samples, len(nodes.sample) + 2))):
            return None
        first, second = ([node] for node in nodes.met.tolist())
        for branch in (first, second):
            while (parent := nodes.parents[branch[-1]]) != NONE:
                branch.append(parent)
        return nodes.positions[first[::-1] + second]

    def _add_root(self, tree: int, position: Doubles) -> None:
        nodes = self._nodes
        node = nodes.ends[tree]
        nodes.positions[node], nodes.parents[node] = position, NONE
        nodes.scaled[:, node] = position / nodes.box[1]
        nodes.ends[tree] += 1


@routine
def _nearest(nodes: Nodes, tree: int) -> tuple[int, float]:
    """The node that is nearest to the sample, and how near, in shares of the box's diagonal."""
    best, places, joints = zeros() + np.inf, zeros(), len(nodes.sample)
    for first in range(tree * MAX_NODES, nodes.ends[tree], LANES):
        total, here = zeros(), first + lane_numbers()
        for j in range(joints):
            column = skip(numbers_of(nodes.scaled), j * nodes.scaled.shape[1] + first)
            offset = load(column, LANES, zeros()) - nodes.sample[j] / nodes.box[1, j]
            total += offset * offset
        total = where(above(nodes.ends[tree], here), total, best)
        places, best = where(above(best, total), here, places), minimum(best, total)
    square = least(best)
    return int(lane(places, lowest_bit(~bits(above(best, square))))), np.sqrt(square / joints)


@part
def _extend(layout: Layout, nodes: Nodes, tree: int, parent: int, share: float) -> bool:
    """Add a node this share of the way from a parent to the sample, if that line is free."""
    node, positions = nodes.ends[tree], nodes.positions
    if node == (tree + 1) * MAX_NODES:
        return False
    for j in range(len(nodes.sample)):
        positions[node, j] = positions[parent, j] + share * (nodes.sample[j] - positions[parent, j])
        nodes.scaled[j, node] = positions[node, j] / nodes.box[1, j]
    if not is_free(layout, row(positions, parent), row(positions, node)):
        return False
    nodes.parents[node] = parent
    nodes.ends[tree] += 1
    return True


@compiled
def _grow(layout: Layout, nodes: Nodes, draws: Doubles) -> bool:
    """Extend one tree towards each sample, and then the other one towards its new node.

    draws: (n, joints + 2), uniform from 0 to 1.
    """
    ends, sample = nodes.ends, nodes.sample
    for i in range(len(draws)):
        # A tree that is stuck stays the smaller one, so the other has a turn now and then.
        tree = GOALS if (ends[STARTS] < ends[GOALS] - MAX_NODES) == (i % TURN == 0) else STARTS
        local, box = draws[i, -1] < LOCAL, nodes.box
        parent = tree * MAX_NODES + int(draws[i, -2] * (ends[tree] - tree * MAX_NODES))
        for j in range(len(sample)):
            place = draws[i, j]
            if local:
                here = (nodes.positions[parent, j] - box[0, j]) / box[1, j]
                reach = 2 * STEP * draws[i, -1] / LOCAL
                place = min(max(here + (2 * place - 1) * reach, 0.0), 1.0)
            sample[j] = box[0, j] + place * box[1, j]
        distance = 0.0
        if not local:
            parent, distance = _nearest(nodes, tree)
        if not _extend(layout, nodes, tree, parent, STEP / max(distance, STEP)):
            continue
        nodes.met[tree] = ends[tree] - 1
        for j in range(len(sample)):
            sample[j] = nodes.positions[ends[tree] - 1, j]
        tree = 1 - tree
        parent, distance = _nearest(nodes, tree)
        for left in range(int(distance / STEP) + 1, 0, -1):
            if not _extend(layout, nodes, tree, parent, 1 / left):
                break
            if left == 1:
                nodes.met[tree] = parent
                return True
            parent = ends[tree] - 1
    return False
