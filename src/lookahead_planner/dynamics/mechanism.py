"""A robot as rigid bodies with motors: its dynamics as compiled functions of batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics import motion, newton_euler
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.elements import numbers
from lookahead_planner.kinematics.masses import read_masses
from lookahead_planner.kinematics.tree import NONE, read_tree, tree_facts, tree_from
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tracing.compiled import Compiled
from lookahead_planner.urdf import RobotJoints, locate

# The arithmetic of a step grows as the cube of a chain's length, and is compiled for each robot.
MAX_BODIES = 32


@dataclass(frozen=True, eq=False)
class Mechanism:
    """driven: the joints that take commands, in their order.

    Positions, velocities and accelerations are (..., joints). Each method is compiled when it is
    first called, once for all mechanisms of the same linkage.
    """

    linkage: Linkage
    driven: tuple[int, ...]
    parameters: Parameters

    @classmethod
    def of_urdf(cls, task: RobotTask) -> "Mechanism":
        """As the task's drawing states it, whether or not its masses are possible ones."""
        assert task.drawing
        robot = RobotJoints(locate(task.drawing), task.joints)
        tree = read_tree(robot, list(task.joints))
        linkage = Linkage.of(tree)
        inertias = linkage.inertias(tree, read_masses(robot.robot, tree))
        stated = {j.get("name"): j.find("dynamics") for j in robot.robot.findall("joint")}
        viscous, dry = (
            np.abs([numbers(stated[name], key, (0,), f"joint '{name}'")[0] for name in task.joints])
            for key in ("damping", "friction")
        )
        parameters = Parameters.ideal(inertias, len(task.joints))._replace(viscous=viscous, dry=dry)
        return cls(linkage, tuple(task.driven), parameters)

    def with_parameters(self, parameters: Parameters) -> "Mechanism":
        return replace(self, parameters=parameters)

    def efforts(
        self, positions: ArrayLike, velocities: ArrayLike, accelerations: ArrayLike
    ) -> Doubles:
        """(..., joints): the commands that give this motion, as if every joint took one."""
        return self.compiled("efforts")(self.numbers, positions, velocities, accelerations)

    def holding(self, positions: ArrayLike) -> Doubles:
        """Those for standing still."""
        still = np.zeros(len(self.linkage.joints))
        if np.shape(positions)[-1:] != still.shape:
            raise LookaheadError(
                f"expected a position for each of {len(still)} joints, not {np.shape(positions)}"
            )
        return self.efforts(positions, still, still)

    def mass_matrix(self, positions: ArrayLike) -> Doubles:
        """(..., joints, joints), with the rotors."""
        return self.compiled("mass_matrix")(self.numbers, positions)

    def advance(
        self, states: ArrayLike, commands: ArrayLike, seconds: ArrayLike, stages: int = 1
    ) -> Doubles:
        """The states after so long. commands: (..., actions). seconds: (...).

        stages: as in `motion.advance`.
        """
        duration = np.asarray(seconds)[..., None]
        return self.compiled("advance", stages)(self.numbers, states, commands, duration)

    def regressor(
        self, positions: ArrayLike, velocities: ArrayLike, accelerations: ArrayLike
    ) -> Doubles:
        """(..., joints, bodies * 10): the bodies' efforts are this times `inertias.ravel()`."""
        inertias = self.parameters.inertias.ravel()
        return self.compiled("regressor")(inertias, positions, velocities, accelerations)

    def weight_regressor(self, positions: ArrayLike) -> Doubles:
        """(..., joints, bodies * 4): the same against gravity alone, for `inertias[:, :4]`."""
        return self.compiled("weight_regressor")(self.parameters.carried.ravel(), positions)

    def compiled(self, method: str, stages: int = 1, slopes: int | None = None) -> Compiled:
        """A method's function, whose first argument is `numbers`. slopes: as in `Compiled`."""
        return _compiled(self.linkage, self.driven, method, stages, slopes)

    @cached_property
    def numbers(self) -> Doubles:
        return np.asarray(self.parameters.flat(), float)

    def facts(self) -> dict[str, Any]:
        """As JSON values."""
        parameters = {name: part.tolist() for name, part in self.parameters._asdict().items()}
        return {"tree": tree_facts(self.linkage.tree), "driven": list(self.driven), **parameters}

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Mechanism":
        """The reverse of `facts`. It raises ValueError, LookupError or TypeError on any others."""
        linkage, driven = Linkage(tree_from(facts["tree"])), tuple(map(int, facts["driven"]))
        if NONE in linkage.drivers or not 0 < len(linkage.bodies) <= MAX_BODIES:
            raise ValueError("its mechanism's bodies are out of range")
        if list(driven) != sorted(set(driven) & set(range(len(linkage.joints)))):
            raise ValueError("its mechanism's driven joints are out of range")
        shapes = parameter_shapes(linkage)._asdict().items()
        parameters = Parameters(*(np.array(facts[k], float).reshape(a.shape) for k, a in shapes))
        usable = np.isfinite(parameters.flat()).all() and parameters.creep.min() > 0
        if not (usable and parameters.gain.all()):
            raise ValueError("its mechanism's parameters are out of range")
        return cls(linkage, driven, parameters)


