"""Fit an `Ensemble`: its trunk by gradient steps now and then, its head in closed form often."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics.base import MAX_DEPTH
from lookahead_planner.dynamics.ensemble import MEMBERS, OUTCOMES, Ensemble
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.learning.fitting import cosine, descent
from lookahead_planner.learning.online.ranges import (
    bounds_of,
    cost_scale,
    featureless,
    home_of,
    least_range,
)
from lookahead_planner.learning.online.replay import with_past
from lookahead_planner.learning.online.ridge import RECENT, forgetting, ridge, size_of
from lookahead_planner.model import FAR_SHARE, Model, Steps, describe_purpose, describe_robot
from lookahead_planner.networks import Network, features
from lookahead_planner.rollout.modules import dense_layers
from lookahead_planner.tasks.gym import ContinuousTask, GymTask

HIDDEN = (64, 64)
BATCH, LEARNING_RATE, DECAY = 128, 0.01, 0.01
# A straight line is believed this much more readily than a bend.
LINEAR_PRIOR = 10.0
# The log-odds of an end where none was seen, and how much faster than the rest they are learned.
NEVER, STEEPNESS = -30.0, 5
# There are few ends, so their costs keep close to their mean.
FINAL_PENALTY = 10
# A model that misses by this share of a step's change is fully uncertain where it has no data.
UNCERTAIN = 0.02
# The past is remembered if it explains most of what is missed, and that is much.
UNEXPLAINED, MEMORY_GAIN = 0.1, 3.0


class EnsembleFitter:
    """The networks under training for one depth. unit: the usual size of a state's change."""

    def __init__(self, task: ContinuousTask, depth: int, rng: np.random.Generator) -> None:
        self._task, self.depth, self._rng = task, depth, rng
        self._size, self._learned = len(task.wraps), isinstance(task, GymTask)
        limits = task.motors.plan_limits.T
        self._half_range = np.ptp(limits, axis=1) / 2
        self.wraps = np.pad(model_wraps(task), (0, depth * (self._size + len(limits))))
        inputs = len(self.wraps) + self.wraps.sum() + len(limits)
        widths = [inputs, *(task.training.hidden or HIDDEN)]
        with torch.random.fork_rng([]):
            torch.manual_seed(int(rng.integers(1 << 62)))
            self._trunk = nn.Sequential(dense_layers(widths), nn.SiLU())
            self._head = nn.Linear(inputs + widths[-1], self._size + 2)
        self._step = descent(nn.ModuleList([self._trunk, self._head]), DECAY)
        self._members = rng.normal(size=(inputs + widths[-1] + 1, MEMBERS)) / np.sqrt(MEMBERS)
        self._mean, self._scale, self._trained = np.zeros(inputs), np.ones(inputs), False
        self.importance = np.ones(0)

    def blank(self) -> Model:
        """A model that knows nothing, of the right shape."""
        weight = np.zeros((len(self.wraps) + OUTCOMES + MEMBERS, len(self._members) - 1))
        nothing = np.zeros((2, len(self.wraps)), np.float32)
        own = {"bounds": nothing, "home": nothing, "scale": 1.0, "curious": False}
        return self._model(weight, weight[:, 0], nothing[0, : self._size], **own)

    def _model(self, weight: Doubles, bias: Doubles, far: Any, **own: Any) -> Model:
        """weight, bias: of the last layer. own: the fields of an `Ensemble`."""
        weights, biases = self._hidden_layers()
        network = Network((*weights, weight.astype("f4")), (*biases, bias.astype("f4")), skip=True)
        dynamics, task = Ensemble(network, self.wraps[: self._size], self.depth, **own), self._task
        about = describe_robot(task), describe_purpose(task)
        return Model(dynamics, None, *about, far.astype("f4"), task.planner.delay or 0.0)

    def train(self, plain: Steps, updates: int) -> None:
        """Gradient steps on the trunk, through a head that serves for nothing else but the ends."""
        steps = with_past(plain, self.depth)
        x = torch.tensor(self._normalise(steps), dtype=torch.float32)
        y = torch.tensor(self._targets(steps)[0][:, self._judged], dtype=torch.float32)
        ends, chances = torch.tensor(steps.ends), self.chances(steps)
        if steps.ends.any():  # they are rare, and matter most
            chances = 0.9 * chances + 0.1 * steps.ends / steps.ends.sum()
        picks = torch.tensor(self._rng.choice(len(x), (updates, BATCH), p=chances / chances.sum()))
        for update, picked in enumerate(picks):
            batch = x[picked]
            out = self._head(torch.cat([batch, self._trunk(batch)], 1))
            wanted = y[picked]
            loss = smooth_l1_loss(out[:, : wanted.shape[1]], wanted, beta=0.05)
            if self._learned:
                loss = loss + 0.2 * binary_cross_entropy_with_logits(
                    STEEPNESS * out[:, -1], ends[picked]
                )
            self._step(loss, LEARNING_RATE * cosine(update / updates))
        self._trained = True

    def chances(self, steps: Steps) -> Doubles:
        """With which to draw each step: the unusual ones more often."""
        known = self.importance[-len(steps.weights) :]
        unusual = np.pad(
            known, (0, len(steps.weights) - len(known)), constant_values=known.max(initial=1e-9)
        )
        chances = (unusual + unusual.mean()) * steps.weights.astype(float) ** 0.5 + 1e-30
        return np.asarray(chances / chances.sum())

    def solve(self, plain: Steps) -> tuple[Model, Doubles, Doubles | None]:
        """The model, with no value; its `misses` of each step left out; new weights, if any."""
        steps = with_past(plain, self.depth)
        if not self._trained:
            self._normalise(steps)
        raw = self.blank().dynamics.network.basis(self._inputs(steps))
        hidden = (0, raw.shape[1] - len(self._mean))
        shift = np.pad(self._mean, hidden)
        stretch = np.pad(LINEAR_PRIOR / self._scale, hidden, constant_values=1)
        x = np.column_stack([(raw - shift) * stretch, np.full(len(raw), LINEAR_PRIOR)])
        (y, unit), weights, judged = self._targets(steps), steps.weights.astype(float), self._judged
        fit = ridge(x, y[:, judged], weights)
        # The odd step, such as one against a stop, must not spoil the fit of all the others.
        sizes = size_of(fit.misses) * (1 - fit.leverage)
        faded = forgetting(x, y[:, judged], weights, fit)
        weights = weights if faded is None else faded
        odd = sizes / (10 * np.average(sizes, weights=weights + 1e-30) + 1e-3)
        odd[-RECENT:] = 0
        weights = weights / (1 + odd**2) ** 2
        fit = ridge(x, y[:, judged], weights)
        self.importance = fit.leverage
        means = fit.root @ (fit.root.T @ (x.T @ (y * weights[:, None]))) * unit

        # Rewards and ends can hide anywhere, however well the motion is known.
        noise = np.average(size_of(fit.misses), weights=fit.leverage + 1e-30)
        members = fit.root @ self._members * (1 if self._learned else min(1, noise / UNCERTAIN))
        table = np.hstack([means[:, : len(self.wraps)], self._outcomes(x, steps, means), members])
        weight = table[:-1].T * stretch
        bias = LINEAR_PRIOR * table[-1] - weight @ shift
        model = self._model(
            weight,
            bias,
            FAR_SHARE * unit[: self._size],
            bounds=bounds_of(steps, self._task),
            home=home_of(steps),
            scale=cost_scale(steps),
            curious=self._learned and featureless(steps),
        )
        self.unit, self._unexplained = unit[judged], (x, y[:, : self._size], weights)
        counted = steps.weights > 0
        faded = None if faded is None else np.where(counted, faded, plain.weights)
        return model, fit.misses * counted[:, None], faded

    def _outcomes(self, x: Doubles, steps: Steps, means: Doubles) -> Doubles:
        """Coefficients for the `OUTCOMES`, on the basis `x`, whose last column is constant."""
        outcomes, final = np.zeros((x.shape[1], OUTCOMES)), steps.ends > 0
        outcomes[-1, 1] = NEVER / LINEAR_PRIOR
        if self._learned:
            outcomes[:, 0] = means[:, -1]
        if final.any():
            outcomes[:, 1], usual = self._odds(), steps.costs[final].mean()
            apart = steps.costs[final, None] - usual
            fit = ridge(x[final], apart, np.ones(len(apart)), FINAL_PENALTY)
            outcomes[:, 2] = fit.coefficients[:, 0]
            outcomes[-1, 2] += usual / LINEAR_PRIOR
        return outcomes

    def lacks_memory(self, plain: Steps) -> bool:
        """Whether one more step of the past would explain much that the last `solve` could not."""
        if self.depth == MAX_DEPTH:
            return False
        (x, y, weights), deeper = self._unexplained, with_past(plain, self.depth + 1)
        past = deeper.states[:, len(self.wraps) :]
        weights = weights * (deeper.weights > 0)
        if weights.sum() < 2 * RECENT:
            return False
        without, with_it = (
            np.sqrt(np.average(np.square(ridge(a, y, weights, 0.1).misses), 0, weights))
            for a in (x, np.hstack([x, LINEAR_PRIOR * past / (past.std(0) + 1e-9)]))
        )
        return bool((without > np.maximum(UNEXPLAINED, MEMORY_GAIN * with_it)).any())

    @property
    def _judged(self) -> list[int]:
        """The columns of `_targets` that are not just the past, moved along."""
        return [*range(self._size), *[len(self.wraps)] * self._learned]

    def _inputs(self, steps: Steps) -> Doubles:
        return np.hstack([features(steps.states, self.wraps), steps.actions])

    def _normalise(self, steps: Steps) -> Doubles:
        """Scale the inputs by their range, which a robot at rest for long does not shrink."""
        inputs = self._inputs(steps)
        least = np.zeros(inputs.shape[1])
        least[: self._size] = least_range(self._task)
        least[len(self.wraps) : -len(self._half_range)], least[-len(self._half_range) :] = (
            2,
            self._half_range,
        )
        self._mean = (inputs.max(0) + inputs.min(0)) / 2
        self._scale = np.maximum(np.maximum(np.ptp(inputs, axis=0), least) / 3, 1e-6)
        return np.asarray((inputs - self._mean) / self._scale)

    def _targets(self, steps: Steps) -> tuple[Doubles, Doubles]:
        """The changes, then any learned cost, each in its own unit; and those units."""
        going = steps.ends == 0
        costs = np.where(going, steps.costs, np.median(steps.costs[going]) if going.any() else 0)
        y = np.column_stack([steps.changes, *[costs] * self._learned]).astype(float)
        unit = np.quantile(np.abs(y), 0.98, axis=0) / 2 + 1e-3 * np.abs(y).max(0) + 1e-9
        return y / unit, unit

    def _hidden_layers(self) -> tuple[list[Floats], list[Floats]]:
        parameters = [p.detach().double().numpy() for p in self._trunk.parameters()]
        weights, biases = parameters[::2], parameters[1::2]
        weights[0] = weights[0] / self._scale
        biases[0] = biases[0] - weights[0] @ self._mean
        return [w.astype("f4") for w in weights], [b.astype("f4") for b in biases]

    def _odds(self) -> Doubles:
        """The trained head's log-odds of an end, on the basis that `solve` uses."""
        weight, bias = (
            STEEPNESS * p.detach().double().numpy()[-1] for p in self._head.parameters()
        )
        weight[: len(self._mean)] /= LINEAR_PRIOR
        return np.append(weight, bias / LINEAR_PRIOR)
