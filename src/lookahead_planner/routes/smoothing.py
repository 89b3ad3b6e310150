"""Turn a free path into a quick, smooth route with room around it."""

import math
from collections.abc import Iterator

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.lines import lines_free
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.routes.interior_point import (
    BARRIER,
    ROOM,
    SPAN,
    TIGHT,
    Probes,
    improve,
    system_for,
)
from lookahead_planner.routes.spline import HIGH, LOW, ORDER, RESTING, VELOCITY, evaluate
from lookahead_planner.routes.timing import Limits, Route, Slices

# A spline has this many spans, or some for each corner of its path, and twice that if it fails.
SPANS, SPANS_PER_CORNER, MAX_SPANS = 24, 3, 128
# Poses that are probed in each span, and the contacts that count at each.
PROBES, CONTACTS = 3, 6
# The barrier's first and last weight, and the share of it that a whole step takes away.
FIRST_BARRIER, LAST_BARRIER, LOWERING = 2e-4, 2e-5, 0.6
# Each attempt takes at least some steps, and then tries the route this many times as slowly.
ATTEMPTS = ((7, (1.0,)), (3, (1.0, 1.05)), (4, (1.0, 1.1, 1.2)), (6, (1.0, 1.2, 1.5, 2.0, 3.0)))
# It takes more, up to this many, while each shortens the motion by this share.
MAX_STEPS, PROGRESS = 30, 0.004
# The first guess speeds up for this share of its time, and is this much slower than it could be.
RAMP, SLACK = 0.1, 1.1
# It keeps this share of each joint's range from its ends.
MARGIN = 1e-4
# A step that sinks this many metres further into something is halved, up to this many times.
# Past the middle of a thin obstacle, contacts would push the route out on the wrong side.
SINKING, RETREATS = 0.005, 4
# Samples of a route that are checked in one slice.
CHUNK = 45


