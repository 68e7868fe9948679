"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    """The first five share their names with the statuses of a run."""

    COMPLETED = 0
    FAILED = 1
    STOPPED = 1
    PAUSED = 3
    REJECTED = 4
    USAGE = 2
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143
