"""A task as the core sees it: sizes, bounds on the actions, and residuals with their weights."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.costs.collision import collision
from lookahead_planner.costs.effort import effort
from lookahead_planner.costs.limits import FAR, command_changes, free_range, limits
from lookahead_planner.costs.saturating import saturated
from lookahead_planner.costs.score import at_goal
from lookahead_planner.costs.smoothness import smoothness
from lookahead_planner.costs.term import PAST, Step, Term
from lookahead_planner.costs.tool import tool
from lookahead_planner.costs.tracking import tracking
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.tree import Tree
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tracing.graph import Trace
from lookahead_planner.tracing.symbols import Graph, UntraceableError, apply

BOUNDS = np.dtype([(name, np.float32) for name in ("low", "high", "change")])
Bounds = NDArray[Any]
SAMPLED_STEPS = 64
# How the names end of the weights on the distance from the goal.
ERRORS = (".position", ".velocity", ".orientation")


class Objective:
    """terms: a user's. size: of a state that is not joints, to which no term of ours applies.

    aimless: leave out the terms that a torch cost replaces. tree: for the terms in space.
    collides: whether its links can touch anything.
    clamped: as in `limits`.

    bounds: (actions,), each kept within `change` of the one before, then within `low` and `high`.
    wraps: (state,), endless: (actions,). These numbers cost the same a whole turn further on.
    half_range: (actions,), the unit of step sizes and noise.
    speeds: (joints, 2), the velocities that have no penalty.
    goal: the task's own reference. routed: goals come as references that keep the limits.
    width: of a step's reference with the terms' tables. tables: the first column of each.
    residuals: read inputs with the keys (field of a `Step`, steps back, index).
    signed: the same, but negative where those of `limits` are zero.
    names, weights: of each weight; the last is `FAR`. columns: each residual's place among those.
    spans: (weights,), how much each adds to the cost of a step far from the goal.
    lasting: (residuals,), as in `Term`. recalls: whether any reads a state from before its step.
    """

    def __init__(
        self,
        task: RobotTask,
        terms: Sequence[Term] = (),
        size: int | None = None,
        aimless: bool = False,
        tree: Tree | None = None,
        collides: bool = True,
        clamped: bool = False,
    ) -> None:
        self.jointed, self.routed = size is None, tree is not None and not (task.swings or aimless)
        self.wraps = task.wraps if size is None else np.zeros(size, bool)
        self.endless = task.endless
        self.size, self.actions = len(self.wraps), len(task.commanded)
        table = np.column_stack([task.plan_limits.T, command_changes(task)[:, 0]])
        self.bounds = np.array(list(map(tuple, table)), BOUNDS)
        self.half_range = np.asarray((self.bounds["high"] - self.bounds["low"]) / 2)
        self.goal = at_goal(task) if size is None else Step(np.zeros(size), np.zeros(self.actions))
        joints = task.joints.values()
        ranges = [j.position for j in joints] + [j.velocity for j in joints]
        self._ranges = ranges if self.jointed else [None] * self.size

        self.speeds = free_range(task)[:, len(joints) :].T

        own = []
        if self.jointed:
            own = [smoothness(task), limits(task, clamped)] + (
                [] if aimless else [*tracking(task), effort(task)]
            )
        if tree and collides:
            own.append(collision(task))
        if tree and task.tool and not aimless:
            own += tool(tree, task.tool.link)
        self.width, self.tables = self.actions + self.size, dict[str, int]()
        for name, count in (term.table for term in own if term.table):
            self.tables[name], self.width = self.width, self.width + count
        named = task.weights if self.jointed else task.terms
        self.names = [*named, FAR]
        places = {name: place for place, name in enumerate(self.names)}
        error_names = {name for name in named if name.endswith(ERRORS) and name not in task.terms}
        graph, residuals, columns, lasting = Graph(), [], [], []
        for term in (*own, *terms):
            found = self._traced(graph, term)
            names = [term.weights] * len(found) if isinstance(term.weights, str) else term.weights
            residuals += found
            columns += [places[name] for name in names]
            lasting += [term.lasting] * len(found)
        if task.saturating_cost and self.jointed:
            errors = [i for i, c in enumerate(columns) if self.names[c] in error_names]
            stated = [named[self.names[columns[i]]] for i in errors]
            levelled = saturated([residuals[i] for i in errors], stated, task.saturating_cost)
            for i, residual in zip(errors, levelled, strict=True):
                residuals[i] = residual
        self.signed, self.limits = graph.trace(residuals), tuple(c == places[FAR] for c in columns)
        pairs = zip(residuals, self.limits, strict=True)
        self.residuals = graph.trace(apply("maximum", r, 0) if limit else r for r, limit in pairs)
        self.columns, self.lasting = np.array(columns, np.int64), np.array(lasting, bool)

        self.recalls = any(key[0] == "state" and key[1] > 1 for key in self.residuals.inputs)

        self.spans = np.zeros(len(self.names))
        if self.jointed:
            half_ranges = [np.ptp(ends) / 2 if ends else math.pi for ends in self._ranges]
            self.spans[[places[name] for term in tracking(task) for name in term.weights]] = (
                np.square(half_ranges)
            )
            if task.saturating_cost:
                self.spans /= 1 + np.dot([*named.values(), 0], self.spans) / task.saturating_cost
        for term in terms:
            place = places[str(term.weights)]
            own_residuals = self.residuals.only(np.flatnonzero(self.columns == place))
            self.spans[place] = self._usual_square(own_residuals)
        self.weights = np.array([*named.values(), 0.0])
        self.weights[-1] = self.weights @ self.spans or 1.0

    def _traced(self, graph: Graph, term: Term) -> list[Any]:
        def step(back: int) -> Step:
            fields = {"state": self.size, "action": self.actions}
            now = {name: graph.vector(size, name, back) for name, size in fields.items()}
            earlier = step(back + 1) if back < PAST else None
            disturbance = graph.vector(self.actions, "disturbance", 0)
            if back:
                return Step(**now, previous=earlier, disturbance=disturbance)
            wanted = {
                name: graph.vector(size, f"wanted {name}", 0) for name, size in fields.items()
            }
            table = None
            if term.table:
                first = self.tables[term.table.name]
                table = graph.vector(first + term.table.columns, "wanted table", 0)[first:]
            return Step(now["state"], now["action"], Step(**wanted), earlier, disturbance, table)

        def residuals() -> list[Any]:
            found = _flat(term.residuals(step(0)))
            graph.trace(found)  # which refuses what is not a number
            return found

        try:
            return graph.every_branch(residuals)
        except (Exception, UntraceableError) as error:
            why = str(error) if isinstance(error, UntraceableError) else repr(error)
            if "ufunc" in why or "unorderable" in why:
                why += "; join numbers with numpy.hstack, not numpy.array"
            raise LookaheadError(f"cannot compile the term '{term.weights}': {why}") from error

    def _usual_square(self, residuals: Trace) -> float:
        """The sum of their squares, on average over steps from anywhere inside the limits."""
        rng = np.random.default_rng(0)
        ranges = {
            "state": [ends or (-math.pi, math.pi) for ends in self._ranges],
            "action": self.bounds[["low", "high"]].tolist(),
        }
        draw = partial(rng.uniform, size=SAMPLED_STEPS)

        def read(key: tuple[str, int, int]) -> Any:
            field, _, index = key
            if field in ranges:
                return draw(*ranges[field][index])
            return 0.0 if field == "disturbance" else getattr(self.goal, field.split()[1])[index]

        with np.errstate(all="ignore"):
            squares = np.ravel(sum(np.square(r) for r in residuals.run(read)))
        finite = squares[np.isfinite(squares)]
        return float(finite.mean()) if finite.size else 0.0


def _flat(result: Any) -> list[Any]:
    if result is None:
        raise UntraceableError("it returns nothing; return its residuals")
    if isinstance(result, list | tuple):
        return [number for part in result for number in _flat(part)]
    return list(np.asarray(result, object).ravel())
