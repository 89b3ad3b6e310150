"""The ensemble's kernel against the same sum in numpy."""

import numpy as np
from builders import random_batch, random_network, random_task
from hypothesis import given, settings
from hypothesis import strategies as st

from lookahead_planner.models.ensemble import MEMBERS, OUTCOMES, Ensemble, doubt
from lookahead_planner.models.model import features
from lookahead_planner.rollout.ensemble_backend import EnsembleRollout, View
from lookahead_planner.rollout.ensemble_kernel import Attitude
from lookahead_planner.rollout.objective import Objective


def expected(model, task, objective, attitude, state, plan):
    size, total, alive, trust, believed = len(state), 0, 1, 1, 0
    for action in plan:
        taken = np.eye(len(action))[action.argmax()] if attitude.discrete else action
        (out,) = model.predict(state[None], taken[None], task.wraps)
        state, (cost, odds, final) = (state + out[:size]).clip(*model.bounds), out[size:-MEMBERS]
        ends = 1 / (1 + np.exp(-odds))
        cost = objective.cost(state, action) + (1 - ends) * cost + ends * final
        believed = trust * cost + (1 - trust) * believed
        total += alive * (believed + attitude.caution * doubt(out))
        trust *= 1 - attitude.distrust * doubt(out)
        alive *= attitude.discount * (1 - ends)
    return total + alive * (model.floor + model.value(features(state, task.wraps))[0] ** 2)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    joints=st.integers(1, 4),
    plans=st.integers(1, 40),
    discrete=st.booleans(),
)
def test_the_kernel_adds_up_costs_ends_doubt_and_value(seed, joints, plans, discrete):
    rng = np.random.default_rng(seed)
    task = random_task(rng, joints)
    objective = Objective.of(task)
    objective.states["stiffness"] = objective.actions["change_weight"] = 0
    size, actions = map(len, objective)
    inputs = size + task.wraps.sum()
    trunk = random_network(rng, [inputs + actions, 11, 13])
    head = random_network(rng, [inputs + actions + 13, size + OUTCOMES + MEMBERS], scale=0.3)
    bounds, value = np.float32([[-2] * size, [2] * size]), random_network(rng, [inputs, 9, 1])
    model = Ensemble(
        trunk, head, value, bounds, bounds[1], 0 * bounds, 1.0, False, 0, {}, {}, floor=-3.0
    )
    attitude, batch = Attitude(0.9, -0.7, 0.3, discrete), random_batch(rng, objective, 2, 6, plans)
    EnsembleRollout(objective, View(model, None, attitude)).evaluate(
        batch, np.arange(2), False, True
    )
    for state, row, costs in zip(batch.states, batch.plans, batch.costs, strict=True):
        wanted = [
            expected(model, task, objective, attitude, state, p) for p in row.transpose(2, 0, 1)
        ]
        np.testing.assert_allclose(costs, wanted, rtol=2e-3, atol=2e-3)
