"""Whether a model is fit to control with, judged before any robot has to find out.

The planner drives the model itself, and then robots that differ from the model by its own error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.costs.stiffness import stiffened
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import PlanningError
from lookahead_planner.learning.train import joints_alone
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.model import PASSING_SHARE, Model, Verdict
from lookahead_planner.networks import features
from lookahead_planner.planner import Planner
from lookahead_planner.progress import Track, quietly
from lookahead_planner.tasks.joint import MAX_NUMBER, Joint, Start
from lookahead_planner.tasks.robot import SLACK, RobotTask

STARTS, GOALS = 30, 10
# Starts and goals that are not stated keep this share of a joint's range from its limits.
CLEARANCE = 0.05
# With no `start` ranges, a robot starts in a pose from this slowest share of its data.
SLOWEST_SHARE = 0.2
# A run has an episode's time, and at least this, or this many times its longest move at top speed.
LEAST_SECONDS, TRAVELS, MOST_STEPS = 10.0, 2.0, 20_000
REST_SECONDS, REST_STEPS = 1.0, 20
# A miss counts up to this many times the median, so that a rare knock is no error everywhere.
OUTLIER = 6.0
# An error counts as far as it stands this many standard errors clear of chance.
SIGNIFICANT = 2.0
# Inputs that the data varies by less than this share of their spread are taken to vary this much.
LEAST_VARIED = 0.01
# A change of command counts as sudden for about this many steps.
SUDDEN_STEPS = 4


def judge(
    task: RobotTask,
    model: Model,
    held_out: Episodes,
    seed: int = 0,
    track: Track = quietly,
    variants: Sequence[Dynamics] = (),
) -> Verdict:
    """From how many starts the planner comes to rest at the goal, with no limit crossed.

    The task's own `terms` are left out, since they may well lead away from the goal, and so are
    its obstacles and its tool.
    variants: other dynamics that the data allows. With none, the held-out error is imitated.
    """
    if task.spatial and model.mechanism and not task.swings:
        task = stiffened(task, model.mechanism)  # as its own planner does
    task, rng = joints_alone(task), np.random.default_rng([seed, 3])
    planner = Planner(task.model_copy(update={"terms": {}}), model)
    planner.deadline = math.inf
    error = None if variants else ModelError.of(model, held_out, model.dynamics.wraps)
    visited = held_out.visited.astype(float)
    goals = _goals(task, visited, rng)
    starts = _starts(task, visited, rng)[: len(variants) or None]
    groups = np.array_split(np.arange(len(starts)), len(goals))
    reached = np.zeros(2, int)
    for k in track(range(len(goals)), "Judging the model"):
        perturbed = np.repeat([False, True], len(groups[k]))
        turns = Turns(task.with_goal(goals[k]))
        robots: _Robots | _Variants
        if error:
            robots = _Robots(model, turns, error, error.draw(len(perturbed), rng), perturbed)
        else:
            robots = _Variants([model.dynamics] * len(groups[k]) + [variants[i] for i in groups[k]])
        arrived = _drive(planner, task, model, robots, np.tile(starts[groups[k]], (2, 1)), goals[k])
        reached += arrived.reshape(2, -1).sum(1)
    return Verdict(len(starts), *reached.tolist())


def advice(verdict: Verdict, task: RobotTask, rigid: bool = False) -> str:
    """Why a model failed, and what to do about it. rigid: it is a rigid-body model."""
    better = "record more data, or raise 'updates' under 'training'"
    if rigid:
        better = "weigh positions more against commands, or record faster and wider motion"
    if task.interface == "effort" and len(task.commanded) == len(task.joints):
        better += ", or use velocity or position commands if the robot has them"
    if verdict.reached < PASSING_SHARE * verdict.starts:
        return (
            "the planner fails even inside the model; check that the commands can reach and hold "
            "the goal inside the limits, within the task's 'steps' and 'tolerance'; if they can, "
            f"{better}"
        )
    return f"its errors are too large to control with; {better}"


@dataclass(frozen=True)
class ModelError:
    """The part of a model's held-out error that lasts or follows the action, as noise does not.

    It is imitated by errors of gain and bias: random linear functions of the model's inputs that
    are as large, over the held-out data, as the real error. Each direction in which that data
    varies gets an equal share, so the less it was explored, the steeper the error along it.

    mean: (inputs,). whitening: (inputs, inputs). root: of the error's covariance, (state, state).
    sudden: (actions, state), the measured error of the answer to a sudden change of command. A
        model that has learned gravity's part badly hides this in its plain error.
    """

    wraps: Mask
    mean: Doubles
    whitening: Doubles
    root: Doubles
    sudden: Doubles

    @classmethod
    def of(cls, model: Model, held_out: Episodes, wraps: Mask) -> "ModelError":
        states, actions = held_out.states.astype(float), held_out.actions.astype(float)
        real = held_out.real
        before, acting = states[:, :-1][real], actions[real]
        changes = shortest(np.diff(states, axis=1)[real], wraps)
        misses = changes - model.dynamics.change(before, acting)
        most = OUTLIER * np.median(np.abs(misses), axis=0)
        misses = misses.clip(-most, most)
        rms = np.sqrt(np.square(misses).mean(0))
        scaled = misses / (rms + 1e-300)

        inputs = _inputs(before, acting, wraps)
        mean, spread = inputs.mean(0), inputs.std(0)
        spread[spread == 0] = math.inf
        _, sizes, axes = np.linalg.svd((inputs - mean) / spread, full_matrices=False)
        whitening = axes.T / np.maximum(sizes / math.sqrt(len(inputs)), LEAST_VARIED)

        # Only what actions add to the state counts: a noisy reading explains its own miss.
        basis = np.linalg.qr((inputs - mean) / spread)[0][:, -acting.shape[1] :]
        share = np.maximum(_lasting(scaled, real), _explained(scaled, basis)).clip(0, 1)
        sizes, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        root = (rms * np.sqrt(share))[:, None] * axes * np.sqrt(sizes.clip(0))
        sudden = _slopes(misses, inputs / spread, real) / spread[:, None]
        return cls(wraps, mean, whitening / spread[:, None], root, sudden[-acting.shape[1] :])

    def draw(self, robots: int, rng: np.random.Generator) -> Doubles:
        """Each robot's own gains and, last, its bias: (robots, state, inputs + 1)."""
        terms = self.whitening.shape[1] + 1
        slopes = rng.normal(size=(robots, len(self.root), terms))
        return np.asarray(self.root @ (slopes / np.linalg.norm(slopes, axis=2, keepdims=True)))

    def at(self, slopes: Doubles, states: Doubles, actions: Doubles) -> Doubles:
        """What those robots add to the model's change in one step, (robots, state)."""
        inputs = (_inputs(states, actions, self.wraps) - self.mean) @ self.whitening
        return np.asarray((slopes[..., :-1] @ inputs[..., None])[..., 0] + slopes[..., -1])


