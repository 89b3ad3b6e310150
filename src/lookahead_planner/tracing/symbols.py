"""Numbers that record what is done with them. Python's operators and NumPy's functions work."""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from lookahead_planner.tracing.graph import NUMPY, Node, Operations, Trace

MAX_NODES = 1_000_000
MAX_PATHS = 256
MAX_EXPONENT = 16
# `exp` levels off here, so that its square, and with it a sigmoid's slope, stays a finite float32.
LARGEST_POWER = 43.0
# The operand that leaves the other one as it is.
NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
NEUTRAL |= {"maximum": -math.inf, "minimum": math.inf}  # type: ignore[dict-item]


class Graph:
    """Holds each distinct calculation once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._symbols: dict[Node, Symbol] = {}
        self._answers: dict[int, bool] = {}

    def symbol(self, *node: Any) -> "Symbol":
        if (found := self._symbols.get(node)) is None:
            if len(self.nodes) == MAX_NODES:
                raise UntraceableError(f"it takes over {MAX_NODES:,} operations")
            found = self._symbols[node] = Symbol(self, len(self.nodes))
            self.nodes.append(node)
        return found

    def input(self, key: Any) -> "Symbol":
        return self.symbol("input", key)

    def vector(self, size: int, *key: Any) -> "Symbols":
        """Inputs whose keys are this one, followed by an index."""
        return self.array([self.input((*key, i)) for i in range(size)])

    @staticmethod
    def array(values: list[Any]) -> "Symbols":
        return np.array(values, object).view(Symbols)

    def place(self, value: Any) -> int:
        return (value if type(value) is Symbol else self.symbol("constant", float(value))).place

    def trace(self, results: Iterable[Any]) -> Trace:
        return Trace.of(self.nodes, [self.place(result) for result in results])

    def every_branch(self, function: Callable[[], list[Any]]) -> list[Any]:
        """Call it once for each way through its `if`s, and join the results with `where`."""
        paths = iter(range(MAX_PATHS))

        def explore(answers: dict[int, bool]) -> list[Any]:
            self._answers = answers
            try:
                results = function()
            except _Undecided as question:
                condition = question.args[0]
            else:
                if next(paths, None) is None:
                    raise UntraceableError(f"it has over {MAX_PATHS} branches; use numpy.where")
                return results
            if len(answers) == MAX_PATHS:
                raise UntraceableError("it loops for as long as a number says; use a fixed count")
            yes, no = (explore(answers | {condition.place: given}) for given in (True, False))
            if len(yes) != len(no):
                raise UntraceableError("its branches return different counts of numbers")
            return [apply("where", condition, *pair) for pair in zip(yes, no, strict=True)]

        return explore({})

    def answer(self, condition: "Symbol") -> bool:
        if condition.place not in self._answers:
            raise _Undecided(condition)
        return self._answers[condition.place]


class _Undecided(BaseException):
    """Not an `Exception`, so that the traced function's own handlers let it pass."""


def apply(name: str, *arguments: Any) -> Any:
    """One of the recorded operations, on symbols or plain numbers."""
    graph = next((a.graph for a in arguments if type(a) is Symbol), None)
    if graph is None:
        with np.errstate(all="ignore"):
            return float(NUMPY[name](*map(float, arguments)))
    a, b = arguments[0], arguments[-1]
    if name == "where" and (type(a) is not Symbol or arguments[1] is b):
        return arguments[1] if arguments[1] is b or a else b
    if name in NEUTRAL:
        if type(a) is not Symbol and name not in ("subtract", "divide"):
            a, b = b, a
        if type(b) is not Symbol and b == NEUTRAL[name]:
            return a
        if type(b) is not Symbol and b == 0 and name == "multiply":
            return 0.0
    return graph.symbol(name, *map(graph.place, arguments))


SYMBOLIC: Operations = {name: partial(apply, name) for name in NUMPY}


def surrogate(values: Any, models: Any) -> Any:
    """These values, with the slopes of others that are quicker to differentiate."""
    each = np.frompyfunc(SYMBOLIC["surrogate"], 2, 1)
    return symbols(each(np.asarray(values, object), np.asarray(models, object)))


def held(values: Any) -> Any:
    """These values, with no slopes."""
    return surrogate(values, 0.0)


def _power(x: Any, exponent: Any) -> Any:
    if type(exponent) is Symbol or exponent % 1 or abs(exponent) > MAX_EXPONENT:
        return apply("power", x, exponent)
    product = reduce(SYMBOLIC["multiply"], [x] * int(abs(exponent)), 1.0)
    return product if exponent >= 0 else 1 / product


def _floor(x: Any) -> Any:
    return (nearest := apply("rint", x)) - apply("greater", nearest, x)


