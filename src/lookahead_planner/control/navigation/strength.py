"""Slow a route down to what the motors can do, going by the URDF's masses and effort limits.

A servo's model is linear, and so knows nothing of those. One that runs into its limit leaves the
route, and cannot brake as the guard expects.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.newton_euler import efforts
from lookahead_planner.kinematics.masses import read_masses
from lookahead_planner.kinematics.tree import Tree
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tracing.symbols import Graph
from lookahead_planner.urdf import RobotJoints, locate

# The share of each effort that a route may take. The rest is for a payload, and for corrections.
USED = 0.9
# A URDF's numbers may be made up. They slow a route by no more than this.
SLOWEST = 2.0
# The rows of the scratch: a motion's three, and then the efforts to move and those to hold.
MOVING, HOLDING = 3, 4


class Strength:
    def __init__(self, task: RobotTask, tree: Tree) -> None:
        assert task.urdf
        self._task, self._tree, joints = task, tree, len(task.joints)
        robot = RobotJoints(locate(task.urdf), task.joints)
        stated = [robot.joints[name].limits.get("effort", (0, math.inf)) for name in task.joints]
        self._most = USED * np.abs(stated).max(1)
        if task.interface == "effort":
            self._most = np.minimum(self._most, USED * np.abs(task.command_limits).min(0))
        linkage = Linkage.of(tree)
        inertias = linkage.inertias(tree, read_masses(robot.robot, tree))
        graph, weights = Graph(), inertias[:, :4]
        motion, still = graph.vector(3 * joints, "scratch").reshape(3, -1), np.zeros(joints)
        results = [*efforts(linkage, inertias, weights, motion)]
        results += [*efforts(linkage, inertias, 0 * weights, (motion[0], still, still))]
        targets = [("scratch", MOVING * joints + i) for i in range(len(results))]
        self._program = Program(graph.trace(results), targets, {"scratch": "own"})
        self._scratch = np.zeros((HOLDING + 1, joints))
        self._load = bind(_load, 0, self._most, task.rate, self._scratch, self._scratch)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy needs machine code of its own."""
        return Strength, (self._task, self._tree)

    def stretch(self, path: Doubles) -> float:
        """How many times as long positions that are a period apart have to take; 1 or more."""
        given = self._most, self._task.rate, self._scratch, np.ascontiguousarray(path)
        return min(math.sqrt(self._load(self._program.address, *given)), SLOWEST)


@compiled
def _load(program: int, most: Doubles, rate: float, scratch: Doubles, path: Doubles) -> float:
    """The largest effort to move, as a share of what gravity leaves of its limit; 1 or more."""
    load = 1.0
    for t in range(1, len(path) - 1):
        for i in range(len(most)):
            scratch[0, i], scratch[1, i] = path[t, i], (path[t + 1, i] - path[t - 1, i]) * rate / 2
            scratch[2, i] = (path[t + 1, i] - 2 * path[t, i] + path[t - 1, i]) * rate * rate
        call(program, (numbers_of(scratch),))
        for i in range(len(most)):
            moving, holding = scratch[MOVING, i], scratch[HOLDING, i]
            if abs(holding) < most[i]:  # or else the URDF is wrong, since the arm does stand
                load = max(load, abs(moving) / (most[i] - (holding if moving > 0 else -holding)))
    return load
