"""Finds the right tool among many, and runs it through the gate."""
