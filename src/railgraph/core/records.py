"""Checks the fields of model instances, which pydantic takes on trust once they are made."""

from __future__ import annotations

from typing import Annotated, Any

from annotated_types import BaseMetadata
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.values import within


def constraints_of(field: FieldInfo) -> list[object]:
    """Its bounds, lengths and patterns, and none of its validators."""
    return [one for one in field.metadata if isinstance(one, BaseMetadata)]


def check_records(value: object) -> None:
    """Raise `MismatchError` if a field was assigned something that it cannot hold."""
    for model in (one for one in within([value]) if isinstance(one, BaseModel)):
        for name, field in type(model).model_fields.items():
            if name not in model.model_fields_set:
                continue
            rules = constraints_of(field)
            hint: Any = Annotated[(field.annotation, *rules)] if rules else field.annotation
            contract = Contract(hint)
            check = contract.coerce if model.model_config.get("use_enum_values") else contract.check
            try:
                check(getattr(model, name))
            except MismatchError as error:
                raise MismatchError(f"{name}: {error}") from None
