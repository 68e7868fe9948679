"""A later node misspells an input, and would keep its default."""

from railgraph import construct_from_module, node


@node
def draft(language: str = "en") -> str:
    return language


@node
def polish(draft: str, langauge: str = "en") -> str:  # warning: similar-input
    return draft + langauge


pipeline = construct_from_module(__name__)
