"""The kernel and the optimisers: against pytorch_mppi, eager autograd and sgemm, and at scale."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch

from benchmarks import pendulum
from benchmarks.peer import PeerSettings, peer
from benchmarks.timing import Row, Timed, race
from lookahead_planner import Planner
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.user import with_terms
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.model import Model
from lookahead_planner.networks import Network
from lookahead_planner.optimizers.gradient import Gradient
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.modules import to_module
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.settings import Settings

SAMPLES, HORIZON = 500, 15
SMALL, LARGE = (32, 32), (512, 512)


def network(widths, activation="silu") -> Network:
    """Random weights, small enough that a rollout stays finite. Speed does not depend on them."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, m**-0.5, (n, m)).astype("f4") for m, n in pairwise(widths)]
    weights[-1] *= 0.1
    return Network(tuple(weights), tuple(np.zeros(n, "f4") for n in widths[1:]), activation)


def robot(joints: int, hidden, **settings) -> tuple[Planner, Network]:
    """A planner for some continuous joints, each with the pendulum's cost and limits."""
    joint = {"continuous": True, "command": [-2, 2]}
    keys = {"rate": 20, "joints": {f"j{i}": joint for i in range(joints)}}
    world = network([4 * joints, *hidden, 2 * joints])
    task = load_task(keys | {"planner": {"threads": 1} | settings})
    planner = Planner(
        task, Model(NetworkDynamics(world, task.wraps), None, {}, {}, world.biases[-1])
    )
    planner.deadline = math.inf
    return planner, world


def deciding(act, size: int):
    states = iter(np.random.default_rng(1).uniform(-1, 1, (200_000, size)))
    return lambda: act(next(states))


def mppi() -> Iterator[Row]:
    for hidden, target in ((SMALL, 5), (LARGE, 1)):
        for joints in (1, 7, 20):
            planner, world = robot(
                joints, hidden, optimizer="mppi", samples=SAMPLES, horizon=HORIZON
            )
            peers = [
                peer(world, PeerSettings(SAMPLES, HORIZON, 1.0, 0.1), compiled=compiled)[0]
                for compiled in (False, True)
            ]
            acts = [deciding(act, 2 * joints) for act in (planner.act, *peers)]
            mine, eager, compiled = race(*acts, seconds=6)
            ratio = min(eager.median, compiled.median) / mine.median
            yield Row(
                f"MPPI, {joints} joint{'s' * (joints > 1)}, hidden {hidden[0]} x 2",
                "5 times faster" if target == 5 else "not slower",
                f"{ratio:.2f} times: {mine} against {eager} eager, {compiled} compiled",
                ratio >= target,
            )


def thesis() -> Iterator[Row]:
    """A 4-30-3 ReLU network on (cos, sin, velocity), one plan of 25 steps, 100 iterations."""
    world, goal, weight = network([4, 30, 3], "relu"), np.array([1, 0, 0]), np.array([1, 0, 0.1])
    # The task only bounds the torque; its second joint makes room for the state's third number.
    task = load_task({"rate": 20, "joints": {"hinge": {"command": [-2, 2]}, "spare": {}}})

    def residuals(step):
        errors = (step.state - goal) * weight**0.5
        return errors[0], errors[2], 0.001**0.5 * step.action

    objective = Objective(*with_terms(task, [residuals]), size=3)
    rollout = KernelRollout(NetworkDynamics(world, objective.wraps), objective, threads=1)
    optimizer = Gradient(rollout, Settings(horizon=25, samples=1, iterations=100), task.rate)
    optimizer.batch.states[0] = start = (-0.8, 0.6, 0.5)
    module = to_module(world)
    target, weights = (torch.tensor(numbers, dtype=torch.float32) for numbers in (goal, weight))

    def eager():
        plan = torch.zeros(25, 1, requires_grad=True)
        for _ in range(100):
            state, cost = torch.tensor(start), 0.0
            for action in plan:
                state = state + module(torch.cat([state, action]))
                cost = cost + (state - target).square() @ weights + 0.001 * action @ action
            (gradient,) = torch.autograd.grad(cost, plan)
            plan = (plan.detach() - 0.1 * gradient).clamp(-2, 2).requires_grad_()

    mine, theirs = race(optimizer.decide, eager, seconds=6)
    ratio = theirs.median / mine.median
    yield Row(
        "the thesis's setting against eager autograd",
        "500 times faster",
        f"{ratio:.0f} times: {mine} against {theirs}",
        ratio >= 500 and optimizer.passes == 100,
    )


