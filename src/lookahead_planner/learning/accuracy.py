"""How far off a model's predictions are on held-out data, beside those of constant velocity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.learning.resampling import STEPS, resample
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.learning.unwinding import on_one_turn
from lookahead_planner.learning.world import prediction_errors
from lookahead_planner.recording import Recording
from lookahead_planner.rollout.modules import StateSpace
from lookahead_planner.tasks.robot import RobotTask

STEPS_AHEAD = (1, 10, 25)
# Models are compared this far ahead, where sensor noise counts for little.
JUDGED_STEPS, JUDGED_SECONDS = 10, 0.2
STARTS = 1000
# No model can do much better once the misses are this share of constant velocity's, or this many
# times what the sensors' noise alone would make them.
LITTLE_LEFT, NOISE_ALONE = 0.02, 1.5


class Accuracy(NamedTuple):
    """errors: (ahead, state), the model's rms, from one step ahead on.

    coasting: the same for a guess that each joint keeps its velocity.
    """

    errors: Floats
    coasting: Floats

    @classmethod
    def of(
        cls, step: Callable[[Doubles, Doubles], Doubles], held_out: Episodes, task: RobotTask
    ) -> "Accuracy":
        """step: from states and actions to the next states."""

        def coast(states: Doubles, _: Doubles) -> Doubles:
            positions, velocities = np.split(states, 2, -1)
            return np.hstack([positions + velocities / task.rate, velocities])

        space = StateSpace(model_wraps(task))
        ahead = min(max(steps_ahead(task)), held_out.actions.shape[1])
        found = []
        for each in (step, coast):
            with torch.random.fork_rng(), np.errstate(all="ignore"):  # the same starts for all
                torch.manual_seed(0)
                found.append(prediction_errors(each, held_out, space, ahead, STARTS))
        return cls(*found)

    def judged(self, task: RobotTask) -> int:
        """`judged_steps`, or as many as the data has."""
        return min(judged_steps(task), int(np.isfinite(self.coasting[:, 0]).sum()))

    def missed(self, task: RobotTask) -> float:
        """The model's error as a share of constant velocity's, in the mean of the joints."""
        row = self.judged(task) - 1
        shares = self.errors[row] / (self.coasting[row] + 1e-12)
        return float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).mean())

    def over_noise(self, noise: Floats, task: RobotTask) -> Floats:
        """(joints,): the errors of the positions, in those that the sensors alone would cause.

        noise: as in `Model`.
        """
        (positions, velocities), steps = np.split(noise, 2), self.judged(task)
        least = np.hypot(np.sqrt(2) * positions, velocities * steps / task.rate) + 1e-12
        return np.asarray(self.errors[steps - 1, : len(least)] / least)

    def improvable(self, noise: Floats, task: RobotTask) -> bool:
        """Whether another model might do much better."""
        noisy = self.over_noise(noise, task).mean() < NOISE_ALONE
        return not noisy and self.missed(task) > LITTLE_LEFT


def judged_steps(task: RobotTask) -> int:
    return max(JUDGED_STEPS, round(JUDGED_SECONDS * task.rate))


def steps_ahead(task: RobotTask) -> tuple[int, ...]:
    """Those that are shown. At a high rate, the usual ones would show little but noise."""
    judged = judged_steps(task)
    return (*STEPS_AHEAD, judged) if judged > max(STEPS_AHEAD) else STEPS_AHEAD


def long_episodes(
    recordings: list[Recording], task: RobotTask, delay: float, lag: float = 0.0
) -> Episodes:
    """With enough steps for `steps_ahead`."""
    steps = 2 * max(STEPS, *steps_ahead(task))
    return on_one_turn(
        resample(recordings, task, delay, np.random.default_rng(0), lag, steps), task
    )
