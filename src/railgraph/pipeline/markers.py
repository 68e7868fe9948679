"""Marks for parameters that no node feeds: `Annotated[T, FromInput]` and its twin."""


class FromInput:
    """The parameter is an input of the pipeline, given as `run(input=...)`."""


class FromContext:
    """The parameter is a resource, given as `run(context=...)`. It is never copied or stored."""
