"""What the grid's value network reads: for each column, how it differs from the target.

The network is run on each column and the results are added, so it holds for a grid of any size.
The features only measure the two pictures. What they cost in steps is learned.
"""

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.blocks.model import FIRST_THING, Cells
from lookahead_planner.rollout.compiler import compiled, part

# Rows of the scratch table, which has an entry for each column.
COUNT, TOP, SURPLUS, WRONG, TARGET_GAP, BEFORE, AFTER, SCRATCH_ROWS = range(8)


@compiled
def describe(
    grids: Cells, agents: Indices, targets: Cells, border: int, table: Indices, out: Floats
) -> None:
    """Fill `out`, (FEATURES, n * columns).

    grids: (n, rows, columns), each with a border. targets: the same, or one for all.
    agents: the agent's flat place in each grid.
    """
    rows, columns = grids.shape[1] - 2 * border, grids.shape[2] - 2 * border
    for n in range(len(grids)):
        _measure(grids[n], targets[min(n, len(targets) - 1)], border, table)
        x = agents[n] % grids.shape[2] - border
        y = rows + border - 1 - agents[n] // grids.shape[2]
        first, last = x, x
        for c in range(columns):
            if table[WRONG, c]:
                first, last = min(first, c), max(last, c)
        leaning = _within((last - x) - (x - first), 3)
        touching, held_gap = y == table[TOP, x], table[TOP, x] - table[COUNT, x]

        flow = 0  # how many more things than wanted there are to the left
        for c in range(columns):
            count, top, surplus = table[COUNT, c], table[TOP, c], table[SURPLUS, c]
            near = abs(x - c) <= 1
            own = (
                surplus, _within(surplus, 1),
                flow, _within(flow, 1), flow + surplus, _within(flow + surplus, 1),
                table[WRONG, c] - abs(surplus), top - count, table[TARGET_GAP, c],
                min(rows - top, 3), _within(x - c, 1), int(x == c),
                int(x == c - 1), int(x == c + 1),
                near * (y - top), _within(y - top, 3), near * touching, near * held_gap,
                int(x == c and touching), leaning,
                int(table[BEFORE, c] >= 0), int(table[AFTER, c] >= 0),
            )  # fmt: skip
            k = n * columns + c
            for i in range(len(own)):
                out[i, k] = own[i]
            others = (c - 2, c - 1, c + 1, c + 2, table[BEFORE, c], table[AFTER, c])
            for i in range(len(others)):
                j = others[i]
                inside = 0 <= j < columns
                out[len(own) + 2 * i, k] = table[SURPLUS, j] if inside else 0
                out[len(own) + 2 * i + 1, k] = table[COUNT, j] - count if inside else 0
            flow += surplus


@part
def _measure(grid: Cells, target: Cells, border: int, table: Indices) -> None:
    """Each column's things, their top, and the nearest column on each side that is not right."""
    rows, columns = grid.shape[0] - 2 * border, grid.shape[1] - 2 * border
    unfinished = -1
    for c in range(columns):
        count = top = wanted = wanted_top = wrong = 0
        for height in range(1, rows + 1):
            here = grid[np.uint64(rows + border - height), np.uint64(c + border)] >= FIRST_THING
            there = target[np.uint64(rows + border - height), np.uint64(c + border)] >= FIRST_THING
            count, top = count + here, height if here else top
            wanted, wanted_top = wanted + there, height if there else wanted_top
            wrong += here != there
        table[COUNT, c], table[TOP, c], table[SURPLUS, c] = count, top, count - wanted
        table[WRONG, c], table[TARGET_GAP, c] = wrong, wanted_top - wanted
        table[BEFORE, c] = unfinished
        unfinished = c if wrong else unfinished
    unfinished = -1
    for c in range(columns - 1, -1, -1):
        table[AFTER, c] = unfinished
        unfinished = c if table[WRONG, c] else unfinished


@part
def _within(number: int, limit: int) -> int:
    return min(max(number, -limit), limit)
