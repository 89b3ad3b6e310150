"""Differentiate a trace, forwards and sparsely: a slope that is always zero is never computed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lookahead_planner.tracing.graph import NUMPY, Operations, Trace
from lookahead_planner.tracing.symbols import Graph, apply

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
        {name: partial(_chain, name) for name in NUMPY},
        lambda constant: Dual(constant, {}),
    )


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
