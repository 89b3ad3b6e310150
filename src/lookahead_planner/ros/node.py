"""What our nodes share: typed parameters, wall-clock timers, and waiting for listeners."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node

from lookahead_planner.settings import Section
from lookahead_planner.task_file import validate

Options = TypeVar("Options", bound=Section)

DELIVERY_TIME = Duration(seconds=1)


class BaseNode(Node):
    """`finished` ends the process's spinning; `close` is then called while topics still work."""

    finished = False

    def read_parameters(self, defaults: Options) -> Options:
        """Declare each option as a read-only parameter, and return the values that were set."""
        values = {}
        for name, field in type(defaults).model_fields.items():
            about = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=True
            )
            value = self.declare_parameter(name, getattr(defaults, name), about).value
            values[name] = value
        return validate(type(defaults), values)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps going when simulated time does not."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def take(self, subscription: Any) -> Any:
        """A message that the executor has yet to hand over, if there is one."""
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, False)
        return taken and taken[0]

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
