"""A chat model that answers any prompt with a made-up value of the output type."""

from __future__ import annotations

import json
import random
from typing import Any

from langchain_core.messages import AIMessage
from pydantic import ValidationError

from railgraph.core import hints
from railgraph.core.contracts import explain
from railgraph.core.errors import ConfigError
from railgraph.models.forms import Form
from railgraph.testing.base import RecordingModel
from railgraph.testing.samples import Sampler

_TRIES = 200
_TRIES_FROM_ONE_START = 50  # a part that was kept may be what makes another impossible


class FillingModel(RecordingModel):
    """Fills any output type. The value depends only on `seed`, the prompt and the type."""

    seed: int = 0

    def __init__(self, seed: int = 0, **fields: Any) -> None:
        fields["seed"] = seed
        super().__init__(**fields)

    def _answer(self, prompt: str, form: Form | None) -> AIMessage:
        # Seeded by the prompt, so that the order of parallel calls changes nothing.
        chance = random.Random(f"{self.seed}:{prompt}".encode(errors="replace"))
        if form is None:
            return AIMessage(Sampler({}, chance).sample({"type": "string"}, "text"))
        # A schema does not show the type's own validators, so the only way past them is to try.
        places: list[tuple[int | str, ...]] = []
        for attempt in range(_TRIES):
            fresh = Sampler(form.source, chance, varied=attempt > 0).sample(form.source, "text")
            if attempt % _TRIES_FROM_ONE_START == 0:
                value = fresh
            for place in places:
                value = _mended(value, fresh, place)
            text = json.dumps(value, ensure_ascii=False)
            try:
                form.output.adapter.validate_json(text)
            except ValidationError as error:
                problem, places = explain(error), [detail["loc"] for detail in error.errors()]
            else:
                return AIMessage(value if form.sent is None else text)
        raise ConfigError(
            f"FillingModel found no valid `{hints.show(form.output.hint)}` in {_TRIES} tries: "
            f"{problem}; give the field `examples=[...]`, or use a ScriptedModel"
        )


def _mended(old: Any, fresh: Any, place: tuple[int | str, ...]) -> Any:
    """`old` with its part at `place` taken from `fresh`, so that what was valid is kept."""
    if not place or type(old) is not type(fresh) or not isinstance(old, list | dict):
        return fresh
    step, rest = place[0], place[1:]
    if isinstance(old, list) and isinstance(step, int) and step < len(old) and fresh:
        return [*old[:step], _mended(old[step], fresh[step % len(fresh)], rest), *old[step + 1 :]]
    if isinstance(old, dict) and step in old:
        return {**old, step: _mended(old[step], fresh[step], rest)} if step in fresh else fresh
    return _mended(old, fresh, rest)  # the step names a branch of a union
