"""How much a spec may ask for."""

SIZE = 256_000
"""Bytes of a file, or characters of a text, or of all keys and values with aliases expanded."""
VALUES = 10_000
"""Keys, values, lists and mappings, with aliases expanded."""
DEPTH = 40
"""Lists and mappings inside each other, and the same for the parts of a template."""
PROBLEMS = 100
"""No more are reported, and after this many the rest of a spec is not read."""
SMALL = 8_000
"""Characters of a spec that is still checked in full when a number in it is over its limit."""

NODES = 200
INPUTS = 1_000
"""The entries under every `inputs` together."""
DECLARED = 50
"""The inputs of one pipeline."""
NESTING = 5
"""Pipelines inside the outermost one."""
MODIFIERS = 8
WIDTH = 32
"""The `n` of an oracle, times that of each oracle around it."""
ITERATIONS = 100
RUNS = 1_000
"""The product of every `n` and `max_iterations` around a node."""
FAN_OUTS = 3
"""Fan-outs inside each other."""
TOOLS = 50
"""The tools of one node."""
ALL_TOOLS = 500
CALLS = 100
"""The `budget` of a tool."""
SECONDS = 600
"""The `timeout` of a tool."""
PAYLOAD = 20
"""The entries of an operator's `payload`."""

TYPES = 100
"""Entries under `types`, and the same for types with fields, wherever they are written."""
FIELDS = 1_000
"""Of all the types together."""
TYPE_PARTS = 300
"""The names in a type, with the types that it holds written out."""
TYPE_DEPTH = 16
LINE = 500
"""Characters of a condition, a type or a path."""

TEMPLATE_TOKENS = 600
SPEC_TOKENS = 5_000
"""Names, operators and delimiters between Jinja's braces: in one template, and in a whole spec."""
WORK = 10_000_000
"""What one use of a template or a condition may spend. A character costs 1."""
STEP = 100
"""What an operation, a pass of a loop or an element of a collection costs."""
