"""How a mechanism may come to differ from the one that was trained, and what is believed of that.

A change is given in coordinates that each have a standard deviation of 1. The efforts are linear in
them, so a Kalman filter gives their posterior exactly.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.inertias import Solids, nearest_possible, sizes_of
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.parameters import Parameters

# Standard deviations, as shares: of what training found for a body or a rotor, and for friction,
# which changes as a joint warms up.
INERTIA, FRICTION = 0.03, 0.2
# Of a payload: its mass as a share of the moving bodies', and its size as a share of their reach.
PAYLOAD_MASS, PAYLOAD_SIZE = 0.25, 0.1
NUDGE = 1e-6


class Changes:
    """Every body may change a little, and those at the tips by a payload, or by the lack of one.

    efforts: (joints,), the standard deviation of each offset, in command units.
    basis: (parameters, coordinates), as `Parameters.flat` has them.
    """

    def __init__(self, start: Mechanism, efforts: Doubles) -> None:
        self._start, linkage = start.parameters, start.linkage
        masses, moments = self._start.inertias[:, 0], self._start.inertias[:, 1:4]
        arms = np.vstack([linkage.tree.translations[1:], moments.sum(0) / masses.sum()])
        size = PAYLOAD_SIZE * np.linalg.norm(arms, axis=1).sum()
        self._sizes, ones = sizes_of(start), np.ones(len(masses))
        bodies = nearest_possible(self._start.inertias, self._sizes)[0]
        tips = np.isin(np.arange(len(masses)), linkage.parents, invert=True)
        payloads = Solids(
            PAYLOAD_MASS * masses.sum() * tips,
            bodies.centres,
            size / 2 * np.eye(3) * ones[:, None, None],
        )
        flat = self._start.flat()
        motors = self._start.like(0 * flat)._replace(
            rotor=INERTIA * self._start.rotor,
            viscous=FRICTION * self._start.viscous,
            dry=FRICTION * self._start.dry,
            offset=efforts * self._start.gain,
        )
        columns = np.vstack([INERTIA * _deformations(bodies, size), _deformations(payloads, size)])
        columns = np.pad(columns, ((0, 0), (0, len(flat) - columns.shape[1])))
        columns = np.vstack([columns, np.diag(motors.flat())])
        self.basis = columns[columns.any(1)].T.copy()

    def parameters(self, coordinates: Doubles) -> Parameters | None:
        """The nearest that are physically possible; None if that would take away a whole body."""
        found = self._start.like(self._start.flat() + self.basis @ coordinates)
        if not found.inertias[:, 0].min() > 0:
            return None
        return found._replace(
            inertias=nearest_possible(found.inertias, self._sizes)[0].inertias,
            **{name: getattr(found, name).clip(0) for name in ("rotor", "viscous", "dry")},
        )


def _deformations(solids: Solids, size: float) -> Doubles:
    """(bodies * 10, bodies * 10): a row for each way to deform a body by about as much as it is."""
    count = 10 * len(solids.masses)
    steps = NUDGE * np.eye(count).reshape(count, -1, 10) * np.repeat([1, size, 1], [1, 3, 6])
    return np.asarray(
        (solids.deformed(steps).inertias - solids.inertias).reshape(count, -1) / NUDGE
    )


class Evidence(NamedTuple):
    """`slopes @ (parameters - the trained ones) = misses`, to within a standard deviation of 1.

    slopes: (joints, parameters). rows: the same by the coordinates. misses: (joints,).
    stuck: (joints,), the share of the time for which each stood still.
    """

    slopes: Doubles
    rows: Doubles
    misses: Doubles
    stuck: Doubles


class Posterior:
    """Of the coordinates. count: how much evidence it has taken in."""

    def __init__(self, size: int) -> None:
        self.mean, self._covariance, self.count = np.zeros(size), np.eye(size), 0

    def surprise(self, evidence: Evidence) -> float:
        """The square of its distance from what was expected, in standard deviations."""
        _, variance, miss = self._expect(evidence)
        return float(miss @ np.linalg.solve(variance, miss))

    def add(self, evidence: Evidence) -> None:
        shared, variance, miss = self._expect(evidence)
        gain = np.linalg.solve(variance, shared)
        self.mean = self.mean + miss @ gain
        covariance = self._covariance - shared.T @ gain
        self._covariance, self.count = (covariance + covariance.T) / 2, self.count + 1

    def forget(self, share: float) -> None:
        """This small share of the evidence, and none of the prior, so nothing grows unbounded."""
        self.mean = self.mean - share * self._covariance @ self.mean
        self._covariance += share * (self._covariance - self._covariance @ self._covariance)

    def _expect(self, evidence: Evidence) -> tuple[Doubles, Doubles, Doubles]:
        rows, shared = evidence.rows, evidence.rows @ self._covariance
        return shared, shared @ rows.T + np.eye(len(rows)), evidence.misses - rows @ self.mean
