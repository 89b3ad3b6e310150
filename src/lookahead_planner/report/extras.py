"""Gather a bag's topics other than states and commands. Any of them may be absent."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags import kinds
from lookahead_planner.bags.batches import Taker, alike
from lookahead_planner.bags.description import DECISION, Description
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.streams import Arrays
from lookahead_planner.faults import Kind
from lookahead_planner.report.obstacles import ObstacleHistory
from lookahead_planner.report.run import NOTHING, Series, Stop
from lookahead_planner.tasks.joint import MAX_NUMBER, Joint
from lookahead_planner.tasks.robot import RobotTask

MAX_PLANS, MAX_PLAN_BYTES = 4000, 16 << 20
ERROR = 2
# A stamped pose ends with its seven numbers.
POSE_BYTES = 56
# Bags of release 0.2 give no kind of fault, but their words are fixed. They also have watchdogs'
# greetings among the alarms.
KINDS_BY_WORDS = {
    "with a new stamp": Kind.SENSOR,
    "is not finite": Kind.SENSOR,
    "a state names": Kind.SENSOR,
    "is stuck": Kind.SENSOR,
    "time stands still": Kind.CLOCK,
    "held up for": Kind.TIMING,
    "heartbeat": Kind.TIMING,
    "predictions stay far off": Kind.MODEL,
    "outside its limits": Kind.LIMIT,
}
GREETING = "ready:"


def find(bag: Bag, about: Description | None, kind: str, name: str) -> list[str]:
    """The topic that the planner knew by this name or, failing that, the only one so named."""
    if about and name in about.topics:
        return [topic for topic in bag.named(kind) if topic == about.topics[name]]
    found = bag.named(kind, name.lstrip("/"))
    return found[: len(found) == 1]


class Extras:
    """plans: decoded one at a time, and evenly thinned. figures, status: the last diagnostics.

    decisions: rows of `DECISION`. reported: when the last of those came.
    drops: when the logger told of more dropped messages. refused: goals that the task bars.
    """

    def __init__(
        self, bag: Bag, about: Description | None, task: RobotTask | None, grid: bool
    ) -> None:
        self._bag, self._node = bag, about.node if about else None
        self._parts: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._plans: list[tuple[float, bytes]] = []
        self._plan_count, self._plan_stride, self._fault = 0, 1, ("", "")
        self.goals: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.stops: list[Stop] = []
        self.figures: dict[str, str] = {}
        self.observations, self.reported, self._task = Arrays(bag, float), -np.inf, task
        self.dropped, self.drops, self.refused, self.status = 0, list[float](), 0, ""
        self.clearances: list[tuple[float, str]] = []
        self.obstacles, self.simulator = ObstacleHistory(), dict[str, Any]()
        wanted: list[tuple[str, str, Taker]] = [
            (kinds.JOINT_STATE, "goal", self._take_goals),
            (kinds.TRAJECTORY, "plan", self._take_plans),
            (kinds.NUMBER, "reward", self._numbers("rewards", "<f8")),
            (kinds.ARRAY, "planner/decisions", self._take_decisions),
            (kinds.ARRAY, "observation", self.observations),
            (kinds.TEXT, "watchdog/alarm", self._take_alarms),
            (kinds.DIAGNOSTICS, "/diagnostics", self._take_diagnostics),
            (kinds.TEXT, "simulator/description", self._take_simulator),
            (kinds.POSE, "tool_goal", self._take_tool_goals),
            (kinds.MARKERS, "obstacles", self.obstacles),
            (kinds.NUMBER, "planner/clearance", self._numbers("clearances", "<f8")),
        ]
        wanted += grid * [
            (kinds.IMAGE, "blocks/image", self._images("images")),
            (kinds.IMAGE, "blocks/target", self._images("targets")),
            (kinds.INTEGER, "blocks/action", self._numbers("actions", "<i4")),
        ]
        self.takers = {t: take for kind, name, take in wanted for t in find(bag, about, kind, name)}

    def columns(self, name: str) -> list[Any]:
        """All that was taken under a name, such as `rewards` or `decisions`, in order of time."""
        columns = [np.concatenate(part) for part in zip(*self._parts.pop(name, []), strict=True)]
        if not columns or (np.diff(columns[0]) >= 0).all():
            return columns
        order = columns[0].argsort(kind="stable")
        return [column[order] for column in columns]

    def series(self, name: str) -> Series:
        return Series(*(self.columns(name) or NOTHING)[:2])

    @property
    def decided(self) -> Doubles:
        """When each decision's command went out, in seconds since 1970."""
        return np.sort(np.hstack([[], *(part[0] for part in self._parts["decisions"])]))

    @property
    def plans(self) -> Iterator[tuple[float, Any]]:
        return ((time, self._bag.decode(data, kinds.TRAJECTORY)) for time, data in self._plans)

    def _decoded(self, times: Doubles, messages: list[bytes], kind: str) -> Any:
        return zip(times.tolist(), (self._bag.decode(m, kind) for m in messages), strict=True)

    def _numbers(self, name: str, dtype: str) -> Taker:
        def take(times: Doubles, messages: list[bytes]) -> None:
            start = 0 if self._bag.old else 4  # after CDR's preamble
            part = slice(start, start + np.dtype(dtype).itemsize)
            numbers = np.frombuffer(b"".join([data[part] for data in messages]), dtype)
            self._parts[name].append((times, numbers.astype(float)))

        return take

    def _images(self, name: str) -> Taker:
        def take(times: Doubles, messages: list[bytes]) -> None:
            for rows, image, (pixels,), stamps in alike(self._bag, messages, kinds.IMAGE, "data"):
                lit = pixels.reshape(-1, image.height, image.step)[:, :, : image.width] != 0
                earlier = self._parts[name]
                if not earlier or earlier[0][1].shape[1:] == lit.shape[1:]:
                    earlier.append((times[rows], lit, stamps))

        return take

    def _take_goals(self, times: Doubles, messages: list[bytes]) -> None:
        fields = ("position", "velocity", "effort")
        for rows, goal, (positions, *_), _ in alike(
            self._bag, messages, kinds.JOINT_STATE, *fields
        ):
            good = np.full(len(rows), len(goal.name) == positions.shape[1])
            for name, column in zip(goal.name, positions.T, strict=False):
                joint = self._task.joints.get(name) if self._task else Joint()
                low, high = (joint and joint.position) or (-MAX_NUMBER, MAX_NUMBER)
                good &= bool(joint) & (low <= column) & (column <= high)
            self.refused += int((~good).sum())
            if self._task and self._task.tool and not goal.header.frame_id:  # it ends the tool's
                self._parts["tool_goals"].append((times[rows], np.full((len(rows), 7), np.nan)))
            for name, column in zip(goal.name, positions[good].T, strict=False):
                news = np.diff(column, prepend=np.nan) != 0
                news[1:] |= np.diff(rows[good]) > 1
                self.goals[name] += zip(times[rows[good][news]], column[news], strict=True)

    def _take_tool_goals(self, times: Doubles, messages: list[bytes]) -> None:
        poses = np.frombuffer(bytearray().join(data[-POSE_BYTES:] for data in messages), "<f8")
        poses = poses.reshape(-1, 7)
        poses[~poses[:, 3:].any(1), 3:] = np.nan  # any orientation will do
        self._parts["tool_goals"].append((times, poses))

    def _take_simulator(self, times: Doubles, messages: list[bytes]) -> None:
        with suppress(ValueError, TypeError):
            self.simulator = dict(json.loads(self._bag.decode(messages[0], kinds.TEXT).data))

    def _take_plans(self, times: Doubles, messages: list[bytes]) -> None:
        for plan in zip(times.tolist(), messages, strict=True):
            self._plans += [plan] * (self._plan_count % self._plan_stride == 0)
            self._plan_count += 1
            if len(self._plans) > min(MAX_PLANS, MAX_PLAN_BYTES / len(plan[1]) + 1):
                self._plans, self._plan_stride = self._plans[::2], 2 * self._plan_stride

    def _take_decisions(self, times: Doubles, messages: list[bytes]) -> None:
        self.reported = times[-1]
        for _, message in self._decoded(times, messages, kinds.ARRAY):
            width = message.layout.dim[-1].size if message.layout.dim else 0
            if width >= len(DECISION):
                self._parts["decisions"].append(
                    (*message.data.reshape(-1, width).T[: len(DECISION)],)
                )

    def _take_alarms(self, times: Doubles, messages: list[bytes]) -> None:
        alarms = self._decoded(times, messages, kinds.TEXT)
        self.stops += [
            Stop(time, Kind.TIMING, m.data) for time, m in alarms if not m.data.startswith(GREETING)
        ]

    def _take_diagnostics(self, times: Doubles, messages: list[bytes]) -> None:
        ours = [k for k, data in enumerate(messages) if b"planner" in data or b"logger" in data]
        picked = times[ours], [messages[k] for k in ours]
        for time, report in self._decoded(*picked, kinds.DIAGNOSTICS):
            for status in report.status:
                figures = {pair.key: pair.value for pair in status.values}
                near = not self._node or (
                    status.name.rpartition("/")[0] == self._node.rpartition("/")[0]
                )
                if status.hardware_id == "logger" and near:
                    if (dropped := int(figures.get("dropped_messages", 0))) > self.dropped:
                        self.dropped = dropped
                        self.drops.append(time)
                elif status.hardware_id == "planner" and self._node in (None, status.name):
                    # A fault is reported again each second, for as long as it lasts.
                    fault = status.message.split("; ")[0] * (status.level == ERROR)
                    before, self._fault = self._fault, (fault, figures.get("stops", ""))
                    if fault and before != self._fault:
                        self.stops.append(Stop(time, _kind(figures, fault), status.message))
                    self.figures, self.status = figures, status.message
                    if least := figures.get("least_clearance"):
                        self.clearances.append((float(least), figures.get("nearest", "")))


def _kind(figures: dict[str, str], words: str) -> Kind | None:
    """None for one that this release does not know."""
    if "fault" in figures:
        return next((kind for kind in Kind if kind == figures["fault"]), None)
    return next((kind for part, kind in KINDS_BY_WORDS.items() if part in words), None)
