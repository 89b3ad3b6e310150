"""Name the joint whose axis in the URDF contradicts the data, or a base that is turned.

No likely masses make up for a wrong axis. So each joint is tried with others, and if one fits
far better, it is the URDF that has to be mended: tool goals and clearances go by it too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import rotation_about
from lookahead_planner.learning.rigid.identify import STRAINED, FirstFit
from lookahead_planner.learning.rigid.inverse import Equations
from lookahead_planner.tasks.robot import RobotTask

WINDOWS, ROUNDS = 50, 10
# Another axis has to shrink the misses by this factor, multiplied over the joints.
CLEARLY = 3.0
# Faults that are this near to the best by the same measure cannot be told from it.
ALIKE = 1.2


class _Fault(NamedTuple):
    """gain: the log of the factor by which mending it shrinks the misses."""

    gain: float
    words: str


def check_axes(fit: FirstFit, task: RobotTask, rival: float = 0.0) -> None:
    """rival: the `_Fault.gain` of another cause, which an axis has to beat too."""
    faults = sorted(_faults(fit, task), reverse=True)
    if not faults[0].gain > max(np.log(CLEARLY), rival):
        return
    alike = [fault.words for fault in faults if fault.gain > faults[0].gain - np.log(ALIKE)]
    raise LookaheadError(
        f"the URDF contradicts the data, which fits far better if {', or if '.join(alike[:3])}; "
        "correct the URDF or the driver, or set 'hidden' under 'training' to learn without the URDF"
    )


def _faults(fit: FirstFit, task: RobotTask) -> Iterator[_Fault]:
    prior, windows = fit.equations.prior, fit.equations.windows.some(WINDOWS)
    stated, count = Equations(prior, windows), len(task.joints)
    sent = stated.commands(fit.delay)
    surprise = stated.solve(sent, fit.rough.coordinates, ROUNDS).surprise
    # A poor fit may well have mistaken the drive and the delay too.
    strained, poor = fit.strained, fit.poor
    priors, sides = (fit.priors, [sent, stated.commands(0.0)]) if poor else ([prior], [sent])

    def gain(equations: Equations, signs: Doubles | float = 1.0) -> float:
        tries = [(equations.under(one), signs * side) for one in priors for side in sides]
        best, side = min(tries, key=lambda pair: pair[0].solve(pair[1], rounds=1).surprise)
        mended = best.solve(side, rounds=ROUNDS)
        better = count * (surprise - mended.surprise)
        # Strained masses may mirror a wrong axis. Another only has to fit as well, without them.
        eased = strained and better > 0 and np.abs(mended.coordinates).max() < STRAINED / 2
        return float(better + np.log(CLEARLY) if eased else better)

    for joint, name in enumerate(task.joints):
        signs = np.where(np.arange(count) == joint, -1.0, 1.0)
        mirrored = Equations(prior, replace(windows, states=windows.states * np.tile(signs, 2)))
        yield _Fault(gain(mirrored, signs), f"the axis of joint '{name}' is reversed")
        if name in task.commanded:
            yield _Fault(gain(stated, signs), f"the commands of joint '{name}' are reversed")
        # Axes at right angles each have to be compiled, so they are tried only after a poor fit.
        for axis, turned in _turned(prior.guess, joint) if poor else ():
            words = "the axis of joint '{}' is {:g} {:g} {:g}".format(name, *axis)
            yield _Fault(gain(Equations(prior, windows, turned)), words)
    for down, mounted in _mounted(prior.guess) if poor else ():
        words = "gravity points along {:g} {:g} {:g} of its root link".format(*down)
        yield _Fault(gain(Equations(prior, windows, mounted)), words)


def _mounted(guess: Mechanism) -> Iterator[tuple[Doubles, Mechanism]]:
    """On each wall, and on the ceiling. Each comes with the way down, in the root link's frame."""
    tree, quarter = guess.linkage.tree, np.pi / 2 * np.eye(3)[:2]
    first = tree.parents == 0
    for turn in rotation_about(np.vstack([quarter, -quarter, 2 * quarter[:1]])).round():
        rotations, translations = tree.rotations.copy(), tree.translations.copy()
        rotations[first], translations[first] = (
            turn @ rotations[first],
            translations[first] @ turn.T,
        )
        turned = replace(tree, rotations=rotations, translations=translations)
        yield 0 - turn[2], replace(guess, linkage=Linkage(turned))


def _turned(guess: Mechanism, joint: int) -> Iterator[tuple[Doubles, Mechanism]]:
    """With the joint along each other axis of its link's frame."""
    tree = guess.linkage.tree
    link = list(tree.drivers).index(joint)
    for axis in np.vstack([np.eye(3), 0 - np.eye(3)]):
        if abs(axis @ tree.axes[link]) < 1:
            axes = tree.axes.copy()
            axes[link] = axis
            yield axis, replace(guess, linkage=Linkage(replace(tree, axes=axes)))
