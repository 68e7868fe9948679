"""What a name means in a spec: a node, a declared input, `input`, `item` or an outer value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import nodes

from railgraph.core.hints import Hint
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.steps import Input, Param, Read, as_identifier
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.modifiers import Each
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.spec import advice, limits, sandbox
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.wiring import Wiring
from railgraph.pipeline.wrapping import roots_of

_BY_NAME = ("name", "mention", "root")


@dataclass(frozen=True, slots=True)
class Outer:
    """What the nodes of a nested pipeline may name outside it."""

    names: tuple[str, ...] = ()
    has_item: bool = False
    """The pipeline itself is run for each item."""
    previous: str | None = None


class Lookup(Wiring):
    def __init__(
        self, drafts: Sequence[Draft], declared: Sequence[Input] | None, outer: Outer
    ) -> None:
        self._declared = declared
        self._outer = {as_identifier(name): name for name in outer.names}
        self._around = outer
        self._has_item = outer.has_item and declared is None
        self._stated = {as_identifier(given.name): given for given in declared or ()}
        for draft in drafts:
            for want in draft.wants:
                if not isinstance(want.param.source, Place):  # a parameter of a provided function
                    at = draft.part._source.parameter(want.param.name)
                    want.param = replace(want.param, source=at)
                if want.target in self._stated:
                    want.target = self._stated[want.target].name
            if declared is not None and draft.previous is None and not draft.has(Each):
                _give_inputs(draft, declared)
        super().__init__(drafts, declared or ())

    def _find_first(self, drafts: Sequence[Draft]) -> Draft | None:
        return super()._find_first(drafts) if self._declared is None else None

    def _node(self, draft: Draft, want: Want) -> Draft | None:
        found = super()._node(draft, want)
        return None if found is draft and as_identifier(want.target) in self._stated else found

    def _node_called(self, name: str, draft: Draft) -> str | None:
        if name == "input" and name not in self._nodes:
            return draft.previous
        found = self._nodes.get(name)
        return found.name if found is not None and found is not draft else None

    def _needs_of(self, draft: Draft) -> list[str]:
        before = self._node_called("input", draft) if "input" in roots_of(draft) else None
        return list(dict.fromkeys([*super()._needs_of(draft), *filter(None, [before])]))

    def _known(self, draft: Draft, name: str) -> Hint:
        if name == "input" and name in roots_of(draft) and (read := self._piped(draft, name)):
            return read.hint
        return super()._known(draft, name)

    def _piped(self, draft: Draft, called: str) -> Read | None:
        """What a node knows as `input`."""
        if node := self._node_called("input", draft):
            return Read(called, "node", node, self._output_of(node))
        given = self._subject() or next(iter(self._stated.values()), None)
        if given is None or len(self._stated) > 1:
            return None
        return _read_of(given, called)

    def _subject(self) -> Input | None:
        """The input that is the pipeline's item, or all that it is given."""
        item = self._inputs.get("item") if self._has_item else None
        return item or next((given for given in self._inputs.values() if given.whole), None)

    def _is_item(self, name: str) -> bool:
        return self._has_item and name == "item" and name not in self._nodes

    def _declare(self, table: dict[str, Input], draft: Draft, want: Want) -> Input:
        if table is self._inputs:
            if given := self._stated.get(as_identifier(want.target)):
                return given
            if self._is_item(want.target):
                return self._subject() or super()._declare(table, draft, replace(want, how="name"))
        return super()._declare(table, draft, want)

    def _from_outside(self, draft: Draft, name: str, param: Param) -> Read | None:
        """Take an outer value as an input of this pipeline."""
        if not self._is_item(name) and (name := self._outer.get(as_identifier(name), "")) == "":
            return None
        return _read_of(self._declare(self._inputs, draft, Want(param, name, "input")), param.name)

    def _check_plain(self, draft: Draft, name: str, at: Source) -> None:
        """Refuse a name that means an outer value, and the first function's parameter too."""
        given, around = self._inputs.get(name), self._around
        if given is None or not given.whole or name not in self._outer or name in self._nodes:
            return
        if around.has_item or as_identifier(around.previous or name) != name:
            draft.scope.report(
                at,
                "duplicate-name",
                f"`{draft.name}` uses `{name}`, which is a value outside its pipeline, and also "
                "what the first function inside calls the value that it is handed",
                "give that value another name under the nested pipeline's `inputs`.",
            )

    def _meet(self, draft: Draft, want: Want) -> Read | None:
        if want.how != "piped":
            self._check_plain(draft, want.target, want.param.source)
        return self._special(draft, want) or super()._meet(draft, want) or self._lost(draft, want)

    def _special(self, draft: Draft, want: Want) -> Read | None:
        """What meets a want in a spec, and would not in Python."""
        param, target = want.param, want.target
        if want.how == "piped":  # each arm of a first branch takes the same value
            given = self._subject() if draft.previous is None else None
            return _read_of(given, param.name) if given else None
        if want.how == "root" and target == "input" and target not in self._inputs:
            return self._piped(draft, param.name)
        if self._node(draft, want) or target in self._inputs:
            return None
        is_late = want.how in _BY_NAME and draft is not self._first and param.required
        if is_late or (self._is_item(target) and want.how != "context"):
            return self._from_outside(draft, target, param)
        return None

    def _visible(self, draft: Draft) -> dict[str, Hint]:
        """The names to offer to an author, with their types."""
        seen: dict[str, Hint] = dict.fromkeys(self._outer, Any)
        seen |= {as_identifier(name): given.hint for name, given in self._inputs.items()}
        for name, node in self._nodes.items():
            if draft.previous and self._position[node.name] <= self._position[draft.previous]:
                seen[name] = self._output_of(node.name)
        if self._has_item:
            seen["item"] = Any
        return seen

    def _slip_for(self, draft: Draft, name: str) -> Draft | None:
        return None if _is_full(draft) else super()._slip_for(draft, name)

    def _unmet(self, draft: Draft, want: Want, meant: str | None) -> None:
        if want.how == "mention" or _is_full(draft):
            return
        known = [meant] if meant else self._visible(draft)
        hint = suggest(want.target, known, "the names here are") if known else ""
        is_root = want.how == "root"
        use = f"maps over `{want.param.name[:-1]}`" if is_root else f"takes `{want.target}`"
        draft.scope.report(
            want.param.source,
            "bad-map-path" if is_root else "unknown-input",
            f"`{draft.name}` {use}, but no node or input is called `{want.target}`",
            f"{hint} A new input goes under the pipeline's `inputs`.".lstrip(),
        )

    def _lost(self, draft: Draft, want: Want) -> Read | None:
        """Report a variable of a prompt that names nothing, and stand in for it."""
        name = want.target
        if want.how != "mention" or not _needs_value(draft, name):
            return None
        if not _is_full(draft):
            seen = self._visible(draft) | {"item" if draft.has(Each) else "input": Any}
            hint = advice.for_variable(name, seen, draft.scope.names)
            if self._node_called(name, draft):
                hint = f"`{name}` comes after it; move it up, or list it in the node's `inputs`."
            message = f"the prompt of `{draft.name}` uses `{name[:80]}`, which it cannot see"
            draft.scope.report(want.param.source, "unknown-template-field", message, hint)
        return Read(want.param.name, "input", name, Any)


