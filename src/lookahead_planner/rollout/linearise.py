"""The dynamics' derivatives at many points at once, which lie along the lanes."""

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.rollout.compiler import routine
from lookahead_planner.rollout.frames import Work, World, advance, encode, retreat, sizes
from lookahead_planner.rollout.lanes import COLUMNS, numbers_of, read, skip, width, write


@routine
def linearise(
    world: World, work: Work, nominal: Floats, disturbances: Floats, out: Doubles
) -> None:
    """For each step, write a matrix with a row for each number of the next state: its slopes by the
    action and by the state, and how far its prediction is from what the step's frame holds.

    world: with programs that have no terms. nominal: frames, from the one before the first step's.
    """
    (actions, size, length), lanes = sizes(world), width(work.frames)
    frame, adjoint = skip(work.frames, length), skip(work.adjoints, length)
    values, slopes = numbers_of(frame), numbers_of(adjoint)
    frames, steps, disturbance = numbers_of(nominal), len(nominal) - 1, numbers_of(disturbances)
    costs = (disturbance, disturbance, disturbance)
    implied = size // 2 if world.trapezoid else 0  # these rows follow from the others
    for first in range(0, steps, lanes):
        count = min(lanes, steps - first)
        for lane in range(lanes):
            point = skip(frames, (first + min(lane, count - 1) + 1) * length)
            for i in range(actions - length, actions):
                values[i * lanes + lane] = point[i]
        encode(world.wraps, skip(frame, actions - length), work.inputs)
        advance(world, work, 0, frame, costs)
        for i in range(implied, size):
            for j in range(-length, length):
                adjoint[j] = 0.0
            adjoint[actions + i] = 1.0
            retreat(world, work, 0, frame, adjoint, costs)
            for lane in range(count):
                row = numbers_of(out[first + lane, i])
                for a in range(actions):
                    row[a] = slopes[a * lanes + lane]
                for j in range(actions, actions + size):
                    row[j] = slopes[(j - length) * lanes + lane]
        for lane in range(count):
            for i in range(implied):
                row, speed = numbers_of(out[first + lane, i]), out[first + lane, implied + i]
                for j in range(0, actions + size, COLUMNS):
                    write(skip(row, j), world.trapezoid * read(skip(numbers_of(speed), j)))
                row[actions + i] += 1.0
                row[actions + implied + i] += world.trapezoid
            for i in range(size):
                held = frames[(first + lane + 1) * length + actions + i]
                out[first + lane, i, actions + size] = values[(actions + i) * lanes + lane] - held
