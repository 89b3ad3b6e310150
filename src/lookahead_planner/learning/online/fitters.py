"""Ways to a better model: grow an `Ensemble`, or correct or replace a trained network."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.base import MAX_DEPTH
from lookahead_planner.dynamics.ensemble import Ensemble
from lookahead_planner.guidance.lqr import LINEAR_SHARE, find_lqr
from lookahead_planner.learning.inverse_dynamics import linear_inverse
from lookahead_planner.learning.online.replay import with_past
from lookahead_planner.learning.online.ridge import LEAST_WEIGHT, RECENT, ridge, size_of
from lookahead_planner.learning.online.tuning import tuned
from lookahead_planner.learning.online.value import ValueFitter
from lookahead_planner.learning.online.world import EnsembleFitter
from lookahead_planner.model import FAR_SHARE, Model, Steps
from lookahead_planner.networks import Network, features
from lookahead_planner.tasks.gym import ContinuousTask, GymTask

# Gradient steps on the trunk, and rounds for the value: for any long fit, and for each new step.
UPDATES, ROUNDS = (150, 1.0), (2, 0.01)
# A trained model is corrected with at least this penalty, so that it keeps what it knows elsewhere.
LEAST_PENALTY = 0.1
# Its data fades slowly: one layer cannot tell a changed robot from a place that it fits badly.
HALF_LIFE_SECONDS = 30
# It is given up only for one that is this many times better.
CONVINCING = 2
# The robot has changed if the model misses by this share of what a step usually changes.
CHANGED = 0.05


class Fit(NamedTuple):
    """model: the one to go on with. weights: new ones for the steps, if the world has changed."""

    model: Model
    weights: Doubles | None


def _better(new: Doubles, old: Doubles) -> bool:
    """Of two models' misses on the newest steps. NaN is never better."""
    return bool(np.isfinite(new).all() and not size_of(old).mean() <= size_of(new).mean())


def _stage(model: Model) -> tuple[int, bool]:
    """A value holds only while this stays the same."""
    return model.dynamics.depth, isinstance(model.dynamics, Ensemble) and model.dynamics.curious


class Growing:
    """Learns an `Ensemble`, from nothing or from one that it goes on from."""

    def __init__(self, task: ContinuousTask, start: Model | None, rng: np.random.Generator) -> None:
        self._task, self._rng = task, rng
        self._begin(start.dynamics.depth if start else 0)
        self.first, self._knows = start or self._world.blank(), start is not None

    def _begin(self, depth: int) -> None:
        self._world = EnsembleFitter(self._task, depth, self._rng)
        self._value = ValueFitter(self._world.wraps, self._rng)

    def recover(self) -> None:
        """Start the networks under training afresh."""
        self._begin(self._world.depth)

    def judge(self, model: Model, steps: Steps) -> Doubles:
        """At each step, a model's misses of the change and of any cost and end."""
        steps, size = with_past(steps, model.dynamics.depth), len(self._task.wraps)
        outputs = model.dynamics.outputs(steps.states, steps.actions)
        misses = steps.changes[:, :size] - outputs[:, :size]
        if isinstance(self._task, GymTask):
            own = (steps.costs - outputs[:, steps.states.shape[1]]) * (1 - steps.ends)
            chance = (1 + np.tanh(outputs[:, steps.states.shape[1] + 1] / 2)) / 2
            misses = np.column_stack([misses, own, steps.ends - chance])
        return np.asarray(misses * (steps.weights > 0)[:, None])

    def attempt(self, steps: Steps) -> tuple[Model, Doubles]:
        """A quick model from these steps alone, and its misses of each step left out."""
        model, misses, _ = self._world.solve(steps)
        self._knows = True
        return model, misses * self._world.unit

    def fit(self, model: Model, task: ContinuousTask, steps: Steps, fresh: int, long: int) -> Fit:
        """fresh: steps since the last fit. long: since the last long one, if this is to be one."""
        if long:
            self._world.train(steps, round(UPDATES[0] + UPDATES[1] * long))
        new, misses, weights = self._world.solve(steps)
        if long and self._world.lacks_memory(steps):
            self._begin(self._world.depth + 1)
            return self.fit(model, task, steps, fresh, long)
        newest = max(fresh, RECENT)
        recent = Steps(*(column[-newest - MAX_DEPTH :] for column in steps))
        old, misses = self.judge(model, recent)[-newest:], misses[-newest:]
        old[:, : len(self._world.unit)] /= self._world.unit
        if isinstance(task, GymTask):
            misses = np.column_stack([misses, self.judge(new, recent)[-newest:, -1]])
        if _better(misses, old if self._knows else old + np.inf):
            same = _stage(new) == _stage(model)
            guidance = model.guidance if same else None
            model = replace(new, guidance=guidance, purpose=model.purpose, body=model.body)
            self._knows = True
        # A value network would see neither obstacles nor routes.
        valued = self._knows and not task.motors.spatial
        if long and valued and model.dynamics.depth == self._world.depth:
            whole = with_past(steps, model.dynamics.depth)
            rounds = round(ROUNDS[0] + ROUNDS[1] * long)
            model = self._value.improve(
                model, task, whole.states, self._world.chances(whole), rounds
            )
        return Fit(model, weights)


