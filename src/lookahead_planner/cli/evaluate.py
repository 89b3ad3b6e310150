"""`lookahead eval`: score a planner over many seeds, without ROS."""

import json
import logging
import math
import re
from contextlib import closing
from statistics import fmean
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.episodes import start_episode
from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

MAX_SEEDS = 1_000_000
MOST_LISTED = 10
# What may go wrong in an episode, by its key in the summary.
FAILURES = {
    "crossed": "failed by crossing a limit",
    "contact": "failed by a contact",
    "obstruction": "ended obstructed",
}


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
    from lookahead_planner.ros.startup import check_verdict

    planner = Planner.load(wanted, model)
    check_verdict(planner, robot=False)
    planner.deadline = math.inf
    episodes = []
    with closing(make_simulator(wanted, sim)) as simulator:
        for seed in terminal.track(chosen, "Episodes"):
            episode = start_episode(simulator, wanted, seed)
            planner.reset()
            if episode.goal is not None:
                planner.set_goal(episode.goal)
            try:
                while not episode.over:
                    episode.step(planner.act(episode.state))
            except PlanningError as error:
                log.error("seed %d: %s", seed, error)
            episodes.append(episode.summary())
            if isinstance(wanted, RobotTask) and wanted.spatial:
                episodes[-1]["obstruction"] = planner.obstruction or None

    result = {key: [episode[key] for episode in episodes] for key in episodes[0]}
    returns = result.pop("return")
    if as_json:
        totals = {"seeds": list(chosen), "returns": returns, "mean_return": fmean(returns)}
        print(json.dumps(totals | result), file=output)
        return
    lines = [f"return: mean {fmean(returns):.2f}, worst {min(returns):.2f}"]
    if isinstance(wanted, GymTask):  # it has no goal, though it may have a mark of its own
        if passed := result["success"].count(True):
            lines.append(f"{passed} of {len(chosen)} episodes count as a success")
    elif None not in result["success"]:
        lines.insert(0, f"{sum(result['success'])} of {len(chosen)} episodes ended at the goal")
    if episodes[0].get("tool_position_error") is not None:
        distance, angle = max(result["tool_position_error"]), max(result["tool_orientation_error"])
        lines.append(f"largest final error of the tool {distance * 1000:.2f} mm, {angle:.2g} rad")
    elif isinstance(wanted, RobotTask):
        furthest, command = max(result["final_error"]), max(result["largest_command"])
        lines.append(f"largest final error {furthest:.2g}, largest command {command:g}")
    else:
        lines.append(f"steps: mean {fmean(result['steps']):.1f}, most {max(result['steps'])}")
    for key, words in FAILURES.items():
        outcomes = zip(chosen, episodes, strict=True)
        if failed := [f"  seed {seed}: {e[key]}" for seed, e in outcomes if e.get(key)]:
            lines.append(f"{len(failed)} of them {words}")
            lines += map(terminal.printable, failed[:MOST_LISTED])
    print(*lines, sep="\n", file=output)


def _parse(seeds: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,18})\s*(?::\s*(\d{1,18})\s*)?", seeds)
    chosen = range(int(match[1]), int(match[2] or int(match[1]) + 1)) if match else range(0)
    if not 1 <= len(chosen) <= MAX_SEEDS:
        raise LookaheadError(
            f"--seeds takes a seed or a range of up to {MAX_SEEDS:,}, such as 0:100; not '{seeds}'"
        )
    return chosen
