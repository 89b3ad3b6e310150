"""Fit an ensemble's value network, round by round, to what short plans inside the model achieve."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.search import DISCOUNT, attitude_to, with_lqr
from lookahead_planner.costs.limits import allowed
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics.ensemble import Ensemble
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.model import Model, describe_purpose
from lookahead_planner.networks import features
from lookahead_planner.optimizers.cem import CrossEntropy
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

HIDDEN = (64, 64)
STATES, UPDATES, BATCH, LEARNING_RATE = 1000, 100, 128, 0.01
BACKUP = Settings(horizon=8, samples=32, iterations=2)
WANDERING_STEPS = 8
FURTHER = 1.5
DEAREST = 4.0


def _discrete(task: ContinuousTask) -> bool:
    return isinstance(task, GymTask) and task.spaces.first is not None


class ValueFitter:
    """For one depth. wraps: of the model's whole state."""

    def __init__(self, wraps: np.ndarray, rng: np.random.Generator) -> None:
        self._wraps, self._rng = wraps, rng
        inputs = torch.eye(len(wraps) + wraps.sum()).repeat(2, 1)
        with torch.random.fork_rng([]):
            torch.manual_seed(int(rng.integers(1 << 62)))
            self._network = Normalised(inputs, HIDDEN, torch.tensor([[0.0], [1.0]]))
        self._step = descent(self._network)

    def improve(
        self, model: Model, task: ContinuousTask, visited: np.ndarray, chances: Doubles, rounds: int
    ) -> Model:
        """The model with a value that sees this many backups further than its own."""
        dynamics, guidance, jointed = (
            model.dynamics,
            model.guidance_for(task),
            isinstance(task, RobotTask),
        )
        assert isinstance(dynamics, Ensemble)
        guidance = (
            with_lqr(guidance, dynamics, task.motors) if jointed else guidance
        ) or Guidance()
        objective = Objective(task.motors, size=None if jointed else len(task.wraps))
        attitude, discrete = attitude_to(dynamics, jointed, False, True), _discrete(task)
        # It keeps to one thread, so that the other cores are left to the controller.
        rollout = KernelRollout(dynamics, objective, guidance, attitude, discrete, threads=1)
        search = CrossEntropy(rollout, BACKUP, task.rate, STATES)
        turns = Turns(task)
        for _ in range(rounds):
            states = self._states(dynamics, task, visited, chances)
            # An endless joint's command cannot leap, so it starts from the joint's position.
            previous = np.tile(objective.goal.action, (STATES, 1))
            previous[:, turns.actions] = states[:, turns.joints]
            search.batch.start_from(states.astype(np.float32), previous)
            search.reset(np.ones(STATES, bool))
            search.decide()
            usable = np.isfinite(search.best.costs)
            costs = search.best.costs[usable].astype(float)
            if not isinstance(
                task, GymTask
            ):  # states that cannot avoid a limit would drown all the others
                costs = costs.clip(
                    0, min(DEAREST * np.quantile(costs, 0.7), dynamics.scale / (1 - DISCOUNT))
                )
            # A square has no dips below its floor for a plan to seek out, and is finest near it.
            floor = float(costs.min()) if isinstance(task, GymTask) else 0.0
            self._fit(features(states[usable], self._wraps), np.sqrt(costs - floor))
            guidance = replace(guidance, value=self._network.export(), floor=floor)
            rollout.install(dynamics, guidance, attitude)
        return replace(model, guidance=replace(guidance, lqr=None), purpose=describe_purpose(task))

    def _states(
        self, dynamics: Ensemble, task: ContinuousTask, visited: np.ndarray, chances: Doubles
    ) -> Doubles:
        """States from the data, and where random actions lead from them: plans ask about those."""
        rng, size, limits = (
            self._rng,
            visited.shape[1],
            task.motors.plan_limits,
        )
        states = visited[
            rng.choice(len(visited), STATES, p=(chances + 0.3 / len(chances)) / 1.3)
        ].astype(float)
        if isinstance(task, RobotTask) and not dynamics.depth:  # any mix of joints' states is one
            reach = np.where(self._wraps, np.pi, FURTHER * np.abs(visited).max(0))
            anywhere = allowed(task, rng.uniform(-reach, reach, (STATES // 2, size)))
            goal, inward = (
                at_goal(task).state,
                30 ** -rng.uniform(-2, 1, (len(anywhere), 1)).clip(0),
            )
            states[: len(anywhere)] = goal + inward * shortest(anywhere - goal, self._wraps)
        actions = rng.uniform(limits[0], limits[1], (STATES, dynamics.actions))
        if _discrete(task):
            actions = np.eye(dynamics.actions)[actions.argmax(1)]
        for step in range(WANDERING_STEPS):
            moving = slice(STATES // 2 + step * STATES // 2 // WANDERING_STEPS, None)
            states[moving] = dynamics.step(states[moving], actions[moving]).state
            states = states.clip(*dynamics.bounds)
        return np.asarray(states)

    def _fit(self, inputs: Doubles, costs: Doubles) -> None:
        x, y = (torch.tensor(part, dtype=torch.float32) for part in (inputs, costs[:, None]))
        network = self._network
        network.rescale(x, y)
        picks = torch.tensor(self._rng.integers(len(x), size=(UPDATES, BATCH)))
        for update, picked in enumerate(picks):
            errors = (network(x[picked]) - y[picked]) / network.output_scale
            loss = smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.3)
            self._step(loss, LEARNING_RATE * cosine(update / UPDATES))
