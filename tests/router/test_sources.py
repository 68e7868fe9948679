import asyncio
import datetime
import functools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pytest
from langchain_core.tools import StructuredTool, tool
from langchain_core.tools import Tool as ClassicTool
from pet_shop import Owner, schema, shop

from railgraph import ConfigError, FromContext, InputError, Tool
from railgraph.router import ArgumentError, DeniedError, DriftError, PlanRequest, SchemaRouter

KEY = "sk-0123456789abcdef"


def call(router, name, **arguments):
    return router.invoke(PlanRequest(tool=name, arguments=arguments))[0].data


def test_a_function_is_the_endpoint_call_with_its_docstring_and_schema():
    router, _ = shop()
    endpoint = router.endpoints[0]
    assert (endpoint.tool, endpoint.endpoint, endpoint.effect) == ("get_pet", "call", "read")
    assert endpoint.description == "Get a pet by its id."
    endpoint.parameters["required"].clear()
    assert router.endpoints[0].parameters["required"] == ["pet_id"]


def test_a_function_gets_its_own_types_and_gives_json(either):
    def book(owner: Owner, day: datetime.date, price: Decimal) -> tuple[datetime.date, Decimal]:
        assert isinstance(owner, Owner)
        return day + datetime.timedelta(1), price * 2

    router = either(SchemaRouter())
    assert router.add_function(book, effect="read") is book
    owner = Owner(name="Ann", email="a")
    assert call(router, "book", owner=owner, day="2025-01-31", price="1.10") == [
        "2025-02-01",
        "2.20",
    ]


def test_an_async_function_runs_either_way(either):
    async def double(n: int) -> int:
        await asyncio.sleep(0)
        return 2 * n

    router = either(SchemaRouter())
    router.add_function(double, "read")
    router.add_tool("twice", "", schema("n", n="integer"), double, effect="read")
    assert [call(router, name, n=4) for name in ("double", "twice")] == [8, 8]


def test_a_langchain_tool_gives_its_value_and_checks_its_arguments(either):
    @tool
    def locate(city: str) -> dict:
        """Find the coordinates of a city."""
        return {"city": city, "lat": 37.5}

    async def shout(text: str) -> str:
        return text.upper()

    router = either(SchemaRouter())
    router.add_function(locate, "read")
    router.add_function(StructuredTool.from_function(coroutine=shout, description="Up."), "read")
    request = {"query": "coordinates of a city", "arguments": {"city": "Seoul"}, "fields": ["lat"]}
    assert router.invoke(request)[0].data == {"lat": 37.5}
    assert call(router, "shout", text="a") == "A"
    with pytest.raises(ArgumentError, match="`city`"):
        call(router, "locate")


@pytest.mark.parametrize(
    "invoke",
    [lambda city: city, lambda **given: given["city"], lambda arguments: arguments["city"]],
)
def test_an_invoker_takes_keywords_or_one_dict(invoke):
    router = SchemaRouter()
    router.add_tool("GET /a/{b}", "", schema("city", city="string"), invoke, effect="read")
    [result] = router.invoke(PlanRequest(tool="GET /a/{b}", arguments={"city": "Lima"}))
    assert (result.tool, result.endpoint, result.data) == ("GET /a/{b}", "call", "Lima")


def test_a_schema_is_copied_when_it_is_added():
    router, given = SchemaRouter(), schema("n", n="integer")
    router.add_tool("t", "", given, lambda n: n, effect="read")
    given["properties"]["n"]["type"] = "string"
    assert call(router, "t", n=1) == 1


def test_a_tool_with_no_label_is_a_write():
    router = SchemaRouter()
    router.add_function(lambda: 1, name="one")
    router.add_tool("two", "", None, lambda: 2)
    assert [one.effect for one in router.endpoints] == ["write", "write"]
    with pytest.raises(DeniedError, match="only reads are allowed"):
        call(router, "one")


