"""The steps that bring a run database to today's tables."""
