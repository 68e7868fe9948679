"""How each kind of node arrives at its proposal."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from railgraph.core.answers import Edit, Question
from railgraph.core.values import as_text, isolated, reach
from railgraph.engine.calls import Work, blamed
from railgraph.engine.machines.choosing import choose
from railgraph.engine.machines.commit import route
from railgraph.engine.machines.proposals import Proposal, proposal_of
from railgraph.engine.runs import Site
from railgraph.ir.machines import KEY, WHOLE, Intents, Rules, Stage, selected
from railgraph.ir.steps import Step

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop

Proposer = Callable[[Site, BaseModel], Coroutine[Any, Any, Proposal]]


def router_proposer(router: Rules | Intents, shop: Shop) -> Proposer:
    wanted: Any = router.model if isinstance(router, Intents) else None
    model = None if wanted is None else shop.models.connect(wanted)

    async def propose(site: Site, state: BaseModel) -> Proposal:
        with blamed(site):
            if isinstance(router, Rules):
                ruled: Proposal = await site.driver.call(functools.partial(route, router, state))
                return ruled
            text = getattr(state, router.field)
            return await choose(router, "" if text is None else as_text(text), model, site)

    return propose


def step_proposer(stage: Stage, step: Step, work: Work) -> Proposer:
    async def propose(site: Site, state: BaseModel) -> Proposal:
        own = state if stage.kind == "handler" else isolated(state)  # a script is given copies
        output = await work(site, values_for(step, own, site.key(_slot(site)), site.run.context))
        if stage.kind == "handler":
            return proposal_of(output)
        with blamed(site):
            writes = {name: reach(output, [name] * stage.spreads) for name in stage.writes}
        return Proposal(writes, form="python" if stage.kind == "pipeline" else "parsed")

    return propose


async def ask_client(site: Site, state: BaseModel) -> Proposal:
    """On the control server, a handler is a question, whose id is its idempotency key."""
    if not isinstance(answer := site.answer(slot := _slot(site)), Edit):
        site.pause([Question(slot, "handler", {"node": site.node}, None, "")])
    given = answer.value
    refusal = given["refusal"] or {"reason": "", "check": ""}
    flaw = refusal["reason"], refusal["check"]
    return Proposal(given["writes"], given["next"], given["form"], *flaw)


def values_for(
    step: Step, state: BaseModel, key: str, context: Mapping[str, Any]
) -> dict[str, Any]:
    known = {**vars(state), WHOLE: state, KEY: key}
    for read in step.reads:
        if (names := selected(read.key)) is not None:
            known[read.key] = {name: known[name] for name in names}
    sources = ((read, context if read.origin == "context" else known) for read in step.reads)
    return {read.name: source[read.key] for read, source in sources if read.key in source}


def _slot(site: Site) -> str:
    # Where nothing is saved, a site has the same place in every run.
    return f"handler in {site.run.epoch}"
