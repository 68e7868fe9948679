"""Writes docs/api.md from the signatures and the first lines of the docstrings."""

import dataclasses
import functools
import inspect
import typing
from pathlib import Path

from promises.surface import GIVEN, public

FILE = Path(__file__).parents[2] / "docs/api.md"
HEAD = """\
# API reference

Every exported name, with a link to the page that explains it. An argument with `=` is optional.
`.name` is an attribute of something that railgraph gives you.

<!-- `make api` writes this page from the source. -->
"""

# For each package, where its names and their main methods are explained. `aname` goes with `name`.
PLACES = {
    "railgraph": {
        "pipelines.md#functions-as-nodes": "node Construct construct_from_module",
        "pipelines.md#inputs": "FromInput FromContext",
        "pipelines.md#nodes-as-data": "Node",
        "pipelines.md#modifiers": "Each Failure Oracle Loop If",
        "forward.md": "ForwardConstruct",
        "spec-files.md": "load_spec dump_spec spec_schema",
        "tools.md": "Tool ToolCall ToolError",
        "running.md": "compile run Result",
        "running.md#events": "stream Event",
        "models.md": "LocalModel",
        "models.md#limits": "Usage",
        "pauses.md": "Operator Pending Approve Edit Reject",
        "durable-runs.md": "resume",
        "forks.md": "fork",
        "diagnostics.md": "Diagnostic CompileError",
        "running.md#failures": "RailgraphError ConfigError InputError NodeError OutputError "
        "LoopLimitError",
        "models.md#errors-and-events": "ModelError ProviderError RefusalError TruncationError "
        "InvalidReplyError BudgetError",
        "pauses.md#through-langgraph": "RejectedError",
        "durable-runs.md#one-owner": "ConflictError StorageError",
        "durable-runs.md#changing-the-pipeline": "ChangedError",
        "forks.md#effects": "EffectError",
    },
    "railgraph.agents": {
        "agents.md#the-classes": "ReactGraph TodoGraph SimpleGraph BaseGraph "
        "BaseGraph.compile_as_root BaseGraph.compile_graph CompiledGraph ReactArgsSchema "
        "BaseContext",
        "agents.md#with-pipelines": "BaseGraph.as_node",
        "agents.md#the-state": "BaseState",
        "agents.md#delegation": "SubagentPolicy",
        "agents.md#the-todo-list": "todo_toolkit",
    },
    "railgraph.machine": {
        "machines.md": "Machine ControlManager ControlManager.run ControlManager.resume Outcome",
        "machines.md#the-gate": "Edge END Axiom Propose",
        "machines.md#nodes": "Handler SchemaNode ReasoningNode PipelineNode DeterministicRouter",
        "machines.md#semantic-routing": "SemanticRouter SemanticRouter.classify Route",
        "machines.md#checks-and-proofs": "MustPass NoModelWrites",
        "machines.md#the-audit": "ControlManager.audit ControlManager.replay Machine.replay Audit "
        "Audit.verify Audit.from_dicts AuditEntry AuditError",
        "control-server.md#the-client": "ControlError",
    },
    "railgraph.router": {
        "router.md": "SchemaRouter",
        "tool-sources.md": "SchemaRouter.add_function SchemaRouter.add_tool "
        "SchemaRouter.add_openapi SchemaRouter.add_mcp SchemaRouter.remove SchemaRouter.close "
        "Endpoint",
        "router.md#search": "SchemaRouter.search Match",
        "router.md#plans": "SchemaRouter.plan SchemaRouter.execute SchemaRouter.invoke PlanRequest "
        "Plan",
        "router.md#policy-and-approval": "ExecutionPolicy Rule ProposedCall RunConfig Budget",
        "router.md#errors": "ToolResult NoMatchError ArgumentError DeniedError DriftError "
        "ToolError InvalidResultError",
    },
    "railgraph.integrations": {"router.md#in-a-graph-written-by-hand": "to_langgraph_node"},
    "railgraph.testing": {
        "testing.md#scriptedmodel": "ScriptedModel Call ScriptError",
        "testing.md#fillingmodel": "FillingModel",
        "testing.md#replaying-a-recorded-run": "record replay ReplayError",
    },
    "railgraph.evaluation": {
        "evaluations.md": "evaluate",
        "evaluations.md#a-model-as-judge": "Judge",
        "evaluations.md#the-report": "Report CaseResult Report.require AccuracyError",
        "evaluations.md#exports": "Report.save",
        "evaluations.md#comparing": "compare Comparison Comparison.save",
    },
    "railgraph.workers": {
        "workers.md#from-python": "Client Client.start Client.resume Client.result Client.follow "
        "Client.as_ended Client.cancel Worker Worker.serve Worker.stop TemporalError",
    },
}
NOT_CALLED = {"BaseState", "CompiledGraph", "ForwardConstruct", "FromContext", "FromInput"}
RAISED_BY_USERS = {"ProviderError", "ToolError"}
CONSTANTS = {"END": "The target of an edge that ends the run."}