class Smoother:
    """Optimises a path's shape and timing together, and checks the route that results."""

    def __init__(self, checker: Checker, limits: Limits, period: float) -> None:
        self._checker, self._period = checker, period
        self._system = system_for(np.array(limits), MAX_SPANS + RESTING)
        flat, table, block = np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1))
        self._evaluate = bind(evaluate, table, 0.0, table, flat, block, block)
        self._improve = bind(improve, self._system, table, Probes(flat, table, table, block), False)
        self._lines_free = bind(lines_free, checker.layout, table, table)

    def smooth(self, path: Doubles, low: Doubles, high: Doubles) -> Slices[Route | None]:
        """None if the path's own lines are as good, or nothing better is free.

        path: (n, joints). low, high: (joints,), a range that holds it.
        """
        if len(path) == 2 and self._has_room(*path):
            return None
        # The method needs its start strictly inside.
        self._system.limits[LOW], self._system.limits[HIGH] = low - 1e-7, high + 1e-7
        fewest = max(SPANS, SPANS_PER_CORNER * len(path))
        for spans in sorted({min(fewest, MAX_SPANS), min(2 * fewest, MAX_SPANS)}):
            yield
            points = self._first_guess(path, spans)
            if route := (yield from self._optimise(points)):
                np.clip(route.positions, low, high, out=route.positions)
                return route
        return None

    def _has_room(self, start: Doubles, end: Doubles) -> bool:
        """Whether a free line keeps some room, or about as much as its ends have.

        Several contacts count, since the nearest may be one that no motion changes.
        """
        poses = start + np.arange(SPANS + 1)[:, None] / SPANS * (end - start)
        found = np.empty((len(poses), CONTACTS))
        gradients = np.empty((*found.shape, len(start)))
        self._checker.contacts(poses, None, self._checker.clearance + TIGHT, found, gradients)
        return bool((found >= np.minimum(found[0], found[-1]) - TIGHT / 10).all())

    def _first_guess(self, path: Doubles, spans: int) -> Doubles:
        """Control points along the path, closer together where it starts and stops."""
        seconds = (abs(path[1:] - path[:-1]) / self._system.limits[VELOCITY]).max(1)
        reached = np.append(0, seconds.cumsum())
        steps = np.arange(spans - 2) + 0.5
        gone = np.minimum(np.minimum(steps, steps[::-1]), RAMP * spans).cumsum()
        places = np.interp(gone[:-1] * (reached[-1] / gone[-1]), reached, np.arange(len(path)))
        first = places.astype(int)
        inner = path[first] + (places - first)[:, None] * (path[first + 1] - path[first])
        # The method creeps away from a limit that it starts on.
        low, high = self._system.limits[:VELOCITY]
        inner = inner.clip(low + (high - low) * MARGIN, high - (high - low) * MARGIN)
        return np.concatenate([path[[0] * RESTING], inner, path[[-1] * RESTING]])

    def _optimise(self, points: Doubles) -> Slices[Route | None]:
        steps = self._steps(points)
        for least, slowings in ATTEMPTS:
            for count in range(1, MAX_STEPS + 1):
                yield
                if next(steps) < PROGRESS and count >= least:
                    break
            if not math.isfinite(points.sum()):
                return None
            if route := (yield from self._checked(points, slowings)):
                return route
        return None

    def _steps(self, points: Doubles) -> Iterator[float]:
        """Improve the points in place, and give the share of the duration that each step saves."""
        system, checker, scalars = self._system, self._checker, self._system.scalars
        scalars[SPAN], scalars[BARRIER] = SLACK * self._shortest_span(points), FIRST_BARRIER
        spans, joints = len(points) - RESTING, points.shape[1]
        places = (np.arange(spans * PROBES) + 0.5) / PROBES
        states, weights = np.empty((4, len(places), joints)), np.empty((2, len(places), ORDER))
        # Each place's pose is probed, and so is where braking from every other one would end.
        chosen = np.append(np.arange(len(places)), np.arange(len(places), 2 * len(places), 2))
        sizes = (ORDER,), (CONTACTS,), (CONTACTS, joints)
        probes = Probes(places[chosen % len(places)], *(np.empty((len(chosen), *s)) for s in sizes))
        rooms, fresh, retreats = probes.rooms, True, 0
        before, span, deepest = points, scalars[SPAN], math.inf
        while True:
            self._evaluate(points, scalars[SPAN], system.limits, places, states, weights)
            poses = states[:2].reshape(-1, joints).take(chosen, 0)
            checker.contacts(poses, None, checker.clearance + ROOM, rooms, probes.gradients)
            rooms -= checker.clearance
            depth = max(-rooms[: len(places), 0].min(), 0.0)
            if depth > deepest + SINKING and retreats < RETREATS:
                points[:], scalars[SPAN] = (points + before) / 2, (scalars[SPAN] + span) / 2
                retreats += 1
                yield math.inf
                continue
            before, span, deepest, retreats = points.copy(), scalars[SPAN], depth, 0
            weights.reshape(-1, ORDER).take(chosen, 0, probes.weights)
            share, fresh = self._improve(system, points, probes, fresh), False
            scalars[BARRIER] = max(scalars[BARRIER] * (1 - LOWERING * share), LAST_BARRIER)
            yield 1 - scalars[SPAN] / span

    def _checked(self, points: Doubles, slowings: tuple[float, ...]) -> Slices[Route | None]:
        """The quickest of these that is free, and from all of whose samples braking is free."""
        spans, checker = len(points) - RESTING, self._checker
        for slowing in slowings:
            periods = math.ceil(slowing * spans * self._shortest_span(points) / self._period)
            places, span = np.arange(periods + 1) * spans / periods, periods * self._period / spans
            states = np.empty((4, len(places), points.shape[1]))
            weights = np.empty((2, len(places), ORDER))
            self._evaluate(points, span, self._system.limits, places, states, weights)
            positions, stops, velocities, _ = states
            positions[-1], velocities[-1] = points[-1], 0
            for first in range(0, periods, CHUNK):
                yield
                chunk = slice(first, first + CHUNK + 1)
                if checker.first_blocked(positions[chunk]) >= 0:
                    return None
                if not self._lines_free(checker.layout, positions[chunk], stops[chunk]):
                    break
            else:
                return Route(positions, velocities, self._period)
        return None

    def _shortest_span(self, points: Doubles) -> float:
        """The seconds between control points at which some limit is just met."""
        span = 0.0
        for order in range(1, ORDER):
            points = points[1:] - points[:-1]
            span = max(span, (abs(points) / self._system.limits[HIGH + order]).max() ** (1 / order))
        return span
