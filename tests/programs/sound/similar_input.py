"""Both nodes get the input."""

from railgraph import construct_from_module, node


@node
def draft(language: str = "en") -> str:
    return language


@node
def polish(draft: str, language: str = "en") -> str:
    return draft + language


INPUT = {"language": "de"}
EXPECTED = {"polish": "dede"}
pipeline = construct_from_module(__name__)
