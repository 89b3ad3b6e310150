"""MotionBenchMaker's problems for the shipped model and the simulated robot of `panda_effort`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.dodging import dodging
from benchmarks.effort_arms import limit_share
from benchmarks.motion_bench_maker import CLEARANCE, SRDF, TOOL, URDF, Judge, problems
from benchmarks.reaching import SCRATCH, solve, solved_row
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Tool
from lookahead_planner.urdf import locate, moving_joints, read_urdf


def in_the_scenes(folder: Path) -> RobotTask:
    """`panda_effort` with the problems' own spheres, tool and clearance, and its whole ranges."""
    task = load_task("panda_effort")
    robot = read_urdf(locate(task.urdf))
    for joint in robot.findall("joint"):
        joint[:] = [part for part in joint if part.tag != "safety_controller"]
    for link in robot.findall("link"):
        link[:] = link.findall("inertial")
    ElementTree.ElementTree(robot).write(simulated := f"{SCRATCH.name}/panda_effort.urdf")
    ranges = {joint.name: joint.limits["position"] for joint in moving_joints(robot)}
    joints = {n: j.model_copy(update={"position": ranges[n]}) for n, j in task.joints.items()}
    space = {"urdf": str(folder / URDF), "srdf": str(folder / SRDF), "clearance": CLEARANCE}
    scene = {"simulation": task.simulation.model_copy(update={"urdf": simulated})}
    own = {"joints": joints, "tool": Tool(link=TOOL), "obstacles": {}}
    return task.model_copy(update=space | scene | own)


def effort_reaching(folder: Path, count: int = 20, skipped: int = 0) -> Iterator[Row]:
    """count: of each scene's problems, after so many are skipped. A few leave no room to try."""
    chosen = [p for p in problems(folder) if skipped < p.number <= skipped + count]
    planner, judge = Planner.load(in_the_scenes(folder), deadline=math.inf), Judge(folder)
    for by_tool, kind in ((True, "pose goals"), (False, "joint goals")):
        runs, distances = solve(planner, chosen, by_tool, judge.least_distance)
        what = f"`panda_effort` on MotionBenchMaker, {kind}"
        yield solved_row(what, 0.98, runs, distances)
        share = max(limit_share(planner.task, run.states) for run in runs)
        found = f"{share:.1%}; the median motion takes {np.median([r.seconds for r in runs]):.2f} s"
        yield Row("the most of any limit that they use", "100%", found, share <= 1)


def effort_dodging(folder: Path) -> Iterator[Row]:
    for row in dodging(folder, Planner.load(in_the_scenes(folder), deadline=math.inf)):
        yield replace(row, what=f"`panda_effort`: {row.what}")
