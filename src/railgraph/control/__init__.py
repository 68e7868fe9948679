"""The control server: it decides and commits, while its clients run the handlers."""
