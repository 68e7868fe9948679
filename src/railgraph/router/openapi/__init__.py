"""Turns an OpenAPI document into operations that the gate can call."""
