import pytest
from router.mcp_servers.lab import READ, TOOLS, Web, tool
from router.mcp_servers.routing import Routed

from railgraph.core.contracts import MismatchError
from railgraph.core.errors import ConfigError
from railgraph.router.mcp.loading import load_mcp


@pytest.fixture
def load(lab, web):
    listings = []

    def loaded(tools, publish=lambda listing: None, **options):
        lab.set(tools)
        listings.append(load_mcp(web.url, publish, **options))
        return listings[-1]

    yield loaded
    for listing in listings:
        listing.close()


def test_a_list_without_an_end(lab, web, monkeypatch):
    lab.set(cursor="4")
    with pytest.raises(ConfigError, match="repeats a cursor"):
        Routed(web.url)
    monkeypatch.setattr("railgraph.router.mcp.sessions._MOST_PAGES", 10)
    lab.set(endless=True)
    with pytest.raises(ConfigError, match="on 10 pages, and its list has no end"):
        Routed(web.url)


def test_unusable_tools_are_reported_and_the_rest_work(lab, load):
    with Web(lab) as elsewhere:
        remote = {"type": "object", "properties": {"a": {"$ref": elsewhere.url}}}
        listing = load(
            [
                tool("good"),
                tool("twice"),
                {"name": "bare"},
                {"inputSchema": {"type": "object"}},
                tool("twice", {"a": {}}),
                tool("typo", {"a": {"type": "text"}}),
                tool("remote", outputSchema=remote),
                tool("task", execution={"taskSupport": "required"}),
                tool("header", {"a": {"type": "string", "x-mcp-header": "a b"}}),
            ]
        )
        assert elsewhere.requests == 0
    assert [one.spec.name for one in listing.operations] == ["good"]
    reasons = {
        "twice": "2 tools with this name",
        "bare": "inputSchema: Field required",
        "#4": "name: Field required",
        "typo": "input schema is not valid",
        "remote": "never fetched",
        "task": "MCP task",
        "header": "x-mcp-header",
    }
    assert listing.unsupported.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in listing.unsupported[name]


def test_hints_are_believed_only_when_asked(load):
    hints = [{}, READ, {"idempotentHint": True}, READ | {"destructiveHint": True}]
    tools = [tool(f"t{n}", annotations=one) for n, one in enumerate(hints)]

    def seen(**options):
        return [(one.spec.effect, one.spec.idempotent) for one in load(tools, **options).operations]

    write, destructive = ("write", False), ("destructive", False)
    assert seen() == [write, write, write, destructive]
    assert seen(trust_hints=True) == [write, ("read", False), ("write", True), destructive]


def test_an_argument_must_be_named_or_expressly_allowed(load):
    named = {"properties": {"a": {}}}
    schemas = [
        named,
        {"required": ["a"]},
        {"patternProperties": {"^a": {}}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "anyOf": [named]},
        {"$ref": "#/$defs/A", "$defs": {"A": named}},
        {"additionalProperties": {"type": "integer"}},
    ]
    tools = [tool(f"t{n}", inputSchema={"type": "object"} | s) for n, s in enumerate(schemas)]
    *closed, opened = (one.spec.parse for one in load(tools).operations)
    assert len(closed) == 5
    assert opened({"b": 1}) == {"b": 1}
    for parse in closed:
        assert parse({"a": 1}) == {"a": 1}
        with pytest.raises(MismatchError, match="'b'"):
            parse({"a": 1, "b": 1})


def test_only_a_write_is_preceded_by_a_list(lab, load):
    published = []
    echo, peek = load(TOOLS[:2], published.append, trust_hints=True).operations
    assert (peek.spec.drift(), lab.count("list")) == (None, 1)
    assert (echo.spec.drift(), lab.count("list")) == (None, 2)
    assert published == []
