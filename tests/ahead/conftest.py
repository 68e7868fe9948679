import threading

import pytest


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    errands = [one for one in set(threading.enumerate()) - before if one.name == "railgraph-early"]
    assert not errands
