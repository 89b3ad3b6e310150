"""Where a run's links and its tool were."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.poses import angle_between, quaternion_of
from lookahead_planner.kinematics.tree import Frame
from lookahead_planner.report.run import Run, Series


def frames_at(run: Run, joints: dict[str, Series], times: Doubles) -> list[Frame]:
    """Of each link of the run's sketch. joints: its positions, or its goals."""
    assert run.sketch
    tree = run.sketch.tree
    return tree.frames(np.transpose([joints[name].at(times) for name in tree.joints]).astype(float))


def tool_goals_at(run: Run, times: Doubles) -> Doubles:
    """(n, 7): a position and a quaternion, each NaN where none is asked for."""
    goals = np.vstack([run.tool_goals.values.reshape(-1, 7), np.full(7, np.nan)])
    return goals[run.tool_goals.rows(times)]


def tool_errors(run: Run, times: Doubles) -> tuple[Doubles, Doubles]:
    """Metres and radians from the tool's goal; NaN where there is none, or the bag cannot tell."""
    tool = run.robot.tool if run.robot else None
    if not (tool and run.sketch and tool.link in run.sketch.tree.links):
        return times * np.nan, times * np.nan
    rotations, positions = frames_at(run, run.positions, times)[run.sketch.tree.index(tool.link)]
    goals = tool_goals_at(run, times)
    distances = np.linalg.norm(positions - goals[:, :3], axis=1)
    return distances, angle_between(quaternion_of(np.nan_to_num(rotations)), goals[:, 3:])


def reported_miss(run: Run) -> str | None:
    """How the goal was missed, by the planner's last diagnostics.

    It is empty if the tool was at its goal, and None if the joints have to tell. They alone would
    mislead: a goal that cannot be reached leaves them at theirs.
    """
    if not (run.robot and len(run.steps)):
        return None
    tool, figures, parts = run.robot.tool, run.figures, []
    if obstruction := figures.get("obstruction"):
        parts.append(f"The planner said: {obstruction}")
    if not (tool and "tool_distance" in figures):
        return " ".join(parts) or None
    distance, angle = float(figures["tool_distance"]), float(figures.get("tool_angle", 0))
    if distance <= tool.tolerance.position and angle <= tool.tolerance.orientation:
        return ""
    turned = f" and {angle:.3g} rad" * ("tool_angle" in figures)
    return " ".join(
        [f"At the end, '{tool.link}' was {distance:.3g} m{turned} from its goal.", *parts]
    )
