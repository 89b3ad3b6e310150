"""One episode of a task in its simulator, and how well it went."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.costs.limits import MARGIN
from lookahead_planner.costs.score import Score
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.simulators import Geometry, GridSimulator, Simulator, State
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.environments import Ending
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.joint import Crossing, Joint, Start, worst_crossing
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle, Pose

SETTLED_STEPS = 20
# For an environment with no time limit of its own.
UNLIMITED_STEPS = 1000
# An environment that seeds NumPy's `RandomState`, as DMControl's do, takes no more than this.
SEED_BITS = 32
# A start or a goal that is not free is drawn up to this many times.
DRAWS = 1000
# An arm may sag as its brakes let go, so it is parked where it stays clear after so many
# random moves, of this share of each joint's range.
PARKING_MOVES, PARKING_ROOM = 12, 0.02
# Within a step, contacts are looked for at poses this far apart, in rad or m, or at this many.
SWEEP, MOST_POSES = 0.01, 64


class Episode(ABC):
    """goal: what to give `Planner.set_goal`, if the simulator and not the task decides it."""

    state: Any
    goal: Any = None
    has_goal = True

    def __init__(self, steps: int) -> None:
        self.length, self.steps, self.total = steps, 0, 0.0

    def step(self, action: Any) -> float:
        """Apply an action, and return its reward."""
        self.state, reward = self._step(action)
        self.total += reward
        self.steps += 1
        return reward

    @property
    def over(self) -> bool:
        return self.steps >= self.length

    def summary(self) -> dict[str, Any]:
        """The result so far, as JSON values."""
        return {"steps": self.steps, "return": self.total, "success": self.success}

    @property
    @abstractmethod
    def success(self) -> bool | None: ...

    @abstractmethod
    def check(self, action: Any) -> None:
        """Raise for an action that the simulator cannot take."""

    @abstractmethod
    def describe(self) -> str:
        """The present state for a terminal: a line, and perhaps a picture under it."""

    @abstractmethod
    def _step(self, action: Any) -> tuple[Any, float]: ...


class JointEpisode(Episode):
    """Starts in the task's `start` ranges, or the simulator's own way if it has none.

    Success is being within `tolerance` of the goal, in every joint whose position has a cost, over
    the last 20 steps or the last second, whichever is longer, with no limit crossed on the way. It
    is judged on the true state; `state` is what the sensors read.
    """

    def __init__(self, simulator: Simulator, task: RobotTask, seed: int, steps: int) -> None:
        super().__init__(steps)
        self._simulator, self._task, self._rng = simulator, task, np.random.default_rng(seed)
        true = self._start(seed)
        if task.draws_goals:
            joints = self._task.joints.values()
            self.goal = self._draw([_goals(joint.start or Start(), joint) for joint in joints])
            self._task = self._task.with_goal(self.goal)
        task = self._task
        self._score = Score(task)
        self._joints = [(i, j) for i, j in enumerate(task.joints.values()) if j.cost.position]
        self._targets = [joint.target for joint in task.joints.values()]
        self._needed, self._settled = settled_steps(task), 0
        self._largest_error = self._largest_command = 0.0
        self._command = [0.0] * len(task.commanded)
        self._crossing: Crossing | None = None
        self._judge(true)
        self._first, self.state = true, self._sense(true)

    @property
    def braked(self) -> bool:
        """Whether the robot stays where it is for as long as it gets no command."""
        still = not self._first[len(self._targets) :].any()
        return self._task.has_brakes and still and not self.steps

    def wait(self) -> None:
        """Read the sensors of a robot that is `braked` again."""
        self.state = self._sense(self._first)

    def _start(self, seed: int) -> State:
        joints = list(self._task.joints.values())
        if not any(joint.start for joint in joints):
            return self._simulator.reset(seed, None)
        ranges = [joint.start or Start() for joint in joints]
        places = [_inside(r.position, j) for r, j in zip(ranges, joints, strict=True)]
        return self._simulator.reset(seed, self._draw(places + [r.velocity for r in ranges]))

    def _draw(self, ranges: list[tuple[float, float]]) -> State:
        return np.asarray(self._rng.uniform(*np.transpose(ranges)))

    def aim(self, positions: list[float], velocities: list[float]) -> None:
        """Judge the next step by another goal, which moves on by these velocities if it has any."""
        if len(positions) != len(self._targets) or len(velocities) not in (0, len(positions)):
            return
        targets = (np.add(positions, np.divide(velocities or 0.0, self._task.rate))).tolist()
        if targets != self._targets:
            self._targets, self._score = targets, Score(self._task.with_goal(targets))

    def check(self, action: Any) -> None:
        if len(action) != len(self._command) or not np.isfinite(action).all():
            raise LookaheadError(
                f"a command is {len(self._command)} finite numbers, not {action[:20]}"
            )

    def _step(self, action: Any) -> tuple[Any, float]:
        state, reward = self._simulator.step(np.asarray(action))
        self._settled = self._settled + 1 if self._judge(state) else 0
        self._command = list(map(float, action))
        self._largest_error = max(self._largest_error, self._error)
        self._largest_command = max(self._largest_command, *map(abs, self._command))
        if reward is None:
            reward = -self._cost(state, np.asarray(action))
        return self._sense(state), reward

    def _cost(self, state: State, action: Doubles) -> float:
        return float(self._score(state, action))

    def _judge(self, state: State) -> bool:
        """Note the distance from the goal and any crossed limit. Return whether it is there."""
        numbers = state.tolist()
        errors = [
            (abs(j.offset(numbers[i], self._targets[i])), j.tolerance) for i, j in self._joints
        ]
        self._error = max((error for error, _ in errors), default=0.0)
        if crossing := self._task.crossed(numbers):
            self._crossing = worst_crossing(self._crossing, crossing)
        return all(error <= most for error, most in errors)

    def _sense(self, state: State) -> State:
        if not (scene := self._task.simulation):
            return state
        noise = np.repeat([scene.position_noise, scene.velocity_noise], len(state) // 2)
        readings = np.asarray(self._rng.normal(state, noise))
        steps = scene.position_step, scene.velocity_step
        for part, step in zip(readings.reshape(2, -1), steps, strict=True):
            if step:
                part[:] = np.round(part / step) * step
        return readings

    @property
    def success(self) -> bool:
        return self._settled >= self._needed and not self._crossing

    def summary(self) -> dict[str, Any]:
        """Errors are the furthest joint's distance from its goal."""
        return super().summary() | {
            "final_error": self._error,
            "largest_error": self._largest_error,
            "largest_command": self._largest_command,
            "inside_limits": not self._crossing,
            "crossed": str(self._crossing) if self._crossing else None,
        }

    def describe(self) -> str:
        command = " ".join(f"{u:+.2f}" for u in self._command[:3])
        return f"error {self._error:.3f}  command {command}  return {self.total:.1f}"


