"""Runs that outlive a call: where they are stored, and how one is opened, answered and closed."""