def page():
    parts, unplaced = [HEAD], set(public())
    for package, places in PLACES.items():
        parts.append(f"\n## `{package}`\n\n| Name | What it is |\n|---|---|\n")
        for place, names in places.items():
            for name in names.split():
                parts.append(_row(package, name, place))
                unplaced -= {f"{package}.{name}", f"{package}.a{name}"}
    assert not unplaced, f"PLACES needs the page of {sorted(unplaced)}"
    return "".join(parts)


def _find(package, name):
    first, *rest = name.split(".")
    return functools.reduce(
        lambda held, part: getattr(held, part, None), rest, public().get(f"{package}.{first}")
    )


def _row(package, name, place):
    held = _find(package, name)
    assert held is not None, f"{package} has no {name}"
    summary = CONSTANTS.get(name) or " ".join((held.__doc__ or "").split("\n\n")[0].split())
    assert summary and not summary.startswith(f"{name}("), f"{name} needs a docstring"
    owner, dot, last = name.rpartition(".")
    if _find(package, f"{owner}{dot}a{last}"):
        summary += f" Async: `a{last}`."
    return f"| [`{name}`]({place}){_form(name, held)} | {summary} |\n"


def _form(name, held):
    if name in {*GIVEN, "Failure", "Plan"}:
        return f" `{' '.join(f'.{one}' for one in _attributes(held))}`"
    is_error = inspect.isclass(held) and issubclass(held, Exception)
    if name in {*NOT_CALLED, *CONSTANTS} or (is_error and name not in RAISED_BY_USERS):
        return ""
    # The signature of a chat model's class has all of LangChain's fields too.
    is_own = inspect.isclass(held) and "__init__" in vars(held)
    if hasattr(held, "bind_tools") and not is_own:
        return f"`(*, {', '.join(f'{one}=' for one in inspect.get_annotations(held))})`"
    return f"`({', '.join(_arguments(held.__init__ if is_own else held))})`"


def _attributes(cls):
    fields = [one.name for one in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    fields += getattr(cls, "model_fields", [])
    fields += [name for name, held in vars(cls).items() if isinstance(held, property)]
    return [name for name in fields if not name.startswith("_")]


def _arguments(function):
    # Only the overloads of `node` name its options.
    shown, overloads = {}, typing.get_overloads(function) if function.__name__ == "node" else []
    for form in overloads or [function]:
        for one in inspect.signature(form).parameters.values():
            if options := _unpacked(form, one):
                shown |= {"*": "*"} | {name: f"{name}=" for name in options}
            elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
                stars = "*" if one.kind is one.VAR_POSITIONAL else "**"
                shown[stars] = stars + one.name
            elif one.name != "self":
                if one.kind is one.KEYWORD_ONLY:
                    shown.setdefault("*", "*")
                shown[one.name] = one.name + ("=" if overloads else _default(one))
    return shown.values()


def _unpacked(function, parameter):
    """The keys of `**options: Unpack[Options]`."""
    text = str(parameter.annotation)
    if not text.startswith("Unpack["):
        return []
    return [*function.__globals__[text.removeprefix("Unpack[").rstrip("]")].__annotations__]


def _default(parameter):
    if (value := parameter.default) is parameter.empty:
        return ""
    is_plain = isinstance(value, bool | int | float | str) and value != ""
    return f"={value!r}".replace("'", '"') if is_plain else "="


if __name__ == "__main__":
    FILE.write_text(page(), "utf-8")
