"""How long jobs show their progress."""

from collections.abc import Callable, Iterable

# Wraps a loop, given a label for it.
Track = Callable[[range, str], Iterable[int]]


def quietly(steps: range, label: str) -> range:
    """A `Track` that shows nothing."""
    return steps
