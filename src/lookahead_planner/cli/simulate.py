"""`lookahead simulate`: a task's simulator on its own, standing in for the robot."""

import math
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros.install import keep_on_this_host, require_ros
from lookahead_planner.ros.options import SimulatorOptions
from lookahead_planner.tasks.base import MAX_STEPS
from lookahead_planner.tasks.file import load_task, validate
from lookahead_planner.tasks.robot import RobotTask

# Commands that change between decisions need a robot that cycles faster than those.
LEAST_SMOOTH_RATE = 200


def simulate(
    context: typer.Context,
    task: terminal.TaskArgument,
    sim: terminal.EngineOption = "",
    state_rate: Annotated[
        float,
        typer.Option(
            metavar="HZ",
            help="States a second. By default, the task's rate or, if its commands are smoothed, "
            f"a multiple of it of at least {LEAST_SMOOTH_RATE}.",
        ),
    ] = 0.0,
    clock: Annotated[bool, typer.Option("--clock", help="Publish simulated time.")] = False,
    seed: terminal.SeedOption = 0,
    gui: terminal.GuiOption = False,
) -> None:
    """Publish joint states and follow commands, as a robot on ros2_control does, until Ctrl-C."""
    if not isinstance(robot := load_task(task), RobotTask):
        raise LookaheadError(
            "this stands in for a robot with joints; `lookahead run` shows other worlds"
        )
    if robot.smoothing and not state_rate and robot.rate < LEAST_SMOOTH_RATE:
        state_rate = robot.rate * math.ceil(LEAST_SMOOTH_RATE / robot.rate)
    scene = {"task": task, "sim": sim, "seed": seed, "gui": gui, "steps": MAX_STEPS}
    options = validate(
        SimulatorOptions, scene | {"rest": True, "state_rate": state_rate, "clock": clock}
    )
    keep_on_this_host()
    terminal.claim_stdout()
    require_ros()
    from lookahead_planner.ros.process import Process
    from lookahead_planner.ros.simulator_node import SimulatorNode

    with Process(context.obj) as process:
        simulator = process.add(SimulatorNode(options))
        simulator.get_logger().info("simulating until Ctrl-C")
        process.spin()
