"""Reach a task's simulator through its entry point; this package imports none by name."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.task import Start, Task

GROUP = "lookahead_planner.simulators"
State = NDArray[np.float64]


class Simulator(Protocol):
    """A simulated robot. A state is every position, then every velocity."""

    def reset(self, seed: int, state: State | None = None) -> State:
        """Start from `state`, or from the seed's own start."""

    def step(self, action: State) -> tuple[State, float]:
        """Hold a command for one control period; return the next state and the reward."""

    def close(self) -> None:
        """Free the window and the physics engine."""


@dataclass(frozen=True)
class World:
    """What an entry point gives.

    engines: by name, the default first, a callable `(time_step, gui)` that returns a `Simulator`.
    """

    joints: tuple[str, ...]
    commanded: tuple[str, ...]
    interface: str
    engines: dict[str, Any]


def make_simulator(task: Task, engine: str | None = None, gui: bool = False) -> Simulator:
    """The simulator that the task names or, if it names none, the one that has its joints."""
    points = {point.name: point for point in entry_points(group=GROUP)}
    if task.simulator and task.simulator not in points:
        raise LookaheadError(f"no simulator '{task.simulator}'; {suggest(task.simulator, points)}")
    names = [task.simulator] if task.simulator else sorted(points)
    worlds: dict[str, World] = {name: points[name].load() for name in names}
    robot = (tuple(task.joints), tuple(task.commanded), task.interface)
    world = next(
        (w for w in worlds.values() if (w.joints, w.commanded, w.interface) == robot), None
    )
    if world is None:
        offered = "; ".join(
            f"'{name}' has {list(w.joints)} with {w.interface} commands for {list(w.commanded)}"
            for name, w in worlds.items()
        )
        raise LookaheadError(
            f"no simulator has the joints {list(task.joints)} with {task.interface} commands "
            f"for {list(task.commanded)}; {offered or 'none is installed'}"
        )
    engine = (engine or next(iter(world.engines))).lower()
    if engine not in world.engines:
        raise LookaheadError(f"no simulator engine '{engine}'; {suggest(engine, world.engines)}")
    simulator: Simulator = world.engines[engine](1 / task.rate, gui)
    return simulator


def start_episode(simulator: Simulator, task: Task, seed: int) -> State:
    """Reset a simulator to the task's `start` ranges, or its own start if the task has none."""
    if not any(joint.start for joint in task.joints.values()):
        return simulator.reset(seed)
    starts = [joint.start or Start() for joint in task.joints.values()]
    low, high = np.transpose([s.position for s in starts] + [s.velocity for s in starts])
    return simulator.reset(seed, np.asarray(np.random.default_rng(seed).uniform(low, high)))
