"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    COMPLETED = 0
    FAILED = 1
    PAUSED = 3
    REJECTED = 4
    USAGE = 2
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143

    @classmethod
    def of(cls, *endings: str) -> "Status":
        """For runs with these statuses: that of the worst."""
        if {*endings} - {"completed", "paused", "rejected"}:
            return cls.FAILED
        if "paused" in endings:
            return cls.PAUSED
        return cls.REJECTED if "rejected" in endings else cls.COMPLETED
