"""A model writes a pipeline through a tool call, mends it from the diagnostics, and it runs.

    python examples/author/author.py openai:gpt-5-mini    # any chat model that can call tools
    python examples/author/author.py                      # offline

Offline, no model takes part: both drafts and the replies to the pipeline's prompts are scripted
in `scripted.py`. The diagnostics, the checks and the run are real either way.
"""

import sys
from collections.abc import Mapping
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from railgraph import CompileError, InputError, compile, load_spec, run, spec_schema

TASK = """Write a pipeline with the one input `reviews: list[str]`. It rates each review from 1 to 5
stars, and averages the ratings. Its last node, `note`, writes one sentence for the shop's owner: a
warning if the average is below 3, and praise otherwise. The only function that you can name is
`average(numbers: list[int]) -> float`. If the tool reports problems, call it again with all of
them mended."""
REVIEWS = ["The kettle leaked on the first day.", "It arrived late, but it works."]
TOOL = {
    "name": "write_pipeline",
    "description": "Check a pipeline, and run it if it is sound.",
    "parameters": spec_schema(),
}


def average(numbers: list[int]) -> float:
    return sum(numbers) / len(numbers)


def write_and_run(
    author: BaseChatModel, worker: BaseChatModel, tries: int = 4
) -> Mapping[str, Any]:
    """`author` writes the pipeline, and `worker` answers its prompts."""
    writer = author.bind_tools([TOOL], tool_choice="write_pipeline")
    messages: list[BaseMessage] = [HumanMessage(TASK)]
    for _ in range(tries):
        reply = writer.invoke(messages)
        messages.append(reply)
        # Arguments that are no valid JSON come as text, and get a diagnostic like any other.
        drafts: list[tuple[str | None, dict[str, Any] | None, str | None]]
        drafts = [(call["id"], call["args"], None) for call in reply.tool_calls]
        drafts += [(call["id"], None, call["args"] or "") for call in reply.invalid_tool_calls]
        for call_id, data, text in drafts:
            try:
                pipeline = load_spec(data, text=text, functions=[average])
                graph = compile(pipeline, models=worker, token_budget=20_000)
                return run(graph, {"reviews": REVIEWS})
            except (CompileError, InputError) as error:  # either comes before any node has run
                print(f"The draft goes back: {error}\n")
                messages.append(ToolMessage(str(error), tool_call_id=call_id, status="error"))
        if not drafts:
            messages.append(HumanMessage("Call write_pipeline."))
    raise SystemExit(f"The model wrote no sound pipeline in {tries} tries.")


def main(author: BaseChatModel, worker: BaseChatModel) -> None:
    for name, output in write_and_run(author, worker).items():
        print(f"{name}: {output}")


if __name__ == "__main__":
    if sys.argv[1:]:
        model = init_chat_model(sys.argv[1])
        main(model, model)
    else:
        import scripted

        print("No model was named, so the drafts and the replies are scripted.\n")
        main(scripted.author(), scripted.worker())
