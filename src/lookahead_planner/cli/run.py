"""`lookahead run`: simulator, planner and logger in one process, talking over ROS topics."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.choice import usual_steps
from lookahead_planner.ros.install import keep_on_this_host, require_ros
from lookahead_planner.ros.options import LoggerOptions, PlannerOptions, SimulatorOptions
from lookahead_planner.tasks.base import MAX_STEPS
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.gym import GymTask

if TYPE_CHECKING:
    from lookahead_planner.ros.planner_node import PlannerNode
    from lookahead_planner.ros.simulator_node import SimulatorNode

# An environment's first episode may be over in a dozen steps.
LEARNING_STEPS = 2000


def run(
    context: typer.Context,
    task: terminal.TaskArgument,
    sim: Annotated[
        str,
        typer.Option(metavar="gym|pybullet|mock|none", help="Simulator engine; none for a robot."),
    ] = "",
    model: terminal.ModelOption = None,
    steps: Annotated[
        int | None, typer.Option(min=1, max=MAX_STEPS, metavar="N", help="Steps to run.")
    ] = None,
    seed: terminal.SeedOption = 0,
    bag: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Bag to create. By default, under bags/.")
    ] = None,
    lockstep: Annotated[
        bool, typer.Option("--lockstep", help="Wait for each command: repeatable, and fast.")
    ] = False,
    enable: Annotated[
        bool, typer.Option("--enable", help="With --sim none, command the robot at once.")
    ] = False,
    explore: Annotated[
        bool, typer.Option("--explore", help="Move the robot about with no model, to record a bag.")
    ] = False,
    learn: Annotated[
        bool, typer.Option("--learn", help="Improve the model, or with no --model learn one.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --learn, a new file to save it to.")
    ] = None,
    gui: terminal.GuiOption = False,
    as_json: terminal.JsonOption = False,
) -> None:
    """Control a simulator or a robot over ROS topics, and record a bag.

    Arguments from --ros-args on go to ROS, to remap topics or set a namespace.
    """
    wanted = load_task(task)  # so that a bad task is reported before anything slow starts
    steps = steps or (usual_steps(wanted) if explore else None)
    steps = steps or (LEARNING_STEPS if learn and isinstance(wanted, GymTask) else None)
    simulated = sim.lower() != "none"
    if gui and not simulated:
        raise LookaheadError("--gui shows a simulator, and --sim none has none")
    if enable and simulated:
        raise LookaheadError("--enable is for a robot, and this would simulate it; add --sim none")
    if any("__node:=" in word or "__name:=" in word for word in context.obj):
        raise LookaheadError("the nodes find each other by name; set a namespace with __ns instead")
    if simulated:
        keep_on_this_host()
    output = terminal.claim_stdout()
    require_ros()
    from lookahead_planner.bags.writer import check_new
    from lookahead_planner.ros.logger_node import LoggerNode
    from lookahead_planner.ros.process import Process
    from lookahead_planner.ros.simulator_node import SimulatorNode

    if bag:
        check_new(bag)
    # The display closes last: it may wait for a terminal, and the stop command must not.
    with ExitStack() as display, Process(context.obj) as process:
        simulator = None
        if simulated:
            scene = {"sim": sim, "steps": steps or 0, "seed": seed, "gui": gui, "rest": explore}
            options = {"task": task, "simulated": True, "wait_for": "planner logger"}
            options |= {"lockstep": lockstep}
            simulator = process.add(SimulatorNode(SimulatorOptions.model_validate(options | scene)))
        from lookahead_planner.ros.planner_node import PlannerNode

        node = PlannerNode(
            PlannerOptions(
                task=task,
                model=str(model or ""),
                enable=enable or simulated,
                explore=explore,
                learn=learn,
                out=str(out or ""),
                seed=seed,
                simulated=simulated,
                lockstep=lockstep,
                wait_for="simulator logger" if simulated else "logger",
            )
        )
        process.catch_signals()
        planner = process.add(node).planner
        recording = LoggerOptions(
            task=task, simulated=simulated, bag=str(bag or ""), reliable=simulated
        )
        logger = process.add(LoggerNode(recording))
        node.supervisor.last_decision = None if simulator else steps
        total = simulator.episode.length if simulator else steps
        meter = display.enter_context(terminal.Meter(Path(task).stem, total))
        logger.every(0.1, lambda: meter.show(*_progress(node, simulator)))
        process.spin(lockstep and simulated)
        meter.show(*_progress(node, simulator), last=True)

    result: dict[str, Any] = {"steps": planner.decisions, "return": None, "success": None}
    result |= simulator.episode.summary() if simulator else {}
    result |= {
        "decisions": planner.decisions,
        "missed_deadlines": planner.missed_deadlines,
        "mean_decision_time": node.reporter.total_time / max(1, planner.decisions),
        "dropped_messages": logger.dropped,
        "bag": str(logger.path),
    }
    if learner := planner.learner:
        result |= {name: getattr(learner, name) for name in ("swaps", "dropped", "failures")}
    if planner.checker:
        result["obstruction"] = planner.obstruction or None
    words = f"{planner.decisions} decisions"
    if simulator:
        explored = explore and not (result["crossed"] or result.get("contact"))
        words = (
            f"{result['steps']} steps explored" if explored else terminal.verdict(simulator.episode)
        )
    if result.get("obstruction"):
        words += f"\nobstructed: {terminal.printable(result['obstruction'])}"
    words += (
        f"\n{result['mean_decision_time'] * 1e6:.0f} us a decision, "
        f"{planner.missed_deadlines} deadlines missed\nbag: {logger.path}"
    )
    words += f", less {logger.dropped:,} dropped messages" * bool(logger.dropped)
    words += f"\nmodel: {out}" * bool(out)
    print(json.dumps(result) if as_json else words, file=output)
    logger.check_written()
    if process.signal:
        raise typer.Exit(128 + process.signal)


def _progress(node: "PlannerNode", simulator: "SimulatorNode | None") -> tuple[int, str]:
    if simulator is None or node.options.explore:
        return node.planner.decisions, node.status
    return simulator.episode.steps, simulator.episode.describe()
