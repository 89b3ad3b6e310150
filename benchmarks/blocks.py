"""The block world: plan lengths against the shortest, and time against Fast Downward."""

import math
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks import fast_downward
from benchmarks.blocks_exact import shortest
from benchmarks.timing import Row, Timed, duration
from blockworld_sim import BlockWorld
from blockworld_sim.layouts import paper_layout
from lookahead_planner import Planner

SEEDS = range(10_000, 10_500)


@dataclass
class Run:
    """seconds: for each action. layout: the start and the target."""

    solved: bool
    seconds: list[float]
    layout: tuple[np.ndarray, np.ndarray]


def solve(planner: Planner, env: BlockWorld, seed: int, steps: int) -> Run:
    image, info = env.reset(seed=seed)
    layout, act, solved = (env.cells, env.target), Timed(planner.act), False
    planner.set_goal(info["target"])
    while not solved and len(act.seconds) < steps:
        image, _, solved, *_ = env.step(act(image))
    return Run(solved, act.seconds, layout)


def blocks() -> Iterator[Row]:
    planner, env = Planner.load("blockworld"), BlockWorld()
    runs = [solve(planner, env, seed, 100) for seed in SEEDS]
    ours = np.array([len(run.seconds) for run in runs])
    best = np.array([shortest(*run.layout) for run in runs])
    solved, excess = sum(run.solved for run in runs), ours.mean() / best.mean() - 1
    yield Row(
        "block world, 500 random tasks",
        "all in 100 steps, within 1% of the shortest",
        f"{solved} solved; {ours.mean():.2f} steps against {best.mean():.2f} ({excess:+.2%}), "
        f"{np.sum(ours == best)} the shortest",
        solved == len(runs) and 0 <= excess <= 0.01,
    )
    first = [run.seconds[0] for run in runs]
    yield Row(
        "the first action",
        "50 ms at the median, 1 s at worst",
        f"{duration(np.median(first))}; {duration(max(first))} at worst",
        np.median(first) < 0.05 and max(first) < 1,
    )

    runs, mine = runs[:20], np.median([sum(run.seconds) for run in runs[:20]])
    for setting in ("lama-first", "lazy greedy FF"):
        theirs = [fast_downward.solve(setting, *run.layout) for run in runs]
        whole, search = (
            np.median([getattr(s, key) if s else math.inf for s in theirs])
            for key in ("seconds", "search_seconds")
        )
        longer = np.mean([s.steps / n for s, n in zip(theirs, ours, strict=False) if s])
        yield Row(
            f"a whole solution against Fast Downward, {setting}",
            "10 times faster, no longer",
            f"{whole / mine:.0f} times: {duration(mine)} against {duration(whole)}, of which its "
            f"search is {duration(search)}; its plans are {longer:.1f} times as long",
            whole >= 10 * mine and longer >= 1,
        )
    layouts = [run.layout for run in runs[:2]] + [paper_layout()]
    optimal = [fast_downward.solve("seq-opt-lmcut", *layout) for layout in layouts]
    results = [
        f"{s.steps} steps in {s.seconds:.1f} s (A*: {shortest(*layout)})" if s else "over 30 s"
        for s, layout in zip(optimal, layouts, strict=True)
    ]
    yield Row("Fast Downward, seq-opt-lmcut: two tasks and the paper's", "", "; ".join(results))


def large_blocks() -> Iterator[Row]:
    grid = {"rows": 20, "columns": 20, "blocks": 40}
    planner, env = Planner.load({"rate": 5, "grid": grid}), BlockWorld(**grid)
    runs = [solve(planner, env, seed, 2000) for seed in SEEDS[:100]]
    seconds = [sum(run.seconds) for run in runs]
    tracemalloc.start()
    solve(planner, env, SEEDS[np.argmax(seconds)], 2000)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    solved = sum(run.solved and total < 10 for run, total in zip(runs, seconds, strict=True))
    yield Row(
        "20 x 20 cells, 40 blocks, the shipped model",
        "95 of 100, each in 10 s and 1 GB",
        f"{solved} solved, in {np.mean([len(run.seconds) for run in runs]):.0f} steps on average; "
        f"{duration(np.median(seconds))} of planning, {duration(max(seconds))} and {peak:.0f} MB "
        f"at worst; slowest action {duration(max(max(run.seconds) for run in runs))}",
        solved >= 95 and peak < 1000,
    )
