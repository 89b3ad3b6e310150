"""A supervisor, its watchdog and a machine, on a clock of their own."""

import math

import numpy as np
from machines import Machine

from lookahead_planner import Planner
from lookahead_planner.supervision.beats import Answer, Contract
from lookahead_planner.supervision.controller import Listener
from lookahead_planner.supervision.deadman import Deadman
from lookahead_planner.supervision.envelope import with_headroom
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.supervision.states import Reading
from lookahead_planner.supervision.stop import Seen
from lookahead_planner.supervision.supervisor import Mode, Plant, Purpose, Supervisor
from lookahead_planner.supervision.trajectory import Waypoints
from lookahead_planner.trajectory_controller import Point, Trajectory


class Rig:
    """askable: the controller says what it is. loss: the share of all messages that get lost.

    sent: (time, command) of each from the supervisor. spoil: changes a state, or drops it.
    alive, guarded, linked: the planner runs, the watchdog does, and commands get through.
    ahead: how far the robot's clock is.
    """

    def __init__(self, task, start, planner=None, askable=True, loss=0.0, seed=0, **controller):
        self.task, self.machine = task, Machine(task, start, **controller)
        self.planner = planner or Planner.load(with_headroom(task), smoothed=bool(task.smoothing))
        self.planner.deadline, self.now = math.inf, 100.0
        self.supervisor = Supervisor(task, self.planner, Plant.ROBOT, self.now, True)
        self.locks = self.supervisor.interlocks
        said = (tuple(self.machine.joints), (self.machine.interface,)) if askable else ()
        self.listeners = [Listener("/arm", True, *said)]
        self.locks.expect_watchdog("dog")
        keys = {"planner": "p", "states": "s", "joints": task.commanded.keys(), "nodes": ()}
        outlet = self.supervisor.outlet
        mechanism = outlet.trail.mechanism if outlet.trail else None
        self.deadman = Deadman(Contract.of(task, mechanism, delay=outlet.delay, **keys))
        self.sent, self.spoil, self.loss = [], lambda state: state, loss
        self.alive = self.guarded = self.linked = True
        self.rng, self.ahead = np.random.default_rng(seed), 0.0
        self.run(0.2)

    @property
    def mode(self):
        return self.supervisor.mode

    @property
    def kind(self):
        return self.supervisor.fault and self.supervisor.fault.kind

    def arrives(self):
        return self.rng.random() >= self.loss

    def enable(self, **options):
        return self.supervisor.enable(self.now, **options)

    def disable(self):
        self.supervisor.disable(self.now)

    def aim(self, goal):
        self.supervisor.send_goal(list(self.task.joints), list(goal))

    def follow(self, times, positions, names=None, lead=None):
        arrays = np.array(times, float), np.array(positions, float)
        waypoints = Waypoints(names or list(self.task.joints), *arrays, lead)
        self.supervisor.send_trajectory(self.now, waypoints)

    def drive(self, goal=None, seconds=0.6):
        assert self.enable() is None
        if goal is not None:
            self.aim(goal)
        self.until(lambda: self.mode == Mode.DRIVING)
        self.run(seconds)

    def run(self, seconds):
        for _ in range(round(seconds * self.machine.hertz)):
            self.step()

    def until(self, condition, seconds=10):
        """Return how long that took."""
        since = self.now
        while not condition():
            assert self.now < since + seconds, (self.mode, self.supervisor.fault)
            self.step()
        return self.now - since

    def step(self):
        self.now += 1 / self.machine.hertz
        self.machine.move(self.now + self.ahead)
        state = self.machine.state.copy()
        if scene := self.task.simulation:
            noise = np.repeat([scene.position_noise, scene.velocity_noise], len(state) // 2)
            state = self.rng.normal(state, noise) if noise.any() else state
        state = self.spoil(state)
        if state is not None and self.arrives():
            self.deadman.see(Seen(self.now, state.reshape(2, -1)[:, self.task.driven].ravel()))
        if self.alive:
            if state is not None and self.arrives():
                self.supervisor.observe(self.now, Reading(state.tolist()), self.now + self.ahead)
                self._send()
            self.locks.hear_listeners(self.listeners, False)
            self.supervisor.watch(self.now)
            self._send()
            self._beat()
        if self.guarded:
            if self.now >= self.deadman.due:
                self.deadman.fire(self.now), self._answer()
            self._deliver(self.deadman.command(self.now))

    def _send(self):
        while command := self.supervisor.next_command(self.now):
            self.sent.append((self.now, command))
            self._deliver(command.action if command.trusted else None)
            if self.task.smoothing:
                self._beat()
            if command.purpose == Purpose.STOP:
                break

    def _beat(self):
        if self.guarded and (beat := self.supervisor.beat(self.now)) and self.arrives():
            self.deadman.prepare(self.now, beat)
            self._deliver(self.deadman.hear(self.now, beat))
            self._answer()

    def _answer(self):
        counts = {"armed": self.deadman.armed, "fired": self.deadman.fired}
        if self.arrives():
            answer = Answer(watchdog="dog", planner="p", ready=True, **counts)
            self.locks.hear_watchdog(self.now, answer)

    def _deliver(self, action):
        if action is None or not self.linked or not self.arrives():
            return
        names = list(self.task.commanded)
        if isinstance(action, Knots):
            start = self.supervisor.outlet.clock.origin + action.times[0]
            points = list(map(Point, action.times - action.times[0], *action[1:]))
            self.machine.follow(Trajectory(names, points, start), self.now + self.ahead)
        else:
            self.machine.take([action[names.index(name)] for name in self.locks.controller.joints])

    def commands(self, purpose, since=0.0):
        return np.array([c.action for t, c in self.sent if c.purpose == purpose and t >= since])
