"""The page in Chromium. In each test, it may ask only the inspector, and may log no error."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from browser import browser, page  # noqa: F401
from inspector.serving import TOKEN, until
from loopback import Loopback, calls
from playwright.sync_api import expect

from railgraph import Approve, Construct, Each, Node, Operator, Tool, compile, node, resume, run
from railgraph.inspector import questions
from railgraph.runs import catalog

HOSTILE = '<img src=x onerror="window.ran=1"></pre><script>window.ran=1</script>'

expect.set_options(timeout=60_000)


@pytest.fixture
def tab(page):  # noqa: F811
    """`tab.refusals` are the statuses that the test expects the browser to log.

    A test names it last, so that it is closed before its server.
    """
    origins, logged = set(), []
    page.refusals = []
    page.context.set_default_timeout(60_000)
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    page.on("console", lambda message: logged.append(message.text))
    yield page
    page.close()
    assert len(origins) == 1 and origins.pop().startswith("127.0.0.1:")
    assert [one for one in logged if not any(str(code) in one for code in page.refusals)] == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(tab, address):
    return tab.get_by_role("treeitem", name=re.compile(rf"^{re.escape(address)},"))


def status(tab):
    return tab.locator(".run-head [role=status]")


def visit(tab, link):
    """Goes to a view, and loads the page only for the first."""
    if tab.url == "about:blank":
        tab.goto(link)
    else:
        go = "place => { location.hash = place; dispatchEvent(new Event('hashchange')) }"
        tab.evaluate(go, link.partition("#")[2])


def refresh(tab):
    """Spares the wait for the page's next poll."""
    tab.evaluate("document.dispatchEvent(new Event('railgraph:refresh'))")


def tab_to(tab, target):
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        tab.keyboard.press("Tab")
    pytest.fail("the Tab key never came to it")


def test_the_token_leaves_the_address_and_serves_another_tab(reader, tab):
    tab.refusals = [401]
    tab.goto(f"{reader.url}/#/runs/brochure")
    tab.get_by_label("The link or its token").fill(reader.link())
    tab.keyboard.press("Enter")
    expect(status(tab)).to_have_text("completed")
    tab.evaluate("localStorage.clear()")
    tab.goto(f"{reader.url}/?token={TOKEN}/#/runs/brochure")  # an evaluation's link is added to it
    expect(tab.locator(".run-head")).to_contain_text("Read only. The inspector was not given")
    assert TOKEN not in tab.url and tab.context.cookies() == []
    other = tab.context.new_page()
    other.goto(tab.url)
    row(other, "split").click()
    expect(button(other, "Fork here")).to_be_disabled()


def test_the_list_is_filtered_and_two_of_its_runs_are_compared(reader, tab):
    tab.goto(reader.link())
    ids = tab.locator("tbody a")
    button(tab, "paused").click()
    tab.get_by_label("Pipeline").select_option("refunds")
    expect(ids).to_have_text(["ticket-313"])
    tab.reload()
    expect(tab.get_by_label("Pipeline")).to_have_value("refunds")
    tab.get_by_label("Run id").fill("zzz")
    tab.get_by_role("link", name="Show all runs").click()
    tab.get_by_label("Run id").press_sequentially("EIFFEL")
    expect(ids).to_have_text(["eiffel-tower-fork-1", "eiffel-tower"])
    for box in tab.get_by_role("checkbox").all():
        box.check()
    button(tab, "Compare").click()
    expect(tab.locator("main")).to_contain_text("5 of 31 steps differ")
    expect(tab.locator("del").first).to_have_text("false")
    tab.get_by_label("Only differences").check()
    expect(tab.locator(".pairs > li")).to_have_count(5)


def test_each_view_fits_a_phone_and_has_both_themes(reader, tab):
    tab.set_viewport_size({"width": 380, "height": 760})
    for place, said in {
        "": "opening-day",
        "inbox": "Did it happen?",
        "runs/eiffel-tower": "waited for a person for",
        "runs/ticket-312?tab=audit": "The chain of 5 entries verifies",
        "runs/incident-7?tab=agents": "Why is search slow?",
        "compare/incident-7/incident-8": "not in this run",
    }.items():
        visit(tab, reader.link() + place)
        expect(tab.locator("main")).to_contain_text(said)
        assert tab.evaluate("main.scrollWidth <= innerWidth"), place
    visit(tab, reader.link("runs", "incident-8"))
    row(tab, "on_call:restart").click()
    expect(tab.locator("aside h2")).to_have_text("restart")
    expect(tab.get_by_role("article")).to_contain_text("asks to call restart")
    paper = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(paper)
    button(tab, "Switch between light and dark").click()
    tab.reload()
    assert tab.evaluate(paper) != light


