"""Reach a task's simulator through its entry point; this package imports none by name."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.environments import SIMULATORS, make_environment
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle

ANY_URDF = "urdf"
# Keys of `simulation` that an episode applies to any simulator's states.
SENSING = ("position_noise", "velocity_noise", "position_step", "velocity_step")
State = Doubles
Image = NDArray[np.uint8]


class Touch(NamedTuple):
    """other: the name of an obstacle, or of another link."""

    link: str
    other: str


class Geometry(Protocol):
    """A simulated robot's shape among its obstacles. positions: (joints,), the task's."""

    def set_obstacles(self, obstacles: Mapping[str, Obstacle]) -> None:
        """Replace those that were set this way; the task's own stay."""

    def contact(self, positions: Doubles) -> Touch | None:
        """Something that the robot touches there, if anything."""

    def link_pose(self, link: str, positions: Doubles) -> tuple[Doubles, Doubles]:
        """The link's position, (3,), and its quaternion, (4,)."""


class Simulator(Protocol):
    """A simulated robot. A state is every position, then every velocity.

    For a spatial task it may have a `geometry`, which is a `Geometry`. Without one, it is judged
    on the planner's spheres.
    """

    def reset(self, seed: int, state: State | None = None) -> State:
        """Start from `state`, or from the seed's own start."""

    def step(self, action: State) -> tuple[State, float | None]:
        """Hold a command for one control period; return the next state and the reward.

        With a reward of None, the task's own cost counts.
        """

    def close(self) -> None:
        """Free the window and the physics engine."""


class GridSimulator(Protocol):
    """A simulated grid world. Images are 0 or 1. actions: how many there are."""

    actions: int

    def reset(self, seed: int) -> tuple[Image, Image]:
        """The first image, and the target."""

    def step(self, action: int) -> tuple[Image, float]:
        """The next image and the reward."""

    @property
    def solved(self) -> bool:
        """Whether the target is built."""

    def play(self, rng: np.random.Generator, actions: Any) -> tuple[Iterator[Image], Image]:
        """For learning: take actions, (steps, worlds), in varied worlds side by side.

        Returns the worlds' images before the first step and after each, and their targets.
        """

    def text(self) -> str:
        """The world and its target, drawn for a terminal."""

    def close(self) -> None:
        """Free the window and the physics engine."""


@dataclass(frozen=True)
class World:
    """What an entry point gives. A world with no joints is for tasks with a grid.

    engines: by name, the default first, a callable `(task, gui)` that returns the simulator.
    flaws: the keys of `simulation` that it takes, besides those of the sensors.
    """

    engines: dict[str, Callable[[Any, bool], Any]]
    joints: tuple[str, ...] = ()
    commanded: tuple[str, ...] = ()
    interface: str = "effort"
    flaws: tuple[str, ...] = ()

    def __str__(self) -> str:
        joints = f"{list(self.joints)} with {self.interface} commands for {list(self.commanded)}"
        return joints if self.joints else "a grid"


def make_simulator(task: Task, engine: str | None = None, gui: bool = False) -> Any:
    """The task's URDF, or the simulator that it names, or else the one that has its joints."""
    engine = engine_for(task, engine)
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if gui and not any(map(os.environ.get, screens)):
        raise LookaheadError("there is no display to show a window on: DISPLAY is not set")
    return _find_world(task).engines[engine](task, gui)


def engine_for(task: Task, wanted: str | None) -> str:
    """The name of that one of its simulator's engines, or of the first."""
    engines = _find_world(task).engines
    if (engine := (wanted or next(iter(engines))).lower()) not in engines:
        raise LookaheadError(f"no simulator engine '{engine}'; {suggest(engine, engines)}")
    return engine


def _find_world(task: Task) -> World:
    if isinstance(task, GymTask):
        name = task.environment
        return World(
            {
                "gym": lambda _, gui: make_environment(
                    name, **{"render_mode": "human"} if gui else {}
                )
            }
        )
    points = {point.name: point for point in entry_points(group=SIMULATORS)}
    robot = task if isinstance(task, RobotTask) else None
    named = task.simulator or (ANY_URDF if robot and robot.simulation else None)
    if named and named not in points:
        raise LookaheadError(f"no simulator '{named}'; {suggest(named, points)}")
    names = [named] if named else sorted(points.keys() - {ANY_URDF})
    worlds: dict[str, World] = {name: points[name].load() for name in names}
    if named == ANY_URDF:
        return worlds[ANY_URDF]
    if named and robot and robot.simulation:
        stated = robot.simulation.model_dump(exclude_defaults=True)
        for key in stated.keys() - {*SENSING, *worlds[named].flaws}:
            raise LookaheadError(f"the simulator '{named}' takes no 'simulation.{key}'")
    wanted = World({})
    if robot:
        wanted = World({}, tuple(robot.joints), tuple(robot.commanded), robot.interface)
    world = next((w for w in worlds.values() if str(w) == str(wanted)), None)
    if world is None:
        offered = "; ".join(f"'{name}' has {other}" for name, other in worlds.items())
        raise LookaheadError(
            f"no simulator has {wanted}; {offered or 'none is installed'}. For your own robot, "
            "name its URDF under 'simulation', or work with the real one and its bags"
        )
    return world
