"""Watch a robot for signs that it, or its sensors, do not do what they should."""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.model import DRIFT_STEPS, Model, how_far_off
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask

# Predictions have to be far off for this long, and for this many steps, to stop the robot.
PATIENCE_SECONDS, PATIENCE_STEPS = 0.5, 5
# A reading is stuck if it stays the same while its own velocity says that it moved this far.
STUCK_DISTANCE = 0.1
# An arm under efforts runs away sooner. Its reading is stuck after these seconds and that distance;
# or after those seconds alone, at this speed or more, if it had changed so many times in a row.
URGENT_SECONDS, URGENT_DISTANCE, LEAST_SPEED, LIVELY_CHANGES = 0.05, 0.02, 2e-4, 50
# A joint is blocked if this share of its full effort, for this long, gives this share of a
# harmless move or less.
FULL_SHARE, BLOCKED_SECONDS, STILL_SHARE = 0.9, 0.75, 1 / 3
# Under other commands it has to have been sent this many harmless moves away.
SENT_AWAY = 2


class ModelCheck:
    """Compares each state with what a model expected of the one before.

    error: the last step's worst miss, where 1 is far off. misses: steps that were, less the others.
    Both leave out what an allowed disturbance of the commands explains.
    """

    def __init__(self, task: RobotTask, model: Model, delay: float = 0.0) -> None:
        self._task, self.model, self._wraps = task, model, task.wraps
        self._turns = Turns(task)
        self._delayed = DelayBuffer(
            delay * task.rate, 1, len(task.commanded), model.lag * task.rate
        )
        self.patience = max(PATIENCE_STEPS, round(PATIENCE_SECONDS * task.rate))
        self.restart()

    def restart(self) -> None:
        self._last: tuple[float, Doubles, Doubles, Doubles] | None = None
        self.error, self.misses, self._mean = 0.0, 0, np.zeros(len(self._wraps))
        self._ratios, self._past = self._mean, np.zeros(0)

    @property
    def drift(self) -> float:
        """The model's own mean miss over a few steps, in which sensor noise cancels."""
        return float(np.abs(self._mean).max())

    @property
    def worst(self) -> str:
        """The number of the state that the last step missed most."""
        part, joint = divmod(int(self._ratios.argmax()), len(self._task.joints))
        return f"the {('position', 'velocity')[part]} of joint '{list(self._task.joints)[joint]}'"

    def fault(self) -> Fault | None:
        if self.misses < self.patience:
            return None
        return Fault(
            Kind.MODEL,
            f"the model's predictions stay far off, most for {self.worst}; "
            "is the robot blocked, or not the one that the model learned?",
        )

    def observe(
        self,
        time: float | None,
        numbers: Sequence[float],
        command: Doubles,
        allowance: Doubles | None = None,
    ) -> None:
        """Take in a state and the command sent for it.

        time: of the state, or None if it is known to be one period after the last.
        allowance: (actions,), how much load, sag or friction may have added to each command.
        """
        state = np.array(numbers)
        if self._last is None:
            idle = self._turns.near(self._task.idle_command(state), command)
            self._delayed.restart(slice(None), idle)
        else:
            then, before, acting, change = self._last
            periods = 1 if time is None else (time - then) * self._task.rate
            expected = change * periods
            miss = shortest(state - before - expected, self._wraps)
            signed = how_far_off(miss, expected, self.model.far)
            self._mean += (signed - self._mean) / DRIFT_STEPS
            self._ratios = np.abs(signed)
            if allowance is not None and allowance.any() and self._ratios.max() > 1:
                disturbed = self.change(before, acting + np.diag(allowance))
                effects = how_far_off((disturbed - change) * periods, expected, self.model.far)
                self._ratios = min(self._ratios, _unexplained(signed, effects), key=np.max)
            self.error = float(self._ratios.max())
            self.misses = max(0, self.misses + (-1 if self.error <= 1 else 1))
            if self.model.dynamics.depth:
                steps = [shortest(state - before, self._wraps), acting, self._past]
                self._past = np.concatenate(steps)[: len(self.model.dynamics.all_wraps)]
        self._delayed.add(command)
        acting = self._delayed.acting()[0, 0]
        self._last = time or 0.0, state, acting, self.change(state, acting)

    def change(self, state: Doubles, action: Doubles) -> Doubles:
        """What the model expects of one step from a state; for (n, actions), of each action."""
        size = len(self.model.dynamics.all_wraps)
        remembered = np.concatenate([state, self._past, np.zeros(size)])[:size]
        remembered = np.broadcast_to(remembered, (*action.shape[:-1], size))
        return self.model.dynamics.change(*self._turns.frame(remembered, action))[..., : len(state)]


