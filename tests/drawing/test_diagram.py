"""What a diagram says of each kind of program, and its stored form."""

import json

import pytest
from drawing.gallery import GALLERY, drawn, summary
from forward_grammar import bodies
from forward_twins import Twins
from hypothesis import HealthCheck, Phase, given, settings

from railgraph import Construct, ForwardConstruct, If, Node, StorageError
from railgraph.agents import ReactGraph
from railgraph.ir.diagram import Diagram, diagram_of
from railgraph.ir.flow.blocks import calls_in
from railgraph.ir.order import upstream
from railgraph.ir.printer import to_mermaid
from railgraph.router import ExecutionPolicy, SchemaRouter


def parts(pipeline):
    diagram = drawn(GALLERY[pipeline] if isinstance(pipeline, str) else pipeline)
    keys = [box.key for box in diagram.boxes]
    assert len(set(keys)) == len(keys)
    edges = {(keys[edge.start], keys[edge.end]): edge.said for edge in diagram.edges}
    return dict(zip(keys, diagram.boxes, strict=True)), edges


def test_a_pipeline_has_its_types_on_its_edges():
    assert parts("newsroom")[1] == {
        ("input:article", "claims"): "",
        ("input:article", "summary"): "",
        ("claims", "verify"): "list[Claim]",
        ("verify/evidence", "verify/judge"): "str",
        ("verify", "tally"): "list[Verdict]",
        ("summary", "polish"): "str",
        ("tally", "alert"): "float",
        ("tally", "publish"): "float",
        ("polish", "publish"): "str",
    }


def test_a_step_has_its_modifiers_its_model_and_its_effect():
    steps = {key: box for key, box in parts("newsroom")[0].items() if box.is_step}
    assert {key: (box.kind, box.model, box.effect) for key, box in steps.items()} == {
        "claims": ("model", "fast", "none"),
        "verify": ("pipeline", "", "none"),
        "verify/evidence": ("model", "default", "read"),
        "verify/judge": ("model", "reason", "none"),
        "tally": ("code", "", "none"),
        "summary": ("model", "fast", "none"),
        "polish": ("model", "default", "none"),
        "alert": ("code", "", "unknown"),
        "publish": ("model", "default", "write"),
    }
    assert [(key, mark.kind, mark.text) for key, box in steps.items() for mark in box.marks] == [
        ("verify", "each", "for each claim in claims"),
        ("verify/judge", "ensemble", "3 variants, merged by model reason"),
        ("summary", "ensemble", "5 variants (at least 3), merged by longest"),
        ("polish", "pause", "reviewed by a person"),
        ("polish", "repeat", "repeated until len(text) < 400, at most 4 times"),
        ("alert", "if", "only if s.tally < 0.5"),
        ("alert", "pause", "may ask a person"),
        ("publish", "pause", "may ask before send"),
    ]


def test_a_flow_has_its_conditions_and_a_group_for_a_parallel_loop():
    boxes, edges = parts("review")
    assert boxes["find"].within == boxes["rate"].within == [*boxes].index("loop:find+rate")
    assert edges == {
        ("start:", "fetch"): "",
        ("fetch", "split"): "str",
        ("fetch", "end:output"): "except OSError",
        ("split", "loop:find+rate"): "",
        ("start:find+rate", "find"): "claim.text",
        ("find", "rate"): "str",
        ("loop:find+rate", "draft"): "",
        **{
            (start, end): when
            for start in ("draft", "improve")
            for end, when in {
                "improve": "len(text) > 400",
                "improve#2": "not (len(text) > 400), rounds > 1",
                "end:output": "not (len(text) > 400), not (rounds > 1)",
            }.items()
        },
        ("improve#2", "end:output"): "",
    }


def test_code_that_can_raise_before_a_call_has_an_edge_to_the_handler():
    class Parse(ForwardConstruct):
        size = Node(fn=abs, outputs=int)

        def forward(self, text: str) -> int:
            try:
                return self.size(int(text))
            except ValueError:
                return 0

    assert parts(Parse())[1]["start:", "end:output"] == "except ValueError"


def test_the_way_of_an_exception_into_finally_says_so():
    class Tidy(ForwardConstruct):
        first, second, close = (Node(fn=abs, outputs=int) for _ in range(3))

        def forward(self, n: int) -> int:
            try:
                return self.second(self.first(n))
            finally:
                self.close(n)

    edges = parts(Tidy())[1]
    assert [edges["first", "second"], edges["first", "close"], edges["second", "close"]] == [
        *("int", "on error", "")
    ]


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(bodies())
def test_each_call_of_any_flow_is_one_box_that_the_start_leads_to(body):
    program, problems = Twins(*body).ours()._as_lowerable()._lower(None)
    if any(one.severity == "error" for one in problems):
        return
    diagram = Diagram.from_text(diagram_of(program).text())
    calls = [box.key for box in diagram.boxes if box.is_step and box.kind != "loop"]
    labels = {call.site.label for call in calls_in(program.flow.blocks)}
    assert {key for key in calls if "/" not in key} == labels
    onward = {place: [] for place in range(len(diagram.boxes))}
    for edge in diagram.edges:
        onward[edge.start].append(edge.end)
    outer = {place for place, box in enumerate(diagram.boxes) if box.within is None}
    assert upstream(onward, 0) == outer - {0}


