"""Collision queries for one body in one scene."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.contacts import find_contacts
from lookahead_planner.collision.layout import MAX_CONTACTS, Layout, layout_of
from lookahead_planner.collision.lines import first_blocked
from lookahead_planner.collision.scene import Scene
from lookahead_planner.collision.skeleton import frames_program, rows, skeleton_of
from lookahead_planner.collision.survey import TOLERANCE, Listing
from lookahead_planner.kinematics.body import Body
from lookahead_planner.rollout.compiler import bind

NO_TIMES = np.zeros(0)
NO_GRADIENTS = np.zeros((0, 0, 0))
NEAREST = Listing(1, 1, False)
EVERY_PAIR = Listing(MAX_CONTACTS, 1, False)
# A link's place, the place and name of what it is near, and their distance.
_Near = tuple[int, int, str, float]


class Contact(NamedTuple):
    """distance: signed, in metres. other: the name of an obstacle or a link."""

    distance: float
    link: str
    other: str


class Checker:
    """Positions are the task's joints. Times are seconds since the scene was last set.

    One thread at a time may use a checker. Several checkers may share a scene.
    """

    def __init__(self, body: Body, scene: Scene, clearance: float) -> None:
        self.body, self.scene, self.clearance = body, scene, float(clearance)
        self._joints, self._program = len(body.tree.joints), frames_program(body.tree)
        self._layout = layout_of(body, skeleton_of(body.tree, self._program), scene, clearance)
        self._listed = np.zeros((1, MAX_CONTACTS))
        self._excused: list[_Near] = []
        self._version = 0
        given = self._layout, np.zeros((1, self._joints)), NO_TIMES, 0.0
        self._first_blocked = bind(first_blocked, *given)
        self._contacts = bind(find_contacts, *given, NEAREST, self._listed, NO_GRADIENTS)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy needs machine code and aligned memory of its own."""
        return Checker, (self.body, self.scene, self.clearance), self._excused

    def __setstate__(self, excused: list[_Near]) -> None:
        self._excuse(excused)

    @property
    def layout(self) -> Layout:
        """What compiled queries take, for the scene as it is now."""
        if self._version != self.scene.version:
            self._version, names, links = self.scene.version, self.scene.names, self._layout.links
            self._layout.status[0] = len(names), self.scene.speed, self.clearance
            # An obstacle keeps its excuse under its name, wherever the scene now lists it.
            places = {name: len(links) + i for i, name in enumerate(names)} if self._excused else {}
            self._excuse(
                [
                    (link, other if other < len(links) else places[name], name, distance)
                    for link, other, name, distance in self._excused
                    if other < len(links) or name in places
                ]
            )
        return self._layout

    @property
    def excuses(self) -> bool:
        """Whether `start_from` has let any link stay inside the clearance."""
        return bool(self._excused)

    def distances(self, positions: ArrayLike, times: ArrayLike | None = None) -> Doubles:
        """(n, joints) to (n,): the least signed distance, or infinity if nothing can be hit.

        It is NaN for positions that are not finite.
        """
        positions = rows(positions, self._joints)
        found = np.empty((len(positions), 1))
        times = _times(times, positions)
        self._contacts(self.layout, positions, times, math.inf, NEAREST, found, NO_GRADIENTS)
        return np.where(np.isfinite(positions).all(1), found[:, 0], np.nan)

    def nearest(self, position: ArrayLike, time: float = 0.0) -> Contact:
        """Infinitely far, and with no names, if nothing can be hit."""
        for link, _, other, distance in self._near(position, time, math.inf, NEAREST):
            return Contact(distance, self.body.tree.links[link], other)
        return Contact(math.inf, "", "")

    def obstruction(
        self, position: ArrayLike, share: float = 1.0, time: float = 0.0
    ) -> Contact | None:
        """The nearest contact that is closer than is allowed."""
        within = share * self.clearance - TOLERANCE
        for link, other, name, distance in self._near(position, time, within, EVERY_PAIR):
            if distance < self._layout.allowed[link, other] - TOLERANCE:
                return Contact(distance, self.body.tree.links[link], name)
        return None

    def start_from(self, position: ArrayLike) -> None:
        """From now on, a link that is inside the clearance of something there may stay as close
        to that, but come no closer. All else has to keep the clearance.
        """
        self._excuse(self._near(position, 0.0, self.clearance, EVERY_PAIR))

    def first_blocked(
        self, path: ArrayLike, share: float = 1.0, times: ArrayLike | None = None
    ) -> int:
        """The first straight segment of (n, joints) that comes within `share` of the clearance
        anywhere along it, or -1. A path of one point is one segment. `share` is at most 1.
        """
        path = rows(path, self._joints)
        if not math.isfinite(path.sum()):
            return max(int(np.isfinite(path).all(1).argmin()) - 1, 0)
        if not len(path):
            return -1
        needed = share * self.clearance
        return int(self._first_blocked(self.layout, path, _times(times, path), needed))

    def contacts(
        self,
        positions: ArrayLike,
        times: ArrayLike | None,
        within: float,
        distances: Doubles,
        gradients: Doubles,
    ) -> None:
        """Write the K nearest contacts at each of (n, joints), nearest first.

        Two links have at most one, and a link and an obstacle two. What `start_from` allows below
        the clearance is added to a distance, so one that is at least the clearance is allowed.

        distances: (n, K). Those that are not needed are `within`.
        gradients: (n, K, joints), of the distances. Those that are not needed are 0.
        """
        positions, count = rows(positions, self._joints), distances.shape[1]
        shape = len(positions), count, self._joints
        if (*distances.shape, self._joints) != shape or gradients.shape != shape:
            raise ValueError(f"expected gradients of shape {shape}, and a distance for each")
        if not (_plain(distances) and _plain(gradients) and 0 < count <= MAX_CONTACTS):
            raise ValueError(f"expected contiguous float64 for 1 to {MAX_CONTACTS} contacts")
        listing, times = Listing(count, 2, True), _times(times, positions)
        self._contacts(self.layout, positions, times, within, listing, distances, gradients)

    def _near(
        self, position: ArrayLike, time: float, within: float, listing: Listing
    ) -> list[_Near]:
        layout, links = self.layout, self.body.tree.links
        given = rows(position, self._joints)[:1], np.array([time], float), within, listing
        self._contacts(layout, *given, self._listed, NO_GRADIENTS)
        return [
            (link, i, links[i] if i < len(links) else self.scene.names[i - len(links)], distance)
            for distance, link, i, _, _ in layout.found[0, : layout.counts[0]].tolist()
        ]

    def _excuse(self, contacts: list[_Near]) -> None:
        for link, other, _, _ in self._excused:
            self._layout.allowed[link, other] = self.clearance
        for link, other, _, distance in contacts:
            self._layout.allowed[link, other] = distance
        self._excused = contacts


def _times(times: ArrayLike | None, positions: Doubles) -> Doubles:
    return NO_TIMES if times is None else rows(times, len(positions))[0]


def _plain(array: Doubles) -> bool:
    return array.dtype == np.float64 and array.flags.c_contiguous
