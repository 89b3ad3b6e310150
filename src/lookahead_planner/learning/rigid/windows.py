"""Short stretches of recordings, at the very times of their samples."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lookahead_planner.arrays import Doubles, Indices, Mask, shortest
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

# A window lasts this long, in steps of about this length, unless it would then have too few.
SECONDS, STEP_SECONDS, FEWEST_STEPS = 0.4, 0.01, 8
# The fit's time and memory stop growing at this many steps, times the number of joints.
MOST_NUMBERS = 42_000
# Where there are more, a window at rest is this much as likely to be chosen as an average one.
RESTING = 0.1


@dataclass(frozen=True)
class Windows:
    """sources: (n,), the place of each one's recording. times: (n, steps + 1).

    states: (n, steps + 1, state), with angles that run on within a window.
    measured: (state,), False for velocities that were worked out from positions.
    """

    recordings: list[Recording]
    sources: Indices
    times: Doubles
    states: Doubles
    measured: Mask

    @classmethod
    def of(cls, recordings: list[Recording], task: RobotTask, delay: float) -> "Windows":
        """Those that are usable with this delay; of a long recording, mostly those in motion."""
        clocks = [max(r.samples, key=lambda part: part.interval) for r in recordings]
        step = max(STEP_SECONDS, *(clock.interval for clock in clocks))
        grids = [clock.times[:: max(1, round(step / clock.interval))] for clock in clocks]
        runs = [
            _runs(r.usable(t[:-1], np.diff(t), delay))
            for r, t in zip(recordings, grids, strict=True)
        ]
        # Between frequent gaps or resets, only shorter windows have room.
        so_far = np.hstack(runs)
        usual = np.median(so_far[so_far > 0]) if so_far.any() else 0
        steps = max(FEWEST_STEPS, min(round(SECONDS / step), int(usual)))
        lasts = [np.flatnonzero((run > 0) & (run % steps == 0)) + 1 for run in runs]
        found = [t[k[:, None] + np.arange(-steps, 1)] for t, k in zip(grids, lasts, strict=True)]
        sources = np.repeat(np.arange(len(found)), [len(times) for times in found])
        times, count = np.vstack(found), len(task.joints)

        if len(times) > (most := math.ceil(MOST_NUMBERS / steps / count)):
            ends = np.vstack(
                [r.states(t[:, ::steps]) for r, t in zip(recordings, found, strict=True)]
            )
            moves = np.abs(shortest(ends[:, 1] - ends[:, 0], task.wraps))[:, :count]
            chosen = _spread((moves / (moves.mean(0) + 1e-12)).mean(1) + RESTING, most)
            sources, times = sources[chosen], times[chosen]
        states = np.vstack([r.states(times[sources == k]) for k, r in enumerate(recordings)])
        states = states[:, :1] + shortest(
            np.diff(states, axis=1, prepend=states[:, :1]), task.wraps
        ).cumsum(1)
        derived = [any(name in r.derived for r in recordings) for name in task.joints]
        for joint in np.flatnonzero(derived):  # a backward difference would be late
            for path, clock in zip(states, times, strict=True):
                path[:, count + joint] = np.gradient(path[:, joint], clock, edge_order=2)
        return cls(recordings, sources, times, states, ~np.append(np.zeros(count, bool), derived))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def seconds(self) -> Doubles:
        """(n, steps): the length of each step."""
        return np.diff(self.times)

    def middles(self) -> tuple[Doubles, Doubles, Doubles]:
        """Positions, velocities and accelerations in each step, each (n, steps, joints)."""
        positions, velocities = np.split((self.states[:, 1:] + self.states[:, :-1]) / 2, 2, -1)
        changes = np.split(np.diff(self.states, axis=1), 2, -1)[1]
        return positions, velocities, changes / self.seconds[..., None]

    def some(self, most: int) -> "Windows":
        """No more than so many, from all over."""
        rows = slice(None, None, math.ceil(len(self) / most))
        return replace(
            self, sources=self.sources[rows], times=self.times[rows], states=self.states[rows]
        )

    def commands(self, delay: float, lag: float = 0.0) -> Doubles:
        """(n, steps, actions): the mean command in effect during each step."""
        return np.vstack(
            [
                recording.mean_commands(self.times[self.sources == k] - delay, lag)
                for k, recording in enumerate(self.recordings)
            ]
        )


def _runs(usable: Mask) -> Indices:
    """For each step, how many in a row are usable up to and with it."""
    rows = np.arange(len(usable))
    return np.asarray(rows - np.maximum.accumulate(np.where(usable, -1, rows)))


def _spread(worth: Doubles, most: int) -> Indices:
    """About so many places, evenly spaced by the sum of their worth."""
    shares = np.zeros(len(worth))
    for _ in range(8):  # none is taken twice, so what that leaves over goes to the others
        shares = np.minimum(1, shares + (most - shares.sum()) * worth / worth[shares < 1].sum())
    return np.flatnonzero(np.diff(np.floor(shares.cumsum()), prepend=0))
