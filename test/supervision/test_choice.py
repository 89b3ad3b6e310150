"""Which controller is a task's, and what its user is told if none is."""

import pytest

from lookahead_planner.faults import Fault
from lookahead_planner.supervision.choice import Candidate, arm_controller, choose
from lookahead_planner.supervision.controller import Listener, fitting_controller
from lookahead_planner.tasks.file import load_task

ARM = ("a", "b")


def task(controller="forward", interface="position"):
    joints = {name: {"command": [-1, 1]} for name in ARM}
    keys = {"controller": controller, "interface": interface}
    return load_task({"rate": 20, "joints": joints} | keys)


def forward(name, interface, active=True, joints=ARM):
    listener = Listener(f"/{name}", True, joints, (interface,))
    return Candidate(listener, f"/{name}/commands", "forward", active)


def trajectory(name, active=True, joints=ARM):
    listener = Listener(f"/{name}", True, joints, ("effort",))
    return Candidate(listener, f"/{name}/joint_trajectory", "trajectory", active)


def test_the_active_one_is_chosen_among_inactive_ones_and_another_robots():
    idle = [trajectory("idle", False), forward("steps", "position", False)]
    others = [trajectory("other", joints=("c", "d")), trajectory("part", joints=("a",))]
    arm = trajectory("arm", joints=("finger", "b", "a"))
    assert choose(task("trajectory"), [*idle, *others, arm]).chosen == arm


@pytest.mark.parametrize(
    ("candidates", "words"),
    [
        ([trajectory("arm")], "write `controller: trajectory`"),
        ([forward("arm", "velocity")], "`lookahead init` writes a task for it"),
        ([forward("arm", "position", joints=(*ARM, "c"))], "commands for ['a', 'b', 'c']"),
        ([forward("arm", "position", None)], "if it is, add the remapping commands:=/arm/commands"),
        (
            [forward("one", "position"), forward("two", "position", None)],
            "commands:=/one/commands or commands:=/two/commands",
        ),
        (
            [forward("left/idle", "position", False), trajectory("left/arm")],
            "switch_controllers --activate idle --deactivate arm -c /left/controller_manager`",
        ),
        ([Candidate(Listener("/arm"), "/arm/commands", "forward")], "commands:=/arm/commands"),
        ([forward("arm", "effort", False)], "no controller is active"),
    ],
)
def test_nothing_is_chosen_on_a_guess_and_the_user_is_told_what_to_do(candidates, words):
    chosen, why = choose(task(), candidates)
    assert chosen is None and words in why


def test_a_trajectory_controller_takes_joints_by_name_whatever_it_sends_on():
    listener = trajectory("arm", joints=("finger", "b", "a")).listener
    assert fitting_controller(task("trajectory"), [listener]) == (listener.joints, True, ("/arm",))
    assert fitting_controller(task("trajectory"), [Listener("/mute")]) == (ARM, True, ())
    with pytest.raises(Fault, match="takes commands for"):
        fitting_controller(task("trajectory"), [trajectory("arm", joints=("a", "c")).listener])


def test_before_there_is_a_task_the_arms_controller_is_chosen_and_several_are_listed():
    arm, hand = forward("arm", "velocity"), trajectory("hand", joints=("finger",))
    assert arm_controller(ARM, [hand, trajectory("idle", False), arm]).chosen == arm
    left, right = trajectory("left", joints=("a",)), forward("right", "effort", joints=("b",))
    chosen, why = arm_controller(ARM, [left, right])
    assert chosen is None and "commands:=/left/joint_trajectory or commands:=/right/commands" in why
    assert arm_controller(ARM, [left, right], kind="forward").chosen == right
    assert arm_controller(ARM, [trajectory("arm", None)]).chosen is None
    assert arm_controller(ARM, [hand]) == (None, "")
