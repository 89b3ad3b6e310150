"""A traced function, against NumPy on the function itself, and its derivatives against torch's."""

import numpy as np
import pytest
from builders import random_batch, random_problem

from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.torch_backend import TorchRollout
from lookahead_planner.tracing.symbols import Graph


def in_place(x):
    y = x[:2] * 2
    y += x[2:]
    y[0] *= x[1]
    total = 0
    total -= x[0]
    return [*y, total]


FUNCTIONS = [
    lambda x: (x[0] * x[1] - x[2]) / (2 + x[3] ** 2),
    lambda x: [np.sin(3 * x[0]), np.cos(x[1] * 40), np.tan(x[2] / 9), np.tanh(30 * x[3])],
    lambda x: np.exp(-(x**2)) + np.log(1 + x * x) + np.log1p(abs(x)),
    lambda x: [np.arctan2(x[0], x[1]), np.arcsin(np.tanh(x[2] / 3)), np.arccos(np.tanh(x[3] / 3))],
    lambda x: [np.linalg.norm(x), np.hypot(x[0], x[1]), np.arctan(x[2])],
    lambda x: [(1 + x[0] ** 2) ** -1.5, (2 + x[1] ** 2) ** 0.3, 2 ** (x[2] / 4), np.square(x[3])],
    lambda x: (
        np.maximum(x, 0.1) - np.minimum(0.2, x[::-1]) + x.clip(-0.3, 0.4) + np.clip(x, 0, None)
    ),
    lambda x: np.where(x > 0, np.sqrt(abs(x) + 1), np.sign(x) * x),
    lambda x: np.where((x[0] < 0) & ~(x[1] >= 0.2) | (x[2] <= -1), x[3], -x[3]),
    lambda x: [x[0] if x[1] > x[2] else max(x[3], 0, x[0]), min(x), x.max()],
    lambda x: [(x[0] + 1) % 2 - 1, np.floor(x[1]) * x[2]],
    lambda x: np.arange(8).reshape(2, 4) @ x + x.sum() + np.mean(x) + np.dot(x, x) + sum(x),
    lambda x: np.concatenate(
        [np.cross(x[:3], x[1:]), np.diff(x), np.cumsum(x), np.sin(np.array([x[0]]))]
    ),
    lambda x: [
        (x[0] / 9) ** 18,
        np.subtract.outer(x[0], x[1]),
        np.sign(np.hstack([x[2], -1.0])).sum(),
    ],
    in_place,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_trace_gives_what_the_function_does(function):
    graph = Graph()
    trace = graph.trace(graph.every_branch(lambda: list(np.ravel(function(graph.vector(4))))))
    for x in np.random.default_rng(0).normal(size=(30, 4)):
        np.testing.assert_allclose(
            trace.run(lambda key, x=x: x[key[0]]), np.ravel(function(x)), atol=1e-12
        )


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_kernel_computes_and_differentiates_a_term_as_torch_does(function):
    def term(step):
        return function(step.state + step.previous.previous.state * step.action[0] / 3)

    rng = np.random.default_rng(1)
    problem = random_problem(rng, 2, [9], guided=False, terms=[term])
    batches = []
    for rollout in (KernelRollout(*problem), TorchRollout(*problem)):
        batches.append(random_batch(np.random.default_rng(2), rollout, 2, 4, 5))
        batches[-1].weights[:, :-1][:, problem[1].columns != len(problem[1].names) - 2] = 0
        rollout.evaluate(batches[-1], np.arange(2), True, False)
    ours, theirs = batches
    np.testing.assert_allclose(ours.costs, theirs.costs, rtol=1e-3)
    np.testing.assert_allclose(
        ours.gradients, theirs.gradients, atol=2e-3 * np.abs(theirs.gradients).max()
    )
