"""Tidy tables on disk, as CSV or Parquet."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, first_line
from seqreach.store.formats import MADE_AGAIN, atomic

# Blanks would turn these into floats.
WHOLE_COLUMNS = ("bits", "choices", "prompt_choices", "characters", "content", "offset")

# A model named `1` or `NA` keeps its name.
TEXT_COLUMNS = ("model", "source", "search", "prompt", "document", "tokenizer")
FORMULA_STARTS = ("=", "+", "-", "@")
NUMBER = re.compile(r"[+-]?[\d.,]+( \[[-\d.,∞ ]+\])?")  # perhaps with its interval
Columns = Mapping[str, object]  # each an array, or one value for all rows


def stack(parts: Iterable[tuple[str, Columns]]) -> pd.DataFrame:
    """One tidy table from columns, each with its model."""
    frames = [pd.DataFrame({"model": model, **columns}) for model, columns in parts]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["model"])


def read(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise SeqreachError(f"{path} is missing: run the workflow that made it again")
    try:
        return pd.read_parquet(path) if path.suffix == ".parquet" else _read_csv(path)
    except ValueError as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}{MADE_AGAIN}") from error


def _read_csv(path: Path) -> pd.DataFrame:
    if not path.read_bytes().endswith(b"\n"):
        raise ValueError("its last row is cut short")
    as_text = dict.fromkeys(TEXT_COLUMNS, "str")
    table = pd.read_csv(path, dtype=as_text, keep_default_na=False, na_values=[""])
    if "model" not in table:
        raise ValueError("it has no column named model, with commas between its columns")
    return table


def write(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        if path.suffix == ".parquet":
            table.to_parquet(scratch, index=False, compression="zstd")
        else:
            whole = {name: "Int64" for name in WHOLE_COLUMNS if name in table}
            inert(table.astype(whole)).to_csv(scratch, index=False, lineterminator="\n")


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    texts = table.select_dtypes(["object", "str"])
    safe = table.copy()
    for name, column in texts.items():
        safe[name] = pd.Series(list(map(_inert, column)), column.index, dtype=object)
    return safe.rename(columns=_inert)


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or NUMBER.fullmatch(cell):
        return cell
    is_active = cell.lstrip().startswith(FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    return f"'{cell}" if is_active else cell