def flops() -> Iterator[Row]:
    """Only the networks' multiplications and additions count; the time is the whole kernel's."""
    square = np.random.default_rng(0).random((1536, 1536), np.float32)
    tensor, objective = torch.from_numpy(square), Objective(load_task("swingup"))
    for width in (64, 256):
        world = network([4, width, width, 2])
        dynamics, rows = NetworkDynamics(world, objective.wraps), np.arange(1)
        rollout = KernelRollout(dynamics, objective, threads=1)
        batch = Batch.of(rollout, 1, HORIZON, 512)
        both, forward, *libraries = race(
            lambda: rollout.evaluate(batch, rows, True, False),  # noqa: B023
            lambda: rollout.evaluate(batch, rows, False, False),  # noqa: B023
            lambda: square @ square,
            lambda: tensor @ tensor,
            seconds=4,
        )
        sgemm = 2 * len(square) ** 3 / min(timed.median for timed in libraries) / 1e9
        work = 2 * sum(weight.size for weight in world.weights) * batch.plans.size / 1e9
        rates = 2 * work / both.median, work / forward.median
        yield Row(
            f"kernel, hidden {width} x 2, against sgemm",
            "50% or more",
            f"{rates[0] / sgemm:.0%} with gradients, {rates[1] / sgemm:.0%} without; "
            f"sgemm runs at {sgemm:.0f} GFLOP/s",
            min(rates) >= sgemm / 2,
        )


def cores() -> Iterator[Row]:
    """1,000 swing-ups side by side, over the 40 steps in which they are busiest."""
    states = pendulum.starts(range(1000))

    path, teacher = [states], Planner.load("swingup")
    for _ in range(39):
        path.append(np.column_stack(pendulum.step(*path[-1].T, teacher.act(path[-1])[:, 0])[:2]))
    planners = [Planner.load("swingup", threads=threads) for threads in (1, 2)]
    one, two = timed = [Timed(planner.act) for planner in planners]
    for _ in range(10):
        for planner, act in zip(planners, timed, strict=True):
            planner.reset()
            for batch in path:
                act(batch)
    ratio = one.median / two.median
    yield Row(
        "1,000 states in one call, two cores against one",
        "1.8 times faster",
        f"{ratio:.2f} times: {two} against {one}",
        ratio >= 1.8,
    )

    large = [robot(7, (256, 256), optimizer="mppi", samples=2000, threads=n)[0] for n in (1, 2)]
    one, two = race(*(deciding(planner.act, 14) for planner in large), seconds=4)
    yield Row(
        "one state, 2,000 samples, hidden 256 x 2, two cores against one",
        "",
        f"{one.median / two.median:.2f} times: {two} against {one}",
    )


def scaling() -> Iterator[Row]:
    for key in ("horizon", "samples"):
        ratios = {}
        for name, samples in (("gradient", 16), ("mppi", 512), ("cem", 128)):
            usual = {"optimizer": name, "horizon": 20, "samples": samples}
            planners = [robot(1, SMALL, **usual | {key: n * usual[key]})[0] for n in (1, 10)]
            small, large = race(*(deciding(planner.act, 2) for planner in planners))
            ratios[name] = large.median / small.median
        measured = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items())
        yield Row(
            f"ten times the {key}", "about ten times the time", measured, max(ratios.values()) <= 11
        )
