"""Compile a NumPy function of vectors into one of whole batches, in doubles and without numba."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.tracing.assembly import Holds, assembly, link
from lookahead_planner.tracing.derivatives import differentiate
from lookahead_planner.tracing.symbols import Graph


class Compiled:
    """function: from vectors of these sizes to an array; it is run once, on tracing symbols.

    slopes: the number of an argument. If given, a call returns the derivative by that argument,
        along a last axis, in place of the result.
    address: of `run(out, *vectors)`, which does one row, for compiled code to call.
    """

    def __init__(
        self, function: Callable[..., Any], *sizes: int, slopes: int | None = None
    ) -> None:
        graph, names = Graph(), [f"x{i}" for i in range(len(sizes))]
        result = np.asarray(function(*map(graph.vector, sizes, names)), object)
        trace, self._sizes, self._shape = graph.trace(result.ravel()), sizes, result.shape
        if slopes is not None:
            graph, name, size = Graph(), names[slopes], sizes[slopes]
            duals = differentiate(trace, graph, lambda key: key[0] == name)
            trace = graph.trace(d.slopes.get((name, i), 0.0) for d in duals for i in range(size))
            self._shape += (size,)
        self._length = math.prod(self._shape)
        pointers: dict[str, Holds] = dict.fromkeys(["out", *names], "own")
        text = assembly(trace, [("out", i) for i in range(self._length)], pointers)
        self._engine = link(text + _loop(list(pointers)))
        self.address: int = self._engine.get_function_address("run")
        arguments = [ctypes.c_int64, *[ctypes.c_void_p, ctypes.c_int64] * len(pointers)]
        self._rows = ctypes.CFUNCTYPE(None, *arguments)(self._engine.get_function_address("rows"))

    def __call__(self, *vectors: ArrayLike) -> Doubles:
        """Each is (..., size), and their leading axes broadcast."""
        arrays = [np.ascontiguousarray(vector, float) for vector in vectors]
        if tuple(array.shape[-1] for array in arrays) != self._sizes:
            raise ValueError(f"expected sizes {self._sizes}, not {[a.shape for a in arrays]}")
        batches = {array.shape[:-1] for array in arrays} - {()}
        batch = np.broadcast_shapes(*batches) if len(batches) > 1 else next(iter(batches), ())
        out = np.empty(batch + self._shape)
        arguments = [math.prod(batch), out.ctypes.data, self._length]
        for i, array in enumerate(arrays):
            if array.shape[:-1] not in ((), batch):
                array = arrays[i] = np.broadcast_to(array, batch + array.shape[-1:]).copy()
            arguments += array.ctypes.data, array.shape[-1] if array.ndim > 1 else 0
        if out.size:
            self._rows(*arguments)
        return out


def _loop(pointers: list[str]) -> str:
    """`rows(count, pointer, stride, ...)` calls `run` for one row or more."""
    arguments = "".join(f", ptr %{name}, i64 %{name}.stride" for name in pointers)
    places = "".join(
        f"%{name}.first = mul i64 %row, %{name}.stride\n"
        f"%{name}.row = getelementptr double, ptr %{name}, i64 %{name}.first\n"
        for name in pointers
    )
    return f"""
        define void @rows(i64 %count{arguments}) nounwind {{
        start: br label %loop
        loop: %row = phi i64 [0, %start], [%next, %loop]
            {places}
            call void @run({", ".join(f"ptr %{name}.row" for name in pointers)})
            %next = add i64 %row, 1
            %more = icmp slt i64 %next, %count
            br i1 %more, label %loop, label %done
        done: ret void
        }}"""
