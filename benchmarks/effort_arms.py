"""Arms under effort that differ from their URDFs: explored for a minute, trained, sent goals."""

import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, redirect_stdout
from functools import cache
from io import StringIO
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from sysconfig import get_path
from time import thread_time
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.timing import Row, duration
from lookahead_planner import Planner
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.cli.init import Interface, init
from lookahead_planner.episodes import start_episode
from lookahead_planner.rollout.cores import available_cores
from lookahead_planner.simulators import Simulator, make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose, Tool, ToolTolerance

ROBOTS = Path(get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
# Each joint's friction and rotor are up to this share from the arm's usual ones.
SPREAD = 0.3
SENSORS = {"delay": 0.004, "position_noise": 2e-5, "position_step": 2e-5, "velocity_noise": 0.005}
# A goal is reached within these, in radians and in metres, for a whole second.
JOINT_ANGLE, DISTANCE = 0.005, 0.002
# Robots and episodes with lower seeds than this were used in tuning.
FIRST_SEED = 1000


class Arm(NamedTuple):
    """By joint, on top of the URDF's: dry friction in N m, damping in N m s, rotors in kg m^2."""

    urdf: str
    friction: tuple[float, ...]
    damping: tuple[float, ...]
    rotor: tuple[float, ...]


ARMS = {
    "panda": Arm(
        "package://pybullet_data/franka_panda/panda.urdf",
        (0.9, 1.0, 0.8, 1.1, 0.6, 0.3, 0.4),
        (0.5, 0.5, 0.4, 0.5, 0.2, 0.2, 0.15),
        (0.6, 0.6, 0.45, 0.45, 0.2, 0.2, 0.2),
    ),
    "ur5": Arm(
        f"{ROBOTS}/ur_description/urdf/ur5_robot.urdf",
        (7.0, 8.0, 7.0, 2.0, 2.0, 2.0),
        (6.0, 6.0, 6.0, 1.5, 1.5, 1.5),
        (1.8, 1.8, 1.8, 0.25, 0.25, 0.25),
    ),
    "xarm6": Arm(
        "package://pybullet_data/xarm/xarm6_robot.urdf",
        (2.5, 2.5, 1.5, 0.5, 0.5, 0.3),
        (2.5, 2.5, 1.5, 0.3, 0.3, 0.2),
        (0.9, 0.9, 0.45, 0.15, 0.15, 0.1),
    ),
}


@cache
def _drafted(urdf: str) -> str:
    with redirect_stdout(StringIO()) as text:
        init(SimpleNamespace(obj=[]), urdf, Interface.effort)
    return text.getvalue()


def arm_task(name: str, seed: int) -> RobotTask:
    """The task that `lookahead init --interface effort` writes, with a robot of this seed's own.

    In odd seeds the Panda's drives cancel gravity, as Franka's do.
    """
    arm, rng = ARMS[name], np.random.default_rng(seed)
    keys = yaml.load(_drafted(arm.urdf), yaml.BaseLoader)
    keys["simulation"] |= SENSORS | {"mass_error": 0.25, "seed": seed}
    keys["simulation"]["gravity_compensation"] = name == "panda" and seed % 2 == 1
    for key in ("friction", "damping", "rotor"):
        drawn = getattr(arm, key) * rng.uniform(1 - SPREAD, 1 + SPREAD, len(arm.rotor))
        keys["simulation"][key] = dict(zip(keys["joints"], drawn.round(3).tolist(), strict=True))
    return load_task(keys)


class Watched:
    """A simulator that keeps its true states since the last reset."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self.geometry = simulator, simulator.geometry

    def reset(self, seed: int, state: np.ndarray | None = None) -> np.ndarray:
        self.states = [self._simulator.reset(seed, state)]
        return self.states[-1]

    def step(self, action: np.ndarray) -> tuple[np.ndarray, None]:
        self.states.append(self._simulator.step(action)[0])
        return self.states[-1], None


def limit_share(task: RobotTask, states: np.ndarray) -> float:
    """The most of any joint's range, speed or acceleration that is used. Above 1 is a crossing."""
    positions, velocities = np.hsplit(np.asarray(states), 2)
    shares = []
    for joint, position, velocity in zip(
        task.joints.values(), positions.T, velocities.T, strict=True
    ):
        for values, (low, high) in ((position, joint.position), (velocity, joint.velocity)):
            shares.append(np.abs(2 * values - low - high).max() / (high - low))
        shares.append(np.abs(np.diff(velocity)).max() * task.rate / joint.acceleration)
    return max(shares)


class Outcome(NamedTuple):
    """error: at the end. share: its `limit_share`."""

    reached: bool
    error: float
    share: float
    contact: bool
    decisions: list[float]


def reach(planner: Planner, robot: Watched, seed: int, by_tool: bool) -> Outcome:
    """Between two free poses. It ends once the arm has been there for a second."""
    task, decisions = planner.task, []
    tool = Tool(link=task.tool.link, tolerance=ToolTolerance(position=DISTANCE))
    joints = {n: j.model_copy(update={"tolerance": JOINT_ANGLE}) for n, j in task.joints.items()}
    episode = start_episode(robot, task.model_copy(update={"tool": tool, "joints": joints}), seed)
    planner.reset()
    if by_tool:
        position, orientation = robot.geometry.link_pose(tool.link, episode.goal)
        planner.set_tool_goal(position, orientation)
        episode.aim_tool(Pose(position=position, orientation=orientation))
    else:
        planner.set_goal(episode.goal)
    while not (episode.over or episode.success):
        started = thread_time()
        action = planner.act(episode.state)
        decisions.append(thread_time() - started)
        episode.step(action)
    error, share = episode.summary()["final_error"], limit_share(task, robot.states)
    return Outcome(episode.success, error, share, bool(episode.contact), decisions)


def trial(name: str, seed: int, goals: int, rate: float) -> tuple[float, list[list[Outcome]]]:
    """The processor time of one robot's training, and its joint goals and pose goals."""
    from lookahead_planner.learning.from_bags import train_on_recordings

    task = arm_task(name, seed)
    task = task.model_copy(update={"rate": rate, "steps": round(task.steps * rate / task.rate)})
    with closing(make_simulator(task)) as simulator:
        recording, started = explore_and_load(simulator, task, seed), thread_time()
        model = train_on_recordings(task, [recording], seed).model
        seconds, planner = thread_time() - started, Planner(task, model)
        planner.deadline, robot = math.inf, Watched(simulator)
        seeds = np.arange(2 * goals * seed, 2 * goals * (seed + 1)).reshape(2, -1).tolist()
        return seconds, [[reach(planner, robot, s, bool(k)) for s in seeds[k]] for k in (0, 1)]


def effort_arms(
    robots: int = 2, goals: int = 25, rate: float = 100, first: int = FIRST_SEED
) -> Iterator[Row]:
    """robots: of each kind, each with its own masses and friction. goals: of each kind for each."""
    seeds = range(first, first + robots)
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as pool:
        jobs = {job: pool.submit(trial, *job, goals, rate) for job in product(ARMS, seeds)}
        for name in ARMS:
            yield from rows(f"{name} at {rate:g} Hz", [jobs[name, s].result() for s in seeds])


def rows(what: str, trials: list[tuple[float, list[list[Outcome]]]]) -> Iterator[Row]:
    longest = max(seconds for seconds, _ in trials)
    yield Row(f"{what}: training on 60 s", "under 60 s", f"{longest:.1f} s", longest < 60)
    for k, (kind, most, unit) in enumerate(
        (("joint", JOINT_ANGLE, "mrad"), ("pose", DISTANCE, "mm"))
    ):
        runs = [run for _, both in trials for run in both[k]]
        there = sum(run.reached for run in runs)
        share, contacts = max(run.share for run in runs), sum(run.contact for run in runs)
        yield Row(
            f"{what}: {kind} goals",
            f"all within {most * 1000:g} {unit}, no limit crossed, no contact",
            f"{there} of {len(runs)}, {contacts} contacts, at most {share:.1%} of any limit; "
            f"they end within {max(run.error for run in runs) * 1000:.2f} {unit}; "
            f"a decision takes {duration(np.median([t for run in runs for t in run.decisions]))}",
            there == len(runs) and share <= 1 and not contacts,
        )
