"""The block world as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from blockworld_sim import layouts, rules
from blockworld_sim.drawing import Window, draw
from blockworld_sim.rewards import REWARDS
from blockworld_sim.rules import Cells
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.grid import Grid


class BlockWorld(gymnasium.Env[Cells, Any]):
    """A hand rebuilds stacks of blocks to match a target (Ayunts and Panov).

    Observation: a side view, 0 or 1, with 3 x 3 pixels to a cell. A block fills its cell, and the
    hand is an upturned T. `info["target"]` shows the wanted blocks, with no hand.
    Actions: 0 to 3 move the hand left, down, right or up, and 4 to 7 do so with the block directly
    below it; see `rules.step`. A refused action changes nothing and earns 0.
    Reward: `overlap` or `distance`; see `rewards`.
    End: when the blocks match the target. The registered ids also stop after 100 steps.
    Start: `options["layout"]`, a pair of cell arrays; else a typed `layout`; else the paper's if
    `paper` is set; else a random one. Other arguments are the keys of a task file's `grid`.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, paper: bool = False, render_mode: str | None = None, **grid: Any) -> None:
        self.grid, self.paper, self.render_mode = validate(Grid, grid), paper, render_mode
        if paper and not self.fits_paper:
            raise LookaheadError(
                "the paper's layout has 11 blocks on 10 x 10 cells; use BlockWorldRandom-v0"
            )
        self.observation_space = gymnasium.spaces.Box(0, 1, self.grid.pixels, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(rules.ACTIONS)
        self._window = Window() if render_mode == "human" else None

    @property
    def fits_paper(self) -> bool:
        """Whether this world has the paper's size, and no layout of its own."""
        grid = self.grid
        return (grid.rows, grid.columns, grid.blocks, grid.layout) == (10, 10, 11, None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Cells, dict[str, Any]]:
        super().reset(seed=seed)
        if options and "layout" in options:
            self.cells, self.target = options["layout"]
        elif self.grid.layout and self.grid.target:
            self.cells, self.target = map(layouts.typed, (self.grid.layout, self.grid.target))
        elif self.paper:
            self.cells, self.target = layouts.paper_layout()
        else:
            self.cells, self.target = layouts.random_layout(self.np_random, self.grid)
        return self._observe()

    def step(self, action: Any) -> tuple[Cells, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise LookaheadError(f"an action is a whole number from 0 to 7, not {action!r}")
        before, self.cells = self.cells, self.move(int(action))
        refused = np.array_equal(before, self.cells)
        reward = 0.0 if refused else REWARDS[self.grid.reward](self.cells, self.target)
        image, info = self._observe()
        return image, reward, rules.solved(self.cells, self.target), False, info

    def move(self, action: int) -> Cells:
        """The cells after an action."""
        return np.asarray(self.step_many(self.cells[None], np.array([action]))[0])

    def step_many(self, cells: Cells, actions: Any) -> Cells:
        """The vectorised step: (worlds, rows, columns) and (worlds,) -> the next cells."""
        return rules.step(cells, actions)

    def render(self) -> Any:
        return draw(self.cells, self.target) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window:
            self._window.close()

    def _observe(self) -> tuple[Cells, dict[str, Any]]:
        if self._window:
            self._window.show(draw(self.cells, self.target))
        return rules.picture(self.cells), {"target": rules.picture(self.target)}
