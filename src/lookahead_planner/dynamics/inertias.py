"""Inertias that are physically possible by construction.

A body's ten parameters are those of its pseudo-inertia, the 4 x 4 matrix of its second moments,
first moments and mass. It is possible if, and only if, that matrix is positive definite. Scaling
the mass, and stretching, shearing and shifting the body, keep it so, and reach every such matrix:
they are the log-Cholesky coordinates.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism

# The places of xx, xy, yy, xz, yz and zz in a matrix.
ROWS, COLUMNS = (0, 0, 1, 0, 1, 2), (0, 1, 1, 2, 2, 2)
# A body is at least this share of its size thick, so that a thin rod can still grow.
THINNEST = 0.02
# A URDF's numbers are rounded, so a second moment may be this share of the largest under zero.
ROUNDING = 0.02
# Metres, for a robot that gives no hint of its size.
USUAL_SIZE = 0.3


class Solids(NamedTuple):
    """masses: (bodies,). centres: (bodies, 3), in each link's frame.

    radii: (bodies, 3, 3), whose columns are the principal axes, each as long as the mass's
    standard deviation along it.
    """

    masses: Doubles
    centres: Doubles
    radii: Doubles

    @property
    def inertias(self) -> Doubles:
        """(..., bodies, 10), as in `Parameters`."""
        mass, centre = self.masses[..., None], self.centres
        moments = (
            self.radii @ self.radii.swapaxes(-1, -2) + centre[..., None] * centre[..., None, :]
        )
        trace = np.trace(moments, axis1=-2, axis2=-1)[..., None, None]
        inertia = (trace * np.eye(3) - moments)[..., ROWS, COLUMNS]
        return np.concatenate([mass, mass * centre, mass * inertia], -1)

    def deformed(self, changes: Doubles) -> "Solids":
        """changes: (..., bodies, 10). They are the log of a factor on the mass, a shift of the
        centre in metres (3), the logs of a stretch along each principal axis (3), and shears (3).
        """
        shape = np.zeros((*changes.shape[:-1], 3, 3))
        shape[..., (0, 1, 2), (0, 1, 2)] = np.exp(changes[..., 4:7])
        shape[..., (0, 0, 1), (1, 2, 2)] = changes[..., 7:]
        return Solids(
            self.masses * np.exp(changes[..., 0]),
            self.centres + changes[..., 1:4],
            self.radii @ shape,
        )


def nearest_possible(inertias: Doubles, sizes: Doubles) -> tuple[Solids, list[str]]:
    """The solids that stated inertias, (bodies, 10), stand for, and each one's flaw or "".

    sizes: (bodies,), in metres. A body with no mass is taken to be this large, and as heavy as
    the others.
    """
    stated = np.isfinite(inertias).all(1) & (inertias[:, 0] > 0)
    usual = np.median(inertias[stated, 0]) if stated.any() else 1.0
    rows, flaws = [], []
    for numbers, size, known in zip(inertias, sizes, stated, strict=True):
        if not known:
            rows.append((usual, np.zeros(3), size / 2 * np.eye(3)))
            flaws.append("an impossible mass" if numbers[0] else "no mass")
            continue
        inertia = np.zeros((3, 3))
        inertia[ROWS, COLUMNS] = inertia[COLUMNS, ROWS] = numbers[4:] / numbers[0]
        centre = numbers[1:4] / numbers[0]
        moments = np.trace(inertia) / 2 * np.eye(3) - inertia - np.outer(centre, centre)
        variances, axes = np.linalg.eigh(moments)
        flaw = ""
        if np.abs(variances).max() < (1e-5 * size) ** 2:
            flaw, variances = "no inertia", np.full(3, size**2 / 16)
        elif variances[0] < -ROUNDING * variances[2]:
            flaw, variances = "an impossible inertia", np.abs(variances)
        rows.append((numbers[0], centre, axes * np.sqrt(variances.clip((THINNEST * size) ** 2))))
        flaws.append(flaw)
    return Solids(*map(np.array, zip(*rows, strict=True))), flaws


def sizes_of(guess: Mechanism) -> Doubles:
    """(bodies,), in metres: how far each reaches, by its joints and by its mass."""
    linkage, inertias = guess.linkage, np.nan_to_num(guess.parameters.inertias)
    masses = np.where(inertias[:, 0] > 0, inertias[:, 0], np.inf)
    sizes = np.sqrt(np.abs(inertias[:, [4, 6, 9]]).sum(1) / 2 / masses)
    arms, carried = np.linalg.norm(linkage.tree.translations[1:], axis=1), linkage.parents >= 0
    np.maximum.at(sizes, linkage.parents[carried], arms[carried])
    usual = np.median(sizes[sizes > 0]) if sizes.any() else USUAL_SIZE
    return np.asarray(np.where(sizes > 0, np.maximum(sizes, usual / 4), usual))
