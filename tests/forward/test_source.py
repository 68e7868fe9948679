"""Where the method's source comes from, and that tools land on it."""

import importlib
import subprocess
import sys
import traceback

import pytest
from jupyter_client.manager import start_new_kernel

from railgraph import CompileError, NodeError, compile, run

FLOW = """\
from railgraph import ForwardConstruct, Node, compile, run

def invert(n: int) -> float:
    return 1 / n

class Flow(ForwardConstruct):
    step = Node(fn=invert)

    def forward(self, n: int):
        first = self.step(n)
        if first == 0.5:
            breakpoint()
        second = self.helper(first)
        return [first, second]

    def helper(self, x):
        return self.step(int(x)) / (x - 1)
"""


@pytest.fixture
def flow(tmp_path, monkeypatch):
    (tmp_path / "a_flow.py").write_text(FLOW)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("a_flow")
    del sys.modules["a_flow"]


@pytest.mark.parametrize(
    ("n", "frames"),
    [
        (0, [("forward", 10), ("invert", 4)]),
        (1, [("forward", 13), ("helper", 17)]),
        (3, [("forward", 13), ("helper", 17), ("invert", 4)]),
    ],
)
def test_a_traceback_has_the_users_own_lines(flow, n, frames, go):
    with pytest.raises(NodeError) as caught:
        go(compile(flow.Flow()), n)
    found = traceback.extract_tb(caught.value.__cause__.__traceback__)
    assert [(one.name, one.lineno) for one in found if one.filename == flow.__file__] == frames


def test_pdb_stops_in_the_method_and_sees_its_variables(tmp_path):
    script = FLOW.replace("/ (x - 1)", "").replace("int(x)", "4")
    (tmp_path / "debug.py").write_text(script + "print(run(compile(Flow()), 2)['output'])")
    ended = subprocess.run(
        [sys.executable, "debug.py"],
        input="p (n, first, type(self).__name__)\ncontinue\n",
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "debug.py(12)forward()" in ended.stdout or "debug.py(13)forward()" in ended.stdout
    assert "(2, 0.5, 'Flow')" in ended.stdout
    assert ended.stdout.endswith("[0.5, 0.25]\n")


def test_without_source_the_error_says_so():
    made = {"__name__": __name__}
    exec(FLOW, made)
    with pytest.raises(CompileError, match=r"the source of `Flow\.forward` cannot be read"):
        compile(made["Flow"]())


def test_source_that_was_edited_after_the_import_is_not_used(flow, tmp_path):
    (tmp_path / "a_flow.py").write_text(FLOW.replace("[first, second]", "[second, first]"))
    with pytest.raises(CompileError, match="is not what Python imported"):
        compile(flow.Flow())


def test_it_works_in_a_jupyter_kernel(tmp_path, monkeypatch):
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    manager, client = start_new_kernel(kernel_name="python3")
    printed = []

    def cell(code):
        def note(message):
            printed.append(message["content"].get("text", ""))

        reply = client.execute_interactive(code, timeout=120, output_hook=note)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])

    try:
        cell("%precision 2\n\n" + FLOW)
        cell("print(run(compile(Flow()), -1)['output'])")
        cell("\n\n" + FLOW.replace("[first, second]", "'edited'") + "graph = compile(Flow())")
        cell("from railgraph import arun\nprint((await arun(graph, -1))['output'])")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(printed).splitlines() == ["[-1.0, 0.5]", "edited"]


def test_the_result_of_a_direct_call_is_the_graphs(flow):
    assert flow.Flow().forward(-1) == run(compile(flow.Flow()), -1)["output"] == [-1.0, 0.5]
