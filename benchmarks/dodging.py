"""A ball flies through where the Panda would be, on its way between two poses or at either."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.motion_bench_maker import Judge
from benchmarks.reaching import JOINT_ANGLE, lagging_panda, refined
from benchmarks.runs import trained
from benchmarks.timing import Row
from benchmarks.tracking import READY
from lookahead_planner import Planner
from lookahead_planner.simulators import Simulator, make_simulator
from lookahead_planner.tasks.space import Obstacle

TRIALS, RADIUS, SPEED = 100, 0.05, 0.5
TABLE = Obstacle(box=(2, 2, 0.04), position=(0, 0, -0.04))
# Each joint starts and ends within this many radians of the ready pose, with this much room.
SPREAD, ROOM = np.array([1.5, 0.6, 0.6, 0.6, 1.0, 0.6, 1.0]), 0.01
# Seconds from when the ball is first seen until it would hit; and from then until the trial ends.
WARNING, AFTERWARDS = (0.6, 1.5), 4.0
# It may come this many seconds before the motion or after it.
EARLY_OR_LATE = 0.3
# No joint can take the base and the shoulder out of its way, so it passes these this far off.
COLUMN, COLUMN_ROOM = np.outer(np.linspace(0, 0.35, 8), (0, 0, 1)), 0.25
# In every other trial it is seen as a camera would: at every second step, with this much noise.
NOISE = 0.001


class Throw(NamedTuple):
    """The ball is at `place` at `time`, in seconds after the goal is given. seen: first then."""

    start: np.ndarray
    goal: np.ndarray
    place: np.ndarray
    velocity: np.ndarray
    time: float
    seen: float
    noisy: bool

    def ball(self, time: float, error: np.ndarray | float = 0.0) -> dict[str, Obstacle]:
        position = self.place + (time - self.time) * self.velocity + error
        return {"ball": Obstacle(sphere=RADIUS, position=position)}


def draw(planner: Planner, seed: int) -> Throw:
    """At any sphere from the elbow on, from any direction, so that the plain route would be hit."""
    rng, body, rate = np.random.default_rng(seed), planner.checker.body, planner.task.rate
    planner.set_obstacles({"table": TABLE})
    while True:
        start, goal = ends = READY + SPREAD * rng.uniform(-1, 1, (2, len(READY)))
        if planner.checker.distances(ends).min() < ROOM:
            continue
        planner.reset()
        planner.set_goal(goal)
        planner.act(np.append(start, 0 * start))
        route = planner.route
        time = rng.uniform(-EARLY_OR_LATE, len(route) / rate + EARLY_OR_LATE)
        spheres = body.centres(route[int(np.clip(time * rate, 0, len(route) - 1))])
        place = rng.choice(spheres[body.owners >= body.tree.index("panda_link4")])
        direction = rng.normal(size=3)
        direction /= np.linalg.norm(direction)
        seen, noisy = time - rng.uniform(*WARNING), seed % 2 == 1
        throw = Throw(start, goal, place, SPEED * direction, time, seen, noisy)
        passes = np.linalg.norm(np.cross(COLUMN - place, direction), axis=1).min()
        # It must not come out of nowhere, right beside the arm.
        appears = body.centres(route[int(np.clip(seen * rate, 0, len(route) - 1))])
        first = throw.ball(seen)["ball"].position
        if passes > COLUMN_ROOM and np.linalg.norm(appears - first, axis=1).min() > 0.25:
            return throw


def play(planner: Planner, robot: Simulator, throw: Throw) -> tuple[np.ndarray, float]:
    """The states, and the time of the first."""
    rate, rng = planner.task.rate, np.random.default_rng(0)
    first = math.floor(min(throw.seen, 0) * rate)
    states = [robot.reset(0, np.append(throw.start, 0 * throw.start))]
    planner.reset()
    planner.set_obstacles({"table": TABLE})
    planner.set_goal(throw.start)
    for step in range(first, round((throw.time + AFTERWARDS) * rate)):
        if step == 0:
            planner.set_goal(throw.goal)
        if step / rate >= throw.seen and not (throw.noisy and step % 2):
            error = rng.normal(0, NOISE, 3) if throw.noisy else 0.0
            planner.set_obstacles({"table": TABLE} | throw.ball(step / rate, error))
        states.append(robot.step(planner.act(states[-1]))[0])
    return np.array(states), first / rate


def least_distance(judge: Judge, throw: Throw, states: np.ndarray, first: float, rate: float):
    """To the table and the arm itself, and to the ball in the seconds around its passing."""
    times, positions = refined(states, rate)
    near = (first + times >= throw.seen) & (first + times < throw.time + WARNING[1])
    moments = zip(first + times[near][::2], positions[near][::2], strict=True)
    balls = [judge.least_distance(throw.ball(time), q[None]) for time, q in moments]
    return min(judge.least_distance({"table": TABLE}, positions[::4]), *balls)


def dodging(folder: Path, planner: Planner | None = None) -> Iterator[Row]:
    """planner: in place of one that is trained for the Panda that lags."""
    planner, judge = planner or trained(lagging_panda(folder)), Judge(folder)
    distances, arrivals = [], 0
    with closing(make_simulator(planner.task)) as robot:
        for seed in range(TRIALS):
            throw = draw(planner, seed)
            states, first = play(planner, robot, throw)
            distances.append(least_distance(judge, throw, states, first, planner.task.rate))
            arrivals += abs(states[-1, : len(READY)] - throw.goal).max() <= JOINT_ANGLE
    clear = sum(distance > 0 for distance in distances)
    yield Row(
        f"a ball that crosses the arm's path at {SPEED} m/s",
        f"no contact in {TRIALS} of {TRIALS}",
        f"no contact in {clear}, and {arrivals} then at the goal; "
        f"the closest came within {min(distances) * 1000:.1f} mm",
        clear == TRIALS,
    )
