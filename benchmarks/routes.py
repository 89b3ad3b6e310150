"""Routes alone, with no controller, on MotionBenchMaker's problems. Times are the thread's own."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter, thread_time

import numpy as np
from scipy.spatial import KDTree

from benchmarks.motion_bench_maker import (
    ACCELERATION,
    CLEARANCE,
    JERK,
    TOOL,
    Judge,
    Problem,
    panda_task,
    problems,
)
from benchmarks.timing import Row, duration
from lookahead_planner.collision.checker import NO_TIMES, Checker
from lookahead_planner.collision.lines import first_blocked
from lookahead_planner.collision.scene import Scene
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.kinematics.poses import angle_between, quaternion_of
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.routes.search import PATIENCE, SLICE, RouteSearch
from lookahead_planner.routes.timing import Limits, Route
from lookahead_planner.routes.trees import Trees
from lookahead_planner.tasks.space import Obstacle

HEADROOM, PERIOD, TOLERANCE = 0.9, 0.01, (0.005, 0.05)
# OMPL's longest step, in radians. It is given the best of these; the last is about its default.
RANGES = (0.6, 1.2, 2.7)


class Panda:
    """The arm, and a search for it."""

    def __init__(self, folder: Path) -> None:
        task = panda_task(folder)
        self.checker = Checker(body_for(task), Scene({}), CLEARANCE)
        low, high, speed = np.array([(*j.position, j.velocity[1]) for j in task.joints.values()]).T
        rates = HEADROOM * np.array(np.broadcast_arrays(speed, ACCELERATION, JERK))
        self.limits = Limits(low, high, *rates)
        kinematics = InverseKinematics(self.checker.body.tree, TOOL, low, high)
        self._search = RouteSearch(self.checker, self.limits, PERIOD, kinematics)

    def route(self, problem: Problem, pose: bool = False) -> tuple[Route | None, float]:
        """And the seconds from a new scene and goal."""
        started = thread_time()
        self.checker.scene.set(problem.obstacles)
        if pose:
            self._search.to_pose(problem.start, problem.position, problem.orientation, TOLERANCE)
        else:
            self._search.to_joints(problem.start, problem.goal)
        return self._search.advance(), thread_time() - started

    def solves(self, problem: Problem, route: Route) -> bool:
        """Whether it ends at the tool's pose, inside every limit."""
        tree, limits = self.checker.body.tree, self.limits
        rotation, position = tree.frames(route.positions[-1])[tree.index(TOOL)]
        resting = np.pad(route.positions, ((3, 3), (0, 0)), "edge")
        rates = [abs(np.diff(resting, i, 0)) / PERIOD**i / limits[1 + i] for i in (1, 2, 3)]
        return bool(
            np.linalg.norm(position - problem.position) <= TOLERANCE[0]
            and angle_between(quaternion_of(rotation), problem.orientation) <= TOLERANCE[1]
            and (resting == resting.clip(limits.low, limits.high)).all()
            and np.vstack(rates).max() <= 1 + 1e-6
        )


def routes(folder: Path | None) -> Iterator[Row]:
    if folder is None:
        return
    panda, given, judge = Panda(folder), problems(folder), Judge(folder)
    for name, pose, share in (("joint", False, 1.0), ("pose", True, 0.998)):
        found, seconds = zip(*(panda.route(problem, pose) for problem in given), strict=True)
        solved = [(p, r) for p, r in zip(given, found, strict=True) if r and panda.solves(p, r)]
        least = min(judge.least_distance(p.obstacles, r.positions) for p, r in solved)
        yield Row(
            f"routes to {name} goals",
            f"{share:.1%}, with no collision",
            f"{len(solved)} of {len(given)}, never nearer than {least * 1e3:.2f} mm by FCL",
            len(solved) >= share * len(given) and least > 0,
        )
        met = np.median(seconds) <= 3e-3 and np.percentile(seconds, 99) <= 0.05
        yield Row("new scene and goal to a timed route", "3 ms, p99 50 ms", _spread(seconds), met)
        motion = np.median([route.duration for _, route in solved])
        yield Row("its motion", "median 1.6 s", f"{motion:.2f} s", motion <= 1.6)
    yield _bare_paths(panda, given)
    yield _ompl_paths(panda, given)
    yield from _more_obstacles(panda, given[::10])


def _spread(seconds: list[float]) -> str:
    return f"median {duration(np.median(seconds))}, p99 {duration(np.percentile(seconds, 99))}"


