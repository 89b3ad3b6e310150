"""Say plainly when bags are too thin to control with, and what to record instead."""

from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, shortest
from lookahead_planner.control.coverage import unseen_goal
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.accuracy import NOISE_ALONE, Accuracy
from lookahead_planner.learning.rigid.posterior import Posterior
from lookahead_planner.learning.servo import Servo
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.model import Model
from lookahead_planner.networks import features
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY

FEWEST_STEPS, STEPS_PER_NUMBER = 300, 50
# A wrapping angle has to come this close to its goal, this often.
NEAR, VISITS = 0.5, 5
# The share of a command's variance that has to be its own, not a function of the state.
INDEPENDENT = 0.002
# Of a step's change, the share that the model may miss, and that commands have to account for.
MOST_MISSED, LEAST_EFFECT = 0.7, 0.02
# Of the spread of a servo's positions, the share that its commands may leave unexplained.
MOST_UNEXPLAINED = 0.1
# The standard deviation of the log of the acceleration that an effort gives.
MOST_DOUBT = 0.25
# Wrong commands have to make a model miss by this many times as much.
MISLED = 1.25
ADVICE = "`lookahead run TASK --explore` records what is needed"
# What to do instead if the data is exploring's own.
LONGER = "raise --steps, unless the run was stopped or has gaps, which `lookahead report` shows"
UNMOVED = "check that its motor is on and takes the task's commands, or take it out of the task"
FURTHER = "move the goal to where the robot has been, or allow stronger commands"
FREER = "widen the joint's limits, which leave its commands no room to vary"
UNEXPLAINED = "check that its motor takes the task's commands, and that nothing else moves it"
BRISKER = "check that its motor is on and nothing holds it, or raise its limits, or --steps"
NOISY = "check its sensor for noise, and that nothing else moves it, or widen its limits"


