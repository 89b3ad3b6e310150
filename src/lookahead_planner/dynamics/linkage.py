"""The moving bodies of a tree of links: all of its geometry that dynamics depend on."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.kinematics.masses import Mass, inertial_parameters
from lookahead_planner.kinematics.tree import FIXED, NONE, Tree, tree_facts

# URDFs write a right angle as 1.5708. Exact zeros and ones cost no arithmetic.
ROUNDED = 1e-5


@dataclass(frozen=True, eq=False)
class Linkage:
    """tree: the root, and then one link for each body. Linkages of the same geometry are equal."""

    tree: Tree

    @classmethod
    def of(cls, tree: Tree) -> "Linkage":
        """Links that are fixed or held become part of the body that carries them."""
        kept = [0, *np.flatnonzero(tree.drivers != NONE).tolist()]
        frames, rows = tree.frames(np.zeros(len(tree.joints))), [(NONE, *FIXED)]
        for link in kept[1:]:
            parent = tree.carriers[tree.parents[link]]
            (outer, start), (inner, end) = frames[parent], frames[link]
            placed = _rounded(outer.T @ inner), ((end - start) @ outer).round(12)
            joint = tree.drivers[link], _rounded(tree.axes[link]), tree.sliding[link]
            rows.append((kept.index(parent), *placed, *joint, tree.multipliers[link]))
        names = tuple(tree.links[link] for link in kept)
        return cls(Tree(names, tree.joints, *map(np.array, zip(*rows, strict=True))))

    def inertias(self, tree: Tree, masses: dict[int, Mass]) -> Doubles:
        """(bodies, 10): those of the links of the tree that this was made from, added up."""
        frames, found = tree.frames(np.zeros(len(tree.joints))), np.zeros((len(self.bodies), 10))
        for link, (kilograms, centre, inertia) in masses.items():
            if carrier := tree.carriers[link]:
                (outer, start), (inner, end) = frames[carrier], frames[link]
                turn = outer.T @ inner
                moved = Mass(
                    kilograms, turn @ centre + (end - start) @ outer, turn @ inertia @ turn.T
                )
                found[self.bodies.index(tree.links[carrier])] += inertial_parameters(moved)
        return found

    @property
    def bodies(self) -> tuple[str, ...]:
        return self.tree.links[1:]

    @property
    def joints(self) -> tuple[str, ...]:
        return self.tree.joints

    @property
    def parents(self) -> Indices:
        """(bodies,): the body that carries each, or `NONE` for the root."""
        return self.tree.parents[1:] - 1

    @property
    def drivers(self) -> Indices:
        """(bodies,): the joint that moves each. A mimic joint's body has its leader."""
        return self.tree.drivers[1:]

    @cached_property
    def _key(self) -> str:
        return json.dumps(tree_facts(self.tree))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linkage) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def _rounded(numbers: Doubles) -> Doubles:
    whole = np.rint(numbers) + 0.0
    return whole if np.abs(numbers - whole).max() < ROUNDED else numbers
