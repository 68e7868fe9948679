"""Reads one node's declaration into a draft."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from railgraph.core import hints
from railgraph.core.handles import Handle
from railgraph.core.hints import Hint, show
from railgraph.core.markers import FromContext, FromInput
from railgraph.core.names import listed, suggest
from railgraph.core.source import Source
from railgraph.core.templates import BUILT_IN_NAMES
from railgraph.ir.compat import fits
from railgraph.ir.steps import (
    NO_DEFAULT,
    Effect,
    Mode,
    Nested,
    Param,
    Program,
    Prompt,
    Script,
    as_identifier,
)
from railgraph.pipeline.drafts import Draft, How, Want, think_of
from railgraph.pipeline.equipping import equip
from railgraph.pipeline.modifiers import Each, Loop
from railgraph.pipeline.nodes import FunctionNode, Node
from railgraph.pipeline.scope import SealedHome
from railgraph.pipeline.signatures import Signature, has_logic, is_empty, read_hint, read_signature

_EFFECTS: dict[str, Effect] = {"think": "none", "agent": "read", "act": "write"}
_MARKED: dict[type | None, How] = {FromInput: "input", FromContext: "context", None: "name"}


def draft_nested(draft: Draft, program: Program) -> None:
    for given in (*program.inputs, *program.context):
        how: How = "piped" if given.whole else "input" if given.explicit else "flow"
        if any(given is resource for resource in program.context):
            how = "context"
        # The nested pipeline applies its own default, so this one only marks it as optional.
        param = Param(given.name, given.hint, given.source, NO_DEFAULT if given.required else ...)
        draft.wants.append(Want(param, given.name, how, names=given.names))
    draft.output = [Any, *program.outputs.values()][-1]
    effects = {step.effect for step in program.steps}
    order: tuple[Effect, ...] = ("write", "unknown", "read")
    draft.effect = next((effect for effect in order if effect in effects), "none")
    draft.build = lambda wants: Nested(program, tuple(w.param for w in wants), draft.output)


def draft_node(draft: Draft, node: Node[Any]) -> None:
    _check_options(draft, node)
    draft.cache = node.cache
    if node.mode == "scripted":
        _draft_script(draft, node)
    else:
        _draft_think(draft, node)
    draft.follows = not isinstance(node, FunctionNode) and node.inputs is None


def _check_options(draft: Draft, node: Node[Any]) -> None:
    def refuse(keyword: str, message: str, hint: str) -> None:
        at = node._source.keyword(keyword)
        draft.scope.report(at, "bad-option", f"`{draft.name}` {message}", hint)

    if node.mode not in get_args(Mode):
        hint = suggest(str(node.mode), get_args(Mode), "the modes are")
        refuse("mode", f"has the unknown mode {node.mode!r}", hint)
    elif node.mode == "scripted" and (node.prompt is not None or node.model is not None):
        refuse("mode", "is scripted, but has a prompt or a model", "remove one or the other.")
    elif node.mode != "scripted" and node.fn is not None and not isinstance(node, FunctionNode):
        refuse("fn", "asks a model, so `fn` would never run", "remove `fn`, or the prompt.")
    if not isinstance(node.tools, list | tuple | None):
        refuse("tools", f"has `tools={node.tools!r}`", "give a list, even for one tool.")
    elif node.tools and node.mode in ("scripted", "think"):
        hint = 'add mode="agent" if they only read, or mode="act" if they may write.'
        refuse("tools", f"lists tools, which a {node.mode} node cannot call", hint)
    if not isinstance(node.pure, bool):
        refuse("pure", f"has `pure={node.pure!r}`", "give True or False.")
    elif node.pure and node.mode == "act":
        refuse("pure", "is an act node, so it is not pure", 'remove `pure`, or use mode="agent".')
    if not isinstance(node.cache, bool | None):
        refuse("cache", f"has `cache={node.cache!r}`", "give True or False, or leave it out.")
    elif node.cache and node.mode == "act":
        refuse("cache", "is an act node, so it cannot be cached", "remove `cache`.")
    elif node.cache and node.mode == "scripted" and not node.pure:
        hint = "declare it `pure` if it has none, or remove `cache`."
        refuse("cache", "may have side effects, so it cannot be cached", hint)
    for keyword, lead in node._stray_options if isinstance(node, FunctionNode) else ():
        refuse(keyword, f"has `{keyword}` but no `{lead}`", f"add `{lead}=`, or remove it.")


def _draft_script(draft: Draft, node: Node[Any]) -> None:
    scope, at = draft.scope, node._source
    fn = None
    if node.fn is not None:
        fn = scope.callable(node.fn, at.keyword("fn"), "missing-function")
    else:
        message = f"`{draft.name}` has no function and no prompt"
        scope.report(at, "missing-function", message, "give it `fn=`, or `prompt=` and `outputs=`.")
    draft.is_open, draft.effect = fn is None, "none" if node.pure is True else "unknown"
    if fn is not None and isinstance(scope.home, SealedHome):
        _hold_to_provided(draft, node, fn)
    call = fn or _not_found
    signature = read_signature(call, at, scope.names, scope.problems)
    draft.output = _output(draft, node, signature.returns)
    if isinstance(node, FunctionNode):
        draft.wants = _by_name(signature)
    elif (declared := _declared(draft, node)) is not None:
        draft.wants = _matched(draft, declared, signature)
    else:
        draft.wants = _piped(draft, node, signature)
    if signature.is_generator:
        message = f"`{draft.name}` is a generator, whose items could be read only once"
        scope.report(signature.source, "bad-signature", message, "return a list.")
    elif is_empty(call) and hints.bare(draft.output) is not hints.NoneType:
        scope.report(
            signature.source,
            "empty-body",
            f"`{draft.name}` is scripted, but its body is empty",
            "write the body, or add `prompt=` and `model=` to have a model give the output.",
        )
    draft.build = lambda wants: Script(
        call, signature.is_async, tuple(want.param for want in wants), draft.output
    )


def _hold_to_provided(draft: Draft, node: Node[Any], fn: object) -> None:
    """A pure function may start before a review has passed, so that is not a spec's to say."""
    provided = fn if isinstance(fn, Node) else None
    if provided is not None and provided.cache is False:
        draft.cache = False
    if node.pure is True and not (provided is not None and provided.pure is True):
        message = f"`{draft.name}` is declared pure, but its function was not provided as pure"
        hint = "provide it with `@node(pure=True)` on it, or remove `pure`."
        draft.scope.report(node._source.keyword("pure"), "bad-option", message, hint)


