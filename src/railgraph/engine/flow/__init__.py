"""Runs a flow: its plain Python between calls, and each call as a step of the graph."""
