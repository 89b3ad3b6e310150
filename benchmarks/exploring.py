"""Exploring arms from what `init` writes. PyBullet moves them, and judges on their meshes."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pybullet_data
import yaml
from typer.testing import CliRunner

from benchmarks.effort_arms import ARMS, arm_task
from benchmarks.spheres import URDFS
from benchmarks.timing import Row
from lookahead_planner import Planner, PlanningError
from lookahead_planner.cli.main import app
from lookahead_planner.costs.limits import command_changes
from lookahead_planner.episodes import from_rest, start_episode
from lookahead_planner.exploration.choice import usual_steps
from lookahead_planner.learning.train import joints_alone
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

SEEDS, HARSH_SEEDS = range(100, 110), range(110, 113)
EFFORT_SEEDS = 6
HARSH = {"delay": 0.25, "lag": 0.1, "sag": 0.02, "position_noise": 0.001, "velocity_noise": 0.02}
# A free pose counts as visited if the tool came within this share of the arm's reach of its place.
POSES, NEAR = 1000, 0.15
# Accelerations are measured over this time, which hides the noise of the sensors.
ACCELERATION_SECONDS = 0.05


class Run(NamedTuple):
    """It ends at its first contact or stop. crossed: a limit of the joints or of their commands."""

    positions: np.ndarray
    contact: bool
    crossed: bool
    stopped: bool


def explore(task: RobotTask, planner: Planner, seed: int) -> Run:
    positions, commands, stopped = [], [], False
    with closing(make_simulator(task)) as simulator:
        episode = start_episode(simulator, from_rest(task), seed, usual_steps(task))
        try:
            while not (episode.over or episode.contact):
                commands.append(planner.act(episode.state))
                episode.step(commands[-1])
                positions.append(episode.state[: len(task.joints)])
        except PlanningError:
            stopped = True
    crossed = not episode.summary()["inside_limits"]
    crossed |= (np.clip(commands, *task.command_limits) != commands).any()
    for order, most in enumerate(command_changes(task).T, 1):
        crossed |= (abs(np.diff(commands, order, axis=0)) > 1.000001 * most).any()
    return Run(np.array(positions), bool(episode.contact), bool(crossed), stopped)


def visited(planner: Planner, run: Run) -> float:
    """The share of random free poses whose tool's place the run came near."""
    low, high = np.transpose([joint.position for joint in planner.task.joints.values()])
    poses = np.random.default_rng(0).uniform(low, high, (POSES, len(low)))
    places = planner.tool_pose(poses[planner.checker.distances(poses) > planner.task.clearance])[0]
    apart = np.linalg.norm(places[:, None] - planner.tool_pose(run.positions)[0], axis=-1).min(1)
    return float((apart < NEAR * np.linalg.norm(places, axis=1).max()).mean())


def acceleration(task: RobotTask, run: Run) -> float:
    """The largest, as a share of its limit."""
    steps = round(ACCELERATION_SECONDS * task.rate)
    found = np.diff(run.positions[::steps], 2, axis=0) * (task.rate / steps) ** 2
    return float(np.abs(found / [j.acceleration for j in task.joints.values()]).max(initial=0))


def _row(what: str, task_of: Callable[[int], RobotTask], seeds: range) -> Row:
    planners = [Planner.explorer(task_of(seed), seed) for seed in seeds]
    runs = [explore(task_of(seed), it, seed) for it, seed in zip(planners, seeds, strict=True)]
    contacts, crossed, stops = np.sum([run[1:] for run in runs], 0)
    shares = list(map(visited, planners, runs))
    hardest = max(acceleration(it.task, run) for it, run in zip(planners, runs, strict=True))
    return Row(
        f"{what}, {len(seeds)} seeds",
        "no contact, no limit crossed, no stop",
        f"{contacts} contacts, {crossed} limits crossed, {stops} stops; the tool came near "
        f"{min(shares):.0%} to {max(shares):.0%} of the free poses; "
        f"accelerations reached {hardest:.0%} of their limits",
        not (contacts or crossed or stops),
    )


def exploring(robots: Path | None) -> Iterator[Row]:
    """robots: example-robot-data's folder of that name."""
    urdfs = {"Panda": Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")}
    urdfs |= {name: robots / path for name, path in URDFS.items() if robots}
    for name, urdf in urdfs.items():
        keys = yaml.safe_load(CliRunner().invoke(app, ["init", str(urdf)]).stdout)
        task = load_task(keys)
        yield _row(f"exploring a {name} from `init`'s task", lambda _, it=task: it, SEEDS)
        harsh = load_task(keys | {"simulation": HARSH})
        what = "the same with 0.25 s of delay, 0.1 s of lag, sag and noise"
        yield _row(what, lambda _, it=harsh: it, HARSH_SEEDS)
        blind = [explore(task, Planner.explorer(joints_alone(task), seed), seed) for seed in SEEDS]
        seconds = np.median([len(run.positions) for run in blind]) / task.rate
        hits = sum(run.contact for run in blind)
        found = f"a contact in {hits} of {len(blind)}; the median run lasts {seconds:.0f} s"
        yield Row("the same by an explorer that knows nothing of space", "", found)


def under_effort(seeds: int | None) -> Iterator[Row]:
    """Each seed has a robot of its own, which differs from its URDF."""
    drawn = range(SEEDS.start, SEEDS.start + (seeds or EFFORT_SEEDS))
    for name in ARMS:
        yield _row(f"exploring the {name} under effort for 60 s", partial(arm_task, name), drawn)
