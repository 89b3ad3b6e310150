"""Rotations as matrices, as quaternions (x, y, z, w) and as rotation vectors, in any batch."""

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles


def cross_matrix(vectors: ArrayLike) -> Doubles:
    """(..., 3) to (..., 3, 3), such that `cross_matrix(a) @ b` is a x b."""
    return np.cross(np.eye(3), np.asarray(vectors, float)[..., None, :])


def matrix_of(quaternions: ArrayLike) -> Doubles:
    """Unit quaternions (..., 4) to rotations (..., 3, 3)."""
    parts = np.asarray(quaternions, float)
    cross = cross_matrix(parts[..., :3])
    return np.asarray(np.eye(3) + 2 * (parts[..., 3, None, None] * cross + cross @ cross))


def quaternion_of(rotations: ArrayLike) -> Doubles:
    """Rotations (..., 3, 3) to unit quaternions (..., 4) whose w is not negative."""
    matrix = np.asarray(rotations, float)
    transposed, trace = matrix.swapaxes(-1, -2), np.trace(matrix, axis1=-2, axis2=-1)
    # Four times the quaternion's outer product with itself. Its largest row is the most exact.
    outer = np.empty((*trace.shape, 4, 4))
    outer[..., :3, :3] = matrix + transposed + (1 - trace)[..., None, None] * np.eye(3)
    outer[..., 3, :3] = outer[..., :3, 3] = (matrix - transposed)[..., (2, 0, 1), (1, 2, 0)]
    outer[..., 3, 3] = 1 + trace
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(-1)
    row = np.take_along_axis(outer, largest[..., None, None], -2)[..., 0, :]
    return np.asarray(row / np.copysign(np.linalg.norm(row, axis=-1, keepdims=True), row[..., 3:]))


def rotation_about(vectors: ArrayLike) -> Doubles:
    """Rotation vectors (..., 3), each an axis times an angle, to rotations (..., 3, 3)."""
    half = np.asarray(vectors, float) / 2
    angle = np.linalg.norm(half, axis=-1, keepdims=True)
    return matrix_of(np.concatenate([half * np.sinc(angle / np.pi), np.cos(angle)], -1))


def angle_between(first: ArrayLike, second: ArrayLike) -> Doubles:
    """(...,) radians, from 0 to pi, between unit quaternions (..., 4)."""
    apart = np.linalg.norm(np.subtract(first, second), axis=-1)
    opposite = np.linalg.norm(np.add(first, second), axis=-1)
    return np.asarray(4 * np.arctan2(np.minimum(apart, opposite), np.maximum(apart, opposite)))


def slerp(first: ArrayLike, second: ArrayLike, shares: ArrayLike) -> Doubles:
    """Unit quaternions (..., 4) at shares (...,) of the shortest turn from one to the other."""
    start, end = np.asarray(first, float), np.asarray(second, float)
    end = np.where((start * end).sum(-1, keepdims=True) < 0, -end, end)
    turn, share = angle_between(start, end)[..., None] / (2 * np.pi), np.expand_dims(shares, -1)
    mixed = (1 - share) * np.sinc((1 - share) * turn) * start + share * np.sinc(share * turn) * end
    return np.asarray(mixed / np.sinc(turn))
