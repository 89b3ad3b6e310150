"""Halt a robot whose controller turns out to take the commands for something else."""

import itertools
from collections import deque
from collections.abc import Iterator

import numpy as np

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask

# A joint takes its command for a velocity if it has this share of it, or has gone this many
# harmless moves.
SPEED_SHARE, FAR = 0.5, 4
# It takes zero for a position if it goes well beyond where it was sent, at this share of top speed.
TOP_SHARE = 0.1
# A joint has set off too if it has gone this share of the way of the one that leads.
FOLLOWING = 0.1
# For more joints than this, only the reversed and alphabetical orders are tried.
MOST_SHUFFLED = 12


class Misfit:
    """Follows a robot from before its first command, and tells from its motion what would halt it.

    There are two answers. Zero is the one command under which no controller drives on for ever,
    but a position controller takes it for a place to go to; that one needs the robot's positions.
    Each is given up only for motion that it could not have caused in a controller that it suits.

    positions: the stop is meant as such. suspected: a robot under efforts has done what its model
    or its limits rule out; without that, no motion is a sign of anything.
    """

    def __init__(self, task: RobotTask, position: Doubles) -> None:
        self._task, self._scales, self._origin = task, Scales(task), position
        self.positions, self.suspected = task.interface == "position", False
        self._asked, self._may_guess, self._doubted = 0.0, True, False
        self._path = deque[tuple[float, Doubles]](maxlen=3)

    def note(self, sent: Doubles) -> None:
        """A command other than a stop has gone out."""
        self._asked += float(np.abs(sent).max()) / self._task.rate  # as a distance

    def suspect(self, position: Doubles) -> None:
        """Efforts have been misread. Only the motion from here on is the answer to a plain stop."""
        self.suspected, self._origin = True, position

    def follow(self, time: float, position: Doubles) -> Doubles:
        """Take in a state. Return the velocities over the last two, whatever the sensors say."""
        self._path.append((time, position))
        then, before = self._path[0]
        return self._scales.moved(position, before) / max(time - then, 1e-3)

    def better_stop(self, time: float, position: Doubles, sent: Doubles) -> Doubles | None:
        """Take in a state. Return a stop to send in place of this one, if the state shows one.

        The state before must have shown one too, so that a sensor's glitch changes nothing.
        """
        position = self._origin + self._scales.moved(position, self._origin)  # it may have wrapped
        velocity, better = self.follow(time, position), None
        if runs_on := self.positions and self._runs_on(position, velocity, sent):
            better = np.zeros(len(sent))
        elif self._may_guess and self.positions:
            better = self._reordered(position, sent)
        elif self._may_guess and self._goes_to(position, velocity, sent):
            effort = self._task.interface == "effort"
            better = position.clip(*self._scales.limits) if effort else position
        confirmed, self._doubted = self._doubted and better is not None, better is not None
        if not confirmed:
            return None
        self.positions, self._origin, self._doubted = not runs_on, position, False
        self._may_guess = self._may_guess and runs_on
        return better

    def give_up_a_guess(self) -> bool:
        """Return whether the stop was positions for other commands, and is now to be zero."""
        guessed = self.positions and self._task.interface != "position"
        self.positions = self.positions and not guessed
        return guessed

    def _runs_on(self, position: Doubles, velocity: Doubles, sent: Doubles) -> bool:
        """In whatever order a controller takes positions, no joint goes beyond all of them."""
        scales, way = self._scales, np.sign(sent)
        beyond = np.where(way > 0, position - sent.max(), sent.min() - position) / scales.harmless
        fast = velocity * way > SPEED_SHARE * np.minimum(np.abs(sent), scales.usual_speeds)
        return bool(((velocity * way > 0) & (beyond > np.where(fast, 1, FAR))).any())

    def _goes_to(self, position: Doubles, velocity: Doubles, sent: Doubles) -> bool:
        """Whether the robot takes velocities or efforts for a place to go to."""
        if self._task.interface == "effort":
            return self.suspected and self._heads_for(sent, position, 0.5, 0.25)
        fast = (np.abs(velocity) > TOP_SHARE * self._scales.usual_speeds).any()
        lead = 1 + 2 * self._asked / self._scales.harmless.min()
        return bool(fast and self._heads_for(sent, position, 0.5, lead))

    def _reordered(self, position: Doubles, sent: Doubles) -> Doubles | None:
        """The robot's positions in another order, if it takes them in that one."""
        if (np.abs(position - sent) > self._scales.harmless).sum() < 2:
            return None
        for order in self._likely_orders():
            if self._heads_for(sent[np.argsort(order)], position, 1.0, 2):
                return position[order]
        return None

    def _heads_for(self, place: Doubles, position: Doubles, share: float, lead: float) -> bool:
        """Whether this share of the joints that are not there have set off, and none goes astray.

        lead: the harmless moves that one of them must have gone.
        """
        harmless, way = self._scales.harmless, place - self._origin
        moved = self._scales.moved(position, self._origin) / harmless
        away = np.abs(way) > harmless
        gone = np.where(away, moved * np.sign(way), 0)
        astray = np.where(away, gone < -0.5, np.abs(moved) > 1)
        following = (gone > FOLLOWING * gone.max()).sum() >= share * away.sum()
        return bool(gone.max() > lead and following and not astray.any())

    def _likely_orders(self) -> Iterator[Indices]:
        """For each, the task's joint that each number of a command goes to."""
        joints = np.arange(len(self._task.commanded))
        yield from (joints[::-1], np.argsort(list(self._task.commanded)))
        if len(joints) <= MOST_SHUFFLED:
            for a, b in itertools.combinations(joints, 2):
                yield np.where(joints == a, b, np.where(joints == b, a, joints))
            yield from (np.roll(joints, shift) for shift in joints[1:])
