"""Run nodes in this process until one finishes, one fails, or a signal comes."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from lookahead_planner.background import never_blocking
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.transport import avoid_shared_memory

N = TypeVar("N", bound=BaseNode)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# In lockstep, timers and services wait for this long at a time.
RELAY_SECONDS = 0.01
# Destroying a node can spin for ever in ROS's own code, with the GIL held. SIGALRM ends that.
TEARDOWN_SECONDS = 5


class Process:
    """A context manager. On leaving, nodes are closed in the order in which they were added."""

    def __init__(self, ros_arguments: Sequence[str]) -> None:
        avoid_shared_memory()
        # rclpy's own handler would shut the context down before the stop command could go out.
        try:
            rclpy.init(args=["", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
        except Exception as error:
            raise LookaheadError(f"cannot start ROS: {' '.join(str(error).split())}") from None
        self.signal = 0
        self._outlets: list[int] = []
        self._nodes: list[BaseNode] = []
        self._executor, self._output = SingleThreadedExecutor(), ExitStack()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        if self.signal:  # Python drops its handlers as it exits, and a second signal may be coming
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
        with ExitStack() as steps:  # runs backwards, and goes on if a step fails
            steps.callback(self._output.close)
            steps.callback(signal.alarm, 0)
            steps.callback(rclpy.shutdown)
            for node in self._nodes:
                steps.callback(node.destroy_node)
            steps.callback(signal.alarm, TEARDOWN_SECONDS)
            for node in reversed(self._nodes):
                steps.callback(node.close)

    def add(self, node: N) -> N:
        """Take charge of a node."""
        self._nodes.append(node)
        self._executor.add_node(node)
        return node

    def catch_signals(self) -> None:
        """From now on, a signal asks for an orderly stop. Under launch, Ctrl-C arrives twice."""
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal)

    def spin(self, lockstep: bool = False) -> None:
        """Handle messages and timers until it is time to stop.

        lockstep: the nodes answer each other at once, and the executor's wait would double a step.
        """
        self.catch_signals()
        for descriptor in (1, 2):  # a log line must not hold up control
            self._outlets.append(self._output.enter_context(never_blocking(descriptor)))
        if self._nodes:  # a signal is noticed only once the executor wakes
            self._nodes[0].every(0.05, self._wake)
        sys.setswitchinterval(0.0005)  # the most that writing or fitting may hold a callback up
        gc.freeze()  # a full collection over numba's objects would outlast a control period
        gc.set_threshold(700)  # so that each of the others is short
        while self._going:
            self._executor.spin_once()
            until = monotonic() + RELAY_SECONDS
            while lockstep and self._going and monotonic() < until and self._relay():
                pass

    @property
    def _going(self) -> bool:
        return not self.signal and not any(node.finished for node in self._nodes)

    def _relay(self) -> bool:
        return sum(node.handle_waiting() for node in self._nodes if self._going) > 0

    def _wake(self) -> None:
        while self._outlets and self._nodes[0].detached:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._outlets.pop())

    def _on_signal(self, number: int, frame: Any) -> None:
        self.signal = self.signal or number
