"""What the control server and its clients say to each other."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from railgraph.core.answers import QuestionKind
from railgraph.ir import fingerprint
from railgraph.ir.steps import Program

PREFIX = "/api/v1/control"
RUN_ID = r"^[A-Za-z0-9][A-Za-z0-9._:@+=-]{0,127}$"

ErrorCode = Literal[
    "unauthorized",
    "not_found",
    "invalid",
    "exists",
    "version",
    "conflict",
    "busy",
    "audit",
    "too_large",
    "too_many",
    "unavailable",
]
_Short = Annotated[str, Field(max_length=200)]
_Typed = Annotated[
    str | None,
    Field(description="From railgraph's client, in place of plain JSON: the values with types."),
]


def outline_of(program: Program) -> fingerprint.Outline:
    """What both sides know of a machine: not its prompts, tools or the insides of its steps."""
    assert program.machine is not None
    machine = replace(program.machine, is_served=False)
    return fingerprint.outline_of(replace(program, steps=(), machine=machine))


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Submission(_Body):
    """Sent again unchanged, it gets the same answer and is carried out once."""

    version: _Short = Field(description="Of the client's copy of the machine.")
    request_id: _Short = Field("", description="Tells apart submissions that are otherwise alike.")


class Start(Submission):
    machine: str
    run_id: Annotated[str, Field(pattern=RUN_ID)] | None = Field(
        None, description="Without one, each submission begins a new run."
    )
    input: dict[str, Any] = {}
    typed: _Typed = None


class Refusal(_Body):
    """Why what a handler returned is no proposal. The step is rejected."""

    check: Literal["transition", "writes", "state"]
    reason: str


class Step(Submission):
    task: _Short = Field(description="The id of the task that the run waits for.")
    writes: dict[str, Any] = {}
    typed: _Typed = None
    next: str | None = None
    refusal: Refusal | None = None


class Decision(_Body):
    verdict: Literal["approve", "reject", "edit"]
    reason: str = ""
    value: Any = None
    typed: _Typed = None


class Resume(Submission):
    answers: dict[_Short, Decision] = Field({}, description="By the ids of pending questions.")


class Task(BaseModel):
    """A handler that the client is to run on `state`. Its id is its idempotency key."""

    id: str
    node: str


class Question(BaseModel):
    id: str
    node: str
    payload: Any
    kind: QuestionKind
    value: Any
    path: list[str]


class View(BaseModel):
    """A run as it stood. One that is `failed` or `interrupted` goes on when it is resumed."""

    run_id: str
    status: Literal[
        "waiting", "paused", "completed", "rejected", "failed", "interrupted", "running"
    ]
    node: str | None = Field(description="The node whose turn it is.")
    state: dict[str, Any]
    typed_state: str = Field(description="The state with its Python types, for railgraph's client.")
    path: list[str]
    reason: str
    task: Task | None
    pending: list[Question]
    usage: dict[str, list[int | float | None]] = Field(
        description="By node: tokens in, out, calls; and any cache hits, tokens saved and dollars."
    )
    audit_length: int
    audit_head: str


class Entries(BaseModel):
    entries: list[dict[str, Any]]


class About(BaseModel):
    machine: str
    version: str
    outline: dict[str, str]


class Problem(BaseModel):
    code: ErrorCode
    message: str
