"""The code that the kernel calls at each step, made from the dynamics' and the terms' definitions.

A plan is unrolled into *frames*, one for each step: its action, the state that this leads to, and
a `Tally`. A program gets the frame of its step, and finds the earlier ones before it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from lookahead_planner.costs.outlook import Attitude, Tally, add_step
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.base import Outlook, Predictor
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.tracing.assembly import Holds, Place, Vector
from lookahead_planner.tracing.derivatives import differentiate, pull_back
from lookahead_planner.tracing.graph import Trace
from lookahead_planner.tracing.symbols import SYMBOLIC, Graph

TALLY = len(Tally._fields)
COSTS: dict[str, Holds] = {"reference": "float", "weights": "float", "disturbance": "float"}
FORWARD: dict[str, Holds] = {"frame": "own", "outputs": "own", "numbers": "float", **COSTS}
BACKWARD: dict[str, Holds] = {"adjoint": "own", "pull": "own", **FORWARD}


class Shape(NamedTuple):
    """All that a program depends on besides the terms: the dynamics' step, and its sizes."""

    predict: Predictor
    actions: int
    size: int
    outputs: int
    numbers: int

    @classmethod
    def of(cls, dynamics: Dynamics) -> "Shape":
        size, outputs = len(dynamics.all_wraps), len(dynamics.network.biases[-1])
        return cls(dynamics.predict, dynamics.actions, size, outputs, len(dynamics.numbers))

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
    graph, dynamics = Graph(), prediction(shape)
    predicted = dynamics.plain().run(graph.input, SYMBOLIC)
    results = predicted[: shape.size]
    if residuals is not None:
        results += _tally(shape, residuals).run(_reader(graph, predicted), SYMBOLIC)
    targets = [("frame", shape.actions + i) for i in range(len(results))]
    return Program(graph.trace(results), targets, FORWARD, Vector(lanes))


@lru_cache(maxsize=64)
def backward_program(shape: Shape, residuals: Trace | None, lanes: int) -> Program:
    """`adjoint` holds gradients, laid out as the frames are. It carries that of a frame's state and
    tally to what they depend on, and writes that of the network's outputs to `pull`.
    """
    graph, dynamics = Graph(), prediction(shape)
    seeds: list[Any] = [0.0] * len(dynamics.results)
    seeds[: shape.size] = [graph.input(("adjoint", shape.actions + i)) for i in range(shape.size)]
    sums: dict[Place, Any] = {("pull", i): 0.0 for i in range(shape.outputs)}

    def add(source: Place, slope: Any) -> None:
        name, index = source
        if name == "predicted":
            seeds[index] = seeds[index] + slope
        else:
            place = ("adjoint" if name == "frame" else "pull", index)
            sums[place] = (sums[place] if place in sums else graph.input(place)) + slope

    def varies(place: Place) -> bool:
        return place[0] in ("frame", "outputs", "predicted")

    # A user's term may be NaN on the side of a choice that it does not take, so terms go forwards.
    duals = [] if residuals is None else differentiate(_tally(shape, residuals), graph, varies)
    for index, dual in enumerate(duals, shape.actions + shape.size):
        for source, slope in dual.slopes.items():
            add(source, graph.input(("adjoint", index)) * slope)
    for source, slope in pull_back(dynamics, graph, varies, seeds).items():
        add(source, slope)
    whole, graph = graph.trace(sums.values()), Graph()
    predicted = dynamics.plain().run(graph.input, SYMBOLIC)
    results = whole.run(_reader(graph, predicted), SYMBOLIC)
    return Program(graph.trace(results), list(sums), BACKWARD, Vector(lanes))


@lru_cache(maxsize=64)
def prediction(shape: Shape) -> Trace:
    """The next state, and then the `Outlook` if there is one."""
    graph, count = Graph(), len(Attitude._fields)
    first = shape.actions - shape.stride
    after, outlook = shape.predict(
        graph.array([graph.input(("frame", first + i)) for i in range(shape.size)]),
        graph.vector(shape.actions, "frame") + graph.vector(shape.actions, "disturbance"),
        graph.vector(shape.outputs, "outputs"),
        graph.vector(count + shape.numbers, "numbers")[count:],
    )
    return graph.trace([*after, *(outlook or ())])


@lru_cache(maxsize=64)
def _tally(shape: Shape, residuals: Trace) -> Trace:
    """It reads the results of `prediction` as the inputs "predicted"."""
    graph = Graph()
    predicted = graph.vector(len(prediction(shape).results), "predicted")

    def read(key: tuple[str, int, int]) -> Any:
        return predicted[key[2]] if key[:2] == ("state", 0) else graph.input(shape.place(key))

    # Four sums do not wait for each other.
    sums = [0.0] * 4
    for i, residual in enumerate(residuals.run(read, SYMBOLIC)):
        sums[i % 4] += graph.input(("weights", i)) * residual * residual
    before = Tally(*(graph.input(("frame", i)) for i in range(-TALLY, 0)))
    outlook = Outlook(*predicted[shape.size :]) if len(predicted) > shape.size else None
    attitude = Attitude(*graph.vector(len(Attitude._fields), "numbers"))
    return graph.trace(add_step(before, sum(sums), outlook, attitude))


def _reader(graph: Graph, predicted: list[Any]) -> Callable[[Place], Any]:
    return lambda place: predicted[place[1]] if place[0] == "predicted" else graph.input(place)
