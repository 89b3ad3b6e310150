"""The paper's two rewards, for the cells after an action that was not refused."""

import math

import numpy as np

from blockworld_sim.rules import BLOCK, HAND, Cells


def overlap(cells: Cells, target: Cells) -> float:
    """The share of blocks that are in place."""
    return float(np.mean(cells[target == BLOCK] == BLOCK))


def distance(cells: Cells, target: Cells) -> float:
    """1 less the distance to the next sub-target, as a share of the grid's diagonal.

    The paper lists one layout's sub-targets by hand. For any layout, the hand is to reach the top
    misplaced block furthest left; once it is on a misplaced block, that block is to reach the
    lowest open place furthest left.
    """
    misplaced = np.argwhere(((cells == BLOCK) & (target != BLOCK)).T)[:, ::-1].tolist()
    places = np.argwhere(((cells != BLOCK) & (target == BLOCK)).T)[:, ::-1].tolist()
    if not misplaced:
        return 1.0
    below = (np.argwhere(cells == HAND)[0] + (1, 0)).tolist()
    place = min(places, key=lambda cell: (cell[1], -cell[0]))
    return 1 - math.dist(below, place if below in misplaced else misplaced[0]) / math.hypot(
        *cells.shape
    )


REWARDS = {"overlap": overlap, "distance": distance}
