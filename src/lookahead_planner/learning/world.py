"""Fit the world model, and measure its error some steps ahead."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.learning.fitting import Normalised, cosine, descent, spread
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track
from lookahead_planner.rollout.modules import DynamicsModule, StateSpace, to_module
from lookahead_planner.tasks.settings import Training

BATCH = 512
LEARNING_RATE = 0.05
# The last part of the fit feeds the model its own predictions, as planning will.
UNROLLED_SHARE = 0.25
UNROLLED_STEPS = 5
# Above this error, in typical changes of one step, the loss is linear, so outliers count less.
QUADRATIC_UP_TO = 0.2
STRAIGHTNESS = 0.1
MAX_ERROR_SAMPLES = 20_000
# This share of the steps or more is linear. A step counts half at so many times their error.
# A tighter fit than this finds chance patterns in noisy data.
LINEAR_SHARE, OUTLYING = 0.2, 3.0
REWEIGHTINGS, MAX_LINEAR_STEPS = 20, 20_000


def fit_world(
    episodes: Episodes,
    space: StateSpace,
    settings: Training,
    track: Track,
    affine: bool = False,
    decay: float = 0.0,
    unrolled: float = UNROLLED_SHARE,
) -> Network:
    """A network from a state's features and the action to the state's change.

    affine: lean towards a change that is linear in the action, as it is for efforts. Data from a
    robot that was kept safe has few of the actions that a planner will try.
    decay: of the weights, as in AdamW. unrolled: the share of the fit that is over many steps.
    """
    inputs, changes = _examples(episodes, space)
    width = 32 * math.ceil(math.sqrt(changes.shape[1] / 2))
    network = Normalised(inputs, settings.hidden or (width, width), changes)
    world, step, unit = DynamicsModule(space, network), descent(network, decay), spread(changes)
    limits = inputs[:, -episodes.actions.shape[2] :].aminmax(dim=0)

    for update in track(range(settings.updates), "Fitting the world model"):
        progress = update / settings.updates
        if progress < 1 - unrolled:
            picked = torch.randint(len(inputs), (BATCH,))
            errors = network(inputs[picked]) - changes[picked]
        else:
            errors, real = _errors(world, space, episodes, UNROLLED_STEPS, BATCH // 2)
            errors = errors * real
            errors = errors / torch.arange(1, UNROLLED_STEPS + 1)[:, None]
        loss = torch.nn.functional.smooth_l1_loss(
            errors / unit, torch.zeros_like(errors), beta=QUADRATIC_UP_TO
        )
        if affine:
            loss = loss + STRAIGHTNESS * (_bend(network, inputs, limits) / unit).abs().mean()
        step(loss, LEARNING_RATE * cosine(progress) ** 2)
    return network.export()


def _bend(network: Normalised, inputs: Tensor, limits: tuple[Tensor, Tensor]) -> Tensor:
    """How far the network is from a straight line between a real action and any other."""
    real, actions = inputs[torch.randint(len(inputs), (BATCH // 8,))], len(limits[0])
    other = real.clone()
    other[:, -actions:] = torch.lerp(*limits, torch.rand(len(real), actions))
    share = torch.rand(len(real), 1)
    changes: Tensor = network(torch.stack([real, torch.lerp(real, other, share), other]))
    return torch.lerp(changes[0], changes[2], share) - changes[1]


def fit_linear(episodes: Episodes, space: StateSpace, servo: bool = False) -> Network:
    """The same with one layer, fitted to the steps that are linear.

    A motor that often runs into its effort limit would make plain least squares learn a slower
    robot than the one that then has to come to rest, and that shakes. So each number of the state
    is fitted again and again, with less weight on the steps which fit worst.

    servo: every joint has a position command, and its pose matters only by the distance from that.
    """
    inputs, changes = (part.double() for part in _examples(episodes, space))
    joints, read = changes.shape[1] // 2, torch.eye(inputs.shape[1], dtype=torch.float64)
    if servo:
        read = torch.cat([read[joints : 2 * joints], read[-joints:] - read[:joints]])
    inputs = inputs @ read.T
    mean, scale = inputs.mean(0), spread(inputs)
    x = torch.cat([(inputs - mean) / scale, torch.ones(len(inputs), 1)], 1)
    every = -(-len(x) // MAX_LINEAR_STEPS)
    fit = torch.stack([_robust_fit(x[::every], y) for y in changes[::every].T], 1)
    weight = fit[:-1].T / scale
    return Network(((weight @ read).float().numpy(),), ((fit[-1] - weight @ mean).float().numpy(),))


def _robust_fit(x: Tensor, y: Tensor) -> Tensor:
    """Reweighted least squares. A robot at rest fits any model, so its errors set no scale."""
    weights, moving = torch.ones_like(y), y.abs() >= y.abs().mean() / 2
    for _ in range(REWEIGHTINGS):
        weighted = x.T * weights
        fit: Tensor = torch.linalg.solve(
            weighted @ x + 1e-8 * weights[moving].sum() * torch.eye(x.shape[1]), weighted @ y
        )
        errors = (x @ fit - y).abs()
        usual = errors[moving].quantile(LINEAR_SHARE) + 1e-6 * y.std() + 1e-30
        weights = 1 / (1 + (errors / (OUTLYING * usual)).square())
    return fit


def prediction_errors(
    world: Network | Callable[[Doubles, Doubles], Doubles],
    episodes: Episodes,
    space: StateSpace,
    ahead: int,
    starts: int = MAX_ERROR_SAMPLES,
) -> Floats:
    """Root mean square error of each state number, 1 to `ahead` steps on: (ahead, state).

    It is NaN further ahead than any episode is long.
    world: a network, or any function from states and actions to the next states.
    """

    def on_tensors(states: Tensor, actions: Tensor) -> Tensor:
        assert not isinstance(world, Network)
        return torch.from_numpy(world(states.double().numpy(), actions.double().numpy()))

    step = DynamicsModule(space, to_module(world)) if isinstance(world, Network) else on_tensors
    errors, real = _errors(step, space, episodes, ahead, starts)
    return np.asarray((errors.where(real, 0).square().sum(0) / real.sum(0)).sqrt())


def _examples(episodes: Episodes, space: StateSpace) -> tuple[Tensor, Tensor]:
    """The network's inputs at each step, and the state's change."""
    states, actions, real = map(torch.tensor, (episodes.states, episodes.actions, episodes.real))
    changes = space.difference(states[:, 1:], states[:, :-1])
    return space.features(states[:, :-1], actions)[real], changes[real]


def _errors(
    world: Callable[[Tensor, Tensor], Tensor],
    space: StateSpace,
    episodes: Episodes,
    steps: int,
    count: int,
) -> tuple[Tensor, Tensor]:
    """Errors along `count` random stretches, (count, steps, state), and which are not padding."""
    states, actions, lengths = map(torch.from_numpy, vars(episodes).values())
    episode = torch.randint(len(states), (count, 1))
    first = torch.randint(actions.shape[1] - steps + 1, (count, 1))
    times = first % (lengths[episode] - steps + 1).clamp(min=1) + torch.arange(steps + 1)
    true = states[episode, times]
    path = [true[:, 0]]
    for action in actions[episode, times[:, :-1]].unbind(1):
        path.append(world(path[-1], action))
    errors = space.difference(torch.stack(path[1:], 1), true[:, 1:])
    return errors, (times[:, 1:] <= lengths[episode])[..., None]
