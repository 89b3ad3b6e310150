"""The outcome of one check."""

from enum import Enum
from typing import NamedTuple


class Status(str, Enum):
    OK = "ok"
    WARNING = "warning"  # it can be driven, but may be stopped or treated harshly
    FAILED = "failed"
    SKIPPED = "skipped"


class Finding(NamedTuple):
    """message: what was seen and, unless that is fine, what to do."""

    status: Status
    message: str


def ok(message: str) -> Finding:
    return Finding(Status.OK, message)


def warning(message: str) -> Finding:
    return Finding(Status.WARNING, message)


def failed(message: str) -> Finding:
    return Finding(Status.FAILED, message)


def skipped(message: str) -> Finding:
    return Finding(Status.SKIPPED, message)
