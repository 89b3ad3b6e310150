"""The nodes' parameters. `lookahead run` fills in the same objects from its flags."""

from pydantic import Field

from lookahead_planner.bags.kinds import SPLIT_MEGABYTES
from lookahead_planner.tasks.base import MAX_STEPS
from lookahead_planner.tasks.settings import Section


class NodeOptions(Section):
    """Parameters of every node that has a task."""

    task: str = Field(default="", description="A shipped task's name, or a task file.")
    simulated: bool = Field(
        default=False,
        description="Part of a [simulated run](#simulations), whose topics are its own.",
    )


class PlannerOptions(NodeOptions):
    """Parameters of the `planner` node."""

    model: str = Field(default="", description="Model file. The task's own if empty.")
    enable: bool = Field(
        default=False, description="Command the robot without waiting for `~/enable`."
    )
    watchdog: bool = Field(
        default=True, description="For a robot, start a watchdog on this host and wait for it."
    )
    trial: bool = Field(
        default=True,
        description="Try out a controller that cannot be asked. Unset it only if you have checked "
        "the controller's interface and order.",
    )
    explore: bool = Field(default=False, description="Collect data, with no model.")
    learn: bool = Field(
        default=False, description="Improve the model while running, or learn one from nothing."
    )
    out: str = Field(default="", description="With `learn`, a new file to save the model to.")
    seed: int = Field(default=0, ge=0, lt=2**62, description="Seeds exploring and learning.")
    lockstep: bool = Field(
        default=False, description="Answer every state with no deadline; resume after a fault."
    )
    wait_for: str = Field(
        default="", description="Names of nodes that must hear the first command."
    )


class SimulatorOptions(NodeOptions):
    """Parameters of the `simulator` node."""

    sim: str = Field(
        default="",
        description="Engine: `gym`, `pybullet` or `mock`. The simulator's first if empty.",
    )
    steps: int = Field(
        default=0, ge=0, le=MAX_STEPS, description="Steps to run. The task's own if 0."
    )
    seed: int = Field(default=0, ge=0, lt=2**62, description="Seeds the start; each reset adds 1.")
    lockstep: bool = Field(
        default=False, description="Wait for each command instead of keeping time."
    )
    rest: bool = Field(
        default=False, description="Ignore the task's `start` ranges: a URDF starts at rest."
    )
    state_rate: float = Field(
        default=0.0, ge=0, le=2000, description="Steps and states a second. The task's rate if 0."
    )
    clock: bool = Field(default=False, description="Publish simulated time on `/clock`.")
    gui: bool = Field(default=False, description="Show a window.")
    wait_for: str = Field(default="", description="Names of nodes that must hear the first state.")


class WatchdogOptions(Section):
    """Parameters of the `watchdog` node."""

    parent: int = Field(
        default=0, ge=0, description="Id of the parent process to end with. 0 runs until stopped."
    )
    planner: str = Field(
        default="", description="The one run to serve. If empty, any on the commands topic."
    )


class LoggerOptions(NodeOptions):
    """Parameters of the `logger` node."""

    bag: str = Field(default="", description="Folder to create. A new one under `bags/` if empty.")
    split: float = Field(
        default=SPLIT_MEGABYTES, ge=0.01, description="Megabytes after which a new file begins."
    )
    reliable: bool = Field(
        default=False,
        description="Lose no state. Their publisher must be reliable.",
    )
