"""A page of the list of runs."""

from __future__ import annotations

import sqlalchemy as sa

from railgraph.inspector.requests import Filters
from railgraph.inspector.showing import Json, clipped, summary_of
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.tables import runs

PAGE = 50
_MOST_PIPELINES = 200


def page_of(db: Database, filters: Filters) -> Json:
    where = []
    if filters.pipeline:
        where.append(runs.c.pipeline == filters.pipeline)
    if filters.id:
        where.append(runs.c.id.icontains(filters.id, autoescape=True))
    if filters.age is not None:  # as a number, for which an index can be used
        now = db.read(lambda connection: connection.execute(sa.select(db.now)).scalar_one())
        where.append(runs.c.created >= now - filters.age)
    statuses = [filters.status] if filters.status else []
    found = catalog.list_runs(db, statuses, limit=PAGE + 1, where=where, after=filters.after)
    return {
        "runs": [summary_of(one) | {"reason": clipped(one.reason, 200)} for one in found[:PAGE]],
        "has_more": len(found) > PAGE,
        "pipelines": db.read(_pipelines),
    }


def forks_of(db: Database, run_id: str) -> list[Json]:
    found = catalog.list_runs(db, limit=PAGE, where=[runs.c.origin == run_id])
    return [{"id": one.id, "status": one.status} for one in found]


def _pipelines(connection: sa.Connection) -> list[str]:
    """One look into the index for each. `DISTINCT` would read all of it."""
    first = sa.select(sa.func.min(runs.c.pipeline))
    names: list[str] = []
    name = connection.scalar(first)
    while name is not None and len(names) < _MOST_PIPELINES:
        names.append(name)
        name = connection.scalar(first.where(runs.c.pipeline > name))
    return names
