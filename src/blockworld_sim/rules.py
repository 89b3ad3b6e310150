"""The block world's rules and pictures, for many worlds at once. Row 0 is at the top."""

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.uint8]

EMPTY, BLOCK, HAND, WALL = range(4)
ACTIONS = 8
MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # left, down, right, up
SPRITES = np.array([[[0] * 3] * 3, [[1] * 3] * 3, [[0, 1, 0], [0, 1, 0], [1, 1, 1]]], np.uint8)


def step(cells: Cells, actions: NDArray[np.int64]) -> Cells:
    """(worlds, rows, columns) and (worlds,) -> the next cells. A refused action changes nothing.

    Actions 0 to 3 move the hand, and 4 to 7 move it with the block directly below it. Nothing may
    leave the grid or enter a block. There is no gravity, but the hand cannot leave a block that has
    nothing under it.
    """
    grid = np.pad(cells, ((0, 0), (2, 2), (2, 2)), constant_values=WALL)
    world, row, column = np.nonzero(grid == HAND)
    (down, right), carry = MOVES[actions % 4].T, actions >= 4
    on_block = grid[world, row + 1, column] == BLOCK
    aloft = on_block & (grid[world, row + 2, column] == EMPTY)
    hand_free = grid[world, row + down, column + right] == EMPTY
    block_free = grid[world, row + 1 + down, column + right] == EMPTY
    # Going down, the hand takes the block's cell; going up, the block takes the hand's.
    can_carry = on_block & (hand_free | (down > 0)) & (block_free | (down < 0))
    moves = np.where(carry, can_carry, hand_free & ~aloft)

    carries = moves & carry
    grid[world[moves], row[moves], column[moves]] = EMPTY
    grid[world[carries], row[carries] + 1, column[carries]] = EMPTY
    row, column = row + down, column + right
    grid[world[moves], row[moves], column[moves]] = HAND
    grid[world[carries], row[carries] + 1, column[carries]] = BLOCK
    return grid[:, 2:-2, 2:-2]


def picture(cells: Cells) -> Cells:
    """(..., rows, columns) -> images of 0 and 1, with 3 x 3 pixels to a cell."""
    *worlds, rows, columns = cells.shape
    return SPRITES[cells].swapaxes(-3, -2).reshape(*worlds, 3 * rows, 3 * columns)


def solved(cells: Cells, target: Cells) -> bool:
    """Whether the blocks stand as in the target, wherever the hand is."""
    return bool(np.array_equal(cells == BLOCK, target == BLOCK))
