"""The copies that keep one node's changes from another."""

import pytest
from pydantic import BaseModel, ConfigDict, PrivateAttr

from railgraph.core.values import isolated


class Note(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: str = ""
    held: object = None


class Private(BaseModel):
    _held: list[int] = PrivateAttr(default_factory=list)


def test_a_flat_model_is_copied_with_its_set_of_fields():
    copied = isolated(note := Note(text="a"))
    assert copied == note
    copied.text, copied.held, copied.more = "b", 1, 2
    assert (note, note.model_fields_set) == (Note(text="a"), {"text"})


@pytest.mark.parametrize(
    ("value", "name"), [(Note(held=[]), "held"), (Note(more=[]), "more"), (Private(), "_held")]
)
def test_a_list_anywhere_in_a_model_is_copied(value, name):
    getattr(isolated(value), name).append(1)
    assert getattr(value, name) == []


def test_a_models_own_way_of_copying_is_used():
    class Shared(BaseModel):
        def __deepcopy__(self, memo=None):
            return self

    assert isolated(value := Shared()) is value