def test_a_tool_with_no_invoker_is_found_and_planned_but_not_run():
    router = SchemaRouter()
    router.add_tool("forecast", "The weather forecast.", schema(), effect="read")
    with pytest.raises(ConfigError, match="added with no `invoke`"):
        router.execute(router.plan("weather forecast"))


def test_a_remote_reference_is_an_error_and_is_not_fetched():
    router, far = SchemaRouter(), {"properties": {"a": {"$ref": "http://127.0.0.1:9/a.json"}}}
    router.add_tool("t", "", far, lambda a: a, effect="read")
    with pytest.raises(ConfigError, match="never fetched"):
        call(router, "t", a=1)


@pytest.mark.parametrize(("args", "keywords"), [([KEY], {}), ([], {"api_key": KEY})])
def test_a_key_that_is_bound_to_a_function_stays_out_of_its_errors(args, keywords):
    def fetch(api_key: str, url: str) -> str:
        raise ValueError(f"{url}?key={api_key} failed")

    router = SchemaRouter()
    router.add_function(functools.partial(fetch, *args, **keywords), "read")
    assert list(router.endpoints[0].parameters["properties"]) == ["url"]
    with pytest.raises(Exception, match="failed") as caught:
        call(router, "fetch", url="u")
    assert "0123456789" not in f"{caught.value} {caught.value.__cause__}"


def test_an_argument_does_not_replace_what_a_partial_has_settled():
    router, invoke = SchemaRouter(), functools.partial(lambda **given: given, tenant="mine")
    router.add_tool("t", "", {"type": "object"}, invoke, effect="read")
    assert call(router, "t", n=1) == {"n": 1, "tenant": "mine"}
    with pytest.raises(ArgumentError, match="no argument `tenant`"):
        call(router, "t", tenant="yours")


def test_a_classic_langchain_tool_takes_its_text_until_its_function_is_replaced():
    router, echo = SchemaRouter(), ClassicTool("echo", lambda text: text, "Echo.")
    router.add_function(echo, "read")
    assert call(router, "echo", tool_input="hi") == "hi"
    echo.func = str.upper
    with pytest.raises(DriftError, match="its function has been replaced"):
        call(router, "echo", tool_input="hi")


def test_a_malformed_schema_is_not_blamed_on_the_arguments():
    router = SchemaRouter()
    router.add_tool("t", "", {"properties": {"a": "string"}}, lambda a: a, effect="read")
    with pytest.raises(ConfigError, match="no valid JSON Schema"):
        call(router, "t", a="x")


def test_methods_of_one_name_do_not_replace_each_other():
    class Users:
        def get(self) -> None: ...

    class Orders(Users): ...

    router = SchemaRouter()
    router.add_function(Users().get)
    with pytest.raises(ConfigError, match="another module or class"):
        router.add_function(Orders().get)


def test_a_name_in_use_is_replaced_and_a_removed_tool_is_gone():
    router, _ = shop()
    router.add_function(lambda: "new", "read", name="get_weather", description="Tides.")
    assert len(router.endpoints) == 5
    assert router.search("tides")[0].tool == "get_weather"
    router.remove("get_weather")
    assert router.search("tides") == []
    with pytest.raises(ConfigError, match="did you mean `get_pet`"):
        router.remove("get_pte")


def test_a_name_that_was_not_given_does_not_replace_another_source():
    def get_pet() -> str:
        return "another"

    router, _ = shop()
    with pytest.raises(ConfigError, match="`get_pet` from another module or class; pass `name`"):
        router.add_function(get_pet)
    document = {"openapi": "3.1.0", "paths": {"/a": {"get": {}}}}
    router.add_openapi(document, base_url="http://127.0.0.1:9")
    with pytest.raises(ConfigError, match="`api` already; pass `name`"):
        router.add_openapi(document, base_url="http://127.0.0.1:9")


def needs_context(db: Annotated[object, FromContext]) -> int:
    return 1