def _not_found(*given: object, **named: object) -> Any:
    """Stands in for a function that is not known yet, or has been reported as missing."""
    raise LookupError("the node's function was not found")


def _draft_think(draft: Draft, node: Node[Any]) -> None:
    scope, at = draft.scope, node._source
    prompt = scope.prompt(node.prompt, at.keyword("prompt", "model", "mode"))
    scope.check_model(node.model, at.keyword("model", "prompt"))
    known = len(scope.problems)
    returns = NO_DEFAULT
    if isinstance(node, FunctionNode):
        exact = node.outputs is NO_DEFAULT
        signature = read_signature(node.fn, at, scope.names, scope.problems, exact_return=exact)
        draft.wants, returns = _by_name(signature), signature.returns
        if has_logic(node.fn):
            scope.report(
                at,
                "unused-body",
                f"a model gives the output of `{draft.name}`, so its body never runs",
                "make the body `...`, and move this code to a scripted node.",
            )
    elif (declared := _declared(draft, node)) is not None:
        draft.wants = declared
    else:
        draft.wants, draft.is_open = _mentions(draft, node, prompt), prompt is None
    draft.output = _output(draft, node, returns)
    if draft.output is Any and not any(p.code == "unknown-type" for p in scope.problems[known:]):
        scope.report(
            at.returns(),
            "missing-output-type",
            f"`{draft.name}` asks a model, but does not say for what",
            "give it a return annotation or `outputs=`; `str` asks for plain text.",
        )
    draft.thinks, draft.model, draft.effect = True, node.model, _EFFECTS.get(node.mode, "none")
    has_tools = node.mode in ("agent", "act") and isinstance(node.tools, list | tuple)
    tools, resources = equip(scope, node.tools if has_tools else (), node.mode, at)
    doubtful = (t for t in tools if t.approvals or t.approver or t.catalogue or t.drift)
    if node.cache is True and node.mode == "agent" and (tool := next(doubtful, None)):
        why = "needs approval" if tool.approvals or tool.approver else "comes from a router"
        message = f"`{draft.name}` cannot be cached, since its tool `{tool.name}` {why}"
        scope.report(at.keyword("cache"), "bad-option", message, "remove `cache`.")
    draft.wants += [Want(one, one.name.partition(".")[2], "context") for one in resources]
    draft.build = lambda wants: replace(
        think_of(prompt, node.model, wants, draft.output, at), mode=node.mode, tools=tools
    )


def _output(draft: Draft, node: Node[Any], returns: Hint) -> Hint:
    if node.outputs is NO_DEFAULT:
        return Any if returns is NO_DEFAULT else returns
    scope, at = draft.scope, node._source.keyword("outputs")
    scripted = node.mode == "scripted"
    declared = _type(draft, node.outputs, at, exact=not scripted)
    # A function's value must be one that `outputs` allows, and a model's one that the annotation
    # promises to the type checker.
    given, wanted = (returns, declared) if scripted else (declared, returns)
    if returns is not NO_DEFAULT and not fits(given, wanted, scope.names):
        scope.report(
            at,
            "output-mismatch",
            f"`{draft.name}` has `outputs={show(declared)}`, but returns `{show(returns)}`",
            "make them the same, or leave `outputs=` out.",
        )
    return declared


def _type(draft: Draft, written: object, at: Source, *, exact: bool = False) -> Hint:
    scope = draft.scope
    if not (written is None or isinstance(written, str) or is_type(written)):
        hint = "write a type, such as `str`, `list[str]` or a pydantic model."
        scope.report(at, "unknown-type", f"`{draft.name}` has {written!r} for a type", hint)
        return Any
    return read_hint(written, at, scope.home.module, scope.names, scope.problems, exact=exact)


