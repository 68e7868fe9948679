"""CSV as people save it, and its cells as typed inputs."""

import csv
import io
import itertools
import random

import pytest

ORDER = """
@node
def order(item: str, price: float, note: str = "none") -> list:
    return [item, price, note]
"""
TYPED = """
class Size(enum.Enum):
    SMALL = 1

@node
def shown(value: {}, key: str) -> str:
    return repr(value)
"""


def outputs(ended):
    assert ended.status == 0, ended.err
    return [value for row in ended.rows for value in row["outputs"].values()]


@pytest.mark.parametrize(
    "content",
    [
        "item,price\nCafé,1.5\nbolt,2\n",
        "\ufeffitem,price\r\nCafé,1.5\r\nbolt,2",
        "item,price\rCafé,1.5\rbolt,2\r",
        "item;price\nCafé;1,5\nbolt;2\n",
        "sep=;\nitem;price\nCafé;1.5\nbolt;2\n",
        "\n,\nitem,price\nCafé,1.5\n\n,\nbolt,2\n,\n",
        'item, price\n"Café", 1.5\nbolt, "2"\n',
        "item,price,,\nCafé,1.5,,\nbolt,2,,\n",
        "PRICE,Item\n1.5,Café\n2,bolt\n",
        "item,price,note\nCafé,1.5,\nbolt,2, \n",
    ],
)
def test_a_file_as_it_is_saved_gives_the_same_inputs(batch, module, content):
    assert outputs(batch(module(ORDER), content)) == [["Café", 1.5, "none"], ["bolt", 2, "none"]]


def test_what_the_csv_module_writes_comes_back(batch, module):
    target = module("@node\ndef n(a: str, b: str, c: float) -> list:\n    return [a, b, c]")
    pieces = [*",;\t|\"'\\ \n\x0c\u2028#=é語", "007", "null", "{{ a }}", "[1]", "text"]
    chance = random.Random(1)
    quotings = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]
    for delimiter, quoting, ending in itertools.product(",;\t|", quotings, ["\n", "\r\n"]):
        texts = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(20)]
        rows = [[a, b, round(chance.uniform(-1e4, 1e4), 2)] for a, b in itertools.pairwise(texts)]
        file = io.StringIO()
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ending)
        writer.writerows(["abc", *rows])
        content = file.getvalue().encode(chance.choice(["utf-8", "utf-8-sig"]))
        assert outputs(batch(target, content)) == rows, content


@pytest.mark.parametrize(
    ("hint", "cell", "shown"),
    [
        ("str", " 007 ", "' 007 '"),
        ("str", "", "''"),
        ("int", " 007 ", "7"),
        ("int | None", "", "None"),
        ("bool", "TRUE", "True"),
        ("float", "-0,125", "-0.125"),
        ("datetime.date", "2024-01-31", "datetime.date(2024, 1, 31)"),
        ("Literal[1, 2]", "2", "2"),
        ("Size", "1", "<Size.SMALL: 1>"),
        ("list[int]", "[1, 2]", "[1, 2]"),
    ],
)
def test_a_cell_is_read_as_its_type(batch, module, hint, cell, shown):
    assert outputs(batch(module(TYPED.format(hint)), f"key;value\nk;{cell}\n")) == [shown]


@pytest.mark.parametrize(
    ("hint", "cell", "message"),
    [
        ("int", "1.000", "1.000, which is ambiguous; write 1000 or 1"),
        ("float", "1.250", "1.250, which is ambiguous; write 1250 or 1.2500"),
        ("float", "1,250", "1,250, which is ambiguous; write 1250 or 1.2500"),
        ("float", "NaN", "NaN, which is no finite number"),
        ("datetime.date", "45322", "write a date as 2024-01-31"),
        ("datetime.date", "01/02/2024", "01/02/2024"),
        ("list[int]", "1, 2", "the cell of `value` is not valid JSON"),
    ],
)
def test_a_cell_is_not_guessed_at(batch, module, hint, cell, message):
    ended = batch(module(TYPED.format(hint)), f"key;value\nk;{cell}\n")
    assert message in ended.json["error"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"nut", "it has 1 cell, but the header has 2"),
        (b"nut, small,1", "it has 3 cells, but the header has 2; put quotes"),
        (b'"nut,1', "a quote is not closed"),
        (b"Item,Price", "it repeats the header"),
        (b"caf\xe9,1", "it is not UTF-8"),
    ],
)
def test_a_bad_row_costs_no_other(batch, module, line, message):
    ended = batch(module(ORDER), b'Item,Price\n"two\nlines",1\n' + line + b"\nbolt,2\n")
    assert [row["status"] for row in ended.rows] == ["completed", "failed", "completed"]
    assert ended.rows[1]["error"].startswith(f"row 2 (line 4): {message}")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("item", "it has no column for the input `price`"),
        ("item,price,notes", "`notes` is no input of `flow`: did you mean `note`?"),
        ("item,price,ITEM", "it names the column `item` more than once"),
        ("Orders of May\nitem,price", "`Orders of May` is no input"),
    ],
)
def test_a_bad_header_stops_the_batch_before_it_starts(batch, module, header, message):
    ended = batch(module(ORDER), f"{header}\nbolt,2\n")
    assert (ended.status, ended.out) == (1, "")
    assert f"line 1 is read as the header, but {message}" in ended.err


def test_a_spare_column_is_ignored_when_each_input_has_one(batch, module):
    ended = batch(module(ORDER), "id,item,price,note\n7,bolt,2,zinc\n")
    assert outputs(ended) == [["bolt", 2, "zinc"]]
    assert ended.err.count("warning: ignoring the columns that are no input: `id`") == 1


def test_a_first_node_may_take_the_whole_row(batch, module):
    source = """
    class Order(BaseModel):
        item: str
        sizes: list[int] = []

    def same(order: Order) -> Order:
        return order

    pipeline = Construct("p", nodes=[Node("n", fn=same, inputs=Order)])
    """
    ended = batch(module(source), "item,sizes\nbolt,[4]\nnut,\n")
    assert outputs(ended) == [{"item": "bolt", "sizes": [4]}, {"item": "nut", "sizes": []}]
