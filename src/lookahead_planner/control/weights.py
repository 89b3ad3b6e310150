"""The cost's weights by name, and those laid out for each step of a plan."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.control.interface import numbers
from lookahead_planner.costs.objective import Objective
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.settings import MAX_HORIZON


class Weights:
    """values: (steps, weights), of which the last row holds for all later steps of a plan."""

    def __init__(self, objective: Objective) -> None:
        self._places = {name: place for place, name in enumerate(objective.names[:-1])}
        self._terms = (objective.columns, objective.lasting, objective.spans)
        self.values, self._laid_out = objective.weights[None].copy(), False
        self._lay_out = bind(_lay_out, self.values, *self._terms, 1.0, np.zeros((0, 0), "f4"))

    @property
    def named(self) -> dict[str, float]:
        """At a plan's first step."""
        return dict(zip(self._places, self.values[0].tolist(), strict=False))

    def changed(self, weights: Mapping[str, Any]) -> Doubles:
        """The `values` with these in place. Each is a number, or one for each step of a plan."""
        if not isinstance(weights, (dict, Mapping)):
            raise LookaheadError("weights are a mapping from names to numbers")
        values = self.values.copy()
        for name, given in weights.items():
            if (place := self._places.get(name)) is None:
                raise LookaheadError(f"no weight '{name}'; {suggest(str(name), self._places)}")
            if isinstance(given, (float, int)) and 0 <= given <= MAX_NUMBER:
                values[:, place] = given
                continue
            steps = np.atleast_1d(numbers(f"weight '{name}'", given))
            valid = steps.ndim == 1 and 0 < len(steps) <= MAX_HORIZON
            if not (valid and steps.min() >= 0 and steps.max() <= MAX_NUMBER):
                raise LookaheadError(
                    f"the weight '{name}' must be from 0 to {MAX_NUMBER:g}, not {given!r:.60}"
                )
            values = values[np.arange(max(len(steps), len(values))).clip(max=len(values) - 1)]
            values[:, place] = steps[np.arange(len(values)).clip(max=len(steps) - 1)]
        while len(values) > 1 and (values[-1] == values[-2]).all():
            values = values[:-1]
        return values

    def use(self, values: Doubles) -> None:
        """From the next decision on, whose table may be another."""
        self.values, self._laid_out = values, False

    def write(self, table: Floats, tail: float) -> None:
        """Into a `Batch.weights`. tail: the steps that a lasting term's last stands for."""
        if not self._laid_out:
            self._lay_out(self.values, *self._terms, tail, table)
            self._laid_out = True


@compiled
def _lay_out(
    values: Doubles, columns: Indices, lasting: Mask, spans: Doubles, tail: float, table: Floats
) -> None:
    far, last = -math.inf, len(spans) - 1
    for t in range(len(values)):
        cost = 0.0
        for i in range(last):
            cost += values[t, i] * spans[i]
        far = max(far, cost)
    for t in range(len(table)):
        row = values[min(t, len(values) - 1)]
        table[t, -1] = far or 1.0
        for r in range(len(columns)):
            weight = table[t, -1] if columns[r] == last else row[columns[r]]
            table[t, r] = weight * tail if lasting[r] and t + 1 == len(table) else weight
