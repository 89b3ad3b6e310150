"""MotionBenchMaker's problems in closed loop: `Planner.act` drives a simulated Panda that lags."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from benchmarks.motion_bench_maker import URDF, Judge, Problem, problems, task_keys
from benchmarks.runs import trained
from benchmarks.timing import Row, duration
from lookahead_planner import Planner
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.planner import DEADLINE_SHARE
from lookahead_planner.simulators import Simulator, make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

RATE, LAG, PAYLOAD = 50, 0.03, 0.5
# The arm is there within these: metres and radians for the tool, radians for a joint's goal. It is
# at rest below this many radians a second.
DISTANCE, ANGLE, JOINT_ANGLE, RESTING = 0.005, 0.05, 0.01, 0.05
# It has to stay so for the first of these times, and has the second to get there.
HOLD_SECONDS, MOST_SECONDS = 0.2, 10.0
# Collisions are judged at this many instants a second.
JUDGED_RATE = 200
# A command moves if it changes by this many radians, or radians a second.
MOVES = 1e-5
SCRATCH = TemporaryDirectory()

# From a problem's obstacles and positions, (n, joints), to the least distance to anything.
Distance = Callable[[dict, np.ndarray], float]


class Run(NamedTuple):
    """states: (steps + 1, state). seconds: of the motion, until the arm is there and at rest;
    infinite if it never is. decisions: each one's processor time. setting: that of the calls that
    gave the scene and the goal. first: the decision that began the motion.
    """

    states: np.ndarray
    seconds: float
    decisions: list[float]
    setting: float
    first: int


def refined(states: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Times at `JUDGED_RATE`, and the positions then."""
    steps = np.arange(len(states)) / rate
    times = np.arange(0, steps[-1], 1 / JUDGED_RATE)
    return times, CubicHermiteSpline(steps, *np.hsplit(states, 2))(times)


def lagging_panda(
    folder: Path, interface: str = "position", rate: int = RATE, lag: float = LAG
) -> RobotTask:
    """The simulated one has a lag and a payload, which its URDF does not tell of."""
    keys = task_keys(folder, rate) | {"interface": interface}
    for joint in keys["joints"].values():
        joint["command"] = joint[interface]
    # The problems use the joints' whole ranges, and the simulator would stop at the soft limits.
    robot = ElementTree.parse(folder / URDF)
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag != "safety_controller"]
    robot.write(urdf := f"{SCRATCH.name}/{URDF}")
    return load_task(keys | {"simulation": {"urdf": urdf, "lag": lag, "payload": PAYLOAD}})


def pose(planner: Planner, problem: Problem, by_tool: bool) -> float:
    """Give it the problem, and return the processor time that this took."""
    obstacles = {name: o.model_dump(exclude_none=True) for name, o in problem.obstacles.items()}
    planner.reset()
    started = thread_time()
    planner.set_obstacles(obstacles)
    if by_tool:
        planner.set_tool_goal(problem.position, problem.orientation)
    else:
        planner.set_goal(problem.goal)
    return thread_time() - started


def arrived(planner: Planner, problem: Problem, by_tool: bool, state: np.ndarray) -> bool:
    positions, velocities = np.split(state, 2)
    if abs(velocities).max() > RESTING:
        return False
    if not by_tool and abs(positions - problem.goal).max() > JOINT_ANGLE:
        return False
    position, orientation = planner.tool_pose(positions)
    near = math.dist(position, problem.position) <= DISTANCE
    return near and angle_between(orientation, problem.orientation) <= ANGLE


