"""The `eval` command, and its options."""

import re
from decimal import Decimal
from typing import Annotated

import typer

from railgraph.cli.commanding import (
    Cache,
    Concurrency,
    Db,
    Json,
    Models,
    Named,
    RunAhead,
    Using,
    do,
)
from railgraph.cli.options import one_of, require_filled, tiers_of
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal


def evaluate(
    target: Named,
    cases: Annotated[
        str, typer.Argument(metavar="CASES", help="A JSON Lines or CSV file; - is standard input.")
    ],
    scorer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="exact, fields, or a function: [MODULE:]FUNCTION."),
    ] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Let this model score the outputs.")
    ] = None,
    criteria: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the judge holds an output to.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="NAME", help="The node or field to score, as a.b.")
    ] = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Exit 1 below this accuracy: 0.9 or 90%.")
    ] = None,
    model: Models = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Replace a named prompt. May be repeated."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="TARGET", help="Compare with this baseline.")
    ] = None,
    against_model: Annotated[
        list[str] | None,
        typer.Option(metavar="[TIER=]SPEC", help="Compare with a baseline that has this model."),
    ] = None,
    against_prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Compare with a baseline that has this prompt."),
    ] = None,
    as_json: Json = False,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Export to a .csv, .jsonl or .json file.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Carry on the stored runs of this name."),
    ] = None,
    db: Db = None,
    no_db: Annotated[bool, typer.Option("--no-db", help="Store no run.")] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most cases at a time; 8 by default.")
    ] = None,
    max_concurrency: Concurrency = None,
    token_budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop each case after N tokens.")
    ] = None,
    cache: Cache = None,
    run_ahead: RunAhead = None,
    using: Using = None,
) -> None:
    """Run each case of a file, with its real effects, and score the outputs."""
    one_of({"--scorer": scorer, "--judge": judge})
    for option, value in {"--db": db, "--cache": cache, "--name": name}.items():
        one_of({option: value, "--no-db": no_db})
    words = {"--scorer": scorer, "--judge": judge, "--criteria": criteria, "--output": output}
    words |= {"--against": against, "--out": out, "--name": name, "--threshold": threshold}
    require_filled({"CASES": cases, "--db": db, **words})
    if criteria is not None and judge is None:
        raise typer.BadParameter("add --judge SPEC", param_hint="--criteria")
    least = None if threshold is None else _share_of(threshold)
    models, other_models = tiers_of(model), tiers_of(against_model, "--against-model")
    # All that the command for carrying on must repeat, and a `Request` does not hold.
    given = [*words.items(), ("--jobs", jobs), ("--token-budget", token_budget)]
    lists = {"--prompt": prompt, "--against-model": against_model}
    for option, values in {**lists, "--against-prompt": against_prompt}.items():
        given += [(option, one) for one in values or ()]
    again = [w for key, one in given if one and key != "--name" for w in (key, str(one))]

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import evaluating
        from railgraph.cli.requests import Request
        from railgraph.cli.targets import Target

        limits = max_concurrency, token_budget, cache, run_ahead
        request = Request(Target(target, using), models, db, *limits, is_stored=not no_db)
        sides = [evaluating.Side(request, prompt or [])]
        if against or other_models or against_prompt:
            sides.append(sides[0].baseline(against, other_models, against_prompt or []))
        scoring = evaluating.Scoring(scorer, judge, criteria, output)
        order = evaluating.Order(cases, name, jobs, least, out, as_json, again)
        return evaluating.evaluate(terminal, sides, scoring, order)

    do(work)


def _share_of(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+) ?(%?)", text.strip())
    if found is None or (share := float(Decimal(found[1]) / (100 if found[2] else 1))) > 1:
        raise typer.BadParameter("write a share such as 0.9, or 90%", param_hint="--threshold")
    return share
