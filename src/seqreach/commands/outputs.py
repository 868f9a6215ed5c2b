"""The files that a command writes: checked before its work, and safe to open afterwards."""

from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.store import formats
from seqreach.store.witnesses import Witnesses

File = str | Path | None
FORMULA_STARTS = ("=", "+", "-", "@")


def check(out: File, csv: File, table: File) -> None:
    if out is not None:
        check_file(Path(out), ".safetensors", "witness file")
        if Path(out).exists():
            try:
                Witnesses.load(Path(out))
            except SeqreachError:
                message = f"{out} exists and is not a witness file, so it is kept"
                raise SeqreachError(message) from None
    if csv is not None:
        check_file(Path(csv), ".csv", "table")
        if table is not None and Path(csv).resolve() == Path(table).resolve():
            raise SeqreachError(f"{csv} holds the targets, so it is kept: name another file")


def check_file(path: Path, suffix: str, what: str) -> None:
    if path.suffix.lower() != suffix:
        raise SeqreachError(f"{path}: the {what}'s name must end in {suffix}")
    formats.check_writable(path)
    if path.is_dir():
        raise SeqreachError(f"{path} is a folder")


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """One row a target, without the columns that hold lists or records."""
    nested = ["trace", "wrong", "costs", "tried", "control"]
    flat = rows.drop(columns=nested, errors="ignore").convert_dtypes().astype(object)
    flat = flat[["name", *flat.columns.drop("name")]].map(_inert)
    with formats.atomic(path) as scratch:
        # The byte order mark tells Excel that this is UTF-8.
        flat.to_csv(scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(cell, str) and (
        cell.lstrip().startswith(FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    ):
        return f"'{cell}"
    return cell
