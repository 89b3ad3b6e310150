"""Make joints follow a velocity by their efforts, with no knowledge of the robot at the start.

This is incremental dynamic inversion: take the effort that gave the present acceleration, and add
what the wanted acceleration needs beyond that. Gravity and friction then need no model. How much
an effort accelerates each joint, and how much later, is fitted to the steps seen in like poses.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles

LONGEST_DELAY = 0.26
REMEMBERED, NEIGHBOURS = 3000, 60
# A step this many seconds old counts as much as one that is a radian away, up to a limit.
AGE_SECONDS, OLDEST = 10.0, 0.25
# Accelerations are measured over this time, so that sensor noise does not pass for a response.
SPAN_SECONDS = 0.06
# A delay that is not there does more harm than one that is missed, so each period needs proof.
EVIDENCE_SECONDS, LEANING = 2.0, 0.05
# Time constants of the averaging and of the feedback: at least so many seconds, and periods.
AVERAGING, FEEDBACK = (0.07, 1.7), (0.1, 2.3)
# Until a joint answers, it is taken to be this many times as light as its motor's size suggests.
FIRST_CAUTION = 1e6
# It is taken to be heavier no faster than this, so efforts grow gradually.
GROWTH_SECONDS = 0.5
# Where joints move almost as one, the inverse is not followed all the way.
WEAKEST = 0.3


class Servo:
    """reach: half of each effort's range. speeds: each joint's typical speed. period: seconds.

    growing: its efforts are still too small for some joint.
    """

    def __init__(self, reach: Doubles, speeds: Doubles, period: float) -> None:
        joints, lags = len(reach), round(LONGEST_DELAY / period) + 1
        self._period, self._lags, self._span = period, lags, max(1, round(SPAN_SECONDS / period))
        self._poses = np.zeros((REMEMBERED, 2 * joints + 1))
        self._inputs = np.zeros((REMEMBERED, lags, 2 * joints))
        self._jerks = np.zeros((REMEMBERED, joints))
        self._evidence, self._seen, self._steps = np.zeros(lags), 0, 0
        self._least = period * speeds / np.maximum(reach, 1e-12)
        self._own, self.growing = FIRST_CAUTION * self._least, True

    @property
    def delay(self) -> float:
        """The likeliest delay so far, in seconds."""
        return self._period * int(self._evidence.argmin())

    def effort(
        self, position: Doubles, velocity: Doubles, wanted: Doubles, last: Doubles
    ) -> Doubles:
        """The next effort, not yet limited. last: the one that was sent a period ago."""
        if not self._steps:
            self._efforts = np.tile(last, (self._lags + 2 * self._span, 1))
            self._velocities = np.tile(velocity, (2 * self._span + 1, 1))
            self._mean_effort, self._mean_change = last, 0 * velocity
        self._efforts = efforts = np.vstack([last, self._efforts[:-1]])  # the newest first
        self._velocities = np.vstack([velocity, self._velocities[:-1]])
        age, self._steps = self._steps * self._period / AGE_SECONDS, self._steps + 1
        pose = np.concatenate([np.sin(position), np.cos(position), [age]])
        if self._steps > 2 * self._span:
            self._remember(pose)
        lag, response = self._response(pose)

        share = 1 / max(AVERAGING[0] / self._period, AVERAGING[1] + lag / 2)
        change = velocity - self._velocities[1]
        self._mean_effort = self._mean_effort + share * (efforts[lag] - self._mean_effort)
        self._mean_change = self._mean_change + share * (change - self._mean_change)
        on_its_way = response @ (efforts[:lag] - self._mean_effort).sum(0) + lag * self._mean_change
        gain = 1 / max(FEEDBACK[0] / self._period, FEEDBACK[1])
        needed = gain * (wanted - velocity - on_its_way) - self._mean_change
        return np.asarray(self._mean_effort + np.linalg.solve(response, needed))

    def _remember(self, pose: Doubles) -> None:
        """The change of acceleration from one span to the next, and of effort at each delay."""
        span, v, row = self._span, self._velocities, self._seen % REMEMBERED
        total = np.vstack([0 * v[0], self._efforts.cumsum(0)])
        pushes = 2 * total[span:-span] - total[: -2 * span] - total[2 * span :]
        self._inputs[row] = np.hstack([pushes[: self._lags], [v[span]] * self._lags])
        self._poses[row], self._jerks[row] = pose, v[0] - 2 * v[span] + v[-1]
        self._seen += 1

    def _response(self, pose: Doubles) -> tuple[int, Doubles]:
        """The delay in periods, and each velocity's change in one for a unit of each effort."""
        joints = len(self._own)
        lag, fit, error = 0, np.zeros((joints, joints)), np.diag(self._own)
        if self._seen > 4 * joints + 4:
            lag, fit, error = self._fit(pose)
        # To overrate a response is the safe side: it makes the effort smaller.
        size, unsure = np.abs(fit.diagonal()), error.diagonal()
        lowest = self._own * math.exp(-self._period / GROWTH_SECONDS)
        likely = np.maximum(size + unsure, self._least / 10)
        self.growing = bool((likely < lowest).any()) or self._seen < 8 * joints
        self._own = likely.clip(lowest, np.maximum(self._own, size - unsure))
        sure = fit**3 / (fit**2 + 4 * error**2 + 1e-60)
        unit = np.sqrt(np.outer(self._own, self._own))
        left, sizes, right = np.linalg.svd((sure + np.diag(self._own - sure.diagonal())) / unit)
        return lag, unit * (left * np.maximum(sizes, WEAKEST) @ right)

    def _fit(self, pose: Doubles) -> tuple[int, Doubles, Doubles]:
        """The likeliest delay, the response at that delay, and its standard errors."""
        joints = len(self._own)
        apart = np.square(self._poses[: self._seen] - pose)
        distances = apart[:, :-1].sum(1) + np.minimum(apart[:, -1], OLDEST)
        count = min(max(NEIGHBOURS, 8 * joints), len(distances))
        near = np.argpartition(distances, count - 1)[:count]
        inputs, jerks = self._inputs[near].transpose(1, 2, 0), self._jerks[near]
        gram, cross, unit = inputs @ inputs.transpose(0, 2, 1), inputs @ jerks, np.eye(2 * joints)
        inverse = np.linalg.inv(gram * (1 + 1e-3 * unit) + 1e-40 * unit)
        fits = inverse @ cross
        unexplained = np.maximum(np.square(jerks).sum(0) - (fits * cross).sum(1), 0) + 1e-30
        self._evidence *= math.exp(-self._period / EVIDENCE_SECONDS)
        self._evidence += np.log(unexplained).sum(1) + LEANING * np.arange(self._lags)
        lag = int(self._evidence.argmin())
        variance = unexplained[lag, :, None] * inverse[lag].diagonal()[:joints]
        return lag, fits[lag, :joints].T, np.sqrt(variance / (count - 2 * joints))
