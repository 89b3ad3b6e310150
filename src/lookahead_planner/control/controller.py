"""The controller: what is kept from one decision to the next, for joints or any state vector."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.control.aim import Aim
from lookahead_planner.control.commands import Commands
from lookahead_planner.control.coverage import within_coverage
from lookahead_planner.control.delay import DelayBuffer, steps_under_way
from lookahead_planner.control.disturbance import DisturbanceObserver
from lookahead_planner.control.effort_clamp import EffortClamp
from lookahead_planner.control.estimation.state_filter import StateFilter
from lookahead_planner.control.interface import NO_PLAN, Control, Plan, checked_states
from lookahead_planner.control.past import Past
from lookahead_planner.control.prediction import Unroller, predict
from lookahead_planner.control.reference import Reference, Trajectory
from lookahead_planner.control.search import Parts, Search, attitude_to, choose_search
from lookahead_planner.control.setting_off import SettingOff
from lookahead_planner.control.winding import Winding
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.costs.stiffness import stiffened
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.turns import Turns, model_wraps
from lookahead_planner.errors import LookaheadError, PlanningError, require
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.model import Model
from lookahead_planner.optimizers import OPTIMIZERS, Optimizer
from lookahead_planner.optimizers.random_actions import RandomActions
from lookahead_planner.rollout.interface import Rollout
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.programs import Shape
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask


class Controller(Control):
    """model: None, if the parts have a user's torch model."""

    passes = 0
    _past: Past | None
    _observer: DisturbanceObserver | None
    _filter: StateFilter | None
    _held: Doubles | None = None  # as in `resume`
    _fresh: Mask | None  # the rows that start an episode at the next decision

    def __init__(self, task: RobotTask, model: Model | None, parts: Parts) -> None:
        if model and not parts.grows(model):
            task = within_coverage(task, model)
        self._clamp: EffortClamp | None = None
        if model and model.mechanism and not task.swings:
            if parts.tracks or any(j.velocity or j.acceleration for j in task.joints.values()):
                self._clamp = EffortClamp(task, model.mechanism)
            if parts.tracks:
                task, self._setting_off = stiffened(task, model.mechanism), SettingOff(task)
        self._task, self._model, self._parts = task, model, parts
        aimless = "cost" in parts.torch
        self._objective = Objective(
            task, parts.terms, parts.size, aimless, parts.tree, parts.collides, parts.tracks
        )
        self._turns = Turns(task)
        self._aim = Aim(task, self._objective, model, parts)
        given = task.planner.delay
        self.delay = given if given is not None else model.delay if model else 0.0
        self._rigid, self._lag = bool(model and model.mechanism), model.lag if model else 0.0
        # Seconds from a decision to the state that its plans start from.
        self._ahead = self.delay + self._lag
        # A new goal must compile nothing, so the search that it would need is tried out now.
        if self._aim.guidance and parts.size is None:
            self._optimizer_for(None, 1)
        self._begin(1)
        if model and model.mechanism:  # so that no decision has to compile it
            model.mechanism.holding(np.zeros(len(task.joints)))

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        given = self._checked(state)
        states = given if given.ndim > 1 else given[None]
        if len(states) != len(self._commands.last):
            self._begin(len(states))
        optimizer, commands = self._optimizer, self._commands
        batch, until = optimizer.batch, started + len(states) * deadline

        seen = self._unwind(self._winding, states) if self._winding else states
        if self._fresh is not None:
            self._restart(self._fresh, seen)
        if self._filter:
            commands.enter(batch.history, self._wraps, seen)
            measured, states = self._filter.update(seen, batch.history, batch.disturbances)
        else:
            measured, states = states, self._enter(states, seen)
        if self._objective.recalls:
            self._unroll_step.smooth_past()
        if self._fresh is not None:
            batch.history[self._fresh] = batch.history[self._fresh, -1:]
            self._fresh = None
        self._lay_out(measured, states, until)

        finished, self.passes = optimizer.decide(until), optimizer.passes
        if not commands.leave(optimizer.best):
            raise PlanningError(NO_PLAN)
        if self._clamp:
            self._clamp(batch, states, commands.last)
        if self._buffer:
            self._buffer.add(commands.last)
        self._decided = optimizer, self._unroll_plan, states, given.ndim
        sent = self._winding.leave(commands.last) if self._winding else commands.last
        actions = sent if given.ndim > 1 else sent[0]
        return actions.copy(), finished and perf_counter() <= until

    def plan(self) -> Plan | None:
        if self._model and self._model.blank:
            return None
        (optimizer, unroll, states, axes), limits = self._decided, self._commands.limits
        moved, costs = unroll(optimizer.best.plans)
        path = states[:, None] + moved[..., : states.shape[1]]
        actions = optimizer.best.plans.astype(float).clip(limits[:, 0], limits[:, 1])
        actions[:, 0] = self._commands.last
        if self._winding:
            actions = self._winding.leave(actions)
        if axes > 1:
            return Plan(actions, path, costs.astype(float))
        return Plan(actions[0], path[0], float(costs[0]))

    def predict(self, state: ArrayLike, actions: ArrayLike) -> Any:
        return predict(self._optimizer.rollout, self._turns, state, actions)

    def uncertainty(self) -> float | None:
        """That of the last decision's first step; of many rows, the largest."""
        if not self._model or self._model.blank or self._fresh is not None:
            return None
        actions = self._commands.last
        if self._parts.discrete:
            actions = np.eye(actions.shape[1])[actions.argmax(1)]
        outlook = self._model.dynamics.step(self._optimizer.batch.states, actions).outlook
        return float(np.max(outlook.uncertainty)) if outlook else None

    def reset(self, rows: ArrayLike | None) -> None:
        count = len(self._commands.last)
        fresh = np.zeros(count, bool) if self._fresh is None else self._fresh
        try:
            fresh[slice(None) if rows is None else np.asarray(rows) if np.size(rows) else []] = True
        except (IndexError, ValueError) as error:
            raise LookaheadError(f"cannot reset these rows of {count}: {error}") from None
        self._fresh = fresh
        self._optimizer.batch.disturbances[fresh] = 0

    def resume(self, efforts: Doubles) -> None:
        self._held = efforts.clip(*self._task.command_limits)

    def overrule(self, action: Doubles) -> None:
        last = self._commands.last
        if action.shape not in (last.shape, last.shape[len(last) == 1 :]):
            raise LookaheadError(f"the action has shape {action.shape}, unlike the last decision's")
        if not (np.abs(action) <= MAX_NUMBER).all():
            raise LookaheadError(f"the action is not finite: {action!r:.60}")
        last[:] = self._winding.overrule(action, last) if self._winding else action
        if self._buffer:
            self._buffer.overrule(self._commands.last)

    def set_goal(self, goal: ArrayLike) -> None:
        self._aim_for(self._reference().checked_goal(goal), None)

    def follow(self, times: ArrayLike, positions: ArrayLike) -> None:
        self._aim_for(self._reference().checked(times, positions), None)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        self._aim_for(None, self._aim.weights.changed(weights))

    def install(self, model: Model) -> None:
        """Plan with this model, of the same robot, from the next decision on.

        Rigid bodies may differ from the last ones in their parameters alone.
        """
        before, self._model = self._model, model
        assert before
        self._aim.install(model)
        if self._clamp and model.mechanism:
            self._clamp.mechanism = model.mechanism
        if self._filter and isinstance(rollout := self._optimizer.rollout, KernelRollout):
            rollout.renumber(model.dynamics)
            self._filter.install(model, self._optimizer.batch.disturbances)
            return
        alike = (Shape.of(model.dynamics), model.blank) == (Shape.of(before.dynamics), before.blank)
        self._change_search(self._aim.guidance, alike)
        if not alike:
            self._watch()
        elif self._observer:
            self._observer.install(model.dynamics)

    @property
    def task(self) -> RobotTask:
        return self._aim.task

    @property
    def weights(self) -> dict[str, float]:
        return self._aim.weights.named

    @property
    def reference(self) -> Doubles:
        return self._aim.reference.present

    @property
    def route(self) -> Doubles:
        return self._aim.reference.remaining

    @property
    def disturbance(self) -> Doubles:
        estimates = self._optimizer.batch.disturbances.astype(float)
        return estimates[0] if len(estimates) == 1 else estimates

    @property
    def mechanism(self) -> Mechanism | None:
        if not (self._model and (mechanism := self._model.mechanism)):
            return None
        parameters, added = mechanism.parameters, np.zeros(len(self._task.joints))
        added[list(mechanism.driven)] = self._optimizer.batch.disturbances[0]
        offset = parameters.offset + parameters.gain * added
        return mechanism.with_parameters(parameters._replace(offset=offset))

    def _checked(self, state: ArrayLike) -> Doubles:
        return checked_states(state, self._objective.size, self._rigid)

    def _enter(self, states: Doubles, seen: Doubles) -> Doubles:
        """Take in readings as they are, and return the states that plans start from.

        seen: the same on the model's turn.
        """
        commands, batch = self._commands, self._optimizer.batch
        acting = self._buffer.acting()[:, 0].copy() if self._buffer else commands.last
        whole = self._past.add(seen, acting) if self._past else seen
        commands.enter(batch.history, self._wraps, whole)
        if self._observer:
            self._observer.observe(batch.history, acting, batch.disturbances)
        if self._buffer:
            return states + self._look_ahead(self._buffer)[:, : states.shape[1]]
        return states

    def _lay_out(self, measured: Doubles, states: Doubles, until: float) -> None:
        """Write what a decision's terms read. states: those that its plans start from."""
        self._aim.write(self._optimizer.batch, measured, self._ahead, self._search.tail)
        if self._parts.tracks:
            self._setting_off(self._optimizer, self._aim.reference)

    def _begin(self, rows: int) -> None:
        """Start afresh with this many rows, or change nothing if that size is refused."""
        self._use(*self._optimizer_for(self._aim.guidance, rows))
        rate, actions = self._task.rate, self._objective.actions
        self._commands, self._buffer = Commands(self._task, rows), None
        if self.delay or self._rigid:
            self._buffer = DelayBuffer(self.delay * rate, rows, actions, self._lag * rate)
        self._winding = Winding(self._turns, rows, actions) if self._turns else None
        self._fresh = np.ones(rows, bool)
        self._watch()

    def _watch(self) -> None:
        """Set up what follows the robot's motion for the present kind of dynamics."""
        model, rows = self._model, len(self._commands.last)
        own = model_wraps(self._task) if self._objective.jointed else self._objective.wraps
        self._wraps = model.dynamics.all_wraps if model else own
        self._past = self._observer = self._filter = None
        if model and model.dynamics.depth:
            self._past = Past(model.dynamics, rows, self._parts.discrete)
        # A model that starts from nothing takes in a load as it takes in all else.
        wanted = self._objective.jointed and self._task.planner.disturbance
        if model and self._buffer and self._rigid:
            rollout = KernelRollout(model.dynamics, self._objective)
            self._filter = StateFilter(self._task, model, rollout, self._buffer)
        elif model and wanted and not self._parts.grows(model):
            rollout = KernelRollout(model.dynamics, self._objective)
            self._observer = DisturbanceObserver(self._task, rollout, model.far, rows)
        else:
            self._optimizer.batch.disturbances[:] = 0

    def _unwind(self, winding: Winding, states: Doubles) -> Doubles:
        """The states on the model's turn. All that is kept follows a joint to another turn."""
        seen, angles = winding.enter(states, self._fresh)
        if angles.any():
            change = self._turns.spread(angles, len(self._wraps))
            actions, whole = np.split(change, [self._objective.actions], 1)
            self._optimizer.shift(change)
            self._commands.shift(actions)
            if self._buffer:
                self._buffer.shift(actions)
            if self._past:
                self._past.shift(whole)
            if self._observer:
                self._observer.shift(whole)
        return seen

    def _restart(self, rows: Mask, states: Doubles) -> None:
        idle, held, self._held = self._idle(states[rows]), self._held, None
        self._commands.restart(rows, idle if held is None else held)
        self._optimizer.batch.previous[rows] = self._commands.last[rows]
        self._optimizer.reset(rows)
        if self._buffer:
            self._buffer.restart(rows, self._commands.last[rows])
        if self._past:
            self._past.restart(rows)
        if self._observer:
            self._observer.restart(rows)
        if self._filter:
            self._filter.restart(rows, 0.0 if held is None else idle - held)

    def _idle(self, states: Doubles) -> Doubles:
        """What robots are taken to be under when an episode starts. An arm has been held up."""
        task, mechanism = self._task, self._model and self._model.mechanism
        if not mechanism or task.swings:
            return task.idle_command(states)
        return mechanism.holding(states[:, : len(task.joints)]).clip(*task.command_limits)

    def _look_ahead(self, buffer: DelayBuffer) -> Doubles:
        """Move the batch's states on to when the next command takes effect, and return how far."""
        path = self._unroll_delay(buffer.acting()[:, 1:], sent=True)[0]
        moved = path[:, -2] + buffer.fraction * (path[:, -1] - path[:, -2])
        self._optimizer.batch.states[:] += moved
        return np.asarray(moved)

    def _reference(self) -> Reference:
        if "cost" in self._parts.torch:
            raise LookaheadError("this planner uses your own cost, which has its own goal")
        if not self._objective.jointed:
            raise LookaheadError("an environment has its own reward, and takes no goal")
        return self._aim.reference

    def _aim_for(self, trajectory: Trajectory | None, weights: Doubles | None) -> None:
        aim = self._aim
        guidance = aim.guidance_for(trajectory, weights)
        if guidance is not aim.guidance:
            self._change_search(guidance, self._parts.learning)
        aim.change(trajectory, weights, guidance)
        if trajectory and self._turns:
            self._turns.aim(trajectory[1][-1])

    def _change_search(self, trained: Guidance | None, in_place: bool) -> None:
        """Go on with the same episodes under this guidance, or change nothing if it is refused.

        in_place: keep the optimiser if it still suits, though the last plan's cost is then lost.
        """
        before, model = self._optimizer, self._model
        search = choose_search(self._task, model, trained, self._parts)
        in_place = in_place and search.like(self._search)
        if model and in_place and isinstance(before.rollout, KernelRollout):
            before.rollout.install(model.dynamics, search.guidance, self._attitude())
        else:
            self._use(*self._optimizer_for(trained, len(self._commands.last)))
            self._optimizer.continue_from(before)

    def _use(self, optimizer: Optimizer, search: Search) -> None:
        self._optimizer, self._search, self.settings = optimizer, search, optimizer.settings
        self._unroll_plan = Unroller(optimizer.rollout, optimizer.batch, optimizer.horizon)
        if self._objective.recalls:
            self._unroll_step = Unroller(optimizer.rollout, optimizer.batch, 1)
        if self.delay and not self._rigid:
            steps = steps_under_way(self.delay * self._task.rate)
            self._unroll_delay = Unroller(optimizer.rollout, optimizer.batch, steps)
        self._aim.forget_layout()

    def _optimizer_for(self, trained: Guidance | None, rows: int) -> tuple[Optimizer, Search]:
        model, parts = self._model, self._parts
        settings, guidance, _ = search = choose_search(self._task, model, trained, parts)
        rollout: Rollout
        if model and not parts.torch:
            attitude, threads = self._attitude(), settings.threads
            rollout = KernelRollout(
                model.dynamics, self._objective, guidance, attitude, parts.discrete, threads
            )
        else:
            require("torch", "train")
            from lookahead_planner.rollout.torch_backend import TorchParts, TorchRollout

            given = dict(parts.torch)
            dynamics = model.dynamics if model else given.pop("model")
            rollout = TorchRollout(dynamics, self._objective, guidance, TorchParts(**given))
        optimizer = OPTIMIZERS[str(settings.optimizer)](rollout, settings, self._task.rate, rows)
        if model and model.blank:
            optimizer = RandomActions(rollout, optimizer.settings, self._task.rate, rows)
        return optimizer, search

    def _attitude(self) -> Attitude:
        assert self._model
        return attitude_to(self._model.dynamics, self._parts.learning)
