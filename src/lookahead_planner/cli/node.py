"""`lookahead node`: one node as a process of its own, which the scripts in `nodes/` start."""

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.ros import options
from lookahead_planner.ros.install import require_ros


def node(context: typer.Context, kind: str) -> None:
    """Run the planner, logger, simulator or watchdog node, with parameters from --ros-args."""
    require_ros()
    from lookahead_planner.ros.process import Process

    logger = None
    with Process(context.obj) as process:
        if kind == "planner":
            from lookahead_planner.ros.planner_node import PlannerNode

            process.add(PlannerNode(options.PlannerOptions()))
            process.spin()
        elif kind == "logger":
            from lookahead_planner.ros.logger_node import LoggerNode

            process.catch_signals()
            logger = process.add(LoggerNode(options.LoggerOptions()))
            logger.get_logger().info(f"recording to {logger.path}")
            process.spin()
        elif kind == "simulator":
            from lookahead_planner.ros.simulator_node import SimulatorNode

            simulator = process.add(SimulatorNode(options.SimulatorOptions()))
            process.spin()
            simulator.get_logger().info(terminal.verdict(simulator.episode))
        elif kind == "watchdog":
            from lookahead_planner.ros.watchdog_node import WatchdogNode

            process.add(WatchdogNode(options.WatchdogOptions()))
            process.spin()
        else:
            kinds = ["planner", "logger", "simulator", "watchdog"]
            raise LookaheadError(f"no node '{kind}'; {suggest(kind, kinds)}")
    if logger:
        logger.check_written()
