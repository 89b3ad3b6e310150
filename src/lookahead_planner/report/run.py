"""What a bag shows of one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.bags.clocks import Clock
from lookahead_planner.bags.description import Description
from lookahead_planner.faults import Kind
from lookahead_planner.kinematics.sketch import Sketch
from lookahead_planner.recording import Recording
from lookahead_planner.report.obstacles import Stay
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask

# Of a joint that turns, and of one that slides.
UNITS = {"position": ("rad", "m"), "velocity": ("rad/s", "m/s"), "effort": ("N m", "N")}


class Series(NamedTuple):
    """times: (n,), rising, on the recorder's clock. values: (n, ...)."""

    times: Doubles
    values: NDArray[Any]

    def rows(self, times: Doubles) -> NDArray[np.int64]:
        """The last value that had come by each of these times; -1 before the first."""
        return np.searchsorted(self.times, times, "right") - 1

    def at(self, times: Doubles) -> NDArray[Any]:
        """Those values; NaN before the first."""
        rows = self.rows(times)
        return np.where(rows < 0, np.nan, self.values[rows]) if len(self.times) else times * np.nan


NOTHING = Series(np.zeros(0), np.zeros(0))


class Stop(NamedTuple):
    """For a fault. time: on the recorder's clock."""

    time: float
    kind: Kind | None
    words: str


class Forecast(NamedTuple):
    """A plan. times: (steps,), on the run's clock. positions: (steps,) for each joint."""

    times: Doubles
    positions: dict[str, Doubles]


@dataclass
class Run:
    """Times are seconds on the recorder's clock, unless said otherwise.

    clock: turns those into the run's own, which follows the states' stamps from 0.
    steps: when each control step's command came or, if there are none, each state.
    positions: by joint, or by number of an environment's observation.
    decision_times, missed, drifts, rewards: (steps,), NaN where they are not known.
    episodes: the first step of each. stale: (n, 2) spans with no news, on the run's clock.
    counted: missed deadlines and decisions, by the last diagnostics. status: their words.
    figures: of those diagnostics. clearance: the least that any gave, and between what.
    recording: makes what a model is scored on. notes: what a reader should know of the bag.
    smoothed: its commands are the control points of a spline.
    tool_goals: as in `tool_goals_at`. obstacles: those of a topic. clearances: at each decision.
    simulator: its engine and settings, if it told them.
    """

    path: Path
    about: Description | None
    task: AnyTask | None
    clock: Clock
    steps: Doubles
    positions: dict[str, Series] = field(default_factory=dict)
    velocities: dict[str, Series] = field(default_factory=dict)
    goals: dict[str, Series] = field(default_factory=dict)
    commands: dict[str, Series] = field(default_factory=dict)
    images: Series = NOTHING
    targets: Series = NOTHING
    plans: list[Forecast] = field(default_factory=list)
    deadline: float | None = None
    decision_times: Doubles = field(init=False)
    missed: Doubles = field(init=False)
    drifts: Doubles = field(init=False)
    rewards: Doubles = field(init=False)
    episodes: NDArray[np.int64] = field(init=False)
    stops: list[Stop] = field(default_factory=list)
    stale: Doubles = field(default_factory=lambda: np.zeros((0, 2)))
    dropped: int = 0
    status: str = ""
    smoothed: bool = False
    figures: dict[str, str] = field(default_factory=dict)
    clearance: tuple[float, str] | None = None
    unfinished: bool = False
    counted: tuple[int, int] = (0, 0)
    recording: Callable[[], Recording] | None = None
    notes: list[str] = field(default_factory=list)
    sketch: Sketch | None = None
    tool_goals: Series = NOTHING
    obstacles: list[Stay] = field(default_factory=list)
    clearances: Series = NOTHING
    simulator: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def end(self) -> float:
        """Of its states, steps and stops, on the run's clock."""
        later = self.clock.at(np.array([*self.steps[-1:], *(stop.time for stop in self.stops)]))
        return float(later.max(initial=self.clock.times.max()))

    @property
    def robot(self) -> RobotTask | None:
        """The task, if it is known and has joints."""
        return self.task if isinstance(self.task, RobotTask) else None

    @property
    def stepwise(self) -> bool:
        """Whether it is a grid's, whose seconds mean nothing."""
        return bool(len(self.images.times))

    def shown(self, times: Doubles) -> Doubles:
        """Times on the run's clock as a reader gets them: seconds, or else numbers of steps."""
        if not self.stepwise:
            return times
        return np.asarray(self.clock.at(self.steps).searchsorted(times), float)

    def when(self, time: float) -> str:
        """The same in words."""
        (shown,) = self.shown(np.array([time]))
        return f"step {shown:.0f}" if self.stepwise else f"{shown:.2f} s"

    def unit(self, joint: str, quantity: str = "position") -> str:
        turning, sliding = UNITS[quantity]
        if self.sketch:
            return sliding if self.sketch.slides(joint) else turning
        if self.robot and self.robot.joints[joint].continuous:
            return turning
        return f"{turning} or {sliding}"

    def asked(self, parameter: str) -> bool:
        """Whether the planner is known to have had this parameter set."""
        return bool(self.about and self.about.parameters.get(parameter))

    def in_stale_span(self, times: Doubles, after: float = 0.0) -> Mask:
        """times: on the run's clock. after: seconds by which each span is lengthened."""
        begun = np.searchsorted(np.sort(self.stale[:, 0]), times, "right")
        return np.asarray(begun > np.searchsorted(np.sort(self.stale[:, 1]) + after, times))
