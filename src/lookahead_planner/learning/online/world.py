"""Fit an `Ensemble`: its trunk by gradient steps now and then, its head in closed form often."""

from typing import Any

import numpy as np
from scipy.special import expit

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics.base import MAX_DEPTH
from lookahead_planner.dynamics.ensemble import MEMBERS, OUTCOMES, Ensemble
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.job import Fit
from lookahead_planner.learning.online.ranges import bounds_of, cost_scale, input_scaling
from lookahead_planner.learning.online.replay import chances, with_past
from lookahead_planner.learning.online.ridge import RECENT, forgetting, ridge, size_of
from lookahead_planner.model import FAR_SHARE, Model, Steps, describe_purpose, describe_robot
from lookahead_planner.networks import Network, features
from lookahead_planner.rollout.training import Scaling, Trainee, falling
from lookahead_planner.tasks.gym import ContinuousTask, GymTask

# The log-odds of an end where none was seen, and how much faster than the rest they are learned.
NEVER, STEEPNESS = -30.0, 5
# There are few ends, so their costs keep close to their mean.
FINAL_PENALTY = 10
# A model that misses by this share of a step's change is fully uncertain where it has no data.
UNCERTAIN = 0.02
# The past is remembered if it explains most of what the newest steps miss, and that is much.
UNEXPLAINED, MEMORY_GAIN, NEWEST = 0.1, 3.0, 2000


