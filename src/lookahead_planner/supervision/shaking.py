"""Notice an arm under efforts that shakes, as it does if it is later or lighter than its model.

It may do so for ever inside its limits, and under loads that are too small to be a fault.
"""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask

# A joint has turned once it has come back by this share of a harmless move, and by so many
# standard deviations of its sensor. Its reference has by that share of as much.
SWING_SHARE, SPREAD, ASKED_SHARE = 0.05, 8.0, 0.5
# It shakes if it turns so many times while its reference does not, each within these seconds.
TURNS, SECONDS = 10, 0.4


class Shaking:
    """noise: (joints,), the standard deviations of the positions."""

    def __init__(self, task: RobotTask, noise: Doubles) -> None:
        self._names, self._scales = list(task.joints), Scales(task)
        self._patience = math.ceil(SECONDS * task.rate)
        self._room = np.outer(
            [1, ASKED_SHARE], SWING_SHARE * self._scales.harmless + SPREAD * noise
        )
        self.restart()

    def restart(self) -> None:
        self._last: Doubles | None = None
        # For the joints and for their references: how far each is back from its furthest.
        self._back, self._way = 0 * self._room, np.ones_like(self._room)
        self._turns, self._turned = np.zeros((2, len(self._names)), int)
        self._steps = 0

    def fault(self, state: Sequence[float], reference: Doubles) -> Fault | None:
        """Take in a decision's state, and the positions that were wanted then."""
        before, self._last = self._last, np.array([state[: len(reference)], reference])
        self._steps += 1
        if before is None:
            return None
        self._back = np.maximum(self._back - self._way * self._scales.moved(self._last, before), 0)
        if not (turning := self._back > self._room).any():
            return None
        self._back[turning], self._way[turning] = 0, -self._way[turning]
        (own, asked), late = turning, self._steps - self._turned > self._patience
        self._turns = np.where(asked | late, 0, self._turns) + own
        self._turned[own] = self._steps
        if self._turns.max() < TURNS:
            return None
        return Fault(
            Kind.MODEL,
            f"joint '{self._names[self._turns.argmax()]}' shakes; do its commands arrive later "
            "than when the model was trained, or is it not the arm that the model learned?",
        )
