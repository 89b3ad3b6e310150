"""Find the reference in a trajectory controller's state, a type that no standard store has."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rosbags.typesys import TypesysError, get_types_from_msg

from lookahead_planner.bags.batches import Alike, alike
from lookahead_planner.bags.kinds import CONTROLLER_STATE
from lookahead_planner.bags.reader import Bag

# It is `desired` in ROS 1 and on Humble's older topic.
NAMES = ("reference", "desired")
# How the type begins in Humble, whose sqlite bags keep no definitions. Every other release has its
# reference in the same place as this one.
USUAL = "std_msgs/Header header\nstring[] joint_names\n" + "".join(
    f"trajectory_msgs/JointTrajectoryPoint {name}\n"
    for name in ("reference", "feedback", "error", "output", "desired")
)
CDR_PREAMBLE = 4


class References:
    """Reads one topic's messages only as far as their reference: the rest differs by release."""

    def __init__(self, bag: Bag, topic: str) -> None:
        about, self._bag = bag.about[topic], bag
        fields = _fields(USUAL)
        if about.definition and about.encoding != "ros2idl":
            with suppress(TypesysError, UnicodeDecodeError):
                fields = _fields(about.definition.decode())
        self._kinds = {}
        for count, (name, _) in enumerate(fields, 1):
            if name in NAMES:
                self._kinds[name] = kind = f"bag/msg/Beginning{len(bag.types.types)}"
                bag.types.register({kind: ([], fields[:count])})

    def groups(self, messages: list[bytes]) -> Iterator[Alike]:
        """Each with one array, the positions; none if the messages have no reference."""
        for name, kind in self._kinds.items():
            with suppress(struct.error, ValueError):  # a release that has no such field
                field = f"{name}.positions"
                groups = list(alike(self._bag, messages, kind, field, decode=self._decode))
                if any(group.arrays[0].size for group in groups):
                    yield from groups
                    return

    def _decode(self, data: memoryview, kind: str) -> Any:
        types = self._bag.types
        layout = types.get_msgdef(kind)
        if self._bag.old:
            return layout.deserialize_ros1(data, 0, layout.cls, types)[0]
        return layout.deserialize_cdr_le(data[CDR_PREAMBLE:], 0, layout.cls, types)[0]


def _fields(definition: str) -> Any:
    return get_types_from_msg(definition, CONTROLLER_STATE)[CONTROLLER_STATE][1]
