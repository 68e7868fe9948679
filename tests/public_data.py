"""Finds the third-party data that some tests and benchmarks read. It is not part of the project."""

import os
from pathlib import Path

DATA = Path(os.environ.get("TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


def data_path(*parts):
    """The file or folder, or a skip where the data is absent."""
    import pytest

    if not (path := DATA.joinpath(*parts)).exists():
        pytest.skip(f"the test data has no {'/'.join(parts)}; set TEST_DATA to its folder")
    return path
