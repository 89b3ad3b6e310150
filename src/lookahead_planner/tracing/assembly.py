"""Write traced arithmetic in LLVM's assembly language, and compile that.

This takes a fraction of a second, so it is done for each task and never stored.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import llvmlite.binding as llvm

from lookahead_planner.tracing.graph import NUMPY, Trace

# What a pointer leads to: the numbers that are computed with, or a float32 for all lanes.
Holds = Literal["own", "float"]
Place = tuple[str, int]  # a pointer's name, and an index

ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
INTRINSICS = {"arctan2": "atan2", "power": "pow"}
BITS = {"float": "f32", "double": "f64"}
LARGEST_FLOAT = 3.4028234e38


class Vector(NamedTuple):
    """What is computed with: vectors of so many numbers or, with a width of 0, plain ones."""

    width: int
    number: Literal["float", "double"] = "float"


PLAIN = Vector(0, "double")


def assembly(
    trace: Trace, targets: Sequence[Place], pointers: Mapping[str, Holds], vector: Vector = PLAIN
) -> str:
    """A function `run` that stores a trace's results. Its inputs' keys are each a `Place`.

    pointers: its arguments.
    """
    writer = _Writer(pointers, vector)
    operations = {name: partial(writer.operate, name) for name in NUMPY}
    results = trace.plain().run(writer.load, operations, writer.constant)
    for target, result in zip(targets, results, strict=True):  # after every load
        writer.lines.append(f"store {writer.kind} {result}, ptr {writer.address(target)}, align 4")
    return writer.text()


def link(text: str, processor: str = "", features: str = "") -> Any:
    """LLVM's engine with this assembly's machine code, which lasts as long as it does."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(processor, features, opt=1, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


class _Writer:
    """Writes LLVM's assembly language. A value is its name or its literal."""

    def __init__(self, pointers: Mapping[str, Holds], vector: Vector) -> None:
        self._pointers, (self._lanes, self._number) = pointers, vector
        self.kind = f"<{self._lanes} x {self._number}>" if self._lanes else self._number
        self.lines: list[str] = []
        self._declarations: set[str] = set()

    def text(self) -> str:
        arguments = ", ".join(f"ptr %{name}" for name in self._pointers)
        head = f'define void @run({arguments}) nounwind "min-legal-vector-width"="512" {{'
        return "\n".join([*sorted(self._declarations), head, *self.lines, "ret void", "}"])

    def _value(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def address(self, place: Place) -> str:
        kind = self.kind if self._pointers[place[0]] == "own" else "float"
        return self._value(f"getelementptr {kind}, ptr %{place[0]}, i64 {place[1]}")

    def load(self, place: Place) -> str:
        if self._pointers[place[0]] == "own":
            return self._value(f"load {self.kind}, ptr {self.address(place)}, align 4")
        number = self._value(f"load float, ptr {self.address(place)}")
        first = self._value(f"insertelement {self.kind} poison, float {number}, i32 0")
        mask = f"<{self._lanes} x i32> zeroinitializer"
        return self._value(f"shufflevector {self.kind} {first}, {self.kind} poison, {mask}")

    def constant(self, number: float) -> str:
        if self._number == "float":
            fits = not abs(number) > LARGEST_FLOAT
            (number,) = struct.unpack("f", struct.pack("f", number if fits else number * math.inf))
        bits = "0x" + struct.pack(">d", number).hex()
        return f"splat ({self._number} {bits})" if self._lanes else bits

    def operate(self, name: str, *values: str) -> str:
        kind, a, b = self.kind, values[0], values[-1]
        if name in ARITHMETIC:
            return self._value(f"{ARITHMETIC[name]} contract {kind} {a}, {b}")
        zero, one = self.constant(0.0), self.constant(1.0)
        choices = {
            "maximum": (f"ogt {kind} {b}, {a}", b, a),
            "minimum": (f"olt {kind} {b}, {a}", b, a),
            "greater": (f"ogt {kind} {a}, {b}", one, zero),
            "where": (f"une {kind} {a}, {zero}", *values[1:]),
        }
        if name in choices:
            test, yes, no = choices[name]
            flags = f"<{self._lanes} x i1>" if self._lanes else "i1"
            condition = self._value(f"fcmp {test}")
            return self._value(f"select {flags} {condition}, {kind} {yes}, {kind} {no}")
        suffix = f"v{self._lanes}" * bool(self._lanes) + BITS[self._number]
        function = f"{kind} @llvm.{INTRINSICS.get(name, name)}.{suffix}"
        self._declarations.add(f"declare {function}({', '.join([kind] * len(values))})")
        return self._value(f"call {function}({', '.join(f'{kind} {v}' for v in values)})")
