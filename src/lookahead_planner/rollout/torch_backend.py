"""The general rollout: any torch model and cost, on CPU or CUDA. The kernel's reference."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.costs.term import PAST
from lookahead_planner.dynamics import Dynamics, NetworkDynamics
from lookahead_planner.errors import LookaheadError
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.modules import DynamicsModule, GuidanceModule, StateSpace, to_module
from lookahead_planner.rollout.programs import Shape, prediction
from lookahead_planner.tracing.graph import NUMPY, Trace

Step = Callable[[Tensor, Tensor], Tensor]

OPERATIONS: dict[str, Any] = {name: getattr(torch, name, None) for name in NUMPY} | {
    "greater": lambda a, b: (a > b).to(a.dtype),
    "where": lambda condition, a, b: torch.where(condition != 0, a, b),
    "rint": torch.round,
    "power": torch.pow,
}


@dataclass(frozen=True)
class TorchParts:
    """What a user may bring. Each function takes batches: (batch, state), (batch, actions).

    cost: (next states, actions) -> (batch,), in place of the task's distance to the goal and
        size of the command. The task's limits and its cost on a command's change still count.
    terminal_cost: last states -> (batch,).
    device: where tensors are made; by default, where the model's parameters are.
    """

    cost: Step | None = None
    terminal_cost: Callable[[Tensor], Tensor] | None = None
    device: str | torch.device | None = None


class TorchRollout:
    """A `Rollout` through eager torch. dynamics: ours, or (states, actions) -> next states."""

    def __init__(
        self,
        dynamics: Dynamics | Step,
        objective: Objective,
        guidance: Guidance | None = None,
        parts: TorchParts | None = None,
    ) -> None:
        self.objective, self.guidance, self.size = objective, guidance, objective.size
        self._parts = parts or TorchParts()
        self._like = _placement(dynamics, self._parts.device)
        periodic = dynamics.wraps if isinstance(dynamics, Dynamics) else None
        space = StateSpace(objective.wraps, periodic).to(self._like["device"])
        if isinstance(dynamics, Dynamics):
            dynamics = self._in_torch(dynamics, space)
        self._dynamics = dynamics
        self._guidance = guidance and GuidanceModule.of(space, guidance, objective.speeds).to(
            **self._like
        )
        self._low, self._high, self._change = (
            self._tensor(objective.bounds[name].copy()) for name in ("low", "high", "change")
        )

    def _in_torch(self, dynamics: Dynamics, space: StateSpace) -> Step:
        network = to_module(dynamics.network).to(**self._like)
        if isinstance(dynamics, NetworkDynamics):
            return DynamicsModule(space, network)
        return partial(self._traced, dynamics, space, network)

    def _traced(
        self, dynamics: Dynamics, space: StateSpace, network: Any, states: Tensor, actions: Tensor
    ) -> Tensor:
        """The next states, by the same record of arithmetic that the kernel's code is made from."""
        shape, outputs = Shape.of(dynamics), network(space.features(states, actions))
        numbers = self._tensor(np.append(Attitude(), dynamics.numbers))
        frame = dict(enumerate(actions.unbind(-1)))
        frame |= dict(enumerate(states.unbind(-1), shape.actions - shape.stride))
        given: dict[str, Any] = {"frame": frame, "outputs": outputs.unbind(-1), "numbers": numbers}
        given["disturbance"] = torch.zeros(shape.actions, **self._like)
        trace = prediction(shape).only(range(shape.size)).plain()
        after = trace.run(lambda place: given[place[0]][place[1]], OPERATIONS, self._tensor)
        return torch.stack(torch.broadcast_tensors(*after), -1)

    def prepare(self, batch: Batch, gradients: bool) -> None:
        """Torch compiles nothing."""

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        _, horizon, actions, count = batch.plans.shape

        def unpacked(steps: Tensor) -> Any:
            """(horizon, batch, numbers) as a `Batch` has it."""
            return (
                steps.reshape(horizon, len(rows), count, -1)
                .permute(1, 0, 3, 2)
                .float()
                .cpu()
                .numpy()
            )

        history, disturbances = (
            self._tensor(part[rows]).repeat_interleave(count, 0)
            for part in (batch.history, batch.disturbances)
        )
        plans = self._tensor(batch.plans[rows]).permute(1, 0, 3, 2).reshape(horizon, -1, actions)
        pushed = disturbances if batch.disturbances.any() else None
        with torch.no_grad():
            handover = self._tensor(batch.handover).repeat(len(rows)) if propose else None
            self._limit(batch, history[:, -1], plans, disturbances, handover)
        batch.plans[rows] = unpacked(plans)
        with (
            torch.inference_mode(not gradients),
            torch.set_grad_enabled(gradients),
            self._evaluating(),
        ):
            plans = plans.clone().requires_grad_() if gradients else plans
            terms = self._terms(batch)
            keep = bool(len(batch.paths) or terms.results)
            costs, path = self._unroll(history[:, -1, actions:].clone(), plans, pushed, keep)
            if terms.results:
                costs = costs + self._cost_of(terms, batch, history, plans, path, disturbances)
            if gradients:
                if not costs.requires_grad:
                    raise LookaheadError("the cost has no gradient; use optimizer 'mppi' or 'cem'")
                batch.gradients[rows] = unpacked(torch.autograd.grad(costs.sum(), plans)[0])
            if len(batch.paths):
                batch.paths[rows] = unpacked(torch.stack(path).detach())
        costs = costs.detach().nan_to_num(torch.inf, torch.inf, torch.inf)
        batch.costs[rows] = costs.view(len(rows), count).float().cpu().numpy()

    def workers(self, batch: Batch, rows: int) -> int:
        """One: torch has threads of its own."""
        return 1

    def step(self, states: Doubles, actions: Doubles) -> Doubles:
        """See `Rollout.step`."""
        with torch.no_grad(), self._evaluating():
            given = self._tensor(states).clone()
            after = _checked("model", self._dynamics(given, self._tensor(actions)), given.shape)
            return np.asarray(after.double().cpu().numpy())

    def _unroll(
        self, states: Tensor, plans: Tensor, disturbances: Tensor | None, keep: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """The costs that are not terms, and the states. plans: (horizon, batch, actions)."""
        costs, path = states.new_zeros(len(states)), []
        for actions in plans:
            given = states.clone() if keep else states  # a model may work in place
            acting = actions if disturbances is None else actions + disturbances
            states = _checked("model", self._dynamics(given, acting), states.shape)
            if self._parts.cost:
                costs = costs + _checked("cost", self._parts.cost(states, actions), costs.shape)
            path.append(states)
        if self._guidance and self._guidance.value_network:
            costs = costs + self._guidance.value(states)
        if self._parts.terminal_cost:
            final = self._parts.terminal_cost(states)
            costs = costs + _checked("terminal cost", final, costs.shape)
        # A user's cost may hide a NaN state, for example behind a comparison.
        return costs.masked_fill(~states.isfinite().all(-1), torch.inf), path

    def _terms(self, batch: Batch) -> Trace:
        """The residuals that have a weight."""
        return _only(self.objective.residuals, tuple(_weighted(batch).tolist()))

    def _cost_of(
        self,
        terms: Trace,
        batch: Batch,
        history: Tensor,
        plans: Tensor,
        path: list[Tensor],
        disturbances: Tensor,
    ) -> Tensor:
        """(batch,). All steps are done at once."""
        actions, reference = plans.shape[2], self._tensor(batch.reference)[:, None]
        frames = torch.cat([history.transpose(0, 1), torch.cat([plans, torch.stack(path)], 2)])

        @cache
        def columns(field: str, back: int) -> tuple[Tensor, ...]:
            if field == "disturbance":
                return disturbances.unbind(-1)
            source = reference if "wanted" in field else frames[PAST - back : len(frames) - back]
            return source.unbind(-1)[actions * field.endswith("state") :]

        residuals = terms.run(lambda key: columns(*key[:2])[key[2]], OPERATIONS, self._tensor)
        squares = torch.stack([r.expand(plans.shape[:2]) for r in residuals], 1).square()
        return torch.einsum("tr,trb->b", self._tensor(batch.weights[:, _weighted(batch)]), squares)

    def _limit(
        self,
        batch: Batch,
        start: Tensor,
        plans: Tensor,
        disturbances: Tensor,
        handover: Tensor | None,
    ) -> None:
        """Fill in the policy's actions and apply the bounds, in place."""
        guidance = self._guidance if handover is not None else None
        if not (guidance or np.isfinite(self.objective.bounds["change"]).any()):
            plans.clamp_(self._low, self._high)
            return
        count = plans.shape[2]
        last, states = start[:, :count], start[:, count:]
        for t, actions in enumerate(plans):
            if guidance and handover is not None:
                states = self._dynamics(states, last + disturbances) if t else states
                wanted = self._tensor(batch.reference[t, count : count + self.size])
                proposed = guidance.propose(states, wanted)
                actions.copy_(torch.where(handover[:, None] <= t, proposed - disturbances, actions))
            actions.clamp_(last - self._change, last + self._change)
            last = actions.clamp_(self._low, self._high)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Plans must not meet dropout or move batch statistics; the user may still be training."""
        model = self._dynamics
        training = (
            [m for m in model.modules() if m.training] if isinstance(model, nn.Module) else []
        )
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def _tensor(self, array: Floats | Doubles | float) -> Tensor:
        return torch.as_tensor(array, **self._like)


_only = lru_cache(maxsize=16)(Trace.only)


def _weighted(batch: Batch) -> Indices:
    return np.flatnonzero(batch.weights[:, :-1].any(0))


def _placement(world: object, device: str | torch.device | None) -> dict[str, Any]:
    """The device and float type to compute in: a module's own, unless a device is named."""
    tensors = chain(world.parameters(), world.buffers()) if isinstance(world, nn.Module) else ()
    sample = next((t for t in tensors if t.is_floating_point()), torch.zeros(0))
    try:
        found = torch.zeros(0, device=device or sample.device).device
    except (RuntimeError, AssertionError) as error:
        raise LookaheadError(
            f"cannot use device '{device}': {str(error).splitlines()[0]}"
        ) from None
    return {"device": found, "dtype": sample.dtype}


def _checked(name: str, result: object, shape: torch.Size) -> Tensor:
    """A user function's result, with a column of costs taken as a vector."""
    if isinstance(result, Tensor) and result.shape in (shape, (*shape, 1)):
        return result.reshape(shape)
    found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
    raise LookaheadError(f"the {name} must return a tensor of shape {tuple(shape)}, not {found}")
