"""A record of arithmetic, and running it again on other kinds of number."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

# An operation and the places of its arguments; or "input" and a key; or "constant" and a value.
Node = tuple[Any, ...]
Operations = Mapping[str, Callable[..., Any]]

# Every operation that can be recorded. A truth value is 1 or 0.
NUMPY: Operations = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "greater": lambda a, b: 1.0 * np.greater(a, b),
    "where": np.where,
    "rint": np.rint,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "power": np.power,
    "arctan2": np.arctan2,
    "surrogate": lambda value, model: value,  # with the slopes of the model
}


class Trace(NamedTuple):
    """The nodes that some results need, each after its arguments, and those results' places."""

    nodes: tuple[Node, ...]
    results: tuple[int, ...]

    @classmethod
    def of(cls, nodes: "list[Node] | tuple[Node, ...]", results: Iterable[int]) -> "Trace":
        """Without the nodes that these results do not need."""
        results = tuple(results)
        needed = set(results)
        for place in range(max(needed, default=-1), -1, -1):
            if place in needed and nodes[place][0] in NUMPY:
                needed.update(nodes[place][1:])
        places = {old: new for new, old in enumerate(sorted(needed))}
        kept = [nodes[old] for old in places]
        return cls(
            tuple((n[0], *map(places.get, n[1:])) if n[0] in NUMPY else n for n in kept),
            tuple(places[old] for old in results),
        )

    @property
    def inputs(self) -> list[Any]:
        """The keys of those that it reads."""
        return [node[1] for node in self.nodes if node[0] == "input"]

    def only(self, chosen: Iterable[int]) -> "Trace":
        """For some of the results, by their numbers."""
        return Trace.of(self.nodes, (self.results[i] for i in chosen))

    def plain(self) -> "Trace":
        """For values alone: with no surrogates, and no calculation twice."""
        if all(node[0] != "surrogate" for node in self.nodes):
            return self
        places: dict[Node, int] = {}

        def place(*node: Any) -> int:
            return places.setdefault(node, len(places))

        same: Operations = {n: NUMPY[n] if n == "surrogate" else partial(place, n) for n in NUMPY}
        results = self.run(partial(place, "input"), same, partial(place, "constant"))
        return Trace.of(list(places), results)

    def run(
        self,
        read: Callable[[Any], Any],
        operations: Operations = NUMPY,
        constant: Callable[[float], Any] = float,
    ) -> list[Any]:
        """The results. read: gives the input that has a key."""
        values: list[Any] = []
        for name, *arguments in self.nodes:
            if name == "input":
                values.append(read(arguments[0]))
            elif name == "constant":
                values.append(constant(arguments[0]))
            else:
                values.append(operations[name](*[values[place] for place in arguments]))
        return [values[place] for place in self.results]
