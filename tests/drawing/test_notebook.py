"""What a real IPython kernel shows."""

import json
import os
import sys
from pathlib import Path

from jupyter_client.manager import start_new_kernel

CELL = """
from drawing.gallery import GALLERY, Review, summary
from railgraph import Construct, ForwardConstruct, compile, node

@node
def double(x: int) -> int:
    return 2 * x

class Broken(ForwardConstruct):
    pass

display(*(GALLERY[name] for name in ("newsroom", "review", "till", "desk")), Review, Broken())
compile(Construct("twice", [double]))
"""


def test_each_kind_of_graph_draws_itself(tmp_path, monkeypatch):
    (spec := tmp_path / "kernels/ours").mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "ours"}))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    # Were LangGraph's own method to run, its request would go no further than this.
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    manager, client = start_new_kernel(kernel_name="ours", cwd=tmp_path)
    said = []
    try:
        client.execute_interactive(CELL, output_hook=said.append, timeout=60)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

    assert [one["content"] for one in said if one["msg_type"] in ("error", "stream")] == []
    *drawn, a_class, broken, graph = (m["content"]["data"] for m in said if "data" in m["content"])
    keys = ["verify/judge", "improve#2", "policy", "desk/mail", "double"]
    for shown, key in zip([*drawn, graph], keys, strict=True):
        assert shown.keys() == {"text/plain", "image/svg+xml"}
        assert f'data-key="{key}"' in shown["image/svg+xml"]
    assert a_class.keys() == broken.keys() == {"text/plain"}
    assert "`Broken` has no `forward` method" in broken["text/plain"]
