"""What is known of a mechanism after some data, and what is not."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.learning.rigid.prior import Prior

# Data pins something down if it leaves under this share of the prior's standard deviation.
PINNED = 0.5
# A quantity that owes most of its doubt to the prior is pinned only if it is known to this share.
CLOSELY = 0.1
NUDGE = 1e-4

Quantity = Callable[[Mechanism], Doubles]


@dataclass(frozen=True, eq=False)
class Posterior:
    """mean: (size,), in the prior's coordinates. information: (size, size), the data's alone."""

    prior: Prior
    mean: Doubles
    information: Doubles

    @cached_property
    def mechanism(self) -> Mechanism:
        return self.prior.mechanism(self.mean)

    @cached_property
    def root(self) -> Doubles:
        """(size, size): the covariance's principal axes as columns, each a standard deviation."""
        sizes, axes = np.linalg.eigh(self.information)
        return np.asarray(axes / np.sqrt(1 + sizes.clip(0)))

    @property
    def pinned_directions(self) -> Doubles:
        """(size, n): the combinations of the coordinates that the data pins down."""
        lengths = np.linalg.norm(self.root, axis=0)
        return np.asarray((self.root / lengths)[:, lengths < PINNED])

    def deviations(self, quantity: Quantity) -> tuple[Doubles, Mask]:
        """The standard deviation of each number of a quantity, and whether it is pinned down."""
        nudged = self.mean + NUDGE * np.eye(len(self.mean))
        values = np.stack([quantity(self.prior.mechanism(point)) for point in nudged], -1)
        found = quantity(self.mechanism)
        slopes = (values - found[..., None]) / NUDGE
        spread = slopes @ self.root
        after, before, leant = (
            np.linalg.norm(x, axis=-1) for x in (spread, slopes, spread @ self.root.T)
        )
        # A vague prior shrinks for a sharp one too, as a first rotor's does for its link's inertia.
        own = (leant <= PINNED * after) | (after <= CLOSELY * np.abs(found))
        return after, own & (after <= PINNED * before)

    def draw(self, rng: np.random.Generator) -> Parameters:
        """Others that the data allows.

        What data cannot see is a straight line in the parameters, and a curve in the coordinates.
        So they change along that line, and a single link's may then be impossible ones.
        """
        fitted, step = self.mechanism.parameters, self.root @ rng.normal(size=len(self.mean))
        drawn = fitted.like(fitted.flat() + self.prior.slopes(self.mean) @ step)
        return drawn._replace(
            viscous=drawn.viscous.clip(0), dry=drawn.dry.clip(0), creep=fitted.creep
        )
