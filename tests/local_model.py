"""Skips a test on a machine that cannot have the real local model."""

import pytest

from railgraph import ConfigError
from railgraph.models.local import LocalModel


def require_local_model():
    try:
        LocalModel().load()
    except ConfigError as error:
        pytest.skip(str(error))
