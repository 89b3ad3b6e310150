"""What listens to the commands, by its own account, and whether that fits a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask


@dataclass(frozen=True)
class Listener:
    """A node that gets the commands. answered: it can be asked for parameters at all.

    joints, interfaces: empty if it does not say. endpoint: its subscription's own id, which stays
    the same when a slow network brings its name or its answer late.
    """

    name: str
    answered: bool = False
    joints: tuple[str, ...] = ()
    interfaces: tuple[str, ...] = ()
    endpoint: bytes = b""


class Controller(NamedTuple):
    """joints: the order in which it takes commands. known: it said that, and their interface.

    nodes: those of its nodes that answer, and which a watchdog therefore has to reach.
    """

    joints: tuple[str, ...]
    known: bool
    nodes: tuple[str, ...]


def likely_controllers(listeners: Sequence[Listener]) -> Sequence[Listener]:
    """Beside one that says all that a controller does, the others are taken for monitors."""
    return [each for each in listeners if each.joints and each.interfaces] or listeners


def fitting_controller(task: RobotTask, listeners: Sequence[Listener]) -> Controller:
    """Raise if any listener would take the task's commands for something else."""
    wanted = tuple(task.commanded)
    listeners = likely_controllers(listeners)
    for listener in listeners:
        if listener.interfaces not in ((), (task.interface,)):
            raise Fault(
                Kind.CONTROLLER,
                f"the controller {listener.name} takes {' and '.join(listener.interfaces)} "
                f"commands, and the task's interface is {task.interface}",
            )
        if listener.joints and sorted(listener.joints) != sorted(wanted):
            raise Fault(
                Kind.CONTROLLER,
                f"the controller {listener.name} takes commands for {list(listener.joints)}, "
                f"and the task has them for {list(wanted)}",
            )
    telling = [listener for listener in listeners if listener.joints]
    if len({listener.joints for listener in telling}) > 1:
        names = " and ".join(listener.name for listener in telling)
        raise Fault(Kind.CONTROLLER, f"the controllers {names} take the joints in different orders")
    return Controller(
        telling[0].joints if telling else wanted,
        any(listener.interfaces for listener in telling),
        tuple(listener.name for listener in telling or listeners if listener.answered),
    )
