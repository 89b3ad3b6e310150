"""Unroll a learned grid model: every action's result for many states, and the cost to go."""

from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices, Mask
from lookahead_planner.blocks import columns
from lookahead_planner.blocks.dense import Dense
from lookahead_planner.blocks.model import AGENT, FEATURES, FIRST_THING, Cells, GridModel, one_hot
from lookahead_planner.rollout.compiler import bind


class Grids(NamedTuple):
    """Some states. cells: (n, places), each grid with its border, flat. agents: (n,), a place."""

    cells: Cells
    agents: Indices

    def take(self, which: Any) -> "Grids":
        return Grids(self.cells[which], self.agents[which])


class GridRollout:
    """A grid model for one size of grid. The network is run once on every view there can be."""

    def __init__(self, model: GridModel, shape: tuple[int, int]) -> None:
        self.shape = shape
        reach = np.concatenate([model.watched, model.effects[..., :2].reshape(-1, 2)])
        self._border = int(np.abs(reach).max(initial=1))
        self._padded = (shape[0] + 2 * self._border, shape[1] + 2 * self._border)
        stride = np.array([self._padded[1], 1])
        self._watched, self._places = model.watched @ stride, model.effects[..., :2] @ stride
        self._tiles = model.effects[..., 2].astype(np.uint8)
        self._moves = self._places[range(len(self._places)), (self._tiles == AGENT).argmax(1)]
        self._outside = self.pack(np.zeros((1, *shape), np.uint8)).cells[0] == AGENT

        kinds, watched = len(model.tiles), len(model.watched)
        self._digits = kinds ** np.arange(watched)
        views = np.arange(kinds**watched)[:, None] // self._digits % kinds
        scores = Dense(model.world)(one_hot(views, kinds).T)
        self._effects = scores.reshape(model.actions, len(model.effects), -1).argmax(1).T.copy()

        self._value, self._table = (
            Dense(model.value),
            np.zeros((columns.SCRATCH_ROWS, shape[1]), int),
        )
        grids, out = np.zeros((1, 1, 1), np.uint8), np.zeros((1, 1), np.float32)
        self._describe = bind(columns.describe, grids, self._moves, grids, 0, self._table, out)

    def pack(self, cells: Cells) -> Grids:
        """(n, rows, columns) -> `Grids`. The border reads as `AGENT`, which no other cell can."""
        bordered = np.full((len(cells), self._padded[0] * self._padded[1]), AGENT, np.uint8)
        self._inside(bordered)[:] = cells
        row, column = np.divmod((cells == AGENT).reshape(len(cells), -1).argmax(1), self.shape[1])
        return Grids(bordered, (row + self._border) * self._padded[1] + column + self._border)

    def unpack(self, grids: Grids) -> Cells:
        """The reverse of `pack`."""
        return self._inside(grids.cells)

    def _inside(self, cells: Cells) -> Cells:
        inner = slice(self._border, -self._border)
        return cells.reshape(-1, *self._padded)[:, inner, inner]

    def effects(self, grids: Grids) -> Indices:
        """Each action's effect in each state, (n, actions). 0 is a refusal."""
        views = grids.cells[
            np.arange(len(grids.agents))[:, None], grids.agents[:, None] + self._watched
        ]
        return np.asarray(self._effects[views @ self._digits])

    def apply(self, grids: Grids, parents: Indices, effects: Indices) -> Grids:
        """The states that effects lead to from `grids.take(parents)`."""
        cells, agents = grids.take(parents)
        places = agents[:, None] + self._places[effects]
        # However wrong a model is, it must not lead the search out of the arrays.
        effects = effects * ~self._outside[places].any(1)
        places = agents[:, None] + self._places[effects]
        cells[np.arange(len(cells))[:, None], places] = self._tiles[effects]
        return Grids(cells, agents + self._moves[effects])

    def step(self, grids: Grids, actions: Any) -> Grids:
        """One action in each state."""
        each = np.arange(len(grids.agents))
        return self.apply(grids, each, self.effects(grids)[each, actions])

    def successors(self, grids: Grids) -> tuple[Grids, Indices, Indices]:
        """Where every action that is not refused leads, with its parent and its number."""
        effects = self.effects(grids)
        parents, actions = effects.nonzero()
        return self.apply(grids, parents, effects[parents, actions]), parents, actions

    def features(self, grids: Grids, targets: Cells) -> Floats:
        """(FEATURES, n * columns). targets: packed cells, one for each state or one for all."""
        out = np.empty((FEATURES, len(grids.agents) * self.shape[1]), np.float32)
        cells, wanted = (
            np.ascontiguousarray(c).reshape(-1, *self._padded) for c in (grids.cells, targets)
        )
        self._describe(
            cells, np.ascontiguousarray(grids.agents), wanted, self._border, self._table, out
        )
        return out

    def cost_to_go(self, grids: Grids, targets: Cells) -> Floats:
        """The value network's estimate of the steps still needed, (n,)."""
        return np.asarray(
            self._value(self.features(grids, targets)).reshape(-1, self.shape[1]).sum(1)
        )


def at_goal(grids: Grids, targets: Cells) -> Mask:
    """Whether each state's things stand as in its target, wherever the agent is."""
    return np.asarray(((grids.cells == targets) | ((grids.cells | targets) < FIRST_THING)).all(1))
