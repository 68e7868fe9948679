"""Names each call within a parallel loop, so that a resumed run finds its own entry for it.

The loop's items come from the checkpoint, and keep their order. An inner loop is run again, and a
set has another order in another process, so there a call is known by the items that it is for.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from railgraph.core.codec.ordering import in_order
from railgraph.engine.flow.machine import Machine
from railgraph.ir.flow.blocks import Loop, Next


@dataclass(slots=True)
class Places:
    """Those of one iteration. `text_of` gives a value as the codec writes it."""

    text_of: Callable[[object], str]
    inner: Sequence[Loop]
    within: tuple[object, ...] = ()
    _taken: Counter[object] = field(default_factory=Counter)

    @classmethod
    def of(cls, loop: Loop, text_of: Callable[[object], str]) -> Places:
        ends = (block.end for block in loop.blocks)
        return cls(text_of, [end.loop for end in ends if isinstance(end, Next) and end.is_first])

    def next(self, machine: Machine) -> tuple[object, ...]:
        """The place of the call, or the inner loop, at which the machine has stopped."""
        around = (loop for loop in self.inner if machine.block in loop.blocks)
        return self._numbered(
            (machine.stop, *(self._digest(machine.get(one.item)) for one in around))
        )

    def at(self, place: tuple[object, ...]) -> Places:
        return Places(self.text_of, self.inner, place)

    def for_items(self, items: Sequence[object]) -> list[Places]:
        if not self.within:
            return [self.at((index,)) for index in range(len(items))]
        return [self.at(self._numbered((self._digest(item),))) for item in items]

    def _numbered(self, name: tuple[object, ...]) -> tuple[object, ...]:
        self._taken[name] += 1
        return (*self.within, *name, self._taken[name])

    def _digest(self, item: object) -> str:
        text = self.text_of(item)
        ordered = text and in_order(text)
        return hashlib.blake2b(ordered.encode(), digest_size=8).hexdigest()
