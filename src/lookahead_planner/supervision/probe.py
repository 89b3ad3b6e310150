"""Try out a controller that cannot be asked, with moves too small to do harm."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.scales import Scales, first_command
from lookahead_planner.tasks.robot import RobotTask

# It first watches the robot at rest, and then under a command to stay so, for this long each.
WATCH_SECONDS = 0.25
HALT_SECONDS = 0.5
# A move is this share of a harmless one. It should take this long, and may take that long.
STEP_SHARE, STEP_SECONDS, LONGEST_SECONDS = 0.2, 0.3, 1.5
# With noisy sensors a move is this many times their largest error, and a joint may stray this
# many moves.
ABOVE_NOISE, ROOM_FOR_STEPS = 1.5, 2.5
ADVICE = (
    "check that the controller is active, and takes {interface} commands for {joints}, "
    "in that order"
)


def misfit(task: RobotTask, what: str) -> Fault:
    advice = ADVICE.format(interface=task.interface, joints=list(task.commanded))
    return Fault(Kind.CONTROLLER, f"on a first, small trial, {what}; {advice}")


class Round(NamedTuple):
    """ways: 1, -1 or 0 for each joint. seconds: how long it lasts, if no joint is to move."""

    ways: Doubles
    seconds: float = 0.0


class Probe:
    """For velocity and position commands. Each round nudges some joints towards their middle:
    those whose number has that round's bit set, so that no two joints take part in the same ones.
    Last, all have to halt, as they would not under efforts.

    delay: the most seconds from a command to its effect.
    """

    def __init__(self, task: RobotTask, now: float, state: Sequence[float], delay: float) -> None:
        self._task, self._scales = task, (scales := Scales(task))
        self._origin, self._since = scales.split(state)[0], now
        still, numbers = 0 * self._origin, np.arange(1, len(self._origin) + 1)
        low, high = scales.places
        inward = np.where(self._origin - low <= high - self._origin, 1.0, -1.0)
        self._rounds = [
            *[Round(still, WATCH_SECONDS)] * 2,
            *(Round((numbers >> bit & 1) * inward) for bit in range(len(numbers).bit_length())),
            Round(still, WATCH_SECONDS + delay),
            Round(still, HALT_SECONDS),
        ]
        self._round, self._noise, self._speeds = 0, still, still
        self._readings: list[Doubles] = []
        self._command = first_command(task, state)

    @property
    def done(self) -> bool:
        return self._round == len(self._rounds)

    def watch(self, now: float, state: Sequence[float]) -> None:
        """Take in a state. Raise if the robot does not do as it is asked."""
        position, lasted = self._scales.split(state)[0], now - self._since
        moved, (ways, seconds) = (
            self._scales.moved(position, self._origin),
            self._rounds[self._round],
        )
        distance, harmless = np.abs(moved), self._scales.harmless
        if not self._round:
            self._listen(moved, lasted >= seconds)
        step = np.maximum(STEP_SHARE * harmless, self._noise)
        room = np.maximum(harmless, ROOM_FOR_STEPS * step)
        self._refuse(distance > room, "moved as it was not asked to")
        short = (ways != 0) & (ways * moved < step)
        self._refuse(short & (lasted > LONGEST_SECONDS), "did not move as asked")
        # A drive may ignore a velocity that is too small.
        urge = max(1, lasted / STEP_SECONDS) if self._task.interface == "velocity" else 1
        self._speeds = short * ways * step * urge / STEP_SECONDS
        if lasted >= seconds and not short.any():
            self._origin, self._since, self._round = position, now, self._round + 1
            if self.done:
                self._refuse(distance > np.maximum(step / 3, self._noise), "did not halt")

    def command(self) -> Doubles | None:
        """The next period's; None while it only watches."""
        if not self._round:
            return None
        period = 1 / self._task.rate
        if self._task.interface == "position":
            self._command = self._command + self._speeds * period
        else:
            self._command = self._scales.within_limits(self._speeds, self._command, period)
        return self._command

    def _listen(self, moved: Doubles, last: bool) -> None:
        """Measure the noise and, from the trend under it, see that the robot is at rest."""
        self._readings.append(moved)
        self._noise = np.maximum(self._noise, ABOVE_NOISE * np.abs(moved))
        if last and len(self._readings) > 1:
            early, late = np.array_split(np.array(self._readings), 2)
            trend = np.abs(late.mean(0) - early.mean(0))
            self._refuse(trend > self._scales.harmless / 2, "was not at rest")

    def _refuse(self, joints: Mask, what: str) -> None:
        if joints.any():
            name = list(self._task.commanded)[int(joints.argmax())]
            raise misfit(self._task, f"joint '{name}' {what}")
