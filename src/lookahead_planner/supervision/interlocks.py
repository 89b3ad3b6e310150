"""What has to hold around a real robot before it is driven, and for as long as it is."""

import math
from collections.abc import Sequence

from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.beats import Answer
from lookahead_planner.supervision.controller import (
    Controller,
    Listener,
    fitting_controller,
    likely_controllers,
)
from lookahead_planner.tasks.robot import RobotTask

# Something else counts as commanding the robot, and a watchdog as there, for this long after it
# was last heard, or for the task's time-out if that is longer.
RIVAL_SECONDS, WATCHDOG_SECONDS = 0.5, 1.0
MISSED = "the watchdog missed the planner's heartbeat"


class Interlocks:
    """Its controller fits, nothing else commands it, and its watchdogs can stop it.

    controller: the last that fitted. asking: some listener has yet to say what it is.
    listening_since: from when on a rival would have been heard.
    own: the name of the watchdog that has to be there, if one has.
    vouched: the user has checked the controller, so one that cannot be asked needs no trial.
    unseen: joints of the controller's that the task lacks, and that have had no state to hold.
    """

    def __init__(self, task: RobotTask, now: float) -> None:
        self._task, self.listening_since = task, now
        self.controller: Controller | None = None
        self.misfit: Fault | None = None
        self.vouched, self.unseen = False, list[str]()
        self.asking, self.own, self._own_ended, self._tried = False, "", False, False
        self._listeners: Sequence[Listener] = ()
        self._takers: set[bytes] = set()
        self._begun_with: Controller | None = None
        self._rival_until = self._rival_stop_until = -math.inf
        self._watchdogs: dict[str, tuple[float, Answer]] = {}

    @property
    def trusted(self) -> bool:
        """Whether the controller is known to fit, by its own account or by a trial."""
        return bool(self.controller and (self.controller.known or self._tried or self.vouched))

    @property
    def answered(self) -> bool:
        """Whether there are listeners, and each has said what it is, or failed to."""
        return bool(self._listeners) and not self.asking

    def trust(self) -> None:
        """Until the listeners change."""
        self._tried = True

    def begin(self) -> None:
        """A start begins, with the controller as it now is."""
        self._begun_with = self.controller
        self._takers = {each.endpoint for each in likely_controllers(self._listeners)}

    @property
    def _still_there(self) -> bool:
        """Whether any that may have taken the commands at the start still listens."""
        return any(each.endpoint in self._takers for each in self._listeners)

    def replaced(self) -> bool:
        """Whether what took the commands then has given way to something not known to fit."""
        if self._still_there:
            return False
        unknown = bool(self._listeners) and not (self.controller and self.controller.known)
        return self.asking or unknown or bool(self.misfit)

    def hear_listeners(self, listeners: Sequence[Listener], asking: bool) -> None:
        """All that have said what they are, or have failed to."""
        self.asking = asking
        if listeners == self._listeners:
            return
        self._listeners, self.misfit, self._tried = listeners, None, False
        try:
            if listeners:
                self.controller = fitting_controller(self._task, listeners)
        except Fault as fault:
            self.misfit = fault

    def hear_rival(self, now: float, stop: bool) -> float:
        """Another's command, or its stop command. Return until when that counts."""
        self._rival_stop_until = until = now + max(RIVAL_SECONDS, self._task.stale_after)
        if not stop:
            self._rival_until = until
        return until

    def hear_watchdog(self, now: float, answer: Answer) -> None:
        self._watchdogs[answer.watchdog] = now, answer

    def expect_watchdog(self, name: str) -> None:
        self._watchdogs.pop(self.own, None)
        self.own, self._own_ended = name, False

    def lose_watchdog(self) -> None:
        self._own_ended = True

    def watchdogs(self, now: float) -> dict[str, Answer]:
        """Those that are there."""
        since = now - max(WATCHDOG_SECONDS, self._task.stale_after)
        return {name: answer for name, (time, answer) in self._watchdogs.items() if time > since}

    def refusal(self, now: float) -> Fault | None:
        """Why the robot may not even be waited for."""
        if now < self._rival_until:
            return _rival()
        return Fault(Kind.WATCHDOG, "the watchdog has ended") if self._own_ended else self.misfit

    def awaited(self, now: float) -> str:
        """What has yet to happen before the watchdogs may be armed; empty if nothing has."""
        if not self.answered:
            return "the controller to answer" if self.asking else "a controller"
        if self.unseen:
            return f"a state for {self.unseen}, which the controller moves too"
        if now < max(self._rival_stop_until, self.listening_since + self._task.stale_after):
            return "the commands topic to be quiet"
        answers = self.watchdogs(now)
        if self.own and self.own not in answers:
            return "the watchdog"
        unready = [name for name, answer in answers.items() if not answer.ready]
        return f"{unready[0]} to reach the controller and the states" if unready else ""

    def armed(self, now: float, start: int) -> bool:
        return all(answer.armed == start for answer in self.watchdogs(now).values())

    def fired(self, now: float, start: int) -> bool:
        return any(answer.fired == start for answer in self.watchdogs(now).values())

    def fault(self, now: float, start: int) -> Fault | None:
        """Why a robot must not be driven on."""
        if refusal := self.refusal(now):
            return refusal
        if now < self._rival_stop_until:
            return _rival()
        assert self.controller and self._begun_with
        if not self._still_there or self.controller.joints != self._begun_with.joints:
            return Fault(Kind.CONTROLLER, "the controller has gone, or is another one now")
        if self.fired(now, start):
            return Fault(Kind.TIMING, MISSED)
        if self.own and self.own not in self.watchdogs(now):
            return Fault(Kind.WATCHDOG, "the watchdog does not answer")
        return None


def _rival() -> Fault:
    return Fault(
        Kind.RIVAL,
        "something else publishes commands for this robot; "
        "is a second planner running, or a bag being played?",
    )
