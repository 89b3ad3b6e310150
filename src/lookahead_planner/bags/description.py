"""What a planner says of its run, so that a bag explains itself."""

from typing import Any

from pydantic import BaseModel, ConfigDict

# The columns of `planner/decisions`: seconds since 1970 when its command went out, seconds that it
# took, 1 if it missed its deadline, and `ModelCheck.drift` up to then.
DECISION = ("time", "decision_time", "missed", "model_drift")


class Label(BaseModel):
    """The label of a robot's commands, as JSON. Bags keep it, and controllers ignore it.

    sender: a name that no other run has. joints: in the order of the numbers.
    """

    sender: str
    joints: tuple[str, ...]
    stop: bool = False


class Description(BaseModel):
    """Published once as JSON. Bags keep it, so a key may be added, but never change its meaning.

    task: a task file's keys. settings: the planner's, as in force. parameters: the node's.
    topics: each relative name, as remapped.
    model, model_sha256: the model file that the run began with, if any, and that file's hash.
    sketch: the robot's `Sketch.facts`, if it has a URDF.
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", protected_namespaces=())

    version: str
    node: str
    task: dict[str, Any]
    settings: dict[str, Any]
    parameters: dict[str, Any]
    topics: dict[str, str]
    deadline: float
    delay: float
    model: str = ""
    model_sha256: str = ""
    sketch: dict[str, Any] = {}
