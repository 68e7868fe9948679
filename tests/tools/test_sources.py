"""Functions and LangChain tools as tools: their schemas, and what the model never sees."""

import functools
from typing import Annotated, Literal

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    ToolException,
    tool,
)
from loopback import Loopback, calls
from pydantic import BaseModel, Field

from railgraph import CompileError, ConfigError, FromContext, InputError, Tool, run
from railgraph.testing import Call, ScriptedModel

SECRET = "hunter2-hunter2"


def results(agent, tools, *asked, go=run, **options):
    model = ScriptedModel([list(asked), "done"])
    return [one.result for one in go(agent(model, *tools), **options).tool_calls]


def by_name(path: str, max_chars: int = 1) -> str:
    return path * max_chars


def whole(path: str, config) -> str:
    return path * config["max_chars"]


def rest(path: str, **options) -> str:
    return path * options["max_chars"]


@tool
def as_argument(path: str, max_chars: int) -> str:
    """Read."""
    return path * max_chars


@tool
def as_injected(path: str, max_chars: Annotated[int, InjectedToolArg]) -> str:
    """Read."""
    return path * max_chars


@tool
async def as_configurable(path: str, config: RunnableConfig) -> str:
    """Read."""
    return path * config["configurable"]["max_chars"]


@pytest.mark.parametrize("read", [by_name, whole, rest, as_argument, as_injected, as_configurable])
def test_config_reaches_the_tool_and_not_the_model(agent, go, read):
    turn = calls(("read", {"path": "a"}), ("read", {"path": "a", "max_chars": 9}))
    with Loopback([turn, "done"]) as server:
        declared = Tool("read", config={"max_chars": 3})
        result = go(agent(server.openai(), declared, tools={"read": read}))
    assert [(one.status, one.result[:3]) for one in result.tool_calls] == [
        ("ok", "aaa"),
        ("invalid", "Err"),
    ]
    assert list(server.requests[0].tools["read"]["properties"]) == ["path"]
    assert "max_chars" not in str(server.requests[0].body)


def test_a_key_in_the_config_stays_out_of_results_traces_and_the_database(agent, tmp_path):
    @tool
    def fetch(config: RunnableConfig) -> str:
        """Fetch."""
        raise OSError(f"refused {config['configurable']['password']}")

    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, *given, **named):
            traced.append(named["metadata"])

    traced, model = [], ScriptedModel([Call("fetch"), "done"])
    graph = agent(model, Tool(fetch, config={"password": SECRET}), db=tmp_path / "runs.db")
    [call] = run(graph, config={"callbacks": [Tracer()]}).tool_calls
    assert call.result == "Error: OSError: refused [redacted]"
    assert len(traced) == 1 and SECRET not in str(traced)
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_tool_takes_resources_from_the_context(agent):
    def look(key: str, table: Annotated[dict, FromContext]) -> str:
        return table[key]

    asked = Call("look", key="a")
    assert results(agent, [look], asked, context={"table": {"a": "found"}}) == ["found"]
    with pytest.raises(InputError, match=r"needs a resource that was not given.*table"):
        results(agent, [look], asked)


class Range(BaseModel):
    low: int
    high: int


class Shelf:
    def __call__(self, json: str, /, _id: int = 2) -> str:
        return json * _id

    def pick(self, span: Range, order: Literal["up", "down"], step: int = Field(1, gt=0)) -> list:
        return [span.low, span.high][:: step if order == "up" else -step]


def test_any_callable_with_a_signature_will_do(agent, go):
    tools = [Shelf(), Shelf().pick, functools.partial(by_name, max_chars=2)]
    span = {"low": 1, "high": 2}
    found = results(
        agent,
        tools,
        Call("Shelf", json="a"),
        Call("pick", span=span, order="down"),
        Call("by_name", path="b"),
        Call("pick", span=span, order="up", step=0),
        Call("by_name", path="b", max_chars=5),
        go=go,
    )
    assert found[:3] == ["aa", "[2, 1]", "bb"]
    assert "step: Input should be greater than 0" in found[3] and "max_chars: Extra" in found[4]


def test_langchains_own_kinds_of_result(agent, go):
    @tool(response_format="content_and_artifact")
    def both(call: Annotated[str, InjectedToolCallId]) -> tuple:
        """Give both."""
        return call, object()

    def fail() -> str:
        raise ToolException("no luck")

    failing = StructuredTool.from_function(fail, description="Fail.", handle_tool_error=True)
    found = results(agent, [both, failing], Call("both"), Call("fail"), go=go)
    assert found == ["call_0001", "Error: no luck"]


def test_a_langchain_tool_with_a_json_schema_is_held_to_it(agent):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    double = StructuredTool(name="double", args_schema=schema, func=lambda n: 2 * n)
    found = results(agent, [double], Call("double", n=2), Call("double", n="2"), Call("double"))
    assert [text.rpartition("valid: ")[2] for text in found] == [
        "4",
        "n: '2' is not of type 'integer'",
        "'n' is a required property",
    ]


@pytest.mark.parametrize(
    "provided",
    [
        Tool(by_name, effect="write"),
        StructuredTool.from_function(by_name, description="x", metadata={"destructiveHint": True}),
    ],
)
@pytest.mark.parametrize("listed", ["wipe", Tool("wipe", effect="read")])
def test_an_agent_node_cannot_relabel_a_write(agent, provided, listed):
    with pytest.raises(CompileError) as caught:
        agent(ScriptedModel([]), listed, mode="agent", tools={"wipe": provided})
    assert [one.code for one in caught.value.diagnostics] == ["agent-writes"]


def test_a_model_that_cannot_call_tools_is_refused_before_the_run(agent):
    with pytest.raises(ConfigError, match=r"`work` lists tools, but .* cannot call any"):
        agent(GenericFakeChatModel(messages=iter([])), by_name)
