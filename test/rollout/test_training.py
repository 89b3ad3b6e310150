"""Training without torch, against torch; and imagined rollouts, against the same sum in numpy."""

import numpy as np
import pytest
import torch
from builders import random_network
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.dynamics.ensemble import MEMBERS, OUTCOMES, Ensemble
from lookahead_planner.errors import DivergedError
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.networks import Network
from lookahead_planner.rollout.imagination import Imagination
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.training import BETAS, Scaling, Trainee
from lookahead_planner.tasks.file import load_task

WIDTHS = st.lists(st.integers(1, 20), min_size=3, max_size=5)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), widths=WIDTHS, batch=st.integers(1, 40), skip=st.booleans())
def test_steps_are_those_of_torchs_adamw(seed, widths, batch, skip):
    rng = np.random.default_rng(seed)
    ours = Trainee(widths, rng, skip, decay=0.5)
    first = ours.export()
    weights, biases = (
        [torch.tensor(a, requires_grad=True) for a in part]
        for part in (first.weights, first.biases)
    )
    adam = torch.optim.AdamW(weights + biases, 0.01, BETAS, eps=1e-12, weight_decay=0.5)
    for _ in range(4):
        x, pull = (rng.standard_normal((n, batch), np.float32) for n in (widths[0], widths[-1]))
        units = torch.tensor(x.T)
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            units = torch.nn.functional.silu(units @ weight.T + bias)
        out = torch.cat([torch.tensor(x.T)] * skip + [units], 1) @ weights[-1].T + biases[-1]
        np.testing.assert_allclose(ours.forward(x).T, out.detach(), atol=2e-3)
        adam.zero_grad()
        out.backward(torch.tensor(pull.T))
        adam.step()
        ours.descend(pull, 0.01)


@given(seed=st.integers(0, 10**6), widths=WIDTHS, skip=st.booleans())
def test_a_network_is_the_same_function_under_any_scalings(seed, widths, skip):
    rng = np.random.default_rng(seed)
    first, second = (Trainee(widths, rng, skip) for _ in range(2))
    for network in (first, second):
        network.inputs, network.outputs = (
            Scaling.of(rng.normal(size=n), rng.uniform(0.2, 5, n)) for n in (widths[0], widths[-1])
        )
    assert second.adopt(first.export())
    x = rng.normal(size=(widths[0], 7))
    out = second.forward(second.inputs.remove(x)) * second.outputs.unit + second.outputs.centre
    np.testing.assert_allclose(out.T, first.export()(x.T), atol=2e-3)
    assert not Trainee([*widths[:-1], 21], rng, skip).adopt(first.export())


def test_weights_that_are_not_finite_are_never_exported():
    network = Trainee([1, 2, 1], np.random.default_rng(0))
    network.descend(network.forward(np.float32([[np.nan]])), 0.1)
    with pytest.raises(DivergedError):
        network.export()


@pytest.mark.parametrize("count", [1, 37])
def test_an_imagined_rollout_follows_the_policy_and_has_the_gradient_of_its_cost(count):
    task, rng, horizon = load_task("Pendulum-v1"), np.random.default_rng(count), 4
    trunk = random_network(rng, [4, 11, 13])
    head = random_network(rng, [17, 3 + OUTCOMES + MEMBERS], scale=0.3)
    network = Network(trunk.weights + head.weights, trunk.biases + head.biases, skip=True)
    bounds = np.float32([[-50] * 3, [50] * 3])
    model = Ensemble(network, task.wraps, bounds=bounds, discount=0.9, curiosity=0, caution=0.3)
    guidance = Guidance(*(random_network(rng, [3, 9, 1]) for _ in range(2)), floor=-1.0)
    rollout = KernelRollout(model, Objective(task.motors, size=3), guidance, Attitude(0.9, 0.3))
    imagination = Imagination(rollout, horizon, count)
    out = imagination.rollouts
    out.starts[:], out.noise[:] = (rng.normal(0, 0.3, a.shape) for a in (out.starts, out.noise))
    imagination.unroll(guidance)

    def costs(noise):
        state, total, alive = out.starts[1:].T.astype(float), 0, 1
        for t in range(horizon):
            state, outlook = model.step(state, (guidance.policy(state) + noise[:, t].T).clip(-2, 2))
            total += alive * (outlook.cost + 0.3 * outlook.uncertainty)
            alive *= 0.9 * (1 - outlook.ends)
        return total + alive * (guidance.value(state)[:, 0] ** 2 - 1)

    np.testing.assert_allclose(out.costs, costs(out.noise), rtol=2e-3, atol=2e-3)
    nudge = rng.normal(0, 1e-6, out.noise.shape)
    slopes = (costs(out.noise + nudge) - costs(out.noise - nudge)) / 2
    np.testing.assert_allclose((out.gradients * nudge).sum((0, 1)), slopes, 0.02, 1e-8)
