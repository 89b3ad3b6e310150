"""iLQR's backward pass: the best feedback for a quadratic model of the cost around one plan.

A step's variables are, in this order: the next state, the action, and `z`, which is the state, the
number 1, and whatever earlier numbers the terms read. With that 1, one matrix holds a quadratic's
curvature, slope and value.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.term import PAST
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.frames import World, sizes
from lookahead_planner.rollout.functions import Pointer
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import numbers_of, skip
from lookahead_planner.rollout.matrices import PADDING, add_product, aligned, fill, padded, solve
from lookahead_planner.rollout.programs import Shape
from lookahead_planner.rollout.quadratic import Quadratic, add_terms

# Curvature that is added to each action's, as a share of its own and of a far step's cost.
DAMPING = 1e-9
# An action this close to a bound, in shares of its range, is on it.
TOUCHING = 1e-6
HESSIAN, HALF, Q, SYSTEM, GAIN, REST, VALUE, BOX, MATRICES = range(9)
LOW, HIGH, SIDE = range(3)  # the rows of `BOX`


class Window(NamedTuple):
    """successors: for each number of the next step's `z`, its place among this step's variables.

    remembering: the residuals that read the earlier numbers.
    """

    successors: Indices
    remembering: Indices
    quadratic: Quadratic


def variables_of(shape: Shape, objective: Objective) -> tuple[int | None, ...]:
    """Each variable's place among the frames. Of the earlier numbers, the last action is first."""
    actions, state = range(shape.actions), range(shape.actions, shape.actions + shape.size)
    before = [i - shape.stride for i in state]
    earlier = dict.fromkeys(a - shape.stride for a in actions)
    for name, place in map(shape.place, objective.residuals.inputs):
        while name == "frame" and place < 0 and place not in before:
            earlier[place], place = None, place + shape.stride
    return (*state, *actions, *before, None, *earlier)


def window_of(shape: Shape, objective: Objective, quadratic: Quadratic) -> Window:
    variables = variables_of(shape, objective)
    z, terms = variables[shape.size + shape.actions :], objective.residuals
    successors = [variables.index(place and place + shape.stride) for place in z]
    earlier = {("frame", place) for place in z[shape.size + 1 :]}
    reads = terms.run(
        lambda key: shape.place(key) in earlier,
        {node[0]: lambda *arguments: any(arguments) for node in terms.nodes},
        lambda _: False,
    )
    return Window(np.array(successors), np.flatnonzero(reads), quadratic)


def scratch_for(shape: Shape, variables: int, horizon: int) -> tuple[Doubles, Doubles]:
    """The `MATRICES`, and the dynamics' derivatives at each step."""
    stride = padded(variables)
    return aligned(MATRICES, variables + PADDING, stride), aligned(horizon, shape.size, stride)


