"""Makes the JSON Schema that a model is shown, and checks values against one."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic.json_schema import GenerateJsonSchema

from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.core.errors import ConfigError
from railgraph.core.names import near_misses
from railgraph.core.values import jsonable

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

Schema: TypeAlias = dict[str, Any]

_MOST_PROBLEMS = 8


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


class SchemaContract(Contract):
    """A type that is given as a JSON Schema. Its validator is made when it is first needed."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(Any)
        self.schema = schema

    @property
    def name(self) -> str:
        return "value that its schema allows"

    def parse(self, value: Any) -> Any:
        """`value`, which is JSON, or a `MismatchError`."""
        if errors := self.errors(value):
            raise MismatchError("; ".join(dict.fromkeys(map(_problem, errors))))
        return value

    def errors(self, value: Any) -> list[ValidationError]:
        from jsonschema.exceptions import UnknownType
        from referencing.exceptions import Unresolvable

        try:
            return list(itertools.islice(self._validator.iter_errors(value), _MOST_PROBLEMS))
        except RecursionError:
            raise MismatchError("it is nested too deeply, or its schema is circular") from None
        except Unresolvable as error:
            problem = f"the `$ref` {brief(error.ref)} leads nowhere, and is never fetched"
        except UnknownType as error:
            problem = f"{brief(error.type)} is no JSON type"
        except re.error as error:
            problem = f"Python cannot read the pattern {brief(error.pattern)}"
        except (AttributeError, TypeError) as error:
            problem = f"it is no valid JSON Schema ({error})"
        raise ConfigError(f"its schema cannot be used: {problem}")

    def _validate(self, value: Any, *, strict: bool, by_name: bool | None = None) -> Any:
        self.parse(jsonable(value))
        return value

    @functools.cached_property
    def _validator(self) -> Validator:
        return validator_of(self.schema)


def _problem(error: ValidationError) -> str:
    error = _nearest(error)
    where = ".".join(map(str, error.absolute_path))
    text = error.message.replace(repr(error.instance), brief(error.instance, 80))
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = error.schema.get("properties", {})
        given: Any = error.instance
        close = (near for name in given if name not in known for near in near_misses(name, known))
        text += "".join(f"; did you mean `{near}`?" for near in itertools.islice(close, 1))
    return f"{where}: {text[:400]}".removeprefix(": ")


def _nearest(error: ValidationError) -> ValidationError:
    """Of a union that fails, what is wrong in the one branch that the value was meant for."""
    branches: dict[object, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(inner.relative_schema_path[0], []).append(inner)
    meant = [found for found in branches.values() if not any(_rule_out(found))]
    return _nearest(meant[0][0]) if len(meant) == 1 else error


def _rule_out(errors: list[ValidationError]) -> Iterator[bool]:
    for one in errors:
        values: Any = one.validator_value
        is_tag = one.validator == "const" or (one.validator == "enum" and len(values) == 1)
        yield len(one.relative_path) == (1 if is_tag else 0 if one.validator == "type" else -1)
