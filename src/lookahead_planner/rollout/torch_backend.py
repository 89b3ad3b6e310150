"""The general rollout: any torch model and cost, on CPU or CUDA. The kernel's reference."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.model import Guide, Network
from lookahead_planner.models.modules import GuideModule, StateSpace, WorldModule, to_module
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.objective import Objective

Step = Callable[[Tensor, Tensor], Tensor]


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
    """A `Rollout` through eager torch. world: our own network, or (states, actions) -> states."""

    def __init__(
        self,
        world: Network | Step,
        objective: Objective,
        guide: Guide | None = None,
        parts: TorchParts | None = None,
    ) -> None:
        self.objective, self.guide = objective, guide
        self._parts = parts or TorchParts()
        self._like = _placement(world, self._parts.device)
        self._space = StateSpace(objective.states["wraps"] > 0).to(self._like["device"])
        if isinstance(world, Network):
            world = WorldModule(self._space, to_module(world).to(**self._like))
        self._world = world
        self._guide = None
        if guide:
            networks = [to_module(n) if n else None for n in (guide.value, guide.experience)]
            pace = np.zeros(0, np.float32) if guide.pace is None else guide.pace
            limits = objective.states[len(pace) : 2 * len(pace)]
            speeds = np.array([limits["low"], limits["high"]])
            module = GuideModule(self._space, networks[0], networks[1], guide.anchor, pace, speeds)
            self._guide = module.to(**self._like)
        self._x, self._u = (
            {name: self._tensor(table[name].copy()) for name in table.dtype.names or ()}
            for table in objective
        )
        self._walls = objective.states["stiffness"].any()
        self._rate_limited = (objective.actions["change"] < float("inf")).any()
        self._smoothed = objective.actions["change_weight"].any()

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        _, horizon, actions, count = batch.plans.shape

        def unpacked(plans: Tensor) -> Any:
            return (
                plans.view(horizon, len(rows), count, actions)
                .permute(1, 0, 3, 2)
                .float()
                .cpu()
                .numpy()
            )

        states = self._tensor(batch.states[rows]).repeat_interleave(count, 0)
        previous = self._tensor(batch.previous[rows]).repeat_interleave(count, 0)
        plans = self._tensor(batch.plans[rows]).permute(1, 0, 3, 2).reshape(horizon, -1, actions)
        with torch.no_grad():
            handover = self._tensor(batch.handover).repeat(len(rows)) if propose else None
            self._limit(states, previous, plans, handover)
        batch.plans[rows] = unpacked(plans)
        with (
            torch.inference_mode(not gradients),
            torch.set_grad_enabled(gradients),
            self._evaluating(),
        ):
            plans = plans.clone().requires_grad_() if gradients else plans
            costs, _ = self.unroll(states, previous, plans)
            if gradients:
                if not costs.requires_grad:
                    raise LookaheadError("the cost has no gradient; use optimizer 'mppi' or 'cem'")
                batch.gradients[rows] = unpacked(torch.autograd.grad(costs.sum(), plans)[0])
        costs = costs.detach().nan_to_num(torch.inf, torch.inf, torch.inf)
        batch.costs[rows] = costs.view(len(rows), count).float().cpu().numpy()

    def workers(self, batch: Batch, rows: int) -> int:
        """One: torch has threads of its own."""
        return 1

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """See `Rollout.predict`."""
        with torch.no_grad(), self._evaluating():
            plan = self._tensor(actions)[:, None]
            cost, path = self.unroll(
                self._tensor(state)[None], self._tensor(previous)[None], plan, True
            )
            return torch.cat(path).float().cpu().numpy(), float(cost)

    def unroll(
        self, states: Tensor, last: Tensor, plans: Tensor, keep_path: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        """Costs, (batch,), and the states on the way. plans: (horizon, batch, actions)."""
        costs, path = states.new_zeros(len(states)), [states]
        for actions in plans:
            given = states.clone() if keep_path else states  # a model may work in place
            states = _checked("model", self._world(given, actions), states.shape)
            costs = costs + self.step_cost(states, actions)
            path.append(states)
        if self._smoothed:
            changes = torch.diff(plans, dim=0, prepend=last[None])
            costs = costs + changes.square().sum(0) @ self._u["change_weight"]
        if self._guide:
            costs = costs + self._guide.value(states)
        if self._parts.terminal_cost:
            final = self._parts.terminal_cost(states)
            costs = costs + _checked("terminal cost", final, costs.shape)
        # A user's cost may hide a NaN state, for example behind a comparison.
        return costs.masked_fill(~states.isfinite().all(-1), torch.inf), path

    def step_cost(self, states: Tensor, actions: Tensor) -> Tensor:
        """The cost of actions and of the states that they led to, (batch,)."""
        x, u = self._x, self._u
        if self._parts.cost:
            cost = _checked("cost", self._parts.cost(states, actions), states.shape[:1])
        else:
            cost = self._space.difference(states, x["goal"]).square() @ x["weight"]
            cost = cost + (actions - u["goal"]).square() @ u["weight"]
        if self._walls:
            cost = cost + (states - states.clamp(x["low"], x["high"])).square() @ x["stiffness"]
        return cost

    def _limit(self, states: Tensor, last: Tensor, plans: Tensor, handover: Tensor | None) -> None:
        """Fill in the experience network's actions and apply the limits, in place."""
        u, guide = self._u, self._guide
        if not self._rate_limited and (guide is None or handover is None):
            plans.clamp_(u["low"], u["high"])
            return
        for t, actions in enumerate(plans):
            if guide and handover is not None:
                states = self._world(states, last) if t else states
                actions.copy_(torch.where(handover[:, None] <= t, guide.propose(states), actions))
            actions.clamp_(last - u["change"], last + u["change"])
            last = actions.clamp_(u["low"], u["high"])

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Plans must not meet dropout or move batch statistics; the user may still be training."""
        world = self._world
        training = (
            [m for m in world.modules() if m.training] if isinstance(world, nn.Module) else []
        )
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def _tensor(self, array: Floats) -> Tensor:
        return torch.as_tensor(array, **self._like)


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
