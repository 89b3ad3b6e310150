"""Move a robot about with no model, to collect the data that one is learned from."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.exploration.base import Exploring
from lookahead_planner.exploration.excitation import Excitation
from lookahead_planner.exploration.jerk_filter import JerkFilter, top_acceleration
from lookahead_planner.exploration.pumping import Pumping, is_pumped
from lookahead_planner.exploration.servo import Servo
from lookahead_planner.exploration.spring_damper import SpringDamper
from lookahead_planner.exploration.stall import Stall
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask

if TYPE_CHECKING:
    from lookahead_planner.exploration.avoidance import Avoidance

WARM_UP_SECONDS = 15.0
FASTEST_RATE, PUMPING_RATE = 50, 100
# A command takes at least this long to cross its range.
SWEEP_SECONDS = 0.25
# A motor that is at its limit for this share of the last few seconds is weak for its joint.
STRAIN_SECONDS, STRAINED = 5.0, 0.1


class Explorer(Exploring):
    """Sends `Excitation`'s velocities as they are, summed, or by a `Servo`.

    A rig with a URDF, passive joints and effort commands gets `Pumping` and a `SpringDamper`.
    In a spatial task, `Avoidance` has its say on each velocity and on each command.
    boldness: the share of its full vigour that it gains in a second.
    """

    contacts = 32

    def __init__(self, task: RobotTask, seed: int) -> None:
        super().__init__(task)
        self._rng, self._steps = np.random.default_rng([seed, 2]), 0
        self.boldness = 1 / WARM_UP_SECONDS
        self._last: Doubles  # the last command before the filter
        self._step: Doubles
        self._slope: Doubles
        self._sent: Doubles
        self._filter: JerkFilter
        pumps = is_pumped(task)
        self._stride = math.ceil(task.rate / (PUMPING_RATE if pumps else FASTEST_RATE))
        self._period = self._stride / task.rate
        self._driven = task.driven
        self._limits = task.command_limits
        rates = [task.joints[name].command_rate or math.inf for name in task.commanded]
        ranges = np.where(task.endless, math.tau, np.ptp(self._limits, axis=0))
        self._change = np.minimum(ranges / SWEEP_SECONDS, rates) / task.rate
        # An effort's acceleration is not known without a model.
        self._joints = [task.joints[name] for name in task.commanded]
        if task.interface == "effort":
            self._joints = [Joint()] * len(self._joints)
        self._speedup = np.array([top_acceleration(joint) for joint in self._joints]) / task.rate
        if task.interface == "velocity":
            self._change = np.minimum(self._change, self._speedup)
        self._servo: Servo | SpringDamper | None = None
        self._pumping = Pumping(task, self._period, self._rng) if pumps else None
        self._avoidance: Avoidance | None = None
        if task.spatial:  # no other task loads or compiles any of this
            from lookahead_planner.exploration import avoidance

            self._avoidance = avoidance.Avoidance(task, self.contacts)
            self.surroundings = self._avoidance.surroundings
            if task.swings and self.surroundings.body.shapeless:
                self._avoidance = None

    def reset(self, rows: ArrayLike | None) -> None:
        """After a stop it starts small again."""
        self._steps = 0

    def command(self, state: Doubles) -> Doubles:
        if not self._steps:
            self._begin(state)
        avoidance = self._avoidance
        if not (avoidance and avoidance.halting):
            self._sent = self._next(state)
        if avoidance:
            self._sent = avoidance.limit(state.ravel(), self._sent)
            if avoidance.braked:
                self._rest_at(self._sent)
                self._excitation.start_over()
        return self._sent

    def overrule(self, action: Doubles) -> None:
        self._go_on_from(action)
        if self._avoidance:
            self._avoidance.overrule(action)

    def _go_on_from(self, action: Doubles) -> None:
        self._last = self._sent = action
        self._filter = JerkFilter(self._joints, self.task.rate, action)

    def _rest_at(self, action: Doubles) -> None:
        self._go_on_from(action)
        self._step = self._slope = np.zeros(len(action))

    def _next(self, state: Doubles) -> Doubles:
        """The next, inside the limits on commands and on their changes."""
        if self._steps % self._stride == 0:
            aim = self._aim(state).clip(*self._limits)
            # Slowing all joints alike keeps the balance between efforts that act on each other.
            slope = (aim - self._last) / self._stride
            self._slope = slope / max(1, (np.abs(slope) / (self._change + 1e-300)).max())
        self._steps += 1
        step = self._slope
        if self.task.interface == "position":
            most = self._speedup / self.task.rate
            step = self._step = step.clip(self._step - most, self._step + most)
        self._last = (self._last + step).clip(*self._limits)
        return np.asarray(self._filter.smooth(self._last).clip(*self._limits))

    def _begin(self, state: Doubles) -> None:
        self._rest_at(self.task.idle_command(state[0]))
        if self._avoidance:
            self._avoidance.restart(state.ravel())
        self._excitation = Excitation(self.task, state[0], self._period, self._rng)
        if self._pumping:
            self._pumping.restart(state[0])
        if isinstance(self._servo, SpringDamper):
            self._servo.restart()
        elif self._pumping:
            inertias, changes = self._pumping.inertias, self._stride * self._change
            top = self._excitation.top
            self._servo = SpringDamper(inertias, self._limits, changes, top, self._period)
        elif self.task.interface == "effort":
            self._servo = Servo(
                np.ptp(self._limits, axis=0) / 2, self._excitation.top, self._period
            )
        self._stall = Stall(self.task, self._excitation.top, self._period)
        self._before, self._strain = state[1, self._driven], np.zeros(len(self._driven))

    def _aim(self, state: Doubles) -> Doubles:
        """The command to reach by the next call."""
        excitation, (position, velocity) = self._excitation, state[:, self._driven]
        self._stall.check(position, velocity, self._sent)
        excitation.watch(state, 0.0 if self._servo and self._servo.growing else self.boldness)
        if self._servo:
            return self._effort(self._servo, state)
        if self.task.interface == "velocity":
            wanted = excitation.velocity(position, velocity, SWEEP_SECONDS + self._filter.lag)
            return self._clear(wanted, state, position, self._last)
        wanted = excitation.velocity(self._last, velocity, 0.0)
        wanted = self._clear(wanted, state, self._last, self._step * self.task.rate)
        return self._last + self._period * wanted

    def _clear(
        self, wanted: Doubles, state: Doubles, position: Doubles, velocity: Doubles
    ) -> Doubles:
        """The velocity to aim for instead, for joints that are led from here, at this velocity."""
        if not self._avoidance:
            return wanted
        excitation, gain = self._excitation, self._stride * self._speedup
        # It need not turn back from an end of its travel, if that is the only way out of a contact.
        bounds = np.sort([*excitation.allowed, 0 * wanted], axis=0)[[0, -1]]
        bounds = bounds.clip(velocity - gain, velocity + gain)
        wanted = wanted.clip(*bounds)
        poses = self._avoidance.ahead(state[0], position, velocity)
        clear = self._avoidance.velocity(poses, wanted, bounds, excitation.top)
        excitation.deflect(clear, clear - wanted)
        return clear

    def _effort(self, servo: Servo | SpringDamper, state: Doubles) -> Doubles:
        excitation, (position, velocity) = self._excitation, state[:, self._driven]
        wanted = excitation.velocity(position, velocity, SWEEP_SECONDS + servo.delay)
        if self._pumping and not servo.growing:
            # No damper can steer a swing round an obstacle, so among any it only wanders.
            free = not (self._avoidance and self._avoidance.surroundings.obstacles)
            wanted = self._pumping.velocity(state, wanted, excitation.top, servo.delay, free)
            wanted = wanted.clip(*excitation.allowed)
        wanted = self._clear(wanted, state, position, velocity)
        effort = servo.effort(position, velocity, wanted, self._last)
        if self._pumping:
            return effort
        limited = effort.clip(*self._limits) != effort
        self._strain += min(1, self._period / STRAIN_SECONDS) * (limited - self._strain)
        excitation.weak = self._strain > STRAINED
        # A motor too weak to lift its joint still gets it over the top by pushing with each swing.
        lag = SWEEP_SECONDS / 2 + servo.delay
        soon, self._before = velocity + lag * (velocity - self._before) / self._period, velocity
        push = np.sign(soon) * (1 + excitation.shake) * np.abs(self._limits).max(0)
        slow = soon.clip(*excitation.speeds * (1.1 + excitation.pace / 4)) == soon
        return np.where(excitation.pumping & slow, push, effort)
