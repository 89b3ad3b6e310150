"""Whether straight lines between joint positions are free, at every point along them."""

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.layout import CUTOFFS, LEVER, SLIDE, TIMES, TURN, Layout
from lookahead_planner.collision.skeleton import fill_lanes
from lookahead_planner.collision.survey import Listing, survey
from lookahead_planner.kinematics.tree import NONE
from lookahead_planner.rollout.compiler import compiled, part, routine
from lookahead_planner.rollout.functions import Pointer
from lookahead_planner.rollout.lanes import (
    LANES,
    lane_numbers,
    lowest_bit,
    numbers_of,
    skip,
    vectors,
    zeros,
)

STEPS = LANES - 1
EVERY_LANE = (1 << LANES) - 1
# Doubtful steps are looked at again in runs of up to this many, so at least three times as finely.
RUN = STEPS // 3
# Where a share of a line is this small, float32 cannot tell its ends apart.
FINEST = 1e-7


@routine
def _survey_steps(layout: Layout, needed: float, seconds: float) -> int:
    """`survey`'s verdict on lanes that are up to `layout.motion` and these seconds apart."""
    for i in range(len(layout.gaps)):
        gap, travel, turn, extension = layout.gaps[i], 0.0, 0.0, 0.0
        for j in range(layout.motion.shape[1]):
            travel += layout.levers[i, LEVER, j] * layout.motion[0, j]
            turn += layout.levers[i, TURN, j] * layout.motion[0, j]
            extension += layout.levers[i, SLIDE, j] * layout.motion[1, j]
        travel += turn * extension
        # A point's acceleration is at most twice its speed times the links' rate of turning.
        gap.sagitta = travel * turn / 4
        gap.chord = travel + (abs(seconds) * layout.status[0].speed if gap.other == NONE else 0.0)
    vectors(layout.scratch)[CUTOFFS] = zeros() + needed
    return survey(layout, needed, Listing(0, 0, False))  # type: ignore[no-any-return]


@part
def _doubtful_steps(verdict: int) -> int:
    """A bit for each step from one lane to the next that its two ends do not prove free."""
    lanes = (verdict | verdict >> LANES) & EVERY_LANE
    return (lanes | lanes >> 1) & EVERY_LANE >> 1


@routine
def _blocked(
    layout: Layout, start: Pointer, end: Pointer, needed: float, times: tuple[float, float]
) -> bool:
    """Look at the whole line, and then ever more finely at the steps that are in doubt."""
    scratch, joints, spans = vectors(layout.scratch), vectors(layout.skeleton.joints), layout.spans
    spans[0, 0], spans[0, 1], count = 0.0, 1.0, 1
    while count:
        count -= 1
        first, step = spans[count, 0], (spans[count, 1] - spans[count, 0]) / STEPS
        shares, seconds = first + step * lane_numbers(), times[1] - times[0]
        scratch[TIMES] = times[0] + seconds * shares
        for j in range(layout.motion.shape[1]):
            joints[j] = start[j] + (end[j] - start[j]) * shares
            layout.motion[0, j] = abs(end[j] - start[j]) * step
            layout.motion[1, j] = max(abs(start[j]), abs(end[j]))
        verdict = _survey_steps(layout, needed, seconds * step)
        doubtful = _doubtful_steps(verdict)
        if verdict & EVERY_LANE or (doubtful and step < FINEST):
            return True
        while doubtful:
            low = lowest_bit(doubtful)
            high = low + min(RUN, lowest_bit(~(doubtful >> low)))
            doubtful = doubtful >> high << high
            spans[count, 0], spans[count, 1] = first + low * step, first + high * step
            count += 1
    return False


@part
def is_free(layout: Layout, start: Pointer, end: Pointer) -> bool:
    """Whether a line keeps the clearance from obstacles where they were put."""
    return not _blocked(layout, start, end, layout.status[0].clearance, (0.0, 0.0))


@compiled
def lines_free(layout: Layout, starts: Doubles, ends: Doubles) -> bool:
    """Whether the line from each of (n, joints) to its end `is_free`."""
    i = 0
    while i < len(starts) and is_free(layout, row(starts, i), row(ends, i)):
        i += 1
    return i == len(starts)


@part
def row(array: Doubles, index: int) -> Pointer:
    return skip(numbers_of(array), index * array.shape[1])


@part
def set_times(layout: Layout, times: Doubles, first: int) -> None:
    """As `fill_lanes`. With no times, obstacles are where they were put."""
    for i in range(LANES):
        numbers_of(vectors(layout.scratch))[TIMES * LANES + i] = _time(times, first + i)


@part
def _time(times: Doubles, index: int) -> float:
    return times[min(index, len(times) - 1)] if len(times) else 0.0


@compiled
def first_blocked(layout: Layout, path: Doubles, times: Doubles, needed: float) -> int:
    """As `Checker.first_blocked`. Short segments are mostly proved free by their ends alone."""
    last, motion = len(path) - 1, layout.motion
    for first in range(0, max(last, 1), STEPS):
        end, seconds, doubtful = min(first + STEPS, last), 0.0, 1
        if end > first + 1:
            for j in range(path.shape[1]):
                motion[0, j], motion[1, j] = 0.0, abs(path[end, j])
                for i in range(first, end):
                    motion[0, j] = max(motion[0, j], abs(path[i + 1, j] - path[i, j]))
                    motion[1, j] = max(motion[1, j], abs(path[i, j]))
                    seconds = max(seconds, abs(_time(times, i + 1) - _time(times, i)))
            fill_lanes(layout.skeleton, path, first)
            set_times(layout, times, first)
            doubtful = (
                _doubtful_steps(_survey_steps(layout, needed, seconds)) & (1 << end - first) - 1
            )
        while doubtful:
            i = first + lowest_bit(doubtful)
            doubtful &= doubtful - 1
            after, span = row(path, min(i + 1, last)), (_time(times, i), _time(times, i + 1))
            if _blocked(layout, row(path, i), after, needed, span):
                return i  # type: ignore[no-any-return]
    return -1