def test_a_machine_has_its_rules_guards_and_approvals():
    boxes, edges = parts("till")
    assert (boxes["policy"].kind, boxes["pay"].notes) == ("router", ("sets paid",))
    assert drawn(GALLERY["till"]).notes == ("axiom: no debts",)
    assert edges == {
        ("start:start", "read"): "",
        ("read", "policy"): "",
        ("policy", "read"): "1. s.total < 0",
        ("policy", "pay"): "2. s.total < 50, approval if s.total > 20",
        ("policy", "end:end"): "default",
        ("pay", "end:end"): "guard is_paid, approval",
    }


def test_agents_are_drawn_by_who_works_for_whom():
    boxes, edges = parts("desk")
    assert {key: box.effect for key, box in boxes.items() if box.is_step} == {
        "desk": "none",
        "desk/intake": "unknown",
        "desk/research": "none",
        "desk/research/archive": "read",
        "desk/research/verify": "none",
        "desk/research/verify/evidence": "read",
        "desk/research/verify/judge": "none",
        "desk/mail": "write",
        "desk/router": "none",
        "desk/router/sort": "unknown",
        "desk/router/rush": "unknown",
    }
    assert boxes["desk"].tools == ()
    assert boxes["desk/mail"].tools == ("search (read, budget 3)", "send (write, approval)")
    assert edges["desk", "desk/intake"] == "front (shares the state)"
    assert edges["desk/research", "desk/research/archive"] == "child"
    assert edges["desk/router/sort", "desk/router/rush"] == "is_urgent → True"


def test_an_agent_in_a_pipeline_shows_the_users_nodes_and_no_plumbing():
    boxes, edges = parts("staffed")
    assert [*boxes] == [
        *("input:article", "summary", "edit", "edit/typist", "audited", "audited/start:start"),
        *("audited/reasoning", "audited/tool", "audited/audit", "audited/end:end"),
    ]
    assert edges["audited/start:start", "audited/reasoning"] == ""
    assert edges["audited/tool", "audited/end:end"] == "done"


def test_it_holds_no_prompt_key_or_folder(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    keys = If(lambda s: s.summary in ("sk-0123456789abcdefghij", "from-the-environment"))
    ask = Node("ask", mode="think", prompt="SECRET PROMPT", model="local:/home/x/tiny", outputs=str)
    text = drawn(Construct("leaky", [summary, ask | keys])).text()
    assert "local:tiny" in text and "s.summary in" in text
    assert [one for one in ("SECRET", "Sum up", "/home", "sk-0", "environ") if one in text] == []


@pytest.mark.parametrize("name", GALLERY)
def test_the_stored_form_gives_it_back_and_mermaid_has_all_of_it(name):
    program = GALLERY[name]._as_lowerable()._lower(None)[0]
    diagram, chart = diagram_of(program), to_mermaid(program).splitlines()
    assert Diagram.from_text(diagram.text()) == diagram
    assert '""' not in diagram.text() and "null" not in diagram.text()
    assert len([line for line in chart[1:] if line.strip() != "end"]) == len(
        [*diagram.boxes, *diagram.edges]
    )


def stored(**parts):
    return json.dumps({"format": 1, "name": "x", "surface": "flow", **parts})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (stored(format=2, boxes=7), "format 2, and this railgraph reads up to 1; upgrade"),
        (stored()[:-3], "damaged"),
        ("[]", "damaged"),
        ("[" * 100_000, "damaged"),
        ("{}", "it has no 'format'"),
        (stored(boxes=[{"name": "a", "kind": '"><b>'}]), "boxes.0.kind"),
        (stored(boxes=[{"name": "a", "within": 0}]), "within no earlier box"),
        (stored(boxes=[{"name": "a"}], edges=[{"start": 0, "end": -1}]), "lacks a box"),
        (
            stored(
                boxes=[{"name": "a"}, {"name": "b", "within": 0}], edges=[{"start": 0, "end": 1}]
            ),
            "leaves its group",
        ),
    ],
    ids=lambda given: given[-12:],
)
def test_a_text_that_cannot_be_read_is_refused(text, said):
    with pytest.raises(StorageError, match=said):
        Diagram.from_text(text)


@pytest.mark.parametrize(("allow_writes", "effect"), [(False, "read"), (True, "unknown")])
def test_an_agent_whose_router_cannot_write_only_reads(allow_writes, effect):
    router = SchemaRouter(ExecutionPolicy(allow_writes=allow_writes))
    router.add_tool("refund", "Refund an order.", {"type": "object"}, effect="write")
    clerk = ReactGraph(name="clerk", description="Looks into it.", tools=[router])
    boxes = parts(ReactGraph(name="boss", compiled_subgraphs=[clerk]))[0].values()
    assert [box.effect for box in boxes if box.tools] == [effect]