@dataclass(frozen=True)
class _Robots:
    """One imagined robot for each row of `slopes`, which is as `ModelError.draw` gives it.

    Those that are not `perturbed` are the model itself.
    """

    model: Model
    turns: Turns
    error: ModelError
    slopes: Doubles
    perturbed: Mask

    def change(self, states: Doubles, actions: Doubles, usual: Doubles) -> Doubles:
        """usual: the mean of the last few actions."""
        seen = self.turns.frame(states, actions)
        error = self.error.at(self.slopes, *seen) + (actions - usual) @ self.error.sudden
        exact = self.model.dynamics.change(*seen)
        return np.asarray(exact + np.where(self.perturbed[:, None], error, 0))


@dataclass(frozen=True)
class _Variants:
    """One imagined robot for each of some dynamics."""

    dynamics: list[Dynamics]

    def change(self, states: Doubles, actions: Doubles, _: Doubles) -> Doubles:
        rows = zip(self.dynamics, states, actions, strict=True)
        return np.array([dynamics.change(state, action) for dynamics, state, action in rows])


def _pairs(numbers: Doubles, real: Mask) -> tuple[Doubles, Doubles]:
    """Of some numbers for each `real` step, those of a step and those of the next."""
    table = np.zeros((*real.shape, numbers.shape[1]))
    table[real] = numbers
    return table[:, :-1][real[:, 1:]], table[:, 1:][real[:, 1:]]


def _slopes(misses: Doubles, inputs: Doubles, real: Mask) -> Doubles:
    """(inputs, state): how misses change with inputs from step to step, beyond chance."""
    x, y = (np.subtract(*_pairs(numbers, real)) for numbers in (inputs, misses))
    inverse = np.linalg.pinv(x.T @ x)
    slopes = inverse @ x.T @ y
    chance = SIGNIFICANT * np.sqrt(np.outer(np.abs(inverse.diagonal()), (y - x @ slopes).var(0)))
    return np.asarray(slopes - slopes.clip(-chance, chance))


def _lasting(misses: Doubles, real: Mask) -> Doubles:
    """The share of each miss that the next step has too. White noise in a sensor gives 0 or less.

    misses: (n, state), with an rms of 1, of the steps that are `real`.
    """
    shared = np.multiply(*_pairs(misses, real))
    return np.asarray(shared.mean(0) - SIGNIFICANT / math.sqrt(len(shared)))


def _explained(misses: Doubles, basis: Doubles) -> Doubles:
    """The share of each miss that is a linear function of some inputs, beyond what chance gives.

    basis: (n, inputs), orthonormal.
    """
    count, inputs = basis.shape
    chance = inputs + SIGNIFICANT * math.sqrt(2 * inputs)
    return np.asarray((np.square(basis.T @ misses).sum(0) - chance) / count)


def _inputs(states: Doubles, actions: Doubles, wraps: Mask) -> Doubles:
    return np.hstack([features(states, wraps), actions])