def test_empty_states_say_what_to_do(serve, tab):
    tab.refusals = [404]
    inspector = serve()
    for place, said in {
        "": "railgraph run",
        "inbox": "Nothing waits",
        "runs/x": "No such run",
    }.items():
        visit(tab, inspector.link() + place)
        expect(tab.locator("main")).to_contain_text(said)


def test_questions_are_answered_in_the_inbox(demo, tab):
    tab.refusals = [400]
    tab.goto(demo.link("inbox"))
    review, order, doubt, approval, edge = (
        tab.get_by_role("article", name=f"Question of {name}")
        for name in ("report", "ask", "bill", "on_call", "policy")
    )
    button(review, "Edit…").click()
    review.get_by_role("textbox").fill('{"headline": 3}')
    button(review, "Approve the edit").click()
    expect(review.get_by_role("alert")).to_contain_text("Input should be a valid string")
    expect(review.get_by_role("textbox")).to_have_value('{"headline": 3}')
    review.get_by_role("textbox").fill('{"headline": "Mine", "corrections": []}')
    tab.keyboard.press("Control+Enter")
    expect(review).to_have_count(0)
    cards = tab.locator("section.asking")  # one that goes moves the others, and a click may miss
    expect(cards).to_have_count(4)
    expect(order).to_contain_text(str(2**70))
    button(order, "Answer with a value…").click()
    order.get_by_label("JSON").check()
    order.get_by_role("textbox").fill(str(2**70 + 1))
    button(order, "Send the answer").click()
    expect(cards).to_have_count(3)
    button(doubt, "It happened").dblclick(delay=60)
    expect(doubt).to_have_count(0)
    expect(cards).to_have_count(2)
    button(edge, "Reject…").click()
    tab.keyboard.type("too much\n")
    expect(cards).to_have_count(1)
    button(approval, "Approve").click()
    expect(tab.locator("main")).to_contain_text("Nothing waits for you")
    demo.settle()
    assert demo.step("order-88", "ask")["output"]["text"] == str(2**70 + 1)
    assert demo.step("tower-height", "publish")["output"]["text"] == "published: Mine"
    assert demo.get("run", run="ticket-313")["reason"].endswith("too much")
    assert demo.step("incident-8", "on_call:restart")["verdict"] == "ok"


def test_a_draft_stays_when_someone_else_answers_first(demo, tab):
    tab.goto(demo.link("inbox"))
    review = tab.get_by_role("article", name="Question of report")
    button(review, "Edit…").click()
    review.get_by_role("textbox").fill("half a thought")
    [question] = demo.get("run", run="tower-height")["questions"]
    demo.post("answer", run="tower-height", questions=[question["id"]], verdict="approve")
    demo.settle()
    refresh(tab)
    expect(review).to_contain_text("no longer open")
    expect(review.get_by_role("textbox")).to_have_value("half a thought")
    expect(button(review, "Approve the edit")).to_be_disabled()
    button(review, "Cancel").click()
    expect(review).to_have_count(0)


def test_a_draft_can_be_sent_after_newer_runs_have_filled_the_inbox(
    serve, tmp_path, monkeypatch, tab
):
    monkeypatch.setattr(questions, "RUNS", 1)
    raw = Node("raw", fn=lambda _: b"\xff", outputs=bytes) | Operator()
    graph = compile(Construct("p", nodes=[raw]), db=tmp_path / "runs.db")
    run(graph, 0, run_id="old")
    tab.goto((inspector := serve(graph)).link("inbox"))
    button(tab, "Edit…").click()
    expect(tab.get_by_role("article")).to_contain_text("An edit also changes what you leave alone")
    leave = "dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert tab.evaluate(leave)
    tab.get_by_role("textbox").fill("mine")
    assert not tab.evaluate(leave)
    run(graph, 0, run_id="new")
    refresh(tab)
    expect(tab.locator("h2")).to_have_text(["old", "new"])
    button(tab, "Approve the edit").click()
    expect(tab.locator("h2")).to_have_text(["new"])
    inspector.settle()
    assert resume(graph, "old")["raw"] == b"mine" and tab.evaluate(leave)


