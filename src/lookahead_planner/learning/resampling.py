"""Cut recordings into steps of the task's rate, and find the delay from a command to its effect."""

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY

STEPS = 30
MAX_STEPS = 300_000
# States at least this many to a period can be read off between their samples.
DENSE = 4
PROBES, FEATURES = 3000, 60
# Delays are told apart to this share of a period, and no finer than a millisecond.
RESOLUTION = 0.05


def resample(
    recordings: list[Recording],
    task: RobotTask,
    delay: float,
    rng: np.random.Generator,
    lag: float = 0.0,
    steps: int = STEPS,
) -> Episodes:
    """Every usable stretch of up to so many steps, shuffled.

    Each step's action is the command then in effect. delay, lag: as in `Model`.
    """
    period, states, actions, lengths = 1 / task.rate, [], [], []
    stretches = [_stretches(recording, period, delay, steps) for recording in recordings]
    share = min(1, MAX_STEPS / steps / max(1, sum(map(len, stretches))))
    for recording, found in zip(recordings, stretches, strict=True):
        found = found[rng.permutation(len(found))[: round(share * len(found))]]
        times = found[:, :1] + period * np.arange(steps + 1)
        states.append(recording.states(times).astype(np.float32))
        actions.append(recording.mean_commands(times - delay, lag).astype(np.float32))
        lengths.append(found[:, 1].astype(np.int64))
    order = rng.permutation(sum(map(len, lengths)))
    return Episodes(np.vstack(states)[order], np.vstack(actions)[order], np.hstack(lengths)[order])


def step_starts(recording: Recording, period: float, delay: float) -> Doubles:
    """Times at which a usable step could begin.

    That is when a command takes effect, unless states are too sparse to be read off just then.
    """
    sparsest = max(recording.samples, key=lambda part: part.interval)
    dense = sparsest.interval * DENSE <= period
    starts = recording.command_times + delay if dense else sparsest.times
    if dense and np.median(np.diff(starts)) > 1.5 * period:  # held for several steps
        starts = np.unique(starts[:, None] + period * np.arange(DENSE))
    return np.asarray(starts[recording.usable(starts, period, delay)])


def _stretches(recording: Recording, period: float, delay: float, most: int) -> Doubles:
    """(n, 2): when each begins, and its number of steps."""
    starts, steps = step_starts(recording, period, delay), period * np.arange(most)
    found, k = [], 0
    while k < len(starts):
        # The first start has its own jitter; the middle of the next few has less.
        slip = np.median((starts[k : k + 9] - starts[k] + period / 2) % period) - period / 2
        for start in (starts[k] + slip, starts[k]):
            if length := np.append(recording.usable(start + steps, period, delay), False).argmin():
                break
        found.append((start, length))
        k = max(k + 1, int(np.searchsorted(starts, start + (length - 0.5) * period)))
    return np.array(found).reshape(-1, 2)


def estimate_delay(recordings: list[Recording], task: RobotTask, rng: np.random.Generator) -> float:
    """The delay at which the commands best explain each step, given the state that it starts from.

    It may be a little under zero, where the recorder heard the commands late.
    """
    period = 1 / task.rate
    finest = max(RESOLUTION * period, 0.001)
    probe = _Probe(recordings, task, rng)
    if not probe.size:
        return 0.0
    spacing = max(period / 4, MAX_DELAY / 50)
    best = min(spacing * np.arange(-1, MAX_DELAY / spacing + 0.5), key=probe.misfit)
    while spacing > finest:
        spacing /= 2
        best = min((best, best - spacing, best + spacing), key=probe.misfit)
    whole = round(best / period) * period
    return float(whole if abs(best - whole) < min(finest, period / 10) else min(best, MAX_DELAY))


class _Probe:
    """A quick regression on random features, over the same steps whatever the delay."""

    def __init__(
        self, recordings: list[Recording], task: RobotTask, rng: np.random.Generator
    ) -> None:
        self._period = period = 1 / task.rate
        self._wraps = task.wraps
        found = []
        for recording in recordings:
            starts = step_starts(recording, period, 0.0)
            reach = recording.usable(starts - MAX_DELAY - period, 2 * (MAX_DELAY + period), 0.0)
            found.append(starts[reach] if reach.sum() > 0.2 * len(starts) else starts)
        total = sum(map(len, found))
        every = max(1, total // PROBES)
        self._parts = [(r, starts[::every]) for r, starts in zip(recordings, found, strict=True)]
        self.size = total // every * (total > 2 * FEATURES)
        self._mixing = rng.normal(size=(len(self._wraps) + self._wraps.sum() + 1, FEATURES))

    def misfit(self, delay: float) -> float:
        """The log of what is left unexplained, with a slight leaning towards no delay."""
        ends, actions = [], []
        for recording, starts in self._parts:
            dense = max(part.interval for part in recording.samples) * DENSE <= self._period
            times = starts[:, None] + [0, self._period] + delay * dense
            ends.append(recording.states(times))
            actions.append(recording.mean_commands(times - delay)[:, 0])
        before, after = np.concatenate(ends).transpose(1, 0, 2)
        change = shortest(after - before, self._wraps)[:, len(self._wraps) // 2 :]
        angles = before[:, self._wraps]
        x = _standard(np.hstack([before[:, ~self._wraps], np.sin(angles), np.cos(angles)]))
        x, u = np.hstack([np.ones((len(x), 1)), x]), _standard(np.concatenate(actions))
        waves = np.sin(x @ self._mixing / np.sqrt(x.shape[1]))
        scaled = (u[:, :, None] * waves[:, None, : FEATURES // 4 // u.shape[1]]).reshape(len(x), -1)
        inputs = np.hstack([x, u, waves, scaled])
        weights = np.ones((len(x), 1))
        for _ in range(2):  # the second fit plays down resets that went unnoticed
            gram = inputs.T @ (inputs * weights) + 1e-6 * len(x) * np.eye(inputs.shape[1])
            errors = np.abs(change - inputs @ np.linalg.solve(gram, inputs.T @ (change * weights)))
            weights = 1 / (
                1 + np.square(errors / (5 * errors.mean(0) + 1e-12)).mean(1, keepdims=True)
            )
        return float(np.log((errors * weights).mean(0) + 1e-9).mean() + 0.01 * abs(delay))


def _standard(columns: Doubles) -> Doubles:
    return np.asarray((columns - columns.mean(0)) / (columns.std(0) + 1e-12))
