"""Puts parts of railgraph into graphs that are written by hand."""