class Correcting:
    """Refits a trained network's last layer and, once that has helped, any layers under it.

    Each fit starts from the weights that the model came with, so errors cannot add up.
    """

    def __init__(self, task: ContinuousTask, start: Model, rng: np.random.Generator) -> None:
        self._wraps, self.first, self._rng = start.dynamics.wraps, start, rng
        self._linear = len(start.dynamics.network.weights) == 1
        self.unit = start.far.astype(float) / FAR_SHARE + 1e-9
        self.recover()

    def recover(self) -> None:
        """Go back to the layers that the model came with."""
        self._base = self.first.dynamics.network

    def _inputs(self, steps: Steps) -> Doubles:
        return np.hstack([features(steps.states, self._wraps), steps.actions])

    def _last_layer(self, world: Network, steps: Steps) -> tuple[Doubles, Doubles]:
        """What it reads at each step, with a column of ones, and what it misses by."""
        x = world.basis(self._inputs(steps))
        x = np.column_stack([x, np.ones(len(x))])
        return x, steps.changes - x @ np.column_stack([world.weights[-1], world.biases[-1]]).T

    def judge(self, model: Model, steps: Steps) -> Doubles:
        """A model's misses at each of some steps."""
        return self._last_layer(model.dynamics.network, steps)[1]

    def fit(self, model: Model, task: ContinuousTask, steps: Steps, fresh: int, long: int) -> Fit:
        ages = np.arange(len(steps.ends))[::-1] / task.rate
        weights, judged = 0.5 ** (ages / HALF_LIFE_SECONDS), max(fresh, RECENT)
        if long and not self._linear and model is not self.first and len(weights) > 2 * judged:
            older = Steps(*(column[:-judged] for column in steps))
            examples = self._inputs(older), older.changes.astype(float), weights[:-judged]
            self._base = tuned(self.first.dynamics.network, *examples, self.unit, self._rng)
        x, y = self._last_layer(self._base, steps)
        fit = ridge(x, y / self.unit, weights, LEAST_PENALTY)
        old = self.judge(model, Steps(*(column[-judged:] for column in steps))) / self.unit
        if not _better(fit.misses[-judged:] * (CONVINCING if model is self.first else 1), old):
            return Fit(model, None)
        start, change = self._base, (fit.coefficients * self.unit).T.astype(np.float32)
        world = Network(
            (*start.weights[:-1], start.weights[-1] + change[:, :-1]),
            (*start.biases[:-1], start.biases[-1] + change[:, -1]),
            start.activation,
        )
        dynamics, guidance = replace(model.dynamics, network=world), model.guidance
        if self._linear and model.inverse_dynamics:
            model = replace(model, inverse_dynamics=linear_inverse(world, dynamics.actions))
        if guidance and guidance.lqr and model.guidance_for(task):
            radius = guidance.lqr.radius
            if found := find_lqr(dynamics, task.motors, radius.astype(float) / LINEAR_SHARE):
                guidance = replace(guidance, lqr=replace(found[0], radius=radius))
        return Fit(replace(model, dynamics=dynamics, guidance=guidance), None)


class Replacing:
    """Keeps a trained network until the robot has changed, and then grows an `Ensemble`.

    A value network is of no use for another robot, and only an ensemble's is refitted in a run.
    """

    def __init__(self, task: ContinuousTask, start: Model, rng: np.random.Generator) -> None:
        self._old, self._new = Correcting(task, start, rng), Growing(task, None, rng)
        self.first, self.blank = start, self._new.first
        self.recover = self._new.recover

    def judge(self, model: Model, steps: Steps) -> Doubles:
        return (self._new if model.dynamics.uncertain else self._old).judge(model, steps)

    def fit(self, model: Model, task: ContinuousTask, steps: Steps, fresh: int, long: int) -> Fit:
        if model.dynamics.uncertain:
            return self._new.fit(model, task, steps, fresh, long)
        newest = Steps(*(column[-RECENT // 2 :].copy() for column in steps))
        old = self._old.judge(model, newest) / self._old.unit
        if len(old) < RECENT // 2 or np.median(size_of(old)) < CHANGED:
            return Fit(model, None)
        new, misses = self._new.attempt(newest)
        if not _better(CONVINCING * misses / self._old.unit, old):
            return Fit(model, None)
        return Fit(
            new,
            np.pad(
                newest.weights.astype(float),
                (len(steps.ends) - len(old), 0),
                constant_values=LEAST_WEIGHT,
            ),
        )
