"""Small matrices of doubles in compiled code, as pointers to rows that are `stride` apart.

Rows and columns are done in blocks, so a matrix needs `PADDING` more of each, which get junk.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.functions import Lanes, Pointer
from lookahead_planner.rollout.lanes import COLUMNS, numbers_of, read, skip, write

PADDING = COLUMNS
RIDGE = 1e-3


def padded(size: int) -> int:
    """A stride for rows of this size."""
    return -(-size // COLUMNS) * COLUMNS + PADDING


def aligned(*shape: int) -> Doubles:
    """Zeros whose blocks each lie in one line of the processor's cache."""
    room = np.zeros(math.prod(shape) + COLUMNS)
    first = -room.ctypes.data // room.itemsize % COLUMNS
    return room[first : first - COLUMNS].reshape(shape)


@routine
def add_product(
    out: Pointer, start: Pointer, a: Pointer, b: Pointer, shape: tuple[int, int, int], stride: int
) -> None:
    """`out = start + a.T @ b`. shape: the rows of `out`, those of `a` and `b`, and the columns."""
    for i in range(0, shape[0], 8):  # fewer sums than eight would each wait for their last product
        for j in range(0, shape[2], COLUMNS):
            x, y, corner = skip(a, i), skip(b, j), i * stride + j
            p, q, r, s = _read_rows(skip(start, corner), stride)
            t, u, v, w = _read_rows(skip(start, corner + 4 * stride), stride)
            for _ in range(shape[1]):
                row = read(y)
                p, q, r, s = p + x[0] * row, q + x[1] * row, r + x[2] * row, s + x[3] * row
                t, u, v, w = t + x[4] * row, u + x[5] * row, v + x[6] * row, w + x[7] * row
                x, y = skip(x, stride), skip(y, stride)
            _write_rows(skip(out, corner), stride, (p, q, r, s))
            _write_rows(skip(out, corner + 4 * stride), stride, (t, u, v, w))


@part
def _read_rows(place: Pointer, stride: int) -> tuple[Lanes, ...]:
    third, fourth = skip(place, 2 * stride), skip(place, 3 * stride)
    return read(place), read(skip(place, stride)), read(third), read(fourth)


@part
def _write_rows(place: Pointer, stride: int, rows: tuple[Lanes, ...]) -> None:
    for i in range(4):
        write(skip(place, i * stride), rows[i])


@routine
def fill(
    out: Pointer, source: Pointer, factor: float, rows: int, columns: int, stride: int
) -> None:
    """`out = factor * source`; with a factor of 0, zeros whatever the source holds."""
    for i in range(0, rows * stride, stride):
        for j in range(i, i + columns, COLUMNS):
            write(skip(out, j), factor * read(skip(source, j)) if factor else 0.0)


@routine
def least_squares(out: Doubles, system: Doubles, rows: int, unknowns: int, columns: int) -> None:
    """For `system = [a | b]`, make `out = [1 | x]` with `a @ x` nearest to `b`."""
    normal, given, stride = numbers_of(out), numbers_of(system), out.shape[1]
    fill(normal, normal, 0.0, unknowns, columns, stride)
    add_product(normal, normal, given, given, (unknowns, rows, columns), stride)
    for i in range(unknowns):
        out[i, i] += RIDGE * out[i, i] + 1e-30
    solve(normal, unknowns, columns, stride)


@routine
def solve(system: Pointer, rows: int, columns: int, stride: int) -> None:
    """Replace `[a | b]` by `[1 | inverse(a) @ b]`, for an `a` that needs no pivoting."""
    for k in range(rows):
        pivot, first = skip(system, k * stride), k // COLUMNS * COLUMNS
        scale = 1 / pivot[k]
        for j in range(first, columns, COLUMNS):
            write(skip(pivot, j), scale * read(skip(pivot, j)))
        for i in range(rows):
            row = skip(system, i * stride)
            factor = row[k]
            if i != k and factor != 0:
                for j in range(first, columns, COLUMNS):
                    write(skip(row, j), read(skip(row, j)) - factor * read(skip(pivot, j)))
