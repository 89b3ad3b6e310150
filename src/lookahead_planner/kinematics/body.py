"""A robot's body: its links, the spheres that cover them, and the pairs that may collide."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Indices, Mask
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import cache_folder, whole_file
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.tree import Tree, checked_array, tree_facts, tree_from
from lookahead_planner.tasks.robot import RobotTask


@dataclass(frozen=True, eq=False)
class Body:
    """tree: the URDF's links, and then copies of some, for spheres that are in fewer pairs.

    spheres: (n, 4), each a centre in its link's frame and a radius.
    owners: (n,), the link of each, in rising order.
    pairs: (p, 2), links to check against each other.
    uncovered: links whose meshes are missing.
    digest, meshes: those of the `Drawing` that it was made from.
    """

    tree: Tree
    spheres: Doubles
    owners: Indices
    pairs: Indices
    uncovered: tuple[str, ...] = ()
    digest: str = ""
    meshes: dict[str, str] = field(default_factory=dict)

    @property
    def moving(self) -> Mask:
        """(links,): false for one that never moves, which is not checked against obstacles."""
        return np.asarray(self.tree.moved_by.any(1))

    @property
    def shapeless(self) -> bool:
        """Whether no link that moves has a shape, so that it can touch nothing."""
        return not self.moving[self.owners].any()

    def centres(self, positions: ArrayLike) -> Doubles:
        """(..., joints) to the spheres' centres, (..., n, 3), in the root link's frame."""
        frames = enumerate(self.tree.frames(positions))
        return np.concatenate([f.place(self.spheres[self.owners == i, :3]) for i, f in frames], -2)


def body_for(task: RobotTask, stored: Body | None = None) -> Body:
    """A spatial task's body: the stored one, unless its URDF, SRDF or meshes have changed."""
    drawing = Drawing(task)
    if stored:
        if stored.digest == drawing.digest and drawing.meshes.items() <= stored.meshes.items():
            return stored
        if lost := [name for name in drawing.missing if name in stored.meshes]:
            raise LookaheadError(
                "the robot's shape has changed since the model was saved, and its spheres "
                f"cannot be fitted again, as the mesh {lost[0]} is missing"
            )
    path = _cache_file(drawing)
    with suppress(OSError, ValueError, LookupError, TypeError):
        return read_body(json.loads(path.read_bytes()))
    body = _fitted(drawing)
    with suppress(OSError, LookaheadError):  # without a cache it is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path, overwrite=True) as file:
            file.write(json.dumps(body_facts(body)).encode())
    return body


def _fitted(drawing: Drawing) -> Body:
    # It imports SciPy, which running a model does without.
    from lookahead_planner.kinematics.fitting import fit_body

    return Body(*fit_body(drawing), drawing.uncovered, drawing.digest, drawing.meshes)


def _cache_file(drawing: Drawing) -> Path:
    """Named for all that a fit is made from, this package's way of fitting included."""
    digest = hashlib.sha256(json.dumps([drawing.digest, drawing.meshes]).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return cache_folder() / "bodies" / f"{digest.hexdigest()[:32]}.json"


def body_facts(body: Body) -> dict[str, Any]:
    """A body as JSON values."""
    parts = {f.name: getattr(body, f.name) for f in fields(body)[1:]}
    own = {key: x.tolist() if isinstance(x, np.ndarray) else x for key, x in parts.items()}
    return tree_facts(body.tree) | own


def read_body(facts: dict[str, Any]) -> Body:
    """The reverse of `body_facts`. Sizes and indices are checked: compiled code does not."""
    tree, array = tree_from(facts), partial(checked_array, facts)
    count, uncovered = len(tree.links), tuple(map(str, facts["uncovered"]))
    owners = array("owners", np.int64, -1, low=0, high=count)
    if (np.diff(owners) < 0).any():
        raise ValueError("its body's links are out of order")
    return Body(
        tree,
        array("spheres", float, len(owners), 4),
        owners,
        array("pairs", np.int64, -1, 2, low=0, high=count),
        uncovered,
        str(facts["digest"]),
        dict(facts["meshes"]),
    )
