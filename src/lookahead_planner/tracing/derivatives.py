"""Differentiate a trace, forwards or backwards. A slope that is always zero is never computed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from lookahead_planner.tracing.graph import NUMPY, Operations, Trace
from lookahead_planner.tracing.symbols import SYMBOLIC, Graph, apply

TINY = 1e-15
# A steeper slope than this, as a root has at 0, would stop every search, and counts as none.
STEEPEST = 1e6


def _tame(slope: Any) -> Any:
    return apply("where", apply("greater", STEEPEST, abs(slope)), slope, 0.0)


# Each operation's slope by each argument, given its result `y`.
SLOPES: Operations = {
    "add": lambda y, a, b: (1.0, 1.0),
    "subtract": lambda y, a, b: (1.0, -1.0),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (apply("divide", 1, b), apply("divide", -y, b)),
    "sqrt": lambda y, x: (_tame(0.5 / y),),
    "sin": lambda y, x: (apply("cos", x),),
    "cos": lambda y, x: (-apply("sin", x),),
    "exp": lambda y, x: (y,),
    "log": lambda y, x: (1 / x,),
    "power": lambda y, x, e: (_tame(e * apply("power", x, e - 1)), _tame(y * apply("log", x))),
    "arctan2": lambda y, a, b: (b / (a * a + b * b + TINY), -a / (a * a + b * b + TINY)),
}
# These take the slopes of one of their last two arguments: the first, where this is true.
CHOICES: Operations = {
    "where": lambda condition, a, b: condition,
    "maximum": lambda a, b: 1 - apply("greater", b, a),
    "minimum": lambda a, b: 1 - apply("greater", a, b),
}


class Dual(NamedTuple):
    """A value, and its slopes by the keys of the inputs that it depends on."""

    value: Any
    slopes: dict[Any, Any]


def differentiate(trace: Trace, graph: Graph, varies: Callable[[Any], bool]) -> list[Dual]:
    """The results as symbols of a graph, with their slopes by the inputs that `varies` accepts."""
    return trace.run(
        lambda key: Dual(graph.input(key), {key: 1.0} if varies(key) else {}),
        {name: partial(_chain, name) for name in NUMPY}
        | {"surrogate": lambda value, model: Dual(value.value, model.slopes)},
        lambda constant: Dual(constant, {}),
    )


def pull_back(
    trace: Trace, graph: Graph, varies: Callable[[Any], bool], seeds: Sequence[Any]
) -> dict[Any, Any]:
    """The gradient of the results times these seeds, by each input that `varies` accepts.

    Going backwards takes a few times the trace's own arithmetic, however many inputs it has. But a
    slope that is NaN gets through a choice that does not take it.
    """
    every = trace._replace(results=tuple(range(len(trace.nodes))))
    values = every.run(graph.input, {**SYMBOLIC, "surrogate": NUMPY["surrogate"]})
    varying = {name: lambda *arguments: any(arguments) for name in NUMPY}
    active = every.run(varies, {**varying, "surrogate": lambda _, model: model}, lambda _: False)
    sums: list[Any] = [0.0] * len(values)
    for place, seed in zip(trace.results, seeds, strict=True):
        sums[place] = apply("add", sums[place], seed)
    for place in filter(active.__getitem__, range(len(values) - 1, -1, -1)):
        (name, *sources), pull = trace.nodes[place], sums[place]
        if name in CHOICES:
            first = CHOICES[name](*(values[source] for source in sources))
            shares = [apply("where", first, pull, 0.0), apply("where", first, 0.0, pull)]
        elif name in SLOPES:
            factors = SLOPES[name](values[place], *(values[source] for source in sources))
            shares = [apply("multiply", factor, pull) for factor in factors]
        else:
            shares = [pull] * (name == "surrogate")
        for source, share in zip(sources[::-1], shares[::-1], strict=False):
            sums[source] = apply("add", sums[source], share)
    inputs = ((place, node[1]) for place, node in enumerate(trace.nodes) if node[0] == "input")
    return {key: sums[place] for place, key in inputs if active[place]}


def _chain(name: str, *arguments: Dual) -> Dual:
    values = [argument.value for argument in arguments]
    result, slopes = apply(name, *values), {}
    if not any(argument.slopes for argument in arguments):
        return Dual(result, {})
    if name in CHOICES:  # not a product, which would let the other side's NaN through
        first, a, b = CHOICES[name](*values), arguments[-2].slopes, arguments[-1].slopes
        slopes = {key: apply("where", first, a.get(key, 0.0), b.get(key, 0.0)) for key in a | b}
    elif name in SLOPES:
        for argument, factor in zip(arguments, SLOPES[name](result, *values), strict=True):
            if not slopes and isinstance(factor, float) and factor == 1:
                slopes = argument.slopes.copy()
                continue
            for key, slope in argument.slopes.items():
                slopes[key] = apply("add", slopes.get(key, 0.0), apply("multiply", factor, slope))
    return Dual(result, slopes)
