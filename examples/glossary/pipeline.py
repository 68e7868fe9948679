"""Builds the glossary of a contract: each defined term, what it means, and how often it is used.

A model reads each defining clause. A scripted step then holds every answer against the text, so
an answer that is not in the contract is listed as rejected and never enters the glossary.

The sample, apache-2.0.txt, is the Apache Software Foundation's licence, used here only as input.
"""

import re
from pathlib import Path

from pydantic import BaseModel, Field, FilePath

from railgraph import construct_from_module, node

SAMPLE = Path(__file__).with_name("apache-2.0.txt")


class Definition(BaseModel):
    term: str = Field(min_length=1)
    meaning: str = Field(min_length=2)


class Entry(Definition):
    uses: int


class Glossary(BaseModel):
    entries: list[Entry]
    rejected: list[Definition]


@node
def clauses(contract: FilePath = SAMPLE) -> list[str]:
    return [text for text in paragraphs(contract) if re.search(r'" .*\b(shall mean|means)\b', text)]


@node(prompt="definitions", model="fast", map_over="clauses")
def definitions(clause: str) -> Definition: ...


@node
def glossary(contract: Path, clauses: list[str], definitions: list[Definition]) -> Glossary:
    text = " ".join(paragraphs(contract))
    found = Glossary(entries=[], rejected=[])
    for clause, definition in zip(clauses, definitions, strict=True):
        term, meaning = re.escape(definition.term), re.escape(definition.meaning.rstrip("."))
        pattern = rf'"({term})".* means? ((?:the |an? )?{meaning})'
        if quote := re.search(pattern, clause, re.IGNORECASE):
            term, meaning = quote.groups()  # as the contract spells them
            uses = len(re.findall(rf"\b{re.escape(term)}\b", text))
            found.entries.append(Entry(term=term, meaning=meaning, uses=uses))
        else:
            found.rejected.append(definition)
    return found


def paragraphs(file: Path) -> list[str]:
    blocks = re.split(r"\n\s*\n", file.read_text(encoding="utf-8-sig"))
    return [" ".join(block.split()) for block in blocks]


pipeline = construct_from_module(__name__, "glossary")
