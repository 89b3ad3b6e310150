"""The shortest solution of a block world task, by A* on the true rules. Not part of the product.

A state is the stacks' heights, the hand's place, and whether it holds a block in the air.
"""

import heapq

import numba
import numpy as np

from blockworld_sim.rules import BLOCK, HAND


def shortest(cells: np.ndarray, target: np.ndarray) -> int:
    """For plain stacks on up to 15 rows and 13 columns."""
    row, column = np.argwhere(cells == HAND)[0]
    heights, wanted = ((grid == BLOCK).sum(0) for grid in (cells, target))
    return _search(heights, wanted, column, len(cells) - 1 - row, len(cells))


@numba.njit(cache=True)
def _key(heights, x, y, aloft):
    key = 0
    for height in heights:
        key = key << 4 | height
    return (key << 8 | x << 4 | y) << 1 | aloft


@numba.njit(cache=True)
def _bound(heights, wanted, x, y, aloft):
    """Moves that no solution can do without. A move is sideways or vertical, so the two add up."""
    first, last, lift = x, x, (y - 1) * aloft
    for c in range(len(heights)):
        lift += (heights[c] * (heights[c] - 1) - wanted[c] * (wanted[c] - 1)) // 2
        if heights[c] != wanted[c]:
            first, last = min(first, c), max(last, c)
    flow = sideways = 0
    for c in range(first, last):  # each block crosses the edge after c, and the hand comes back
        flow += heights[c] - wanted[c] + (aloft if c == x else 0)
        sideways += 2 * abs(flow) - ((flow > 0) == (x <= c)) if flow else 1
    return sideways + abs(lift)


@numba.njit(cache=True)
def _search(heights, wanted, x, y, rows):
    start = _key(heights, x, y, 0)
    goal, fewest, queue = _key(wanted, 0, 0, 0) >> 9, {start: 0}, [(0, 0, start)]
    while queue:
        _, behind, key = heapq.heappop(queue)
        if -behind > fewest[key]:
            continue
        if key >> 9 == goal:
            return -behind
        x, y, aloft = key >> 5 & 15, key >> 1 & 15, key & 1
        for action in range(4 * aloft, 8):
            for c in range(len(heights)):
                heights[-1 - c] = key >> (9 + 4 * c) & 15
            carry = action >= 4
            if carry and not aloft:
                if y != heights[x] or y == 0:
                    break
                heights[x] -= 1
            to_x, to_y = x + (-1, 0, 1, 0)[action % 4], y + (0, -1, 0, 1)[action % 4]
            if not (0 <= to_x < len(heights) and heights[to_x] + carry <= to_y < rows):
                continue
            if carry and to_y == heights[to_x] + 1:
                heights[to_x] += 1
                carry = False
            after = _key(heights, to_x, to_y, carry)
            if after not in fewest or fewest[after] > 1 - behind:
                fewest[after] = 1 - behind
                bound = _bound(heights, wanted, to_x, to_y, int(carry))
                heapq.heappush(queue, (1 - behind + bound, behind - 1, after))
    return -1
