import asyncio
import os
import sys

import pytest
from postgres import MISSING, PG_CTL, Postgres

import railgraph

pytest.register_assert_rewrite("forward_twins")

collect_ignore = ["test_python_314.py"] if sys.version_info < (3, 14) else []

NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test sees the developer's models or keys, and a stray client can reach only loopback."""
    for name in list(os.environ):
        if name.startswith(("RAILGRAPH_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, NOWHERE)


@pytest.fixture(params=["sync", "async"])
def go(request):
    """`run`, and `arun` behind the same signature."""
    if request.param == "sync":
        return railgraph.run
    return lambda *args, **kwargs: asyncio.run(railgraph.arun(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def events_of(request):
    """All the events of `stream`, and of `astream`."""

    async def collect(*args, **kwargs):
        return [event async for event in railgraph.astream(*args, **kwargs)]

    if request.param == "sync":
        return lambda *args, **kwargs: list(railgraph.stream(*args, **kwargs))
    return lambda *args, **kwargs: asyncio.run(collect(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def again(request):
    """`resume`, and `aresume` behind the same signature."""
    if request.param == "sync":
        return railgraph.resume
    return lambda *args, **kwargs: asyncio.run(railgraph.aresume(*args, **kwargs))


@pytest.fixture(scope="session")
def postgres():
    if PG_CTL is None:
        pytest.skip(MISSING)
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """What `db=` takes, for an empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "runs.db")
    return request.getfixturevalue("postgres").fresh()


def _fail_a_skip(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip((yield))
