"""What a few seconds of listening to a ROS graph showed of a robot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lookahead_planner.supervision.choice import Candidate


class Heard(NamedTuple):
    """A message of joint states. Times are in seconds.

    arrival: by this host's clock. stamp: 0 if it has none. clock: /clock's time, if there is one.
    """

    arrival: float
    stamp: float
    clock: float | None
    names: Sequence[str]
    positions: Sequence[float]
    velocities: Sequence[float]


@dataclass
class Sighting:
    """Each `no_...` says what to do, should there be none of that.

    commands_topic: the node's own.
    remapped: the user chose that, and so says that what listens there is active.
    description: the running URDF; empty if there is none.
    simulated_time: the node was told to use it.
    """

    states_topic: str = ""
    states: list[Heard] = field(default_factory=list)
    no_states: str = ""
    commands_topic: str = ""
    remapped: bool = False
    candidates: list[Candidate] = field(default_factory=list)
    no_controller: str = ""
    description_topic: str = ""
    description: bytes = b""
    no_description: str = ""
    simulated_time: bool = False

    def named(self, kind: str = "") -> list[Candidate] | None:
        """Those on the node's own topic; None if the controller has to be looked for.

        kind: without a remapping, only one of this kind spares the search.
        """
        own = [each for each in self.candidates if each.topic == self.commands_topic]
        if self.remapped or any(kind in ("", each.kind) for each in own):
            return [replace(each, active=each.active is not False) for each in own]
        return None
