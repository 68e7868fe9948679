"""The SVG as a document, its limits, and the process that lays it out."""

import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from drawing.gallery import GALLERY, drawn, wide

from railgraph.core.errors import DrawingError
from railgraph.drawing import STYLE, layout, svg_of
from railgraph.ir.diagram import Box, Diagram, Edge

DOCS = Path(__file__).parents[2] / "docs"


def found(svg, kind):
    return [
        one for one in ElementTree.fromstring(svg).iter() if kind in one.get("class", "").split()
    ]


def texts(element):
    return [one.text for one in element.findall(".//{*}text")]


def pair(name):
    return Diagram(name, "pipeline", (Box("a", "a"), Box(name, name)), (Edge(0, 1),))


def test_steps_and_edges_carry_their_keys_and_nothing_has_an_id():
    diagram = drawn(GALLERY["newsroom"])
    keys, svg = [box.key for box in diagram.boxes], svg_of(diagram, styled=False)
    assert [one.get("data-key") for one in found(svg, "rg-step")] == keys[1:]
    assert {(one.get("data-from"), one.get("data-to")) for one in found(svg, "rg-edge")} == {
        (keys[edge.start], keys[edge.end]) for edge in diagram.edges
    }
    assert "style" not in svg and " id=" not in svg
    assert svg_of(diagram).replace(f"<style>{STYLE}</style>", "") == svg


def test_an_input_that_most_steps_read_is_named_in_their_boxes():
    diagram = drawn(GALLERY["large"])
    svg, readers = svg_of(diagram), [edge.end for edge in diagram.edges if edge.start == 0]
    joined = [
        e.get("data-to") for e in found(svg, "rg-edge") if e.get("data-from") == "input:topic"
    ]
    naming = [one.get("data-key") for one in found(svg, "rg-step") if "takes topic" in texts(one)]
    assert len(readers) > 35 and len(joined) == 1
    assert joined + naming == [diagram.boxes[place].key for place in readers]


def test_steps_with_the_same_edges_share_a_frame():
    svg = svg_of(wide(58))
    assert [(one.get("data-from"), one.get("data-to")) for one in found(svg, "rg-edge")] == [
        ("read", "frame:check_0"),
        ("frame:check_0", "report"),
    ]
    framed = [one for one in found(svg, "rg-step") if one.get("data-frame") == "frame:check_0"]
    assert len(framed) == 58 and all("Finding" in texts(one) for one in framed)
    assert int(ElementTree.fromstring(svg).get("width")) < 1400


def test_side_exits_to_one_step_are_named_in_their_boxes():
    boxes = (Box("start", "start", "start"), *(Box(name, name) for name in [*"abcdefgh", "human"]))
    exits = [Edge(place, 9, guard="is_odd") for place in range(1, 8)]
    svg = svg_of(Diagram("exits", "machine", boxes, (*(Edge(n, n + 1) for n in range(8)), *exits)))
    joined = [e.get("data-from") for e in found(svg, "rg-edge") if e.get("data-to") == "human"]
    steps = found(svg, "rg-step")
    naming = [one.get("data-key") for one in steps if "to human: guard is_odd" in texts(one)]
    assert (naming, joined) == ([*"abcdef"], ["g"])


def test_a_tangle_is_still_drawn():
    rng, boxes = random.Random(1), tuple(Box(f"b{n}", f"b{n}") for n in range(60))
    edges = {Edge(rng.randrange(60), rng.randrange(60), when="x"): None for _ in range(200)}
    svg = svg_of(Diagram("tangle", "machine", boxes, tuple(edges)))
    assert len(found(svg, "rg-edge")) == len(edges)


def test_what_xml_forbids_is_spelt_out():
    svg = svg_of(pair("a\x00\ud800\uffff\u202e]]>&"))
    assert texts(found(svg.encode(), "rg-step")[1]) == [r"a\x00\ud800\uffff\u202e]]>&"]


def test_too_much_is_refused_before_any_layout(monkeypatch):
    monkeypatch.setattr(sys, "executable", None)
    with pytest.raises(DrawingError, match="has 501 boxes, and a drawing holds 500"):
        svg_of(wide(499))
    with pytest.raises(DrawingError, match="has 2,001 edges"):
        svg_of(Diagram("dense", "flow", (Box("a", "a"),), (Edge(0, 0),) * 2001))


def test_a_layout_that_fails_says_why_and_one_that_is_known_is_not_made_again(monkeypatch):
    known = svg_of(pair("known"))
    monkeypatch.setattr(layout, "SECONDS", 0.001)
    assert svg_of(pair("known")) == known
    with pytest.raises(DrawingError, match=r"no layout within 0\.001 seconds"):
        svg_of(pair("slow"))
    monkeypatch.setattr(sys, "executable", "absent-python")
    with pytest.raises(DrawingError, match="could not be started"):
        svg_of(pair("slow"))


def test_threads_draw_in_silence_whatever_modules_the_folder_has(tmp_path, monkeypatch, capfd):
    for name in ("json", "pygraphviz", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    with ThreadPoolExecutor(3) as pool:
        drawings = [*pool.map(svg_of, map(pair, "xyz"))]
    assert [texts(found(svg, "rg-step")[1]) for svg in drawings] == [["x"], ["y"], ["z"]]
    assert capfd.readouterr() == ("", "")


def test_the_manuals_picture_is_that_of_its_sample(tmp_path):
    [sample] = re.findall(r"```python\n(.*?)```", (DOCS / "drawings.md").read_text("utf-8"), re.S)
    (file := tmp_path / "newsroom.py").write_text(sample)
    exec(compile(sample, file, "exec"), module := {"__name__": "newsroom"})
    shown, made = (DOCS / "drawings.svg").read_text("utf-8"), svg_of(drawn(module["pipeline"]))
    assert texts(ElementTree.fromstring(shown)) == texts(ElementTree.fromstring(made))
