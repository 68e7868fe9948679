"""Which tool comes first, and whether it fits."""

import json
import random

import pytest
from public_data import data_path

from railgraph.router.documents import document_of
from railgraph.search.index import Index

PETS = {
    "addPet": "Add a new pet to the store.",
    "updatePet": "Update an existing pet.",
    "deletePet": "Deletes a pet.",
    "getPet": "Returns a single pet.",
    "getPets": "Returns the pets.",
    "getHTTPStatus": "",
    "coins": "Cryptocurrency prices.",
    "menu": "What the café serves.",
}
EAST_ASIAN = {
    "a": "查询指定城市的天气预报",
    "b": "查询股票的最新价格",
    "c": "预订酒店房间",
    "d": "도시의 날씨를 조회합니다",
    "e": "주식의 현재 가격을 조회합니다",
    "f": "호텔 객실을 예약합니다",
    "g": "Translate a text.",
}


def index_of(descriptions, embedder=None):
    index = Index(embedder)
    for name, text in descriptions.items():
        index.put(name, document_of(name, "call", text, {}))
    return index


def rows(name, file):
    with data_path("routing", name, f"{file}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def real_index(tools, embedder=None):
    index = Index(embedder)
    for tool in tools:
        name = tool["name"]
        index.put(name, document_of(name, "call", tool["description"], tool["parameters"]))
    return index


def top_1(name, size, embedder):
    index = real_index(rows(name, "tools"), embedder)
    sample = random.Random(0).sample(rows(name, "queries_dev"), size)
    hits = ((hit, row) for row in sample for hit in index.search(row["query"], 1))
    return sum(hit.key in row["expected"] for hit, row in hits) / size


@pytest.fixture(params=[None, "local"])
def embedder(request):
    if request.param:
        request.getfixturevalue("local_model")
    return request.param


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("show pet 7", "getPet"),
        ("show my pets", "getPets"),
        ("erase pet 7", "deletePet"),
        ("rename pet 7", "updatePet"),
        ("http status", "getHTTPStatus"),
        ("crypto", "coins"),
        ("CAFE", "menu"),
    ],
)
def test_verbs_forms_and_parts_of_words_count(query, expected, embedder):
    assert index_of(PETS, embedder).search(query, 1)[0].key == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("北京明天的天气怎么样", "a"),
        ("苹果公司的股票价格是多少", "b"),
        ("帮我预订一间上海的酒店", "c"),
        ("서울 날씨 알려줘", "d"),
        ("삼성 주식 가격이 얼마야", "e"),
        ("부산에 호텔을 예약해줘", "f"),
        ("查一下 Tesla 股票", "b"),
    ],
)
def test_chinese_and_korean_find_their_own_language(query, expected, embedder):
    [hit] = index_of(EAST_ASIAN, embedder).search(query, 1)
    assert (hit.key, hit.fits) == (expected, True)


@pytest.mark.parametrize("query", ["给我讲个笑话", "농담 하나 해줘"])
def test_another_script_does_not_make_everything_fit(query, embedder):
    assert not any(hit.fits for hit in index_of(EAST_ASIAN, embedder).search(query, 5))


@pytest.mark.parametrize("others", [{}, {"get_time": "Get the time in a city."}])
@pytest.mark.parametrize(
    ("query", "fits"),
    [
        ("weather", True),
        ("What is the weather like in Oslo today?", True),
        ("get me a sandwich", False),
        ("Who wrote the Iliad?", False),
    ],
)
def test_a_catalogue_of_one_or_two_can_accept_and_refuse(others, query, fits, embedder):
    index = index_of({"get_weather": "Get the weather in a city.", **others}, embedder)
    assert any(hit.fits for hit in index.search(query, 5)) is fits


def test_parameters_are_found_through_references_and_cycles():
    node = {"properties": {"next": {"$ref": "#/$defs/a~1b"}, "unit": {"enum": ["kelvin", 3]}}}
    schema = {
        "properties": {"of": {"anyOf": [{"$ref": "#/$defs/a~1b"}, True]}},
        "$defs": {"a/b": node},
    }
    document = document_of("api", "convert", "Converts.", schema, ["POST /convert"])
    assert (document.name, document.context) == ("convert", "POST /convert api")
    assert document.keywords == "of, next, unit, kelvin"


@pytest.mark.parametrize(
    ("name", "floor"), [("metatool", 0.37), ("bfcl", 0.75), ("bfcl_live", 0.7)]
)
def test_top_1_on_real_queries(name, floor):
    assert top_1(name, 240, None) >= floor


def test_the_local_embedder_adds_to_the_words(local_model):
    assert top_1("metatool", 120, "local") >= top_1("metatool", 120, None) + 0.08


def test_refusals_on_real_queries():
    tools = {tool["name"]: tool for tool in rows("bfcl_irrelevance", "tools")}
    fitting = {True: [], False: []}
    for row in rows("bfcl_irrelevance", "queries_dev"):
        hits = real_index(tools[name] for name in row["candidates"]).search(row["query"], 1)
        fitting[bool(row["expected"])].append(any(hit.fits for hit in hits))
    assert sum(fitting[True]) >= 0.95 * len(fitting[True])
    assert sum(fitting[False]) <= 0.5 * len(fitting[False])
