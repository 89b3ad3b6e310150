"""`lookahead check`: whether a running robot fits a task, told without moving it."""

import json

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import expand_home
from lookahead_planner.ros.install import require_ros
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

# It listens to the states for this many periods, within these seconds.
PERIODS, LEAST_SECONDS, MOST_SECONDS = 10, 1.5, 20.0


def check(
    context: typer.Context,
    task: terminal.TaskArgument,
    model: terminal.ModelOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Tell whether the running robot fits a task and its model. This sends no commands."""
    wanted = load_task(task)
    if not isinstance(wanted, RobotTask):
        raise LookaheadError("this checks a robot with joints, and the task has none")
    require_ros()
    output = terminal.claim_stdout()
    from lookahead_planner.ros.inspector import inspect
    from lookahead_planner.supervision.checkup.finding import Status
    from lookahead_planner.supervision.checkup.robot import check_robot

    seen = inspect(context.obj, min(max(PERIODS / wanted.rate, LEAST_SECONDS), MOST_SECONDS))
    findings = check_robot(wanted, seen, expand_home(model) if model else wanted.model)
    fits = all(finding.status != Status.FAILED for finding in findings.values())
    if as_json:
        checks = {name: finding._asdict() for name, finding in findings.items()}
        print(json.dumps({"ok": fits, "checks": checks}), file=output)
    else:
        for name, (status, message) in findings.items():
            print(terminal.printable(f"{status.value:<8}{name:<12}{message}"), file=output)
    if not fits:
        raise typer.Exit(1)
