"""Control flow: the IR of a `forward` method, and what can be worked out about it."""
