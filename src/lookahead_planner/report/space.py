"""How a spatial task's run ended. The planner's diagnostics tell, so no URDF is needed."""

from lookahead_planner.report.run import Run


def spatial_miss(run: Run) -> str | None:
    """How the goal was missed; empty if the tool is at its goal; None if the joints have to tell.

    The joints alone would mislead: a goal that cannot be reached leaves them at theirs.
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
