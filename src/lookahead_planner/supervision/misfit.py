"""Halt a robot whose controller turns out to take the commands for something else."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.task import Task

# A joint that is this many times faster than a velocity command does not take it as one.
TOO_FAST = 3.0


class Misfit:
    """Follows a robot from before its first command, and tells from its motion what would halt it.

    Zero is the one command under which no controller drives on for ever. A position controller,
    though, takes it for a place to go to.

    suspected: the robot has done what its model or its limits rule out. Under efforts, no motion is
        a sign of a misfit without that.
    """

    def __init__(self, task: Task, now: float, position: Doubles) -> None:
        self._task, self._scales = task, Scales(task)
        self._origin, self._since, self._largest, self.suspected = position, now, 0.0, False

    def note(self, sent: Doubles) -> None:
        """A command has gone out."""
        self._largest = max(self._largest, float(np.abs(sent).max()))

    def halt(self, now: float, position: Doubles, sent: Doubles) -> Doubles | None:
        """The command that would; None if the usual one will do. sent: the last that went out."""
        scales = self._scales
        moved = scales.moved(position, self._origin)
        moving = np.abs(moved) > scales.harmless / 2
        if not moving.any():
            return None

        def heads(way: Doubles) -> bool:
            return bool((moved * way > 0)[moving].all())

        if self._task.interface == "position":
            if heads(sent):
                return np.zeros(len(sent))
            for order in self._likely_orders():
                taken = sent[np.argsort(order)] - self._origin
                if heads(taken) and (np.abs(taken) > scales.harmless)[moving].all():
                    return position[order]
            return None
        if not heads(sent - self._origin):
            return None
        if self._task.interface == "effort":
            return np.asarray(position.clip(*scales.limits)) if self.suspected else None
        fast = np.abs(moved) > TOO_FAST * self._largest * (now - self._since)
        return position if fast.any() else None

    def refuted(self, position: Doubles, start: Doubles, command: Doubles, settled: bool) -> bool:
        """Whether a robot that was at `start` does not take a command for positions.

        settled: it has had the time to get there.
        """
        moved = self._scales.moved(position, start)
        moving = np.abs(moved) > self._scales.harmless
        if moving.any() and (moved * command > 0)[moving].all():
            return True
        away = np.abs(self._scales.moved(position, command)) > 2 * self._scales.harmless
        return settled and self._task.interface != "position" and bool(away.any())

    def _likely_orders(self) -> list[np.ndarray]:
        """For each, the task's joint that each number of a command goes to."""
        names = list(self._task.commanded)
        return [np.arange(len(names))[::-1], np.argsort(names)]
