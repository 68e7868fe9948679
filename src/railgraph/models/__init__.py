"""The one model call, and what it needs to know about each provider."""