class EnsembleFitter:
    """The network under training for one depth. start: a model to go on from.

    error: the share of a usual change by which the last `solve` misses a step.
    """

    def __init__(
        self,
        task: ContinuousTask,
        chosen: Hyperparameters,
        depth: int,
        hold: int,
        rng: np.random.Generator,
        start: Model | None = None,
    ) -> None:
        self._task, self._chosen, self.depth, self._rng = task, chosen, depth, rng
        self._size, self._learned = len(task.wraps), isinstance(task, GymTask)
        actions = len(task.motors.commanded)
        self._wraps = np.pad(model_wraps(task), (0, depth * (self._size + actions)))
        inputs, hidden = len(self._wraps) + self._wraps.sum() + actions, chosen.hidden(task)
        # Its head gives the change, the cost and the odds of an end. Only those odds are kept.
        decay = chosen.decay * min(max(hidden) / Hyperparameters.units[1], 1) ** 2
        self._network = Trainee([inputs, *hidden, self._size + 2], rng, True, decay)
        self._members = rng.normal(size=(inputs + hidden[-1] + 1, MEMBERS)) / np.sqrt(MEMBERS)
        self._width, self._hold, self.trained, self.error = max(hidden), hold, False, 0.0
        if start and start.steps:
            self._scale(with_past(start.steps, depth))
            own, rows = start.dynamics.network, np.r_[: self._size, len(self._wraps) + np.arange(2)]
            self.trained = self._network.adopt(
                own.with_head(own.weights[-1][rows], own.biases[-1][rows])
            )

    def blank(self) -> Model:
        """A model that knows nothing, of the right shape."""
        weight = np.zeros((len(self._wraps) + OUTCOMES + MEMBERS, len(self._members) - 1))
        nothing = np.zeros((2, len(self._wraps)), np.float32)
        network = self._network.export().with_head(weight, weight[:, 0])
        return self._model(network, nothing[0, : self._size], nothing, 1.0)

    def _model(self, network: Network, far: Any, bounds: Floats, scale: float) -> Model:
        task, chosen = self._task, self._chosen
        dynamics = Ensemble(
            network,
            self._wraps[: self._size],
            self.depth,
            bounds=bounds,
            discount=chosen.discount(task),
            curiosity=chosen.curiosity_for(task) * scale,
            caution=chosen.caution * scale,
        )
        about = describe_robot(task), describe_purpose(task), far.astype("f4")
        return Model(dynamics, None, *about, task.planner.delay or 0.0, hold=self._hold)

    def train(self, plain: Steps, updates: int) -> None:
        """Gradient steps on every layer."""
        steps, network, size = with_past(plain, self.depth), self._network, self._size
        self._scale(steps)
        x = network.inputs.remove(self._inputs(steps).T).T.copy()
        y = network.outputs.remove(self._targets(steps).T).T.copy()
        y[:, -1], shares = steps.ends, chances(steps)
        if steps.ends.any():  # they are rare, and matter most
            shares = 0.9 * shares + 0.1 * steps.ends / steps.ends.sum()
        (least, each), first_rate = self._chosen.batch, self._chosen.world_rate / self._width
        batch = max(least, round(each * self._width))
        picks = self._rng.choice(len(x), (updates, batch), p=shares / shares.sum())
        for picked, rate in zip(picks, falling(first_rate, updates), strict=True):
            out, wanted = network.forward(x[picked].T), y[picked].T
            out[-1] = expit(STEEPNESS * out[-1])
            out -= wanted
            out[:size] = (out[:size] * (1 / self._chosen.huber)).clip(-1, 1)
            # A rare reward would be an outlier to that loss.
            out[size] *= 4 * self._learned * (1 - wanted[-1])
            out[-1] *= size * self._learned
            network.descend(out, rate)
        self.trained = True

    def solve(self, plain: Steps) -> Fit:
        """Its model has no guidance."""
        steps, size, prior = with_past(plain, self.depth), self._size, self._chosen.linear_prior
        if not self.trained:
            self._scale(steps)
        trained, (centre, unit) = self._network.export(), self._network.inputs
        x = self._network.basis(self._network.inputs.remove(self._inputs(steps).T)).T.astype(float)
        x[:, : len(unit)] *= prior
        x[:, -1] = prior
        outputs = Scaling(*(part[: size + self._learned] for part in self._network.outputs))
        y = outputs.remove(self._targets(steps).T[: len(outputs.unit)]).T.astype(float)
        weights = steps.weights.astype(float)
        fit = ridge(x, y, weights)
        # An environment's rules stay as they are, though a new kind of contact looks like a change.
        watched = self._chosen.forgets and not self._learned
        motion = y[:, :size], weights, fit._replace(misses=fit.misses[:, :size])
        faded = forgetting(x, *motion) if watched else None
        if faded is not None:
            weights, fit = faded, ridge(x, y, faded)
        self._unexplained = x[-NEWEST:].copy(), y[-NEWEST:, :size], weights[-NEWEST:]

        table = np.zeros((x.shape[1], len(self._wraps) + OUTCOMES + MEMBERS))
        means = fit.coefficients * outputs.unit.T
        means[-1] += outputs.centre[:, 0] / prior
        table[:, :size], outcomes = means[:, :size], table[:, len(self._wraps) : -MEMBERS]
        outcomes[:, : self._learned] = means[:, size:]
        if (final := steps.ends > 0).any():
            usual = steps.costs[final].mean()
            apart = steps.costs[final, None] - usual
            outcomes[:, 2:] = ridge(x[final], apart, np.ones(len(apart)), FINAL_PENALTY)[0]
            outcomes[-1, 2] += usual / prior
        # Rewards and ends can hide anywhere, however well the motion is known.
        noise = np.average(size_of(fit.misses), weights=fit.leverage + 1e-30)
        self.error = float(np.average(size_of(fit.misses[:, :size]), weights=weights))
        doubt = 1 if self._learned else min(1, noise / UNCERTAIN)
        table[:, -MEMBERS:] = doubt * fit.root @ self._members

        weight, bias = table[:-1].T, prior * table[-1]
        weight[:, : len(unit)] *= prior / unit.T
        bias -= weight[:, : len(unit)] @ centre[:, 0]
        odds = len(self._wraps) + 1
        weight[odds], bias[odds] = trained.weights[-1][-1], trained.biases[-1][-1]
        if not final.any():
            weight[odds], bias[odds] = 0, NEVER
        self._carry_past(weight, bias)
        far, scale = (
            FAR_SHARE * outputs.unit[:size, 0],
            cost_scale(steps, self._chosen.discount(self._task)),
        )
        model = self._model(
            trained.with_head(weight, bias), far, bounds_of(steps, self._task), scale
        )
        return Fit(
            model, None if faded is None else np.where(steps.weights > 0, faded, plain.weights)
        )

    def _carry_past(self, weight: Doubles, bias: Doubles) -> None:
        """Fill in the last layer's rows that move the past steps along; see `Dynamics`."""
        if not self.depth:
            return
        size, whole, inputs = self._size, len(self._wraps), len(self._network.inputs.unit)
        step = (whole - size) // self.depth
        weight[size : 2 * size], bias[size : 2 * size] = weight[:size], bias[:size]
        sources = np.r_[inputs - (step - size) : inputs, size : whole - step]
        weight[np.arange(2 * size, whole), sources] += 1
        weight[np.arange(size, whole), np.arange(size, whole)] -= 1

    def lacks_memory(self, plain: Steps) -> bool:
        """Whether one more step of the past would explain much that the last `solve` could not."""
        if self.depth == MAX_DEPTH or not self._chosen.remembers:
            return False
        (x, y, weights), deeper = self._unexplained, with_past(plain, self.depth + 1)
        past = deeper.states[-NEWEST:, len(self._wraps) :]
        weights = weights * (deeper.weights[-NEWEST:] > 0)
        if weights.sum() < 2 * RECENT:
            return False
        past = self._chosen.linear_prior * past / (past.std(0) + 1e-9)
        without, with_it = (
            np.sqrt(np.average(np.square(ridge(a, y, weights, 0.1).misses).mean(1), 0, weights))
            for a in (x, np.hstack([x, past]))
        )
        return bool(without > max(UNEXPLAINED, MEMORY_GAIN * with_it))

    def _inputs(self, steps: Steps) -> Doubles:
        return np.hstack([features(steps.states, self._wraps), steps.actions])

    def _targets(self, steps: Steps) -> Doubles:
        """The change, the cost of going on, and a place for the odds."""
        going = steps.ends == 0
        costs = np.where(going, steps.costs, np.median(steps.costs[going]) if going.any() else 0)
        return np.column_stack([steps.changes[:, : self._size], costs, 0 * costs])

    def _scale(self, steps: Steps) -> None:
        y, network = self._targets(steps), self._network
        unit = np.maximum(np.quantile(np.abs(y), 0.98, axis=0) / 2, np.abs(y).max(0) / 20) + 1e-9
        centre, costs = 0 * unit, y[:, -2]
        centre[-2], unit[-2:] = costs.mean(), (np.ptp(costs) / 4 + 1e-9, STEEPNESS)
        network.inputs = input_scaling(self._inputs(steps), self._task, len(self._wraps))
        network.outputs = Scaling.of(centre, unit)
