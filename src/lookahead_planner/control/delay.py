"""Commands that have been sent and have yet to take effect."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask


def steps_under_way(delay: float) -> int:
    """How many steps, whole or in part, a delay of this many periods has yet to run."""
    return math.floor(delay + 1e-6) + 1


class DelayBuffer:
    """The last commands of some rows. A delay of part of a step mixes two of them in each step."""

    def __init__(self, steps: float, rows: int, actions: int) -> None:
        self.fraction = max(0.0, steps + 1 - steps_under_way(steps))
        self._sent = np.zeros((rows, steps_under_way(steps) + 1, actions))

    def restart(self, rows: Mask | slice, commands: Doubles) -> None:
        """These rows have long been under these commands."""
        self._sent[rows] = commands[..., None, :]

    def add(self, commands: Doubles) -> None:
        """(rows, actions), sent just now."""
        self._sent[:, :-1] = self._sent[:, 1:]
        self._sent[:, -1] = commands

    def overrule(self, commands: Doubles) -> None:
        """These went out in place of the last ones."""
        self._sent[:, -1] = commands

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, actions), to every command."""
        self._sent += change[:, None]

    def acting(self) -> Doubles:
        """(rows, steps, actions): the mean command in each step from that of the last one sent.

        The last of these steps has it alone, for `fraction` of a step, before the next takes over.
        """
        mixed = self._sent.copy()
        mixed[:, :-1] += (1 - self.fraction) * np.diff(self._sent, axis=1)
        return mixed
