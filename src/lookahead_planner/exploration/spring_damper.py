"""Make the driven joints of a rig that swings follow a velocity, as if led by springs and dampers.

Such a servo is passive: asked to stand still, it only takes energy out of the rig. Its gains come
from the URDF's inertias. As those may be far off, and the delay is unknown, the gains first rise
slowly to twice their size, and stay well under any at which the joints oscillate (the ultimate gain
of Ziegler and Nichols).
"""

import numpy as np

from lookahead_planner.arrays import Doubles

# The gains allow for this delay in seconds, beyond that of sending commands, and lose so many
# radians of phase to both.
USUAL_DELAY, PHASE = 0.01, 0.6
# In the trial, the gains rise from and to these shares of their size, doubling in so many seconds.
FIRST_SHARE, LAST_SHARE, DOUBLING_SECONDS = 0.03, 2.0, 1.0
# They stay there for this long, as an oscillation that comes of a long delay grows slowly.
DWELL_SECONDS = 2.5
# Joints are taken to oscillate from when an effort cannot change fast enough, on average over so
# many steps, or a velocity is off by this share of top speed, until so many seconds later.
JITTER_STEPS, LOUD, QUIET_SECONDS = 5, 0.25, 0.7
# The gains are then divided by this. Once may have been a knock or a fall, so it has to recur.
BACK_OFF, RECURRENCES = 4.0, 2


class SpringDamper:
    """inertias: the least that each joint's motor meets. limits: (2, joints), of the efforts.

    changes: the most that each effort changes in a `period`, which is the time between two calls.
    speeds: each joint's top speed.
    delay: seconds until a joint is well on its way to a new velocity.
    growing: the gains are still on trial.
    """

    def __init__(
        self, inertias: Doubles, limits: Doubles, changes: Doubles, speeds: Doubles, period: float
    ) -> None:
        late = USUAL_DELAY + 1.5 * period
        self._bandwidth, self.growing = PHASE / late, True
        self.delay = late + 0.5 / self._bandwidth
        self._inertias, self._limits, self._speeds, self._period = inertias, limits, speeds, period
        self._changes, self._share, self._oscillations = changes, FIRST_SHARE, 0
        self.restart()

    def restart(self) -> None:
        """Slacken the springs. What the trial has found stays."""
        self._spring, self._jitter = np.zeros((2, len(self._speeds)))
        self._quiet = self._dwelt = 0.0

    def effort(
        self, position: Doubles, velocity: Doubles, wanted: Doubles, last: Doubles
    ) -> Doubles:
        """As `Servo.effort`."""
        miss, bandwidth = wanted - velocity, self._bandwidth
        damper = self._share * bandwidth * self._inertias * miss
        # This stiffness damps a joint critically.
        stretched = self._spring + self._period * min(self._share, 1) * bandwidth / 4 * damper
        self._spring = stretched.clip(*self._limits)
        effort: Doubles = self._spring + damper
        if self.growing:
            self._jitter += (np.abs(effort - last) - self._jitter) / JITTER_STEPS
            loud = (np.abs(miss) > LOUD * self._speeds) | (self._jitter > self._changes)
            self._try_gains(bool(loud.any()))
        return effort

    def _try_gains(self, loud: bool) -> None:
        if loud and self._quiet > QUIET_SECONDS:
            self._share, self._oscillations = self._share / BACK_OFF, self._oscillations + 1
        self._quiet = 0.0 if loud else self._quiet + self._period
        if self._quiet > QUIET_SECONDS:
            self._share = min(self._share * 2 ** (self._period / DOUBLING_SECONDS), LAST_SHARE)
        self._dwelt = self._dwelt + self._period if self._share == LAST_SHARE else 0.0
        if self._dwelt > DWELL_SECONDS or self._oscillations == RECURRENCES:
            self._share, self.growing = min(self._share, 1.0), False
