"""Fit a policy and a value to rollouts that the model imagines from real states."""

import math
from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import Floats, shortest
from lookahead_planner.control.search import attitude_to, with_lqr
from lookahead_planner.costs.limits import allowed
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.job import Job
from lookahead_planner.learning.online.ranges import cost_range, input_scaling
from lookahead_planner.learning.online.replay import chances, with_past
from lookahead_planner.model import Model, Steps
from lookahead_planner.networks import features
from lookahead_planner.rollout.imagination import Imagination, Imagined
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.training import Scaling, Trainee, falling
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.robot import RobotTask

# Joints are also imagined at this many times the furthest that they have been.
FURTHER = 1.5
# A step's gradient is cut to this many times the mean, and a value's miss to this many units.
STEEPEST, HUBER = 3.0, 0.3


class ActorCritic:
    """The policy follows the gradient of its rollouts' cost, and the value learns what they cost.

    At each start, the policy is also drawn to the action that was taken, as plans find what no
    gradient leads to. Both are for one depth of model, and go on from that model's own, if any.
    """

    def __init__(self, chosen: Hyperparameters, rng: np.random.Generator) -> None:
        self._chosen, self._rng = chosen, rng
        self._networks: tuple[Trainee, Trainee] | None = None

    def improve(self, job: Job, updates: int) -> Guidance:
        """For the job's model."""
        chosen, rng, (model, task), dynamics = self._chosen, self._rng, job[:2], job.model.dynamics
        steps, attitude = with_past(job.steps, dynamics.depth), attitude_to(dynamics, not job.last)
        objective = Objective(
            task.motors, size=None if isinstance(task, RobotTask) else len(task.wraps)
        )
        starts = self._starts(task, steps, updates)
        # The range without curiosity is finer, but only a small value adapts to it in one fit.
        ranged = attitude if chosen.small(task) else attitude_to(dynamics, True)
        floor, span = cost_range(steps, task, ranged)
        policy, value = self._prepared(model, task, steps, floor, span)
        guidance = Guidance(value.export(), policy.export(), floor=floor)
        if isinstance(task, RobotTask):
            guidance = with_lqr(guidance, dynamics, task) or guidance
        discrete = isinstance(task, GymTask) and task.spaces.first is not None
        rollout = KernelRollout(dynamics, objective, guidance, attitude, discrete)
        imagination = Imagination(rollout, chosen.horizon(task), chosen.rollouts)
        imagined, half_range = imagination.rollouts, objective.half_range[:, None, None]
        width, actions = value.width**2, len(half_range)
        # Most starts of joints are made up, so no action was taken there.
        imitation = chosen.imitation * isinstance(task, GymTask) / math.sqrt(actions)
        for update, share in enumerate(falling(1.0, updates)):
            mine = slice(update * chosen.rollouts, (update + 1) * chosen.rollouts)
            imagined.starts[:] = starts[mine].T
            rng.standard_normal(None, np.float32, imagined.noise)
            imagined.noise[:] *= chosen.noise * half_range
            imagination.unroll(guidance)
            x = policy.inputs.remove(imagined.features.reshape(len(imagined.features), -1))
            pulls = _cut(imagined.gradients * half_range)
            roots, weights = _roots(imagined, floor, span)
            roots = value.outputs.remove(roots)
            taken = imagined.starts[:actions]
            taken = policy.outputs.remove(2 * taken - 1 if discrete else taken)
            for k in range(chosen.minibatches):
                part = slice(k, None, chosen.minibatches)
                pull, real = pulls[:, part].copy(), taken[:, part]
                first = policy.forward(x[:, part])[:, : real.shape[1]]
                pull[:, : real.shape[1]] += imitation * (first - real).clip(-2, 2)
                policy.descend(pull, share * chosen.policy_rate / width)
                misses = (value.forward(x[:, part]) - roots[:, part]).clip(-HUBER, HUBER)
                value.descend(misses * weights[part], share * chosen.value_rate / width)
            guidance = replace(guidance, value=value.export(), policy=policy.export())
        return replace(guidance, lqr=None)

    def _prepared(
        self, model: Model, task: ContinuousTask, steps: Steps, floor: float, span: float
    ) -> tuple[Trainee, Trainee]:
        """The policy and the value, scaled for these steps."""
        wraps, limits = model.dynamics.all_wraps, task.motors.plan_limits
        inputs = np.hstack([features(steps.states, wraps), steps.actions])
        seen = Scaling(*(a[: -limits.shape[1]] for a in input_scaling(inputs, task, len(wraps))))
        width = min(self._chosen.width(task), self._chosen.guidance_units)
        policy, value = self._networks or (
            Trainee([len(seen.unit), width, width, n], self._rng) for n in (limits.shape[1], 1)
        )
        policy.inputs = value.inputs = seen
        policy.outputs = Scaling.of(limits.mean(0), np.ptp(limits, axis=0) / 2)
        value.outputs = Scaling.of(np.sqrt(-floor if floor < 0 else 0), np.sqrt(span) / 2)
        if not self._networks and (own := model.guidance_for(task)):
            policy.adopt(own.policy)
            value.adopt(own.value)
        self._networks = policy, value
        return policy, value

    def _starts(self, task: ContinuousTask, steps: Steps, updates: int) -> Floats:
        """(n, actions + state), as in `Imagined`."""
        rng, count = self._rng, updates * self._chosen.rollouts
        rows = rng.choice(len(steps.ends), count, p=chances(steps))
        states, previous = steps.states[rows].astype(float), steps.actions[rows]
        if isinstance(task, RobotTask) and states.shape[1] == len(task.wraps):
            # Any mix of joints' states is one. Most are drawn from everywhere, some near the goal.
            reach = np.where(task.wraps, np.pi, FURTHER * np.abs(steps.states).max(0))
            anywhere = allowed(task, rng.uniform(-reach, reach, (count // 2, len(reach))))
            inward = 30 ** -rng.uniform(-2, 1, (len(anywhere), 1)).clip(0)
            goal = at_goal(task).state
            states[: len(anywhere)] = goal + inward * shortest(anywhere - goal, task.wraps)
            turns = Turns(task)  # an endless joint's command cannot leap
            previous[:, turns.actions] = states[:, turns.joints]
        return rng.permutation(np.hstack([previous, states], dtype=np.float32))


def _cut(gradients: Floats) -> Floats:
    """(actions, horizon, n) -> (actions, steps), of about unit size, and none much larger."""
    flat = np.nan_to_num(gradients.reshape(len(gradients), -1), posinf=0, neginf=0)
    sizes = np.sqrt(np.square(flat).sum(0))
    return np.asarray(flat / (np.maximum(sizes, STEEPEST * sizes.mean()) + 1e-20), np.float32)


def _roots(imagined: Imagined, floor: float, span: float) -> tuple[Floats, Floats]:
    """What the value is to give at each step, (1, steps), and how much that step counts."""
    to_go = (imagined.costs - imagined.spent) / (imagined.alive + 1e-9) - floor
    # A square has no dips below its floor for a plan to seek out, and is finest near it.
    roots = np.sqrt(np.nan_to_num(to_go, nan=span).clip(0, span))
    return roots.reshape(1, -1), imagined.alive.ravel()
