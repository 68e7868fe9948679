"""Measures a pipeline, a machine or an agent on a set of cases."""

from railgraph.evaluation.comparisons import Comparison, compare
from railgraph.evaluation.judges import Judge
from railgraph.evaluation.reports import AccuracyError, CaseResult, Report
from railgraph.evaluation.running import aevaluate, evaluate

__all__ = [
    "AccuracyError",
    "CaseResult",
    "Comparison",
    "Judge",
    "Report",
    "aevaluate",
    "compare",
    "evaluate",
]
