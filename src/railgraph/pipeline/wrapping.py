"""Applies a node's modifiers: which parameter gets the item or the last output, and the types."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from railgraph.core import hints
from railgraph.core.errors import Failure
from railgraph.core.hints import Hint, show
from railgraph.core.names import listed, suggest
from railgraph.ir import paths
from railgraph.ir.compat import fits
from railgraph.ir.steps import (
    VARIANTS,
    Body,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Param,
    Repeat,
    Review,
    Think,
    as_identifier,
    fan_out_in,
)
from railgraph.pipeline.drafting import name_of
from railgraph.pipeline.drafts import Draft, Want, think_of
from railgraph.pipeline.modifiers import Each, If, Loop, Modifier, Operator, Oracle

Wrap = Callable[[Body], Body]


def roots_of(draft: Draft) -> Iterator[str]:
    """The names at which the paths of the draft's fan-outs start."""
    for modifier in draft.part.modifiers:
        if isinstance(modifier, Each) and (written := name_of(modifier.over)):
            yield written.partition(".")[0]


class Wrapper:
    """Works from the innermost modifier out, and marks or adds wants of the draft as it goes.

    `known` gives the type of the node or the input with a name, or `None` if there is none.
    `close` gives the names of the nodes that a name could be a slip for.
    """

    def __init__(
        self, draft: Draft, known: Callable[[str], Hint], close: Callable[[str], list[str]]
    ) -> None:
        self._draft = draft
        self._scope = draft.scope
        self._known = known
        self._close = close
        self._output = draft.output
        self._fanned = False

    def wraps(self) -> list[Wrap]:
        return [self._apply(modifier) for modifier in self._draft.part.modifiers]

    def _apply(self, modifier: Modifier) -> Wrap:
        if isinstance(modifier, Each):
            return self._each(modifier)
        if isinstance(modifier, Oracle):
            return self._oracle(modifier)
        if isinstance(modifier, Loop):
            return self._loop(modifier)
        if isinstance(modifier, Operator):
            return self._review(modifier)
        assert isinstance(modifier, If)
        return self._guard(modifier)

    def _refuse(self, modifier: Modifier, keywords: str, rule: str) -> None:
        name, *others = keywords.split()
        self._scope.report(
            modifier._source.keyword(name, *others),
            "bad-option",
            f"`{self._draft.name}` has `{name}={getattr(modifier, name)!r}`",
            f"it must be {rule}.",
        )

    def _fits(self, given: Hint, want: Want) -> bool:
        return fits(given, want.param.hint, self._scope.names)

    def _free(self) -> list[Want]:
        return [w for w in self._draft.wants if not w.is_item and w.how not in ("context", "own")]

    def _each(self, each: Each[Any, Any]) -> Wrap:
        at = each._source.keyword("map_over", "over")
        written = name_of(each.over) or ""
        root, *path = written.split(".")
        if not all((root, *path)):
            self._refuse(
                each, "over map_over", 'a node or an input, or a path such as "node.items"'
            )
            return lambda body: body
        if each.on_error not in ("raise", "collect"):
            self._refuse(each, "on_error", '"raise" or "collect"')
        holder = next((w for w in self._free() if w.target == root and w.how != "piped"), None)
        root_hint = self._known(root) or (holder.param.hint if holder and path else Any)
        try:
            element = paths.element_of(paths.follow(root_hint, path, self._scope.names))
        except paths.PathError:  # the verifier reports it
            element = Any
        item = self._item(each, [root, *path], element)
        item.is_item = True
        if holder is None or holder is item:
            hint = Any if path else hints.generic(list, item.param.hint)
            holder = Want(Param(f"{written}.", hint, at), root, "root")
            self._draft.wants.append(holder)
        key, key_hint = self._key(each, item.param.hint if element is Any else element)
        collect = each.on_error == "collect"
        one = hints.union([self._output, Failure]) if collect else self._output
        shape = (list, one) if each.key is None else (dict, key_hint, one)
        output = self._output = hints.generic(*shape)
        self._fanned = True
        over, name, source = holder.param.name, item.param.name, each._source
        return lambda body: FanOut(
            body, over, tuple(path), written, name, element, key, collect, output, source
        )

    def _item(self, each: Each[Any, Any], over: list[str], element: Hint) -> Want:
        """The want that the item meets: one that nothing else does, if there is such a one."""
        free = [want for want in self._free() if want.how in ("name", "piped", "flow", "root")]
        unmet = [w for w in free if w.how == "piped" or self._known(w.target) is None]
        needy = [w for w in unmet if w.param.required or w.how == "piped"]
        # A parameter may be named for the collection, or happen to share a name with an input.
        met = [w for w in free if w not in unmet and self._fits(element, w)]
        if self._inputs(met):  # one of them may be the item, and the other a misspelt node
            needy = [w for w in needy if w.how != "name" or set(self._close(w.target)) <= {*over}]
        if needy:
            return min(
                needy,
                key=lambda w: (
                    w.how not in ("piped", "root"),
                    w.target == over[0],
                    not self._fits(element, w),
                    bool(self._close(w.target)),
                ),
            )
        for choice in (
            [w for w in met if not self._fits(self._known(w.target), w)],
            met if len(free) - len(unmet) == 1 and not self._draft.thinks else [],
            [w for w in met if w.param.hint is not Any and w.target in self._inputs(met)],
            [w for w in unmet if self._fits(element, w)],
        ):
            if len(choice) == 1:
                return choice[0]
        if not self._draft.thinks or any(w.param.name == "item" for w in self._draft.wants):
            self._scope.report(
                each._source.keyword("map_over", "over"),
                "item-type",
                f"`{self._draft.name}` maps over `{name_of(each.over)}`, but has no parameter "
                "left for the item",
                f"add one that names no node or input, such as `item: {show(element)}`.",
            )
        added = Want(Param("item", Any, each._source), "item", "name")
        self._draft.wants.append(added)
        return added

    def _inputs(self, wants: list[Want]) -> set[str]:
        """The targets that are inputs. An exact name of a node is its own near miss."""
        return {want.target for want in wants if not self._close(want.target)}

    def _key(self, each: Each[Any, Any], element: Hint) -> tuple[Any, Hint]:
        if each.key is None:
            return None, Any
        if isinstance(each.key, str):
            path = tuple(each.key.split("."))
            try:
                return path, paths.follow(element, path, self._scope.names)
            except paths.PathError:  # the verifier reports it
                return path, Any
        at = each._source.keyword("map_key", "key")
        function = self._scope.function(each.key, at, "bad-map-key", "bad-map-key")
        return function, function.gives if function else Any

    def _oracle(self, oracle: Oracle) -> Wrap:
        scope, source, output = self._scope, oracle._source, self._output
        count, needed = oracle.n, oracle.min_successes
        if not _is_count(count):
            self._refuse(oracle, "n ensemble_n", "a whole number, 1 or more")
            count = 1
        elif needed is not None and not (_is_count(needed) and needed <= count):
            self._refuse(oracle, "min_successes", f"a whole number from 1 to {count}")
            needed = None
        function: Function | None = None
        think: Callable[[], Think] | None = None
        if oracle.merge_fn is not None:
            at = source.keyword("merge_fn")
            function = scope.function(oracle.merge_fn, at, "missing-merge", "merge-type")
            if oracle.merge_prompt is not None:
                self._refuse(oracle, "merge_prompt", "left out when there is a `merge_fn`")
        elif oracle.merge_prompt is not None:
            think = self._merge_prompt(oracle)
        else:
            scope.report(
                source.keyword("ensemble_n", "n"),
                "missing-merge",
                f"`{self._draft.name}` runs {count} times, but nothing merges the variants",
                "add `merge_fn=`, a function of the list of variants, or `merge_prompt=`.",
            )
        return lambda body: Ensemble(
            body, count, needed or count, think() if think else function, output, source
        )

    def _merge_prompt(self, oracle: Oracle) -> Callable[[], Think]:
        draft, output = self._draft, self._output
        at = oracle._source.keyword("merge_prompt")
        prompt = self._scope.prompt(oracle.merge_prompt, at)
        if not draft.thinks:
            self._scope.check_model(None, at)
        if output is Any and not draft.thinks and not draft.is_open:
            message = f"a model merges the variants of `{draft.name}`, whose type is not stated"
            self._scope.report(at, "missing-output-type", message, "give the node `outputs=`.")
        variants = Want(Param(VARIANTS, hints.generic(list, output), at), VARIANTS, "own")
        variants.is_fed = True
        visible = [w for w in draft.wants if not w.is_item and w.param.name != VARIANTS]

        def build() -> Think:
            # By now the wants that nothing meets have left the draft.
            wants = [w for w in visible if w in draft.wants and w.how != "root"]
            copies = [replace(want, is_item=False, is_fed=False) for want in wants]
            return think_of(prompt, draft.model, [*copies, variants], output, at)

        return build

    def _loop(self, loop: Loop) -> Wrap:
        source, output = loop._source, self._output
        if not _is_count(loop.max_iterations):
            self._refuse(loop, "max_iterations", "a whole number, 1 or more")
        if loop.on_limit not in ("raise", "keep"):
            self._refuse(loop, "on_limit", '"raise" or "keep"')
        at = source.keyword("until")
        until = self._scope.function(loop.until, at, "missing-function", "condition-type")
        fed = self._fed(loop)
        if fed is not None:
            fed.is_fed = True

        def wrap(body: Body) -> Body:
            fan_out = fan_out_in(body)
            feeds = fed.param.name if fed else fan_out.again if fan_out else ""
            keep = loop.on_limit == "keep"
            return Repeat(body, feeds, until, loop.max_iterations, keep, output, source)

        return wrap

    def _fed(self, loop: Loop) -> Want | None:
        """The want that gets the last output. After a fan-out, `None` means its items."""
        draft = self._draft
        own = as_identifier(draft.name)
        free = [want for want in self._free() if want.how != "root"]
        names = [want.param.name for want in free]
        if loop.feeds is not None:
            if loop.feeds in names:
                return free[names.index(loop.feeds)]
            message = f"`{draft.name}` has no parameter `{loop.feeds}` to feed"
            hint = suggest(str(loop.feeds), names, "its parameters are")
            self._scope.report(loop._source.keyword("feeds"), "bad-loop", message, hint)
            return None
        for want in free:
            if want.how == "name" and as_identifier(want.target) == own:
                want.how = "own"
                if want.param.required:
                    self._scope.report(
                        want.param.source,
                        "bad-loop",
                        f"`{draft.name}` takes its own output, but has none on its first run",
                        f"give it a default: `{own}: {show(self._output)} | None = None`.",
                    )
                return want
        if self._fanned:
            return None
        # A prompt that calls a value by its node's name means that node's, unless it is refined.
        if not fits(self._output, self._known(draft.previous or "") or Any, self._scope.names):
            free = [want for want in free if not want.is_named]
        takers = [w for w in free if w.how != "mention" and self._fits(self._output, w)]
        for choice in (
            [w for w in free if w.how == "piped"],
            takers,
            [w for w in takers if w.param.required],
        ):
            if len(choice) == 1:
                return choice[0]
        if draft.thinks and not takers:
            added = Want(Param(own, self._output, loop._source, None), own, "own")
            draft.wants.append(added)
            return added
        if takers:
            fitting = listed(want.param.name for want in takers)
            problem, hint = f"{fitting} could each take it", "choose one with `feeds=`."
        else:
            problem = "no parameter takes that type"
            hint = f"add `{own}: {show(self._output)} | None = None`."
        message = f"`{draft.name}` is repeated on its output, `{show(self._output)}`, but {problem}"
        self._scope.report(loop._source, "bad-loop", message, hint)
        return None

    def _guard(self, guard: If) -> Wrap:
        at = guard._source
        condition = self._scope.function(guard.condition, at, "missing-function", "condition-type")
        output = self._output = hints.union([self._output, hints.NoneType])
        return lambda body: Guard(body, condition, output, at)

    def _review(self, operator: Operator) -> Wrap:
        at, output, when = operator._source.keyword("interrupt_when", "when"), self._output, None
        if operator.when is not None:
            when = self._scope.function(operator.when, at, "missing-function", "condition-type")
        return lambda body: Review(body, when, output, at)


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 1
