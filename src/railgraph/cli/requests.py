"""The options that `run` and `resume` share: as a graph, and as the command that goes on."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from railgraph.cli.locating import locate
from railgraph.cli.storage import Storage
from railgraph.cli.targets import Target, for_a_client, load
from railgraph.cli.terminal import Terminal
from railgraph.core.errors import InputError
from railgraph.core.names import listed
from railgraph.engine.graph import Graph
from railgraph.engine.running import Limits

if TYPE_CHECKING:
    from railgraph.workers import Client

_AFTER_USER = re.compile(r"^([\w+]+://[^:/]*):[^@]*@(?:[^?]*@)?")
_IN_QUERY = re.compile(r"(?<=[?&])\w*password=[^&]*&?")


@dataclass(frozen=True, slots=True, repr=False)
class Request:
    target: Target
    models: Mapping[str, str]
    db: str | None
    max_concurrency: int | None
    token_budget: int | None
    cache: bool | None = None
    run_ahead: bool | None = None
    is_stored: bool = True
    temporal: str | None = None

    @property
    def options(self) -> Limits:
        return {
            "max_concurrency": self.max_concurrency,
            "token_budget": self.token_budget,
            "cache": self.cache,
            "run_ahead": self.run_ahead,
        }

    def is_cached(self, graph: Graph) -> bool:
        return graph.plan.settings.cache if self.cache is None else self.cache

    def client(self, terminal: Terminal, graph: Graph) -> Client | None:
        return None if self.temporal is None else client_for(terminal, graph, self.temporal)

    def open(
        self, terminal: Terminal, cure: str = "call run(graph, context=...)"
    ) -> tuple[Graph, Storage, tuple[str, ...]]:
        """The graph, where its runs are, and where it came from."""
        here = Path.cwd()  # the module may change it
        loaded = load(self.target, self.models)
        checked, is_default = loaded.checked, False
        if self.temporal is not None:
            checked = for_a_client(loaded).checked
            if self.models:
                terminal.note("--model has no effect on the run: each worker has its own models")
        if self.cache is False or not self.is_stored:
            checked = replace(checked, settings=checked.settings.updated(cache=False))
        if not self.is_stored:
            graph = checked.graph()
        elif self.db is None and (loaded.checkpointer is not None or loaded.db is not None):
            graph = checked.graph(loaded.checkpointer, loaded.db)
        else:
            location = locate(self.db, here, loaded.home)
            graph, is_default = checked.graph(db=location.text), location.is_default
        if self.cache and graph.plan.db is None:
            raise InputError("the cache needs a run database, not a checkpointer; give --db FILE")
        for warning in checked.diagnostics:
            terminal.note(f"{warning}\n")
        program = graph.plan.program
        needed = [resource.name for resource in program.context if resource.required]
        if needed and self.temporal is None:
            raise InputError(
                f"`{program.name}` takes {listed(needed)} from its context, which a command line "
                f"cannot give. Give the parameter a default, or {cure}."
            )
        return graph, Storage(graph, is_default=is_default), loaded.origin

    def resuming(self, run_id: str, *more: str) -> str:
        return self.command("resume", [self.target.text, run_id], *more)

    def command(self, name: str, arguments: list[str], *more: str) -> str:
        """For a shell. The budget is left to `more`, since a stored run knows its own."""
        options = [*more, *self._db_option()]
        if self.temporal is not None:
            options += ["--temporal", self.temporal]
        for tier, spec in self.models.items():
            options += ["--model", spec if tier == "default" else f"{tier}={spec}"]
        if self.target.using is not None:
            options += ["--using", self.target.using]
        if self.max_concurrency is not None:
            options += ["--max-concurrency", str(self.max_concurrency)]
        for flag, is_on in {"cache": self.cache, "run-ahead": self.run_ahead}.items():
            if is_on is not None:
                options.append(f"--{flag}" if is_on else f"--no-{flag}")
        return _joined(name, arguments, options)

    def deleting(self, run_id: str, storage: Storage) -> str:
        """`runs` has no target, from which the database may have come."""
        db = self._db_option() or ["--db", storage.name]
        return _joined("runs", [run_id], ["--delete", *db])

    def advice(self, lead: str, command: str) -> str:
        """The command has a line to itself, so that it can be copied."""
        if self.db is not None and _without_password(self.db) != self.db:
            lead += " (with the database's password in PGPASSWORD)"
        return f"{lead}:\n  {command}"

    def _db_option(self) -> list[str]:
        return [] if self.db is None else ["--db", _without_password(self.db)]


def client_for(terminal: Terminal, graph: Graph, temporal: str) -> Client:
    from railgraph.workers import Client

    return Client(graph, temporal, log=lambda text: terminal.note(f"warning: {text}"))


def _joined(name: str, arguments: list[str], options: list[str]) -> str:
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join(["railgraph", name, *options, "--", *arguments])
    return shlex.join(["railgraph", name, *arguments, *options])


def _without_password(db: str) -> str:
    if not db.startswith("postgres") or "://" not in db:
        return db
    return _AFTER_USER.sub(r"\1@", _IN_QUERY.sub("", db)).rstrip("?&")