def _unexplained(miss: Doubles, effects: Doubles) -> Doubles:
    """The size of what is left of a miss, (state,), after up to all of each effect, either way.

    effects: (actions, state). The planner's own estimate will not do here: it lags behind friction,
    which changes its sign with the motion.
    """
    if not (np.isfinite(effects).all() and np.isfinite(miss).all()):
        return np.abs(miss)
    shares = np.linalg.lstsq(effects.T, miss, None)[0].clip(-1, 1)
    return np.asarray(np.abs(miss - shares @ effects))


class Stuck:
    """Notices a driver that has lost its joint, and sends the last reading on with new stamps.

    repeating: some joint's last reading was the one before it, though not at rest.
    suspicion: it has been for half as long as makes a fault. urgent: it is an arm under efforts.
    """

    def __init__(self, task: RobotTask, urgent: bool = False) -> None:
        self._seconds = max(URGENT_SECONDS, task.stale_after) if urgent else PATIENCE_SECONDS
        self._urgent, self._distance = urgent, URGENT_DISTANCE if urgent else STUCK_DISTANCE
        self._changes, self._last = [0] * len(task.joints), math.nan
        self._names, self.repeating = list(task.joints), False
        self.suspicion: Fault | None = None
        self._since = [(math.nan, math.nan, 0.0)] * len(self._names)

    def fault(self, now: float, state: Sequence[float]) -> Fault | None:
        """Take in a state."""
        self.repeating, self.suspicion, found = False, None, None
        for i, (position, velocity, since) in enumerate(self._since):
            reading = state[i], state[i + len(self._names)]
            if reading != (position, velocity):
                self._since[i] = (*reading, now)
                self._changes[i] = self._changes[i] + 1 if since == self._last else 0
            elif velocity:
                self.repeating, lasted = True, now - since
                share, lively = lasted / self._seconds, self._changes[i] >= LIVELY_CHANGES
                if not (self._urgent and lively and abs(velocity) > LEAST_SPEED):
                    share = min(share, lasted * abs(velocity) / self._distance)
                if share > 0.5:
                    words = f"joint '{self._names[i]}' is stuck at a velocity of {velocity:.3g}"
                    self.suspicion = Fault(Kind.SENSOR, f"the reading of {words}")
                    found = self.suspicion if share > 1 else found
        self._last = now
        return found


class Blocked:
    """Notices, with no model, a joint that stays where it is, however hard it is pushed.

    limits: the commands that the planner keeps to, (2, actions).
    """

    def __init__(self, task: RobotTask, limits: Doubles) -> None:
        self._names, self._scales = list(task.commanded), Scales(task)
        self._task, (self._low, self._high) = task, FULL_SHARE * limits
        self._patience = max(PATIENCE_STEPS, round(BLOCKED_SECONDS * task.rate))
        self.restart()

    def restart(self) -> None:
        self._place, self._pushes, self._sent = np.zeros((3, len(self._names)))

    def fault(
        self, state: Sequence[float], command: Doubles, goal: Sequence[float]
    ) -> Fault | None:
        """Take in a state and the command sent for it. goal: each joint's wanted position."""
        full = (command < self._low) | (command > self._high)
        if self._task.interface == "effort" and not (full.any() or self._pushes.any()):
            return None
        position = self._scales.split(state)[0]
        moved = np.abs(self._scales.moved(position, self._place))
        still = moved <= STILL_SHARE * self._scales.harmless
        if self._task.interface != "effort":
            self._sent = still * self._sent + command / self._task.rate
            lead = self._scales.moved(command, position)
            away = self._sent if self._task.interface == "velocity" else lead
            full = np.abs(away) > SENT_AWAY * self._scales.harmless
        self._place = np.where(still, self._place, position)
        # A learner soon finds that its commands do nothing, and lets them wander. Only under
        # efforts can a sound joint be pushed again and again and stay.
        rest = -1 if self._task.interface == "effort" else 0
        self._pushes = np.where(still, self._pushes + np.where(full, 1, rest), 0).clip(0)
        for i in np.flatnonzero(self._pushes >= self._patience):
            joint, wanted = self._task.joints[name := self._names[i]], goal[self._task.driven[i]]
            if abs(joint.offset(position[i], wanted)) > joint.tolerance:  # or it holds a load
                return Fault(Kind.BLOCKED, f"joint '{name}' does not move; is it blocked?")
        return None
