"""Tools, and the one gate that every call of one passes."""
