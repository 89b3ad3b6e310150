"""From fitted servos to a linear model of their answer to the planner's spline."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.learning.resampling import STEPS
from lookahead_planner.learning.servo import MEMORY, Servo, response
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.networks import Network
from lookahead_planner.smoothing import along
from lookahead_planner.tasks.robot import RobotTask

EPISODES, SUBSTEPS = 100, 50
# With no limit stated, a joint is taken to reach its top speed in this many periods.
RISE_STEPS = 4
# The share of steps in which the imagined planner changes its acceleration.
CHANGING = 0.3


class ServoModel:
    """Imagines the servos being driven as briskly as the task allows, and fits one step to that.

    speeds: (joints,), each one's top speed.
    windows: (joints,), seconds over which a velocity is worked out; 0 where a sensor gives it.
    delay: the one at which a state and an action say most of the next state. A lag is part of it.
    """

    def __init__(
        self,
        servos: list[Servo],
        task: RobotTask,
        speeds: Doubles,
        windows: Doubles,
        rng: np.random.Generator,
    ) -> None:
        self._servos, self._speeds, self._rng = servos, speeds, rng
        self._tick = tick = 1 / task.rate / SUBSTEPS
        self._windows = np.rint(windows / tick).clip(1).astype(int)
        latest = max(max(servo.delay, 0) + servo.lag for servo in servos) + windows.max()
        shifts = np.arange(math.ceil(latest / tick) + 1)
        self._skipped = math.ceil(self._windows.max() / SUBSTEPS)
        count = self._skipped + EPISODES * STEPS + len(shifts) // SUBSTEPS + 2
        self._actions = _brisk_commands(task, speeds, count, rng)
        self._paths = _paths(servos, self._actions, tick)
        self._shift = min(shifts[:: len(shifts) // 100 + 1], key=lambda s: self._fit(s)[1])
        self.delay = float(self._shift * tick)
        self._slopes = self._fit(self._shift)[0]

    @property
    def world(self) -> Network:
        """A joint's step follows from its own velocity, and from how far its command leads it."""
        offsets = np.array([servo.offset for servo in self._servos])
        by_velocity, by_lead = self._slopes.transpose(1, 2, 0)
        weight = np.block(
            [
                [np.diag(-a), np.diag(b), np.diag(a)]
                for a, b in zip(by_lead, by_velocity, strict=True)
            ]
        )
        return Network((weight.astype("f4"),), ((by_lead * offsets).astype("f4").ravel(),))

    def timing_error(self, seconds: Doubles) -> Floats:
        """(state,): one step's miss at top speed, if each joint is this early or late."""
        return np.abs(self._slopes[:, 1].T * seconds * self._speeds).astype(np.float32).ravel()

    def episodes(self, poses: Floats) -> Episodes:
        """The imagined run as the robot's sensors would show it, from some of these poses."""
        noise = np.array([servo.noise for servo in self._servos]) * (self._windows > 1)
        paths = self._paths + noise * self._rng.normal(size=self._paths.shape)
        positions, velocities, actions = self._steps(paths, self._shift)
        rows = STEPS * np.arange(EPISODES)[:, None] + np.arange(STEPS + 1)
        moves = self._rng.choice(poses, EPISODES)[:, None] - positions[rows[:, :1]]
        states = np.concatenate([positions[rows] + moves, velocities[rows]], -1)
        sent = actions[rows[:, :-1]] + moves - [servo.offset for servo in self._servos]
        return Episodes(
            states.astype(np.float32), sent.astype(np.float32), np.full(EPISODES, STEPS)
        )

    def _steps(self, paths: Doubles, shift: int) -> tuple[Doubles, Doubles, Doubles]:
        """Positions and velocities so many substeps into each action's period, and the actions."""
        steps = self._skipped + np.arange(EPISODES * STEPS + 1)
        rows = SUBSTEPS * steps + shift
        earlier = np.take_along_axis(paths, rows[:, None] - self._windows, 0)
        velocities = (paths[rows] - earlier) / (self._windows * self._tick)
        return paths[rows], velocities, self._actions[steps]

    def _fit(self, shift: int) -> tuple[Doubles, float]:
        """(joints, 2, 2) slopes, by velocity and lead, of position and velocity; and the misfit."""
        positions, velocities, actions = self._steps(self._paths, shift)
        x = np.stack([velocities, actions - positions], -1)[:-1].swapaxes(0, 1)
        y = np.diff(np.stack([positions, velocities], -1), axis=0).swapaxes(0, 1)
        slopes = np.linalg.solve(x.swapaxes(1, 2) @ x, x.swapaxes(1, 2) @ y)
        return slopes, float(((y - x @ slopes).std(1) / y.std(1)).sum())


def _brisk_commands(
    task: RobotTask, speeds: Doubles, count: int, rng: np.random.Generator
) -> Doubles:
    """(count, joints), from rest at zero."""
    stated = np.array([joint.acceleration or math.inf for joint in task.joints.values()])
    most = np.minimum(stated / task.rate, speeds / RISE_STEPS)
    velocities, push = np.zeros((count, len(speeds))), 0 * speeds
    for k in range(1, count):
        changing = rng.random(len(speeds)) < CHANGING
        push = np.where(changing, most * rng.uniform(-1.5, 1.5, len(speeds)).clip(-1, 1), push)
        velocities[k] = (velocities[k - 1] + push).clip(-speeds, speeds)
    return np.asarray(velocities.cumsum(0) / task.rate)


def _paths(servos: list[Servo], actions: Doubles, tick: float) -> Doubles:
    """(steps * SUBSTEPS, joints): the servos' positions, less their offsets."""
    padded = np.pad(actions, ((2, 0), (0, 0)))
    points = [padded[:-2], padded[1:-1], padded[2:]]
    sent = np.stack([along(points, k / SUBSTEPS) for k in range(SUBSTEPS)], 1)
    sent = sent.reshape(-1, len(servos))
    ages = np.arange(0, MEMORY, tick)
    weights = np.transpose([response(max(servo.delay, 0), servo.lag, ages) for servo in servos])
    size = 1 << (len(sent) + len(ages)).bit_length()
    spectrum = np.fft.rfft(sent, size, 0) * np.fft.rfft(weights, size, 0)
    return np.fft.irfft(spectrum, size, 0)[: len(sent)]
