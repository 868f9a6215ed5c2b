"""Users' texts and tables, read as people really save them."""

import codecs
import csv
import io
import json
import re
import unicodedata
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, first_line

MAX_TEXT_BYTES = 2**26
MAX_TABLE_BYTES = 2**24
MAX_CORPUS_BYTES = 2**28
HEADER_SEARCH_LINES = 20


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or else Windows-1252."""
    _check_size(path, limit)
    data = path.read_bytes()
    encodings = ["utf-8", "cp1252"]
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-16"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return unicodedata.normalize("NFC", text)
    raise SeqreachError(f"{path} is not text in a known encoding: save it as UTF-8")


def _check_size(path: Path, limit: int) -> None:
    if not path.is_file():
        raise SeqreachError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise SeqreachError(f"{path} is larger than the limit of {limit >> 20} MiB")


def read_table(
    path: Path, required: list[str], optional: tuple[str, ...] = (), limit: int = MAX_TABLE_BYTES
) -> pd.DataFrame:
    """The named columns of a CSV file, as text, indexed by line number."""
    lines = io.StringIO(read_text(path, limit), newline=None).readlines()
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


def corpus_files(path: Path) -> list[Path]:
    """The files behind a source: one file, or the .txt files of a folder."""
    files = [path]
    if path.is_dir():
        files = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() == ".txt" and not file.name.startswith(".")
        )
    if not files:
        raise SeqreachError(f"{path} holds no .txt file")
    for file in files:
        _check_size(file, MAX_CORPUS_BYTES)
    if sum(file.stat().st_size for file in files) > MAX_CORPUS_BYTES:
        raise SeqreachError(f"{path} is larger than the limit of {MAX_CORPUS_BYTES >> 20} MiB")
    return files


def read_documents(path: Path, column: str) -> list[str]:
    """One document a row of a CSV, JSON Lines or Parquet file; any other file is one document."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return list(read_table(path, [column], limit=MAX_CORPUS_BYTES)[column])
    if suffix in (".jsonl", ".ndjson"):
        lines = enumerate(io.StringIO(read_text(path, MAX_CORPUS_BYTES), newline=None), start=1)
        return [
            _json_text(line, column, f"{path}, line {at}") for at, line in lines if line.strip()
        ]
    if suffix == ".parquet":
        try:
            return text_column(pd.read_parquet(path), column, str(path))
        except SeqreachError:
            raise
        except ValueError as error:
            raise SeqreachError(f"{path} is not a Parquet file: {first_line(error)}") from error
    if suffix in (".json", ".xlsx", ".docx", ".pdf"):
        raise SeqreachError(f"{path}: save it as plain text, CSV, JSON Lines or Parquet")
    return [read_text(path)]


def text_column(table: pd.DataFrame, column: str, where: str) -> list[str]:
    names = [name for name in table.columns if str(name).lower() == column.lower()]
    if len(names) != 1:
        raise SeqreachError(f"{where} has no single column named {column}")
    texts = list(table[names[0]].dropna())
    if not all(isinstance(text, str) for text in texts):
        raise SeqreachError(f"{where}: column {column} does not hold text")
    return texts


def _json_text(line: str, column: str, where: str) -> str:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise SeqreachError(f"{where} is not JSON: {first_line(error)}") from error
    fields = record.items() if isinstance(record, dict) else []
    texts = [value for name, value in fields if name.lower() == column.lower()]
    if len(texts) != 1 or not isinstance(texts[0], str):
        raise SeqreachError(f"{where} has no text field named {column}")
    return texts[0]