def test_a_calls_panel_has_its_own_question_and_never_another_steps_content(serve, tmp_path, tab):
    def wire(to: str) -> str:
        """Send the money."""
        return to

    pay = Node(
        "pay", mode="act", prompt="Pay them both", outputs=str, tools=[Tool(wire, approval=True)]
    )
    with Loopback([calls(("wire", {"to": "first"}), ("wire", {"to": "second"}))]) as server:
        graph = compile(Construct("p", nodes=[pay]), models=server.openai(), db=tmp_path / "r.db")
        run(graph, run_id="r")
    tab.goto(serve(graph).link("runs", "r"))
    row(tab, "pay:wire@2").click()
    expect(tab.get_by_role("article")).to_have_text([re.compile("second")])
    tab.refusals = [500]
    tab.route("**/api/step?*", lambda route: route.fulfill(status=500, body="Server Error"))
    row(tab, "pay:wire@1").click()
    expect(tab.locator("aside")).to_contain_text("This cannot be shown")


def test_a_run_is_found_resumed_forked_and_compared_by_keyboard_alone(demo, tab):
    tab.refusals, press = [409], tab.keyboard.press
    tab.goto(demo.link())
    expect(tab.locator("tbody a").first).to_be_visible()
    for key in ("j", "ArrowDown", "Enter"):
        press(key)
    expect(tab.locator("[data-key=publish]")).to_have_attribute("aria-label", "publish: failed")
    tab_to(tab, button(tab, "Resume"))
    press("Enter")
    expect(status(tab)).to_have_text("completed")
    tab_to(tab, tab.locator("[data-key=publish]"))
    press("Enter")
    expect(tab.locator("aside")).to_contain_text("the newsroom's server did not answer")
    tab_to(tab, row(tab, "publish"))
    for key in ("ArrowUp", "ArrowLeft"):
        press(key)
    expect(tab.locator("aside h2")).to_have_text("report")
    tab_to(tab, button(tab, "Fork here"))
    press("Enter")
    expect(tab.locator("textarea")).to_be_focused()
    press("Control+a")
    tab.keyboard.type('{"headline": "Other", "corrections": []}')
    press("Control+Enter")
    expect(tab.get_by_label("Repeat these effects")).to_be_focused()
    expect(button(tab, "Fork")).to_be_disabled()
    for key in ("Space", "Tab", "Enter"):
        press(key)
    expect(tab.locator("h1")).to_have_text("opening-day-fork-1")
    expect(status(tab)).to_have_text("completed")
    tab_to(tab, tab.get_by_role("link", name="Compare the two"))
    press("Enter")
    expect(tab.locator(".pairs > li").last.locator("ins").last).to_have_text("Other")


def test_a_live_run_keeps_the_focus_the_scroll_and_what_is_typed(serve, tmp_path, tab):
    gates = [threading.Event() for _ in range(2)]

    @node
    def first(text: str) -> list[int]:
        return [*range(40)]

    @node
    def slow(first: list[int]) -> bool:
        return gates[0].wait()

    @node
    def last(slow: bool) -> bool:
        return gates[1].wait()

    many = Node("many", fn=lambda n: n, outputs=int) | Each("first")
    graph = compile(Construct("live", nodes=[first, many, slow, last]), db=tmp_path / "runs.db")
    inspector = serve(graph)
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(run, graph, {"text": "line\n" * 300}, run_id="r")
            until(lambda: inspector.get("runs")["runs"])
            tab.set_viewport_size({"width": 1400, "height": 600})
            tab.goto(inspector.link("runs", "r"))
            box = tab.locator("[data-key=last]")
            expect(tab.locator("[data-key=slow]")).to_have_attribute("data-state", "running")
            expect(box).to_have_attribute("aria-label", "last: not reached")
            button(tab, "Zoom in").click()
            tab.locator("#find").press_sequentially("many[")
            expect(tab.get_by_role("treeitem")).to_have_count(40)
            scrolled = "[document.querySelector('.rows'), document.querySelector('aside pre')]"
            tab.evaluate(f"{scrolled}.forEach(one => one.scrollTop = 90)")
            view = tab.locator(".canvas > svg").get_attribute("viewBox")
            for gate, state in zip(gates, ("running", "ok"), strict=True):
                gate.set()
                expect(box).to_have_attribute("data-state", state)
            expect(status(tab)).to_have_text("completed")
        finally:
            for gate in gates:
                gate.set()
    assert tab.evaluate(f"{scrolled}.map(one => one.scrollTop)") == [90, 90]
    assert tab.locator(".canvas > svg").get_attribute("viewBox") == view
    tab.keyboard.type("7")
    expect(tab.get_by_role("treeitem")).to_have_text([re.compile(r"many\[7\]")])