class ThinDataError(LookaheadError):
    """remedy: for data that was explored."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"the data is too thin to control with: {reason}")
        self.remedy = remedy

    def advised(self, explored: bool) -> LookaheadError:
        """With what to do about it, which is never what has just been done."""
        return LookaheadError(f"{self}; {self.remedy if explored else ADVICE}")


def check_amount(episodes: Episodes, task: RobotTask) -> None:
    steps = int(episodes.lengths.sum())
    needed = max(FEWEST_STEPS, STEPS_PER_NUMBER * (2 * len(task.joints) + len(task.commanded)))
    if steps < needed:
        raise ThinDataError(
            f"it has {steps / task.rate:.3g} s with both states and commands, clear of gaps and "
            f"position limits, and this robot needs at least {needed / task.rate:.3g} s",
            LONGER,
        )


def check_motion(episodes: Episodes, task: RobotTask) -> None:
    """Commands have to vary, and joints have to move."""
    states, actions = episodes.states[:, :-1][episodes.real], episodes.actions[episodes.real]
    for name, spread in zip(task.commanded, np.ptp(actions, axis=0), strict=True):
        if spread <= 1e-6 * np.ptp(task.commanded[name]) and np.ptp(task.commanded[name]):
            raise ThinDataError(f"the command for joint '{name}' never changes", UNMOVED)
    for name, path in zip(task.joints, states.T, strict=False):
        if not np.ptp(path):
            raise ThinDataError(f"joint '{name}' never moves", UNMOVED)


def unfollowed(servos: list[Servo], task: RobotTask) -> ThinDataError | None:
    """The error for the first joint whose commands, fitted so, do not explain its positions."""
    for name, servo in zip(task.joints, servos, strict=True):
        if not servo.noise < MOST_UNEXPLAINED * servo.spread:
            return ThinDataError(
                f"joint '{name}' strays from its commands by {servo.noise:.2g}, and moves by only "
                f"{servo.spread:.2g} (both rms)",
                UNMOVED,
            )
    return None


def check_variety(episodes: Episodes, task: RobotTask, seen: Floats) -> None:
    """For a model that assumes nothing: the goal has to have been near, and each command has to
    vary by itself.
    """
    states, actions = episodes.states[:, :-1][episodes.real], episodes.actions[episodes.real]
    for (name, joint), aims, path in zip(task.joints.items(), task.aims, states.T, strict=False):
        distances = np.sort(np.abs(shortest(path - joint.target, True)))
        if joint.continuous and aims and distances[VISITS] > NEAR:
            raise ThinDataError(
                f"joint '{name}' hardly comes within {distances[VISITS]:.2g} rad of its goal",
                FURTHER,
            )
    if reason := unseen_goal(task, seen):
        raise ThinDataError(reason, FURTHER)

    # A position command is always near the position; what counts is by how much it leads.
    own = actions - task.idle_command(states)
    known = np.column_stack([features(states, task.wraps), np.ones(len(states)), own])
    for i, name in enumerate(task.commanded):
        others = np.delete(known, i - len(task.commanded), 1)
        left = own[:, i] - others @ np.linalg.lstsq(others, own[:, i], rcond=None)[0]
        if left.var() < INDEPENDENT * own[:, i].var():
            raise ThinDataError(
                f"the command for joint '{name}' only follows the state or the other commands, "
                "so its own effect cannot be told apart",
                FREER,
            )


def check_pinned(posterior: Posterior, task: RobotTask, poses: Doubles) -> None:
    """For a rigid-body model: it has to know how each joint answers an effort in these poses."""

    def answers(mechanism: Mechanism) -> Doubles:
        gains = mechanism.parameters.gain
        gains = np.where(np.isin(np.arange(len(gains)), task.driven), gains, gains[task.driven[0]])
        return np.asarray(
            np.log(gains * np.linalg.inv(mechanism.mass_matrix(poses)).diagonal(0, 1, 2))
        )

    doubts = np.median(posterior.deviations(answers)[0], axis=0)
    if not doubts.max() < MOST_DOUBT:
        raise ThinDataError(
            f"joint '{list(task.joints)[doubts.argmax()]}' accelerates so little, or so unlike a "
            f"rigid body, that its inertia is in doubt by {min(doubts.max(), 1):.0%} or more",
            BRISKER,
        )


def check_explained(model: Model, episodes: Episodes, task: RobotTask) -> None:
    """A rigid-body model has to beat constant velocity, unless noise is all that either misses.

    It assumes that each motor works, so it also has to do worse with that one's commands mixed up.
    """
    assert model.noise is not None
    accuracy, noise = Accuracy.of(model.dynamics.next_states, episodes, task), model.noise
    ahead = accuracy.judged(task)
    rows = (
        accuracy.errors[ahead - 1],
        accuracy.coasting[ahead - 1],
        accuracy.over_noise(noise, task),
    )
    for name, error, coasting, over_noise in zip(task.joints, *rows, strict=False):
        if not (error < MOST_MISSED * coasting or over_noise < NOISE_ALONE):
            raise ThinDataError(
                f"{ahead} steps ahead, the model misses joint '{name}' by {error:.2g}, and "
                f"constant velocity by only {coasting:.2g}",
                UNEXPLAINED,
            )
    for action, (joint, name) in enumerate(zip(task.driven, task.commanded, strict=True)):
        mixed = episodes.actions.copy()
        mixed[..., action] = np.roll(mixed[:, ::-1, action], 1, 0)
        misled = Accuracy.of(model.dynamics.next_states, replace(episodes, actions=mixed), task)
        if misled.errors[ahead - 1, joint] < MISLED * accuracy.errors[ahead - 1, joint]:
            raise _no_effect(name)


def _no_effect(name: str) -> ThinDataError:
    words = f"the command for joint '{name}' has no visible effect within {MAX_DELAY} s"
    return ThinDataError(words, UNMOVED)


def check_fit(dynamics: Dynamics, episodes: Episodes, task: RobotTask, errors: Floats) -> None:
    """The model has to beat assuming no change, and its commands have to do something.

    errors: (ahead, state), on held-out data. Several steps ahead, sensor noise counts for little.
    """
    ahead, count, wraps = len(errors), len(task.joints), task.wraps
    long = episodes.states[episodes.lengths >= ahead]
    moved = np.sqrt(np.square(shortest(long[:, ahead] - long[:, 0], wraps)).mean(0))
    for name, error, usual in zip(task.joints, errors[-1], moved, strict=False):
        if not error < MOST_MISSED * usual:
            raise ThinDataError(
                f"{ahead} steps ahead, the model misses joint '{name}' by {error:.2g}, "
                f"and it moves by only {usual:.2g}",
                NOISY,
            )
    states, actions = episodes.states[:100, 0], episodes.actions[episodes.real]
    points = zip(states, episodes.actions[:, 0], strict=False)
    slopes = np.mean([dynamics.linearise(*point)[1][count:, len(wraps) :] for point in points], 0)
    changes = np.diff(episodes.states, axis=1)[episodes.real][:, count:].std(0) + 1e-12
    effects = (np.abs(slopes) * actions.std(0) / changes[:, None]).max(0)
    for name, effect in zip(task.commanded, effects, strict=True):
        if effect < LEAST_EFFECT:
            raise _no_effect(name)