def _read_of(given: Input, called: str) -> Read:
    return Read(called, "input", given.name, given.hint, given.default)


def _is_full(draft: Draft) -> bool:
    """Whether a further problem would not be shown."""
    return len(draft.scope.problems) >= limits.PROBLEMS


def _needs_value(draft: Draft, name: str) -> bool:
    """Whether the prompt is written in the spec, and does not set this variable itself."""
    text = draft.part.prompt if isinstance(draft.part, Node) else None
    if not isinstance(text, str) or sandbox.is_name(text):
        return False
    uses = sandbox.parse(text).tree.find_all(nodes.Name)
    return all(use.ctx == "load" for use in uses if use.name == name)


def _give_inputs(draft: Draft, declared: Sequence[Input]) -> None:
    """Have a node with none before it take the declared inputs, and not the run's whole input."""
    names = [given.name for given in declared]
    for want in [want for want in draft.wants if want.how == "piped"]:
        if want.target in names or len(names) == 1:
            want.how, want.target = "name", want.target if want.target in names else names[0]
        elif not draft.thinks:
            want.how = "name"
        else:
            draft.wants.remove(want)
            taken = {other.target for other in draft.wants}
            for name in (name for name in names if name not in taken):
                param = Param(as_identifier(name), Any, want.param.source)
                draft.wants.append(Want(param, name, "name"))
