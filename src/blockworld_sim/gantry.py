"""The block world in PyBullet: a gantry hand moves rigid cubes under gravity."""

from typing import Any

import numpy as np

from blockworld_sim.env import BlockWorld
from blockworld_sim.rules import BLOCK, HAND, Cells
from pendulum_sim.bullet import check_open, connect, disconnect

CELL = 0.1  # metres
CLEARANCE = 0.06 * CELL  # a carried cube passes this far above the stacks
MOVING_STEPS, SETTLING_STEPS = 48, 24  # at PyBullet's 240 Hz
SLIDE, LIFT = 0, 1


class Gantry(BlockWorld):
    """The gantry's controller refuses what the rules refuse, and drives its motors for the rest.

    After each move the cells are read off the bodies' positions, so a cube that slips, topples or
    is pushed shows where it really is.
    """

    def __init__(self, gui: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.bullet = connect(gui)
        width, height = CELL * self.grid.columns, CELL * self.grid.rows
        self.bullet.resetDebugVisualizerCamera(
            max(width, height), 0, -10, [width / 2, 0, height / 2]
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Cells, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        bullet = self.bullet
        bullet.resetSimulation()
        bullet.setGravity(0, 0, -9.81)
        width = CELL * self.grid.columns
        self._box(0, (width, 3 * CELL, CELL), (width / 2, 0, -CELL / 2), (0.6, 0.6, 0.6, 1))
        size = (0.88 * CELL, 0.88 * CELL, CELL)
        self.cubes = [
            self._box(0.2, size, at, (0.9, 0.6, 0.25, 1)) for at in self._centres(self.cells, BLOCK)
        ]
        for at in self._centres(self.target, BLOCK):
            self._box(0, (size[0], 0.01, 0.96 * CELL), np.add(at, (0, CELL, 0)), (0.5, 0.7, 0.9, 1))
        self._gantry, self._grip = self._build_gantry(), None
        for joint, position in zip(
            (SLIDE, LIFT), self._centres(self.cells, HAND)[0][::2], strict=True
        ):
            bullet.resetJointState(self._gantry, joint, position)
        self._drive(self.cells, self.cells)
        self.cells = self._look()
        return self._observe()

    def move(self, action: int) -> Cells:
        check_open(self.bullet)
        self.cells = self._look()
        wanted = super().move(action)
        if not np.array_equal(wanted, self.cells):
            self._hold(not np.array_equal(wanted == BLOCK, self.cells == BLOCK))
        self._drive(self.cells, wanted)
        return self._look()

    def close(self) -> None:
        disconnect(self.bullet)

    def _hold(self, carrying: bool) -> None:
        bullet = self.bullet
        if carrying and self._grip is None:
            below = self._centres(self.cells, HAND)[0] - (0, 0, CELL)
            cube = min(self.cubes, key=lambda body: np.linalg.norm(self._where(body) - below))
            offset = [0, 0, CLEARANCE - CELL]
            self._grip = bullet.createConstraint(
                self._gantry, LIFT, cube, -1, bullet.JOINT_FIXED, [0, 0, 0], offset, [0, 0, 0]
            )
        elif not carrying and self._grip is not None:
            bullet.removeConstraint(self._grip)
            self._grip = None

    def _drive(self, cells: Cells, wanted: Cells) -> None:
        start, end = (self._centres(grid, HAND)[0][::2] for grid in (cells, wanted))
        for tick in range(1, MOVING_STEPS + SETTLING_STEPS + 1):
            share = (1 - np.cos(np.pi * min(1, tick / MOVING_STEPS))) / 2
            self.bullet.setJointMotorControlArray(
                self._gantry,
                [SLIDE, LIFT],
                self.bullet.POSITION_CONTROL,
                start + share * (end - start),
                forces=[500, 500],
                positionGains=[0.5, 0.5],
            )
            self.bullet.stepSimulation()

    def _look(self) -> Cells:
        cells = np.zeros((self.grid.rows, self.grid.columns), np.uint8)
        hand = self.bullet.getLinkState(self._gantry, LIFT, computeForwardKinematics=True)[0]
        for kind, (x, _, z) in [*((BLOCK, self._where(cube)) for cube in self.cubes), (HAND, hand)]:
            row, column = self.grid.rows - 1 - int(z // CELL), int(x // CELL)
            if 0 <= row < self.grid.rows and 0 <= column < self.grid.columns:
                cells[row, column] = kind
        return cells

    def _where(self, body: int) -> np.ndarray:
        return np.array(self.bullet.getBasePositionAndOrientation(body)[0])

    def _centres(self, cells: Cells, kind: int) -> np.ndarray:
        rows, columns = np.nonzero(cells == kind)
        return CELL * np.column_stack([columns + 0.5, 0 * rows, self.grid.rows - rows - 0.5])

    def _shapes(self, size: tuple[float, ...], colour: tuple[float, ...]) -> tuple[int, int]:
        box = {"shapeType": self.bullet.GEOM_BOX, "halfExtents": np.divide(size, 2).tolist()}
        return self.bullet.createCollisionShape(**box), self.bullet.createVisualShape(
            **box, rgbaColor=colour
        )

    def _box(self, mass: float, size: tuple[float, ...], at: Any, colour: tuple[float, ...]) -> int:
        return int(self.bullet.createMultiBody(mass, *self._shapes(size, colour), list(at)))

    def _build_gantry(self) -> int:
        """A carriage that slides along x, and on it a hand that lifts along z."""
        solid, look = self._shapes((0.7 * CELL, 0.7 * CELL, 0.8 * CELL), (0.2, 0.2, 0.2, 1))
        here, upright = [[0, 0, 0]] * 2, [[0, 0, 0, 1]] * 2
        body = self.bullet.createMultiBody(
            linkMasses=[1, 1],
            linkCollisionShapeIndices=[-1, solid],
            linkVisualShapeIndices=[-1, look],
            linkPositions=here,
            linkOrientations=upright,
            linkInertialFramePositions=here,
            linkInertialFrameOrientations=upright,
            linkParentIndices=[0, 1],
            linkJointTypes=[self.bullet.JOINT_PRISMATIC] * 2,
            linkJointAxis=[[1, 0, 0], [0, 0, 1]],
        )
        return int(body)
