"""The spans that the real OpenTelemetry SDK exports."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import Counter

import pytest
from agent_cast import Cast, ask, finish, report
from loopback import Fail, Loopback, calls
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from tickets import refunds

import railgraph
from railgraph import (
    Approve,
    Construct,
    ForwardConstruct,
    Node,
    NodeError,
    Operator,
    compile,
    node,
    resume,
    run,
)
from railgraph.agents import ReactGraph
from railgraph.engine.tracing.telemetry import CAPTURE
from railgraph.testing import ScriptedModel

KNOWN = {held for name, held in vars(gen_ai).items() if name.startswith("GEN_AI_")}


class Exported:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = self.provider.get_tracer("tests")

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def parent(self, span):
        return next(
            (s for s in self.spans if span.parent and s.context.span_id == span.parent.span_id),
            None,
        )

    def line(self, span):
        return [] if span is None else [*self.line(self.parent(span)), span.name]

    @property
    def lines(self):
        return Counter(" > ".join(self.line(span)) for span in self.spans)

    @property
    def text(self):
        return "".join(span.to_json() for span in self.spans)


@pytest.fixture
def otel(monkeypatch):
    """A process can set its provider only once."""
    exported = Exported()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", exported.provider)
    monkeypatch.delenv(CAPTURE, raising=False)
    yield exported
    used = {name for span in exported.spans for name in span.attributes}
    assert {name for name in used if name.startswith("gen_ai.")} <= KNOWN


@pytest.fixture(params=["run", "arun", "invoke", "ainvoke", "stream"])
def start(request):
    return {
        "run": run,
        "arun": lambda graph, given: asyncio.run(railgraph.arun(graph, given)),
        "invoke": lambda graph, given: graph.invoke(given),
        "ainvoke": lambda graph, given: asyncio.run(graph.ainvoke(given)),
        "stream": lambda graph, given: list(railgraph.stream(graph, given)),
    }[request.param]


def weather(server, **options):
    def look(city: str) -> str:
        return f"confidential rain in {city}"

    @node(mode="agent", prompt="A confidential question", tools=[look])
    def ask() -> str: ...

    model = server.openai(model="gpt-4o-mini", temperature=0)
    return compile(Construct("weather", nodes=[ask]), models=model, **options)


SCRIPT = [
    Fail(503, "confidential", retry_after="0"),
    calls(("look", {"city": "confidential"}, "c1")),
    "confidential answer",
]


def test_the_spans_follow_the_conventions_and_hold_no_content(otel, start):
    with Loopback(SCRIPT) as server, otel.tracer.start_as_current_span("request"):
        start(weather(server), {})
    inside = "request > invoke_workflow weather > node ask"
    assert otel.lines == {
        "request": 1,
        "request > invoke_workflow weather": 1,
        inside: 1,
        f"{inside} > chat gpt-4o-mini": 2,
        f"{inside} > execute_tool look": 1,
    }
    chat, [tool] = otel.named("chat gpt-4o-mini")[0], otel.named("execute_tool look")
    assert chat.kind is trace.SpanKind.CLIENT and tool.kind is trace.SpanKind.INTERNAL
    assert (
        dict(chat.attributes).items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.request.temperature": 0,
            "gen_ai.response.model": "gpt-4o-mini",
            "gen_ai.response.finish_reasons": ("tool_calls",),
            "gen_ai.usage.input_tokens": 10,
            "gen_ai.usage.output_tokens": 5,
            "server.address": "127.0.0.1",
            "railgraph.node": "ask",
        }.items()
    )
    assert [event.name for event in chat.events] == ["railgraph.retry"]
    assert (tool.attributes["gen_ai.tool.call.id"], tool.attributes["railgraph.tool.verdict"]) == (
        "c1",
        "ok",
    )
    assert "confidential" not in otel.text
    for span in otel.spans:
        around = otel.parent(span) or span
        assert (
            around.start_time <= span.start_time + 10**6
            and span.end_time <= around.end_time + 10**6
        )


@pytest.mark.parametrize("how", ["argument", "environment"])
def test_content_is_there_when_it_is_asked_for(otel, monkeypatch, how):
    monkeypatch.setenv(CAPTURE, "true" if how == "environment" else "false")
    with Loopback(SCRIPT) as server:
        run(weather(server, trace_content=how == "argument" or None))
    last = otel.named("chat gpt-4o-mini")[1].attributes
    call = {"type": "tool_call", "id": "c1", "name": "look", "arguments": {"city": "confidential"}}
    answer = {
        "type": "tool_call_response",
        "id": "c1",
        "response": "confidential rain in confidential",
    }
    assert json.loads(last["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "A confidential question"}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [answer]},
    ]
    said = [{"type": "text", "content": "confidential answer"}]
    assert json.loads(last["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": said, "finish_reason": "stop"}
    ]
    assert json.loads(last["gen_ai.tool.definitions"])[0]["name"] == "look"
    [tool] = otel.named("execute_tool look")
    assert json.loads(tool.attributes["gen_ai.tool.call.arguments"]) == call["arguments"]
    assert tool.attributes["gen_ai.tool.call.result"] == answer["response"]


def test_the_argument_overrules_the_environment(otel, monkeypatch, tmp_path):
    monkeypatch.setenv(CAPTURE, "true")
    with Loopback(SCRIPT) as server:
        run(weather(server, trace_content=False, db=tmp_path / "runs.db"))
    assert otel.named("execute_tool look") and "confidential" not in otel.text


def test_parents_under_a_fan_out_that_has_run_ahead(otel, start):
    has_run_ahead = threading.Event()

    @node(pure=True)
    def slow(text: str) -> bool:
        return has_run_ahead.wait(30)

    @node(pure=True)
    def words(text: str) -> list[str]:
        return text.split()

    @node(map_over="words", prompt="Shout {{ word }}")
    def shout(word: str) -> str: ...

    @node(map_over="shout", pure=True)
    def own(loud: str) -> str:
        with otel.tracer.start_as_current_span("mine", attributes={"loud": loud}):
            has_run_ahead.set()
        return loud

    model = ScriptedModel({"": lambda prompt: prompt.split()[-1]})
    graph = compile(Construct("p", nodes=[slow, words, shout, own]), models=model)
    start(graph, {"text": " ".join(map(str, range(12)))})
    assert otel.named("mine")[0].start_time < otel.named("node slow")[0].end_time
    assert otel.lines["invoke_workflow p > node shout > item shout > chat ScriptedModel"] == 12
    assert otel.lines["invoke_workflow p > node own > item own > mine"] == 12
    for chat in otel.named("chat ScriptedModel"):
        assert otel.parent(chat).attributes["railgraph.path"] == chat.attributes["railgraph.path"]
    for mine in otel.named("mine"):
        assert otel.parent(mine).attributes["railgraph.path"] == f"own[{mine.attributes['loud']}]"
    assert len({span.context.trace_id for span in otel.spans}) == 1


def test_parents_of_two_calls_of_one_node_that_a_flow_makes_at_once(otel, start):
    together = threading.Barrier(2, timeout=30)

    def work(x: int) -> int:
        with otel.tracer.start_as_current_span(f"mine {x}"):
            together.wait()
        return x

    class Both(ForwardConstruct):
        up = Node(fn=work, pure=True)

        def forward(self) -> list[int]:
            with otel.tracer.start_as_current_span("between"):
                pass
            one = self.up(1)
            two = self.up(2)
            return [one, two, *[self.up(x) for x in (3, 4)]]

    start(compile(Both()), {})
    parents = [otel.parent(*otel.named(f"mine {x}")) for x in (1, 2, 3, 4)]
    assert [span.attributes["railgraph.path"] for span in parents] == ["up", "up", "up[0]", "up[1]"]
    assert len({span.context.span_id for span in parents}) == 4
    assert [len(otel.line(span)) for span in parents] == [2, 2, 3, 3]
    assert otel.line(*otel.named("between"))[0].startswith("invoke_workflow")


def test_agents_that_work_in_parallel(otel, go):
    class Clerk(ReactGraph):
        description, message_system = "Works.", "You are clerk"

    class Boss(ReactGraph):
        message_system = "You are boss"

    with Cast(boss=[ask("clerk", "clerk"), finish("done")], clerk=[report("done")]) as cast:
        go(Boss().compile_as_root([Clerk().compile_graph()]), "Go", context=cast.context)
    line = "invoke_workflow boss > invoke_agent boss > execute_tool clerk > invoke_agent clerk"
    assert otel.lines[f"{line} > chat gpt-test"] == 2
    children = otel.named("invoke_agent clerk")
    assert len({span.parent.span_id for span in children}) == 2
    assert {span.attributes["gen_ai.agent.name"] for span in children} == {"clerk"}


def test_a_failure_is_an_error_without_its_message_and_a_pause_or_a_rejection_is_none(otel):
    def parse(text: str) -> int:
        return int(text)

    graph = compile(Construct("p", nodes=[Node("parse", fn=parse) | Operator()]))
    with pytest.raises(NodeError):
        run(graph, {"text": "confidential"})
    assert [(s.status.status_code, s.attributes["error.type"]) for s in otel.spans] == [
        (trace.StatusCode.ERROR, "ValueError")
    ] * 2
    assert "confidential" not in otel.text
    otel.exporter.clear()
    paused = run(graph, {"text": "1"}, run_id="a")
    resume(graph, "a", {paused.pending[0]: Approve()})
    run(compile(refunds()), {"amount": 400}, run_id="b")
    runs = [span for span in otel.spans if span.parent is None]
    assert [(s.attributes["railgraph.run.id"], s.attributes["railgraph.status"]) for s in runs] == [
        ("a", "paused"),
        ("a", "ok"),
        ("b", "rejected"),
    ]
    assert all(span.status.is_ok for span in otel.spans)


def test_a_pipeline_that_a_node_runs_is_its_child(otel):
    inner = compile(Construct("inner", nodes=[Node("one", fn=lambda: 1, outputs=int)]))
    run(
        compile(Construct("outer", nodes=[Node("call", fn=lambda: run(inner)["one"], outputs=int)]))
    )
    assert otel.lines["invoke_workflow outer > node call > invoke_workflow inner > node one"] == 1


def test_the_sdks_own_set_up_is_all_that_it_takes():
    program = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from railgraph import Construct, Node, compile, run

graph = compile(Construct("p", nodes=[Node("one", fn=lambda: 1, outputs=int)]))
run(graph, run_id="unseen")
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
run(graph)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count('"name": "node one"') == 1 and "unseen" not in done.stdout
