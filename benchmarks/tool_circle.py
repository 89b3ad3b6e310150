"""The Panda's tool on a quick circle under a long lag, by `follow_tool` and by mink."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import mink
import mujoco
import numpy as np
from scipy.optimize import minimize

from benchmarks.motion_bench_maker import TOOL, URDF
from benchmarks.reaching import RATE, lagging_panda
from benchmarks.runs import trained
from benchmarks.timing import Row
from benchmarks.tracking import CENTRE, DOWNWARDS, RADIUS, READY
from lookahead_planner import Planner
from lookahead_planner.simulators import Simulator, make_simulator
from lookahead_planner.tasks.robot import RobotTask

LAP_SECONDS, LAG = 2, 0.1
# The second lap is judged: the first starts from rest, and the third is there to be looked at.
LAP = LAP_SECONDS * RATE
TIMES = np.arange(3 * LAP + 1) / RATE
# From the steps taken and a state, to a command.
Act = Callable[[int, np.ndarray], np.ndarray]


def circle(times: np.ndarray | float) -> np.ndarray:
    turn = math.tau * np.asarray(times) / LAP_SECONDS
    return CENTRE + RADIUS * np.stack([0 * turn, np.sin(turn), np.cos(turn)], -1)


class Mink:
    """Differential inverse kinematics, inside the joints' ranges. MuJoCo also judges both."""

    def __init__(self, folder: Path) -> None:
        robot = ElementTree.parse(folder / URDF).getroot()
        for link in robot.findall("link"):
            link[:] = link.findall("inertial")
        robot.append(ElementTree.fromstring('<mujoco><compiler fusestatic="false"/></mujoco>'))
        model = mujoco.MjModel.from_xml_string(ElementTree.tostring(robot, "unicode"))
        self._arm, self._limits = mink.Configuration(model), [mink.ConfigurationLimit(model)]
        self._tool = mink.FrameTask(TOOL, "body", position_cost=1.0, orientation_cost=0.3)
        self._downwards = mink.SO3(np.roll(np.array(DOWNWARDS, float), 1))
        self.start = np.array(READY)
        for _ in range(50):
            self.start = self.start + self.step(self.start, 0.0)

    def step(self, positions: np.ndarray, time: float) -> np.ndarray:
        """The change of these that takes the tool to where the circle is at a time."""
        self._arm.update(positions)
        self._tool.set_target(mink.SE3.from_rotation_and_translation(self._downwards, circle(time)))
        return mink.solve_ik(self._arm, [self._tool], 1.0, "daqp", 1e-6, limits=self._limits)

    def error(self, robot: Simulator, act: Act) -> float:
        """The rms distance of the tool from where it should be, in millimetres."""
        states, tool = [robot.reset(0, np.append(self.start, 0 * self.start))], []
        for step in range(2 * LAP):
            states.append(robot.step(act(step, states[-1]))[0])
        for state in states[LAP:]:
            self._arm.update(state[: len(READY)])
            tool.append(self._arm.get_transform_frame_to_world(TOOL, "body").translation())
        errors = tool - circle(TIMES[LAP : 2 * LAP + 1])
        return 1000 * math.sqrt((errors**2).sum(1).mean())

    def controller(self, task: RobotTask, gain: float | None, lead: float) -> Act:
        """It aims `lead` seconds ahead, from the measured positions with a gain, or else from its
        own. No limit on acceleration or jerk holds it back.
        """
        own = self.start.copy()

        def act(step, state):
            origin = own if gain is None else state[: len(own)]
            change = (gain or 1.0) * self.step(origin, TIMES[step] + lead)
            command = origin + change if task.interface == "position" else change * RATE
            own[:] = origin + change
            return command.clip(*task.command_limits)

        return act


def compare(planner: Planner, peer: Mink) -> Row:
    """mink is tuned on the very circle that is judged, and we are not."""
    task = planner.task
    with closing(make_simulator(task)) as robot:
        planner.follow_tool(TIMES, circle(TIMES), np.tile(DOWNWARDS, (len(TIMES), 1)))
        ours = peer.error(robot, lambda _, state: planner.act(state))

        def theirs(gain, lead):
            return peer.error(robot, peer.controller(task, gain, lead))

        plain = theirs(None, 1 / RATE)
        first = (0.5, LAG) if task.interface == "position" else (-1.5, LAG)
        simplex = first + np.array([(0, 0), (0.5, 0), (0, -0.03)])
        options = {"maxfev": 80, "initial_simplex": simplex, "xatol": 1e-3, "fatol": 0.01}
        best = minimize(
            lambda x: theirs(math.exp(x[0]), x[1]), first, method="Nelder-Mead", options=options
        )
    return Row(
        f"circle by `follow_tool`, {task.interface} commands, {LAG * 1000:.0f} ms of lag",
        "half of mink's error at its best",
        f"{ours:.2f} mm rms; mink {plain:.1f} mm as it comes, and {best.fun:.2f} mm with feedback "
        f"at a gain of {math.exp(best.x[0]):.3g} and its target {best.x[1] * 1000:.0f} ms early",
        ours <= best.fun / 2,
    )


def tool_circle(folder: Path) -> Iterator[Row]:
    for interface in ("position", "velocity"):
        yield compare(trained(lagging_panda(folder, interface, lag=LAG)), Mink(folder))
