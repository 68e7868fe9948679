"""What `make demo` runs."""

import json
import re
import runpy
from pathlib import Path

import pytest
from local_model import require_local_model
from loopback import Loopback

from railgraph import compile, run

DEMO = Path(__file__).parents[1] / "examples" / "glossary" / "pipeline.py"

STARTS = {
    "License": "the terms and conditions for use",
    "Licensor": "the copyright owner or entity",
    "Legal Entity": "the union of the acting entity",
    "You": "an individual or Legal Entity",
    "Source": "the preferred form for making modifications",
    "Object": "any form resulting from mechanical transformation",
    "Work": "the work of authorship",
    "Derivative Works": "any work, whether in Source or Object form",
    "Contribution": "any work of authorship",
    "Contributor": "Licensor and any individual",
}


@pytest.fixture
def pipeline():
    return runpy.run_path(str(DEMO), run_name="glossary")["pipeline"]


def test_the_local_model_gets_the_glossary_right(pipeline):
    require_local_model()
    glossary = run(compile(pipeline))["glossary"]
    assert glossary.rejected == []
    assert [entry.term for entry in glossary.entries] == list(STARTS)
    assert all(entry.meaning.startswith(STARTS[entry.term]) for entry in glossary.entries)


@pytest.mark.parametrize("model", ["openai:any", "anthropic:any"])
def test_one_setting_moves_it_to_a_hosted_model_whose_inventions_are_rejected(
    pipeline, monkeypatch, model
):
    def reply(request):
        term = re.findall(r'Clause: "(.*?)"', request.prompt)[-1]
        return json.dumps({"term": term, "meaning": "invented" if term == "You" else STARTS[term]})

    with Loopback(reply) as server:
        for name, value in {**server.env, "RAILGRAPH_MODEL": model}.items():
            monkeypatch.setenv(name, value)
        result = run(compile(pipeline))
    assert [rejected.term for rejected in result["glossary"].rejected] == ["You"]
    assert len(result["glossary"].entries) == 9
    assert result.usage.calls == len(server.requests) == 10
