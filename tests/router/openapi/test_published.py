"""Calls every operation of five published documents, and has the requests judged."""

import json
import random
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote

import pytest
import yaml
from jsonschema import Draft202012Validator
from openapi_core import Config, OpenAPI
from openapi_core.datatypes import RequestParameters
from openapi_core.validation.request.exceptions import InvalidRequestBody
from public_data import data_path
from router.openapi.sampling import sample
from router.openapi.serving import Reply
from werkzeug.datastructures import Headers, ImmutableMultiDict

from railgraph.router import ArgumentError, InvalidResultError, PlanRequest

FILES = {
    "oai_petstore_expanded.yaml": 4,
    "oai_tictactoe.yaml": 3,
    "swagger_petstore.yaml": 19,
    "qdrant.json": 69,
    "openai.json": 288,
}
EFFECTS = {"get": "read", "head": "read", "delete": "destructive"}


def operations_of(tree):
    for path, item in tree["paths"].items():
        for method in ("get", "head", "post", "put", "patch", "delete"):
            if method in item:
                yield item[method]["operationId"], method, path


def forgiving(node):
    """Without what the judge refuses for the document's own sake, whatever the request is."""
    if not isinstance(node, dict):
        return [forgiving(one) for one in node] if isinstance(node, list) else node
    kept = {k: v for k, v in node.items() if k != "discriminator" and (k, v) != ("default", None)}
    return {"anyOf" if key == "oneOf" else key: forgiving(held) for key, held in kept.items()}


def judge_of(tree, server):
    tree = forgiving(tree) | {"servers": [{"url": server.url}], "security": []}
    for _, method, path in operations_of(tree):
        tree["paths"][path][method].pop("security", None)
    return OpenAPI.from_dict(tree, config=Config(spec_validator_cls=None))


def for_judge(received, server, template):
    path = template.partition("?")[0]
    values = re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", path), received.path).groups()
    parameters = RequestParameters(
        path=dict(zip(re.findall(r"\{(\w+)\}", path), map(unquote, values), strict=True)),
        query=ImmutableMultiDict(received.pairs),
        header=Headers(received.headers.items()),
    )
    assert set(parse_qsl(template.partition("?")[2])) <= set(received.pairs)
    return SimpleNamespace(
        host_url=server.url,
        path=template,
        path_pattern=template,
        method=received.method.lower(),
        parameters=parameters,
        body=received.body,
        content_type=received.headers.get("content-type", ""),
    )


@pytest.mark.parametrize("name", FILES)
def test_every_operation_sends_a_request_that_the_document_allows(name, connect, server):
    file = data_path("openapi", name)
    tree = (json.loads if name.endswith(".json") else yaml.safe_load)(file.read_bytes())
    call, judge, rng = connect(file), judge_of(tree, server), random.Random(5)
    endpoints = {one.endpoint: one for one in call.router.endpoints}
    assert (len(endpoints), call.router.unsupported) == (FILES[name], {})
    faults = []
    for endpoint, method, path in operations_of(tree):
        assert endpoints[endpoint].effect == EFFECTS.get(method, "write")
        for depth in (0, 2):
            call(endpoint, **(arguments := sample(endpoints[endpoint].parameters, rng, depth)))
            assert server.last.method == method.upper()
            request = for_judge(server.last, server, path)
            errors = judge.unmarshal_request(request).errors
            if request.content_type.startswith("multipart/") and tree["openapi"] >= "3.1":
                # The judge leaves each part as bytes, and then finds that they are no string.
                errors = [one for one in errors if not isinstance(one, InvalidRequestBody)]
                given = arguments.get("body", arguments).keys() - request.parameters.path.keys()
                assert {part[0].partition("[")[0] for part in server.last.parts} == given
            faults += [(endpoint, str(error)[-300:]) for error in errors]
    assert faults == []


@pytest.mark.parametrize("name", list(FILES)[:3])
def test_the_schemas_of_arguments_are_json_schema_2020_12(name, connect):
    for endpoint in connect(data_path("openapi", name)).router.endpoints:
        Draft202012Validator.check_schema(endpoint.parameters)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_pet_is_added_and_found(connect, server):
    call, pet = (
        connect(data_path("openapi", "oai_petstore_expanded.yaml")),
        {"id": 7, "name": "Rex"},
    )
    server.answers(Reply(pet), Reply([pet]), Reply({"id": "seven"}))
    assert call("addPet", name="Rex") == pet
    assert server.last.json == {"name": "Rex"}
    request = PlanRequest(query="GET /pets", arguments={"tags": ["a", "b"]}, fields=["name"])
    assert call.router.invoke(request)[0].data == [{"name": "Rex"}]
    assert server.last.target == "/pets?tags=a&tags=b"
    with pytest.raises(InvalidResultError, match="'seven' is not of type 'integer'"):
        call("find pet by id", id=7)


def test_a_recursive_filter_is_checked_at_each_level(connect, server):
    call = connect(data_path("openapi", "qdrant.json"))
    nested = {"must": [{"should": [{"must_not": [{"key": "city", "match": {"value": "Oslo"}}]}]}]}
    call("scroll_points", collection_name="places", filter=nested, limit=3)
    assert server.last.json == {"filter": nested, "limit": 3}
    with pytest.raises(ArgumentError, match="filter"):
        call("scroll_points", collection_name="places", filter={"must": [{"should": [7]}]})


def test_everyday_calls_of_a_large_api(connect, server):
    call = connect(data_path("openapi", "openai.json"), credentials={"ApiKeyAuth": "sk-0123456789"})
    chat = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}], "seed": None}
    for arguments in (chat, {"body": chat}):
        call("createChatCompletion", **arguments)
        assert server.last.json == chat
    assert server.last.headers["authorization"] == "Bearer sk-0123456789"
    call("createResponse", model="my-own-model", input="Hi", temperature=0.5)
    call("createEmbedding", model="text-embedding-3-small", input=["a", "b"])
    call("createFile", purpose="batch", file={"text": "{}", "filename": "a.jsonl"})
    assert ("file", "a.jsonl", b"{}") in [(*part[:2], part[3]) for part in server.last.parts]
    with pytest.raises(ArgumentError, match="did you mean `temperature`"):
        call("createChatCompletion", **chat, temprature=1)
