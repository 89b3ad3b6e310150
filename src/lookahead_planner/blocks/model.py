"""What is learned about a world of tiles, seen in images, in which one tile acts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Floats
from lookahead_planner.errors import LookaheadError
from lookahead_planner.networks import Network

Cells = NDArray[np.uint8]
Offsets = NDArray[np.int64]

# A cell holds the number of its tile. Later numbers are things that the agent may move.
BACKGROUND, AGENT, FIRST_THING = 0, 1, 2
# Numbers that describe one column to the value network; `rollout.columns` makes them.
FEATURES = 34
MAX_VIEWS = 600_000
MAX_RADIUS = 3


@dataclass(frozen=True)
class GridModel:
    """A model file's contents, for a task with a `grid`. It holds for a grid of any size.

    tiles: each tile's pixels, (tiles, side, side).
    watched: the cells that decide an action's effect, as rows and columns from the agent, (n, 2).
    effects: (effects, changes, 3), each change a row and column from the agent, and its new tile.
        Effect 0 changes nothing; shorter ones repeat a change.
    world: from `one_hot` of the watched cells to a score for each action and effect.
    value: from one column's features to its part of the steps still needed; see `rollout.columns`.
    conserved: no transition changed the number of things.
    """

    tiles: Cells
    watched: Offsets
    effects: Offsets
    world: Network
    value: Network
    conserved: bool

    @property
    def actions(self) -> int:
        return len(self.world.biases[-1]) // len(self.effects)


def one_hot(views: NDArray[Any], tiles: int) -> Floats:
    """(..., watched) -> (..., watched * tiles). A cell outside the grid is given as `AGENT`."""
    return np.asarray(np.eye(tiles, dtype=np.float32)[views]).reshape(*views.shape[:-1], -1)


def patterns(images: NDArray[Any], side: int) -> NDArray[np.int64]:
    """Each cell's pixels as the bits of a number: (..., height, width) -> (..., rows, columns)."""
    *worlds, height, width = images.shape
    cells = images.reshape(*worlds, height // side, side, width // side, side).swapaxes(-3, -2)
    return np.asarray(cells.reshape(*cells.shape[:-2], -1) @ (1 << np.arange(side * side)))


def read_cells(name: str, images: NDArray[Any], tiles: Cells) -> Cells:
    """Which tile each cell of some 0-or-1 images shows."""
    side = tiles.shape[1]
    numbers = np.full(1 << side * side, len(tiles), np.uint8)
    numbers[patterns(tiles, side).ravel()] = np.arange(len(tiles))
    cells = numbers[patterns(images, side)]
    if cells.max() == len(tiles):
        row, column = np.argwhere(cells == len(tiles))[0][-2:]
        raise LookaheadError(
            f"the {name}'s cell at row {row}, column {column} is not empty, a block or the hand"
        )
    return cells
