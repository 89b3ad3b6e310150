"""The learned parts as torch modules, for training and for the torch back end."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from lookahead_planner.guidance.parts import SPEED_SHARE, Guidance, Lqr
from lookahead_planner.networks import Network

ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}


def dense_layers(widths: list[int], activation: str = "silu") -> nn.Sequential:
    """Untrained layers of these widths, from the inputs to the outputs."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def to_module(network: Network) -> nn.Sequential:
    """A frozen torch copy of a network."""
    widths = [network.weights[0].shape[1], *(len(bias) for bias in network.biases)]
    module = dense_layers(widths, network.activation).requires_grad_(False)
    for layer, weight, bias in zip(list(module)[::2], network.weights, network.biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return module


class StateSpace(nn.Module):
    """Knows which of a state's numbers are angles that wrap.

    periodic: those of them that a network reads by sine and cosine, if not all.
    """

    wraps: Tensor
    periodic: Tensor
    angles: Tensor

    def __init__(self, wraps: Any, periodic: Any = None) -> None:
        super().__init__()
        self.register_buffer("wraps", torch.tensor(wraps, dtype=torch.bool))
        periodic = wraps if periodic is None else periodic
        self.register_buffer("periodic", torch.tensor(periodic, dtype=torch.bool))
        self.register_buffer("angles", self.periodic.nonzero()[:, 0])

    def features(self, states: Tensor, *extra: Tensor) -> Tensor:
        """What a network reads; see `Network`."""
        sines = torch.where(self.periodic, states.sin(), states)
        return torch.cat([sines, states.index_select(-1, self.angles).cos(), *extra], -1)

    def difference(self, states: Tensor, others: Tensor) -> Tensor:
        """`states - others`, with angles taken the short way round."""
        error = states - others
        return error - math.tau * (error.detach() / math.tau).round() * self.wraps


class DynamicsModule(nn.Module):
    """(states, actions) -> next states."""

    def __init__(self, space: StateSpace, network: nn.Module) -> None:
        super().__init__()
        self.space, self.network = space, network

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        change: Tensor = self.network(self.space.features(states, actions))
        return states + change


class GuidanceModule(nn.Module):
    """The value and the policy, blended with LQR if there is one; see `Guidance`."""

    state: Tensor
    radius: Tensor
    slope: Tensor
    curvature: Tensor
    action: Tensor
    gain: Tensor
    pace: Tensor
    speeds: Tensor

    def __init__(
        self,
        space: StateSpace,
        value: nn.Module | None,
        policy: nn.Module,
        lqr: Lqr | None,
        pace: Any = (),
        speeds: Any = (),
    ) -> None:
        """speeds: with a pace, each joint's lowest and highest velocity."""
        super().__init__()
        self.space, self.value_network, self.policy_network = space, value, policy
        self.blended = lqr is not None
        for name, array in ((vars(lqr) if lqr else {}) | {"pace": pace, "speeds": speeds}).items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    @classmethod
    def of(cls, space: StateSpace, guidance: Guidance, speeds: Any) -> "GuidanceModule":
        assert guidance.policy
        networks = to_module(guidance.value) if guidance.value else None, to_module(guidance.policy)
        paces = ((), ()) if guidance.pace is None else (guidance.pace, speeds)
        return cls(space, *networks, guidance.lqr, *paces)

    def value(self, states: Tensor) -> Tensor:
        """(batch, state) -> cost to go, (batch,)."""
        assert self.value_network
        error, share = self._near(states)
        exact: Tensor = ((error @ self.curvature + self.slope) * error).sum(-1, keepdim=True)
        learned = self.value_network(self.space.features(states)).square()
        return torch.lerp(learned, exact, share)[..., 0]

    def propose(self, states: Tensor, wanted: Tensor | None = None) -> Tensor:
        """(batch, state) -> actions, not yet clamped. wanted: the reference's state."""
        extra, joints = [], len(self.pace)
        if joints and wanted is not None:
            speeds = (
                wanted[joints:] - self.pace * self.space.difference(states, wanted)[..., :joints]
            )
            extra = [speeds.clamp(*SPEED_SHARE * self.speeds.T)]
        learned: Tensor = self.policy_network(self.space.features(states, *extra))
        if not self.blended:
            return learned
        error, share = self._near(states)
        return torch.lerp(learned, self.action - error @ self.gain.T, share)

    def _near(self, states: Tensor) -> tuple[Tensor, Tensor]:
        error = self.space.difference(states, self.state)
        distance = (error / self.radius).square().sum(-1, keepdim=True)
        return error, 1 / (1 + distance.square())
