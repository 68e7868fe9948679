"""The spans of a run, and their way to OpenTelemetry."""
