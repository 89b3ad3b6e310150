"""The block world as `lookahead` reaches it: a `GridSimulator`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blockworld_sim import layouts, rules
from blockworld_sim.env import BlockWorld
from blockworld_sim.gantry import Gantry
from blockworld_sim.rules import Cells
from lookahead_planner.tasks.grid import GridTask


class Blocks:
    """Seed 0 is the paper's layout, if the task has its size. Other seeds are random layouts."""

    actions = rules.ACTIONS

    def __init__(self, env: BlockWorld) -> None:
        self.env = env

    def reset(self, seed: int) -> tuple[Cells, Cells]:
        self.env.paper = seed == 0 and self.env.fits_paper
        image, info = self.env.reset(seed=seed)
        return image, info["target"]

    def step(self, action: int) -> tuple[Cells, float]:
        return self.env.step(action)[:2]

    @property
    def solved(self) -> bool:
        return rules.solved(self.env.cells, self.env.target)

    def play(self, rng: np.random.Generator, actions: Any) -> tuple[Iterator[Cells], Cells]:
        pairs = [layouts.varied_layout(rng, self.env.grid) for _ in actions[0]]
        starts, targets = map(np.array, zip(*pairs, strict=True))

        def images(cells: Cells) -> Iterator[Cells]:
            yield rules.picture(cells)
            for chosen in actions:
                yield rules.picture(cells := self.env.step_many(cells, chosen))

        return images(starts), rules.picture(targets)

    def text(self) -> str:
        signs = np.array([" .", "[]", "/\\"])
        rows = zip(signs[self.env.cells], signs[self.env.target], strict=True)
        title = "now".ljust(2 * self.env.grid.columns + 4) + "target"
        return "\n".join([title, *("".join([*now, "    ", *wanted]) for now, wanted in rows)])

    def close(self) -> None:
        self.env.close()


def _keys(task: GridTask) -> dict[str, Any]:
    return task.grid.model_dump()


def gym_engine(task: GridTask, gui: bool = False) -> Blocks:
    return Blocks(BlockWorld(render_mode="human" if gui else None, **_keys(task)))


def pybullet_engine(task: GridTask, gui: bool = False) -> Blocks:
    return Blocks(Gantry(gui, **_keys(task)))
