"""The ways to write a pipeline: `@node`, `Node`, `Construct` and the modifiers."""
