"""Measures a pipeline, a machine or an agent on a set of cases."""