def _differ(a: Any, b: Any) -> Any:
    return apply("greater", a, b) + apply("greater", b, a)


# NumPy's functions, by name, in terms of the recorded operations.
FUNCTIONS: Operations = {
    **SYMBOLIC,
    "negative": lambda x: -1.0 * x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": lambda x: apply("maximum", x, -x),
    "sign": lambda x: apply("greater", x, 0) - apply("greater", 0, x),
    "square": lambda x: x * x,
    "power": _power,
    "exp": lambda x: apply("exp", apply("minimum", x, LARGEST_POWER)),
    "hypot": lambda a, b: apply("sqrt", a * a + b * b),
    "floor": _floor,
    "remainder": lambda a, b: a - b * _floor(a / b),
    "clip": lambda x, low, high: apply("minimum", apply("maximum", x, low), high),
    "less": lambda a, b: apply("greater", b, a),
    "greater_equal": lambda a, b: 1 - apply("greater", b, a),
    "less_equal": lambda a, b: 1 - apply("greater", a, b),
    "not_equal": _differ,
    "equal": lambda a, b: 1 - _differ(a, b),
    "bitwise_and": SYMBOLIC["multiply"],
    "bitwise_or": SYMBOLIC["maximum"],
    "invert": lambda x: 1 - x,
    "tan": lambda x: apply("sin", x) / apply("cos", x),
    "tanh": lambda x: 1 - 2 / (apply("exp", 2 * FUNCTIONS["clip"](x, -20, 20)) + 1),
    "arctan": lambda x: apply("arctan2", x, 1),
    "arcsin": lambda x: apply("arctan2", x, apply("sqrt", 1 - x * x)),
    "arccos": lambda x: apply("arctan2", apply("sqrt", 1 - x * x), x),
    "log1p": lambda x: apply("log", 1 + x),
}


class UntraceableError(BaseException):
    """A function does what cannot be recorded. Its own `except` clauses must not hide that."""


FLOATS = (
    "it turns a number into a float, as `math`, `float` and an array of floats do; "
    "use NumPy's functions, and return a list"
)
# NumPy's functions that would pass over symbols in silence, since they are objects to it.
REFUSED = {"nan_to_num", "isreal", "iscomplex", "real_if_close"}


class _Traced(np.lib.mixins.NDArrayOperatorsMixin):
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name, (out,) = ufunc.__name__, options.pop("out", (None,))
        if options.pop("where", True) is not True:
            raise UntraceableError(f"numpy.{name} cannot take `where`; use numpy.where")
        if isinstance(out, np.ndarray) and out.dtype != object:
            raise UntraceableError(FLOATS)
        if name in FUNCTIONS:
            ufunc = np.frompyfunc(FUNCTIONS[name], ufunc.nin, 1)
        elif ufunc.signature is None:
            raise UntraceableError(f"numpy.{name} cannot be compiled")
        result = getattr(ufunc, method)(*(np.asarray(x, object) for x in inputs), **options)
        if isinstance(out, np.ndarray):
            out[...] = result
            return out
        return symbols(result)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in REFUSED:
            raise UntraceableError(f"numpy.{function.__name__} cannot be compiled")
        if function is np.where:
            arrays = (np.asarray(x, object) for x in arguments)
            return symbols(np.frompyfunc(FUNCTIONS["where"], 3, 1)(*arrays))
        result = function._implementation(*arguments, **options)
        return symbols(result) if isinstance(result, np.ndarray) else result


class Symbol(_Traced):
    """One number."""

    def __init__(self, graph: Graph, place: int) -> None:
        self.graph, self.place = graph, place

    def __bool__(self) -> bool:
        return self.graph.answer(self)

    def __float__(self) -> float:
        raise UntraceableError(FLOATS)

    def __floor__(self) -> Any:
        return _floor(self)

    def __getattr__(self, name: str) -> Any:
        """NumPy calls an object's `sin` method for its sine, and so on."""
        if name not in FUNCTIONS:
            raise AttributeError(f"a number has no '{name}'")
        return partial(FUNCTIONS[name], self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = method == "__call__" and all(isinstance(x, Symbol | float | int) for x in inputs)
        if plain and ufunc.__name__ in FUNCTIONS and type(options.get("out", (self,))[0]) is Symbol:
            return FUNCTIONS[ufunc.__name__](*inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)


class Symbols(_Traced, np.ndarray):  # type: ignore[misc]
    """An array of them."""


def symbols(values: Any) -> Any:
    """An array as `Symbols`, or a single number as it is."""
    array = np.asarray(values, object)
    return array.view(Symbols) if array.ndim else array.item()
