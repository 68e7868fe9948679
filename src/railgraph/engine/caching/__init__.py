"""The cache of steps that have no side effects."""
