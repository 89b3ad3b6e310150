"""The terms' Gauss-Newton model at each step of a plan. Steps lie along lanes of doubles."""

from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.term import PAST
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.functions import Pointer
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.kernel import costs_of
from lookahead_planner.rollout.lanes import COLUMNS, call, numbers_of, skip
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.rollout.matrices import padded
from lookahead_planner.rollout.programs import Shape
from lookahead_planner.tracing.assembly import Vector
from lookahead_planner.tracing.derivatives import differentiate
from lookahead_planner.tracing.graph import Trace
from lookahead_planner.tracing.symbols import SYMBOLIC, Graph, apply

SOURCES = ("frame", "reference", "weights", "disturbance")
# It is the first of the program's inputs, and those from the `SOURCES` follow.
WARINESS = ("wariness", 0)


class Quadratic(NamedTuple):
    """For a matrix such that the cost of a change `v` of a step's variables is `v @ matrix @ v`.

    indices: of each input in its source. starts: the first input of each source, and their end.
    entries: (results, 2), where each result goes in the matrix, and its mirror image.
    inputs, results: scratch, (..., COLUMNS). address: the program's.
    """

    indices: Indices
    starts: Indices
    entries: Indices
    inputs: Doubles
    results: Doubles
    address: int


def quadratic_for(
    shape: Shape, objective: Objective, variables: tuple[int | None, ...]
) -> tuple[Quadratic, Program]:
    """For one thread. The program has to be kept for as long as its address is used.

    variables: for each row and column, its place among the frames; None for the one that is 1.
    """
    terms = objective.signed, objective.limits
    program, indices, starts, entries = _program(shape, *terms, variables)
    inputs, results = (np.zeros((len(table), COLUMNS)) for table in (indices, entries))
    return Quadratic(indices, starts, entries, inputs, results, program.address), program


@part
def add_terms(
    quadratic: Quadratic, batch: Batch, row: int, step: int, wariness: float, matrix: Pointer
) -> None:
    """Add a step's model to the matrix. It has to be called for each step, from the last back."""
    steps, lane = batch.feedback.lengths[row], step % COLUMNS
    if step + 1 == steps or lane + 1 == COLUMNS:
        for other in range(COLUMNS):
            _gather(quadratic, batch, row, min(step - lane + other, steps - 1), other)
            quadratic.inputs[0, other] = wariness
        call(quadratic.address, (numbers_of(quadratic.results), numbers_of(quadratic.inputs)))
    results, entries = skip(numbers_of(quadratic.results), lane), numbers_of(quadratic.entries)
    for k in range(len(quadratic.entries)):
        total = matrix[entries[2 * k]] + results[k * COLUMNS]
        matrix[entries[2 * k]] = matrix[entries[2 * k + 1]] = total


@part
def _gather(quadratic: Quadratic, batch: Batch, row: int, step: int, lane: int) -> None:
    frame = numbers_of(batch.feedback.nominal[row, PAST + step])
    reference, weights, disturbance = costs_of(batch, row, step, batch.feedback.lengths[row])
    inputs, indices = skip(numbers_of(quadratic.inputs), lane), numbers_of(quadratic.indices)
    for s, source in enumerate((frame, reference, weights, disturbance)):
        for k in range(quadratic.starts[s], quadratic.starts[s + 1]):
            inputs[k * COLUMNS] = source[indices[k]]


@lru_cache(maxsize=64)
def _program(
    shape: Shape, residuals: Trace, limits: tuple[bool, ...], variables: tuple[int | None, ...]
) -> tuple[Program, Indices, Indices, Indices]:
    """With a `Quadratic`'s tables.

    A limit that is not met has no cost, so a step would run blindly into it. Each therefore adds
    the curvature that a logarithmic barrier would have, times `wariness`, but not its slope: steps
    slow down near a limit, and the minimum stays where it is (Dikin's affine scaling).
    """
    graph, rows = Graph(), {index: row for row, index in enumerate(variables)}
    placed = graph.trace(residuals.run(lambda key: graph.input(shape.place(key)), SYMBOLIC))
    sums: dict[tuple[int, int], Any] = {}
    for r, dual in enumerate(differentiate(placed, graph, lambda place: place[0] == "frame")):
        weight, value = graph.input(("weights", r)), dual.value
        if limits[r]:
            wary = graph.input(WARINESS) / (1 - value) ** 2
            weight, value = apply("where", value > 0, weight, wary), apply("maximum", value, 0)
        entries = [(rows[None], value), *((rows[i], s) for (_, i), s in dual.slopes.items())]
        for (i, a), (j, b) in combinations_with_replacement(entries, 2):
            pair = min(i, j), max(i, j)
            sums[pair] = sums.get(pair, 0.0) + weight * a * b

    trace, graph, stride = graph.trace(sums.values()), Graph(), padded(len(variables))
    groups = [sorted(place for place in trace.inputs if place[0] == name) for name in SOURCES]
    inputs = [WARINESS, *(place for group in groups for place in group)]
    slots = {place: graph.input(("inputs", slot)) for slot, place in enumerate(inputs)}
    program = Program(
        graph.trace(trace.run(slots.__getitem__, SYMBOLIC)),
        [("results", k) for k in range(len(sums))],
        {"results": "own", "inputs": "own"},
        Vector(COLUMNS, "double"),
    )
    starts = np.cumsum([1, *map(len, groups)])
    places = np.array([(i * stride + j, j * stride + i) for i, j in sums], np.int64).reshape(-1, 2)
    return program, np.array([index for _, index in inputs], np.int64), starts, places
