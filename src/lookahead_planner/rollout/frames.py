"""What the kernel is given, its scratch memory, and one step of the dynamics in both directions."""

from typing import NamedTuple

from lookahead_planner.arrays import Floats, Indices, Mask
from lookahead_planner.costs.objective import Bounds
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.functions import Pointer, sine_and_cosine, wrap
from lookahead_planner.rollout.lanes import above, call, maximum, numbers_of, skip, vectors
from lookahead_planner.rollout.layers import Packed, backward, forward
from lookahead_planner.rollout.programs import TALLY


class World(NamedTuple):
    """Dynamics as the kernel reads them.

    numbers: an `Attitude`, then the dynamics' own. bounds: as in `Objective`.
    discrete: an action is a score for each choice, and the highest is taken.
    ahead, back: the addresses of the forward and the backward program. trapezoid: as in `Dynamics`.
    """

    network: Packed
    wraps: Mask
    numbers: Floats
    bounds: Bounds
    discrete: bool
    ahead: int
    back: int
    trapezoid: float


class Work(NamedTuple):
    """Scratch memory, as pointers to lanes; outside the kernel, as the length of each part."""

    frames: Pointer
    adjoints: Pointer  # the gradient by each number of the frames
    inputs: Pointer  # the network's at each step, and the last state's features
    outputs: Pointer
    slopes: Pointer
    guidance_slopes: Pointer
    error: Pointer  # the distance from LQR's state
    pull: Pointer  # the gradient by a network's outputs, and then by its inputs
    one: Pointer  # two buffers that layers take turns to write
    two: Pointer


@part
def lay_out(memory: Floats, starts: Indices) -> Work:
    m = vectors(memory)
    return Work(
        skip(m, starts[0]), skip(m, starts[1]), skip(m, starts[2]), skip(m, starts[3]),
        skip(m, starts[4]), skip(m, starts[5]), skip(m, starts[6]), skip(m, starts[7]),
        skip(m, starts[8]), skip(m, starts[9]),
    )  # fmt: skip


@part
def sizes(world: World) -> tuple[int, int, int]:
    """Of an action, a state and a frame."""
    return len(world.bounds), len(world.wraps), len(world.bounds) + len(world.wraps) + TALLY


@part
def encode(wraps: Mask, state: Pointer, features: Pointer) -> None:
    count = len(wraps)
    for i in range(len(wraps)):
        if wraps[i]:
            features[i], features[count] = sine_and_cosine(wrap(state[i]))
            count += 1
        else:
            features[i] = state[i]


@part
def decode(wraps: Mask, features: Pointer, pull: Pointer, adjoint: Pointer) -> None:
    """Add the features' gradient `pull` to their state's."""
    cosine = len(wraps)
    for i in range(len(wraps)):
        if wraps[i]:
            adjoint[i] += pull[i] * features[cosine] - pull[cosine] * features[i]
            cosine += 1
        else:
            adjoint[i] += pull[i]


@part
def tape(world: World, work: Work, step: int) -> tuple[Pointer, Pointer, Pointer]:
    """Where the network's inputs, outputs and slopes are kept for a step."""
    layers = world.network.layers
    inputs, outputs = step * layers[0, 0], step * layers[len(layers) - 1, 1]
    slopes = skip(work.slopes, step * world.network.units)
    return skip(work.inputs, inputs), skip(work.outputs, outputs), slopes


@part
def advance(
    world: World, work: Work, step: int, frame: Pointer, costs: tuple[Pointer, ...]
) -> None:
    """Fill in a frame from its action. The state before it has been encoded onto the step's `tape`.

    costs: the step's reference and weights, and the disturbance.
    """
    inputs, outputs, slopes = tape(world, work, step)
    actions = len(world.bounds)
    chosen = skip(inputs, world.network.layers[0, 0] - actions)
    for a in range(actions):
        chosen[a] = frame[a] + costs[2][a]
    if world.discrete:
        keep_highest(chosen, actions)
    forward(world.network, inputs, outputs, slopes, work.one, work.two)
    call(world.ahead, (frame, outputs, numbers_of(world.numbers), costs[0], costs[1], costs[2]))


@part
def retreat(
    world: World,
    work: Work,
    step: int,
    frame: Pointer,
    adjoint: Pointer,
    costs: tuple[Pointer, ...],
) -> None:
    """Carry the gradient by what `advance` wrote back to its action and to the frames before."""
    inputs, outputs, slopes = tape(world, work, step)
    actions, _, stride = sizes(world)
    numbers = numbers_of(world.numbers)
    call(world.back, (adjoint, work.pull, frame, outputs, numbers, costs[0], costs[1], costs[2]))
    backward(world.network, work.pull, slopes, work.one, work.two)
    decode(world.wraps, inputs, work.pull, skip(adjoint, actions - stride))
    for a in range(actions):
        adjoint[a] += work.pull[world.network.layers[0, 0] - actions + a]


@part
def keep_highest(scores: Pointer, count: int) -> None:
    """Make the first of the highest scores 1, and the others 0."""
    highest, free = scores[0], 1.0
    for a in range(count):
        highest = maximum(highest, scores[a])
    for a in range(count):
        scores[a] = free * (1 - above(highest, scores[a]))
        free -= scores[a]
