"""`fork`, and the list of the steps that it takes."""

from pathlib import Path

FLOW = """
@node(map_over="numbers", pure=True)
def double(number: int) -> int:
    return 2 * number

@node
def mail(double: list[int]) -> int:
    with open("mails", "a") as log:
        print(sum(double), file=log)
    return sum(double)
"""


def test_a_fork_warns_and_then_goes_on_when_told_to(cli, module):
    flow = module(FLOW)
    assert cli("run", flow, "--input", '{"numbers": [1, 2]}', "--run-id", "a").status == 0
    listed = cli("runs", "a", "--steps", "--json").json
    assert {one["step"] for one in listed} == {"double", "double[0]", "double[1]", "mail"}
    warned = cli("fork", flow, "a", "double[1]", "--edit", "40")
    assert warned.status == 1 and "`mail` is Python code" in warned.err
    assert "--repeat-effects" in warned.err and len(cli("runs", "--json").json) == 1
    more = ("--repeat-effects", "--fork-id", "b", "--json")
    forked = cli("fork", flow, "a", "double[1]", "--edit", "40", *more)
    assert (forked.status, forked.json["run_id"], forked.json["outputs"]["mail"]) == (0, "b", 42)
    assert Path("mails").read_text().split() == ["6", "42"]
    assert cli("runs", "a", "--json").json["outputs"]["mail"] == 6
    rows = dict(line.split()[:2] for line in cli("runs", "b", "--steps").out.splitlines()[1:])
    assert rows == {"double": "ok", "double[0]": "reused", "double[1]": "edited", "mail": "ok"}


def test_what_is_wrong_is_named(cli, module):
    flow = module(FLOW)
    assert "there is no run `a`" in cli("fork", flow, "a", "mail").err
    assert not Path(".railgraph").exists()
    cli("run", flow, "--input", '{"numbers": [1]}', "--run-id", "a")
    assert "did you mean `mail`" in cli("fork", flow, "a", "mial").err
    assert "does not fit `mail`" in cli("fork", flow, "a", "mail", "--edit", "null").err
    assert "--edit" in cli("fork", flow, "a", "mail", "--edit", "{").err
    assert cli("runs", "--steps").status == 2 and cli("runs", "b", "--steps").status == 1
