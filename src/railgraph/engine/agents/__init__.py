"""Runs the IR of agent classes."""
