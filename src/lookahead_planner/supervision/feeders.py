"""Hand a spline to a controller: in small steps to a forward one, whole to a trajectory one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from lookahead_planner.arrays import Doubles
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.checks import PATIENCE_SECONDS, PATIENCE_STEPS
from lookahead_planner.supervision.clock import StateClock
from lookahead_planner.supervision.spline import Knots, Spline, Veto
from lookahead_planner.tasks.robot import RobotTask

# Steps go out with the states, and so in time with the controller's cycle, but no closer than this.
CLOSEST_SECONDS = 0.0015
# Between states that are further apart than the first, or have ceased, they go out this often.
SPARSE_SECONDS, CEASED_SECONDS, STEP_EVERY = 0.012, 0.025, 0.004
# After a pause it catches up at this many times the spline's speed, and does not leap.
CATCH_UP = 1.1
# The most seconds that a decision between steps of position is given.
DECIDING = 0.01
# Velocities are never further behind than this, as a robot would overrun its limits.
MOST_BEHIND = 0.02
# A trajectory takes up to this long to take effect. It is sent again, as any message may be lost.
TRANSIT_SECONDS, REPEATS, REPEAT_EVERY = 0.02, 3, 0.007
# It begins no longer ago than this, however old the last state is.
LONGEST_PAST = 0.25


class Feeder(ABC):
    """For the commands from one start to the end of its stop. Each `now` is the host's.

    command: the first. start: the time of the first decision. clock: of the states.
    local: the host's time as that clock takes it.
    """

    def __init__(
        self,
        task: RobotTask,
        command: Doubles,
        start: float,
        clock: StateClock,
        local: Callable[[float], float] = float,
    ) -> None:
        self._task, self.clock, self._local = task, clock, local
        self.spline, self.last = Spline(task, start, [command] * 2), command
        self._sent_at, self._shown = -math.inf, start
        self._late = 0  # decisions that were, less the others

    def steer(
        self, now: float, time: float, wanted: Doubles, plan: Sequence[Doubles], allows: Veto | None
    ) -> Doubles:
        """As `Spline.steer`. Raise if decisions keep coming too late to be used."""
        self._prepare(now)
        action = self.spline.steer(time, wanted, plan, allows)
        self._late = max(0, self._late + (1 if self.spline.late or self._behind else -1))
        if self._late >= max(PATIENCE_STEPS, PATIENCE_SECONDS * self._task.rate):
            raise Fault(
                Kind.TIMING,
                "commands keep coming too late for the controller; is the host too busy, or the "
                "robot a slow simulation that needs use_sim_time?",
            )
        return action

    def approach(self, now: float, target: Doubles) -> None:
        """Call this at least once a period, until it is at rest there."""
        self._prepare(now)
        self.spline.approach(target)

    def at_rest(self, now: float) -> bool:
        return self.spline.at_rest(self._shown)

    @property
    def _behind(self) -> bool:
        return False

    @abstractmethod
    def brake(self, now: float) -> Doubles:
        """As soon as the controller can be told. Return the command that is in force now."""

    @abstractmethod
    def due(self, now: float, insist: bool = False) -> Doubles | Knots | None:
        """What to send, if it is time to, or if the caller insists."""

    @abstractmethod
    def _prepare(self, now: float) -> None:
        """For a change of the spline."""


class Steps(Feeder):
    """last: the command that went out last."""

    _aimed = -math.inf  # the time for which a step last went out, had it not been behind

    @property
    def _behind(self) -> bool:
        """The model would be blamed for a robot that follows commands from a period ago."""
        return self._aimed - self._shown > max(1 / self._task.rate, MOST_BEHIND)

    def brake(self, now: float) -> Doubles:
        task, waited = self._task, now - self._sent_at
        start, before = self._shown, self.spline.restarted(self._shown)
        if waited > CEASED_SECONDS:  # the robot has been under the last command since
            self._aimed = self._shown = start = self.clock.time(self._local(now))
            before = self.last, self.last
            if task.stale_after < waited < math.inf:  # and a watchdog has been braking it
                start -= waited - task.stale_after
        self.spline = Spline(task, start, before)
        return self.last

    def due(self, now: float, insist: bool = False) -> Doubles | None:
        clock, time = self.clock, self.clock.time(self._local(now))
        dense = clock.interval <= SPARSE_SECONDS and time - clock.last < CEASED_SECONDS
        time = clock.last if dense else time
        usual = clock.interval + CLOSEST_SECONDS if dense else SPARSE_SECONDS
        # No step goes out during a decision. If it is behind already, it makes up for that at once.
        gap = min(time - self._aimed, usual + min(max(self._aimed - self._shown, 0), DECIDING))
        # States that have queued up come in a burst, and their steps would add up to a leap.
        soon = gap < (CLOSEST_SECONDS if dense else STEP_EVERY) or now - self._sent_at < gap / 3
        if soon and not insist:
            return None
        if not soon:
            self._aimed = time
            self._shown = max(self._shown, min(time, self._shown + CATCH_UP * gap))
            if self._task.interface == "velocity":
                self._shown = max(self._shown, time - MOST_BEHIND)
        self.spline.fix(self._shown)
        self._sent_at, self.last = now, self.spline.at(self._shown)
        return self.last

    def _prepare(self, now: float) -> None:
        """Only what has gone out is fixed."""


class Trajectories(Feeder):
    """Each repeats the last up to when it can take effect. last: where the robot comes to rest."""

    _owed = 0

    def at_rest(self, now: float) -> bool:
        return self.spline.at_rest(self.clock.time(self._local(now)))

    def brake(self, now: float) -> Doubles:
        self._prepare(now)
        self.spline.brake()
        return self.spline.at(self.clock.time(self._local(now)))

    def due(self, now: float, insist: bool = False) -> Knots | None:
        if not (insist or (self._owed and now >= self._sent_at + REPEAT_EVERY)):
            return None
        self._owed, self._sent_at, self.last = max(self._owed - 1, 0), now, self.spline.end
        latest = self._fix(now)
        return self.spline.knots(max(self.clock.last, latest - LONGEST_PAST))

    def _prepare(self, now: float) -> None:
        self._fix(now)
        self._owed = 1 + REPEATS

    def _fix(self, now: float) -> float:
        latest = self.clock.latest(self._local(now))
        self.spline.fix(latest + TRANSIT_SECONDS)
        return latest


FEEDERS: dict[str, type[Feeder]] = {"forward": Steps, "trajectory": Trajectories}
