"""Tables in JSON: a list, one value a line, or the one object that `DataFrame.to_json` writes."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from seqreach.errors import SeqreachError, first_line
from seqreach.texts.grids import distinct, plain
from seqreach.texts.records import MAX_CELLS, Record

JSON_OPENING = re.compile(r'\s*(\{\s*"|\[\s*(\{|"))')
SPACE = re.compile(r"\s*")


def looks_like_json(text: str) -> bool:
    return bool(JSON_OPENING.match(text))


def of_json(text: str, path: Path, key: str) -> Iterator[Record]:
    """A value that is no object is a cell of the column `key`."""
    if sum(map(text.count, "{[,")) > MAX_CELLS:
        raise SeqreachError(f"{path} may have more than the limit of {MAX_CELLS:,} cells")
    values = _values(text, path)
    opening = list(islice(values, 2))
    rows: Iterable[tuple[str, object]] = chain(opening, values)
    if len(opening) == 1 and text.lstrip().startswith("{"):
        rows = _rows_of_frame(opening[0][1], path, key) or opening
    for place, value in rows:
        yield place, value if isinstance(value, dict) else {key: value}


def _values(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Each is read only when it is due, so that limits act early."""
    decoder, line, counted, number = json.JSONDecoder(), 1, 0, 0

    def past_space(at: int) -> int:
        return SPACE.match(text, at).end()  # type: ignore[union-attr]

    at = past_space(0)
    if is_list := text.startswith("[", at):
        at = past_space(at + 1)
    while at < len(text) and not (is_list and text[at] == "]"):
        line, counted, number = line + text.count("\n", counted, at), at, number + 1
        place = f"item {number}" if is_list else f"line {line}"
        try:
            value, at = decoder.raw_decode(text, at)
        except RecursionError:
            raise SeqreachError(f"{path}, {place} is nested too deeply") from None
        except ValueError as error:
            raise SeqreachError(f"{path}, {place} is not JSON: {first_line(error)}") from error
        yield place, value
        at = past_space(at)
        at = past_space(at + 1) if is_list and text.startswith(",", at) else at
    if is_list and text[at:].strip() != "]":
        raise SeqreachError(f"{path} is not JSON: it is cut short, or goes on after its list")


def _rows_of_frame(whole: dict[str, Any], path: Path, key: str) -> Iterable[Record] | None:
    """None, if the object is itself a row. Rows count from 0, as those of a frame do."""

    def has_key(cells: dict[str, Any]) -> bool:
        return plain(key) in map(plain, cells)

    match whole:
        case {"schema": dict(), "data": list(rows)} if not has_key(whole):
            return ((f"row {number}", row) for number, row in enumerate(rows))
        case {"columns": list(names), "data": list(rows)} if not has_key(whole):
            return _under(names, rows, path)
    parts = whole.values()
    if all(isinstance(part, list) for part in parts):
        if len(set(map(len, parts))) > 1:
            raise SeqreachError(f"{path}: its columns are lists of different lengths")
        return _under(list(whole), map(list, zip(*parts, strict=True)), path)
    if not all(isinstance(part, dict) for part in parts):
        return None
    if not has_key(whole):
        return ((f"row {label}", row) for label, row in whole.items())
    if all(map(has_key, parts)):
        raise SeqreachError(
            f'{path}: {key} names both a row and a column; save it with orient="records"'
        )
    by_label: dict[str, dict[str, object]] = {}
    for name, column in whole.items():
        for label, cell in column.items():
            by_label.setdefault(f"row {label}", {})[name] = cell
    return by_label.items()


def _under(header: list[Any], rows: Iterable[object], path: Path) -> Iterator[Record]:
    names = distinct(map(str, header))
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names):
            raise SeqreachError(f"{path}, row {number} does not have one value for each column")
        yield f"row {number}", dict(zip(names, row, strict=True))
