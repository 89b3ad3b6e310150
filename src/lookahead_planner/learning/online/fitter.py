"""One fit: a better world model from the steps so far and, in a long one, better guidance."""

from dataclasses import replace

import numpy as np

from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.learning.online.actor_critic import ActorCritic
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.job import Fit, Job
from lookahead_planner.learning.online.world import EnsembleFitter
from lookahead_planner.model import Model, describe_purpose
from lookahead_planner.rollout.cores import spread
from lookahead_planner.tasks.gym import ContinuousTask


class Fitter:
    """Learns an `Ensemble`, from nothing or from one that it goes on from.

    behind: the start's steps that its networks under training have yet to learn from.
    """

    def __init__(
        self,
        task: ContinuousTask,
        start: Model | None,
        chosen: Hyperparameters,
        rng: np.random.Generator,
    ) -> None:
        self._task, self._chosen, self._rng = task, chosen, rng
        self._hold = start.hold if start else chosen.hold(task)
        self._begin(start.dynamics.depth if start else 0, start)
        self.first, self.behind = start or self._world.blank(), 0
        if start and start.steps:
            guidance = start.guidance_for(task)
            whole = self._world.trained and guidance and guidance.policy
            self.behind = 0 if whole else len(start.steps.ends)

    def _begin(self, depth: int, start: Model | None) -> None:
        first, second = self._rng.spawn(2)
        self._world = EnsembleFitter(self._task, self._chosen, depth, self._hold, first, start)
        self._actor_critic = ActorCritic(self._chosen, second)

    def recover(self, good: Model) -> None:
        """Start the networks under training again from a model, which has its steps."""
        self._begin(good.dynamics.depth, good)

    def fit(self, job: Job) -> Fit:
        world, old, chosen = self._world, job.model, self._chosen
        fits: list[Fit] = []
        better: list[Guidance] = []

        def fit_world() -> None:
            if job.waited:
                world.train(job.steps, self._updates(job, chosen.world_updates))
            fits.append(world.solve(job.steps))

        def fit_guidance(model: Model) -> None:
            updates = self._updates(job, chosen.guidance_updates)
            better.append(self._actor_critic.improve(job._replace(model=model), updates))

        # A value network would see neither obstacles nor routes.
        guided = job.waited and not job.task.motors.spatial
        same = world.depth == old.dynamics.depth
        # Once a fit changes the world model little, guidance need not wait for it.
        early = guided and same and not job.last and job.steps.weights.sum() > chosen.side_by_side
        parts = [fit_world] + [lambda: fit_guidance(old)] * bool(early)
        spread(lambda first, last: [part() for part in parts[first:last]], len(parts), job.threads)
        if job.waited and world.lacks_memory(job.steps):
            self._begin(world.depth + 1, None)
            return self.fit(job._replace(waited=max(job.waited, len(job.steps.ends))))
        new, weights = fits[0]
        guidance = old.guidance if same else None
        new = replace(new, guidance=guidance, purpose=old.purpose, body=old.body)
        if not guided:
            return Fit(new, weights)
        if not early:
            fit_guidance(new)
        tether = chosen.tether * world.error * (1 - chosen.discount(job.task))
        guidance = replace(better[0], tether=tether)
        return Fit(replace(new, guidance=guidance, purpose=describe_purpose(job.task)), weights)

    def _updates(self, job: Job, rule: tuple[int, float]) -> int:
        return round(rule[0] + rule[1] * job.waited * self._hold)
