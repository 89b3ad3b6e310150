"""From recordings and a first guess to a mechanism, its timing, and what is left in doubt."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.motion import STAGES
from lookahead_planner.learning.rigid.inverse import DELAY_SPACING, Equations, Rough
from lookahead_planner.learning.rigid.posterior import Posterior
from lookahead_planner.learning.rigid.prior import Prior
from lookahead_planner.learning.rigid.shooting import Shooting, Timing
from lookahead_planner.learning.rigid.windows import FEWEST_STEPS, Windows
from lookahead_planner.learning.sufficiency import LONGER, ThinDataError
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

# A drive cancels gravity only if the misses are then smaller by this share.
CLEARLY = 0.02
# A first fit is poor if it leaves this share of a joint's effort unexplained, or is strained: some
# parameter is that many standard deviations off the URDF's.
POOR, STRAINED = 0.1, 6.0
# A longer delay has to lower the log of the misses by this much for each second.
LATE_ODDS = 0.3
# The final fit ends with a round that gains less than this share.
ROUNDS, SETTLED = 10, 0.025
# It starts again, so often, while the prior holds back a coordinate that has come this far.
WIDENINGS, IMPLAUSIBLE = 3, 4.0
NEGLIGIBLE_LAG, FEWEST_WINDOWS = 0.001, 4
# A step has enough stages if more would change it by under this share, rms.
INTEGRATION_ERROR = 0.02


class FirstFit(NamedTuple):
    """priors: all that were tried."""

    equations: Equations
    rough: Rough
    delay: float
    priors: list[Prior]

    @property
    def strained(self) -> bool:
        return bool(np.abs(self.rough.coordinates).max() > STRAINED)

    @property
    def poor(self) -> bool:
        return self.strained or self.equations.unexplained(self.rough) > POOR

    @property
    def timing(self) -> Timing:
        """To go on from. With no lag at all, no slope would lead to one."""
        lateness = max(self.delay, DELAY_SPACING)
        return Timing(lateness / 2, lateness / 2)


class Identified(NamedTuple):
    """misses: (n, steps + 1, state), of the fitted predictions over the windows.

    zeros: (joints,), how far apart the recordings' are.
    """

    posterior: Posterior
    timing: Timing
    windows: Windows
    misses: Doubles
    zeros: Doubles


def first_fit(
    guess: Mechanism, recordings: list[Recording], task: RobotTask, doubted: bool = False
) -> FirstFit:
    """Under the prior that suits the drive: one that cancels gravity, or one that does not.

    doubted: as in `Prior`.
    """
    priors = [Prior(guess, task, False, doubted)]
    if len(task.commanded) == len(task.joints):
        priors.append(Prior(guess, task, True, doubted))
    fits, prompt = [], Windows.of(recordings, task, 0.0)
    if len(prompt) < FEWEST_WINDOWS:
        raise ThinDataError(
            f"it has under {FEWEST_WINDOWS} stretches of {FEWEST_STEPS} steps with no gap", LONGER
        )
    for delay in Equations(priors[-1], prompt).likely_delays():
        if len(windows := Windows.of(recordings, task, delay)) < FEWEST_WINDOWS:
            continue
        either = Equations(priors[0], windows)
        for equations in map(either.under, priors):
            rough = equations.solve(equations.commands(delay))
            odds = CLEARLY * equations.prior.cancels + LATE_ODDS * delay
            fits.append((rough.surprise + odds, FirstFit(equations, rough, delay, priors)))
    return min(fits, key=lambda fit: fit[0])[1]


def final_fit(
    prior: Prior, start: Doubles, timing: Timing, windows: Windows, added: Doubles | None = None
) -> Identified:
    """start: in the prior's coordinates. added: as in `Shooting`."""
    steps = windows.states[:, :-1], windows.commands(*timing), windows.seconds
    stages = stages_for(prior.mechanism(start), *steps)
    for _ in range(WIDENINGS):
        prior, start = prior.widened(start)
        shooting = Shooting(prior, windows, start, timing, stages, added)
        for _ in range(ROUNDS):
            if shooting.improve() < SETTLED:
                break
        if np.abs(start := shooting.point[: prior.size]).max() < IMPLAUSIBLE:
            break
    if shooting.drop_doubtful_lag() > NEGLIGIBLE_LAG:
        shooting.improve()
    slopes = shooting.slopes[:, : prior.size]
    posterior = Posterior(prior, shooting.point[: prior.size], slopes.T @ slopes)
    zeros = np.ptp(shooting.zeros(shooting.point), axis=0)
    return Identified(posterior, shooting.timing, windows, shooting.plain_misses(), zeros)


def stages_for(
    mechanism: Mechanism, states: Doubles, commands: Doubles, seconds: Doubles | float
) -> int:
    """The fewest that these steps need."""
    ends = [mechanism.advance(states, commands, seconds, stages) for stages in STAGES]
    gaps = np.reshape([states, *ends] - ends[-1], (1 + len(ends), -1, states.shape[-1]))
    change, *errors = np.sqrt(np.square(gaps).mean(1))
    enough = [(error <= INTEGRATION_ERROR * change).all() for error in errors]
    return STAGES[enough.index(True) if any(enough) else -1]