def why_no_mechanism(task: RobotTask) -> str:
    """What keeps the task's drawing from describing its joints, or "".

    A drawing that cannot be read is left for `Mechanism.of_urdf` to refuse.
    """
    try:
        linkage = Mechanism.of_urdf(task).linkage
    except LookaheadError:
        return ""
    if len(linkage.bodies) > MAX_BODIES:
        return f"the URDF has over {MAX_BODIES} moving links"
    for place, name in enumerate(task.joints):
        if place not in linkage.drivers:
            return f"joint '{name}' mimics another; take it out of the task"
    return ""


def parameter_shapes(linkage: Linkage) -> Parameters:
    """Parameters with the shapes that a linkage needs."""
    return Parameters.ideal(np.zeros((len(linkage.bodies), 10)), len(linkage.joints))


@lru_cache(maxsize=64)
def _compiled(
    linkage: Linkage, driven: tuple[int, ...], method: str, stages: int, slopes: int | None
) -> Compiled:
    shapes, joints, bodies = parameter_shapes(linkage), len(linkage.joints), len(linkage.bodies)
    if bodies > MAX_BODIES:
        raise LookaheadError(f"a rigid-body model has up to {MAX_BODIES} bodies, not {bodies}")

    def efforts(flat: Any, *moving: Any) -> Any:
        return motion.inverse_dynamics(linkage, shapes.like(flat), moving)

    def mass_matrix(flat: Any, positions: Any) -> Any:
        return motion.mass_matrix(linkage, shapes.like(flat), positions)

    def advance(flat: Any, state: Any, commands: Any, seconds: Any) -> Any:
        given = motion.drive(parameters := shapes.like(flat), driven, commands)
        return motion.advance(linkage, parameters, state, given, seconds[0], stages)

    def moving(inertias: Any, *moving: Any) -> Any:
        return newton_euler.efforts(linkage, inertias.reshape(-1, 10), shapes.carried, moving)

    def weights(masses: Any, positions: Any) -> Any:
        still = (positions, *np.zeros((2, joints)))
        return newton_euler.efforts(linkage, shapes.inertias, -masses.reshape(-1, 4), still)

    count = len(shapes.flat())
    functions: dict[str, tuple[Callable[..., Any], tuple[int, ...], int | None]] = {
        "efforts": (efforts, (count, joints, joints, joints), slopes),
        "mass_matrix": (mass_matrix, (count, joints), slopes),
        "advance": (advance, (count, 2 * joints, len(driven), 1), slopes),
        "regressor": (moving, (10 * bodies, joints, joints, joints), 0),
        "weight_regressor": (weights, (4 * bodies, joints), 0),
    }
    function, sizes, by = functions[method]
    return Compiled(function, *sizes, slopes=by)
