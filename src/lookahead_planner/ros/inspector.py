"""Listen to a robot's graph for a few seconds. This publishes on none of its topics."""

import time
from collections.abc import Sequence

from std_msgs.msg import String

from lookahead_planner.bags.kinds import seconds_of
from lookahead_planner.ros import silence, topics
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.process import Process
from lookahead_planner.ros.survey import EMPTY_SECONDS, Survey
from lookahead_planner.supervision.checkup.sighting import Heard, Sighting

ROBOT_DESCRIPTION = (String, "robot_description")
TAKE_EVERY, LOOK_EVERY = 0.005, 0.1
MOST_WAITING, MOST_SECONDS = 1000, 12.0


def inspect(ros_arguments: Sequence[str], seconds: float = 0.0) -> Sighting:
    """seconds: how long to listen to the joint states for, if at all."""
    with Process(ros_arguments) as process:
        inspector = process.add(Inspector(seconds))
        process.spin()
    if process.signal:
        raise SystemExit(128 + process.signal)
    return inspector.sighting


class Inspector(BaseNode):
    """Its name marks it as a command-line tool, which a planner does not take for a controller."""

    def __init__(self, seconds: float) -> None:
        super().__init__("_lookahead")
        self._seconds, self._began, self._survey = seconds, time.monotonic(), Survey(self)
        self._clock_time: float | None = None
        self.sighting = Sighting(
            states_topic=self.resolve_topic_name(topics.STATES[1]),
            commands_topic=self._survey.own,
            remapped=self._survey.remapped,
            description_topic=self.resolve_topic_name(ROBOT_DESCRIPTION[1]),
            simulated_time=self.get_parameter("use_sim_time").value,
        )
        self.listen_to(ROBOT_DESCRIPTION, self._on_description, topics.LATCHED)
        self.every(LOOK_EVERY, self._look)
        if seconds:
            self._states = self.queue_for(topics.STATES, topics.subscribed(False, MOST_WAITING))
            self._clocks = self.queue_for(topics.CLOCK, topics.subscribed(False, 1))
            self.every(TAKE_EVERY, self._take)

    def _on_description(self, message: String) -> None:
        self.sighting.description = message.data.encode()

    def _take(self) -> None:
        for message, _ in self.taken(self._clocks):
            self._clock_time = seconds_of(message.clock)
        for message, facts in self.taken(self._states):
            arrival = facts["received_timestamp"] / 1e9 or time.time()
            times = arrival, seconds_of(message.header.stamp), self._clock_time
            self.sighting.states.append(
                Heard(*times, message.name, message.position, message.velocity)
            )

    def _look(self) -> None:
        survey, sighting, now = self._survey, self.sighting, time.monotonic()
        survey.update(now)
        waited = now - self._began
        listened = not sighting.states or time.time() - sighting.states[0].arrival > self._seconds
        lacking = not sighting.description or (self._seconds and not sighting.states)
        complete = survey.settled and listened and (not lacking or waited > EMPTY_SECONDS)
        if complete or waited > MOST_SECONDS + self._seconds:
            self._conclude()

    def _conclude(self) -> None:
        survey, sighting = self._survey, self.sighting
        sighting.candidates = survey.candidates
        sighting.no_controller = survey.nothing
        sighting.no_states = silence.no_publisher(self, topics.STATES) or (
            f"the publisher of {sighting.states_topic} sends nothing; "
            "is it paused, or its controller inactive?"
        )
        sighting.no_description = self._no_description()
        self.finished = True

    def _no_description(self) -> str:
        own = self.sighting.description_topic
        if self.count_publishers(own):
            return f"{own} has a publisher, but it keeps no URDF for late listeners"
        others = [
            name
            for name, _ in self.get_topic_names_and_types()
            if name.endswith(f"/{ROBOT_DESCRIPTION[1]}") and self.count_publishers(name)
        ]
        spaces = (name.rpartition("/")[0] or "/" for name in others[: silence.MAX_SHOWN])
        advice = silence.alone(self) or "start robot_state_publisher"
        if others:
            advice = f"for another namespace's, add --ros-args -r __ns:={' or '.join(spaces)}"
        return f"nothing publishes {own}; {advice}"

    def close(self) -> None:
        self._survey.close()
