"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    """The first three share their names with the statuses of a run."""

    COMPLETED = 0
    FAILED = 1
    PAUSED = 3
    USAGE = 2
    INTERRUPTED = 130
    PIPE_CLOSED = 141
