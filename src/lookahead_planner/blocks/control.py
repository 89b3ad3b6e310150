"""Control of a grid world from images: search, follow the plan, and search again on a surprise."""

from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.blocks.model import AGENT, FIRST_THING, Cells, GridModel, read_cells
from lookahead_planner.blocks.rollout import GridRollout, Grids, at_goal
from lookahead_planner.blocks.search import BeamSearch
from lookahead_planner.control.interface import Control, Plan, numbers
from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.tasks.grid import Grid, GridTask

STATES_PER_CELL = 3000
WIDENING = 4
MAX_WIDTH = 4096


class GridControl(Control):
    """A search that the deadline cuts short goes on, ahead of the actions taken."""

    def __init__(self, task: GridTask, grid: Grid, model: GridModel) -> None:
        self.task, self._grid, self._model, self.passes = task, grid, model, 0
        self.settings = task.planner
        self._rollout = GridRollout(model, (grid.rows, grid.columns))
        self._limit = task.planner.search_limit or STATES_PER_CELL * grid.rows * grid.columns
        self._target: Cells | None = None
        if grid.target:
            blocks = np.array([list(row) for row in grid.target]) == "X"
            self._target = self._rollout.pack(blocks[None] * np.uint8(FIRST_THING)).cells
        self._search: BeamSearch | None = None
        self._planned: BeamSearch | None = None  # the last decision's, whatever the goal is now
        self._spent = 0  # states tried since the last success

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        if self._target is None:
            raise LookaheadError("there is no target yet; call set_goal with its image first")
        now, target = self._read("image", state, hands=1), self._target
        have, want = (np.count_nonzero(cells >= FIRST_THING) for cells in (now.cells, target))
        if self._model.conserved and have != want:
            raise LookaheadError(f"the image has {have} blocks, but the target has {want}")
        self._now, self.passes = now, 0
        if at_goal(now, target)[0]:
            self.reset(None)
            self._action, self._planned = self._idle(now, target), None
            return self._action, True
        if self._search is None or not np.array_equal(self._search.root.cells, now.cells):
            # Only a search that has not yet succeeded counts against the limit.
            self._spent *= not (self._search and self._search.solved)
            self._search = BeamSearch(self._rollout, now, target, self.task.planner.beam)
        try:
            search = self._extend(self._search, target, started + deadline)
        except PlanningError:
            self.reset(None)
            raise
        self._action, self._planned = search.advance(), search
        return self._action, search.solved and perf_counter() <= started + deadline

    def plan(self) -> Plan:
        search = self._planned
        actions = [self._action, *(search.actions() if search else [])]
        images = self._unroll(self._now, actions)
        return Plan(np.array(actions), images, len(actions) + search.estimate if search else 0.0)

    def predict(self, state: ArrayLike, actions: ArrayLike) -> Any:
        taken, count = numbers("list of actions", actions), self._model.actions
        if taken.ndim != 1 or not np.isin(taken, range(count)).all():
            raise LookaheadError(f"the actions must be a list of numbers from 0 to {count - 1}")
        return self._unroll(self._read("image", state, hands=1), taken.astype(int).tolist())

    def reset(self, rows: ArrayLike | None) -> None:
        self._search, self._spent = None, 0

    def overrule(self, action: Any) -> None:
        """The next image shows what was done."""

    def set_goal(self, goal: ArrayLike) -> None:
        target = self._read("target", goal, hands=0).cells
        if self._target is None or not np.array_equal(target, self._target):
            self._target = target
            self.reset(None)

    def _unroll(self, start: Grids, actions: list[int]) -> Any:
        """The images from the start on."""
        path = [start]
        for action in actions:
            path.append(self._rollout.step(path[-1], action))
        cells = np.concatenate([self._rollout.unpack(grids) for grids in path])
        return self._model.tiles[cells].swapaxes(2, 3).reshape(-1, *self._grid.pixels)

    def _extend(self, search: BeamSearch, target: Cells, until: float) -> BeamSearch:
        """Search on until the goal is found, or the deadline is near and there is a first step."""
        clock, lap = perf_counter(), 0.0
        while not (search.solved or (search.depth and clock + 2 * lap > until)):
            before = search.states_seen
            alive = search.deepen()
            self._spent, self.passes = self._spent + search.states_seen - before, self.passes + 1
            if self._spent >= self._limit and not search.solved:
                raise PlanningError(
                    f"found no way to the target within the search limit of {self._limit:,} states"
                )
            if not alive and search.complete and search.root is self._now:
                raise PlanningError("the target cannot be reached: every reachable state was tried")
            if not alive:
                width = min(WIDENING * search.width, max(MAX_WIDTH, search.width))
                self._search = search = BeamSearch(self._rollout, self._now, target, width)
            clock, lap = (now := perf_counter()), now - clock
        return search

    def _idle(self, now: Grids, target: Cells) -> int:
        """An action that keeps the goal: one that is refused if there is one."""
        actions = np.arange(self._model.actions)
        after = self._rollout.step(now.take(0 * actions), actions)
        return int(np.argmax(at_goal(after, target) + 1 * (after.cells == now.cells).all(1)))

    def _read(self, name: str, given: ArrayLike, hands: int) -> Grids:
        image = numbers(name, given)
        image = image[..., 0] if image.shape[2:] == (1,) else image
        if image.shape != self._grid.pixels:
            raise LookaheadError(
                f"the {name} must have shape {self._grid.pixels}, not {image.shape}"
            )
        lit = image != 0
        if not ((image[lit] == 1).all() or (image[lit] == 255).all()):
            found = ", ".join(f"{value:g}" for value in np.unique(image)[:5])
            raise LookaheadError(
                f"the {name}'s pixels must be 0 and 1, or 0 and 255; it has {found}"
            )
        cells = read_cells(name, lit, self._model.tiles)
        if (count := int(np.count_nonzero(cells == AGENT))) != hands:
            wanted = "exactly one hand" if hands else "blocks only"
            raise LookaheadError(
                f"the {name} must show {wanted}, but has {count} hand{'s' * (count != 1)}"
            )
        return self._rollout.pack(cells[None])
