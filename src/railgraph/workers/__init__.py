"""Runs on any number of machines: Temporal hands them out, and PostgreSQL holds them."""

import importlib.util

from railgraph.core.errors import ConfigError, TemporalError

if importlib.util.find_spec("temporalio") is None:
    raise ConfigError(
        'workers need the package `temporalio`; run `pip install ".[temporal]"` in a checkout of '
        "railgraph."
    )

from railgraph.workers.client import Client
from railgraph.workers.worker import Worker

__all__ = ["Client", "TemporalError", "Worker"]
