"""Drawings in Chromium: what is where, what colour it has, and what the page does."""

import base64
import random

import pytest
from browser import browser, page  # noqa: F401
from drawing.gallery import GALLERY, drawn, wide

from railgraph.drawing import html_of, svg_of
from railgraph.ir.diagram import Box, Diagram, Edge, Mark

# ruff: noqa: F811

FLAWS = """() => {
  const flaws = [], at = (one) => one.getBoundingClientRect();
  const holds = (a, b, by = 0) =>
    b.left >= a.left + by && b.right <= a.right - by && b.top >= a.top && b.bottom <= a.bottom;
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const name = (one) => one.textContent.slice(0, 30);
  const svg = document.querySelector("svg"), all = (query) => [...svg.querySelectorAll(query)];
  const shape = (one) => at(one.querySelector(":scope > :is(.rg-shape, rect:only-of-type)"));
  const things = all("[data-key], .rg-label, .rg-frame").map((one) => ({
    one, area: shape(one), isGroup: one.matches(".rg-group, .rg-frame"),
    texts: [...one.querySelectorAll("text")].map(at),
  }));
  things.forEach(({one, area, isGroup, texts}, place) => {
    if (!holds(at(svg), area)) flaws.push(`off the paper: ${name(one)}`);
    if (!texts.every((text) => holds(area, text, 3))) flaws.push(`spills: ${name(one)}`);
    const badge = one.querySelector(".rg-badge"), title = one.querySelector(".rg-name");
    if (badge && meet(at(badge), at(title))) flaws.push(`under its badge: ${name(one)}`);
    for (const other of things.slice(place + 1)) {
      const isHeld = isGroup && holds(area, other.area) && !texts.some((t) => meet(t, other.area));
      if (meet(area, other.area) && !isHeld) flaws.push(`${name(one)} meets ${name(other.one)}`);
    }
  });
  const near = (area, {x, y}, by) =>
    x > area.left - by && x < area.right + by && y > area.top - by && y < area.bottom + by;
  for (const edge of all(".rg-edge")) {
    const line = edge.querySelector(".rg-line"), length = line.getTotalLength();
    const screen = line.getScreenCTM();
    const point = (part) => line.getPointAtLength(part * length).matrixTransform(screen);
    for (const [key, part] of [[edge.dataset.from, 0], [edge.dataset.to, 1]]) {
      const box = things.find(({one}) => one.dataset.key === key);
      if (box && !near(box.area, point(part), 20)) flaws.push(`an edge misses ${key}`);
    }
    for (const spot of Array.from({length: 12}, (_, step) => point(step / 12))) {
      const under = things.find((t) => t.one.dataset.key && !t.isGroup && near(t.area, spot, -2));
      if (under) flaws.push(`an edge crosses ${name(under.one)}`);
    }
  }
  return flaws;
}"""
WORDS = [
    *("a", "rank", "WWWWMMMM@@@@", "mmmmwwww", "illi", "a_long_name_" * 9, "x" * 300, "ÆØÅ æøå"),
    *(
        "翻訳して要約する" * 3,
        "проверка",
        "مرحبا بالعالم",
        "🙂🙂",
        "﷽",
        "e\u0301e\u0301",
        "1 + 2 == 3",
    ),
]
HOSTILE = '"><script>window.ran=1</script><img src=x onerror="window.ran=1"></style>&amp;'


def random_diagram(seed):
    rng, boxes = random.Random(seed), []

    def text(chance=1.0):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, 2))) if rng.random() < chance else ""

    for place in range(rng.randint(2, 24)):
        groups = [at for at, box in enumerate(boxes) if box.kind == "pipeline"]
        kinds = rng.sample(["each", "ensemble", "repeat", "if", "pause"], rng.choice([0, 0, 2]))
        kind = rng.choice(["code", "model", "agent", "router", "pipeline", "input"])
        boxes.append(
            Box(
                text(),
                f"k{place}",
                kind,
                within=rng.choice([None, None, *groups]),
                gives=text(0.5),
                model=text(0.3),
                effect=rng.choice(["none", "read", "write", "unknown"]),
                marks=tuple(Mark(one, text()) for one in kinds if kind != "input"),
            )
        )
    edges = []
    for start in rng.choices(range(len(boxes)), k=len(boxes) * 3 // 2):
        end = rng.choice([at for at, box in enumerate(boxes) if box.within == boxes[start].within])
        edges.append(Edge(start, end, text(0.4), text(0.3), text(0.1)))
    return Diagram("random", "flow", tuple(boxes), tuple(edges))


def flaws(page, diagram):
    page.set_content(svg_of(diagram))
    return page.evaluate(FLAWS)


def test_nothing_spills_or_overlaps(page):
    diagrams = {name: drawn(one) for name, one in GALLERY.items()} | {"wide": wide(58)}
    diagrams |= {seed: random_diagram(seed) for seed in range(12)}
    assert {name: found for name, one in diagrams.items() if (found := flaws(page, one))} == {}
    page.add_style_tag(content="svg text { font-size: 30px !important }")
    assert any(one.startswith("spills") for one in page.evaluate(FLAWS))


@pytest.fixture
def visit(page, tmp_path):
    """Opens a diagram's page from a file. It may ask for nothing else, and log nothing."""
    file, seen = tmp_path / "drawing.html", []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))

    def open_it(diagram):
        file.write_text(html_of(diagram), encoding="utf-8")
        page.goto(file.as_uri())

    yield open_it
    assert seen == [file.as_uri()]


