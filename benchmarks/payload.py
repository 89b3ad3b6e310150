"""A Panda under effort picks up a payload that its model does not know of, and puts it down."""

from collections.abc import Iterator
from contextlib import closing
from time import thread_time
from typing import NamedTuple

import numpy as np

from benchmarks.effort_arms import arm_task
from benchmarks.runs import trained
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.faults import Fault
from lookahead_planner.simulators import make_simulator
from lookahead_planner.supervision.pilot import Pilot
from lookahead_planner.supervision.states import Reading

SEEDS, KILOGRAMS, NEAR, MOST_SECONDS = 6, 2.0, 0.002, 3.0
# Each part of a run lasts this long.
PART_SECONDS = 5.0
# A learned payload may leave this many times the error that there was without it.
AS_WELL = 1.5


class Run:
    """One arm under its supervisor's checks, going to and fro between two drawn goals."""

    def __init__(self, planner: Planner, simulator, task, seed: int) -> None:
        self._goals = [start_episode(simulator, task, 100 + seed).goal]
        self.episode = start_episode(simulator, task, seed)
        self._goals.append(self.episode.goal)
        self._planner, self._simulator, self._task = planner, simulator, task
        self._pilot = Pilot(task, planner, robot=True, gentle=False)
        self._pilot.begin(0.0, self.episode.state.tolist())
        self.reviews: list[float] = []
        self._descents: list[np.ndarray] = []  # of the tool, at each step of each move

    def part(self, move: bool, kilograms: float = 0.0) -> np.ndarray:
        """The tool's distance from where it should be, at each step from that of any payload on."""
        task, pilot, episode, poses = self._task, self._pilot, self.episode, []
        if move:
            self._goals.reverse()
            pilot.send_goal(list(task.joints), self._goals[0].tolist())
            pilot.steer()
        # The worst time for a payload is when the tool goes down fastest, as it did last time.
        first = int(self._descents[-2].argmax()) if move and kilograms else 0
        for step in range(round(PART_SECONDS * task.rate)):
            if step == first:
                self._simulator.pick_up(kilograms)
            action = pilot.decide(episode.steps / task.rate, Reading(episode.state.tolist()), None)
            poses.append([episode.state[: len(task.joints)], self._planner.reference])
            episode.step(action)
            started = thread_time()
            pilot.review()
            self.reviews.append(thread_time() - started)
        tool = self._planner.tool_pose(poses)[0]
        self._descents += [-np.diff(tool[:, 1, 2])] * move
        return np.linalg.norm(tool[first:, 0] - tool[first:, 1], axis=1)

    def round_trip(self) -> float:
        """The root mean square of that distance, after one move for the model to catch up in."""
        errors = [self.part(move=True) for _ in range(3)]
        return float(np.sqrt(np.square(errors[1:]).mean()))

    def recovery(self, move: bool, kilograms: float) -> tuple[float, float]:
        """The seconds until the tool stays near, and the furthest that it got."""
        errors = self.part(move, kilograms)
        return (np.flatnonzero(errors > NEAR).max(initial=-1) + 1) / self._task.rate, errors.max()

    def pick_up_in_motion(self) -> tuple[float, float]:
        """The worse `recovery` of the two ways."""
        first = self.recovery(True, KILOGRAMS)
        self.part(False, -KILOGRAMS)
        seconds, furthest = np.maximum(first, self.recovery(True, KILOGRAMS))
        return seconds, furthest


class Figures(NamedTuple):
    """resting, moving: as from `Run.recovery`. tracking: before, with and after the payload."""

    resting: tuple[float, float]
    moving: tuple[float, float]
    tracking: tuple[float, float, float]
    review: float


def _figures(planner: Planner, task, seed: int) -> Figures | str:
    """Or else what went wrong."""
    with closing(make_simulator(task)) as simulator:
        run = Run(planner, simulator, task, seed)
        try:
            before = run.round_trip()
            resting, loaded = run.recovery(False, KILOGRAMS), run.round_trip()
            run.part(False, -KILOGRAMS)
            after, moving = run.round_trip(), run.pick_up_in_motion()
        except Fault as fault:
            return f"seed {seed} stopped: {fault}"
    if trouble := run.episode.summary()["crossed"] or run.episode.contact:
        return f"seed {seed}: {trouble}"
    return Figures(resting, moving, (before, loaded, after), max(run.reviews))


def payload(seeds: int | None = None) -> Iterator[Row]:
    """In odd seeds the drives cancel gravity."""
    tasks = [arm_task("panda", seed) for seed in range(seeds or SEEDS)]
    taught = [trained(task, seed) for seed, task in enumerate(tasks)]
    for learn in (False, True):
        results = [
            _figures(Planner(planner.task, planner.model, learn=learn), task, seed)
            for seed, (task, planner) in enumerate(zip(tasks, taught, strict=True))
        ]
        yield from _rows(results, learn)


def _rows(results: list[Figures | str], learn: bool) -> Iterator[Row]:
    what = f"Panda under effort, {KILOGRAMS:g} kg, {'with' if learn else 'no'} `--learn`"
    troubles = [result for result in results if isinstance(result, str)]
    counted = "; ".join([f"{len(results) - len(troubles)} of {len(results)}", *troubles])
    yield Row(f"{what}: runs with no stop, crossed limit or contact", "all", counted, not troubles)
    if not (good := [result for result in results if isinstance(result, Figures)]):
        return
    resting, moving, tracking, reviews = map(np.array, zip(*good, strict=True))
    for when, (seconds, furthest) in (("at rest", resting.max(0)), ("in motion", moving.max(0))):
        yield Row(
            f"{what}: picked up {when}, the worst run",
            f"within {1e3 * NEAR:g} mm again in {MOST_SECONDS:g} s",
            f"in {seconds:.2f} s, from {1e3 * furthest:.1f} mm",
            seconds <= MOST_SECONDS,
        )
    before, loaded, after = 1e3 * tracking.mean(0)
    yield Row(
        f"{what}: the tool's rms error in later moves",
        f"under {AS_WELL:g} times that before" if learn else "",
        f"{before:.3f} mm before, {loaded:.3f} with it, {after:.3f} once it is put down",
        max(loaded, after) < AS_WELL * before if learn else None,
    )
    yield Row(f"{what}: the longest work after a command", "", f"{1e3 * reviews.max():.2f} ms")
