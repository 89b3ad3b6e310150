"""What our nodes share: typed parameters, topics' names, timers, and waiting for listeners."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node

from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.settings import Section

Options = TypeVar("Options", bound=Section)

DELIVERY_TIME = Duration(seconds=1)


class _NeverRun(CallbackGroup):
    """Keeps subscriptions from the executor, whose work for one message is that of taking 20."""

    def can_execute(self, entity: Any) -> bool:
        return False


class BaseNode(Node):
    """`finished` ends the process's spinning; `close` is then called while topics still work.

    simulated: it is part of a simulated run, whose topics are kept apart from any robot's.
    detached: it lets go of the terminal or pipe that it logs to.
    commands_topic: where the robot's controller was found, if that is not `commands`.
    """

    finished = simulated = detached = False
    commands_topic = ""

    def read_parameters(self, defaults: Options) -> Options:
        """Declare each option as a read-only parameter, and return the values that were set."""
        values = {}
        for name, field in type(defaults).model_fields.items():
            about = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=True
            )
            value = self.declare_parameter(name, getattr(defaults, name), about).value
            values[name] = value
        options = validate(type(defaults), values)
        self.simulated = getattr(options, "simulated", False)
        return options

    def name_of(self, topic: topics.Topic) -> str:
        """A topic's name for this node to use, before remapping."""
        name = topic[1]
        if name == topics.COMMANDS[1] and self.commands_topic:
            return self.commands_topic
        if topic in topics.WATCHDOG:
            return f"{self.resolve_topic_name(self.name_of(topics.COMMANDS))}/{name}"
        if not self.simulated or topic == topics.CLOCK:
            return name
        name = f"{topics.SIMULATION}/{name.lstrip('/')}"
        if self.remapped(name) and topic in (topics.COMMANDS, topics.ACTION):
            raise LookaheadError(f"{name} may not be remapped: a simulation must not drive a robot")
        return name

    def remapped(self, name: str) -> bool:
        return bool(
            self.resolve_topic_name(name) != self.resolve_topic_name(name, only_expand=True)
        )

    def service(self, name: str) -> str:
        """One of the node's own. To enable a simulation must not enable a robot as well."""
        return f"{topics.SIMULATION}/{self.get_name()}/{name}" if self.simulated else f"~/{name}"

    def publish_on(self, topic: topics.Topic, quality: Any, quiet: bool = True) -> Any:
        """quiet: do not warn of a listener that asks for another quality of service."""
        options = topics.QUIET_OUT if quiet else {}
        return self.create_publisher(topic[0], self.name_of(topic), quality, **options)

    def listen_to(
        self,
        topic: topics.Topic,
        callback: Callable[[Any], None],
        quality: Any,
        quiet: bool = True,
        raw: bool = False,
    ) -> Any:
        """raw: the callback gets a message's bytes."""
        options = (topics.QUIET_IN if quiet else {}) | {"raw": raw}
        return self.create_subscription(topic[0], self.name_of(topic), callback, quality, **options)

    def queue_for(self, topic: topics.Topic, quality: Any) -> Any:
        """A subscription whose messages wait until they are `taken`."""
        options = {"callback_group": _NeverRun(), **topics.QUIET_IN}
        name = self.name_of(topic)
        return self.create_subscription(topic[0], name, lambda _: None, quality, **options)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps going when simulated time does not."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def taken(self, subscription: Any, raw: bool = False) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The messages that are waiting, up to a queue's length, each with the facts of its way."""
        with subscription.handle:
            for _ in range(subscription.qos_profile.depth):
                taken = subscription.handle.take_message(subscription.msg_type, raw)
                if taken is None:
                    return
                yield taken

    def handle_waiting(self) -> bool:
        """Do as the executor would with the messages that have come. Return whether any had."""
        handled = False
        for subscription in list(self.subscriptions):
            if isinstance(subscription.callback_group, _NeverRun):
                continue
            if taken := next(self.taken(subscription, subscription.raw), None):
                subscription.callback(taken[0])
                handled = True
        return handled

    def when_heard(self, names: str, publishers: Sequence[Any], then: Callable[[], None]) -> None:
        """Call `then` once the named nodes, and no fewer than it knows of, hear these publishers.

        The names are looked for on the first publisher's topic.
        """

        def check() -> None:
            listeners = [self.get_subscriptions_info_by_topic(p.topic_name) for p in publishers]
            wanted = set(names.split())
            known = [[info.node_name for info in infos] for infos in listeners]
            missing = wanted.difference(known[0])
            matched = all(
                publisher.get_subscription_count() >= len(wanted.intersection(nodes))
                for publisher, nodes in zip(publishers, known, strict=True)
            )
            if not missing and matched:
                self.destroy_timer(timer)
                then()
            elif missing:
                self.get_logger().info(
                    f"waiting for {', '.join(sorted(missing))} on {publishers[0].topic_name}",
                    skip_first=True,
                    throttle_duration_sec=5,
                )

        timer = self.every(0.01, check)

    def close(self) -> None:
        """Leave the world in a safe state."""
