"""Compile traced arithmetic into a function that the kernel calls by its address."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import llvmlite.binding as llvm
from numba import config
from numba.core.compiler_lock import global_compiler_lock

from lookahead_planner.rollout.functions import sine_and_cosine
from lookahead_planner.rollout.lanes import FEATURES
from lookahead_planner.tracing.assembly import PLAIN, Holds, Place, Vector, assembly, link
from lookahead_planner.tracing.graph import Trace
from lookahead_planner.tracing.symbols import SYMBOLIC, Graph, apply


class Program:
    """The arguments are those of `assembly`."""

    def __init__(
        self,
        trace: Trace,
        targets: Sequence[Place],
        pointers: Mapping[str, Holds],
        vector: Vector = PLAIN,
    ) -> None:
        text = assembly(
            _with_series(trace.plain()) if vector.width else trace, targets, pointers, vector
        )
        with global_compiler_lock:
            self._engine = link(text, config.CPU_NAME or llvm.get_host_cpu_name(), FEATURES)
            self.address: int = self._engine.get_function_address("run")


def _with_series(trace: Trace) -> Trace:
    """LLVM would call the C library for the sine of each lane in turn."""

    def both(angle: Any) -> Any:
        return sine_and_cosine.py_func(angle - math.tau * apply("rint", angle * (1 / math.tau)))

    graph, series = Graph(), {"sin": lambda x: both(x)[0], "cos": lambda x: both(x)[1]}
    return graph.trace(trace.run(graph.input, {**SYMBOLIC, **series}))
