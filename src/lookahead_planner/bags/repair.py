"""Copy all that can be read of a bag into a whole one."""

from pathlib import Path
from typing import NamedTuple

from lookahead_planner.bags.kinds import LOST
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.writer import BagWriter, check_new
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import protect_inputs, whole_folder


class Repaired(NamedTuple):
    """damaged: bytes that had to be passed over, other than at a cut-off end. See `Bag`."""

    messages: int
    damaged: int
    left_out: list[str]


def repair_bag(source: Path, out: Path) -> Repaired:
    """If that fails, no part of the copy is left."""
    check_new(out)
    with open_bag(source, salvage=True) as bag:
        if bag.old:
            raise LookaheadError(f"{source} is a ROS 1 bag, which `rosbag reindex` mends")
        protect_inputs([out], {bag.path: "a bag"})
        with whole_folder(out) as folder:
            writer = BagWriter(folder)
            writer.write(bag.messages(bag.topics))
            lost = bag.lost | ({"parts"} if bag.damaged else set())
            writer.close({LOST: " ".join(sorted(lost))} if lost else {})
            if not writer.count:
                raise LookaheadError(f"no message of {source} can be read; {bag.listing()}")
        return Repaired(writer.count, bag.damaged, bag.left_out)
