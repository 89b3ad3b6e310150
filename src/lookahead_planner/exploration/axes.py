"""Notice a joint that turns the other way than its URDF says, whose arm is not where it seems.

The efforts so far are fitted once to the URDF as it is, and once with each axis reversed.
"""

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.exploration.unknowns import Unknowns
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask

# A row is the mean of so many samples, which spares work and takes noise out of accelerations.
SAMPLES = 5
# The share of the earlier rows that is kept at each. The first are rough, as the delay is unknown.
KEPT = 0.99
# Standard deviations, as shares of a joint's full effort: of a row; and of rotor inertia, friction
# and offset at top speed.
ROW, OWN = 0.005, 0.1
# A reversed axis has to leave under this share of the squared misses, and so many variances fewer.
SHARE, EVIDENCE = 0.4, 100.0


class AxisCheck:
    """top: (joints,), the speeds to go by."""

    def __init__(self, task: RobotTask, unknowns: Unknowns, top: Doubles) -> None:
        self._names, self._unknowns, joints = list(task.joints), unknowns, len(top)
        # To reverse an axis is to negate that joint's motion and its effort.
        self._signs = np.vstack([np.ones(joints), 1 - 2 * np.eye(joints)])
        self._full = full = np.abs(task.command_limits).max(0) + 1e-12
        prior = unknowns.covariance.copy()
        own = np.arange(unknowns.rotor.start, unknowns.size)
        prior[own, own] = (OWN * np.concatenate([full / top, full / top, full, full])) ** 2
        variances, axes = np.linalg.eigh(prior)
        self._root = axes * np.sqrt(variances.clip(0))
        # Each hypothesis's products of its rows and efforts, about the first guess.
        self._products = np.zeros((joints + 1, unknowns.size + 1, unknowns.size + 1))
        self._misses = np.zeros(joints + 1)
        self._samples: list[Doubles] = []
        self._sliding, self._fitted = np.ones(joints, bool), 0

    def restart(self) -> None:
        self._samples, self._sliding[:] = [], True

    def add(self, sample: Doubles, sliding: Mask) -> None:
        """Raise once an axis is shown to be reversed. Each call does a part of the work.

        sample: (5, joints), what `Unknowns.regressor` takes, and then the efforts.
        sliding: the joints that move. The friction of the others could be anything.
        """
        self._samples.append(sample)
        self._sliding &= sliding
        if len(self._samples) < SAMPLES:
            self._fit_next()
            return
        mean = np.mean(self._samples, 0)
        mean[0] = self._samples[SAMPLES // 2][0]  # an angle may have wrapped
        *motion, efforts = mean[:, None] * self._signs
        rows = self._unknowns.regressor(*motion)
        rows = np.dstack([rows @ self._root, efforts - rows @ self._unknowns.first])
        rows *= (self._sliding / (ROW * self._full))[:, None]
        self._products *= KEPT
        self._products += rows.swapaxes(1, 2) @ rows
        self.restart()

    def _fit_next(self) -> None:
        products = self._products[self._fitted]
        normal, pull = products[:-1, :-1] + np.eye(len(products) - 1), products[-1, :-1]
        self._misses[self._fitted] = products[-1, -1] - pull @ np.linalg.solve(normal, pull)
        self._fitted = (self._fitted + 1) % len(self._misses)
        if self._fitted:
            return
        stated, others = self._misses[0], self._misses[1:]
        if others.min() < min(SHARE * stated, stated - EVIDENCE):
            likely = [i for i in others.argsort() if SHARE * others[i] <= abs(others.min())]
            names = " or ".join(f"'{self._names[i]}'" for i in likely[:2])
            raise Fault(
                Kind.MODEL,
                f"joint {names} seems to move the other way than the URDF says, so "
                "the arm is not where it is thought to be; reverse that joint's <axis>",
            )
