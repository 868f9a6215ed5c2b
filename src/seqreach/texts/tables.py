"""The one reader of tables. A file's content tells its format, and its cells stay as they stand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.texts import files, grids, json_tables, records
from seqreach.texts.records import Record

MAX_ROWS = 1_000_000
SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
KINDS: dict[type, str] = {
    bool: "a truth value",
    datetime: "a date",
    float: "a decimal number",
    records.FormattedNumber: "a number with a format",
}


@dataclass(frozen=True)
class UserTable:
    name: str  # for messages
    rows: list[Record]
    columns: list[str]

    def column(self, wanted: str) -> str | None:
        """The header that is this name, in any letter case."""
        found = [name for name in self.columns if grids.plain(name) == grids.plain(wanted)]
        if found[1:]:
            raise SeqreachError(f"{self.name} has two columns named {wanted}")
        return found[0] if found else None

    def texts(self, wanted: str, may_lack: bool = False) -> list[str | None]:
        """A column's cells. A whole number may be an id, or the answer to a sum."""
        header, texts = self.column(wanted), list[str | None]()
        for place, cells in self.rows:
            if header not in cells and not may_lack:
                raise SeqreachError(
                    f"{self.name}, {place} has no {wanted}, which other rows have: "
                    "give it one, even if it is empty"
                )
            value = cells.get(str(header))
            value = str(value) if type(value) is int else value
            if not isinstance(value, str | None):
                kind = KINDS.get(type(value), f"a {type(value).__name__}")
                raise SeqreachError(
                    f"{self.name}, {place}: its {wanted} is not text but {kind}: store it as text"
                )
            texts.append(value and files.check_unicode(value, f"{self.name}, {place}"))
        return texts


def read(
    source: str | Path | DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str | None = None,
    most_rows: int = MAX_ROWS,
) -> UserTable:
    """The names of the columns that are looked for tell the header from a title above it."""
    name = str(source) if isinstance(source, str | Path) else "the table"
    search = grids.HeaderSearch(name, required, optional)
    found = _records(Path(source), search, encoding) if name == str(source) else _of_frame(source)
    rows = list(islice(found, most_rows + 1))
    if len(rows) > most_rows:
        raise SeqreachError(f"{name} has more than the limit of {most_rows:,} rows")
    if not rows:
        raise SeqreachError(f"{name} has no rows")
    table = UserTable(name, rows, list(dict.fromkeys(key for _, cells in rows for key in cells)))
    if missing := [column for column in required if table.column(column) is None]:
        raise SeqreachError(f"{name} has no column named {missing[0]}")
    return table


def _of_frame(frame: DataFrame) -> Iterable[Record]:
    if not hasattr(frame, "columns"):
        raise SeqreachError("a table must be a file's name or a pandas DataFrame")
    return records.of_frame(frame)


def _records(path: Path, search: grids.HeaderSearch, encoding: str | None) -> Iterable[Record]:
    key = search.required[0]  # of texts that stand alone
    if records.is_saved_dataset(path):
        return records.of_saved_dataset(path)
    if path.is_dir():
        return records.of_folder(path, key, encoding)
    data = files.read_bytes(path)
    if data.startswith(b"PAR1") or files.kind_of(path) == ".parquet":
        return records.of_parquet(data, path)
    if data.startswith(b"PK\x03\x04"):
        from seqreach.texts import workbooks  # openpyxl is slow to import

        return workbooks.of_workbook(data, search)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise SeqreachError(f"{path} is in an old format of Office: save it as .xlsx or CSV")
    text = files.decoded(data, path, encoding)
    if files.kind_of(path) in (".json", ".jsonl", ".ndjson") or json_tables.looks_like_json(text):
        return json_tables.of_json(text, path, key)
    return grids.of_text(text, search, "," if files.kind_of(path) == ".csv" else "\t")
