"""Makes the JSON Schema that a model is shown, and checks values against one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic.json_schema import GenerateJsonSchema

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


class LeanGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it repeats the field's name, at a price in tokens

    def emit_warning(self, kind: Any, detail: str) -> None:
        """Stay silent about a default that has no JSON form: the model does not need it."""


def validator_of(schema: Mapping[str, Any]) -> Validator:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With an empty registry, a `$ref` to another host is never fetched.
    kind = validators.validator_for(schema, default=Draft202012Validator)
    return kind(schema, registry=Registry())
