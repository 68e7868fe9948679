"""A fan-out names a property that gives a list."""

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


@node(map_over="shelf.words")
def sizes(word: str) -> int:
    return len(word)


EXPECTED = {"sizes": [3, 4]}
pipeline = construct_from_module(__name__)
