"""The measures of `side_by_side.py`, and what they share."""
