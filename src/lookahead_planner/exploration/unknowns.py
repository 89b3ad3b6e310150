"""What exploring has to find out about an arm, as numbers that its efforts are linear in."""

import numpy as np
from scipy.linalg import block_diag

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.inertias import nearest_possible, sizes_of
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.tasks.robot import RobotTask

# Standard deviations: of a body's mass, as a share of it; and of its centre, as one of its size.
# A body whose inertia is missing or impossible has so many times these.
MASS, CENTRE, FLAWED = 0.25, 0.1, 4.0
# The same of a tool on the last body of a chain, as a share of the arm's mass.
TOOL = 0.05
# A body is taken to have at least this share of its stated mass, and of its stated inertia.
LIGHTEST = 1e-3
# Of the share of the weight that commands bear. A task that states it may be mistaken.
BORNE = 0.5
# With no mass stated, the arm is taken to be so heavy that holding it takes up to this share of
# some joint's effort.
USUAL_LOAD = 0.3


class Unknowns:
    """A vector of them has these parts, each a slice.

    scales: a factor on each body's mass, and then on each one's inertia about its centre.
    borne: the share of the guessed weights that commands bear; 0 if the drive cancels gravity.
    weights: (bodies * 4,), the masses and first moments that they bear besides.
    rotor, viscous, dry, offset: each (joints,). The last is an effort that the commands bear.

    first, covariance: the guess, and its uncertainty in the first three parts. It has no friction,
        since to cancel some that is not there would fling a joint.
    bounds: (2, size), the lowest and highest that are possible.
    massless: the bodies whose masses are missing or impossible.
    """

    def __init__(self, task: RobotTask) -> None:
        self._stated = stated = Mechanism.of_urdf(task)
        sizes, joints = sizes_of(stated), len(task.joints)
        solids, flaws = nearest_possible(stated.parameters.inertias, sizes)
        masses = zip(stated.linkage.bodies, stated.parameters.inertias[:, 0], strict=True)
        self.massless = [name for name, mass in masses if not mass > 0]
        if len(self.massless) == len(sizes):
            solids = solids._replace(masses=self._usual_masses(task, solids.inertias))
        inertias, points = solids.inertias, solids._replace(radii=0 * solids.radii).inertias
        self._inertias = np.vstack([block_diag(*points), block_diag(*inertias - points)]).T
        self._weights = inertias[:, :4].ravel()
        self._weighty = self._inertias.reshape(len(sizes), 10, -1)[:, :4].reshape(
            -1, 2 * len(sizes)
        )
        self._unit = np.eye(joints)

        ends = np.cumsum([0, 2 * len(sizes), 1, 4 * len(sizes), *[joints] * 4]).tolist()
        self.scales, self.borne, self.weights, *own = map(slice, ends, ends[1:])
        (self.rotor, self.viscous, self.dry, self.offset), self.size = own, ends[-1]
        self.bounds = np.outer([-np.inf, np.inf], np.ones(self.size))
        self.bounds[0, self.scales], self.bounds[:, self.borne] = LIGHTEST, [[0], [1]]
        self.bounds[0, self.rotor.start : self.dry.stop] = 0
        self.first = np.zeros(self.size)
        self.first[self.scales] = 1
        # Half the weight is the effort whose harm is least, whichever kind of drive it is.
        self.first[self.borne] = {True: 0, False: 1, None: 0.5}[task.gravity_compensation]

        doubt = np.where(list(map(bool, flaws)), FLAWED, 1)
        heavier = block_diag(*MASS * doubt[:, None] * inertias[:, :4])
        ends_a_chain = ~np.isin(range(len(sizes)), stated.linkage.parents)
        tools = TOOL * solids.masses.sum() * ends_a_chain
        moments = (CENTRE * doubt * solids.masses + tools) * sizes
        elsewhere = np.diag(np.column_stack([tools, *[moments] * 3]).ravel() ** 2)
        self.covariance = block_diag(
            np.diag(np.tile(MASS * doubt, 2) ** 2),
            BORNE**2,
            heavier.T @ heavier + elsewhere,
            np.zeros((4 * joints, 4 * joints)),
        )

    def regressor(
        self, position: Doubles, velocity: Doubles, acceleration: Doubles, direction: Doubles
    ) -> Doubles:
        """(..., joints, size): the efforts are this times the unknowns.

        direction: from -1 to 1, the share of its dry friction that each joint overcomes.
        """
        weights = self._stated.weight_regressor(position)
        moving = self._stated.regressor(position, velocity, acceleration) @ self._inertias
        own = acceleration, velocity, direction, np.ones_like(velocity)
        rigid = moving - weights @ self._weighty, weights @ self._weights[:, None], weights
        return np.concatenate([*rigid, *(part[..., None] * self._unit for part in own)], -1)

    def weight(self, position: Doubles) -> Doubles:
        """(..., joints): the efforts that would hold up the first guess."""
        return np.asarray(self._stated.weight_regressor(position) @ self._weights)

    def mechanism(self, values: Doubles) -> Mechanism:
        """It shares the memory of the values."""
        inertias = (self._inertias @ values[self.scales]).reshape(-1, 10)
        borne = values[self.borne] * self._weights + values[self.weights]
        parameters = self._stated.parameters._replace(
            inertias=inertias,
            carried=inertias[:, :4] - borne.reshape(-1, 4),
            rotor=values[self.rotor],
            viscous=values[self.viscous],
            dry=values[self.dry],
            offset=-values[self.offset],
        )
        return self._stated.with_parameters(parameters)

    def _usual_masses(self, task: RobotTask, inertias: Doubles) -> Doubles:
        """Each in proportion to its joint's motor. inertias: (bodies, 10), of unit masses."""
        full = np.abs(task.command_limits).max(0) + 1e-12
        masses = full[self._stated.linkage.drivers]
        weights = (masses[:, None] * inertias[:, :4]).ravel()
        load = np.abs(self._stated.weight_regressor(task.random_poses()) @ weights / full).max()
        return np.asarray(masses * USUAL_LOAD / load if load > 1e-6 else inertias[:, 0])
