"""Pipelines as data: YAML, JSON or a dict, from an author who need not be trusted."""
