"""What an arm under efforts has lately been sent, has done, and has been taken for."""

import math
from bisect import bisect_right
from collections import deque
from operator import itemgetter

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.supervision.stop import Seen

MOST_COMMANDS, MOST_STATES = 2000, 200
# A stop looks back over the states of this many seconds, and takes them at least that far apart.
RECENT_SECONDS, APART_SECONDS = 0.12, 0.005
# The mechanism is taken down this often, and so many are kept.
ESTIMATE_EVERY, ESTIMATES = 0.1, 30


class Trail:
    """It only takes notes, so that driving pays next to nothing for a stop that may never come.

    delay: seconds from a command to its effect.
    """

    def __init__(self, mechanism: Mechanism, delay: float) -> None:
        self.delay = delay
        self._estimates = deque([(-math.inf, mechanism)], ESTIMATES)
        self._states = deque[Seen](maxlen=MOST_STATES)
        # When each takes effect, the command, and the integral of all before it.
        self._commands = deque[tuple[float, Doubles, Doubles]](maxlen=MOST_COMMANDS)
        # Each is compiled at its first call, which must not be the one that a stop makes.
        still = 0 * mechanism.parameters.gain
        mechanism.mass_matrix(still)
        mechanism.advance([*still, *still], mechanism.holding(still), delay)

    def see(self, seen: Seen) -> None:
        self._states.append(seen)

    def note(self, now: float, command: Doubles) -> None:
        """A command has gone out."""
        time = now + self.delay
        before = self._impulse(time) if self._commands else 0 * command
        self._commands.append((time, command, before))

    def wants_estimate(self, now: float) -> bool:
        return now >= self._estimates[-1][0] + ESTIMATE_EVERY

    def estimate(self, now: float, mechanism: Mechanism, only: bool = False) -> None:
        """The arm is now taken for this, of the same linkage. only: the others were guesses."""
        if only:
            self._estimates.clear()
        self._estimates.append((now, mechanism))

    def doubt(self, since: float) -> None:
        """Forget the estimates from this time on, but for the oldest that is kept."""
        while len(self._estimates) > 1 and self._estimates[-1][0] >= since:
            self._estimates.pop()

    @property
    def mechanism(self) -> Mechanism:
        return self._estimates[-1][1]

    @property
    def last(self) -> Doubles | None:
        """The last command."""
        return self._commands[-1][1] if self._commands else None

    def recent(self) -> list[Seen]:
        """The last state and some before it, the oldest first. One that has only been repeated
        since, as by a driver that has lost its robot, has the time at which it first came.
        """
        kept = list[Seen]()
        for seen in reversed(self._states):
            if seen.time < self._states[-1].time - RECENT_SECONDS:
                break
            moving = np.any(seen.state[len(seen.state) // 2 :])
            if len(kept) == 1 and moving and np.array_equal(seen.state, kept[0].state):
                kept[0] = seen
            elif not kept or seen.time <= kept[-1].time - APART_SECONDS:
                kept.append(seen)
        return kept[::-1]

    def acting(self, since: float, until: float) -> Doubles | None:
        """The mean command in effect between two times; None if that is not known."""
        if not self._commands or since < self._commands[0][0]:
            return None
        return (self._impulse(until) - self._impulse(since)) / (until - since)

    def _impulse(self, time: float) -> Doubles:
        commands = self._commands
        index = (
            -1 if time >= commands[-1][0] else bisect_right(commands, time, key=itemgetter(0)) - 1
        )
        since, command, before = commands[index]
        return before + command * (time - since)
