"""`lookahead init`: a commented task file from a URDF, or for the robot that is running."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.cli.draft import Draft
from lookahead_planner.cli.roles import arm_joints, roles, usual_interface
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import write_under_free_name
from lookahead_planner.ros.install import require_ros
from lookahead_planner.supervision.choice import Candidate, arm_controller
from lookahead_planner.urdf import UrdfJoint, locate, moving_joints, parse_urdf, read_urdf

log = logging.getLogger(__name__)

SAVED_AS = "robot"


class Interface(str, Enum):
    effort = "effort"
    velocity = "velocity"
    position = "position"


class Controller(str, Enum):
    forward = "forward"
    trajectory = "trajectory"


def init(
    context: typer.Context,
    urdf: Annotated[
        str | None,
        typer.Argument(
            metavar="[URDF]", help="The robot's URDF file. By default, the running robot's."
        ),
    ] = None,
    interface: Annotated[
        Interface | None,
        typer.Option(
            case_sensitive=False,
            help="What a command sets. By default, position for an arm, effort for what swings.",
        ),
    ] = None,
    controller: Annotated[
        Controller | None,
        typer.Option(
            case_sensitive=False,
            help="The kind that takes the commands. By default, trajectory for positions.",
        ),
    ] = None,
) -> None:
    """Print a task file with a robot's joints and limits."""
    commands, kind = interface.value if interface else "", controller.value if controller else ""
    if kind == "trajectory":
        if commands not in ("", "position"):
            raise LookaheadError(
                f"a trajectory controller takes positions; leave out --interface {commands}, "
                "or choose --controller forward"
            )
        commands = "position"
    if urdf is None:
        _from_the_graph(context.obj, commands, kind)
        return
    path = locate(urdf)
    source = urdf if urdf.startswith("package://") else str(path.resolve())
    print(_task(moving_joints(read_urdf(path)), commands, kind).text(source))


def _task(
    joints: Sequence[UrdfJoint],
    interface: str,
    controller: str,
    driven: Sequence[str] | None = None,
) -> Draft:
    """interface, controller: empty for the usual ones. driven: as for `roles`."""
    interface = interface or usual_interface(joints)
    controller = controller or ("trajectory" if interface == "position" else "forward")
    return Draft(joints, roles(joints, interface, driven), interface, controller)


def _from_the_graph(ros_arguments: Sequence[str], interface: str, controller: str) -> None:
    require_ros()
    from lookahead_planner.ros.inspector import inspect

    result = terminal.claim_stdout()
    graph = inspect(ros_arguments)
    if not graph.description:
        raise LookaheadError(f"{graph.no_description}; or else name a URDF file")
    joints = moving_joints(parse_urdf(graph.description, graph.description_topic))
    arm = [joint.name for joint in arm_joints(joints)]
    candidates = graph.candidates if (named := graph.named(controller)) is None else named
    chosen, why = arm_controller(arm, candidates, interface, controller)
    if chosen:
        driven = _driven(chosen, joints, arm)
        task = _task(joints, chosen.interface, chosen.kind, driven)
    elif why:
        raise LookaheadError(why)
    elif interface or controller:
        task, why = _task(joints, interface, controller), "no such controller is active yet"
    else:
        idle = "no active controller takes commands for the arm; activate one"
        missing = idle if candidates else graph.no_controller
        raise LookaheadError(f"{missing} (with --interface or --controller, init needs none)")
    path = _saved(graph.description)
    print(task.text(str(path.resolve())), file=result)
    log.warning("%s", terminal.printable(f"{why}; {graph.description_topic} is saved as {path}"))


def _driven(controller: Candidate, joints: Sequence[UrdfJoint], arm: Sequence[str]) -> list[str]:
    """A forward controller has to be sent a number for each of its joints, a gripper's too."""
    names, known = controller.listener.joints, {joint.name for joint in joints}
    if controller.kind == "trajectory":
        return [name for name in names if name in arm]
    if unknown := [name for name in names if name not in known]:
        raise LookaheadError(
            f"the controller {controller.listener.name} has the joint '{unknown[0]}', "
            "which does not move in the robot's description"
        )
    return list(names)


def _saved(description: bytes) -> Path:
    """A file in the present folder that has this description, and is new unless one had it."""
    for path in sorted(Path().glob(f"{SAVED_AS}*.urdf")):
        with suppress(OSError):
            if path.stat().st_size == len(description) and path.read_bytes() == description:
                return path
    return write_under_free_name(SAVED_AS, ".urdf", description)
