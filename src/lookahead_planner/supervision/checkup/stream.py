"""Whether a robot's joint states are whole, frequent and rightly stamped."""

import math
from collections.abc import Collection

import numpy as np

from lookahead_planner.errors import LookaheadError
from lookahead_planner.faults import Fault
from lookahead_planner.supervision.checkup.finding import Finding, failed, ok, skipped, warning
from lookahead_planner.supervision.checkup.sighting import Sighting
from lookahead_planner.supervision.states import StateReader
from lookahead_planner.tasks.robot import RobotTask

# A rate that is measured over two seconds may come out this much too low.
RATE_SHARE = 0.9
# Stamps that are further than this many seconds from a clock are by another one.
SAME_CLOCK = 0.25
NO_STATES = skipped("there are no states to go by")


class Stream:
    """The messages of a sighting, read as the planner reads them.

    derived: as for `StateReader`; None if no model says, and training has yet to decide.
    state: the last whole one, if any. names: of every joint that was heard of.
    """

    def __init__(self, task: RobotTask, seen: Sighting, derived: Collection[str] | None) -> None:
        self._task, self._seen = task, seen
        self.names = list(dict.fromkeys(name for heard in seen.states for name in heard.names))
        self._ours = [heard for heard in seen.states if task.joints.keys() & set(heard.names)]
        self._unmeasured = sorted(
            {
                name
                for heard in self._ours
                for k, name in enumerate(heard.names)
                if name in task.joints
                if len(heard.velocities) != len(heard.names) or math.isnan(heard.velocities[k])
            }
        )
        self._underived = [n for n in self._unmeasured if derived is not None and n not in derived]
        reader = StateReader(task, {*self._unmeasured, *(derived or ())})
        self.state: list[float] | None = None
        self._times, self._repeats, self._error = list[float](), 0, ""
        for heard in self._ours:
            time = heard.clock if seen.simulated_time and heard.clock else heard.arrival
            try:
                state = reader.read(
                    heard.names, heard.positions, heard.velocities, heard.stamp or time
                )
            except LookaheadError as error:
                advice = "" if isinstance(error, Fault) else "; mend the robot's driver"
                self._error = self._error or f"{error}{advice}"
                continue
            self._repeats += reader.repeating
            if state:
                self.state = state
                self._times.append(time)

    @property
    def interval(self) -> float | None:
        """The mean time between whole states, if there were several."""
        span = self._times[-1] - self._times[0] if self._times else 0.0
        return span / (len(self._times) - 1) if span > 0 else None

    def states(self) -> Finding:
        topic = self._seen.states_topic
        if not self._seen.states:
            return failed(self._seen.no_states)
        if self._error:
            return failed(self._error)
        if self._underived:
            return failed(
                f"{topic} has no velocities for {self._underived}, and the model learned from "
                "measured ones; publish them, or record and train again"
            )
        if self.state is None:
            return failed(f"{topic} gives no whole state of the task's joints; see below for why")
        if self._unmeasured:
            return ok(f"{topic} has positions; velocities for {self._unmeasured} are worked out")
        return ok(f"{topic} has a position and a velocity for each joint")

    def rate(self) -> Finding:
        task = self._task
        if self.state is None:
            return NO_STATES
        hertz = 1 / self.interval if self.interval else 0.0
        words = f"new states come at {hertz:.0f} Hz, and the task decides at {task.rate:g} Hz"
        if hertz < RATE_SHARE * task.rate:
            advice = "publish them faster, or lower `rate`"
            if self._ours[-1].clock and not self._seen.simulated_time:
                advice = "for a slow simulation, add --ros-args -p use_sim_time:=true"
            return failed(f"{words}; {advice}")
        if (gap := np.diff(self._times).max()) > task.stale_after:
            return warning(
                f"{words}, but a gap of {gap:.3f} s would have stopped the robot; "
                f"use a cable and an idle host, or raise `timeout` from {task.stale_after:g}"
            )
        return ok(words)

    def stamps(self) -> Finding:
        ours, stamped = self._ours, [heard for heard in self._ours if heard.stamp]
        if not ours:
            return NO_STATES
        if self._seen.simulated_time and not ours[-1].clock:
            return failed(
                "use_sim_time is set, but no time comes on /clock; publish it, or unset that"
            )
        if not stamped:
            return warning(
                "the states have no stamps, so their arrival stands in, and a driver that "
                "repeats old readings goes unnoticed; stamp them if you can"
            )
        if len(stamped) > 1 and len({heard.stamp for heard in stamped}) == 1:
            return failed("the stamps do not advance; does the driver wait for simulated time?")
        behind = float(np.median([heard.arrival - heard.stamp for heard in stamped]))
        lags = [heard.clock - heard.stamp for heard in stamped if heard.clock]
        by_clock = bool(lags) and abs(np.median(lags)) <= SAME_CLOCK
        if not by_clock and abs(behind) > SAME_CLOCK:
            way = "behind" if behind > 0 else "ahead of"
            words = f"the stamps are {abs(behind):.4g} s {way} this host's time, and not /clock's"
            if self._task.controller == "forward":
                return warning(f"{words}; synchronise the clocks, as with chrony")
            return failed(
                f"{words}, and trajectories are timed by them; synchronise the clocks, as with "
                "chrony, or remap joint_states to the controller manager's own broadcaster"
            )
        words = f"the stamps follow {'/clock' if by_clock else 'the clock of this host'}"
        if self._repeats:
            return warning(
                f"{words}, but {self._repeats} of {len(ours)} repeat or go back, and do not count; "
                "does something else publish these joints again?"
            )
        return ok(words)
