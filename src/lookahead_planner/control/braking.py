"""Braking: along the line of the joints' velocity, all in proportion, as hard as limits allow."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.deceleration import decelerations, jerks, top_speeds
from lookahead_planner.costs.limits import command_changes
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch, Rollout
from lookahead_planner.tasks.robot import RobotTask

# The share of an effort's range over which a model's slope is taken.
NUDGE = 0.01


def braking_efforts(task: RobotTask, rollout: Rollout, batch: Batch, near: Doubles) -> Doubles:
    """Those that brake from a batch's one state, by its model's slopes near some others."""
    joints, (low, high) = len(task.joints), task.command_limits
    nudges = NUDGE * (high - low) + 1e-12
    efforts = near + batch.disturbances[0] + np.vstack([0 * near, np.diag(nudges)])
    states = np.repeat(batch.states.astype(float), len(efforts), 0)
    after, velocity = (x[:, joints : 2 * joints] for x in (rollout.step(states, efforts), states))
    steps = (np.abs(velocity[0]) / decelerations(task)).max() * task.rate
    wanted = velocity[0] * (1 - 1 / max(steps, 1))
    slopes = np.nan_to_num((after[1:] - after[0]).T / nudges)
    found = near + np.linalg.lstsq(slopes, np.nan_to_num(wanted - after[0]))[0]
    last, most = batch.previous[0].astype(float), command_changes(task)[:, 0]
    return np.asarray(found.clip(last - most, last + most).clip(low, high))


class Brake:
    """Position or velocity commands that bring the joints to rest.

    steps: the most that it takes, from top speed and full acceleration.
    """

    def __init__(self, task: RobotTask) -> None:
        period, self._positions = 1 / task.rate, task.interface == "position"
        speed, slowing, jerk = (f(task)[task.driven] for f in (top_speeds, decelerations, jerks))
        self.steps = math.ceil((speed / slowing + 2 * slowing / jerk).max() * task.rate) + 1
        unit = period if self._positions else 1.0
        # A command that may leap says nothing of how fast its joint will go.
        leaps = np.isinf(command_changes(task)[:, int(self._positions)])
        fastest = np.where(leaps, speed * unit, math.inf)
        limits = fastest, slowing * period * unit, jerk * period**2 * unit
        self._limits = np.vstack([*limits, task.command_limits])
        self._scratch = np.zeros((3, len(speed)))
        self._brake = bind(_brake, self._limits, True, *[self._scratch] * 3)

    def after(self, before: Doubles, out: Doubles) -> None:
        """Write those that follow the last three commands. Both are (steps, actions)."""
        self._brake(self._limits, self._positions, before, self._scratch, out)


@compiled
def _brake(
    limits: Doubles, positions: bool, before: Doubles, scratch: Doubles, out: Doubles
) -> None:
    """Speeds, and the limits on them and on their first two differences, are in command units."""
    fastest, slowing, jerk, low, high = limits[0], limits[1], limits[2], limits[3], limits[4]
    last, speed, change = scratch[0], scratch[1], scratch[2]
    count = len(last)
    for a in range(count):
        last[a], speed[a], earlier = before[2, a], before[2, a], before[1, a]
        if positions:
            speed[a], earlier = speed[a] - earlier, earlier - before[0, a]
        change[a], speed[a] = speed[a] - earlier, min(max(speed[a], -fastest[a]), fastest[a])
    for t in range(len(out)):
        cut = turn = 1.0  # shares of the speed to take away, and of the way to that change
        for a in range(count):
            size, most = abs(speed[a]), slowing[a]
            if size > 0:
                if jerk[a] < np.inf:  # it has to ease off again by the time that it is at rest
                    later = np.floor(math.sqrt(0.25 + 2 * size / jerk[a]) - 0.5)
                    most = min(most, size / (later + 1) + jerk[a] * later / 2)
                cut = min(cut, most / size)
        for a in range(count):
            turn = min(turn, jerk[a] / abs(cut * speed[a] + change[a]))
        for a in range(count):
            share = turn if jerk[a] < np.inf else 1.0
            change[a] -= share * (cut * speed[a] + change[a])
            speed[a] += change[a]
            last[a] = min(max(last[a] + speed[a] if positions else speed[a], low[a]), high[a])
            out[t, a] = last[a]
