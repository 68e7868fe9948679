"""A fan-out names a model, not its list."""

from pydantic import BaseModel

from railgraph import construct_from_module, node


class Shelf(BaseModel):
    text: str

    @property
    def words(self) -> list[str]:
        return self.text.split()


@node
def shelf() -> Shelf:
    return Shelf(text="tea time")


@node(map_over="shelf")  # error: not-a-collection
def sizes(word: str) -> int:
    return len(word)


pipeline = construct_from_module(__name__)
