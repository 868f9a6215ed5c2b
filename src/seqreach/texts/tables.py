"""Users' CSV files, read as people and spreadsheets really save them."""

import csv
import io
import re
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
    """The named columns of a CSV file, as text, indexed by line number."""
    lines = io.StringIO(read_text(path, limit, encoding), newline=None).readlines()
    start, delimiter, header = _find_header(path, lines, required)
    wanted = [name for name in (*required, *optional) if name.lower() in header]
    if repeated := [name for name in wanted if header.count(name.lower()) > 1]:
        raise SeqreachError(f"{path} has two columns named {repeated[0]}")

    csv.field_size_limit(max(limit, csv.field_size_limit()))
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise SeqreachError(
                    f"{path}, line {line}: more fields than the header has; "
                    f"quote values that hold {delimiter!r}"
                )
            if any(cells) and [cell.lower() for cell in cells] != header:
                rows[line] = cells[: len(header)] + [""] * (len(header) - len(cells))
    except csv.Error as error:
        raise SeqreachError(f"{path}, line {start + 1 + reader.line_num}: {error}") from error
    if not rows:
        raise SeqreachError(f"{path} has a header but no rows")
    columns = {name: [row[header.index(name.lower())] for row in rows.values()] for name in wanted}
    return pd.DataFrame(columns, index=list(rows))


def _find_header(path: Path, lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names every required column. Titles may stand above it."""
    missing = required
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        for delimiter in ",;\t|":
            row = next(csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [name.strip().lower() for name in row]
            absent = [name for name in required if name.lower() not in header]
            if not absent:
                return number, delimiter, header
            missing = min(missing, absent, key=len)
    raise SeqreachError(f"{path} has no column named {', '.join(missing)}")


def parse_number(text: str, where: str, whole: bool = False) -> float:
    """A number with a decimal point or comma. A share may be a percentage."""
    if whole and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise SeqreachError(f"{where}: {text!r} is ambiguous; write it without a separator")
    match = re.fullmatch(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)", text)
    if not match or (whole and match[2]):
        raise SeqreachError(f"{where}: {text[:40]!r} is not a number")
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)
