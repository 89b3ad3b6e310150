"""What is learned of a robot or an environment: its dynamics, and what helps to plan with them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics import Dynamics, RigidBody
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.kinematics.body import Body
from lookahead_planner.networks import Network
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.robot import RobotTask

# A prediction is far off if it misses by this share of what a step usually changes.
FAR_SHARE = 0.5
# A large change may be missed by this share of itself as well.
PROPORTION = 0.25
# Misses are averaged over this many steps to tell a wrong model from noise.
DRIFT_STEPS = 4
PASSING_SHARE = 0.8
IGNORED = 1000.0


class Verdict(NamedTuple):
    """From how many starts the planner reached the goal inside the limits, in the model itself and
    in one that is perturbed by its held-out error, or by the doubt in its parameters.
    """

    starts: int
    reached: int
    reached_perturbed: int

    @property
    def passed(self) -> bool:
        return min(self.reached, self.reached_perturbed) >= PASSING_SHARE * self.starts

    def __str__(self) -> str:
        return (
            f"it reaches the goal inside the limits from {self.reached} of {self.starts} starts, "
            f"and from {self.reached_perturbed} with the model perturbed as its data allows"
        )


class Steps(NamedTuple):
    """Transitions in the order in which they happened.

    states, changes: (n, state). actions: (n, actions). The others are (n,).
    costs: minus the reward. ends: 1 if it ended the episode. joined: 1 if it follows the last.
    weights: how much each still counts.
    """

    states: Floats
    actions: Floats
    changes: Floats
    costs: Floats
    ends: Floats
    joined: Floats
    weights: Floats


class Progress(NamedTuple):
    """Of a run in an environment. steps: the environment's own. returns: of its latest episodes."""

    seed: int
    steps: int = 0
    episodes: int = 0
    returns: tuple[float, ...] = ()


@dataclass(frozen=True)
class Model:
    """A model file's contents.

    robot: `describe_robot` of the task that it was learned for.
    purpose: `describe_purpose` of that task; the guidance holds for this alone.
    far: (state,), the errors over one step at which a prediction counts as far off.
    delay: seconds from a command to its effect. The action of the dynamics is the one in effect.
    derived: joints whose velocities it learned from the change of their positions.
    smoothed: its actions reached the robot along a spline, whose lag is part of the dynamics.
    seen: (2, state), the least and the greatest of each number in the bags that it learned from.
    gentle: (2, actions), the speed and acceleration that a servo's commands keep to, if it is only
        linear for gentle ones.
    inverse_dynamics: the action that takes a robot with no passive joint towards wanted velocities.
    steps: the data of a model that is learned while running, to go on from.
    body: the shape of the robot, if it was learned for a spatial task.
    lag: the time constant with which a motor takes up a command, after the delay.
    noise: (state,), the sensors' standard deviations. process_noise: (joints,), those of the
        accelerations that the dynamics miss.
    hold: an environment's steps that make one step of the dynamics, under the same action.
    progress: how far its run had come, if it is the checkpoint of an unfinished one.
    """

    dynamics: Dynamics
    guidance: Guidance | None
    robot: dict[str, Any]
    purpose: dict[str, Any]
    far: Floats
    delay: float = 0.0
    derived: tuple[str, ...] = ()
    seen: Floats | None = None
    inverse_dynamics: Network | None = None
    verdict: Verdict | None = None
    steps: Steps | None = None
    gentle: Floats | None = None
    smoothed: bool = False
    body: Body | None = None
    lag: float = 0.0
    noise: Floats | None = None
    process_noise: Floats | None = None
    hold: int = 1
    progress: Progress | None = None

    @property
    def mechanism(self) -> Mechanism | None:
        return self.dynamics.mechanism if isinstance(self.dynamics, RigidBody) else None

    @property
    def blank(self) -> bool:
        """Whether it has yet to learn anything."""
        return self.dynamics.uncertain and not self.dynamics.network.weights[-1].any()

    def without_velocities(self) -> "Model":
        """With no velocity ever far off. A servo that learned under held commands has slowed down
        by each step's end, which it does not do along a spline.
        """
        return replace(
            self, far=self.far * np.array([1, IGNORED], np.float32).repeat(len(self.far) // 2)
        )

    def guidance_for(self, task: RobotTask | GymTask) -> Guidance | None:
        """The guidance, unless it was fitted for another cost, goal or limits."""
        return self.guidance if self.purpose == describe_purpose(task) else None


def how_far_off(miss: Doubles, expected: Doubles, far: Floats) -> Doubles:
    """For each number of a predicted change, its miss as a share of what counts as far off."""
    return np.asarray(miss / (far + PROPORTION * np.abs(expected) + 1e-9))


def describe_robot(task: RobotTask | GymTask) -> dict[str, Any]:
    """What a world model depends on, as JSON values."""
    if isinstance(task, GymTask):
        return {"joints": [], "environment": task.spaces.name}
    return {
        "joints": list(task.joints),
        "continuous": [name for name, joint in task.joints.items() if joint.continuous],
        "commanded": list(task.commanded),
        "interface": task.interface,
        "time_step": 1 / task.rate,
    }


def describe_purpose(task: RobotTask | GymTask) -> dict[str, Any]:
    """What guidance depends on besides the dynamics, as JSON values.

    Defaults that mean "none" are left out, so a key added later does not outdate stored guidance.
    """
    if isinstance(task, GymTask):
        return {}
    limits = {"command", "command_rate", "position", "velocity", "acceleration", "jerk"}
    return {
        name: {
            "goal": joint.target,
            "cost": {term: weight for term, weight in joint.cost if weight},
            **joint.model_dump(mode="json", include=limits, exclude_none=True),
            **task.model_dump(include={"saturating_cost"}, exclude_none=True),
        }
        for name, joint in task.joints.items()
    }
