"""Velocities that lead joints to random places, shake them on the way, and turn back in time."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.exploration.jerk_filter import top_acceleration
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask

LEAST_VIGOUR = 0.05
# Shares of a joint's range that it stays clear of, and of its velocity limit that it aims for.
CLEARANCE, SPEED_SHARE = 0.07, 0.7
# It backs off above this share of a velocity limit, or this many seconds from a position limit.
CLOSE_SPEED, CLOSE_SECONDS = 0.82, 0.25
# Speed for a continuous joint with no velocity limit, and travel for any other with no limits.
FREE_SPEED, FREE_TRAVEL = 8.0, 1.0
# A joint closes on a place or a limit no faster than would get it there in this time.
BRAKING_SECONDS = 0.5
TURN_SECONDS = 0.35
SHAKE_SECONDS, SHAKE = 0.15, 0.4
# A joint that is swung towards its goal is slowed down within this angle of it.
CATCH = 1.5
# A joint gives up a place once it has been held to this share of its pace for this many seconds.
HELD_SHARE, PATIENCE_SECONDS = 0.4, 0.25


class Excitation:
    """For the commanded joints, from these positions on. period: seconds between two calls.

    travel, speeds: (2, joints), the positions and velocities to stay between.
    allowed: the same, for the velocities that could last have been aimed for.
    weak: set for joints whose motors cannot follow. pumping: such joints, while being swung up.
    """

    def __init__(
        self, task: RobotTask, start: Doubles, period: float, rng: np.random.Generator
    ) -> None:
        self._task, self._period, self._rng = task, period, rng
        self._joints = joints = [joint for joint in task.joints.values() if joint.command]
        self._passive = np.array([not joint.command for joint in task.joints.values()])
        self._wraps = np.array([joint.continuous for joint in joints])
        self.travel = travels(task, start)
        self.speeds = np.transpose([speed_range(joint, task.interface) for joint in joints])
        self.top = np.abs(self.speeds).max(0) + 1e-9
        self.weak, self.pumping, self._swinging = np.zeros((3, len(joints)), bool)
        self.pace, self._place, self._left, self._unrest, self._shake = np.zeros((5, len(joints)))
        self._lead, self._held = np.zeros((2, len(joints)))
        self.allowed = 0 * self.speeds
        self._coupling = np.zeros((len(joints), 2 * self._passive.sum()))
        self._sway, self._vigour = np.zeros(self._coupling.shape[1]), LEAST_VIGOUR

    @property
    def shake(self) -> Doubles:
        """Smooth noise, as a share of each joint's top speed."""
        return np.asarray(self._unrest * self._shake)

    def watch(self, state: Doubles, boldness: float) -> None:
        """Back off while any joint is close to a limit, and otherwise grow bolder.

        state: (2, every joint), positions and velocities. boldness: vigour gained a second, of 1.
        """
        loose = state[0, self._passive]
        self._sway = np.concatenate([np.sin(loose), np.cos(loose)])
        pairs = zip(self._task.joints.values(), state.T.tolist(), strict=True)
        close = any(_close(joint, *numbers) for joint, numbers in pairs)
        self._vigour += self._period * (-1.0 if close else boldness)
        self._vigour = min(max(self._vigour, LEAST_VIGOUR), 1.0)

    def velocity(self, position: Doubles, velocity: Doubles, lag: float) -> Doubles:
        """The next to aim for. lag: seconds before the joints will have taken it up."""
        self._left -= self._period
        for i in np.flatnonzero(self._left <= 0).tolist():
            self._choose(i)
        gap, most = shortest(self._place - position, self._wraps), self.pace * self.top
        self.pumping = self._swinging & (np.abs(gap) > CATCH)
        lead, turn = (
            (gap / BRAKING_SECONDS).clip(-most, most),
            self.top * self._period / TURN_SECONDS,
        )
        self._lead += (lead - self._lead).clip(-turn, turn)
        lead = np.where(self.pumping, np.copysign(most, velocity), self._lead)
        keep = math.exp(-self._period / SHAKE_SECONDS)
        self._shake = self._rng.normal(keep * self._shake, math.sqrt(1 - keep**2))
        # Moving in step with a passive joint swings it up or calms it, whichever the signs give.
        wanted = self._vigour * (lead + self.top * (self.shake + self._coupling @ self._sway))
        room = (self.travel - (position + lag * velocity)) / BRAKING_SECONDS
        self.allowed = room.clip(*(max(self._vigour, 0.2) * self.speeds))
        return np.asarray(wanted.clip(*self.allowed))

    def deflect(self, velocity: Doubles, push: Doubles) -> None:
        """Something is in the way, and has pushed the joints' velocities by so much, to these."""
        slowed = velocity * self._lead < HELD_SHARE * self._vigour * self._lead**2
        self._held += self._period * (slowed & (push * self._lead < 0))
        self._left[self._held > PATIENCE_SECONDS] = 0
        self.pumping &= push == 0

    def start_over(self) -> None:
        """The joints have been brought to rest, so each sets off for another place."""
        self._left[:] = self._lead[:] = 0

    def _choose(self, i: int) -> None:
        """A joint's next place: often an end of its travel, and often its goal."""
        rng, joint = self._rng, self._joints[i]
        low, high = (-math.pi, math.pi) if joint.continuous else self.travel[:, i]
        share = rng.random() if joint.continuous else np.clip(rng.uniform(-0.2, 1.2), 0, 1)
        self._swinging[i] = swings = joint.continuous and self.weak[i] and rng.random() < 0.7
        home = swings or rng.random() < 0.15
        self._place[i] = joint.target if home else low + share * (high - low)
        self.pace[i], self._unrest[i] = rng.uniform(0.4, 1), rng.uniform(0.1, 1) * SHAKE
        self._coupling[i], self._held[i] = rng.normal(size=len(self._sway)), 0
        self._left[i] = rng.uniform(0.3, 1.5) * max(5 if swings else 2, (high - low) / self.top[i])