class SpatialEpisode(JointEpisode):
    """An episode of a spatial task. Its start and any drawn goal are free, and a contact fails it.

    With a tool goal, success is by `tool.tolerance`, a step costs the tool's weighted errors, and
    errors are the tool's distance. Otherwise a joint with no goal is to hold where it starts.
    contact: the first, in words. watches: whether to look for one, which doubles a step's time.
    """

    def __init__(
        self,
        simulator: Simulator,
        task: RobotTask,
        seed: int,
        steps: int,
        obstacles: Mapping[str, Obstacle],
    ) -> None:
        from lookahead_planner.free_space import FreeSpace  # other tasks need none of its code

        self._space = FreeSpace(task)
        self._geometry: Geometry = getattr(simulator, "geometry", None) or self._space
        self._space.set_obstacles(obstacles)
        self.set_obstacles(obstacles)
        self._tool_goal = task.tool.goal if task.tool else None
        self._tool_errors: tuple[float, float] | None = None
        self._positions: Doubles | None = None
        self.contact: str | None = None
        self.watches = not self._space.body.shapeless
        super().__init__(simulator, task, seed, steps)

    def set_obstacles(self, obstacles: Mapping[str, Obstacle]) -> None:
        """Replace those that were set this way; the task's own stay."""
        self._geometry.set_obstacles(obstacles)

    def aim_tool(self, goal: Pose | None) -> None:
        """Judge the next steps by this goal of the tool or, with None, by the joints' goals."""
        self._tool_goal = goal

    def _start(self, seed: int) -> State:
        state, task = super()._start(seed), self._task
        joints = list(task.joints.values())
        # Under efforts and with no brakes, or with a passive joint, gravity decides where it rests.
        hangs = task.swings or (task.interface == "effort" and not task.has_brakes)
        if not (any(joint.start for joint in joints) or hangs):
            state = self._rest_free(seed, state)
        held = zip(joints, task.aims, state, strict=False)
        self._task = task.with_goal([joint.target if aims else x for joint, aims, x in held])
        return state

    def _rest_free(self, seed: int, state: State) -> State:
        """The resting state or, if that is not free, one near it that is."""
        joints, whole = self._task.joints.values(), (-math.pi, math.pi)
        low, high = np.transpose([_inside(joint.position or whole, joint) for joint in joints])
        rest, anywhere = state[: len(joints)], self._rng.uniform(low, high, (DRAWS, len(joints)))
        poses = rest + np.linspace(0, 1, DRAWS)[:, None] * (anywhere - rest)
        ways = self._rng.choice([-1, 1], (PARKING_MOVES * self._task.has_brakes, len(joints)))
        if first := self._space.first_free(
            poses, self._geometry, PARKING_ROOM * (high - low) * ways
        ):
            return self._simulator.reset(seed, np.pad(poses[first], (0, len(joints))))
        return state

    def _draw(self, ranges: list[tuple[float, float]]) -> State:
        low, high = np.transpose(ranges)
        drawn = self._rng.uniform(low, high, (DRAWS, len(low)))
        poses = drawn[:, : len(self._task.joints)]
        return np.asarray(drawn[self._space.first_free(poses, self._geometry)])

    def _judge(self, state: State) -> bool:
        there, positions = super()._judge(state), state[: len(self._task.joints)].copy()
        if self.watches and not self.contact:
            self.contact = self._contact_on_the_way(positions)
        self._positions, self._tool_errors = positions, None
        if not ((tool := self._task.tool) and (goal := self._tool_goal)):
            return there
        position, orientation = self._geometry.link_pose(tool.link, positions)
        self._error = math.dist(position, goal.position)
        angle = float(angle_between(orientation, goal.orientation)) if goal.orientation else 0.0
        self._tool_errors = self._error, angle
        return self._error <= tool.tolerance.position and angle <= tool.tolerance.orientation

    def _contact_on_the_way(self, positions: Doubles) -> str | None:
        started = self._positions is not None
        before = positions if self._positions is None else self._positions
        move = shortest(positions - before, self._task.wraps[: len(positions)])
        count = math.ceil(np.clip(np.nan_to_num(np.abs(move).max() / SWEEP), 1, MOST_POSES))
        for k in range(1, count + 1):
            if touch := self._geometry.contact(before + move * (k / count)):
                seconds = (self.steps + started * k / count) / self._task.rate
                return f"link '{touch.link}' touched '{touch.other}' at {seconds:.2f} s"
        return None

    def _cost(self, state: State, action: Doubles) -> float:
        if not ((tool := self._task.tool) and self._tool_errors):
            return super()._cost(state, action)
        distance, angle = self._tool_errors
        return tool.cost.position * distance**2 + tool.cost.orientation * angle**2

    @property
    def success(self) -> bool:
        return super().success and not self.contact

    def summary(self) -> dict[str, Any]:
        """The tool's errors are in metres and radians, or None with no tool goal."""
        distance, angle = self._tool_errors or (None, None)
        tool = {"tool_position_error": distance, "tool_orientation_error": angle}
        return super().summary() | {"contact": self.contact} | tool


