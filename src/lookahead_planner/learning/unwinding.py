"""Prepare the data of joints that take position commands and have no end; see `Turns`."""

from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.dynamics.turns import OVERLAP, Turns
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

# Episodes start up to this far beyond half a turn, since plans run on past the model's own turn.
BEYOND = 2 * OVERLAP


def unwound(recording: Recording, task: RobotTask) -> Recording:
    """With those joints' readings and commands running on together, whichever of them wrapped."""
    turns = Turns(task)
    if not turns:
        return recording
    samples, commands = [], recording.commands.astype(float)
    for part in recording.samples:
        positions = part.positions.astype(float)
        for joint, action in zip(turns.joints, turns.actions, strict=True):
            if joint in part.columns:
                path = positions[:, part.columns.index(joint)]
                path[:] = np.unwrap(path)
                there = np.interp(recording.command_times, part.times, path)
                commands[:, action] = there + shortest(commands[:, action] - there, True)
        samples.append(replace(part, positions=positions))
    return replace(recording, samples=samples, commands=commands)


def as_ordinary(task: RobotTask) -> RobotTask:
    """The task for `unwound` recordings, in which those joints no longer wrap."""
    joints = dict(task.joints)
    for name in np.array(list(task.commanded))[task.endless].tolist():
        joints[name] = joints[name].model_copy(update={"continuous": False})
    return task.model_copy(update={"joints": joints})


def on_one_turn(episodes: Episodes, task: RobotTask) -> Episodes:
    """Each episode starts on about the turn that a model is shown, and runs on from there."""
    turns = Turns(task)
    if not turns:
        return episodes
    states, actions = episodes.states.copy(), episodes.actions.copy()
    paths = np.unwrap(states[..., turns.joints].astype(float), axis=1)
    middles = np.resize([BEYOND, -BEYOND], len(paths))[:, None, None]
    paths += middles + shortest(paths[:, :1] - middles, True) - paths[:, :1]
    leads = shortest(actions[..., turns.actions] - paths[:, :-1], True)
    states[..., turns.joints], actions[..., turns.actions] = paths, paths[:, :-1] + leads
    return replace(episodes, states=states, actions=actions)
