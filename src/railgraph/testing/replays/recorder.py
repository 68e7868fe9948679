"""`record`: reads a stored run, and writes what a replay needs of it."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage

from railgraph.core.codec import readable
from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError, InputError, node_of, show_path
from railgraph.core.names import listed
from railgraph.engine.durable.answering import answer_key
from railgraph.engine.forks.editing import GIVEN_TO_A_FORK
from railgraph.engine.runs import key_at
from railgraph.models import history, transcripts
from railgraph.runs import catalog, copies
from railgraph.runs.database import Database
from railgraph.runs.history import Step, read_contents, read_history
from railgraph.runs.records import INPUT, Entry, Stored
from railgraph.testing.replays import recordings as file
from railgraph.testing.replays.endings import ending_of
from railgraph.testing.replays.forms import (
    address_of,
    around,
    canonical,
    coded,
    in_order,
    masked,
    message_of,
    name_of,
)
from railgraph.testing.replays.masking import fields_of, mask_for

_MADE = ("ok", "error", "changed", "not_made")
"""The verdicts that only the world outside can give. The gate gives the others again."""
_ARGUMENTS = re.compile(r" [0-9a-f]{24}(?=/[^/]*$)")
"""Their digest, in the place of a call that may run ahead."""


def record(
    db: str | os.PathLike[str],
    run_id: str,
    path: str | os.PathLike[str],
    *,
    context: object = None,
) -> None:
    """Write a stored run to a JSON file, for `replay`. A run that cannot be raises `InputError`.

    The text and the keys of `context`, which is the one that the run had, stay out of the file.
    It is needed if it held any text.
    """
    if not isinstance(run_id, str):
        raise ConfigError(f"record takes the id of a run, not {brief(run_id)}")
    database, target = Database(db), Path(path)
    recording = _Recorder(database, *_finished(database, run_id), context).recording()
    if target.is_file() and target.stat().st_size and not file.looks_like_one(target):
        raise InputError(f"{target} is no recording, so it was not replaced")
    try:
        file.write(recording, target)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error}") from None


def _finished(db: Database, run_id: str) -> tuple[Stored, Step]:
    found = read_history(db, run_id) if db.is_set_up() else None
    if found is None or (stored := catalog.read_run(db, run_id)) is None:
        raise InputError(f"{db.name} has no run `{run_id}`")
    status = stored.record.status
    if status == "running" or stored.record.revision != found.record.revision:
        raise _refusal(run_id, "it is still running; wait until it has ended or paused")
    if status == "queued":
        raise _refusal(run_id, "it waits for a worker; wait until it has ended or paused")
    if status in ("interrupted", "cancelled") or found.root is None or INPUT not in stored.entries:
        cut = "cancelled" if status == "cancelled" else "interrupted"
        raise _refusal(run_id, f"it was {cut}; resume it first")
    if status != "rejected" and copies.was_changed(db, run_id):
        raise _refusal(run_id, "it was changed through LangGraph, which a replay would not repeat")
    if any(one.kind in ("in_doubt", "handler") for one in catalog.questions_of(stored)):
        raise _refusal(run_id, "it waits to be told how a call ended; answer that first")
    for step in found.root.walk():
        if step.facts.get("cached"):
            why = f"`{step.shown}` came from the cache; run it again with an empty cache, or none"
            raise _refusal(run_id, why)
    return stored, found.root


def _refusal(run_id: str, why: str) -> InputError:
    return InputError(f"run `{run_id}` cannot be recorded: {why}")


class _Recorder:
    def __init__(self, db: Database, stored: Stored, root: Step, context: object) -> None:
        self._db, self._stored, self._root = db, stored, root
        self._id = stored.record.id
        hidden = [name for name in root.facts.get("hidden", ()) if name != "model"]  # an agent's
        if context is None and hidden:
            why = f"its context had the text of {listed(hidden)}, which may be a secret"
            raise _refusal(self._id, f"{why}; give `record` that context=, to keep it out")
        self._steps = sorted(self._standing(root), key=_when)
        asked = [one for one in self._steps if one.kind == "model"]
        self._contents = dict(zip(asked, read_contents(db, self._id, asked), strict=True))
        if any(not held.messages for held in self._contents.values()):
            raise _refusal(self._id, "its prompts were not stored; run it with store_prompts=True")
        self._mask = mask_for(fields_of(context), self._masked_results())
        self._shown = {
            one.step: one for one in copies.read(db, self._id, (s.id for s in self._steps))
        }
        self._notes = defaultdict[str, list[str]](list)
        for entry in (one for one in stored.entries.values() if one.kind == "note"):
            self._notes[entry.step].append(entry.data)
        self._message_ids: dict[str, str] = {}
        self._tools: dict[str, dict[str, Any]] = {}
        self._schemas: dict[str, dict[str, Any]] = {}

    def recording(self) -> file.Recording:
        mask, given = self._mask, self._coded(self._stored.entries[INPUT].data)
        places = defaultdict[str, list[Step]](list)
        for step in self._steps:
            places[mask(address_of(step))].append(step)
        steps = {name: self._step(places[name]) for name in sorted(places, key=in_order)}
        failures = {
            name: mask(step.error)
            for name in steps
            for step in places[name]
            if step.kind not in ("model", "tool") and _ends_work(step)
        }
        return file.Recording(
            format=file.FORMAT,
            version=file.VERSION,
            pipeline=self._stored.record.pipeline,
            input=given,
            steps={name: step for name, step in steps.items() if step != file.Step()},
            answers=[*self._answers()],
            failures=failures,
            ending=ending_of(self._db, self._stored, mask),
            tools=self._tools,
            schemas=self._schemas,
        )

    def _standing(self, around: Step) -> Iterator[Step]:
        """Without calls that got no answer, and whatever a resume or a fork's edit replaced."""
        inside = [] if self._is_edited(around) else around.children
        replaced = {number for one in inside for number in one.facts.get("replaces", ())}
        latest = {_slot_of(one): one for one in inside}
        for step in latest.values():
            is_answered = step.status in ("ok", "failed")
            if step.kind != "model" or (is_answered and step.facts["number"] not in replaced):
                yield step
                yield from self._standing(step)

    def _is_edited(self, step: Step) -> bool:
        if (proposal := self._proposal_of(step)) is not None:
            return bool(readable(proposal.data)["why"] == GIVEN_TO_A_FORK)
        return "edited" in step.facts

    def _proposal_of(self, step: Step) -> Entry | None:
        """Of a machine's step. An agent within one has the same place."""
        place = step.facts.get("place") if step.kind == "node" else None
        return self._stored.entries.get(key_at(place, "proposal")) if place else None

    def _step(self, steps: list[Step]) -> file.Step:
        visited = [one for one in steps if one.kind in ("node", "part", "code")]
        visits = [*map(self._visit, visited)]
        if all(one.kind == "other" for one in visits):
            visited, visits = [], []
        uses = (self._tool_use(one) for one in steps if one.kind == "tool")
        return file.Step(
            model_calls=[*self._model_calls([one for one in steps if one.kind == "model"])],
            tool_calls=[one for one in uses if one is not None],
            visits=visits,
            judgements=dict(self._judgements(steps)),
            node=name_of(visited[0]) if visited else "",
        )

    def _judgements(self, steps: list[Step]) -> Iterator[tuple[str, file.Coded]]:
        for text in (text for one in steps if one.kind == "node" for text in self._notes[one.id]):
            match readable(text):
                case {"about": str(about), "judged": _}:
                    yield about, self._coded(text)

    def _model_calls(self, steps: list[Step]) -> Iterator[file.ModelCall]:
        mask, before = self._mask, list[str]()
        said = {id(one): one for step in steps for one in self._contents[step].messages}
        forms = {key: masked(message_of(one), mask) for key, one in said.items()}
        texts = {key: canonical(one) for key, one in forms.items()}
        # The size of a reply is kept only where it may have mattered. Elsewhere it would churn.
        may_trim = any(map(_is_of_failed_agent, steps)) or any(
            history.shows_trimming(one["content"]) for one in said.values()
        )
        for step in steps:
            content, facts = self._contents[step], step.facts
            keys = [*map(id, content.messages)]
            new = [texts[key] for key in keys]
            call = file.ModelCall(
                optional=_is_optional(step),
                model=mask(step.name),
                dialect=facts["dialect"],
                prompted=facts.get("prompted", False),
                tools=[_listed(self._tools, one["name"], mask(one)) for one in content.tools],
                messages=_shortened([forms[key] for key in keys], new, before),
            )
            if schema := mask(content.schema):
                call.output = _listed(self._schemas, node_of(step.path), schema)
            if step.status == "failed":
                about = facts.get("raised", {"type": "RailgraphError"})
                call.raised = file.Raised(**mask(about), message=mask(step.error))
            else:
                reply = masked(message_of(content.output | {"role": "assistant"}), mask)
                call.reply = file.Reply(text=reply.text, calls=reply.calls)
                if may_trim:
                    [kept] = transcripts.exchange(AIMessage(**content.output), [])
                    call.tokens = history.size(kept)
            before = [*new, *map(canonical, file.said(call, []))]
            yield call

    def _tool_use(self, step: Step) -> file.ToolUse | None:
        entry, is_edited = self._stored.entries.get(step.id), "edited" in step.facts
        if entry is None or (step.facts.get("effect") == "delegation" and not is_edited):
            return None
        if (call := readable(entry.data))["status"] not in _MADE:
            return None
        use = file.ToolUse(
            optional=_is_optional(step),
            tool=call["name"],
            arguments=self._mask(call["arguments"]),
            index=call["index"],
            edited_in_turn=call["turn"] if is_edited else None,
            status=call["status"],
            result=self._mask(call["result"]),
        )
        for text in self._notes[step.id]:  # a search finds objects, and a write is a pair
            match readable(text):
                case [dict(), *_] as found:
                    use.found = found
                case [list(), *_]:
                    use.writes = self._coded(text)
        return use

    def _visit(self, step: Step) -> file.Visit:
        entries, shown = self._stored.entries, self._shown[step.id]
        proposal = self._proposal_of(step)
        kept = proposal or entries.get(step.id)
        text = kept.data if kept else shown.text("output")
        if text and self._is_edited(step):
            return file.Visit(kind="edited", output=self._coded(text))
        # A flow's function may have changed its arguments, which its output would not do again.
        if _is_scripted(step) and "changes_arguments" not in step.facts:
            if step.status == "failed":
                return file.Visit(raised=_raised(self._mask(step.error)))
            if text and (proposal or step.status in ("ok", "skipped")):
                return file.Visit(output=self._coded(text))
        return file.Visit(kind="other")

    def _answers(self) -> Iterator[file.Answer]:
        entries, steps = self._stored.entries, [*self._root.walk()]
        askers = {question: step for step in steps for question in step.facts.get("asked", ())}
        is_rejected = self._stored.record.status == "rejected"
        for given in catalog.answers_of(self._stored):
            asker, shown = askers.get(given.question), entries.get(given.question)
            edge = asker and key_at(asker.facts.get("place", ""), "approval")
            if asker and shown is None and given.question != edge:
                continue  # it said how a call ended, and that call's result is recorded
            answer = file.Answer(step=self._mask(show_path(given.path)), verdict=given.verdict)
            match self._mask(readable(shown.data)) if shown else None:
                case [str(tool), arguments]:
                    answer.about = file.Wanted(tool=tool, arguments=arguments)
            if given.verdict == "rejected":
                answer.reason = self._mask(given.detail)
            elif given.verdict == "edited":
                answer.value = self._coded(entries[answer_key(given.question)].data)
            if is_rejected:
                answer.round = sum(spell.start < given.time for spell in self._root.spells)
            # A fork's edit stands in place of the step, and of whatever was asked about it.
            outer: Any = around(asker)
            if given.question == edge or not any(map(self._is_edited, outer)):
                inside = asker.children if asker and answer.about else ()
                answer.optional = any("edited" in one.facts for one in inside)
                yield answer

    def _coded(self, text: str) -> Any:
        return self._mask(coded(text, self._message_ids))

    def _masked_results(self) -> Iterator[tuple[str, str]]:
        results = {(one.path, one.id): one.result for one in catalog.calls_of(self._stored)}
        for step, content in self._contents.items():
            for message in content.messages:
                whole = results.pop((step.path, message.get("tool_call_id", "")), None)
                if whole is not None and isinstance(message["content"], str):
                    yield whole, message["content"]