class GridEpisode(Episode):
    """Ends as soon as the simulator says that the target is built."""

    def __init__(self, simulator: GridSimulator, seed: int, steps: int) -> None:
        super().__init__(steps)
        self._simulator = simulator
        self.state, self.goal = simulator.reset(seed)

    def check(self, action: Any) -> None:
        if not 0 <= action < self._simulator.actions:
            raise LookaheadError(
                f"an action is from 0 to {self._simulator.actions - 1}, not {action}"
            )

    def _step(self, action: Any) -> tuple[Any, float]:
        return self._simulator.step(action)

    @property
    def success(self) -> bool:
        return self._simulator.solved

    @property
    def over(self) -> bool:
        return self.success or super().over

    def describe(self) -> str:
        return f"return {self.total:.1f}\n{self._simulator.text()}"


class GymEpisode(Episode):
    """One episode or, given `steps`, as many as fill them. The result is of the last whole one.

    Success is the environment's `is_success`, or else reaching its reward threshold, or else None.
    reward, ending: of the last step. After an episode's end, the next step only starts a new one.
    """

    has_goal = False

    def __init__(self, env: Any, task: GymTask, seed: int, steps: int | None) -> None:
        stated = task.steps if "steps" in task.model_fields_set else None
        super().__init__(steps or stated or task.spaces.steps or UNLIMITED_STEPS)
        self._env, self._spaces, self._many = env, task.spaces, bool(steps)
        self.returns: list[float] = []
        self._success: bool | None = None
        if seed >> SEED_BITS:  # a remainder would give training the starts that `eval` has
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._begin(seed)

    def _begin(self, seed: int | None) -> None:
        self.state = self._spaces.to_state(self._env.reset(seed=seed)[0])
        self.total, self.reward, self.ending = 0.0, 0.0, Ending.FIRST

    @property
    def ended(self) -> bool:
        return self.ending in (Ending.TERMINATED, Ending.TRUNCATED)

    def check(self, action: Any) -> None:
        if not np.isfinite(self._spaces.to_numbers(action)).all():
            raise LookaheadError(f"an action has to be finite, not {action}")

    def step(self, action: Any) -> float:
        if self.ended:
            self._begin(None)
            return 0.0
        super().step(action)
        if self.ended or (self.over and not self.returns):
            self.returns.append(self.total)
            least = self._env.spec.reward_threshold
            success = self._info.get("is_success", None if least is None else self.total >= least)
            self._success = None if success is None else bool(success)
        return self.reward

    def _step(self, action: Any) -> tuple[Any, float]:
        taken = self._spaces.to_action(self._spaces.to_numbers(action))
        state, reward, terminated, truncated, self._info = self._env.step(taken)
        self.ending = (
            Ending.TERMINATED if terminated else Ending.TRUNCATED if truncated else Ending.GOING
        )
        self.reward = float(reward)
        return self._spaces.to_state(state), self.reward

    @property
    def success(self) -> bool | None:
        return self._success

    @property
    def over(self) -> bool:
        return super().over or (self.ended and not self._many)

    def summary(self) -> dict[str, Any]:
        last = {"return": self.returns[-1]} if self.returns else {}
        return super().summary() | last | ({"returns": self.returns} if self._many else {})

    def describe(self) -> str:
        return f"episodes {len(self.returns)}  return {(self.returns or [self.total])[-1]:.1f}"


