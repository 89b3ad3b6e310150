"""Slow a route down to what the motors can do.

A rigid-body model knows that. A servo's is linear, and so the URDF's masses and effort limits stand
in. A motor that runs into its limit leaves the route, and cannot brake as the guard expects.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.deceleration import EFFORT_SHARE
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.newton_euler import efforts
from lookahead_planner.kinematics.masses import read_masses
from lookahead_planner.kinematics.tree import Tree
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tracing.compiled import Compiled
from lookahead_planner.urdf import RobotJoints, locate

# The share of each effort that a route may take. The rest is for a payload, and for corrections.
USED = 0.9
# A URDF's numbers may be made up. They slow a route by no more than the first of these times, and
# a learned mechanism's by no more than the second.
SLOWEST, SLOWEST_LEARNED = 2.0, 10.0
# Friction falls more slowly than inertial efforts do, so a stretch is tried until it is this close.
ROUNDS, ENOUGH = 8, 1.02
# A learned mechanism's efforts are looked at no more often than this many times a second.
LOOKS = 100
# The rows of the scratch: a motion's three, zeros, and the efforts for it and for holding.
POSITION, VELOCITY, ACCELERATION, STILL, WHOLE, HOLDING = range(6)


class Strength:
    """mechanism: a rigid-body model's, if there is one."""

    def __init__(self, task: RobotTask, tree: Tree, mechanism: Mechanism | None = None) -> None:
        self._task, self._tree, self.mechanism = task, tree, mechanism
        if mechanism:
            self._program, self._limits = mechanism.compiled("efforts"), USED * task.command_limits
            self._stride = max(math.floor(task.rate / LOOKS), 1)
        else:
            (self._program, most), self._stride = _as_drawn(task, tree), 1
            self._limits = USED * np.array([-most, most])
        self._limits = np.ascontiguousarray(self._limits)
        self._scratch = np.zeros((HOLDING + 1, len(task.joints)))
        example = self._scratch[0], self._limits, 0.0, 1, self._scratch, self._scratch
        self._load = bind(_load, 0, *example)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy needs machine code of its own."""
        return Strength, (self._task, self._tree, self.mechanism)

    def stretch(self, path: Doubles) -> float:
        """How many times as long positions that are a period apart have to take; 1 or more."""
        path, mechanism = np.ascontiguousarray(path), self.mechanism
        numbers = mechanism.numbers if mechanism else self._scratch[STILL]
        given = self._program.address, numbers, self._limits

        def load(stretch: float) -> float:
            rate = self._task.rate / stretch
            return float(self._load(*given, rate, self._stride, self._scratch, path))

        if not mechanism:
            return min(math.sqrt(max(load(1.0), 1.0)), SLOWEST)
        stretch = 1.0
        for _ in range(ROUNDS):  # a route leaves as much effort to spare as braking does
            if (excess := load(stretch) / EFFORT_SHARE) <= ENOUGH:
                break
            stretch *= math.sqrt(excess)
        return min(stretch, SLOWEST_LEARNED)


def _as_drawn(task: RobotTask, tree: Tree) -> tuple[Compiled, Doubles]:
    """The URDF's inverse dynamics, with the arguments of a mechanism's; and its largest efforts."""
    assert task.urdf
    robot, linkage = RobotJoints(locate(task.urdf), task.joints), Linkage.of(tree)
    stated = [robot.joints[name].limits.get("effort", (0, math.inf)) for name in task.joints]
    most = np.abs(stated).max(1)
    if task.interface == "effort":
        most = np.minimum(most, np.abs(task.command_limits).min(0))
    inertias, sizes = linkage.inertias(tree, read_masses(robot.robot, tree)), [len(most)] * 4
    carried = np.zeros((len(inertias), 4))
    return Compiled(lambda _, *motion: efforts(linkage, inertias, carried, motion), *sizes), most


@compiled
def _load(
    program: int,
    numbers: Doubles,
    limits: Doubles,
    rate: float,
    stride: int,
    scratch: Doubles,
    path: Doubles,
) -> float:
    """The largest effort to move, as a share of what gravity leaves of its limit."""
    load, given, position = 0.0, numbers_of(numbers), numbers_of(scratch[POSITION])
    velocity, acceleration = numbers_of(scratch[VELOCITY]), numbers_of(scratch[ACCELERATION])
    still, whole = numbers_of(scratch[STILL]), numbers_of(scratch[WHOLE])
    for t in range(1, len(path) - 1, stride):
        for i in range(path.shape[1]):
            position[i], velocity[i] = path[t, i], (path[t + 1, i] - path[t - 1, i]) * rate / 2
            acceleration[i] = (path[t + 1, i] - 2 * path[t, i] + path[t - 1, i]) * rate * rate
        call(program, (whole, given, position, velocity, acceleration))
        call(program, (numbers_of(scratch[HOLDING]), given, position, still, still))
        for i in range(path.shape[1]):
            holding, low, high = scratch[HOLDING, i], limits[0, i], limits[1, i]
            if low < holding < high:  # or else no speed would do, and yet the arm does stand
                moving = whole[i] - holding
                load = max(load, moving / ((high if moving > 0 else low) - holding))
    return load
