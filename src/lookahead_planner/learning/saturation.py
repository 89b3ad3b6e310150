"""Notice a position servo that ran into its effort limit, where no linear model holds."""

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.tasks.robot import RobotTask

# A joint saturates if the model's rms miss is this share of its rms step, and this many times the
# median miss. Sensor noise would make that 1.5 times.
LARGE, UNEVEN = 0.1, 2.5
# Above this rate, float32 cannot tell such an acceleration in position commands.
FASTEST_RATE = 250
# A servo that has fallen behind overshoots its command's speed, so this quantile is fast enough.
BRISK = 0.9


def gentle_limits(dynamics: Dynamics, episodes: Episodes, task: RobotTask) -> Floats | None:
    """`Model.gentle`: a brisk speed of the data's commands, and their median acceleration.

    They hold for every joint, since a strong one that jolts drags a weak one past its limits.
    """
    if task.interface != "position" or task.rate > FASTEST_RATE:
        return None
    states, real = episodes.states.astype(float), episodes.real
    steps = np.diff(states, axis=1)[real][:, task.driven]
    expected = dynamics.change(states[:, :-1][real], episodes.actions[real])[:, task.driven]
    misses = _while_moving(np.abs(steps - expected), steps)
    uneven = _rms(misses) > UNEVEN * np.nanmedian(misses, axis=0)
    if not (uneven & (_rms(misses) > LARGE * _rms(_while_moving(steps, steps)))).any():
        return None
    speeds = np.diff(episodes.actions.astype(float), axis=1) * task.rate
    later = speeds[:, 1:][real[:, 2:]]
    accelerations = _while_moving(np.diff(speeds, axis=1)[real[:, 2:]] * task.rate, later)
    brisk = np.nanquantile(np.abs(_while_moving(later, later)), BRISK, axis=0)
    limits = np.array([brisk, np.nanmedian(np.abs(accelerations), axis=0)], np.float32)
    return limits if (limits > 0).all() else None


def _while_moving(values: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """NaN where a joint all but stands still."""
    return np.where(np.abs(motion) >= LARGE * np.abs(motion).mean(0), values, np.nan)


def _rms(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.nanmean(np.square(values), axis=0)))