def test_hostile_texts_stay_texts(page, visit):
    marks, texts = (Mark("if", HOSTILE),), (HOSTILE,)
    box = Box(HOSTILE, HOSTILE, "model", None, HOSTILE, HOSTILE, texts, "read", marks, texts)
    visit(Diagram(HOSTILE, "flow", (box, Box("b", "b")), (Edge(0, 1, *texts * 5),), texts))
    page.locator(".rg-step").first.click()
    assert page.title() == page.inner_text("h1") == page.inner_text("h2") == HOSTILE
    assert page.locator(".rg-edge.near").get_attribute("data-from") == HOSTILE
    assert page.locator("script, img").count() == 1 and page.evaluate("window.ran") is None


def test_the_keyboard_reaches_each_step_and_brings_it_into_view(page, visit):
    visit(diagram := drawn(GALLERY["large"]))
    assert int(page.inner_text("#scale")[:-1]) >= 70  # readable, and so not whole
    page.focus("main")
    for _ in diagram.boxes:
        page.keyboard.press("Tab")
    last, place = diagram.boxes[-1], len(diagram.boxes) - 1
    area, own = (page.locator(one).bounding_box() for one in ("main", ".selected"))
    assert area["y"] < own["y"] < own["y"] + own["height"] < area["y"] + area["height"]
    assert page.inner_text("section:visible h2") == last.name
    before = [diagram.boxes[edge.start].name for edge in diagram.edges if edge.end == place]
    assert page.locator("section:visible button").all_inner_texts() == before
    lit = [one.get_attribute("data-from") for one in page.locator(".rg-edge.near").all()]
    assert lit == [name for name in before if name != "topic"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("section:visible h2") == before[0]
    page.keyboard.press("Escape")
    assert page.locator("section:visible, .near").count() == 0


def test_it_pans_zooms_and_fits(page, visit):
    visit(drawn(GALLERY["newsroom"]))
    where = page.locator('[data-key="tally"] .rg-shape').bounding_box
    first = where()
    x, y = first["x"] + 9, first["y"] + 9
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y - 90, steps=2)
    page.mouse.up()
    assert (where()["x"] - first["x"], where()["y"] - first["y"]) == pytest.approx((50, -90), abs=1)
    assert page.locator(".selected").count() == 0
    page.keyboard.press("ArrowRight")
    assert where()["x"] == pytest.approx(first["x"] - 30, abs=1)
    page.keyboard.press("+")
    assert where()["width"] == pytest.approx(first["width"] * 1.25, abs=1)
    page.click("#fit")
    assert where() == pytest.approx(first, abs=1)
    scale = page.inner_text("#scale")
    page.mouse.move(first["x"], first["y"])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.locator("#scale", has_not_text=scale).wait_for()
    assert (where()["x"], where()["y"]) == pytest.approx((first["x"], first["y"]), abs=2)


def is_dark(page, element):
    colour = page.locator(element).evaluate("one => getComputedStyle(one).fill")
    return int(colour.removeprefix("rgb(").split(",")[0]) < 128


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_is_the_systems_unless_one_is_chosen(page, visit, scheme):
    page.emulate_media(color_scheme=scheme)
    visit(drawn(GALLERY["till"]))
    assert is_dark(page, ".rg-paper") == (scheme == "dark")
    page.click("#theme")
    assert is_dark(page, ".rg-paper") == (scheme == "light")


def test_drawings_share_a_page_and_leave_the_rest_of_it_alone(page):
    svg, other = svg_of(drawn(GALLERY["till"])), '<svg><text class="rg-name">x</text></svg>'
    look = """() => [...document.querySelectorAll("html, body, #other *")].map((one) => {
      const style = getComputedStyle(one);
      return [style.fill, style.font, style.color, style.getPropertyValue("--rg-ink")];
    })"""
    page.set_content(f'<p id="other">{other}</p>')
    before = page.evaluate(look)
    page.set_content(f'<p id="other">{other}</p><p id="a">{svg}</p><p data-theme="dark">{svg}</p>')
    assert page.evaluate(look) == before
    assert is_dark(page, "[data-theme] .rg-paper") and not is_dark(page, "#a .rg-paper")


def test_a_file_has_its_colours_as_an_image(page):
    data = base64.b64encode(svg_of(drawn(GALLERY["till"])).encode()).decode()
    page.set_content(f'<img src="data:image/svg+xml;base64,{data}">')
    corner = page.evaluate("""() => {
      const canvas = document.createElement("canvas").getContext("2d");
      canvas.drawImage(document.images[0], 0, 0);
      return [...canvas.getImageData(12, 12, 1, 1).data];
    }""")
    assert corner == [0xFB, 0xFC, 0xFD, 0xFF]
