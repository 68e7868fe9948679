"""Turns the IR into a LangGraph graph, and runs it."""