def _close(joint: Joint, position: float, velocity: float) -> bool:
    low, high = joint.position or (-math.inf, math.inf)
    slowest, fastest = joint.velocity or (-math.inf, math.inf)
    fast = not CLOSE_SPEED * slowest <= velocity <= CLOSE_SPEED * fastest
    slack = 0.001 * (high - low)  # it may start out lying on its stop
    return fast or not low - slack <= position + CLOSE_SECONDS * velocity <= high + slack


def speed_range(joint: Joint, interface: str) -> tuple[float, float]:
    """The lowest and highest velocity to ask for. A joint's range takes a second or more."""
    most = FREE_SPEED if joint.continuous else np.ptp(joint.position or (-FREE_TRAVEL, FREE_TRAVEL))
    low, high = np.multiply(joint.velocity or (-math.inf, math.inf), SPEED_SHARE).clip(-most, most)
    if joint.command and interface == "velocity":
        low, high = np.clip([low, high], *joint.command)
    if joint.command_rate and interface != "effort":  # it has to be able to stop in time
        most = joint.command_rate * (BRAKING_SECONDS if interface == "velocity" else 1)
        low, high = np.clip([low, high], -most, most)
    if interface != "effort":
        most = top_acceleration(joint) * BRAKING_SECONDS
        low, high = np.clip([low, high], -most, most)
    return low, high


def travels(task: RobotTask, start: Doubles) -> Doubles:
    """(2, actions): the positions to stay between, for joints that start at these."""
    pairs = zip(task.joints.values(), start, strict=True)
    return np.transpose([_travel(joint, x, task.interface) for joint, x in pairs if joint.command])


def _travel(joint: Joint, start: float, interface: str) -> tuple[float, float]:
    if joint.continuous:
        return -math.inf, math.inf
    low, high = min(start, joint.target) - FREE_TRAVEL, max(start, joint.target) + FREE_TRAVEL
    if joint.command and interface == "position":
        low, high = np.clip(joint.command, *joint.position or joint.command)
    elif joint.position:
        low, high = joint.position
    return low + CLEARANCE * (high - low), high - CLEARANCE * (high - low)
