"""Takes a plan through the gate, and gives its result or the error of the step that stopped it."""

from __future__ import annotations

from railgraph.core.contracts import MismatchError
from railgraph.core.drivers import Driver
from railgraph.core.errors import BudgetError, ConfigError, ToolError, reason_of
from railgraph.core.journaling import ABSENT
from railgraph.core.secrets import redact, unless_it_leaks
from railgraph.router.errors import DeniedError, DriftError, InvalidResultError
from railgraph.router.functions import unbound
from railgraph.router.guarding import Guard
from railgraph.router.plain import as_data
from railgraph.router.planning import check_fields, copied, invalid
from railgraph.router.projection import projected
from railgraph.router.records import Plan, RunConfig, ToolResult, limits_of
from railgraph.router.registry import Entry, change_since, shown
from railgraph.router.standalone import Standalone
from railgraph.tools.calls import Call
from railgraph.tools.gate import Gate, is_interrupt
from railgraph.tools.records import Request, ToolCall
from railgraph.tools.toolbox import Toolbox


async def execute(guard: Guard, plan: Plan, config: RunConfig, driver: Driver) -> ToolResult:
    key = plan.tool, plan.endpoint
    if (entry := guard.registry.get(key)) is None:
        raise DriftError(f"{shown(key)} was not called, because it is not registered")
    if entry.spec.invoke is unbound:
        raise ConfigError(f"{entry} cannot be called: it was added with no `invoke`")
    if plan.fingerprint == entry.fingerprint:  # or else the gate refuses it
        check_fields(entry, plan.fields)
    spec, host = guard.spec(entry, plan.fingerprint), Standalone(driver)
    tools = Toolbox([spec], {spec.name: config.budget} if config.budget else {})
    gate = Gate(plan.tool, tools, host, limits_of(config))
    call = await gate.make(Request(host.name, spec.name, copied(plan.arguments)))
    if call.outcome is None or call.outcome.status != "ok":
        error = _refusal(call, entry, plan, config) or _failure(call, entry, config)
        cause = None if isinstance(call.cause, ToolError | MismatchError) else call.cause
        raise error from (unless_it_leaks(cause, spec.secrets) if cause else None)
    data, fields = projected(as_data(call.value), plan.fields)
    return ToolResult(tool=plan.tool, endpoint=plan.endpoint, data=data, projected_fields=fields)


def _refusal(call: Call, entry: Entry, plan: Plan, config: RunConfig) -> Exception | None:
    """The error, if the call was stopped before it was made."""
    if call.outcome is None:
        if call.question is None or call.question.kind != "approval":
            return None
        return DeniedError(f"a call of {entry} needs approval, but the router has no `approve`")
    match call.outcome.status:
        case "invalid" if isinstance(call.cause, ConfigError):
            return ConfigError(f"{entry}: {call.cause}")
        case "invalid" if call.cause is not None:
            error = invalid(entry, call.request.arguments, call.cause)
            if change := change_since(plan.fingerprint, entry):
                return DriftError(f"{error}. Since the plan was made, {change}; plan again")
            return error
        case "denied" if call.cause is not None and is_interrupt(call.cause):
            raise call.cause  # the graph asks a person, and comes back here with the answer
        case "denied" | "rejected":
            return DeniedError(f"{entry} was not called: {_text(call.outcome)}")
        case "over_budget":
            return BudgetError(f"{entry} was not called, because {config.budget} is spent")
        case "changed":
            return DriftError(f"{entry}: {_text(call.outcome)}; plan again")
    return None


def _failure(call: Call, entry: Entry, config: RunConfig) -> Exception:
    cause = call.cause if isinstance(call.cause, ToolError) else ToolError("")
    if call.outcome is None:
        timeout = entry.spec.timeout or config.timeout
        why = (
            f"it timed out after {timeout:g} s"
            if isinstance(call.cause, TimeoutError)
            else call.cause and reason_of(call.cause)
        )
        lead = f"{entry} gave no {'clear ' if cause.status else ''}answer"
        message = f"{lead}, and may have taken effect: {why or 'it has changed'}"
        return ToolError(redact(message, entry.spec.secrets), cause.status, may_have_run=True)
    if isinstance(call.cause, ConfigError):
        return ConfigError(redact(f"{entry}: {call.cause}", entry.spec.secrets))
    if call.value is not ABSENT:
        return InvalidResultError(f"{entry}: {_text(call.outcome)}", as_data(call.value))
    is_lost = isinstance(call.cause, TimeoutError | ConnectionResetError | ConnectionAbortedError)
    return ToolError(
        f"{entry} failed: {_text(call.outcome)}",
        cause.status,
        may_have_run=is_lost and entry.spec.writes,
        is_transient=cause.is_transient,
        retry_after=cause.retry_after,
    )


def _text(outcome: ToolCall) -> str:
    return outcome.result.removeprefix("Error: ")