def reach(
    planner: Planner,
    robot: Simulator,
    problem: Problem,
    by_tool: bool,
    most_seconds: float = MOST_SECONDS,
) -> Run:
    rate, setting = planner.task.rate, pose(planner, problem, by_tool)
    states = [robot.reset(0, np.append(problem.start, 0 * problem.start))]
    idle, decisions, first, there = planner.task.idle_command(states[0]), [], None, 0
    while there <= HOLD_SECONDS * rate and len(decisions) < most_seconds * rate:
        started = thread_time()
        action = planner.act(states[-1])
        decisions.append(thread_time() - started)
        if first is None and len(planner.route) > 1 and abs(action - idle).max() > MOVES:
            first = len(decisions) - 1
        states.append(robot.step(action)[0])
        there = there + 1 if arrived(planner, problem, by_tool, states[-1]) else 0
    first = len(decisions) - 1 if first is None else first
    seconds = (len(states) - there - first) / rate if there > HOLD_SECONDS * rate else math.inf
    return Run(np.array(states), seconds, decisions, setting, first)


def solve(
    planner: Planner, chosen: Sequence[Problem], by_tool: bool, distance: Distance
) -> tuple[list[Run], np.ndarray]:
    """Each problem's run, and the least distance along it."""
    with closing(make_simulator(planner.task)) as robot:
        runs = [reach(planner, robot, problem, by_tool) for problem in chosen]
    rate, pairs = planner.task.rate, zip(chosen, runs, strict=True)
    return runs, np.array([distance(p.obstacles, refined(run.states, rate)[1]) for p, run in pairs])


def solved_row(what: str, share: float, runs: list[Run], distances: np.ndarray) -> Row:
    solved, hits = sum(run.seconds < math.inf for run in runs), int((distances <= 0).sum())
    return Row(
        what,
        f"{share:.1%}, with no collision",
        f"{solved} of {len(runs)} ({solved / len(runs):.1%}), {hits} with a collision; "
        f"the closest came within {distances.min() * 1000:.2f} mm",
        solved >= share * len(runs) and not hits,
    )


def waiting_row(what: str, runs: list[Run], rate: float) -> Row:
    waits = [run.setting + run.first / rate + run.decisions[run.first] for run in runs]
    median, slow = np.percentile(waits, [50, 99])
    return Row(
        f"{what}: new scene and goal to the first command that moves",
        "median 3 ms, p99 50 ms",
        f"median {duration(median)}, p99 {duration(slow)}",
        median <= 0.003 and slow <= 0.05,
    )


def timing_rows(what: str, runs: list[Run], rate: float) -> Iterator[Row]:
    yield waiting_row(f"{what}, no deadline", runs, rate)
    motion = np.median([run.seconds for run in runs])
    yield Row(
        f"{what}: the motion, until at rest", "median 1.6 s", f"{motion:.2f} s", motion <= 1.6
    )
    later = [seconds for run in runs for seconds in run.decisions[run.first + 1 :]]
    every = np.percentile([seconds for run in runs for seconds in run.decisions], 99)
    median, slow = np.percentile(later, [50, 99])
    yield Row(
        f"{what}: a decision, once the route is found",
        "p99 1 ms",
        f"median {duration(median)}, p99 {duration(slow)}; "
        f"with those that search, p99 {duration(every)}",
        slow < 0.001,
    )


def reaching(folder: Path, interface: str = "position", rate: int = RATE) -> Iterator[Row]:
    planner, chosen = trained(lagging_panda(folder, interface, rate)), problems(folder)
    judge, what = Judge(folder), f"{interface} commands at {rate} Hz"
    for by_tool, kind, share in ((True, "pose goals", 0.998), (False, "joint goals", 1.0)):
        runs, distances = solve(planner, chosen, by_tool, judge.least_distance)
        yield solved_row(f"MotionBenchMaker, {kind}, {what}", share, runs, distances)
        yield from timing_rows(kind, runs, rate)
    planner.deadline = DEADLINE_SHARE / rate
    with closing(make_simulator(planner.task)) as robot:
        runs = [reach(planner, robot, problem, True, HOLD_SECONDS) for problem in chosen]
    yield waiting_row("pose goals, the usual deadline", runs, rate)
