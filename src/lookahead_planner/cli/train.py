"""`lookahead train`: learn a model from bags, or from a task's simulator."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookahead_planner.cli import inputs, terminal
from lookahead_planner.errors import LookaheadError, require
from lookahead_planner.files import check_destination, expand_home, protect_inputs
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task, validate
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Training

if TYPE_CHECKING:
    from lookahead_planner.learning.train import Trained

log = logging.getLogger(__name__)

# Added to the model file's name, for that of an unfinished run in an environment.
CHECKPOINT = ".checkpoint"


def train(
    task: terminal.TaskArgument,
    bags: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[BAG]...", help="Bags of the robot. If none, its simulator is used."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Model file to write. By default, TASK.safetensors."),
    ] = None,
    states: terminal.StatesOption = None,
    commands: terminal.CommandsOption = "",
    steps: Annotated[
        int | None,
        typer.Option(min=100, max=5_000_000, metavar="N", help="Steps to take in the simulator."),
    ] = None,
    sim: terminal.EngineOption = "",
    seed: terminal.SeedOption = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model file if it exists.")
    ] = False,
) -> None:
    """Learn a model from bags, or from the task's simulator, and save it.

    A robot's model is then tried out. If it fails, it is still saved, and the exit code is 1.
    An environment's run is saved as it goes, and the same command resumes it.
    """
    from lookahead_planner.kinematics.body import body_for
    from lookahead_planner.model_file.file import save_model, with_body

    wanted = load_task(task)
    bags = [expand_home(bag) for bag in bags or ()]
    out = expand_home(out or f"{Path(task).stem}.safetensors")
    written = [out, Path(f"{out}{CHECKPOINT}")] if isinstance(wanted, GymTask) else [out]
    protect_inputs(written, inputs.of_task(task, wanted) | inputs.of_bags(bags))
    check_destination(out, overwrite)
    if bags and not isinstance(wanted, RobotTask):
        raise LookaheadError("a grid or an environment is learned in its simulator, not from bags")
    if steps:
        training = wanted.training.model_copy(update={"transitions": steps})
        if not isinstance(wanted, GymTask):  # these need more than the least that the flag takes
            validate(Training, dict(training))
        wanted = wanted.model_copy(update={"training": training})
    if (states or commands) and not bags:
        raise LookaheadError("--states and --commands name topics of a bag, and no bag is given")
    if isinstance(wanted, RobotTask) and wanted.spatial:
        body_for(wanted)  # so that a fault in the robot's shape shows before the training does
    output = terminal.claim_stdout()
    if isinstance(wanted, GymTask):
        print(_practise(wanted, sim, seed, out, overwrite), f"model: {out}", sep="\n", file=output)
        return
    # These networks are too small to gain from torch's threads, and one thread is repeatable.
    require("torch", "train").set_num_threads(1)
    from lookahead_planner.bags.exploration import explore_and_load
    from lookahead_planner.bags.load import load_recording
    from lookahead_planner.bags.selection import Topics
    from lookahead_planner.learning import train as learning
    from lookahead_planner.learning.from_bags import train_on_recordings
    from lookahead_planner.learning.verdict import advice, judge
    from lookahead_planner.model import Model

    if bags and isinstance(wanted, RobotTask):
        topics = Topics(tuple(states or ()), commands)
        recordings = [load_recording(bag, wanted, topics) for bag in bags]
        trained = train_on_recordings(wanted, recordings, seed, terminal.track)
    else:
        with closing(make_simulator(wanted, sim)) as simulator:
            if isinstance(wanted, RobotTask) and wanted.drawing:
                recording = explore_and_load(simulator, wanted, seed, terminal.track)
                trained = train_on_recordings(wanted, [recording], seed, terminal.track)
            else:
                trained = learning.train(wanted, simulator, seed, terminal.track)
    model, notes, verdict = trained.model, trained.notes, None
    if isinstance(model, Model):
        model = with_body(model, wanted)
    if isinstance(wanted, RobotTask) and isinstance(model, Model) and trained.held_out:
        verdict = judge(wanted, model, trained.held_out, seed, terminal.track, trained.variants)
        model = replace(model, verdict=verdict)
        notes = [*notes, f"verdict: {'passed' if verdict.passed else 'failed'}; {verdict}"]
    save_model(model, out, overwrite)

    print(*_error_table(trained), *notes, f"model: {out}", sep="\n", file=output, flush=True)
    if verdict and not verdict.passed and isinstance(wanted, RobotTask):
        why = advice(verdict, wanted, rigid=bool(trained.variants))
        raise LookaheadError(f"{out} is written, but a robot's node will refuse it: {why}")


def _error_table(trained: "Trained") -> list[str]:
    heads = [f"{n} step{'s' * (n > 1)}" for n in trained.ahead]
    rows = [[trained.measure, *heads, *["  constant velocity:", *heads] * bool(trained.coasting)]]
    for name, errors in trained.errors.items():
        rows.append([name, *(f"{error:.3g}" for error in errors)])
        if trained.coasting:
            rows[-1] += ["", *(f"{error:.3g}" for error in trained.coasting[name])]
    first, *widths = (max(10, *map(len, column)) for column in zip(*rows, strict=True))
    return [" ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in rows]


def _practise(task: GymTask, engine: str, seed: int, out: Path, overwrite: bool) -> str:
    """Learn an environment by acting in it, and say how its last episodes went."""
    from lookahead_planner.learning.online.practice import STEPS, Practice

    practice = Practice(task, seed, Path(f"{out}{CHECKPOINT}"))
    steps, checkpoint = task.training.transitions or STEPS, practice.checkpoint
    if done := practice.progress.steps:
        log.warning("resuming from %s, after %d steps", terminal.printable(str(checkpoint)), done)
    with terminal.Meter("Learning", steps) as meter:
        for progress in practice.run(steps, engine):
            detail = f"latest returns {_listed(progress.returns)}" * bool(progress.returns)
            meter.show(progress.steps, detail, last=progress.steps == steps)
    practice.planner.save(out, overwrite)
    checkpoint.unlink(missing_ok=True)
    _, done, episodes, returns = practice.progress
    return f"{done} steps in {episodes} episodes; the last returned {_listed(returns)}"


def _listed(returns: tuple[float, ...]) -> str:
    return ", ".join(f"{total:.1f}" for total in returns)