def _bare_paths(panda: Panda, given: list[Problem]) -> Row:
    checker, seconds, solved = panda.checker, [], 0
    trees, random = Trees(checker.layout, len(panda.limits.low)), np.random.default_rng(0)
    for problem in given:
        checker.scene.set(problem.obstacles)
        started = thread_time()
        trees.plant(problem.start, *panda.limits[:2], [problem.goal])
        paths = (trees.grow(checker.layout, random, SLICE) for _ in range(PATIENCE))
        solved += any(path is not None for path in paths)
        seconds.append(thread_time() - started)
    return Row("a bare path: our RRT-Connect", "", f"{solved} of {len(given)}; {_spread(seconds)}")


def _ompl_paths(panda: Panda, given: list[Problem]) -> Row:
    """OMPL checks each line with one call of our compiled checker, the quickest way from Python."""
    from ompl import base, geometric, util

    util.setLogLevel(util.LOG_ERROR)
    util.RNG.setSeed(1)
    checker, joints = panda.checker, len(panda.limits.low)
    line, layout, spent = np.zeros((2, joints)), checker.layout, [0.0] * 3  # Python, checks, all
    blocked = bind(first_blocked, layout, line, NO_TIMES, CLEARANCE)

    class Lines(base.MotionValidator):
        def checkMotion(self, start, end) -> bool:
            called = perf_counter()
            line[:] = start[0:joints], end[0:joints]
            checking = perf_counter()
            free = blocked(layout, line, NO_TIMES, CLEARANCE) < 0
            spent[0] += checking - called
            spent[1] += perf_counter() - checking
            return free

    space, bounds = base.RealVectorStateSpace(joints), base.RealVectorBounds(joints)
    bounds.low, bounds.high = panda.limits.low.tolist(), panda.limits.high.tolist()
    space.setBounds(bounds)
    results = []
    for step in RANGES:
        setup, seconds, solved, spent[:] = geometric.SimpleSetup(space), [], 0, (0, 0, 0)
        information = setup.getSpaceInformation()
        setup.setStateValidityChecker(lambda _: True)  # a line's check includes its ends
        information.setMotionValidator(Lines(information))
        planner = geometric.RRTConnect(information)
        planner.setRange(step)
        setup.setPlanner(planner)
        start, goal = space.allocState(), space.allocState()
        for problem in given:
            checker.scene.set(problem.obstacles)
            layout = checker.layout
            start[0:joints], goal[0:joints] = problem.start.tolist(), problem.goal.tolist()
            setup.clear()
            setup.setStartAndGoalStates(start, goal)
            setup.setup()
            started, clock = thread_time(), perf_counter()
            setup.solve(base.timedPlannerTerminationCondition(5.0))
            seconds.append(thread_time() - started)
            spent[2] += perf_counter() - clock
            solved += setup.haveExactSolutionPath()
        python, checks = np.divide(spent[:2], spent[2])
        shares = f"{python:.0%} of that in Python, and {checks:.0%} in calls of our checker"
        text = f"{solved} of {len(given)}; {_spread(seconds)}; {shares}; steps of {step} rad"
        results.append((np.median(seconds), text))
    return Row("a bare path: OMPL's RRT-Connect, with our checker", "", min(results)[1])


def _more_obstacles(panda: Panda, given: list[Problem]) -> Iterator[Row]:
    for how, more in (("copies of each", _copies), ("balls within reach", _balls)):
        medians, solved = [], 0
        for factor in (1, 10, 100):
            scenes = [p._replace(obstacles=more(panda, p, factor)) for p in given]
            found, seconds = zip(*map(panda.route, scenes), strict=True)
            medians.append(np.median(seconds))
            solved += sum(route is not None for route in found)
        usual, ratios = (
            np.median([len(p.obstacles) for p in given]),
            np.exp(np.diff(np.log(medians))),
        )
        yield Row(
            f"a route among {usual:.0f} obstacles, then 10 and 100 times as many: {how}",
            "at most 10 times the time",
            f"{', '.join(map(duration, medians))}; {solved} of {3 * len(given)} solved",
            ratios.max() <= 10 and solved == 3 * len(given),
        )


def _copies(_: Panda, problem: Problem, factor: int) -> dict[str, Obstacle]:
    """The worst case for culling: what is near one copy is near them all."""
    return {f"{name}/{i}": o for name, o in problem.obstacles.items() for i in range(factor)}


def _balls(panda: Panda, problem: Problem, factor: int) -> dict[str, Obstacle]:
    """Scattered, but 10 cm clear of one route, so that the problem keeps a solution."""
    body, random = panda.checker.body, np.random.default_rng(0)
    swept = body.centres(panda.route(problem)[0].positions[::2]).reshape(-1, 3)
    count = len(problem.obstacles) * (factor - 1)
    places = random.uniform((-1, -1, 0), (1, 1, 1.3), (2 * count, 3))
    places = places[KDTree(swept).query(places)[0] > 0.1 + body.spheres[:, 3].max()][:count]
    balls = {f"ball{i}": Obstacle(sphere=0.01, position=place) for i, place in enumerate(places)}
    return problem.obstacles | balls
