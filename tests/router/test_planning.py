import io
import json
import pickle
import re
from pathlib import Path

import pytest
from pet_shop import WRITES, schema, shop
from pydantic import BaseModel, Field, SecretStr

from railgraph import InputError
from railgraph.router import ArgumentError, NoMatchError, Plan, PlanRequest, SchemaRouter


class Login(BaseModel):
    password: SecretStr


def chosen(router, query, **arguments):
    return router.plan(PlanRequest(query=query, arguments=arguments)).tool


def test_a_plan_says_what_will_run_and_why_and_runs_nothing(either):
    router, made = shop()
    request = PlanRequest(query="show me the pet", arguments={"pet_id": 7}, fields=["name"])
    plan = either(router).plan(request)
    assert (plan.tool, plan.endpoint, plan.effect) == ("get_pet", "call", "read")
    assert (plan.arguments, plan.fields) == ({"pet_id": 7}, ["name"])
    assert "`get_pet` is the best match" in plan.reason
    assert made == []


@pytest.mark.parametrize(
    "carry",
    [
        Plan.model_dump_json,
        lambda plan: json.loads(json.dumps(plan.model_dump())),
        lambda plan: Plan.model_validate_json(plan.model_dump_json()),
        lambda plan: pickle.loads(pickle.dumps(plan)),
    ],
)
def test_a_serialised_plan_runs_on_an_equal_router(carry):
    plan = shop()[0].plan({"query": "weather", "arguments": {"city": "Seoul"}})
    assert shop()[0].execute(carry(plan))[0].data == "sunny in Seoul"


def test_a_plan_does_not_share_the_callers_arguments():
    router, tags = SchemaRouter(), ["a"]
    router.add_tool("tag", "", schema(tags="array"), lambda tags: tags, effect="read")
    plan = router.plan({"tool": "tag", "arguments": {"tags": tags}})
    tags.append("b")
    assert router.execute(plan)[0].data == ["a"]


def test_the_arguments_choose_between_tools_that_the_words_cannot_tell_apart():
    router = SchemaRouter()
    about = "Get the current weather."
    router.add_tool("by_city", about, schema("city", city="string"), effect="read")
    point = schema("lat", "lon", lat="number", lon="number")
    router.add_tool("by_point", about, point, effect="read")
    router.add_tool("by_code", about, schema("city", city="integer"), effect="read")
    assert chosen(router, "current weather", lat=1, lon=2) == "by_point"
    assert chosen(router, "current weather", city="Lima") == "by_city"
    assert chosen(router, "current weather", city=15001) == "by_code"


def test_an_argument_does_not_drag_the_request_to_a_tool_about_something_else():
    router = SchemaRouter()
    router.add_tool("listUsers", "List users.", schema(role="string"), effect="read")
    router.add_tool("listOrders", "List orders.", schema(limit="integer"), effect="read")
    with pytest.raises(ArgumentError, match=r"`listUsers`.*limit"):
        chosen(router, "list users", limit=3)


