"""Count the messages that never arrived, from the numbers that publishers give them."""

from collections.abc import Callable

MAX_PUBLISHERS = 64


class Losses:
    """For one topic. rclpy does not say who sent a message, so the numbers have to tell that too.

    publishers: counts those that the topic now has.
    """

    def __init__(self, publishers: Callable[[], int]) -> None:
        self._publishers, self.count = publishers, 0
        self._lasts: list[int] = []  # each publisher's, the one heard most recently first

    def note(self, number: int) -> None:
        lasts = self._lasts
        if lasts and lasts[0] == number - 1:
            lasts[0] = number
            return
        if number - 1 in lasts:
            lasts.remove(number - 1)
        elif len(lasts) >= (active := self._publishers()):
            before = max((last for last in lasts[: max(active, 1)] if last < number), default=0)
            if before:
                self.count += number - before - 1
                lasts.remove(before)
        self._lasts = [number, *lasts][:MAX_PUBLISHERS]
