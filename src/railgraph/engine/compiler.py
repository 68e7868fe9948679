"""`compile`: check a pipeline against its prompts and models, and build its graph."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph

from railgraph.core.contracts import brief
from railgraph.core.diagnostics import Diagnostic, in_order
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.settings import SettingOptions, Settings
from railgraph.engine.agents import root
from railgraph.engine.builder import Shop, build, nest, work_of
from railgraph.engine.graph import Graph
from railgraph.engine.intake import Intake
from railgraph.engine.machines import graph as machines
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.plans import Plan, Recheck
from railgraph.ir.resources import Pipeline, Resources
from railgraph.ir.steps import Program
from railgraph.models.resolve import ModelLike, Models
from railgraph.tools.declaring import name_of

Prompts = Mapping[str, str] | str | os.PathLike[str]
Functions = Mapping[str, Callable[..., Any]]
Tools = Mapping[str, object] | Sequence[object]
Location = str | os.PathLike[str]


class CompileOptions(SettingOptions, total=False):
    """The keywords of `compile`, for whoever passes them on."""

    models: Mapping[str, ModelLike] | ModelLike | None
    prompts: Prompts | None
    functions: Functions | None
    tools: Tools | None
    db: Location | None
    checkpointer: BaseCheckpointSaver[Any] | None


@dataclass(frozen=True, slots=True)
class Checked:
    """A pipeline with its names looked up. No client has been made, so no key was needed."""

    pipeline: Pipeline
    program: Program
    diagnostics: list[Diagnostic]
    models: Models
    settings: Settings
    recheck: Recheck

    def graph(
        self, checkpointer: BaseCheckpointSaver[Any] | None = None, db: Location | None = None
    ) -> Graph:
        if any(diagnostic.severity == "error" for diagnostic in self.diagnostics):
            raise CompileError(self.diagnostics)
        program, settings, database = self.program, self.settings, None
        if program.state is not None and settings.max_model_calls is None:
            settings = settings.updated(max_model_calls=root.MOST_MODEL_CALLS)
        if db is not None:
            from railgraph.runs.database import Database  # SQLAlchemy is slow to import

            database = Database(db, self.settings.lease)
        shop = Shop(self.models, settings, {}, database)
        intake: Intake
        if program.machine is not None:
            intake = MachineIntake(program)
            builder = machines.build(program, intake, shop, work_of)
        elif program.state is None:
            builder = build(program, intake := Intake(program), shop)
        else:
            builder, intake = root.build(program, shop, nest), root.AgentIntake(program)
        builder.plan = Plan(
            self.pipeline,
            program,
            intake,
            self.models,
            settings,
            self.recheck,
            shop.editors,
            database,
        )
        graph = builder.compile(checkpointer, name=self.program.name)
        assert isinstance(graph, Graph)
        return graph


def compile(
    pipeline: Pipeline,
    *,
    models: Mapping[str, ModelLike] | ModelLike | None = None,
    prompts: Prompts | None = None,
    functions: Functions | None = None,
    tools: Tools | None = None,
    db: Location | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
    max_concurrency: int | None = None,
    model_concurrency: int | dict[str, int] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    token_budget: int | None = None,
    max_model_calls: int | None = None,
    max_turns: int | None = None,
    max_tool_result: int | None = None,
    lease: float | None = None,
    requests_per_minute: int | dict[str, int] | None = None,
    tokens_per_minute: int | dict[str, int] | None = None,
    prompt_cache: bool | None = None,
    run_ahead: bool | None = None,
    cache: bool | None = None,
    store_prompts: bool | None = None,
    trace_content: bool | None = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """The pipeline as a LangGraph graph, or a `CompileError` with every problem in it.

    `models` maps tiers to chat models or to `"provider:name"` strings. `prompts` maps names to
    templates, or is a folder. `functions` and `tools` hold what nodes name by a string. `db` is
    the SQLite file or the PostgreSQL URL in which runs are stored; `checkpointer` is a LangGraph
    saver in its place. A limit that is left out comes from `[tool.railgraph]`.
    """
    if checkpointer is not None and not isinstance(checkpointer, BaseCheckpointSaver):
        raise ConfigError(f"checkpointer= takes a LangGraph saver, not {brief(checkpointer)}")
    checked = check(
        pipeline,
        models=models,
        prompts=prompts,
        functions=functions,
        tools=tools,
        max_concurrency=max_concurrency,
        model_concurrency=model_concurrency,
        timeout=timeout,
        retries=retries,
        token_budget=token_budget,
        max_model_calls=max_model_calls,
        max_turns=max_turns,
        max_tool_result=max_tool_result,
        lease=lease,
        requests_per_minute=requests_per_minute,
        tokens_per_minute=tokens_per_minute,
        prompt_cache=prompt_cache,
        run_ahead=run_ahead,
        cache=cache,
        store_prompts=store_prompts,
        trace_content=trace_content,
    )
    return checked.graph(checkpointer, db)


def check(
    pipeline: Pipeline,
    *,
    models: Mapping[str, ModelLike] | ModelLike | None = None,
    prompts: Prompts | None = None,
    functions: Functions | None = None,
    tools: Tools | None = None,
    **limits: object,
) -> Checked:
    if isinstance(pipeline, type) and issubclass(pipeline, Pipeline):
        raise ConfigError(f"compile takes an instance, not a class: write {pipeline.__name__}(...)")
    if not isinstance(pipeline, Pipeline):
        raise ConfigError(
            f"compile takes a pipeline, not {brief(pipeline)}. Make one with "
            'Construct("name", nodes=[...]) or construct_from_module(__name__).'
        )
    if functions is not None and not isinstance(functions, Mapping):
        raise ConfigError(f"functions= maps names to functions; it cannot be {brief(functions)}")
    written = pipeline._as_lowerable()
    home = Path(written._source.file).absolute().parent
    settings = Settings.load(home, Path.cwd()).updated(**limits)
    found = Models(models, settings)
    resources = Resources(_prompts(prompts), functions or {}, found.problem, _tools(tools))
    program, problems = written._lower(resources)
    for stray in found.stray_limits():  # no error: one table may serve several pipelines
        warnings.warn(stray, stacklevel=3)
    own = models if isinstance(models, Mapping) else {} if models is None else {"default": models}

    def recheck(models: Mapping[str, ModelLike], prompts: Prompts | None = prompts) -> Checked:
        chosen = models if "default" in models else {**own, **models}
        return check(
            pipeline, models=chosen, prompts=prompts, functions=functions, tools=tools, **limits
        )

    return Checked(pipeline, program, in_order(problems), found, settings, recheck)


def _tools(given: Tools | None) -> Mapping[str, object]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    if not isinstance(given, list | tuple):
        raise ConfigError(f"tools= is a list, or maps names to tools; it cannot be {brief(given)}")
    named = {name_of(one): one for one in given}
    if len(named) < len(given):
        raise ConfigError("two of tools= have the same name; give them as a dict")
    return named


def _prompts(given: Prompts | None) -> Mapping[str, str] | Path | None:
    if isinstance(given, str | os.PathLike):
        if not os.path.isdir(given):
            raise ConfigError(f"prompts= names the folder {given}, which does not exist")
        return Path(given).absolute()
    if given is None or (
        isinstance(given, Mapping) and all(isinstance(text, str) for text in given.values())
    ):
        return given
    raise ConfigError(f"prompts= is a folder, or maps names to text; it cannot be {brief(given)}")