def test_missing_arguments_are_named(either):
    router, made = shop(policy=WRITES)
    with pytest.raises(ArgumentError, match="`add_pet` lacks the arguments `name`, `kind`") as e:
        either(router).invoke("add a pet")
    assert e.value.missing == ["name", "kind"]
    assert made == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"city": 3}, "city"),
        ({"city": "Lima", "unit": "kelvin"}, "unit"),
        ({"city": "Lima", "unti": "celsius"}, "unti"),
        ({"city": object()}, "no JSON form"),
        ({"city": SecretStr("Lima")}, "would be sent as stars"),
        ({"city": [Login(password="open sesame")]}, "would be sent as stars"),
        ({"city": io.StringIO("Lima")}, "`StringIO` is not read"),
        ({"city": json.loads("[" * 80 + "]" * 80)}, "too deep"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        chosen(shop()[0], "current weather", **arguments)


@pytest.mark.parametrize("query", ["translate this poem to French", "the", "???", "서울"])
def test_when_nothing_fits_nothing_runs(query, either):
    router, made = shop(policy=WRITES)
    with pytest.raises(NoMatchError, match="nothing was run"):
        either(router).invoke(query)
    assert made == []


def test_a_router_with_no_tools_says_so():
    with pytest.raises(NoMatchError, match="the router has no tools"):
        SchemaRouter().plan("weather")


@pytest.mark.parametrize(
    "query",
    [
        "pet",
        "show pet 7",
        "do not delete the pet",
        "was the pet deleted?",
        "how do I delete a pet",
        "delete the invoice",
        "feed the pet",
    ],
)
def test_a_write_is_not_run_on_a_doubtful_match(query):
    for gone in ([], ["get_pet", "list_pets"]):
        router, made = shop(policy=WRITES)
        for name in gone:
            router.remove(name)
        try:
            router.invoke({"query": query, "arguments": {"pet_id": 7}})
        except (NoMatchError, ArgumentError):
            assert made == []
        else:
            assert made == [("get_pet", 7)]


@pytest.mark.parametrize("query", ["delete pet 7", "Please remove this pet.", "delete_pet"])
def test_a_write_that_is_plainly_asked_for_is_planned(query):
    assert chosen(shop()[0], query, pet_id=7) == "delete_pet"


@pytest.mark.parametrize(
    "query", ["delete pet 7", "cancel the pet", "add a pet", "ban pet 7", "mark pet 7 as sold"]
)
def test_a_read_does_not_stand_in_for_a_change_that_has_no_tool(query):
    router, _ = shop()
    for name in ("delete_pet", "add_pet"):
        router.remove(name)
    with pytest.raises(NoMatchError):
        chosen(router, query, pet_id=7)


@pytest.mark.parametrize(
    ("query", "held", "stray"),
    [
        ("delete the folder cache", "cache", None),
        ("delete the folder cache", "drafts", "cache"),
        ("delete the folder Drafts", "f_31", None),
        ("delete folder 31", "f_31", None),
        ("delete folder 31", "drafts", None),
        ("delete folder 99", "f_31", "99"),
    ],
)
def test_a_write_is_doubtful_if_the_query_and_the_arguments_name_different_things(
    query, held, stray
):
    router = SchemaRouter()
    router.add_tool("delete_folder", "Delete a folder.", schema("folder", folder="string"))
    if stray is None:
        assert chosen(router, query, folder=held) == "delete_folder"
    else:
        with pytest.raises(NoMatchError, match=f"names `{stray}`, which is none of the arguments"):
            chosen(router, query, folder=held)


def test_a_read_with_a_verb_of_its_own_does_not_stand_in_for_a_deletion():
    router = SchemaRouter()
    router.add_tool("login_user", "Log a user in.", schema(name="string"), effect="read")
    with pytest.raises(NoMatchError):
        chosen(router, "remove user bob from the newsletter", name="bob")


def test_a_write_does_not_stand_in_for_that_of_another_owner():
    router = SchemaRouter()
    router.add_tool("get_project", "Get a project.", schema(), effect="read")
    router.add_tool("delete_company_limit", "Delete the company's spending limit.", schema())
    assert chosen(router, "delete the spending limit") == "delete_company_limit"
    for query in ("delete the project's spending limit", "delete the limit of project 3"):
        with pytest.raises(NoMatchError):
            router.plan(query)


def test_a_query_that_repeats_a_description_names_its_tool():
    router = SchemaRouter()
    router.add_tool("x1", "Creates a new pet. Duplicates are allowed.", schema())
    assert chosen(router, "creates a new pet") == "x1"


def test_two_writes_that_fit_alike_are_both_named_and_naming_one_settles_it():
    router = SchemaRouter()
    for place in ("staging", "production"):
        router.add_tool(f"drop_{place}", f"Delete the {place} database.", schema())
    with pytest.raises(NoMatchError, match=r"`drop_staging`.*`drop_production`.*doubtful"):
        router.plan("delete the database")
    assert chosen(router, "delete the staging database") == "drop_staging"
    assert router.plan({"query": "the database", "tool": "drop_production"}).effect == "write"


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"tool": "get_pte"}, NoMatchError, "did you mean `get_pet`"),
        ({"tool": "get_pet", "endpoint": "cal"}, NoMatchError, "did you mean `call`"),
        ({"endpoint": "call"}, NoMatchError, "does not say which"),
        ({"query": "pets", "argumnets": {}}, InputError, "argumnets"),
        ({"query": "pets", "fields": "name"}, InputError, "fields"),
        ("  ", InputError, "the request is empty"),
        (7, InputError, "not a `int`"),
    ],
)
def test_a_bad_request_names_its_fault(given, error, message):
    with pytest.raises(error, match=re.escape(message)):
        shop()[0].plan(given)


def test_a_field_that_the_output_cannot_have_is_refused_before_the_call():
    router, made = shop()
    with pytest.raises(ArgumentError, match=r"`owner\.emial`.*did you mean `email`"):
        router.invoke({"query": "list pets", "fields": ["owner.emial"]})
    with pytest.raises(ArgumentError, match="cannot return the field `nmae`"):
        router.execute(router.plan("list pets").model_dump() | {"fields": ["nmae"]})
    assert made == []


def test_a_model_with_an_alias_arrives_as_it_was_given():
    class Paging(BaseModel):
        page_size: int = Field(10, alias="pageSize")

    def size(paging: Paging) -> int:
        return paging.page_size

    router = SchemaRouter()
    router.add_function(size, "read")
    assert router.invoke({"tool": "size", "arguments": {"paging": Paging(pageSize=3)}})[0].data == 3


@pytest.mark.parametrize("given", [{"one": Path("a.txt")}, {"many": [Path("a.txt")]}])
def test_a_path_is_not_uploaded_in_place_of_its_file(given):
    file = {"type": "string", "format": "binary"}
    form = {"one": file, "many": {"type": "array", "items": file}, "folder": {"type": "string"}}
    body = {"content": {"multipart/form-data": {"schema": {"properties": form}}}}
    paths = {"/files": {"post": {"operationId": "upload", "requestBody": body}}}
    with SchemaRouter() as router:
        router.add_openapi({"openapi": "3.0.3", "paths": paths}, base_url="http://127.0.0.1:9")
        with pytest.raises(ArgumentError, match="takes a file's content, not its path"):
            chosen(router, "upload", **given)
        plan = router.plan({"query": "upload", "arguments": {"folder": Path("docs")}})
    assert plan.arguments == {"folder": "docs"}
