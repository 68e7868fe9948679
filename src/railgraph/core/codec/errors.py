"""What the codec raises."""

from railgraph.core.errors import OutputError, RailgraphError


class UnstorableError(OutputError):
    """A value cannot be stored. `what` is the part at fault, and `where` the way to it."""

    def __init__(self, what: str, where: str = "") -> None:
        super().__init__(f"{f'`{where}`' if where else 'the value'} is {what}")
        self.what, self.where = what, where


class UnreadableError(RailgraphError):
    """Stored data is malformed, or needs a class that is gone or has changed."""


class RefusedError(Exception):
    """Gathers the way to what cannot be stored, innermost step first, as the writer unwinds."""

    def __init__(self, what: str, *, is_private: bool = False) -> None:
        self.what, self.is_private = what, is_private
        self.steps: list[str] = []
