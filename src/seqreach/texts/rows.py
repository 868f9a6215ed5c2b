"""A user's table of targets: one a row, each with its own name and context."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seqreach.errors import SeqreachError
from seqreach.settings import suggestion
from seqreach.texts import files, readers, tables

ROLES = ("text", "name", "before", "after")
Columns = Mapping[str, str] | Sequence[str] | str  # from a role to its header, or as ROLE=NAME


class Row(NamedTuple):
    place: str  # where it stands, for messages
    name: str
    text: object  # a str, a Path or token ids
    before: str = ""
    after: str = ""


def read(path: Path, columns: Columns = (), encoding: str | None = None) -> list[Row]:
    named, kind = _named(columns), files.kind_of(path)
    headers = {role: role for role in ROLES if role not in named.values()} | named
    required = list(dict.fromkeys([headers.get("text", "text"), *named.values()]))
    if kind in (".csv", ".tsv"):
        optional = tuple(name for name in headers.values() if name not in required)
        table = tables.read_table(path, required, optional, encoding=encoding)
        records = {f"line {line}": cells for line, cells in table.to_dict("index").items()}
    elif kind in (".jsonl", ".ndjson"):
        records = {f"line {at}": record for at, record in readers.json_lines(path, encoding)}
    elif kind == ".parquet":
        table = readers.read_parquet(path).astype(object)
        cells = table.where(table.notna(), None).to_dict("records")
        records = {f"row {number}": record for number, record in enumerate(cells, 1)}
    else:
        documents = (
            readers.read_documents(f, "text", encoding) for f in readers.corpus_files(path)
        )
        records = {f"text {at}": {"text": text} for at, (text,) in enumerate(documents, 1)}
    known = {str(name).lower() for record in records.values() for name in record}
    if missing := [name for name in required if name.lower() not in known]:
        raise SeqreachError(f"{path} has no column named {missing[0]}")
    return [_row(f"{path}, {at}", at, record, headers) for at, record in records.items()]


def _named(columns: Columns) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        pairs = (
            pair.partition("=") for pair in ([columns] if isinstance(columns, str) else columns)
        )
        columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    for role, name in columns.items():
        if role not in ROLES or not name:
            raise SeqreachError(
                f"a column is ROLE=NAME with a role of {', '.join(ROLES)}, "
                f"not {role!r}{suggestion(role, set(ROLES) - {role})}"
            )
    return dict(columns)


def _row(place: str, at: str, record: Mapping, headers: dict[str, str]) -> Row:
    cells, texts = {str(name).lower(): value for name, value in record.items()}, {}
    for role, header in headers.items():
        value = cells.get(header.lower())
        if type(value) is int:  # an id, or the answer to a sum
            value = str(value)
        if not isinstance(value, str | None):
            raise SeqreachError(f"{place}: its {header} is not text")
        texts[role] = readers.check_unicode(value or "", place)
    if not texts.get("text", "").strip():
        raise SeqreachError(f"{place}: its {headers.get('text', 'text')} is empty")
    return Row(place, **texts | {"name": texts.get("name", "").strip() or at})
