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
    """joints: those that it takes commands for, in order. A trajectory controller may have more
        than the task.
    known: it said that, and their interface, or else it takes positions by name.
    nodes: those of its nodes that answer, and which a watchdog therefore has to reach.
    """

    joints: tuple[str, ...]
    known: bool
    nodes: tuple[str, ...]


def likely_controllers(listeners: Sequence[Listener]) -> Sequence[Listener]:
    """Beside one that says all that a controller does, the others are taken for monitors."""
    return [each for each in listeners if each.joints and each.interfaces] or listeners


def misfit(task: RobotTask, listener: Listener) -> str:
    """How a listener would take the task's commands for something else; empty if it would not.

    A trajectory controller takes positions whatever it sends on, and takes joints by name.
    """
    wanted, by_name = list(task.commanded), task.controller == "trajectory"
    if not by_name and listener.interfaces not in ((), (task.interface,)):
        return (
            f"the controller {listener.name} takes {' and '.join(listener.interfaces)} "
            f"commands, and the task's interface is {task.interface}"
        )
    taken = [name for name in listener.joints if name in wanted or not by_name]
    if listener.joints and sorted(taken) != sorted(wanted):
        return (
            f"the controller {listener.name} takes commands for {list(listener.joints)}, "
            f"and the task has them for {wanted}"
        )
    return ""


def fitting_controller(task: RobotTask, listeners: Sequence[Listener]) -> Controller:
    """Raise if any listener would take the task's commands for something else."""
    listeners, by_name = likely_controllers(listeners), task.controller == "trajectory"
    for listener in listeners:
        if words := misfit(task, listener):
            raise Fault(Kind.CONTROLLER, words)
    telling = [listener for listener in listeners if listener.joints]
    if len({tuple(sorted(each.joints)) if by_name else each.joints for each in telling}) > 1:
        names = " and ".join(listener.name for listener in telling)
        how = "different joints" if by_name else "the joints in different orders"
        raise Fault(Kind.CONTROLLER, f"the controllers {names} take {how}")
    return Controller(
        telling[0].joints if telling else tuple(task.commanded),
        by_name or any(listener.interfaces for listener in telling),
        tuple(listener.name for listener in telling or listeners if listener.answered),
    )
