"""Every check of a robot, in the order in which a user would mend them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lookahead_planner.control.coverage import trusted_positions, within_coverage
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.faults import Fault
from lookahead_planner.model import Model
from lookahead_planner.model_file.file import load_model
from lookahead_planner.supervision.checkup import efforts, limits, space
from lookahead_planner.supervision.checkup.finding import Finding, failed, ok, skipped, warning
from lookahead_planner.supervision.checkup.sighting import Sighting
from lookahead_planner.supervision.checkup.stream import Stream
from lookahead_planner.supervision.choice import choose, objection, switching
from lookahead_planner.supervision.controller import fitting_controller, likely_controllers
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import UrdfJoint, hardware_plugins, moving_joints, parse_urdf

MOST_NAMES = 20


def check_robot(task: RobotTask, seen: Sighting, model_file: Path | None) -> dict[str, Finding]:
    """The same names, whatever was seen."""
    model, unfit = None, skipped("there is none yet; pass one with --model, once it is trained")
    try:
        model = _load(model_file, task) if model_file else None
    except LookaheadError as error:
        unfit = failed(f"{error}; name another, or train one for this task")
    described, drivers = dict[str, UrdfJoint](), list[str]()
    undescribed = skipped(seen.no_description)
    try:
        if seen.description:
            robot = parse_urdf(seen.description, seen.description_topic)
            described = {joint.name: joint for joint in moving_joints(robot)}
            drivers = hardware_plugins(robot)
    except LookaheadError as error:
        undescribed = warning(f"the running URDF cannot be read, so compare by hand: {error}")
    stream = Stream(task, seen, model.derived if model else None)
    return {
        "states": stream.states(),
        "rate": stream.rate(),
        "stamps": stream.stamps(),
        "controller": _controller(task, seen),
        "joints": _joints(task, {seen.states_topic: stream.names, "the URDF": list(described)}),
        "pose": limits.pose(task, stream.state),
        **space.findings(task, model.body if model else None, stream.state),
        "limits": limits.against_urdf(task, described) if described else undescribed,
        "halt": limits.halt(task),
        **efforts.findings(task, model, stream.state, drivers),
        "steps": limits.steps(task, stream.interval, drivers),
        "model": _model(task, model, stream.state) if model else unfit,
    }


def _controller(task: RobotTask, seen: Sighting) -> Finding:
    named = seen.named(task.controller)
    if named is None:
        chosen, why = choose(task, seen.candidates)
        return ok(f"{why}, on {chosen.topic}") if chosen else failed(why or seen.no_controller)
    if not named:
        return failed(seen.no_controller)
    likely = likely_controllers([each.listener for each in named])
    for each in (each for each in named if each.listener in likely):
        if words := objection(task, each):
            return failed(words)
        if not each.active:
            return failed(switching(each, seen.candidates))
    try:
        controller = fitting_controller(task, likely)
    except Fault as fault:
        return failed(f"{fault}; deactivate one")
    names = " and ".join(listener.name for listener in likely)
    if controller.known:
        return ok(f"the controller {names} fits the task, on {seen.commands_topic}")
    return warning(
        f"{names} listens to {seen.commands_topic}, but does not say its joints and interface, so "
        "the planner will try it with small moves; give it `joints` and `interface_name` parameters"
    )


def _joints(task: RobotTask, sources: Mapping[str, Sequence[str]]) -> Finding:
    """sources: the names that each has, which are none if it is not there."""
    present = {source: names for source, names in sources.items() if names}
    for source, names in present.items():
        if missing := [name for name in task.joints if name not in names]:
            others = [name for name in names if name not in task.joints][:MOST_NAMES]
            advice = suggest(missing[0], others) if others else "remove it from the task"
            return failed(f"{source} lacks the task's {missing[:MOST_NAMES]}; {advice}")
    if not present:
        return skipped("there are no states and no URDF to go by")
    return ok(f"each joint of the task is in {' and in '.join(present)}")


def _load(path: Path, task: RobotTask) -> Model:
    model = load_model(path, task)
    assert isinstance(model, Model)
    within_coverage(task, model)  # raises if the task allows no command that it knows
    return model


def _model(task: RobotTask, model: Model, state: Sequence[float] | None) -> Finding:
    if model.verdict and not model.verdict.passed:
        return failed(
            f"it failed the check that ends training, so it may not drive a robot: "
            f"{model.verdict}; record more, and train again"
        )
    words = "it fits the task"
    if model.verdict:
        words += ", and passed the check that ends training"
    if model.seen is None or state is None or model.mechanism:
        return ok(words)
    ranges = trusted_positions(task, model.seen)
    for i, (name, (low, high)) in enumerate(zip(task.joints, ranges, strict=True)):
        if not low <= state[i] <= high:
            return failed(
                f"joint '{name}' is at {state[i]:.3g}, and the model saw it from "
                f"{model.seen[0, i]:.3g} to {model.seen[1, i]:.3g} only; "
                "move the robot there, or explore from here and train on both bags"
            )
    return ok(f"{words}; it has seen the present pose")