def is_type(value: object) -> bool:
    return isinstance(value, type) or type(value).__module__.startswith(("typing", "types"))


def _by_name(signature: Signature) -> list[Want]:
    return [Want(p, p.name, _MARKED[signature.markers.get(p.name)]) for p in signature.params]


def _piped(draft: Draft, node: Node[Any], signature: Signature) -> list[Want]:
    """The wants of a function that is given the previous output."""
    wants = _by_name(signature)
    plain = [want for want in wants if want.how == "name"]
    takers = [want for want in plain if want.param.required] or plain[:1]
    if not takers and signature.any_positional:
        takers = [Want(Param("input", Any, node._source, positional=True), "input", "name")]
        wants = [*takers, *wants]
    for want in takers:
        want.how = "piped" if len(takers) == 1 else "flow"
    if takers and node.inputs is not None:
        takers[0].param = _retyped(draft, takers[0].param, node.inputs)
    return wants


def _mentions(draft: Draft, node: Node[Any], prompt: Prompt | None) -> list[Want]:
    """The wants of a prompt that is given the previous output, and may name other values."""
    at = node._source.keyword("prompt")
    name = "item" if draft.has(Each) else as_identifier(draft.previous or "input")
    variables = prompt.template.variables if prompt else ()
    others = [v for v in variables if v not in (name, "input") and v not in BUILT_IN_NAMES]
    wants = [Want(Param(other, Any, at), other, "mention") for other in others]
    unused = name == "input" and others and "input" not in variables and node.inputs is None
    if unused and not draft.has(Loop):
        return wants
    piped = Param(name, Any, node._source.keyword("inputs"))
    if node.inputs is not None:
        piped = _retyped(draft, piped, node.inputs)
    return [Want(piped, name, "piped", is_named=name in variables), *wants]


def _retyped(draft: Draft, param: Param, written: object) -> Param:
    at = draft.part._source.keyword("inputs")
    hint = _type(draft, written, at)
    if not fits(hint, param.hint, draft.scope.names):
        draft.scope.report(
            at,
            "type-mismatch",
            f"`{draft.name}` lists an input of type `{show(hint)}`, but its function takes "
            f"`{param.name}: {show(param.hint)}`",
            "make them the same.",
        )
    return replace(param, hint=hint, source=at)


def _declared(draft: Draft, node: Node[Any]) -> list[Want] | None:
    """The wants that `inputs=` names. `None` if it is absent, or gives only a type."""
    inputs, at = node.inputs, node._source.keyword("inputs")
    if inputs is None or is_type(inputs):
        return None
    entries: list[tuple[object, object]]
    if isinstance(inputs, Mapping):
        entries = list(inputs.items())
    else:
        listing = inputs if isinstance(inputs, list | tuple) else [inputs]
        entries = [(one, one) for one in listing]
    wants = []
    for key, value in entries:
        name, target = name_of(key), None if is_type(value) else name_of(value)
        if name is None or (target is None and not is_type(value)):
            draft.scope.report(
                at,
                "bad-option",
                f"`{draft.name}` lists {value if name else key!r} in `inputs`",
                "list nodes or their names, or map each name to a type or to a node.",
            )
            continue
        hint = Any if target else _type(draft, value, at)
        wants.append(Want(Param(as_identifier(name), hint, at), target or name, "name"))
    return wants


def name_of(given: object) -> str | None:
    """The name that a string, a node or a node's plain function stands for."""
    if isinstance(given, str | Handle):
        return given if isinstance(given, str) else given.name
    return getattr(given, "__name__", None) if callable(given) else None


def _matched(draft: Draft, declared: Sequence[Want], signature: Signature) -> list[Want]:
    """Hand the listed inputs to a function: by name where it has the name, and else in order."""
    wants = _by_name(signature)
    named = {want.param.name: want for want in wants}
    listed_names = {want.param.name for want in declared}
    free = [w for w in wants if w.how == "name" and w.param.name not in listed_names]
    if draft.has(Each) and len(free) > len(listed_names - named.keys()):
        free = free[1:]  # the item comes first
    for given in declared:
        taker = named.get(given.param.name)
        if taker is None and not signature.any_keyword and free:
            taker = free.pop(0)
        if taker is not None:
            taker.target = given.target
            taker.param = replace(taker.param, source=given.param.source)
            if given.param.hint is not Any:
                taker.param = _retyped(draft, taker.param, given.param.hint)
        elif signature.any_keyword or signature.any_positional:
            given.param = replace(given.param, positional=not signature.any_keyword)
            wants.append(given)
        else:
            draft.scope.report(
                given.param.source,
                "bad-signature",
                f"`{draft.name}` lists the input `{given.target}`, but its function has no "
                "parameter left for it",
                f"it takes {listed(named) or 'nothing'}. Add a parameter, or drop the input.",
            )
    return wants