async def streams():
    yield 1


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda r: r.add_function(lambda: 1), "pass `name`"),
        (lambda r: r.add_function(3), "give a function"),
        (lambda r: r.add_function(Tool(shop)), "is a Tool"),
        (lambda r: r.add_function(needs_context), "functools.partial"),
        (lambda r: r.add_tool("", "", {}), "not empty"),
        (lambda r: r.add_tool("t", 3, {}), "text for `description`"),
        (lambda r: r.add_tool("t", "", "{}"), "as a dict"),
        (lambda r: r.add_tool("t", "", {"type": "array"}), "type `object`"),
        (lambda r: r.add_tool("t", "", {"properties": []}), "a dict for the `properties`"),
        (lambda r: r.add_tool("t", "", {"required": [["a"]]}), "a list of names"),
        (lambda r: r.add_tool("t", "", {"name": "t", "parameters": {}}), "has only `name`"),
        (lambda r: r.add_tool("t", "", {}, streams), "is a generator"),
        (lambda r: r.add_mcp(["server"], effects=["read"]), "`effects` is a dict"),
        (lambda r: r.remove([]), "any text"),
        (lambda r: r.add_tool("t", "", {}, invoke=3), "a function for `invoke`"),
        (lambda r: r.add_tool("t", "", {}, effect="reads"), "as an effect"),
    ],
)
def test_a_bad_source_is_refused_and_adds_nothing(add, message):
    router = SchemaRouter()
    with pytest.raises(ConfigError, match=message):
        add(router)
    assert router.endpoints == []


@pytest.mark.parametrize("given", [(3, 5), ("pets", -1), ("pets", 1.5), ("x" * 10_001, 5)])
def test_a_bad_search_is_refused(given):
    with pytest.raises(InputError):
        shop()[0].search(*given)


def test_search_gives_the_best_first(either):
    found = either(shop()[0]).search("list the pets", k=3)
    assert (found[0].tool, found[0].endpoint) == ("list_pets", "call")
    assert len(found) == 3
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)


def test_a_slow_embedder_holds_up_no_other_search():
    both = threading.Barrier(2, timeout=20)

    def embed(texts):
        if texts == ["the weather"]:
            both.wait()
        return [[1.0, len(text)] for text in texts]

    router, _ = shop(embedder=embed)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(router.search, ["the weather"] * 2))
    assert [one[0].tool for one in found] == ["get_weather"] * 2


USES_A_ROUTER = """
import asyncio, sys

class Absent:
    def find_spec(self, name, *rest):
        if name.startswith(("langgraph", "langchain", "langsmith")):
            raise ModuleNotFoundError(name)

if sys.argv[1] == "absent":
    sys.meta_path.insert(0, Absent())

import railgraph.integrations
from railgraph.router import ExecutionPolicy, SchemaRouter

def double(n: int) -> int:
    "Double a number."
    return 2 * n

router = SchemaRouter(ExecutionPolicy(allow_writes=True), approve=lambda call: True)
router.add_function(double)
router.add_tool("halve", "Halve a number.", {}, lambda n: n / 2, {"type": "number"}, "read")
paths = {"/pets": {"get": {"operationId": "listPets", "responses": {}}}}
router.add_openapi({"openapi": "3.1.0", "paths": paths}, base_url="http://127.0.0.1:9")
import railgraph.router.mcp.loading
request = {"query": "double", "arguments": {"n": 2}}
print(router.invoke(request)[0].data, asyncio.run(router.ainvoke(request))[0].data)
print(router.plan("list pets").endpoint)
print([name for name in sys.modules if name.startswith(("langgraph", "langchain"))])
"""


@pytest.mark.parametrize("state", ["absent", "installed"])
def test_a_router_needs_and_imports_neither_langgraph_nor_langchain(state):
    said = subprocess.check_output([sys.executable, "-c", USES_A_ROUTER, state], text=True)
    assert said == "4 4\nlistPets\n[]\n"
