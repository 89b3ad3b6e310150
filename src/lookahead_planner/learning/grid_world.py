"""Learn a grid's world model from (image, action, next image) alone."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray

from lookahead_planner.blocks import model as grid
from lookahead_planner.blocks.model import AGENT, MAX_RADIUS, Cells, GridModel, Offsets
from lookahead_planner.blocks.rollout import GridRollout
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track
from lookahead_planner.simulators import GridSimulator

WALK_STEPS = 40
UPDATES = 1500
BATCH = 512
AROUND = np.array(list(product(range(-MAX_RADIUS, MAX_RADIUS + 1), repeat=2)))


@dataclass(frozen=True)
class Walks:
    """Random play. cells: (steps + 1, walks, rows, columns). targets: one for each walk."""

    cells: Cells
    actions: NDArray[np.int64]
    targets: Cells


def find_tiles(simulator: GridSimulator, side: int, rng: np.random.Generator) -> Cells:
    """The tiles that the pictures are made of, in the order that `models.grid` numbers them.

    The agent is the one that every image has exactly once and no target has. Of the others, the
    background is the one that the agent leaves behind most often.
    """
    frames, targets = simulator.play(rng, rng.integers(simulator.actions, size=(10, 200)))
    seen = grid.patterns(np.array(list(frames)), side)
    kinds, wanted = np.unique(seen), grid.patterns(targets, side)
    agents = [k for k in kinds if ((seen == k).sum((2, 3)) == 1).all() and k not in wanted]
    if len(agents) != 1:
        raise LookaheadError("cannot tell which tile acts: each image must show it exactly once")
    left = seen[1:][(seen[:-1] == agents[0]) & (seen[1:] != agents[0])]
    if not len(left):
        raise LookaheadError("no action moves anything in this simulator")
    background = np.bincount(left).argmax()
    order = np.array([background, agents[0], *np.setdiff1d(kinds, [background, agents[0]])])
    return (order[:, None] >> np.arange(side * side) & 1).astype(np.uint8).reshape(-1, side, side)


def walk(
    simulator: GridSimulator, tiles: Cells, transitions: int, rng: np.random.Generator
) -> Walks:
    """Short random walks from many layouts: one layout shows too few of the situations."""
    actions = rng.integers(simulator.actions, size=(WALK_STEPS, -(-transitions // WALK_STEPS)))
    frames, targets = simulator.play(rng, actions)
    cells = np.array([grid.read_cells("image", frame, tiles) for frame in frames])
    return Walks(cells, actions, grid.read_cells("target", targets, tiles))


def fit_grid_world(
    walks: Walks, kinds: int, actions: int, hidden: tuple[int, ...], track: Track
) -> tuple[Offsets, Offsets, Network]:
    """The cells to watch, the effects that occur, and the network that chooses among them."""
    before, after = _views(walks)
    changes = np.where(before != after, after + 1, 0).astype(np.uint8)
    distinct, labels = _distinct(np.vstack([0 * changes[:1], changes]))
    effects, labels = _effects(distinct), labels[1:]
    cases, _ = _distinct(np.column_stack([before, walks.actions.ravel(), labels]))
    watched = _needed_cells(cases)
    if kinds ** len(watched) > grid.MAX_VIEWS:
        raise LookaheadError(
            f"an action's effect depends on {len(watched)} cells, which is too many"
        )

    cases, _ = _distinct(cases[:, [*watched, -2, -1]])
    inputs = torch.tensor(grid.one_hot(cases[:, :-2], kinds))
    chosen, wanted = torch.tensor(cases[:, -2:].T, dtype=torch.int64)
    network = Normalised(inputs, hidden, torch.zeros(2, actions * len(effects)))
    step = descent(network)
    for update in track(range(UPDATES), "Fitting the world model"):
        picked = torch.randint(len(inputs), (BATCH,))
        scores = network(inputs[picked]).view(BATCH, actions, -1)[range(BATCH), chosen[picked]]
        loss = torch.nn.functional.cross_entropy(scores, wanted[picked])
        step(loss, 0.01 * cosine(update / UPDATES))
    return AROUND[watched], effects, network.export()


def count_errors(model: GridModel, walks: Walks, ahead: int) -> float:
    """How many of the walks' states the model gets wrong from the state this many steps before."""
    rollout, wrong = GridRollout(model, walks.targets.shape[1:]), 0
    for first in range(WALK_STEPS - ahead + 1):
        grids = rollout.pack(walks.cells[first])
        for actions in walks.actions[first : first + ahead]:
            grids = rollout.step(grids, actions)
        wrong += (rollout.unpack(grids) != walks.cells[first + ahead]).any((1, 2)).sum()
    return float(wrong)


def _views(walks: Walks) -> tuple[Cells, Cells]:
    """The cells `AROUND` the agent before each action, and the same cells after it."""
    border = ((0, 0), (MAX_RADIUS,) * 2, (MAX_RADIUS,) * 2)
    views = []
    for first, second in zip(walks.cells, walks.cells[1:], strict=False):
        world, row, column = (i[:, None] for i in np.nonzero(first == AGENT))
        places = (world, row + MAX_RADIUS + AROUND[:, 0], column + MAX_RADIUS + AROUND[:, 1])
        views.append(
            [np.pad(cells, border, constant_values=AGENT)[places] for cells in (first, second)]
        )
        if np.count_nonzero(first != second) != np.count_nonzero(views[-1][0] != views[-1][1]):
            raise LookaheadError(f"an action changes cells over {MAX_RADIUS} away from the agent")
    before, after = np.concatenate(views, axis=1)
    return before, after


def _distinct(rows: np.ndarray) -> tuple[Cells, Offsets]:
    """The distinct rows in order, and which of them each row is."""
    rows = np.ascontiguousarray(rows, np.uint8)
    _, first, which = np.unique(rows.view(f"V{rows.shape[1]}").ravel(), True, True)
    return rows[first], which


def _effects(changes: Cells) -> Offsets:
    """`GridModel.effects` from rows that hold 0 for a cell that stays, else its new tile plus 1."""
    if len(changes) > 255:
        raise LookaheadError(f"the actions have {len(changes)} distinct effects, which is too many")
    lists = [
        [(*AROUND[i], row[i] - 1) for i in row.nonzero()[0]] or [(0, 0, AGENT)] for row in changes
    ]
    longest = max(map(len, lists))
    return np.array([effect + effect[-1:] * (longest - len(effect)) for effect in lists], np.int64)


def _needed_cells(cases: Cells) -> list[int]:
    """Drop each cell, the furthest first, unless the effect is then no longer determined.

    A network that sees only these cells cannot be misled by the others, in any layout.
    """

    def determined(cells: list[int]) -> Cells | None:
        fewer, _ = _distinct(cases[:, [*cells, -2, -1]])
        return None if (fewer[1:, :-1] == fewer[:-1, :-1]).all(1).any() else fewer

    needed = list(range(len(AROUND)))
    if determined(needed) is None:
        raise LookaheadError("the same action in the same surroundings had different effects")
    for cell in np.argsort(-np.square(AROUND).sum(1), kind="stable"):
        place = needed.index(cell)
        fewer = determined([i for i in range(len(needed)) if i != place])
        if fewer is not None:
            cases = fewer
            needed.pop(place)
    return needed
