"""Commands that have been sent and have yet to take effect, after a delay and a motor's lag."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask

# A command is forgotten this many lags after it has arrived, when 0.03% of its effect is left.
LAGS = 8


def steps_under_way(delay: float) -> int:
    """How many steps, whole or in part, a delay of this many periods has yet to run."""
    return math.floor(delay + 1e-6) + 1


class DelayBuffer:
    """The last commands of some rows. A delay of part of a step mixes two of them in each step.

    steps, lag: the delay and the motors' time constant, in periods.
    whole, fraction: the parts of that delay.
    sent: (rows, commands, actions), the oldest first.
    shares: (3, commands), of each in what is in effect over the period from the last one on: in
        its mean, in the steady command that would move a mass as far, and at its end.
    """

    def __init__(self, steps: float, rows: int, actions: int, lag: float = 0.0) -> None:
        under_way = steps_under_way(steps)
        self.whole, self.fraction = under_way - 1, max(0.0, steps + 1 - under_way)
        self.sent = np.zeros((rows, under_way + 1 + math.ceil(LAGS * lag), actions))
        # The response to a step at each command, and its two integrals, at the periods' ends.
        ages = np.arange(under_way + 2)[:, None] + np.arange(self.sent.shape[1] - 1)[::-1]
        arrived = np.maximum(ages - (self.whole + self.fraction), 0)
        level = -np.expm1(-arrived / lag) if lag else np.sign(arrived)
        area = arrived - lag * level
        volume = arrived**2 / 2 - lag * area
        self._means = _shares(np.diff(area, axis=0))
        early = 2 * (volume[1] - volume[0] - area[0])
        self.shares = np.vstack([self._means[0], _shares(early), _shares(level[1])])

    def restart(self, rows: Mask | slice, commands: Doubles) -> None:
        """These rows have long been under these commands."""
        self.sent[rows] = commands[..., None, :]

    def add(self, commands: Doubles) -> None:
        """(rows, actions), sent just now."""
        self.sent[:, :-1] = self.sent[:, 1:]
        self.sent[:, -1] = commands

    def overrule(self, commands: Doubles) -> None:
        """These went out in place of the last ones."""
        self.sent[:, -1] = commands

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, actions), to every command."""
        self.sent += change[:, None]

    def acting(self) -> Doubles:
        """(rows, steps, actions): the mean command in effect in each step from that of the last one
        sent. That one is held, and the next would arrive after `fraction` of the last step.
        """
        return np.asarray(self._means @ self.sent)


def _shares(responses: Doubles) -> Doubles:
    """From the responses to the change at each command but the oldest, each command's share."""
    return np.asarray(-np.diff(responses, prepend=1, append=0))
