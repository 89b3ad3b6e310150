"""Correct a network that was trained beforehand: its last layer and, once that helps, the others.

Each fit starts from the weights that the model came with, so errors cannot add up.
"""

from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.guidance.lqr import LINEAR_SHARE, find_lqr
from lookahead_planner.learning.linear_inverse import linear_inverse
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.job import Fit, Job
from lookahead_planner.learning.online.ridge import NOTICEABLE, RECENT, forgetting, ridge, size_of
from lookahead_planner.model import FAR_SHARE, Model
from lookahead_planner.networks import Network, features
from lookahead_planner.rollout.training import Scaling, Trainee, falling

# The last layer has at least this penalty, so that it keeps what it knows elsewhere.
LEAST_PENALTY = 0.1
# The data fades slowly: one layer cannot tell a changed robot from a place that it fits badly.
HALF_LIFE_SECONDS = 30
# The trained network is given up only if it misses noticeably, for one this many times better.
CONVINCING = 2
UPDATES, RATE, USUAL_WEIGHT = 400, 0.003, 0.3


class Correction:
    """It has no members, and none of the data that it was trained on."""

    behind = 0

    def __init__(self, start: Model, chosen: Hyperparameters, rng: np.random.Generator) -> None:
        self.first, self._chosen, self._rng = start, chosen, rng
        self._linear = len(start.dynamics.network.weights) == 1
        self._unit = start.far.astype(float) / FAR_SHARE + 1e-9
        self.recover(start)

    def recover(self, _: Model) -> None:
        """Go back to the layers that the model came with."""
        self._base = self.first.dynamics.network

    def fit(self, job: Job) -> Fit:
        model, task, steps = job[:3]
        inputs = np.hstack([features(steps.states, model.dynamics.wraps), steps.actions])
        ages, newest = np.arange(len(inputs))[::-1] / task.rate, max(job.fresh, RECENT)
        fading, changed = 0.5 ** (ages / HALF_LIFE_SECONDS), model is not self.first
        weights = steps.weights * fading
        if job.waited and changed and not self._linear and len(weights) > 2 * newest:
            self._base = self._tuned(inputs[:-newest], steps.changes[:-newest], weights[:-newest])
        base = self._base
        x = np.column_stack([base.basis(inputs), np.ones(len(inputs))])
        y = (steps.changes - base(inputs)) / self._unit
        fit, faded = ridge(x, y, weights, LEAST_PENALTY), None
        if self._chosen.forgets:
            faded = forgetting(x, y, steps.weights.astype(float), fit)
        if faded is not None:
            fit = ridge(x, y, faded * fading, LEAST_PENALTY)
        old = (steps.changes[-newest:] - model.dynamics.network(inputs[-newest:])) / self._unit
        new = size_of(fit.misses[-newest:]).mean()
        if not (new if changed else max(CONVINCING * new, NOTICEABLE)) < size_of(old).mean():
            return Fit(model, faded)
        change = (fit.coefficients * self._unit).T
        world = base.with_head(base.weights[-1] + change[:, :-1], base.biases[-1] + change[:, -1])
        dynamics, guidance = replace(model.dynamics, network=world), model.guidance
        if self._linear and model.inverse_dynamics:
            model = replace(model, inverse_dynamics=linear_inverse(world, dynamics.actions))
        if guidance and guidance.lqr and model.guidance_for(task):
            radius = guidance.lqr.radius
            if found := find_lqr(dynamics, task.motors, radius.astype(float) / LINEAR_SHARE):
                guidance = replace(guidance, lqr=replace(found[0], radius=radius))
        return Fit(replace(model, dynamics=dynamics, guidance=guidance), faded)

    def _tuned(self, inputs: Doubles, changes: np.ndarray, weights: Doubles) -> Network:
        """The trained network, after a few gradient steps. weights: how much each step counts."""
        first, chosen = self.first.dynamics.network, self._chosen
        network = Trainee([inputs.shape[1], *map(len, first.biases)], self._rng)
        # The steps may all come from a robot at rest, so the first layer has to tell the scales.
        sizes = np.sqrt(np.square(first.weights[0]).mean(0)) + 1e-9
        network.inputs, network.outputs = (
            Scaling.of(0, USUAL_WEIGHT / sizes),
            Scaling.of(0, self._unit),
        )
        network.adopt(first)
        x, y = network.inputs.remove(inputs.T), network.outputs.remove(changes.T)
        picks = self._rng.choice(len(inputs), (UPDATES, chosen.batch[0]), p=weights / weights.sum())
        for picked, rate in zip(picks, falling(RATE, UPDATES), strict=True):
            misses = network.forward(x[:, picked]) - y[:, picked]
            network.descend(misses.clip(-chosen.huber, chosen.huber), rate)
        return network.export()
