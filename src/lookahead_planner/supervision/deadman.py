"""A watchdog's judgement of one planner."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.beats import Beat, Contract, Phase
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.supervision.stop import Seen, Stop

# It gives up on a stop after this long if states come but cannot tell, and after that long anyhow.
UNSURE_SECONDS, LONGEST_SECONDS = 3.0, 60.0


class Deadman:
    """armed, fired: the last of the planner's starts for which it has. stop: one under way.

    due: when the planner's silence calls for a stop. seen: the newest state.
    """

    def __init__(self, contract: Contract) -> None:
        self.contract, self.due = contract, math.inf
        self.heard = self._unsure_since = -math.inf
        self.armed = self.fired = self._relayed = 0
        self.stop: Stop | None = None
        self.seen: Seen | None = None
        self._beat: Beat | None = None
        self._misfit: Misfit | None = None

    @property
    def idle(self) -> bool:
        return self.due == math.inf and not self.stop

    def hear(self, now: float, beat: Beat) -> Doubles | None:
        """Take in a beat. Return a command that the planner wants to have passed on, if any."""
        self.heard, driving = now, beat.phase in (Phase.ARMING, Phase.DRIVING)
        if (driving and beat.start == self.fired) or (self.stop and self.stop.braking):
            return None  # it has yet to hear that it was stopped, or that stop has yet to end
        if beat.trusted:
            self._misfit = None
        elif driving and beat.start != self.armed and self.seen:
            positions = np.array(self.seen.state[: len(beat.command)])
            self._misfit = Misfit(self.contract.task, positions)
        self._beat, self.stop = beat, None
        self.due = math.inf if beat.phase == Phase.RESTING else now + self.contract.task.stale_after
        if driving:
            self.armed = beat.start
        new, self._relayed = beat.sent > self._relayed, beat.sent
        relay = new and beat.phase == Phase.DRIVING and not beat.trusted
        if relay and self._misfit:
            self._misfit.note(np.array(beat.command))
        return np.array(beat.command) if relay else None

    def see(self, seen: Seen) -> None:
        self.seen = seen
        if self.stop:
            self.stop.see(seen)

    def fire(self, now: float) -> bool:
        """Begin the stop. Return whether that is news, and not the planner's own carried on."""
        assert self._beat
        contract, last, self.due = self.contract, np.array(self._beat.command), math.inf
        self._unsure_since = now
        stop = Stop(contract.task, now, last, self.seen, contract.delay, misfit=self._misfit)
        # A trajectory ends at rest by itself, and more smoothly than any stop from here could.
        self.stop = stop if contract.task.controller == "forward" else None
        if self._beat.phase == Phase.STOPPING:
            stop.command = last
            return False
        self.fired = self._beat.start
        return True

    def command(self, now: float) -> Doubles | None:
        """The stop command, if it is time to send it."""
        if stop := self.stop:
            if stop.braking or stop.moving or stop.blind(now):
                self._unsure_since = now
            given_up = now > min(self._unsure_since + UNSURE_SECONDS, stop.began + LONGEST_SECONDS)
            if stop.over(now) or given_up:
                self.stop = None
        command = self.stop.due(now) if self.stop else None
        assert not isinstance(command, Knots)
        return command