@part
def backward_pass(
    world: World,
    window: Window,
    batch: Batch,
    row: int,
    matrices: Doubles,
    derivatives: Doubles,
    step_sizes: Floats,
    wariness: float,
) -> float:
    """Write a row's gains, and a plan for each step size. Return the cost that the model expects of
    the full step; NaN if that runs into a new bound, which the steps after it did not allow for.
    """
    (m, n, length), feedback, stride = sizes(world), batch.feedback, matrices.shape[2]
    horizon = feedback.lengths[row]
    z = len(window.successors) if _remembers(world, window, batch) else n + 1
    hessian, half = numbers_of(matrices[HESSIAN]), numbers_of(matrices[HALF])
    q, gain = numbers_of(matrices[Q]), numbers_of(matrices[GAIN])
    rest, value = numbers_of(matrices[REST]), numbers_of(matrices[VALUE])
    successors = numbers_of(window.successors)
    frames, every, foreseen = numbers_of(feedback.nominal[row]), n + m + z, True

    damping = wariness + DAMPING * batch.weights[0, -1]
    for t in range(horizon - 1, -1, -1):
        frame, f = skip(frames, (PAST + t) * length), numbers_of(derivatives[t])
        fill(hessian, hessian, 0.0, every, every, stride)
        for i in range(z if t + 1 < horizon else 0):
            line = skip(hessian, successors[i] * stride)
            for j in range(z):
                line[successors[j]] = 0.5 * (value[i * stride + j] + value[j * stride + i])
        add_terms(window.quadratic, batch, row, t, wariness, hessian)
        # Put the dynamics in place of the next state: in the columns, and then in the rows.
        add_product(half, skip(hessian, n), hessian, f, (every, n, m + z), stride)
        add_product(q, skip(half, n * stride), f, half, (m + z, n, m + z), stride)

        bounded, newly = _best_action(world, frame, matrices, m + z, damping)
        foreseen = foreseen and not newly
        add_product(value, skip(q, m * stride + m), skip(q, m), gain, (z, m, z), stride)
        if bounded:  # otherwise this part is zero
            add_product(rest, skip(q, m), q, gain, (m, m, z), stride)
            add_product(value, value, gain, rest, (z, m, z), stride)

        for a in range(m):
            line, out = skip(gain, a * stride), numbers_of(feedback.gains[row, t, a])
            for j in range(n):
                out[j] = line[j]
            for j in range(n, len(feedback.places)):
                out[j] = line[j + 1] if j + 1 < z else 0.0
            out, step = numbers_of(batch.plans[row, t, a]), np.float32(line[n])
            for k in range(len(step_sizes)):
                out[k] = frame[a] + step_sizes[k] * step

    start, history = numbers_of(matrices[BOX]), batch.history[row]
    start[n] = 1.0
    for j in range(z - 1):
        place = PAST * length + feedback.places[j]
        start[j if j < n else j + 1] = history[place // length, place % length] - frames[place]
    expected = 0.0
    for i in range(z):
        for j in range(z):
            expected += start[i] * value[i * stride + j] * start[j]
    return expected if foreseen else np.nan


@part
def _remembers(world: World, window: Window, batch: Batch) -> bool:
    """Whether the earlier numbers matter. Their terms' weights are mostly zero."""
    for a in range(len(world.bounds)):
        if world.bounds[a].change < np.inf:
            return True
    for t in range(len(batch.weights)):
        for i in range(len(window.remembering)):
            if batch.weights[t, window.remembering[i]] > 0:
                return True
    return False


@part
def _best_action(
    world: World, frame: Pointer, matrices: Doubles, columns: int, damping: float
) -> tuple[bool, bool]:
    """Minimise `Q` over the action inside its bounds, by an active set, and write it as `GAIN @ z`.

    damping: the cost of a change across the whole range (Levenberg-Marquardt).
    Return whether any number of it is on a bound, and whether any has newly come to one.
    """
    (m, n, length), stride = sizes(world), matrices.shape[2]
    q, system, box, one = matrices[Q], matrices[SYSTEM], matrices[BOX], m + n
    for a in range(m):
        bound, u, before = world.bounds[a], frame[a], frame[a - length]
        width = np.float64(bound.high - bound.low)
        q[a, a] += DAMPING * q[a, a] + damping / (width * width + 1e-30)
        box[LOW, a] = min(max(bound.low, before - bound.change), bound.high) - u
        box[HIGH, a] = max(min(bound.high, before + bound.change), bound.low) - u
        side = -1.0 if q[a, one] > 0 else 1.0
        touches = abs(box[HIGH if side > 0 else LOW, a]) <= TOUCHING * width
        box[SIDE, a] = side if touches and abs(q[a, one]) < np.inf else 0.0

    for _ in range(2 * m + 2):
        fill(numbers_of(system), numbers_of(q), 1.0, m, columns, stride)
        bounded = newly = False
        for a in range(m):
            if box[SIDE, a]:
                bound, step = world.bounds[a], box[HIGH if box[SIDE, a] > 0 else LOW, a]
                touching = TOUCHING * (bound.high - bound.low)
                fill(numbers_of(system[a]), numbers_of(q), 0.0, 1, columns, stride)
                system[a, a], system[a, one] = 1.0, -step
                if bound.low + touching < frame[a] + step < bound.high - touching:
                    system[a, one + 1 + a] = -1.0  # it is held by its rate, to the action before
                bounded, newly = True, newly or abs(step) > 1000 * touching
        solve(numbers_of(system), m, columns, stride)

        changed = False
        for a in range(m):
            step = -system[a, one]  # NaN stays, so that the plan fails and is not sent to a bound
            if not box[SIDE, a] and (step < box[LOW, a] or step > box[HIGH, a]):
                box[SIDE, a], changed = 1.0 if step > box[HIGH, a] else -1.0, True
        for a in range(m if bounded and not changed else 0):
            slope = q[a, one]
            for b in range(m):
                slope -= q[a, b] * system[b, one]
            if slope * box[SIDE, a] > 0 and box[LOW, a] < box[HIGH, a]:
                box[SIDE, a], changed = 0.0, True
        if not changed:
            break
    fill(numbers_of(matrices[GAIN]), skip(numbers_of(system), m), -1.0, m, columns - m, stride)
    return bounded, newly
