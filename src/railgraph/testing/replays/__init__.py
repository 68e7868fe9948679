"""Writes a stored run to a file, and runs the code of today against that file."""
