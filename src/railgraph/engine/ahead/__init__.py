"""Starts work that has no side effects before LangGraph has come to its node."""
