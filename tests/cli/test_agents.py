import pytest
from agent_cast import Cast, ask, finish, report
from loopback import calls

CLASSES = """
from railgraph import Tool
from railgraph.agents import BaseState, ReactGraph, SimpleGraph, SubagentPolicy

class State(BaseState):
    region: str

def pay(to: str) -> str:
    with open("paid", "a") as log:
        print(to, file=log)
    return "paid"

class Clerk(ReactGraph):
    state_schema = State
    subagent_policy = SubagentPolicy(pass_down=["region"])
    tools = [Tool(pay, approval=True)]

class Boss(ReactGraph):
    state_schema = State
    max_iterations = 2
"""
COMPILED = "clerk = Clerk().compile_graph()\nroot = Boss().compile_as_root([clerk])\n"
MODEL = ("--model", "openai:gpt-test")


@pytest.fixture
def server(monkeypatch):
    clerk = [calls(("pay", {"to": "acme"})), report("done")]
    with Cast(boss=[ask("clerk"), finish("all paid")], clerk=clerk) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def office(module):
    return module(CLASSES + COMPILED)


@pytest.mark.parametrize(
    "ending",
    [
        COMPILED,
        "c = Clerk()\nclerk = c.compile_graph()\nb = Boss()\nroot = b.compile_as_root([clerk])\n",
        "boss = Boss(compiled_subgraphs=[Clerk()])\n",
        "    compiled_subgraphs = [Clerk().compile_graph()]\n",
    ],
)
def test_check_finds_the_top_of_the_hierarchy(cli, module, ending):
    ended = cli("check", module(CLASSES + ending))
    assert (ended.status, ended.out) == (0, "boss (2 agents): ok\n")


def test_check_takes_a_class_or_a_child_by_name_and_a_pipeline_around_an_agent(cli, module, office):
    for name in ("Clerk", "clerk"):
        assert cli("check", f"{office}:{name}").out == "clerk (1 agent): ok\n"
    around = module(f"{CLASSES}{COMPILED}flow = Construct('p', [root.as_node()])\n", "p.py")
    assert cli("check", around).out == "p (1 node): ok\n"


def test_check_points_at_a_misspelt_field(cli, module):
    ended = cli("check", module(CLASSES.replace('["region"]', '["regoin"]') + COMPILED))
    assert ended.status == 1 and "did you mean `region`?" in ended.out
    assert 'SubagentPolicy(pass_down=["regoin"])' in ended.out


def test_show_prints_who_works_for_whom(cli, office):
    assert cli("show", office).out.splitlines() == [
        "agent boss",
        "  nodes system, reasoning, tool, empty_back, final_back",
        "  model of the run, at most 2 iterations",
        "  tools finish_task",
        "  child agent clerk (takes region)",
        "    nodes system, reasoning, tool, empty_back, final_back",
        "    model of the run",
        "    tools pay (write, approval), report_to_supervisor",
    ]
    assert 'n0 -. "child (takes region)" .-> n1' in cli("show", office, "--mermaid").out


def test_run_pauses_below_the_root_and_resume_answers(cli, office, server, folder):
    given = '{"task": "pay up", "region": "north"}'
    paused = cli("run", office, "--input", given, *MODEL, "--run-id", "r")
    assert paused.status == 3 and "boss.clerk[1.1]" in paused.out
    assert "boss.clerk[1.1]: started" in paused.err
    done = cli("resume", office, "r", "--approve", *MODEL)
    assert done.status == 0 and done.out.startswith("report\n  all paid\n\nregion: str\n  north\n")
    assert (folder / "paid").read_text() == "acme\n" and len(server.requests) == 4
    stored = cli("resume", office, "r", "--json", *MODEL).json
    assert stored["outputs"]["messages"][0]["content"] == "pay up"
    assert "boss.clerk" in cli("runs", "r").out


def test_an_agent_that_stops_short_fails_the_command_and_can_go_on(cli, office, server):
    server.scripts["clerk"] = [report("done")]
    stopped = cli("run", office, "--input", '"go"', *MODEL, "--token-budget", "20")
    assert stopped.status == 1 and "`boss` did not finish" in stopped.out
    assert "report" not in stopped.out and "raise that limit" in stopped.err
    assert "stopped" in cli("runs").out
    assert cli(*stopped.command, "--token-budget", "100", "--json").json["status"] == "completed"
    assert len(server.requests) == 3


def test_a_batch_gives_each_row_a_task_and_runs_none_twice(batch, office, server):
    server.scripts["boss"] = [lambda request: finish(request.prompt.upper())]
    for _ in range(2):
        ended = batch(office, "task,region\na,north\nb,\n", *MODEL, "--run-id", "b")
        assert [row["outputs"]["report"] for row in ended.rows] == ["A", "B"]
    assert len(server.requests) == 2