def settled_steps(task: Task) -> int:
    """For how long joints have to stay at their goal."""
    return max(SETTLED_STEPS, round(task.rate))


def _inside(places: tuple[float, float], joint: Joint) -> tuple[float, float]:
    """The part of a range that keeps clear of the position limits, or else the nearest place."""
    low, high = joint.position or places
    clear = MARGIN * (high - low) * bool(joint.position)
    first, last = np.clip(places, low + clear, high - clear)
    return first, last


def _goals(start: Start, joint: Joint) -> tuple[float, float]:
    """The range to draw a goal from, less what the limits bar."""
    if not start.goal:
        return joint.target, joint.target
    return start.goal if all(map(joint.allows, start.goal)) else _inside(start.goal, joint)


def from_rest(task: RobotTask) -> RobotTask:
    """The task with no `start` ranges, so that a simulated URDF starts as a real robot would."""
    joints = {name: joint.model_copy(update={"start": None}) for name, joint in task.joints.items()}
    return task.model_copy(update={"joints": joints})


def start_episode(
    simulator: Any,
    task: Task,
    seed: int,
    steps: int | None = None,
    obstacles: Mapping[str, Obstacle] | None = None,
) -> Episode:
    """Reset a simulator. The episode has the task's `steps` unless others are given.

    obstacles: for a spatial task, those that are there at the start besides its own.
    """
    if isinstance(task, GymTask):
        return GymEpisode(simulator, task, seed, steps)
    if isinstance(task, RobotTask) and task.spatial:
        return SpatialEpisode(simulator, task, seed, steps or task.steps, obstacles or {})
    if isinstance(task, RobotTask):
        return JointEpisode(simulator, task, seed, steps or task.steps)
    return GridEpisode(simulator, seed, steps or task.steps)
