"""Splits a file, JSON Lines or CSV, into rows that succeed or fail one by one."""

from __future__ import annotations

import csv
import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from railgraph.core.errors import InputError
from railgraph.core.names import listed
from railgraph.ir.steps import Program
from railgraph.rows.columns import Columns, Extras
from railgraph.rows.reading import MOST_BYTES, parse_json, require_utf8

Reader = Callable[[], dict[str, Any]]
Warn = Callable[[str], None]
Record = tuple[int, list[str] | InputError]
"""The line on which a CSV record starts, and its cells or what is wrong with it."""

_DELIMITERS = ",;\t|"


@dataclass(frozen=True, slots=True)
class Row:
    """`number` counts from 1, and skips the header and empty rows. `read` gives the inputs."""

    number: int
    line: int
    read: Reader

    @property
    def label(self) -> str:
        return f"row {self.number}" + (f" (line {self.line})" if self.line != self.number else "")


def rows_of(
    text: str,
    file: str,
    program: Program,
    warn: Warn = lambda _: None,
    extras: Extras | None = None,
) -> Iterator[Row]:
    if "\x00" in text[:4] or text.startswith(("\udcff\udcfe", "\udcfe\udcff", "PK\x03\x04")):
        raise InputError(f"{file} is not UTF-8 text; save it as CSV or JSON Lines, in UTF-8")
    suffix = Path(file).suffix.lower()
    is_json = suffix in (".jsonl", ".ndjson", ".json") or (
        suffix not in (".csv", ".tsv") and text.lstrip().startswith(("{", "["))
    )
    # Not `splitlines`, which also breaks at characters that a string or a cell may hold.
    lines = text.split("\n")
    found = _json_rows(lines, file) if is_json else _csv_rows(lines, file, program, warn, extras)
    for number, (line, read) in enumerate(found, 1):
        yield Row(number, line, read)


def _json_rows(lines: list[str], file: str) -> Iterator[tuple[int, Reader]]:
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    first, last = (filled[0][1].strip(), filled[-1][1].strip()) if filled else ("", "")
    if (first, last) == ("{", "}") or (first.startswith("[") and _is_json(lines)):
        raise InputError(
            f"{file} is not JSON Lines: write each object on one line, with no list around them"
        )
    for number, line in filled:
        yield number, functools.partial(_json_row, line)


def _is_json(lines: list[str]) -> bool:
    try:
        parse_json("\n".join(lines), "")
    except InputError:
        return False
    return True


def _json_row(line: str) -> dict[str, Any]:
    require_utf8(line, "it")
    value = parse_json(line, "it")
    if not isinstance(value, dict):
        raise InputError('it is no JSON object; write {"name": value, ...}')
    return value


def _csv_rows(
    lines: list[str], file: str, program: Program, warn: Warn, extras: Extras | None
) -> Iterator[tuple[int, Reader]]:
    csv.field_size_limit(MOST_BYTES)
    start = 1 if re.fullmatch(r"sep=.", lines[0]) else 0  # Excel's note of its delimiter
    head = next((line for line in lines[start:] if line.strip(f' "{_DELIMITERS}')), "")
    # The header holds only names, so the first delimiter in it is the file's.
    found = re.search(f"[{_DELIMITERS}]", head)
    delimiter = found[0] if found else ","
    records = _records(lines, start, delimiter, padded=f"{delimiter} " in head)
    for line, header in records:
        try:
            if isinstance(header, InputError):
                raise header
            require_utf8("".join(header), "it")
            columns = Columns(header, program, extras, has_decimal_comma=delimiter == ";")
        except InputError as error:
            raise InputError(f"{file}: line {line} is read as the header, but {error}") from None
        if columns.ignored:
            warn(f"warning: ignoring the columns that are no input: {listed(columns.ignored)}")
        for line, cells in records:
            # Many programs write tabs with no quoting, so a text may begin with a quote of its own.
            if delimiter == "\t" and isinstance(cells, list) and any(map(_has_rows, cells)):
                warn(f"warning: the quoted cell on line {line} has tabs and lines, as if of rows")
            yield line, functools.partial(_csv_row, columns, cells)


def _has_rows(cell: str) -> bool:
    return "\t" in cell and "\n" in cell


def _csv_row(columns: Columns, cells: list[str] | InputError) -> dict[str, Any]:
    if isinstance(cells, InputError):
        raise cells
    require_utf8("".join(cells), "it")
    return columns.read(cells)


def _records(lines: list[str], start: int, delimiter: str, *, padded: bool) -> Iterator[Record]:
    while start < len(lines):
        rest = (f"{lines[index]}\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=padded, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            # The reader has taken the later rows for part of this cell, so go back for them.
            problem = 'a quote is not closed at the end of its cell; inside quotes, write " as ""'
            yield start + 1, InputError(problem)
            start += 1
            continue
        if any(cell.strip() for cell in cells):
            yield start + 1, cells
        start += reader.line_num
