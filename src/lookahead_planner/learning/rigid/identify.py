"""From recordings and a first guess to a mechanism, its timing, and what is left in doubt."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.motion import STAGES
from lookahead_planner.learning.rigid.inverse import Equations, Rough
from lookahead_planner.learning.rigid.posterior import Posterior
from lookahead_planner.learning.rigid.prior import Prior
from lookahead_planner.learning.rigid.shooting import Shooting, Timing
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

# A drive cancels gravity, or a motor lags, only if the misses are then smaller by this share.
CLEARLY = 0.02
# The final fit ends with a round that gains less than this share.
ROUNDS, SETTLED = 8, 0.05
# A longer delay has to lower the log of the misses by this much for each second.
LATE_ODDS = 0.3
LAG_SHARES = (0.5, 0.75, 1.0)
# A step has enough stages if more would change it by under this share, rms.
INTEGRATION_ERROR = 0.02
# Data pins down about this many parameters for each joint.
PER_JOINT = 10


class FirstFit(NamedTuple):
    """priors: all that were tried."""

    equations: Equations
    rough: Rough
    delay: float
    priors: list[Prior]


class Identified(NamedTuple):
    """misses: (n, steps + 1, state), of the fitted predictions over the windows."""

    posterior: Posterior
    timing: Timing
    windows: Windows
    misses: Doubles


def first_fit(guess: Mechanism, recordings: list[Recording], task: RobotTask) -> FirstFit:
    """Under the prior that suits the drive: one that cancels gravity, or one that does not."""
    priors = [Prior(guess, task)]
    if len(task.commanded) == len(task.joints):
        priors.append(Prior(guess, task, cancels=True))
    fits = []
    for delay in Equations(priors[-1], Windows.of(recordings, task, 0.0)).likely_delays():
        either = Equations(priors[0], Windows.of(recordings, task, delay))
        for equations in map(either.under, priors):
            rough = equations.solve(equations.commands(delay))
            odds = CLEARLY * equations.prior.cancels + LATE_ODDS * delay
            fits.append((rough.surprise + odds, FirstFit(equations, rough, delay, priors)))
    return min(fits, key=lambda fit: fit[0])[1]


def final_fit(prior: Prior, start: Doubles, timing: Timing, windows: Windows) -> Identified:
    """start: in the prior's coordinates."""
    steps = windows.states[:, :-1], windows.commands(*timing), windows.seconds
    stages = stages_for(prior.mechanism(start), *steps)
    shooting = Shooting(prior, windows, start, timing, stages)
    for _ in range(ROUNDS):
        gained = shooting.improve()
        if not (_add_lag(shooting) or gained > SETTLED):
            break
    posterior = Posterior(prior, shooting.point[: prior.size], _information(shooting))
    return Identified(posterior, shooting.timing, windows, shooting.plain_misses())


def stages_for(
    mechanism: Mechanism, states: Doubles, commands: Doubles, seconds: Doubles | float
) -> int:
    """The fewest that these steps need."""
    ends = [mechanism.advance(states, commands, seconds, stages) for stages in STAGES]
    gaps = np.reshape([states, *ends] - ends[-1], (1 + len(ends), -1, states.shape[-1]))
    change, *errors = np.sqrt(np.square(gaps).mean(1))
    enough = [(error <= INTEGRATION_ERROR * change).all() for error in errors]
    return STAGES[enough.index(True) if any(enough) else -1]


def white_noise(misses: Doubles) -> Doubles:
    """(state,): the part of the misses that is new at each step, which is the sensors' own."""
    bends = np.abs(np.diff(misses, 3, axis=1)).reshape(-1, misses.shape[2]) / np.sqrt(20)
    most = 4 * np.quantile(bends, 0.9, axis=0)
    return np.asarray(np.sqrt(np.square(bends.clip(0, most)).mean(0)))


def _add_lag(shooting: Shooting) -> bool:
    """Turn some of a pure delay into lag, if that clearly pays. No slope would lead there."""
    delay, lag = shooting.timing
    if lag or not delay:
        return False
    points = [shooting.timed(Timing(delay * (1 - x), delay * x)) for x in (0, *LAG_SHARES)]
    costs = list(map(shooting.promise, points))
    if min(costs) > (1 - 2 * CLEARLY) * costs[0]:
        return False
    shooting.point = points[int(np.argmin(costs))]
    return True


def _information(shooting: Shooting) -> Doubles:
    """Noise averages out over the data, but a fault of the model does not. So parameters stay in
    doubt at least as far as they change predictions by less than the model misses them.
    """
    measured, slopes = shooting.windows.measured, shooting.slopes[:, : shooting.prior.size]
    misses = shooting.misses(shooting.point, shooting.starts)
    noisy = np.square(white_noise(misses) / shooting.spread).clip(0, 1)[measured].mean()
    counted = np.square(shooting.misfit(shooting.point)).sum()
    parameters = PER_JOINT * len(measured) / 2
    return np.asarray(slopes.T @ slopes / (1 + (1 - noisy) * counted / parameters))
