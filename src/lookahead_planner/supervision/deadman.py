"""A watchdog's judgement of one planner."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.supervision.beats import Beat, Contract, Phase
from lookahead_planner.supervision.held_stop import HeldStop
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.supervision.stop import Seen, Stop
from lookahead_planner.supervision.trail import Trail
from lookahead_planner.tasks.joint import MAX_NUMBER

# It gives up on a stop after this long if states come but cannot tell, and after that long anyhow.
# It gives up holding an arm only after that long with no state.
UNSURE_SECONDS, LONGEST_SECONDS = 3.0, 60.0
# A planner whose stop has been the same for this long has its arm at rest.
STEADY_SECONDS = 0.05


class Deadman:
    """armed, fired: the last of the planner's starts for which it has. stop: one under way.

    due: when the planner's silence calls for a stop. seen: the newest state.
    orphaned: its planner has ended, so it stays with an arm only for as long as that needs it.
    """

    def __init__(self, contract: Contract) -> None:
        self.contract, self.due = contract, math.inf
        self.heard = self._unsure_since = -math.inf
        self.armed = self.fired = self._relayed = 0
        self.stop: Stop | None = None
        self.seen: Seen | None = None
        self._beat: Beat | None = None
        self._misfit: Misfit | None = None
        self._trail: Trail | None = None
        self._changed = math.inf  # when the beats' command last did
        self._told = Seen(-math.inf, [])  # the planner's newest state
        self._limits, self.orphaned = contract.task.command_limits, False

    @property
    def prepared(self) -> bool:
        """Whether it has all that a stop needs, besides states."""
        return bool(self._trail or not self.contract.arm)

    def prepare(self, now: float, beat: Beat) -> None:
        """Take in the parameters that a beat may bring. The first ones take a while to compile."""
        if not ((arm := self.contract.arm) and len(beat.parameters)):
            return
        parameters = arm.parameters.like(flat := np.array(beat.parameters))
        divisors = np.append(parameters.creep, np.abs(parameters.gain))
        if np.abs(flat).max() > MAX_NUMBER or divisors.min() < 1 / MAX_NUMBER:
            raise LookaheadError("a heartbeat's parameters are out of range")
        mechanism = arm.with_parameters(parameters)
        if not self._trail or self._trail.mechanism.linkage != arm.linkage:
            self._trail = Trail(mechanism, self.contract.delay)
        self._trail.estimate(now, mechanism)

    @property
    def idle(self) -> bool:
        return self.due == math.inf and not self.stop

    @property
    def holding(self) -> bool:
        return bool(self.stop and self.stop.holds)

    @property
    def driving(self) -> bool:
        return bool(self.due < math.inf and self._beat and self._beat.phase == Phase.DRIVING)

    def hear(self, now: float, beat: Beat) -> Doubles | None:
        """Take in a beat. Return a command that the planner wants to have passed on, if any."""
        self.heard, driving = now, beat.phase in (Phase.ARMING, Phase.DRIVING)
        # A planner that is back holds its arm by itself, and two that did would shake it.
        unfinished = self.stop and self.stop.braking and not self.stop.holds
        if (driving and beat.start == self.fired) or unfinished:
            return None  # it has yet to hear that it was stopped, or that stop has yet to end
        if self._trail and beat.phase != Phase.RESTING:
            self._trail.note(now, np.clip(beat.command, *self._limits))
            if not self._beat or self._beat.command != beat.command:
                self._changed = now
            if (state := list(beat.state)) != self._told.state:
                self._told = Seen(now, state)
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
        if self._trail:
            self._trail.see(seen)
        if self.stop:
            self.stop.see(seen)

    def fire(self, now: float) -> bool:
        """Begin the stop. Return whether that is news, and not the planner's own carried on."""
        assert self._beat
        contract, last, self.due = self.contract, np.array(self._beat.command), math.inf
        self._unsure_since = now
        stopping, trail = self._beat.phase == Phase.STOPPING, self._trail
        stop: Stop
        if trail and self._told.state:
            if not self.seen or self.seen.time < self._told.time - contract.task.stale_after:
                trail.see(self._told)
            elif not trail.recent():
                trail.see(self.seen)
            held = last if stopping and self.heard > self._changed + STEADY_SECONDS else None
            stop = HeldStop(contract.task, now, trail, 0.0, self._misfit, held)
        else:
            stop = Stop(contract.task, now, last, self.seen, contract.delay, misfit=self._misfit)
            stop.command = last if stopping else None
        # A trajectory ends at rest by itself, and more smoothly than any stop from here could.
        self.stop = stop if contract.task.controller == "forward" else None
        self.fired = self.fired if stopping else self._beat.start
        return not stopping

    def command(self, now: float) -> Doubles | None:
        """The stop command, if it is time to send it."""
        if (stop := self.stop) and stop.holds:
            if not stop.blind(now):
                self._unsure_since = now
            left = self.orphaned and stop.safe_to_leave(now)
            if left or now > self._unsure_since + LONGEST_SECONDS:
                self.stop = None
        elif stop:
            if stop.braking or stop.moving or stop.blind(now):
                self._unsure_since = now
            given_up = now > min(self._unsure_since + UNSURE_SECONDS, stop.began + LONGEST_SECONDS)
            if stop.over(now) or given_up:
                self.stop = None
        command = self.stop.due(now) if self.stop else None
        assert not isinstance(command, Knots)
        return command
