"""Users' CSV files, read as people and spreadsheets really save them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.texts.files import read_text

MAX_TABLE_BYTES = 2**24
HEADER_SEARCH_LINES = 20


def read_table(
    path: Path,
    required: list[str],
    optional: tuple[str, ...] = (),
    limit: int = MAX_TABLE_BYTES,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The named columns of a CSV file, as text, indexed by line number. Cells keep their spaces."""
    lines = io.StringIO(read_text(path, limit, encoding), newline=None).readlines()
    start, delimiter, header = _find_header(path, lines, required)
    wanted = [name for name in (*required, *optional) if name.lower() in header]
    if repeated := [name for name in wanted if header.count(name.lower()) > 1]:
        raise SeqreachError(f"{path} has two columns named {repeated[0]}")

    csv.field_size_limit(max(limit, csv.field_size_limit()))
    rows = {}
    for line, cells in _rows(path, lines, start + 1, delimiter):
        names = [cell.strip().lower() for cell in cells]
        if any(names[len(header) :]):
            raise SeqreachError(
                f"{path}, line {line}: more fields than the header has; "
                f"quote values that hold {delimiter!r}"
            )
        if any(names) and names != header:
            rows[line] = cells[: len(header)] + [""] * (len(header) - len(cells))
    if not rows:
        raise SeqreachError(f"{path} has a header but no rows")
    columns = {name: [row[header.index(name.lower())] for row in rows.values()] for name in wanted}
    return pd.DataFrame(columns, index=list(rows))


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line and its cells."""
    has_quotes = delimiter != "\t" or _is_quoted("".join(lines[start:]))
    mark = '"' if has_quotes else None
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quotechar=mark, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            yield start + reader.line_num, cells
    except csv.Error as error:
        raise SeqreachError(f"{path}, line {start + reader.line_num}: {error}") from error


def _is_quoted(tab_separated: str) -> bool:
    """Whether quotation marks wrap whole cells, as a spreadsheet's do, or belong to the text.

    A spreadsheet's cell may hold line breaks. With tabs in it too, it is several rows.
    """
    opened = re.findall(r'(?m)(?:^|\t)"((?:[^"]|"")*+)("(?=\t|$))?', tab_separated)
    return all(closed and not ("\n" in cell and "\t" in cell) for cell, closed in opened)


def _find_header(path: Path, lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    """The line that names every required column. Titles may stand above it."""
    missing, found = required, []
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        for delimiter in ",;\t|":
            row = next(csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [name.strip().lower() for name in row]
            absent = [name for name in required if name.lower() not in header]
            missing = min(missing, absent, key=len)
            if not absent:
                found.append((number, delimiter, header))
                break
    if not found:
        raise SeqreachError(f"{path} has no column named {', '.join(missing)}")
    first, _, header = found[0]
    for number, _, other in found:
        # A row of data may hold a column's name too, but then in that same column.
        if other.index(required[0].lower()) != header.index(required[0].lower()):
            raise SeqreachError(
                f"{path}: line {first + 1} and line {number + 1} could each be the header, since "
                f"both name {required[0]}; delete the title above the header"
            )
    return found[0]


def parse_number(text: str, where: str, whole: bool = False) -> float:
    """A number with a decimal point or comma. A share may be a percentage."""
    if whole and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise SeqreachError(f"{where}: {text!r} is ambiguous; write it without a separator")
    match = re.fullmatch(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)", text)
    if not match or (whole and match[2]):
        raise SeqreachError(f"{where}: {text[:40]!r} is not a number")
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)
