"""Reads the public routing sets: a catalogue of tools, and queries with their right answers."""

import json
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from public_data import DATA

Row = dict[str, Any]
OPENAPI = DATA / "openapi"
if not OPENAPI.exists():
    sys.exit(f"there is no {OPENAPI}; set TEST_DATA to the folder that holds openapi/")


def tools_of(name: str) -> list[Row]:
    return _rows(name, "tools.jsonl")


def queries_of(name: str) -> list[Row]:
    return _rows(name, "queries_dev.jsonl")


def _rows(name: str, file: str) -> list[Row]:
    if not (path := DATA / "routing" / name / file).exists():
        sys.exit(f"there is no {path}; set TEST_DATA to the folder that holds routing/")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
