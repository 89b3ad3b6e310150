"""Layouts: the paper's, typed ones, and random ones. Each is a start and a target."""

from collections.abc import Sequence

import numpy as np

from blockworld_sim.rules import BLOCK, EMPTY, HAND, Cells
from lookahead_planner.tasks.grid import Grid

Layout = tuple[Cells, Cells]


def stacks(heights: Sequence[int], rows: int) -> Cells:
    """Columns of blocks of these heights."""
    return np.where(np.arange(rows, 0, -1)[:, None] <= heights, BLOCK, EMPTY).astype(np.uint8)


def paper_layout() -> Layout:
    """The layout of Ayunts and Panov. Its shortest solution has 42 steps."""
    start = stacks([1, 0, 1, 2, 2, 0, 2, 0, 1, 2], 10)
    start[3, 4] = HAND
    return start, stacks([0, 0, 2, 2, 3, 2, 2, 0, 0, 0], 10)


def typed(lines: Sequence[str]) -> Cells:
    """Cells from a task file's lines."""
    codes = {".": EMPTY, "X": BLOCK, "H": HAND}
    return np.array([[codes[sign] for sign in line] for line in lines], np.uint8)


def random_layout(rng: np.random.Generator, grid: Grid) -> Layout:
    """Each block falls on a random column, and the hand is in any free cell.

    A layout is drawn again if its blocks must travel over a quarter of the width on average. That
    is 1 in 23 at the usual size, where some of those cannot be solved in 100 steps.
    """
    even = np.ones(grid.columns)
    while True:
        start, target = (_dropped(rng, grid, grid.blocks, even) for _ in range(2))
        carrying = np.abs(np.cumsum(start.sum(0, int) - target.sum(0, int))).sum()
        if 0 < carrying <= max(1, grid.blocks * grid.columns / 4):
            start.flat[rng.choice(np.flatnonzero(start == EMPTY))] = HAND
            return start, target


def varied_layout(rng: np.random.Generator, grid: Grid) -> Layout:
    """For learning: also towers, other numbers of blocks, and often the hand on a block."""
    blocks = min(grid.room, int(rng.integers((grid.blocks + 1) // 2, grid.blocks * 3 // 2 + 1)))
    evenness = np.full(grid.columns, 10 ** rng.uniform(-0.5, 2))
    start, target = (_dropped(rng, grid, blocks, rng.dirichlet(evenness)) for _ in range(2))
    free = start == EMPTY
    if rng.random() < 0.5:
        free &= np.roll(start == BLOCK, -1, axis=0)
    start.flat[rng.choice(np.flatnonzero(free))] = HAND
    return start, target


def _dropped(rng: np.random.Generator, grid: Grid, blocks: int, odds: np.ndarray) -> Cells:
    """Stacks that leave two rows free, so that a block can be carried over any of them."""
    heights, tallest = np.zeros(grid.columns, int), grid.rows - 2
    while left := blocks - heights.sum():
        chances = (odds + 1e-9) * (heights < tallest)
        heights = np.minimum(heights + rng.multinomial(left, chances / chances.sum()), tallest)
    return stacks(heights.tolist(), grid.rows)
