"""`map_key` is given without `map_over`."""

from programs.shapes import Section

from railgraph import construct_from_module, node


@node(map_key="title")  # error: bad-option
def sizes(section: Section) -> int:
    return len(section.text)


pipeline = construct_from_module(__name__)
