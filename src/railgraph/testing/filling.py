"""A chat model that answers any prompt with a made-up value of the output type."""

from __future__ import annotations

import json
import random

from langchain_core.messages import AIMessage

from railgraph.core import hints
from railgraph.core.contracts import MismatchError
from railgraph.core.errors import ConfigError
from railgraph.models.forms import Form
from railgraph.testing.base import RecordingModel
from railgraph.testing.samples import Sampler

_TRIES = 200


class FillingModel(RecordingModel):
    """Fills any output type. The value depends only on `seed`, the prompt and the type."""

    seed: int = 0

    def __init__(self, seed: int = 0, **fields: object) -> None:
        super().__init__(**{"seed": seed, **fields})  # type: ignore[arg-type]

    def _answer(self, prompt: str, form: Form | None) -> AIMessage:
        # Seeded by the prompt, so that the order of parallel calls changes nothing.
        chance = random.Random(f"{self.seed}:{prompt}".encode(errors="replace"))
        if form is None:
            return AIMessage(Sampler({}, chance).sample({"type": "string"}, "text"))
        # A schema does not show the type's own validators, so the only way past them is to try.
        for attempt in range(_TRIES):
            value = Sampler(form.source, chance, varied=attempt > 0).sample(form.source, "text")
            text = value if form.sent is None else json.dumps(value, ensure_ascii=False)
            try:
                form.read(text)
            except MismatchError as error:
                problem = error
            else:
                return AIMessage(text)
        raise ConfigError(
            f"FillingModel found no valid `{hints.show(form.output.hint)}` in {_TRIES} tries: "
            f"{problem}; give the field `examples=[...]`, or use a ScriptedModel"
        )
