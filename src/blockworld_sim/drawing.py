"""The block world in colour, and a window to show it in."""

import numpy as np

from blockworld_sim.rules import BLOCK, HAND, Cells, picture
from lookahead_planner.errors import require

ZOOM = 10
PAPER, WANTED, MISPLACED, PLACED, INK = np.array(
    [(250, 250, 250), (205, 220, 235), (230, 150, 60), (50, 110, 180), (50, 50, 50)], np.uint8
)


def draw(cells: Cells, target: Cells) -> Cells:
    """An RGB image: blocks in place are blue, others orange, and open places pale."""
    colours = np.where((target == BLOCK)[..., None], WANTED, PAPER)
    colours[cells == BLOCK] = np.where(
        (target[cells == BLOCK] == BLOCK)[:, None], PLACED, MISPLACED
    )
    image = colours.repeat(3 * ZOOM, 0).repeat(3 * ZOOM, 1)
    image[:: 3 * ZOOM] = image[:, :: 3 * ZOOM] = PAPER
    image[picture(cells * (cells == HAND)).repeat(ZOOM, 0).repeat(ZOOM, 1) > 0] = INK
    return np.asarray(image)


class Window:
    """Shows RGB images with pygame."""

    def __init__(self) -> None:
        self._pygame = require("pygame", "gui")

    def show(self, image: Cells) -> None:
        pygame = self._pygame
        screen = pygame.display.get_surface() or pygame.display.set_mode(image.shape[1::-1])
        pygame.surfarray.blit_array(screen, image.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()

    def close(self) -> None:
        self._pygame.display.quit()
