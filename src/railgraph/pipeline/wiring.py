"""Connects drafts: finds the pipeline's inputs, and what meets each want."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from railgraph.core.hints import Hint, show
from railgraph.core.names import near_misses, suggest
from railgraph.ir.compat import fits
from railgraph.ir.order import in_dependency_order, upstream
from railgraph.ir.steps import LABEL, NO_DEFAULT, Body, Input, Read, Step, as_identifier
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.modifiers import Each, Loop
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.wrapping import Wrapper, roots_of


class Wiring:
    """After construction, `steps`, `inputs` and `context` are the parts of a program."""

    def __init__(self, drafts: Sequence[Draft], declared: Sequence[Input] = ()) -> None:
        self._nodes = {as_identifier(draft.name): draft for draft in drafts}
        self._position = {draft.name: index for index, draft in enumerate(drafts)}
        self._inputs = {given.name: given for given in declared}
        self._optional: dict[str, Input] = {}
        """Inputs that exist only because a later node has a parameter with a default."""
        self._context: dict[str, Input] = {}
        self._steps: dict[str, Step] = {}
        self._close = functools.cache(lambda name: list(near_misses(name, self._nodes)))
        self._needs = {draft.name: self._needs_of(draft) for draft in drafts}
        self._first = self._find_first(drafts)
        if self._first is not None:
            self._wire(self._first)
        rest = {draft.name: draft for draft in drafts if draft is not self._first}
        for draft in rest.values():
            for want in draft.wants:
                if want.how == "input" and not self._bubbles_to_node(draft, want):
                    self._declare(self._inputs, draft, want)
        for draft in rest.values():
            self._settle_flows(draft)
            self._needs[draft.name] = self._needs_of(draft)
        for name in in_dependency_order(self._needs)[0]:
            if name in rest:
                self._wire(rest[name])
        self.steps = tuple(self._steps[draft.name] for draft in drafts)
        self.inputs = tuple({**self._inputs, **self._optional, **self._inputs}.values())
        self.context = tuple(self._context.values())

    def _node(self, draft: Draft, want: Want) -> Draft | None:
        """The node that a want names."""
        if want.how in ("piped", "context", "own"):
            return None
        if want.how == "input" and not self._bubbles_to_node(draft, want):
            return None
        found = self._nodes.get(as_identifier(want.target))
        if found and want.how == "mention":
            return found if self._position[found.name] < self._position[draft.name] else None
        return found

    def _bubbles_to_node(self, draft: Draft, want: Want) -> bool:
        """A nested pipeline's input may be a node of the one around it."""
        found = self._nodes.get(as_identifier(want.target))
        return not isinstance(draft.part, Node) and found is not None and found is not draft

    def _needs_of(self, draft: Draft) -> list[str]:
        named = [self._node(draft, want) for want in draft.wants]
        if draft.has(Each) or draft.has(Loop):
            named = [node for node in named if node is not draft]
        named += [self._nodes.get(as_identifier(root)) for root in roots_of(draft)]
        needs = [node.name for node in named if node is not None]
        piped = draft.follows or any(want.how == "piped" for want in draft.wants)
        if piped and draft.previous and not draft.has(Each):
            needs.append(draft.previous)
        return list(dict.fromkeys(needs))

    def _find_first(self, drafts: Sequence[Draft]) -> Draft | None:
        """The first listed node that needs no other, and does not seem to have meant to."""
        roots = [draft for draft in drafts if not self._needs[draft.name]]
        for draft in roots:
            names = [*(w for w in draft.wants if w.how == "name" and not draft.has(Each))]
            if not any(self._meant(draft, want, as_first=True) for want in names) and not any(
                self._slip_for(draft, root) for root in roots_of(draft)
            ):
                return draft
        return roots[0] if roots else None

    def _slip_for(self, draft: Draft, name: str) -> Draft | None:
        """A node with nearly this name that the draft could use without making a cycle."""
        for close in self._close(name):
            other = self._nodes[close]
            if other is not draft and draft.name not in upstream(self._needs, other.name):
                return other
        return None

    def _meant(self, draft: Draft, want: Want, *, as_first: bool) -> Draft | None:
        other = self._slip_for(draft, want.target)
        if other is None or not as_first or other.part.modifiers or want.how == "root":
            return other
        # An input may well be called `texts` next to an unrelated node `text`, or `review` next
        # to `reviewer`.
        if any(theirs.target == want.target for theirs in other.wants) or (
            other.name.startswith(want.target) and len(other.name) > len(want.target) + 1
        ):
            return None
        return other if fits(other.output, want.param.hint, draft.scope.names) else None

    def _settle_flows(self, draft: Draft) -> None:
        """Give the previous output, if nothing names it, to the first want that names nothing."""
        may_pipe = draft.previous is not None and not draft.has(Each)
        may_pipe &= all(want.target != as_identifier(draft.previous or "") for want in draft.wants)
        for want in draft.wants:
            if want.how == "flow":
                want.how = "name"
                if may_pipe and want.param.required and self._known(draft, want.target) is None:
                    meant = self._slip_for(draft, want.target)
                    if meant is None or meant.name == draft.previous:
                        want.how, may_pipe = "piped", False

    def _known(self, draft: Draft, name: str) -> Hint:
        node = self._nodes.get(as_identifier(name))
        if node is not None and node is not draft:
            return self._output_of(node.name)
        return self._inputs[name].hint if name in self._inputs else None

    def _output_of(self, name: str) -> Hint:
        return self._steps[name].output if name in self._steps else Any  # only within a cycle

    def _wire(self, draft: Draft) -> None:
        known = functools.partial(self._known, draft)
        wraps = Wrapper(draft, known, self._close).wraps()
        reads = []
        for want in list(draft.wants):
            if not want.is_item and want.how != "own" and (read := self._meet(draft, want)):
                reads.append(read)
            elif want.how == "mention":
                draft.wants.remove(want)
        body: Body = draft.build([want for want in draft.wants if want.how != "root"])
        for wrap in wraps:
            body = wrap(body)
        after = [read.key for read in reads if read.origin == "node"]
        if draft.follows and draft.previous and not draft.has(Each):
            after.append(draft.previous)
        names = {k: v for want in draft.wants for k, v in want.names.items()}
        self._steps[draft.name] = Step(
            draft.name,
            body,
            tuple(reads),
            tuple(dict.fromkeys(after)),
            draft.effect,
            draft.part._source,
            {**names, **draft.scope.names} if names else draft.scope.names,
            draft.cache,
        )

    def _meet(self, draft: Draft, want: Want) -> Read | None:
        param, target = want.param, want.target
        if want.how == "context":
            resource = self._declare(self._context, draft, want)
            return Read(param.name, "context", target, resource.hint)
        if want.how == "piped" and draft.previous is not None:
            return Read(param.name, "node", draft.previous, self._output_of(draft.previous))
        if node := self._node(draft, want):
            return Read(param.name, "node", node.name, self._output_of(node.name))
        is_first = draft is self._first
        if want.how in ("input", "piped") or target == LABEL:
            given = self._declare(self._inputs, draft, want)
        elif target in self._inputs:
            given = self._inputs[target]
        elif draft.follows and not is_first and not param.required:
            return None  # `Node(fn=round)` does not make `ndigits` an input of the pipeline
        elif meant := self._meant(draft, want, as_first=is_first):
            self._unmet(draft, want, meant.name)
            return None
        elif is_first or (self._first is not None and self._first.is_open):
            given = self._declare(self._inputs, draft, want)
        elif param.required:
            self._unmet(draft, want, None)
            return None
        else:
            self._warn_if_similar(draft, want)
            given = self._declare(self._optional, draft, want)
            if not fits(given.hint, param.hint, draft.scope.names):
                return None
        default = given.default if param.required else NO_DEFAULT
        return Read(param.name, "input", target, given.hint, default)

    def _declare(self, table: dict[str, Input], draft: Draft, want: Want) -> Input:
        param, name = want.param, want.target
        if (given := table.get(name)) is None:
            given = Input(
                name,
                param.hint,
                param.required,
                param.source,
                {**draft.scope.names, **want.names},
                param.default,
                explicit=want.how == "input" or name == LABEL,
                whole=want.how == "piped" or (want.how == "root" and name == "input"),
            )
        elif param.required and not given.required:
            given = replace(given, required=True, default=NO_DEFAULT)
        table[name] = given
        return given

    def _warn_if_similar(self, draft: Draft, want: Want) -> None:
        """No error, because `min_words` beside `max_words` is as close as a slip."""
        own = {other.target for other in draft.wants}
        if close := next(near_misses(want.target, self._inputs.keys() - own), None):
            draft.scope.report(
                want.param.source,
                "similar-input",
                f"`{draft.name}` takes `{want.target}`, which the input `{close}` does not set",
                f"did you mean `{close}`? For a further input, write "
                f"Annotated[{show(want.param.hint)}, FromInput].",
            )

    def _unmet(self, draft: Draft, want: Want, meant: str | None) -> None:
        if want.how == "mention":  # the verifier reports it, at its line of the template
            return
        target, param = want.target, want.param
        known = [*(d.name for d in self._nodes.values() if d is not draft), *self._inputs]
        offer = f"did you mean `{meant}`?" if meant else suggest(target, known)
        if not meant and inspect.isfunction(draft.scope.home.module.get(target)):
            offer = f"`{target}` is a function: put `@node` on it, or list it among the nodes."
        elif not meant and self._first is not None and not self._needs[draft.name]:
            offer += f" The inputs are the parameters of the first node, `{self._first.name}`."
        if want.how == "root":
            draft.scope.report(
                param.source,
                "bad-map-path",
                f"`{draft.name}` maps over `{param.name[:-1]}`, but no node or input is called "
                f"`{target}`",
                offer,
            )
            return
        draft.scope.report(
            param.source,
            "unknown-input",
            f"`{draft.name}` takes `{target}`, but no node has that name",
            f"{offer} For a pipeline input, write Annotated[{show(param.hint)}, FromInput].",
        )
