"""Runs the plain Python of a flow, from one node call to the next."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import contextvars
import functools
import inspect
import types
from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp

from railgraph.core.drivers import Driver, finish
from railgraph.core.errors import BETWEEN_CALLS, Halt, NodeError
from railgraph.core.libraries import is_ours
from railgraph.core.values import isolated
from railgraph.engine.flow.pieces import ERROR, NO_ITEM, Cells, Piece, piece_of, raiser_of
from railgraph.ir.flow.blocks import Block, Branch, Call, Flow, Jump, Native, Next, Record
from railgraph.ir.flow.routes import stop_at
from railgraph.ir.flow.scopes import Scope, Variable

UNCATCHABLE = (KeyboardInterrupt, asyncio.CancelledError, GraphBubbleUp, Halt)

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Code:
    """What all the runs of a flow share. A block is compiled when it is first reached."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.is_async = bool(flow.blocks[0].scope.code.co_flags & inspect.CO_COROUTINE)
        self.stops = {block: name for block in flow.blocks if (name := stop_at(block))}
        self._pieces: dict[Block, Piece | None] = {}
        self.raiser = functools.cache(raiser_of)

    def piece(self, block: Block) -> Piece | None:
        if block not in self._pieces:
            return self._pieces.setdefault(block, piece_of(block))
        return self._pieces[block]


class Machine:
    """One run of a flow, or one iteration of a parallel loop.

    It stands at the start of `block`, or with `stop` at its end. Once it has an `error`, which
    nothing caught, it is done.
    """

    def __init__(self, code: Code, block: Block, parent: Machine | None = None) -> None:
        self.code = code
        self.block = block
        self.stop: str | None = None
        self.arguments: Arguments | None = None
        self.error: BaseException | None = None
        self.outputs: dict[str, Any] = {}
        """Copies of the outputs since the last step of the graph."""
        self.state: Mapping[str, Any] = parent.state if parent else {}
        """The graph's inputs and outputs as of that step, if a review may read them."""
        self.cells: Cells = defaultdict(types.CellType, parent.cells if parent else {})
        self.failures: dict[int, NodeError] = parent.failures if parent else {}
        """By the `id` of its cause, in case nothing catches that."""
        self.context: contextvars.Context = (
            parent.context.copy() if parent else contextvars.copy_context()
        )
        self._outside: contextvars.Context = parent._outside if parent else self.context.copy()

    def get(self, variable: Variable, otherwise: Any = None) -> Any:
        try:
            return self.cells[variable].cell_contents
        except ValueError:
            return otherwise

    def set(self, variable: Variable, value: object) -> None:
        self.cells[variable].cell_contents = value

    def go(self, block: Block) -> None:
        self.block, self.stop, self.arguments = block, None, None

    def returned(self, call: Call, value: object) -> None:
        self.set(call.result, value)
        self.go(call.then)

    def raised(self, call: Call, error: BaseException) -> None:
        """Go on as if the call had raised this."""
        handling = self._handling()
        if error.__context__ is None and error is not handling:
            error.__context__ = handling
        self._trace(_trimmed(error), call.call, self.block.scope)
        self._unwind(error)

    def share_context(self) -> None:
        """Let the node that is about to be called see the context variables that were set."""
        for variable, value in self.context.items():
            is_ours = variable is BETWEEN_CALLS or variable is var_child_runnable_config
            if not is_ours and self._outside.get(variable, NO_ITEM) is not value:
                variable.set(value)

    async def advance(self, driver: Driver, within: Container[Block] | None = None) -> None:
        """Run to the next stop, or to the first block that is not `within`."""
        if self.stop or self.error is not None:
            return
        halts: list[Halt] = []
        self.context.run(BETWEEN_CALLS.set, halts)
        self.context.run(var_child_runnable_config.set, var_child_runnable_config.get())

        async def on_loop() -> None:
            await asyncio.create_task(self._advance(within, halts), context=self.context)

        def on_thread() -> None:
            self.context.run(finish, self._advance(within, halts))

        is_async = self.code.is_async
        await driver.call(on_loop if is_async else on_thread, is_async=is_async)

    async def _advance(self, within: Container[Block] | None, halts: list[Halt]) -> None:
        while not self.stop and self.error is None and (within is None or self.block in within):
            block = self.block
            for variable in block.fresh:
                self.cells[variable] = types.CellType()
            if isinstance(block.end, Next) and block in self.code.stops:
                self.stop = self.code.stops[block]
                return
            piece = self.code.piece(block)
            value, error = await self._run(piece) if piece else (None, None)
            if halts:  # even if a bare `except` has swallowed it
                self.error = halts[0]
            elif isinstance(error, UNCATCHABLE):
                self.error = error
            elif error is not None:
                self._unwind(_trimmed(error))
            else:
                self._follow(block, value)

    async def _run(self, piece: Piece) -> tuple[Any, BaseException | None]:
        function, handling = piece.bound(self.cells), self._handling()
        try:
            if handling is None:
                return await function() if piece.is_async else function(), None
            traceback = handling.__traceback__
            try:
                raise handling
            except BaseException:  # for a bare `raise`, `logging.exception` and `__context__`
                handling.__traceback__ = traceback
                return await function() if piece.is_async else function(), None
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            # A `StopIteration` has left only this block, but Python takes it for a coroutine.
            is_converted = error.__traceback__ is not None and not error.__traceback__.tb_next
            return None, (is_converted and error.__cause__) or error

    def _follow(self, block: Block, value: Any) -> None:
        match end := block.end:
            case Jump():
                self.block = end.to
            case Branch():
                self.block = end.yes if value else end.no
            case Next(loop=loop):
                self.set(loop.item, value)
                self.block = loop.done if value is NO_ITEM else loop.body
            case Native():
                kind, returned = value or ("next", None)
                self.set(end.returned, returned)
                self.block = end.exits[kind]
            case Record():
                self.outputs[end.name] = isolated(self.get(end.value))
                self.block = end.then
            case _:
                self.stop, self.arguments = self.code.stops[block], value

    def _handling(self) -> BaseException | None:
        return self.get(self.block.handling) if self.block.handling else None

    def _unwind(self, error: BaseException) -> None:
        handler = self.block.handler
        for caller in self.block.callers[len(handler.block.callers) if handler else 0 :][::-1]:
            self._trace(error, caller.call, caller.scope)
        if handler is None:
            self.stop, self.error = None, error
        else:
            self.set(handler.caught, error)
            self.go(handler.block)

    def _trace(self, error: BaseException, call: ast.Call, scope: Scope) -> None:
        context = error.__context__
        self.set(ERROR, error)
        with contextlib.suppress(type(error)):
            self.code.raiser(call, scope).bound(self.cells)()
        _trimmed(error).__context__ = context


def _trimmed(error: BaseException) -> BaseException:
    """Without the engine's frames at the start of its traceback, if the user's come after them."""
    entry = error.__traceback__
    while entry is not None and is_ours(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return error.with_traceback(entry or error.__traceback__)
