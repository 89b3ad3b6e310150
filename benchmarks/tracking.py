"""A Panda's tool on a circle, by `follow` and by a P controller with feed-forward."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from benchmarks.panda import JOINTS, RATE, URDF, panda
from benchmarks.proportional import Limiter, best_gain
from benchmarks.runs import trained
from benchmarks.timing import Row, Timed
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import locate
from pendulum_sim.bullet import connect, disconnect

CENTRE, RADIUS, LAP_SECONDS = (0.45, 0.0, 0.45), 0.15, 4
# The second lap is judged: the first starts from rest, and the third is there to be looked at.
LAP = LAP_SECONDS * RATE
TIMES = np.arange(3 * LAP + 1) / RATE
TOOL, DOWNWARDS = "panda_grasptarget", (1, 0, 0, 0)
READY = (0, -0.785, 0, -2.356, 0, 1.571, 0.785)
FLAWS = {"no lag": {}, "100 ms of lag": {"lag": 0.1}, "100 ms of delay": {"delay": 0.1}}
LEADS = np.arange(0, 0.21, 0.02)


class Circle:
    """It stands upright in front of the arm. points: (times, 3). joints: (times, joints)."""

    def __init__(self) -> None:
        self._bullet = bullet = connect(False)
        self._body = bullet.loadURDF(str(locate(URDF)), useFixedBase=True)
        links = range(bullet.getNumJoints(self._body))
        self._tool = [bullet.getJointInfo(self._body, i)[12].decode() for i in links].index(TOOL)
        turn = math.tau * TIMES / LAP_SECONDS
        self.points = CENTRE + RADIUS * np.column_stack([0 * turn, np.sin(turn), np.cos(turn)])
        self._tool_at(READY)
        self.joints = np.array([self._solve(point) for point in self.points])

    def errors(self, task: RobotTask, act: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """The tool's distance from where it should be over the second lap, in millimetres.

        act: (step, state) -> command.
        """
        with closing(make_simulator(task)) as robot:
            path = [robot.reset(0, self.start)]
            for step in range(2 * LAP):
                path.append(robot.step(act(step, path[-1]))[0])
        tool = [self._tool_at(state[:JOINTS]) for state in path[LAP:]]
        return 1000 * np.linalg.norm(tool - self.points[LAP : 2 * LAP + 1], axis=1)

    @property
    def start(self) -> np.ndarray:
        return np.pad(self.joints[0], (0, JOINTS))

    def at(self, time: float) -> np.ndarray:
        return np.array([np.interp(time, TIMES, column) for column in self.joints.T])

    def close(self) -> None:
        disconnect(self._bullet)

    def _tool_at(self, positions) -> np.ndarray:
        for joint, position in enumerate(positions):
            self._bullet.resetJointState(self._body, joint, position)
        return np.array(self._bullet.getLinkState(self._body, self._tool, 0, 1)[4])

    def _solve(self, point: np.ndarray) -> np.ndarray:
        """Inverse kinematics from the last pose, to a thousandth of a millimetre."""
        for _ in range(100):
            solution = self._bullet.calculateInverseKinematics(
                self._body, self._tool, point, DOWNWARDS, residualThreshold=1e-8
            )
            if np.linalg.norm(self._tool_at(solution[:JOINTS]) - point) < 1e-6:
                return np.array(solution[:JOINTS])
        raise RuntimeError(f"the tool cannot reach {point}")


def proportional(circle: Circle, task: RobotTask, lead: float, gain: float) -> float:
    """The rms error of P with feed-forward of the coming period, or of one `lead` seconds later."""
    limited = Limiter(task, circle.start)

    def act(step, state):
        now, then = (circle.at(TIMES[step] + lead + ahead) for ahead in (0, 1 / RATE))
        forward = then if task.interface == "position" else (then - now) * RATE
        return limited(forward + gain * (circle.joints[step] - state[:JOINTS]))

    return _rms(circle.errors(task, act))


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def tracking() -> Iterator[Row]:
    """The P controller is tuned on the very circle that is judged, and we are not."""
    with closing(Circle()) as circle:
        for interface in ("velocity", "position"):
            for flaw, keys in FLAWS.items():
                yield _compare(circle, panda(interface, **keys), f"{interface} commands, {flaw}")


def _compare(circle: Circle, task: RobotTask, what: str) -> Row:
    planner = trained(task)
    planner.follow(TIMES, circle.joints)
    timed = Timed(planner.act)
    errors = circle.errors(task, lambda _, state: timed(state))

    gain = best_gain(partial(proportional, circle, task, 0.0))
    plain = proportional(circle, task, 0.0, gain)
    # Since we look ahead along the path, the peer may as well.
    lead = min(LEADS, key=lambda lead: proportional(circle, task, lead, gain))
    early_gain = best_gain(partial(proportional, circle, task, lead))
    early = proportional(circle, task, lead, early_gain)
    late = task.simulation.lag or task.simulation.delay
    return Row(
        f"circle, {what}",
        "half of P's error" if late else "under 1 mm",
        f"{_rms(errors):.2f} mm rms, {errors.max():.2f} at worst, {timed}; "
        f"P {plain:.2f} mm at a gain of {gain:.3g}; "
        f"P with its feed-forward {lead * 1000:.0f} ms early {early:.2f} mm at {early_gain:.3g}",
        _rms(errors) <= (plain / 2 if late else 1),
    )
