"""Which of the controllers on a ROS graph is the task's, or else what its user should do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lookahead_planner.supervision.controller import Listener, misfit
from lookahead_planner.tasks.robot import RobotTask


@dataclass(frozen=True)
class Candidate:
    """A node that takes commands on a topic. kind: as a task's `controller`.

    active: None if nothing tells.
    """

    listener: Listener
    topic: str
    kind: str
    active: bool | None = True

    @property
    def interface(self) -> str:
        """The `interface` of a task for it; empty if it does not name a single one."""
        if self.kind == "trajectory":
            return "position"
        return self.listener.interfaces[0] if len(self.listener.interfaces) == 1 else ""

    @property
    def short_name(self) -> str:
        """As its controller manager knows it."""
        return self.listener.name.rpartition("/")[2]


class Choice(NamedTuple):
    """why: what was chosen or, if nothing was, why not and what to do."""

    chosen: Candidate | None
    why: str


def remappings(candidates: Sequence[Candidate]) -> str:
    return " or ".join(f"commands:={each.topic}" for each in candidates)


def objection(task: RobotTask, candidate: Candidate) -> str:
    """Why a candidate does not fit, and the task's keys that would; empty if it may fit."""
    listener = candidate.listener
    keys = {"controller": candidate.kind, "interface": candidate.interface or task.interface}
    changes = [f"`{key}: {value}`" for key, value in keys.items() if getattr(task, key) != value]
    if words := misfit(task.model_copy(update=keys), listener):
        return f"{words}; `lookahead init` writes a task for the robot that is running"
    if not changes:
        return ""
    what = "trajectories" if candidate.kind == "trajectory" else f"{keys['interface']} commands"
    advice = f"write {' and '.join(changes)} in the task"
    if keys["interface"] != task.interface:  # its `command` limits would be in the wrong unit
        advice = f"`lookahead init` writes a task for it, with {' and '.join(changes)}"
    return f"the {candidate.kind} controller {listener.name} takes {what}; {advice}"


def choose(task: RobotTask, candidates: Sequence[Candidate]) -> Choice:
    """The one that is active and says that it fits. `why` is empty if none says what it is."""
    telling = [each for each in candidates if each.listener.joints and each.interface]
    fitting = [each for each in telling if not objection(task, each)]
    possible = [each for each in fitting if each.active is not False]
    names = " and ".join(each.listener.name for each in possible)
    if len(possible) > 1:
        why = f"the controllers {names} fit the task; choose with the remapping "
        return Choice(None, why + remappings(possible))
    if possible and possible[0].active:
        return Choice(possible[0], f"the controller {names} is active and fits the task")
    if possible:
        why = f"the controller {names} fits the task, but nothing tells whether it is active"
        return Choice(None, f"{why}; if it is, add the remapping {remappings(possible)}")

    running = [each for each in telling if each.active is not False]
    rivals = [each for each in running if task.commanded.keys() & set(each.listener.joints)]
    reasons = [objection(task, each) for each in rivals or ([] if fitting else running)]
    if fitting:
        return Choice(None, ". Or else, ".join([switching(fitting[0], running), *reasons]))
    if reasons:
        return Choice(None, f"no active controller fits the task: {', and '.join(reasons)}")
    if mute := [each for each in candidates if each not in telling and each.active is not False]:
        why = "no controller says that it fits the task; if one does, add the remapping "
        return Choice(None, why + remappings(mute))
    idle = " and ".join(each.listener.name for each in candidates)
    return Choice(None, idle and f"no controller is active, and none of {idle} fits the task")


def arm_controller(
    arm: Sequence[str], candidates: Sequence[Candidate], interface: str = "", kind: str = ""
) -> Choice:
    """The one that is active for any of these joints, before there is a task.

    interface, kind: what it has to be, if given. `why` is empty if there is none at all.
    """
    possible = [
        each
        for each in candidates
        if each.active is not False and each.interface and set(arm) & set(each.listener.joints)
        if interface in ("", each.interface) and kind in ("", each.kind)
    ]
    names = " and ".join(each.listener.name for each in possible)
    if len(possible) == 1 and possible[0].active:
        return Choice(possible[0], f"the task is for the controller {names}")
    why = f"any of the controllers {names} could be the arm's; choose one"
    if len(possible) == 1:
        why = f"nothing tells whether the controller {names} is active; if it is, say so"
    return Choice(None, names and f"{why} with --ros-args -r {remappings(possible)}")


def switching(idle: Candidate, others: Sequence[Candidate]) -> str:
    """How to put an inactive controller in the place of those that have its joints."""
    command = f"ros2 control switch_controllers --activate {idle.short_name}"
    rivals = [each for each in others if set(each.listener.joints) & set(idle.listener.joints)]
    if names := [each.short_name for each in rivals if each.active]:
        command += f" --deactivate {' '.join(names)}"
    if namespace := idle.listener.name.rpartition("/")[0]:
        command += f" -c {namespace}/controller_manager"
    return f"the controller {idle.listener.name} fits the task, but is inactive; run `{command}`"