def _drive(
    planner: Planner,
    task: RobotTask,
    model: Model,
    robots: _Robots | _Variants,
    states: Doubles,
    goal: Doubles,
) -> Mask:
    """Which robots come to rest at the goal: they move by less than `tolerance` in a second."""
    joints, count = list(task.joints.values()), len(task.joints)
    tolerance = np.array([joint.tolerance if joint.cost.position else math.inf for joint in joints])
    low, high = _limits(joints)
    window = max(REST_STEPS, round(REST_SECONDS * task.rate))
    delay = model.delay if task.planner.delay is None else task.planner.delay
    usual = task.idle_command(states)
    if model.mechanism:
        holding = model.mechanism.holding(states[:, :count])[:, task.driven]
        usual = holding.clip(*task.command_limits)
    sent = DelayBuffer(delay * task.rate, len(states), len(task.commanded), model.lag * task.rate)
    sent.restart(slice(None), usual)
    moves = np.zeros((window, len(states), count))
    there, arrived = np.zeros(len(states), int), np.zeros(len(states), bool)
    going = ~arrived
    planner.set_goal(goal)
    planner.reset()
    for step in range(_steps(task, states, goal) + window):
        try:
            sent.add(planner.act(states))
        except PlanningError:
            break
        acting = sent.acting()[:, 0]
        change = robots.change(states, acting, usual)
        usual = usual + (acting - usual) / SUDDEN_STEPS
        going &= ((low <= states + change) & (states + change <= high)).all(1)
        states = np.where(going[:, None], states + change, states)
        moves[step % window] = np.abs(change[:, :count])
        near = (np.abs(shortest(states[:, :count] - goal, task.wraps[:count])) <= tolerance).all(1)
        there = np.where(near, there + 1, 0)
        # It has to have been there for a while before, so that a slow drift or shake shows.
        arrived |= going & (there >= 2 * window) & (moves.sum(0) <= tolerance).all(1)
        going &= ~arrived
        if not going.any():
            break
    return arrived


def _limits(joints: list[Joint]) -> tuple[Doubles, Doubles]:
    """The lowest and highest state, as an episode judges them. Beyond any, a model has run away."""
    pairs = [joint.position for joint in joints] + [joint.velocity for joint in joints]
    low, high = np.transpose([pair or (-MAX_NUMBER, MAX_NUMBER) for pair in pairs])
    return low - SLACK * (high - low), high + SLACK * (high - low)


def _steps(task: RobotTask, starts: Doubles, goal: Doubles) -> int:
    """How long a run may take."""
    seconds = max(LEAST_SECONDS, task.steps / task.rate)
    gaps = np.abs(shortest(starts[:, : len(goal)] - goal, task.wraps[: len(goal)])).max(0)
    for joint, gap in zip(task.joints.values(), gaps, strict=True):
        speeds = [joint.velocity and max(map(abs, joint.velocity))]
        if task.interface == "velocity" and joint.command:
            speeds.append(max(map(abs, joint.command)))
        elif task.interface == "position":
            speeds.append(joint.command_rate)
        seconds = max(seconds, TRAVELS * gap / min(filter(None, speeds), default=math.inf))
    return min(math.ceil(seconds * task.rate), MOST_STEPS)


def _goals(task: RobotTask, visited: Doubles, rng: np.random.Generator) -> Doubles:
    """(goals, joints): the task's one goal, or several if any joint's is drawn or not stated."""
    poses, columns = rng.choice(visited, GOALS), []
    for i, (joint, aims) in enumerate(zip(task.joints.values(), task.aims, strict=True)):
        if joint.start and joint.start.goal:
            columns.append(_clear(rng.uniform(*joint.start.goal, GOALS), joint))
        elif aims or not joint.command or not joint.cost.position:
            columns.append(np.full(GOALS, joint.target))
        else:
            columns.append(_clear(poses[:, i], joint))
    goals = np.column_stack(columns)
    return goals if np.ptp(goals, axis=0).any() else goals[:1]


def _starts(task: RobotTask, visited: Doubles, rng: np.random.Generator) -> Doubles:
    """(starts, state): from the task's `start` ranges, or at rest where the data was slowest."""
    joints, count = list(task.joints.values()), len(task.joints)
    if any(joint.start for joint in joints):
        ranges = [joint.start or Start() for joint in joints]
        low, high = np.transpose([r.position for r in ranges] + [r.velocity for r in ranges])
        starts = rng.uniform(low, high, (STARTS, 2 * count))
    else:
        speeds = np.square(visited[:, count:] / (visited[:, count:].std(0) + 1e-12)).sum(1)
        slow = visited[speeds <= np.quantile(speeds, SLOWEST_SHARE), :count]
        starts = np.pad(rng.choice(slow, STARTS), ((0, 0), (0, count)))
    for i, joint in enumerate(joints):
        starts[:, i] = _clear(starts[:, i], joint)
    return starts


def _clear(positions: Doubles, joint: Joint) -> Doubles:
    if not joint.position:
        return positions
    low, high = joint.position
    return positions.clip(low + CLEARANCE * (high - low), high - CLEARANCE * (high - low))
