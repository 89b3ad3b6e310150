"""All that is chosen about learning while running. `docs/learning.md` shows what each part pays."""

from dataclasses import dataclass

from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.settings import MAX_HOLD


@dataclass(frozen=True)
class Hyperparameters:
    """One set serves every task. A step is one decision's, however long its action is held."""

    # An action is held for at most this long, in an environment that tells how long its steps are.
    hold_seconds: float = 0.035
    # Hidden units in a layer: for each number of a state and an action, and the least and the most.
    units_each: int = 12
    units: tuple[int, int] = (64, 192)
    guidance_units: int = 128
    # Steps that are kept, for each hidden unit in a layer.
    steps_each: int = 320

    # A fit is due after this share of new steps, or this many of the world's own. A quick one
    # solves the last layer. A long one also takes gradient steps on all the networks.
    quick: tuple[float, int] = (0.02, 250)
    long: tuple[float, int] = (0.15, 600)
    # Steps before the first fit of each kind.
    first: tuple[int, int] = (6, 20)
    # Gradient steps in a long fit: for any, and for each new step of the world itself.
    world_updates: tuple[int, float] = (60, 0.85)
    guidance_updates: tuple[int, float] = (100, 0.06)
    # The last fit before saving is as long as if as many more steps had come.
    polish: tuple[float, int] = (0.2, 1000)
    # From this many steps on, guidance is fitted beside the world model, to its last version.
    side_by_side: int = 4000

    # The world model's batch: at least, and for each hidden unit in a layer.
    batch: tuple[int, float] = (128, 1.5)
    # Its learning rate times that width, and its weight decay at the greatest width.
    world_rate: float = 0.64
    decay: float = 0.1
    # Misses beyond this share of a usual change count by their size, and not by its square.
    huber: float = 0.05
    # A straight line is believed this much more readily than a bend.
    linear_prior: float = 10.0
    # Drop old steps once a robot has changed. Read past steps if the state hides something.
    forgets: bool = True
    remembers: bool = True

    # Imagined rollouts at a time, the gradient steps that they serve for, and the noise on their
    # actions in half command ranges.
    rollouts: int = 128
    minibatches: int = 2
    noise: float = 0.3
    # Their length at the least width, and at least. The value looks this many times as far.
    horizons: tuple[int, int] = (10, 8)
    foresight: float = 10
    # Learning rates, times the square of the width.
    policy_rate: float = 8.0
    value_rate: float = 20.0
    # The policy's pull to the actions that were taken, against a usual gradient of the cost.
    imitation: float = 0.5

    # What a fully uncertain step is worth while learning, in large costs. A small world can be
    # seen whole and a large one cannot, so it is given for the least width and for the greatest.
    curiosity: tuple[float, float] = (2.0, 0.05)
    # The same where the cost is known, and what such a step costs a saved model.
    known: float = 0.02
    caution: float = 0.2
    # That of `Guidance`, for each share of a change that the model misses.
    tether: float = 0.12

    def hold(self, task: ContinuousTask) -> int:
        """Steps of the world for which an action is held."""
        if not isinstance(task, GymTask):
            return 1
        fitting = int(self.hold_seconds / task.spaces.period) if task.spaces.period else 1
        return task.training.hold or min(max(fitting, 1), MAX_HOLD)

    def width(self, task: ContinuousTask) -> int:
        """Of a hidden layer, in whole vector registers."""
        wanted = self.units_each * (len(task.wraps) + len(task.motors.commanded))
        return min(max(16 * round(wanted / 16), self.units[0]), self.units[1])

    def small(self, task: ContinuousTask) -> bool:
        return self.width(task) == self.units[0]

    def hidden(self, task: ContinuousTask) -> tuple[int, ...]:
        """The world model's layers."""
        return task.training.hidden or (self.width(task),) * (2 if self.small(task) else 3)

    def horizon(self, task: ContinuousTask) -> int:
        """Of an imagined rollout."""
        longest, shortest = self.horizons
        return max(shortest, round(longest * self.units[0] / self.width(task)))

    def discount(self, task: ContinuousTask) -> float:
        """What the next step counts for, against this one."""
        return 1 - 1 / (self.foresight * self.horizon(task))

    def curiosity_for(self, task: ContinuousTask) -> float:
        if not isinstance(task, GymTask):
            return self.known
        (least, most), (small, large) = self.units, self.curiosity
        share = (self.width(task) - least) / max(most - least, 1)
        return float(small ** (1 - share) * large**share)
