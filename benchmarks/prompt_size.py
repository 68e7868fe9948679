"""Counts the prompt tokens of an agent that searches a router, and of one shown every tool.

OpenAI's client sends both to a server on loopback. There is one run for each operation of OpenAI's
own OpenAPI file, in which the model searches for that operation.
"""

import functools
import json
import re
import statistics

from huggingface_hub import hf_hub_download
from loopback import Loopback, calls
from public_data import DATA
from tokenizers import Tokenizer

from railgraph import Construct, Node, compile, run
from railgraph.router import ExecutionPolicy, SchemaRouter

TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
PROMPT = "Do this with the API: {{ task }}"


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))

    def tokens(body: dict[str, object]) -> int:
        sent = json.dumps([body["tools"], body["messages"]], separators=(",", ":"))
        return len(tokenizer.encode(sent).ids)

    def search_once(request):
        task = request.messages[0][1].partition(": ")[2]
        return "Done." if request.results else calls(("search_tools", {"query": task}))

    router = SchemaRouter(ExecutionPolicy(allow_writes=True))
    with Loopback(search_once) as server:
        router.add_openapi(DATA / "openapi" / "openai.json", "openai", base_url=server.url)
        work = Node("work", mode="act", outputs=str, prompt=PROMPT, tools=[router])
        graph = compile(Construct("agent", nodes=[work]), models=server.openai())
        for endpoint in router.endpoints:
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]", " ", endpoint.endpoint).lower()
            run(graph, input={"task": words})
    before, after = ([one.body for one in server.requests[start::2]] for start in (0, 1))
    every = {tool["function"]["name"]: tool for body in after for tool in body["tools"][1:]}
    whole = tokens(before[0] | {"tools": list(every.values())})
    first, second = ([*map(tokens, bodies)] for bodies in (before, after))
    row = functools.partial(print, sep=" | ", end=" |\n")
    row("| Request", "Mean tokens", "Most", "Saved")
    print("|---|---|---|---|")
    row(f"| all {len(every)} tools", f"{whole:,}", "", "")
    for name, counts in (
        ("the search", first),
        ("after a search", second),
        ("both", [*map(sum, zip(first, second, strict=True))]),
    ):
        mean = statistics.mean(counts)
        row(f"| {name}", f"{mean:,.0f}", f"{max(counts):,}", f"{1 - mean / whole:.1%}")


if __name__ == "__main__":
    main()