def _slot_of(step: Step) -> str:
    """A flow's call that began early, with arguments that it then did not get, is made again."""
    place, count = _ARGUMENTS.subn("", step.facts.get("place", ""))
    return f"{step.name} {place}" if count and "call" in step.facts else step.id


def _when(step: Step) -> tuple[float, ...]:
    """The calls of a turn begin in any order, and a resume may begin one again."""
    if step.parent is None or step.kind not in ("model", "tool"):
        return (step.start,)
    if step.kind == "tool":
        return step.parent.start, step.facts["turn"], step.facts["index"]
    return step.parent.start, step.facts["number"], step.start


def _is_of_failed_agent(call: Step) -> bool:
    agent = call.parent
    return agent is not None and agent.kind == "agent" and agent.status == "failed"


def _ends_work(step: Step) -> bool:
    return step.status == "failed" or "cut_short" in step.facts


def _is_optional(call: Step) -> bool:
    own = address_of(call)
    outer = (one for one in around(call.parent) if isinstance(one, Step) and address_of(one) != own)
    return any(one.status != "ok" or "cut_short" in one.facts for one in outer)


def _is_scripted(step: Step) -> bool:
    """Of a step that is scripted as a whole, the items and passes are not."""
    if not all(one.kind == "part" for one in step.walk() if one is not step):
        return False
    if step.children and step.status not in ("ok", "skipped"):
        return False
    if step.kind != "part":
        return step.status != "skipped" or "code" in step.facts
    assert step.parent is not None
    return step.name != "merge" and not _is_scripted(step.parent)


def _raised(reason: str) -> file.Raised:
    kind, _, message = reason.partition(": ")
    if kind.isidentifier():
        return file.Raised(type=kind, message=message)
    return file.Raised(type="RailgraphError", message=reason)


def _listed(table: dict[str, dict[str, Any]], name: str, held: dict[str, Any]) -> str:
    """The name under which the table now has it."""
    own, number = name, 1
    while json.dumps(table.setdefault(own, held)) != json.dumps(held):
        own = f"{name} ({(number := number + 1)})"
    return own


def _shortened(
    messages: list[file.Message], new: list[str], old: list[str]
) -> list[file.Repeated | file.Message]:
    """A conversation repeats itself, so a prompt refers to slices of the one before it.

    `new` and `old` are the canonical texts of the two.
    """
    pieces: list[list[int] | file.Message] = []
    at = 0
    for message, text in zip(messages, new, strict=True):
        try:
            at = old.index(text, at) + 1
        except ValueError:
            pieces.append(message)
            continue
        last = pieces[-1] if pieces else None
        if isinstance(last, list) and last[1] == at - 1:
            last[1] = at
        else:
            pieces.append([at - 1, at])
    return [file.Repeated(repeats=(x[0], x[1])) if isinstance(x, list) else x for x in pieces]
