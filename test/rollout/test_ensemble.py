"""The kernel on an ensemble, against the same sum in numpy."""

import numpy as np
from builders import random_batch, random_network, random_task
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.costs.score import Score
from lookahead_planner.dynamics.ensemble import MEMBERS, OUTCOMES, Ensemble
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.networks import Network, features
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.numba_backend import KernelRollout

ATTITUDE = Attitude(0.9, -0.7)


def expected(model, guidance, task, discrete, state, plan):
    size, total, alive, score = len(state), 0, 1, Score(task)
    for action in plan:
        out = model.outputs(state, np.eye(len(action))[action.argmax()] if discrete else action)
        state, (cost, odds, final) = (state + out[:size]).clip(*model.bounds), out[size:-MEMBERS]
        ends, variance = 1 / (1 + np.exp(-odds)), out[-MEMBERS:] @ out[-MEMBERS:]
        cost = score(state, action) + (1 - ends) * cost + ends * final
        total += alive * (cost + ATTITUDE.caution * variance / (1 + variance))
        alive *= ATTITUDE.discount * (1 - ends)
    return total + alive * (guidance.floor + guidance.value(features(state, task.wraps))[0] ** 2)


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    joints=st.integers(1, 4),
    plans=st.integers(1, 40),
    discrete=st.booleans(),
)
def test_the_kernel_adds_up_and_differentiates_an_outlook(seed, joints, plans, discrete):
    rng = np.random.default_rng(seed)
    task, free = (
        random_task(rng, joints),
        dict.fromkeys(("position", "velocity", "acceleration", "jerk")),
    )
    task = task.model_copy(
        update={"joints": {n: j.model_copy(update=free) for n, j in task.joints.items()}}
    )
    task = task.with_weights({f"{name}.command_rate": 0.0 for name in task.joints})
    size, actions = len(task.wraps), len(task.commanded)
    inputs = size + task.wraps.sum()
    trunk = random_network(rng, [inputs + actions, 11, 13])
    head = random_network(rng, [inputs + actions + 13, size + OUTCOMES + MEMBERS], scale=0.3)
    network = Network(trunk.weights + head.weights, trunk.biases + head.biases, skip=True)
    bounds = np.float32([[-2] * size, [2] * size])
    model = Ensemble(network, task.wraps, bounds=bounds, discount=0.9, curiosity=0.7, caution=0.2)
    guidance = Guidance(random_network(rng, [inputs, 9, 1]), floor=-3.0)
    rollout = KernelRollout(model, Objective(task), guidance, ATTITUDE, discrete)
    batch, drawn = Batch.of(rollout, 2, 6, plans), random_batch(rng, rollout, 2, 6, plans)
    batch.history[:], batch.plans[:] = drawn.history, drawn.plans
    rollout.prepare(batch, True)
    rollout.evaluate(batch, np.arange(2), True, True)

    def cost(row, plan):
        return expected(model, guidance, task, discrete, batch.states[row].astype(float), plan)

    for row in range(2):
        wanted = [cost(row, plan) for plan in batch.plans[row].transpose(2, 0, 1)]
        np.testing.assert_allclose(batch.costs[row], wanted, rtol=2e-3, atol=2e-3)
    if not discrete:
        plan, nudge = batch.plans[0, :, :, 0].astype(float), rng.normal(0, 1e-6, (6, actions))
        slope = (cost(0, plan + nudge) - cost(0, plan - nudge)) / 2
        np.testing.assert_allclose((batch.gradients[0, :, :, 0] * nudge).sum(), slope, 0.01, 1e-8)
