"""Numbers and origins, as a URDF's elements state them."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import rotation_about
from lookahead_planner.tasks.space import MAX_LENGTH


def numbers(part: Element | None, key: str, default: tuple[float, ...], owner: str) -> Doubles:
    """An attribute with as many numbers as its default. owner: such as "link 'hand'"."""
    if part is None or not (text := part.get(key, "").strip()):
        return np.array(default, float)
    try:
        found = np.array([float(word) for word in text.split()])
    except ValueError:
        found = np.array([math.nan])
    if len(found) != len(default) or not (np.abs(found) <= MAX_LENGTH).all():
        count = "a number" if len(default) == 1 else f"{len(default)} numbers"
        raise LookaheadError(
            f'{owner} has <{part.tag} {key}="{text:.40}">; expected {count} up to {MAX_LENGTH:,}'
        )
    return found


def origin_of(part: Element, owner: str) -> tuple[Doubles, Doubles]:
    """The rotation (3, 3) and translation (3,) of a joint or a shape."""
    origin = part.find("origin")
    roll, pitch, yaw = rotation_about(np.diag(numbers(origin, "rpy", (0, 0, 0), owner)))
    # Exact zeros for right angles leave less to calculate in a traced frame.
    return (yaw @ pitch @ roll).round(10) + 0.0, numbers(origin, "xyz", (0, 0, 0), owner)
