"""`map_key` is given with `map_over`."""

from programs.shapes import OUTLINE, Section

from railgraph import construct_from_module, node


@node(map_over="sections", map_key="title")
def sizes(section: Section) -> int:
    return len(section.text)


INPUT = {"sections": OUTLINE.sections}
EXPECTED = {"sizes": {"Setup": 11, "Care": 7}}
pipeline = construct_from_module(__name__)