def test_hostile_text_stays_text_everywhere(serve, tmp_path, tab):
    def find(query: str) -> str:
        """Find it."""
        raise ValueError(HOSTILE)

    ask = Node("ask", mode="agent", prompt="Do {{ item }}", outputs=str, tools=[find])
    program = Construct("p", nodes=[ask | Operator(lambda _: "<b>x</b>") | Each("items", key="k")])
    name = f"{HOSTILE}/?#%41"
    replies = [calls(("find", {"query": HOSTILE}), (HOSTILE, {})), HOSTILE] * 2
    with Loopback(replies) as server:
        graph = compile(program, models=server.openai(model=HOSTILE), db=tmp_path / "runs.db")
        for run_id in (name, "other"):
            run(graph, {"items": [{"k": HOSTILE, "run": run_id}]}, run_id=run_id)
    inspector = serve(graph)

    def is_only_text():
        expect(tab.locator("main")).to_contain_text("window.ran=1</script>")
        return tab.evaluate("!window.ran && !document.querySelector('main :is(img, script)')")

    for parts in ((), ("inbox",), ("compare", name, "other"), ("runs", name)):
        visit(tab, inspector.link(*parts))
        assert is_only_text()
    expect(tab.locator("h1")).to_have_text(name)
    expect(tab.get_by_role("treeitem")).to_have_count(6)
    for one in tab.get_by_role("treeitem").all():
        with tab.expect_response("**/api/step?*"):
            one.click()
        assert is_only_text()


def test_a_huge_value_is_shown_in_pieces_and_edited_whole(serve, tmp_path, tab):
    numbers = [2**70 + number for number in range(3000)]
    made = Node("made", fn=lambda _: numbers, outputs=list[int]) | Operator()
    graph = compile(Construct("p", nodes=[made]), db=tmp_path / "runs.db")
    run(graph, "x" * 5_000_000, run_id="r")
    tab.goto((inspector := serve(graph)).link("runs", "r"))
    given = tab.locator(".part", has_text="Input")
    expect(given).to_contain_text("4,000 of 5,000,000 characters")
    button(given, "Show more").click()
    expect(given).to_contain_text("54,000 of 5,000,000 characters")
    with tab.expect_download() as saved:
        button(tab.get_by_role("article"), "Save").click()
    assert json.loads(saved.value.path().read_text()) == numbers
    button(tab, "Edit…").click()
    button(tab, "Approve the edit").click()
    expect(status(tab)).to_have_text("completed")
    [given] = catalog.answers_of(catalog.read_run(inspector.desk.db, "r"))
    assert (given.verdict, given.detail) == ("edited", numbers)


def test_many_questions_of_a_run_are_approved_together(serve, tmp_path, tab):
    shout = Node("shout", fn=str.upper, outputs=str) | Operator() | Each("words")
    graph = compile(Construct("p", nodes=[shout]), db=tmp_path / "runs.db")
    first, *_ = run(graph, {"words": [*"abcdefghijklmnopqrstuvw"]}, run_id="r").pending
    resume(graph, "r", {first.id: Approve()})
    tab.goto(serve(graph).link("runs", "r"))
    expect(tab.locator("aside")).to_contain_text("2 more questions will follow")
    button(tab, "Approve these 20").click()
    button(tab, "Approve these 2").click()
    expect(status(tab)).to_have_text("completed")
