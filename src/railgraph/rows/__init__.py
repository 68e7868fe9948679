"""Reads rows of inputs from JSON Lines and CSV, for batches and evaluations alike."""
