"""The pipeline that `railgraph init` writes, on a model that needs no extra."""

from pipeline import Expense, pipeline

from railgraph import compile
from railgraph.testing import ScriptedModel

model = ScriptedModel({"": Expense(merchant="Tea House", amount=3.5)})
graph = compile(pipeline, models=model)
