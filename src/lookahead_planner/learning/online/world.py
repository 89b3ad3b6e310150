"""Fit an `Ensemble`: its trunk by gradient steps now and then, its head in closed form often."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from lookahead_planner.control.ensemble import objective_of
from lookahead_planner.learning.fitting import cosine, descent
from lookahead_planner.learning.online.replay import with_past
from lookahead_planner.learning.online.ridge import RECENT, forgetting, ridge, size_of
from lookahead_planner.models.ensemble import MAX_DEPTH, MEMBERS, OUTCOMES, Ensemble, Steps, basis
from lookahead_planner.models.model import (
    FAR_SHARE,
    Doubles,
    Network,
    describe_purpose,
    describe_robot,
    features,
)
from lookahead_planner.models.modules import dense_layers
from lookahead_planner.task import Task

HIDDEN = (64, 64)
BATCH, LEARNING_RATE, DECAY = 128, 0.01, 0.01
# A straight line is believed this much more readily than a bend.
LINEAR_PRIOR = 10.0
NEVER = -30.0
# A model that misses by this share of a step's change is doubted in full where it has no data.
DOUBTFUL = 0.02
# The past is remembered if it explains most of what is missed, and that is much.
UNEXPLAINED, MEMORY_GAIN = 0.1, 3.0


class EnsembleFitter:
    """The networks under training for one depth. unit: the usual size of a state's change."""

    def __init__(self, task: Task, depth: int, rng: np.random.Generator) -> None:
        self._task, self.depth, self._rng = task, depth, rng
        self._size, self._learned = len(task.wraps), task.spaces is not None
        limits = objective_of(task).actions
        self._reach = (limits["high"] - limits["low"]) / 2
        self.wraps = np.pad(task.wraps, (0, depth * (self._size + len(limits))))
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

    def blank(self) -> Ensemble:
        """A model that knows nothing, of the right shape."""
        outputs = len(self.wraps) + OUTCOMES + MEMBERS
        head = Network(
            (np.zeros((outputs, len(self._members) - 1), "f4"),), (np.zeros(outputs, "f4"),)
        )
        bounds = np.zeros((2, len(self.wraps)), np.float32)
        robot, purpose = describe_robot(self._task), describe_purpose(self._task)
        return Ensemble(
            self._export(),
            head,
            None,
            bounds,
            bounds[0, : self._size],
            1.0,
            False,
            self.depth,
            robot,
            purpose,
        )

    def train(self, plain: Steps, updates: int) -> None:
        """Gradient steps on the trunk, through a head that serves for nothing else but the ends."""
        steps = with_past(plain, self.depth)
        inputs = self._normalise(steps)
        x, y = (
            torch.tensor(inputs, dtype=torch.float32),
            torch.tensor(self._targets(steps)[0][:, self._judged], dtype=torch.float32),
        )
        ends, chances = torch.tensor(steps.ends), self.chances(steps)
        if 0 < steps.ends.sum():  # they are rare, and matter most
            chances = 0.9 * chances + 0.1 * steps.ends / steps.ends.sum()
        picks = torch.tensor(self._rng.choice(len(x), (updates, BATCH), p=chances / chances.sum()))
        for update, picked in enumerate(picks):
            batch = x[picked]
            out = self._head(torch.cat([batch, self._trunk(batch)], 1))
            wanted = y[picked]
            loss = smooth_l1_loss(out[:, : wanted.shape[1]], wanted, beta=0.05)
            if self._learned:
                loss = loss + 0.2 * binary_cross_entropy_with_logits(5 * out[:, -1], ends[picked])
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

    def solve(self, plain: Steps) -> tuple[Ensemble, Doubles, Doubles | None]:
        """The model, with no value; its `misses` of each step left out; new weights, if any."""
        steps = with_past(plain, self.depth)
        if not self._trained:
            self._normalise(steps)
        trunk = self._export()
        raw = basis(trunk, self._inputs(steps))
        shift = np.pad(self._mean, (0, raw.shape[1] - len(self._mean)))
        stretch = np.pad(
            LINEAR_PRIOR / self._scale, (0, raw.shape[1] - len(self._mean)), constant_values=1
        )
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

        final, noise = steps.ends > 0, np.average(size_of(fit.misses), weights=fit.leverage + 1e-30)
        outcomes = np.zeros((x.shape[1], OUTCOMES))
        outcomes[-1, 1] = NEVER / LINEAR_PRIOR
        if self._learned:
            outcomes[:, 0] = means[:, -1]
        if final.any():
            outcomes[:, 1], usual = self._odds(), steps.costs[final].mean()
            outcomes[:, 2] = ridge(
                x[final], steps.costs[final, None] - usual, np.ones(final.sum()), 10
            ).coefficients[:, 0]
            outcomes[-1, 2] += usual / LINEAR_PRIOR
        # Rewards and ends can hide anywhere, however well the motion is known.
        members = fit.root @ self._members * (1 if self._learned else min(1, noise / DOUBTFUL))
        table = np.hstack([means[:, : len(self.wraps)], outcomes, members])
        weight = table[:-1].T * stretch
        bias = LINEAR_PRIOR * table[-1] - weight @ shift
        head = Network((weight.astype(np.float32),), (bias.astype(np.float32),))
        far = (FAR_SHARE * unit[: self._size]).astype(np.float32)
        model = replace(self.blank(), trunk=trunk, head=head, bounds=self._bounds(steps), far=far)
        model = replace(
            model, scale=self._cost_scale(steps), curious=self._learned and _featureless(steps)
        )
        self.unit = unit[judged]
        self._unexplained = (x, y[:, : self._size], weights)
        return (
            model,
            fit.misses * (steps.weights > 0)[:, None],
            None if faded is None else np.where(steps.weights > 0, faded, plain.weights),
        )

    def lacks_memory(self, plain: Steps) -> bool:
        """Whether one more step of the past would explain much that the last `solve` could not."""
        if self.depth == MAX_DEPTH:
            return False
        (x, y, weights), deeper = self._unexplained, with_past(plain, self.depth + 1)
        past = deeper.states[:, len(self.wraps) :]
        weights = weights * (deeper.weights > 0)
        if weights.sum() < 2 * RECENT:
            return False
        inputs = len(self._mean)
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
        least[: self._size] = _least_range(self._task)
        least[len(self.wraps) : -len(self._reach)], least[-len(self._reach) :] = 2, self._reach
        self._mean = (inputs.max(0) + inputs.min(0)) / 2
        self._scale = np.maximum(np.maximum(np.ptp(inputs, axis=0), least) / 3, 1e-6)
        return np.asarray((inputs - self._mean) / self._scale)

    def _targets(self, steps: Steps) -> tuple[Doubles, Doubles]:
        """The changes, then any learned cost, each in its own unit; and those units."""
        going = steps.ends == 0
        costs = np.where(going, steps.costs, np.median(steps.costs[going]) if going.any() else 0)
        y = np.column_stack([steps.changes, costs] if self._learned else [steps.changes]).astype(
            float
        )
        unit = np.quantile(np.abs(y), 0.98, axis=0) / 2 + 1e-3 * np.abs(y).max(0) + 1e-9
        return y / unit, unit

    def _export(self) -> Network:
        parameters = [p.detach().double().numpy() for p in self._trunk.parameters()]
        weights, biases = parameters[::2], parameters[1::2]
        weights[0] = weights[0] / self._scale
        biases[0] = biases[0] - weights[0] @ self._mean
        return Network(
            tuple(w.astype("f4") for w in weights), tuple(b.astype("f4") for b in biases)
        )

    def _odds(self) -> Doubles:
        """The trained head's log-odds of an end, on the basis that `solve` uses."""
        weight, bias = (5 * p.detach().double().numpy()[-1] for p in self._head.parameters())
        weight[: len(self._mean)] /= LINEAR_PRIOR
        return np.append(weight, bias / LINEAR_PRIOR)

    def _bounds(self, steps: Steps) -> np.ndarray:
        """Twice as far again as the data has been, inside the environment's own bounds."""
        after = steps.states + steps.changes
        low, high = after.min(0), after.max(0)
        room = 2 * np.maximum(
            high - low, np.pad(_least_range(self._task), (0, len(low) - self._size))
        )
        bounds = np.where(self.wraps, [[-1e6], [1e6]], [low - room, high + room])
        if self._task.spaces:
            bounds[:, : self._size] = bounds[:, : self._size].clip(*self._task.spaces.bounds)
        return bounds.astype(np.float32)

    def _cost_scale(self, steps: Steps) -> float:
        costs = steps.costs[steps.ends == 0]
        return float(np.quantile(np.abs(costs), 0.98)) or 1.0 if len(costs) else 1.0


def _least_range(task: Task) -> Doubles:
    """Of each number of a state, before the data shows more."""
    if task.spaces:
        widths = np.ptp(task.spaces.bounds.clip(-1e30, 1e30), axis=0)
        return np.where(widths < 1e6, widths / 5, 0)
    joints = task.joints.values()
    widths = [np.ptp(j.position) / 2 if j.position else 2.0 for j in joints]
    return np.array(widths + [np.ptp(j.velocity) / 2 if j.velocity else 4.0 for j in joints])


def _featureless(steps: Steps) -> bool:
    """Whether no episode has ended, and the rewards have depended on nothing but the action."""
    u = steps.actions.astype(float)
    known = np.column_stack([u, u**2, np.abs(u), np.ones(len(u))])
    left = steps.costs - known @ np.linalg.lstsq(known, steps.costs, rcond=None)[0]
    return not steps.ends.any() and bool(left.std() <= 1e-3 * np.abs(steps.costs).max())
