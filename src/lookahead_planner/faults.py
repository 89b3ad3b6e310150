"""Reasons to stop a robot. Programs read a fault's kind; its words are for people."""

from enum import Enum

from lookahead_planner.errors import LookaheadError, PlanningError


class Kind(str, Enum):
    """The values are stored in bags, so none may change."""

    SENSOR = "sensor"  # states are missing, broken or stuck
    CLOCK = "clock"  # simulated time stands still
    TIMING = "timing"  # the planner was held up
    MODEL = "model"  # its predictions stay far off
    BLOCKED = "blocked"  # a joint does not follow its commands
    LIMIT = "limit"  # a joint is past one
    COLLISION = "collision"  # a link has met something, or cannot brake before it does
    PLAN = "plan"  # there is none
    CONTROLLER = "controller"  # it does not take the task's commands
    RIVAL = "rival"  # something else uses the robot's topics
    WATCHDOG = "watchdog"  # it can no longer stop the robot


class Fault(PlanningError):
    """The robot must not be driven on."""

    def __init__(self, kind: Kind, words: str) -> None:
        super().__init__(words)
        self.kind = kind

    def __reduce__(self) -> tuple[type, tuple[Kind, str]]:
        return Fault, (self.kind, str(self))

    @classmethod
    def of(cls, error: LookaheadError) -> "Fault":
        """The fault in an error from reading a state, or from planning with it."""
        if isinstance(error, Fault):
            return error
        return cls(Kind.PLAN if isinstance(error, PlanningError) else Kind.SENSOR, str(error))
