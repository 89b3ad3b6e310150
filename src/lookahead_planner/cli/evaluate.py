"""`lookahead eval`: score a planner over many seeds, without ROS."""

import json
import math
import re
from contextlib import closing
from statistics import fmean
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.scoring import Score
from lookahead_planner.simulators import make_simulator, start_episode
from lookahead_planner.task_file import load_task

MAX_SEEDS = 1_000_000


def evaluate(
    task: terminal.TaskArgument,
    model: terminal.ModelOption = None,
    seeds: Annotated[
        str, typer.Option(metavar="FIRST:END", help="Seeds from FIRST up to but not END, or one.")
    ] = "0:100",
    sim: terminal.EngineOption = "",
    as_json: terminal.JsonOption = False,
) -> None:
    """Run one episode for each seed, with no deadline, and print the returns."""
    chosen, wanted = _parse(seeds), load_task(task)
    output = terminal.claim_stdout()
    from lookahead_planner.planner import Planner

    planner = Planner.load(wanted, model)
    planner.deadline = math.inf
    episodes = []
    with closing(make_simulator(wanted, sim)) as simulator:
        for seed in terminal.track(chosen, "Episodes"):
            state, score = start_episode(simulator, wanted, seed), Score(wanted)
            planner.reset()
            for _ in range(wanted.steps):
                action = planner.act(state)
                state, reward = simulator.step(action)
                score.add(action.tolist(), state.tolist(), reward)
            episodes.append(score.summary())

    result = {key: [episode[key] for episode in episodes] for key in episodes[0]}
    returns = result.pop("return")
    if as_json:
        totals = {"seeds": list(chosen), "returns": returns, "mean_return": fmean(returns)}
        print(json.dumps(totals | result), file=output)
    else:
        print(
            f"{sum(result['success'])} of {len(chosen)} episodes settled at the goal\n"
            f"return: mean {fmean(returns):.2f}, worst {min(returns):.2f}\n"
            f"largest final error {max(result['final_error']):.2g}, "
            f"largest command {max(result['largest_command']):g}",
            file=output,
        )


def _parse(seeds: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,18})\s*(?::\s*(\d{1,18})\s*)?", seeds)
    chosen = range(int(match[1]), int(match[2] or int(match[1]) + 1)) if match else range(0)
    if not 1 <= len(chosen) <= MAX_SEEDS:
        raise LookaheadError(
            f"--seeds takes a seed or a range of up to {MAX_SEEDS:,}, such as 0:100; not '{seeds}'"
        )
    return chosen
