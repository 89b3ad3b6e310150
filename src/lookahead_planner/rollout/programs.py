"""The code that the kernel calls at each step, made from the dynamics' and the terms' definitions.

A plan is unrolled into *frames*, one for each step: its action, the state that this leads to, and
a `Tally`. A program gets the frame of its step, and finds the earlier ones before it.
"""

from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from lookahead_planner.costs.outlook import Attitude, Tally, add_step
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.rollout.machine_code import Holds, Place, Program
from lookahead_planner.tracing.derivatives import differentiate
from lookahead_planner.tracing.graph import Trace
from lookahead_planner.tracing.symbols import SYMBOLIC, Graph, apply

TALLY = len(Tally._fields)
COSTS: dict[str, Holds] = {"reference": "float", "weights": "float", "disturbance": "float"}
FORWARD: dict[str, Holds] = {"frame": "own", "outputs": "own", "numbers": "float", **COSTS}
BACKWARD: dict[str, Holds] = {"adjoint": "own", "pull": "own", **FORWARD}
QUADRATIC: dict[str, Holds] = {"hessian": "own", "wariness": "own", "frame": "float", **COSTS}


class Shape(NamedTuple):
    """All that a program depends on besides the terms: a kind of dynamics, and its sizes."""

    kind: type[Dynamics]
    actions: int
    size: int
    outputs: int
    numbers: int

    @classmethod
    def of(cls, dynamics: Dynamics) -> "Shape":
        size, outputs = len(dynamics.all_wraps), len(dynamics.network.biases[-1])
        return cls(type(dynamics), dynamics.actions, size, outputs, len(dynamics.numbers))

    @property
    def stride(self) -> int:
        """The length of a frame."""
        return self.actions + self.size + TALLY

    def place(self, key: tuple[str, int, int]) -> Place:
        """Where a term's input is."""
        field, back, index = key
        index += self.actions * field.endswith("state")
        if field in ("state", "action"):
            return "frame", index - back * self.stride
        return "disturbance" if field == "disturbance" else "reference", index


@lru_cache(maxsize=64)
def forward_program(shape: Shape, residuals: Trace | None, lanes: int) -> Program:
    """Fills in a frame's state and, given residuals, its tally."""
    trace, targets = _step(shape, residuals)
    return Program(trace, targets, FORWARD, lanes)


@lru_cache(maxsize=64)
def backward_program(shape: Shape, residuals: Trace | None, lanes: int) -> Program:
    """`adjoint` holds gradients, laid out as the frames are. It carries that of a frame's state and
    tally to what they depend on, and writes that of the network's outputs to `pull`.
    """
    (trace, targets), graph = _step(shape, residuals), Graph()
    sums: dict[Place, Any] = {("pull", i): 0.0 for i in range(shape.outputs)}
    duals = differentiate(trace, graph, lambda place: place[0] in ("frame", "outputs"))
    for (_, index), dual in zip(targets, duals, strict=True):
        for (name, source), slope in dual.slopes.items():
            place = ("adjoint" if name == "frame" else "pull", source)
            before = sums[place] if place in sums else graph.input(place)
            sums[place] = before + graph.input(("adjoint", index)) * slope
    return Program(graph.trace(sums.values()), list(sums), BACKWARD, lanes)


@lru_cache(maxsize=64)
def quadratic_program(
    shape: Shape,
    residuals: Trace,
    limits: tuple[bool, ...],
    variables: tuple[int | None, ...],
    stride: int,
) -> Program:
    """Adds the terms' Gauss-Newton model to a matrix: the cost of a change `v` is `v @ matrix @ v`.

    A limit that is not met has no cost, so a step would run blindly into it. Each therefore adds
    the curvature that a logarithmic barrier would have, times `wariness`, but not its slope: steps
    slow down near a limit, and the minimum stays where it is (Dikin's affine scaling).

    residuals, limits: `Objective.signed` and `Objective.limits`.
    variables: for each row and column, its place among the frames; None for the one that is 1.
    stride: between the matrix's rows.
    """
    graph, rows = Graph(), {index: row for row, index in enumerate(variables)}
    placed = graph.trace(residuals.run(lambda key: graph.input(shape.place(key)), SYMBOLIC))
    sums: dict[Place, Any] = {}
    for r, dual in enumerate(differentiate(placed, graph, lambda place: place[0] == "frame")):
        weight, value = graph.input(("weights", r)), dual.value
        if limits[r]:
            wary = graph.input(("wariness", 0)) / (1 - value) ** 2
            weight, value = apply("where", value > 0, weight, wary), apply("maximum", value, 0)
        entries = [(rows[None], value), *((rows[i], s) for (_, i), s in dual.slopes.items())]
        for (i, a), (j, b) in combinations_with_replacement(entries, 2):
            for place in dict.fromkeys([("hessian", i * stride + j), ("hessian", j * stride + i)]):
                sums[place] = (
                    sums[place] if place in sums else graph.input(place)
                ) + weight * a * b
    return Program(graph.trace(sums.values()), list(sums), QUADRATIC)


@lru_cache(maxsize=64)
def _step(shape: Shape, residuals: Trace | None) -> tuple[Trace, list[Place]]:
    graph, count = Graph(), len(Attitude._fields)
    before = [graph.input(("frame", i - shape.stride)) for i in range(shape.stride)]
    numbers = graph.vector(count + shape.numbers, "numbers")
    after, outlook = shape.kind.predict(
        graph.array(before[shape.actions : -TALLY]),
        graph.vector(shape.actions, "frame") + graph.vector(shape.actions, "disturbance"),
        graph.vector(shape.outputs, "outputs"),
        numbers[count:],
    )
    results = list(after)
    if residuals is not None:

        def read(key: tuple[str, int, int]) -> Any:
            return after[key[2]] if key[:2] == ("state", 0) else graph.input(shape.place(key))

        # Four sums do not wait for each other.
        sums = [0.0] * 4
        for i, residual in enumerate(residuals.run(read, SYMBOLIC)):
            sums[i % 4] += graph.input(("weights", i)) * residual * residual
        attitude = Attitude(*numbers[:count])
        results += add_step(Tally(*before[-TALLY:]), sum(sums), outlook, attitude)
    return graph.trace(results), [("frame", shape.actions + i) for i in range(len(results))]
