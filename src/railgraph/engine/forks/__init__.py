"""A new run that takes over the work of a stored one, up to a step."""
