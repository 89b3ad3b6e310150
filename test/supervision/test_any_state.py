"""Whatever arrives, in whatever order, a command is finite, whole and inside its limits."""

import math

import numpy as np
import pytest

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.supervision.states import StateReader
from lookahead_planner.tasks.file import load_task

ODD = [math.nan, math.inf, -math.inf, 1e300, -1e38, 1e20, 1e6, 5e-324, -0.0]


def generated(names, rng):
    """Messages with some or all joints, in any order, with odd numbers, lengths and stamps."""
    time = 0.0
    while True:
        chosen = [*map(str, rng.permutation([*names, "stranger"]))]
        chosen = chosen[: rng.integers(len(chosen) + 1)] if rng.random() < 0.2 else chosen
        numbers = rng.normal(0, 10 ** rng.uniform(-3, 1.5), (2, len(chosen)))
        if chosen and rng.random() < 0.15:
            numbers[rng.integers(2), rng.integers(len(chosen))] = rng.choice(ODD)
        position, velocity = (row[rng.random() < 0.02 :] for row in numbers.tolist())
        time += rng.choice([0.05, 0.001, 0, -0.05, 1000], p=[0.8, 0.1, 0.04, 0.05, 0.01])
        yield chosen, position, velocity, time


def position_arm():
    keys = load_task("arm").model_dump(exclude_unset=True) | {"interface": "position"}
    keys["joints"] = {n: j | {"command_rate": 1} for n, j in keys["joints"].items()}
    return Planner.explorer(keys)


@pytest.mark.parametrize(
    ("make", "states"),
    [
        (lambda: Planner.load("swingup"), 30_000),
        (lambda: Planner.load("cartpole", restarts=0), 25_000),
        (lambda: Planner.load("two_link"), 25_000),
        (lambda: Planner.load("arm"), 12_000),
        (lambda: Planner.explorer("two_link"), 4_000),
        (position_arm, 4_000),
    ],
    ids=["swingup", "cartpole", "two_link", "arm", "exploring by effort", "exploring by position"],
)
def test_no_command_is_nan_short_or_out_of_limits(make, states):
    planner, rng, commands = make(), np.random.default_rng(0), []
    task = planner.task
    reader, driven_from = StateReader(task, list(task.joints)[1:2]), np.zeros(len(task.wraps))
    for message in generated(list(task.joints), rng):
        try:
            if state := reader.read(*message):
                driven_from = state
                commands.append(planner.act(state))
        except LookaheadError:
            planner.reset()
            commands.append(task.stop_command(driven_from))
        if len(commands) == states:
            break
    low, high = np.transpose(list(task.commanded.values()))
    assert np.shape(commands) == (states, len(low))
    assert ((low <= commands) & (commands <= high)).all()
