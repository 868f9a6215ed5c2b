"""The documents in a user's files: plain text, CSV, JSON Lines or Parquet."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import DataFrame
from seqreach.texts import files

MAX_CORPUS_BYTES = 2**28
TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
UNREADABLE = (".rtf", ".doc", ".docx", ".odt", ".xls", ".xlsx", ".pdf", ".zip", ".tar", ".tgz")


def corpus_files(path: Path) -> list[Path]:
    """The files behind a source: one file, or the .txt files of a folder."""
    found = [path]
    if path.is_dir():
        visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        found = [file for file in visible if file.suffix.lower() == ".txt"]
        # Archives beside plain files are taken for their backups.
        found = found or [file for file in visible if files.kind_of(file) == ".txt"]
    if not found:
        raise SeqreachError(f"{path} holds no .txt file")
    for file in found:
        files.check_size(file, MAX_CORPUS_BYTES)
    if sum(file.stat().st_size for file in found) > MAX_CORPUS_BYTES:
        raise SeqreachError(f"{path} is larger than the limit of {MAX_CORPUS_BYTES >> 20} MiB")
    return found


def read_documents(path: Path, column: str, encoding: str | None = None) -> list[str]:
    """One document a row of a CSV, JSON Lines or Parquet file; any other file is one document."""
    kind = files.kind_of(path)
    if kind in (".csv", ".tsv"):
        from seqreach.texts import tables  # imports pandas, which plain text does not need

        return list(tables.read_table(path, [column], (), MAX_CORPUS_BYTES, encoding)[column])
    if kind in (".jsonl", ".ndjson"):
        records = json_lines(path, encoding)
        texts = (_json_text(record, column, f"{path}, line {at}") for at, record in records)
        return [text for text in texts if text is not None]
    if kind == ".parquet":
        return text_column(read_parquet(path), column, str(path))
    if kind == ".json":
        raise SeqreachError(f"{path}: save it as JSON Lines, with one document a line")
    return [read_plain(path, encoding)]


def read_plain(path: Path, encoding: str | None = None) -> str:
    """A file that is one document."""
    if path.is_dir():
        raise SeqreachError(f"{path} is a folder: name its files, as in --text {path / '*.txt'}")
    if files.kind_of(path) in TABLES:
        raise SeqreachError(
            f"{path} is a table, and --text takes each file as one target: use --table, or name "
            "it under `sources` in a --configfile, or rename it to .txt if all of it is the target"
        )
    if files.kind_of(path) in UNREADABLE:
        raise SeqreachError(
            f"{path} is not plain text: save it as .txt for --text, or as a table in CSV, JSON "
            f"Lines or Parquet, bare or as {', '.join(files.COMPRESSED)}"
        )
    return files.read_text(path, encoding=encoding)


def read_parquet(path: Path) -> DataFrame:
    import pandas as pd

    data = files.read_bytes(path, MAX_CORPUS_BYTES)
    try:
        return pd.read_parquet(io.BytesIO(data))
    except (ValueError, OSError) as error:
        raise SeqreachError(f"{path} is not a Parquet file: {first_line(error)}") from error


def text_column(table: DataFrame, column: str, where: str) -> list[str]:
    names = [name for name in table.columns if str(name).lower() == column.lower()]
    if len(names) != 1:
        raise SeqreachError(f"{where} has no single column named {column}")
    texts = list(table[names[0]].dropna())
    if not all(isinstance(text, str) for text in texts):
        raise SeqreachError(f"{where}: column {column} does not hold text")
    return texts


def check_unicode(text: str, where: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        code = f"U+{ord(text[error.start]):04X}"
        raise SeqreachError(
            f"{where} holds a lone surrogate, {code}, at character {error.start + 1}"
        ) from None
    return text


def json_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    """Each line's number and its object."""
    text = files.read_text(path, MAX_CORPUS_BYTES, encoding)
    for at, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except RecursionError:
            raise SeqreachError(f"{path}, line {at} is nested too deeply") from None
        except ValueError as error:
            raise SeqreachError(f"{path}, line {at} is not JSON: {first_line(error)}") from error
        yield at, record if isinstance(record, dict) else {}


def _json_text(record: dict[str, object], column: str, where: str) -> str | None:
    texts = [value for name, value in record.items() if name.lower() == column.lower()]
    if len(texts) != 1 or not isinstance(texts[0], str | None):
        raise SeqreachError(f"{where} has no text field named {column}")
    return texts[0] and check_unicode(texts[0], where)
