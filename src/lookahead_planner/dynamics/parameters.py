"""The physical numbers of a mechanism."""

from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles

# Until data says otherwise, in rad/s or m/s.
USUAL_CREEP = 0.02


class Parameters(NamedTuple):
    """inertias: (bodies, 10), as `inertial_parameters` gives them.

    carried: (bodies, 4), the masses and first moments whose weight the drive cancels by itself.
    The others are (joints,).
    rotor: the inertia of the motor, as the joint feels it. viscous, dry: friction.
    creep: the speed over which dry friction changes sign; it is `dry * v / hypot(v, creep)`.
    gain: the effort for a unit of command. offset: a constant effort that the drive adds.
    """

    inertias: Any
    carried: Any
    rotor: Any
    viscous: Any
    dry: Any
    creep: Any
    gain: Any
    offset: Any

    @classmethod
    def ideal(cls, inertias: Doubles, joints: int) -> "Parameters":
        """With no rotors and no friction, and commands that are the efforts."""
        carried, per_joint = np.zeros((len(inertias), 4)), [0, 0, 0, USUAL_CREEP, 1, 0]
        return cls(inertias, carried, *np.outer(per_joint, np.ones(joints)))

    def flat(self) -> Any:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: Any) -> "Parameters":
        """The reverse of `flat`, with the shapes of these."""
        parts, start = [], 0
        for part in self:
            parts.append(flat[start : start + part.size].reshape(part.shape))
            start += part.size
        return Parameters(*parts)

    @property
    def dry_commands(self) -> Any:
        """The dry friction in command units."""
        return np.abs(self.dry / self.gain)

    def friction(self, velocities: Any) -> Any:
        return (self.viscous + self.dry / np.hypot(velocities, self.creep)) * velocities
