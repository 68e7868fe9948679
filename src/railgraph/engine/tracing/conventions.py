"""The names and attributes that OpenTelemetry's GenAI conventions give to a span."""

from __future__ import annotations

from typing import Any

from railgraph.core.errors import node_of
from railgraph.core.spans import Span

Attributes = dict[str, Any]

# LangChain's names of providers, where the conventions have another.
_PROVIDERS = {
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_AT_END = {
    "response_model": "gen_ai.response.model",
    "response_id": "gen_ai.response.id",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "repair": "railgraph.repair",
    "verdict": "railgraph.tool.verdict",
    "effect": "railgraph.tool.effect",
    "cached": "railgraph.cached",
}


def at_start(span: Span) -> tuple[str, Attributes]:
    """Its name, and what a sampler may look at. No name holds an item's key."""
    facts, own = span.facts, Attributes()
    match span.kind:
        case "run":
            operation, subject = "invoke_workflow", span.name
            own["gen_ai.workflow.name"] = subject
        case "agent":
            operation, subject = "invoke_agent", span.name
            own["gen_ai.agent.name"] = subject
        case "tool":
            operation, subject = "execute_tool", span.name if "effect" in facts else "unknown"
            own = {"gen_ai.tool.name": subject, "gen_ai.tool.call.id": facts["call_id"]}
            own["gen_ai.tool.type"] = "function"
        case "model":
            operation, subject = "chat", facts["model"]
            own = {f"gen_ai.request.{k}": v for k, v in facts.get("settings", {}).items()}
            own["gen_ai.request.model"] = subject
            own["gen_ai.provider.name"] = _PROVIDERS.get(facts["provider"], facts["provider"])
            own["gen_ai.output.type"] = facts["output_type"]
            if "server" in facts:
                own["server.address"], own["server.port"] = facts["server"]
        case "part":
            return f"{span.name} {node_of(span.path)}", own
        case _:
            return f"{span.kind} {span.name}", own
    return f"{operation} {subject}", {"gen_ai.operation.name": operation, **own}


def at_end(span: Span) -> Attributes:
    found = {name: span.facts[fact] for fact, name in _AT_END.items() if fact in span.facts}
    if reason := span.facts.get("finish_reason"):
        found["gen_ai.response.finish_reasons"] = [reason]
    if (usage := span.usage) is not None:
        found["gen_ai.usage.input_tokens"] = usage.input_tokens
        found["gen_ai.usage.output_tokens"] = usage.output_tokens
        if usage.cost is not None:
            found["railgraph.cost"] = usage.cost
    return found


def message(plain: dict[str, Any]) -> dict[str, Any]:
    """In the form of `gen_ai.input.messages`."""
    content = plain["content"]
    if plain["role"] == "tool":
        answer = {"type": "tool_call_response", "id": plain["tool_call_id"], "response": content}
        return {"role": "tool", "parts": [answer]}
    blocks = content if isinstance(content, list) else [content] * bool(content)
    parts = [part for part in map(_part, blocks) if part is not None]
    for call in (*plain.get("tool_calls", ()), *plain.get("invalid_tool_calls", ())):
        about = {"id": call["id"], "name": call["name"], "arguments": call["args"]}
        parts.append({"type": "tool_call", **about})
    return {"role": plain["role"], "parts": parts}


def finish_reason(said: str, reply: dict[str, Any]) -> str:
    is_calling = any(part["type"] == "tool_call" for part in reply["parts"])
    return said or ("tool_call" if is_calling else "stop")


def _part(block: Any) -> dict[str, Any] | None:
    if isinstance(block, str):
        return {"type": "text", "content": block}
    match block.get("type"):
        case "text":
            return {"type": "text", "content": block.get("text", "")}
        case "thinking":
            return {"type": "reasoning", "content": block.get("thinking", "")}
        case "tool_use" | "function_call":  # it is among the message's calls too
            return None
    return {"type": "unknown", **block}
