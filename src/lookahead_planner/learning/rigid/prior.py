"""What is believed of a mechanism before any data, in coordinates that keep it physical."""

from copy import copy

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.inertias import nearest_possible, sizes_of
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.tasks.robot import RobotTask

# Standard deviations. Of a body: the log of its mass, its centre as a share of its size, and the
# log of its extent. A body whose inertia is missing or impossible has so many times these.
MASS, CENTRE, EXTENT, UNKNOWN = 0.25, 0.1, 0.3, 6.0
# Of the logs of a motor's gain, and of `creep`.
GAIN, CREEP = 0.1, 1.0
# Of what a URDF seldom states, as shares of a joint's full effort: dry friction, viscous friction
# at unit speed, rotor inertia at unit acceleration, and the drive's offset.
DRY, VISCOUS, ROTOR, OFFSET = 0.1, 0.1, 0.02, 0.005
# A passive joint's full effort is taken to be what gives it this acceleration.
PASSIVE_ACCELERATION = 30.0
# Of how far a drive that cancels gravity is off, as a share of each mass.
UNCANCELLED = 0.1
# With less `creep` than this, a plan that starts at rest would see no way to move.
LEAST_CREEP = 0.005
# In standard deviations.
PLAUSIBLE = 2.0
NUDGE = 1e-6


class Prior:
    """Coordinates are 0 at a first guess, and each has a standard deviation of 1.

    Inside `bounds`, (2, size), they all give possible inertias, and no negative friction.
    flaws: what is wrong with the guess's inertias, by the name of a body.
    cancels: whether the drive cancels gravity. Its idea of the weights then has coordinates too.
    doubted: whether to take the guess's inertias as missing.
    """

    def __init__(
        self, guess: Mechanism, task: RobotTask, cancels: bool = False, doubted: bool = False
    ) -> None:
        self.guess, self.cancels, stated = guess, cancels, guess.parameters
        if doubted:
            stated = stated._replace(inertias=0 * stated.inertias)
        sizes = sizes_of(guess.with_parameters(stated))
        self._solids, flaws = nearest_possible(stated.inertias, sizes)
        self.doubted = doubted
        self.flaws = {
            name: flaw for name, flaw in zip(guess.linkage.bodies, flaws, strict=True) if flaw
        }
        inertias, masses = self._solids.inertias, self._solids.masses
        ones, unknown = np.ones(len(sizes)), np.where(list(map(bool, flaws)), UNKNOWN, 1)
        weights = np.column_stack([ones, sizes, sizes, sizes])
        placed = np.array([MASS, CENTRE, CENTRE, CENTRE]) * weights * unknown[:, None]
        bodies = np.hstack([placed, np.outer(np.sqrt(unknown), np.full(6, EXTENT))])

        possible = guess.with_parameters(stated._replace(inertias=inertias))
        own = possible.mass_matrix(np.array([j.target for j in task.joints.values()])).diagonal()
        full = PASSIVE_ACCELERATION * own
        full[task.driven] = np.abs(task.command_limits).max(0) * stated.gain[task.driven]
        driven = np.isin(np.arange(len(own)), task.driven)
        self._deviations = Parameters(
            inertias=bodies,
            carried=cancels * UNCANCELLED * masses[:, None] * weights,
            rotor=np.where(driven, ROTOR * full, 0) + MASS * own,
            viscous=VISCOUS * full,
            dry=DRY * full,
            creep=np.full(len(own), CREEP),
            gain=GAIN * driven,
            offset=OFFSET * full * driven,
        ).flat()
        self._free = np.flatnonzero(self._deviations)
        self.size = len(self._free)
        # Where each parameter is in `Parameters.flat`.
        self.places = stated.like(np.arange(len(self._deviations)))
        uncancelled = stated.inertias[:, :4] - stated.carried if stated.carried.any() else 0
        self._centre = stated._replace(
            inertias=0 * inertias,
            carried=uncancelled + 0 * stated.carried,
            rotor=stated.rotor.clip(0),
            viscous=stated.viscous.clip(0),
            dry=stated.dry.clip(0),
            creep=np.log(stated.creep),
            gain=np.log(stated.gain),
        ).flat()
        least = np.full(len(self._centre), -np.inf)
        least[np.hstack([self.places.rotor, self.places.viscous, self.places.dry])] = 0
        least[self.places.creep] = np.log(np.minimum(LEAST_CREEP, stated.creep))
        lows = (least - self._centre)[self._free] / self._deviations[self._free]
        self.bounds = np.array([lows, np.full(self.size, np.inf)])

    def widened(self, coordinates: Doubles) -> tuple["Prior", Doubles]:
        """One by which these parameters are plausible, and their coordinates in it.

        A URDF that is wrong at all may be wrong by far, and must not hold the fit back then.
        """
        wider, factors = copy(self), np.maximum(1, np.abs(coordinates) / PLAUSIBLE)
        wider._deviations, wider.bounds = self._deviations.copy(), self.bounds / factors
        wider._deviations[self._free] *= factors
        return wider, coordinates / factors

    def flat(self, coordinates: Doubles) -> Doubles:
        """(..., size) -> (..., parameters), as `Parameters.flat` gives them."""
        places, flat = self.places, np.zeros((*coordinates.shape[:-1], len(self._centre)))
        flat[..., self._free] = coordinates.clip(*self.bounds)
        flat = self._centre + flat * self._deviations
        flat[..., places.inertias] = inertias = self._solids.deformed(
            flat[..., places.inertias]
        ).inertias
        flat[..., places.carried] = self.cancels * (inertias[..., :4] - flat[..., places.carried])
        for logs in (places.creep, places.gain):
            flat[..., logs] = np.exp(flat[..., logs])
        for bounded in (places.rotor, places.viscous, places.dry):  # against rounding
            flat[..., bounded] = flat[..., bounded].clip(0)
        return np.asarray(flat)

    def parameters(self, coordinates: Doubles) -> Parameters:
        return self.guess.parameters.like(self.flat(coordinates))

    def mechanism(self, coordinates: Doubles) -> Mechanism:
        return self.guess.with_parameters(self.parameters(coordinates))

    def slopes(self, coordinates: Doubles) -> Doubles:
        """(parameters, size): the Jacobian of `flat`."""
        nudged = self.flat(coordinates + NUDGE * np.eye(self.size))
        return np.asarray((nudged - self.flat(coordinates)).T / NUDGE)
