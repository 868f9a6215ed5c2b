"""Tidy tables on disk, as CSV or Parquet."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, first_line
from seqreach.store.formats import atomic

# A model named `1` or `NA` keeps its name.
TEXT_COLUMNS = dict.fromkeys(["model", "source", "search", "prompt", "document", "tokenizer"], str)
# Blanks would turn these into floats.
WHOLE_COLUMNS = ("bits", "choices", "prompt_choices", "characters", "content", "offset")


def write(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        if path.suffix == ".parquet":
            table.to_parquet(scratch, index=False, compression="zstd")
        else:
            whole = {name: "Int64" for name in WHOLE_COLUMNS if name in table}
            table.astype(whole).to_csv(scratch, index=False, lineterminator="\n")


def read(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path) if path.suffix == ".parquet" else _read_csv(path)
    except FileNotFoundError:
        raise SeqreachError(f"{path} is missing: run the workflow that made it again") from None
    except (ValueError, csv.Error) as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}") from error


def _read_csv(path: Path) -> pd.DataFrame:
    """A spreadsheet may have saved it again, with semicolons and decimal commas."""
    text = path.read_text(encoding="utf-8-sig")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    header, *rows = filter(any, csv.reader(io.StringIO(text), delimiter=separator))
    if "model" not in header:
        raise ValueError("it has no column named model")
    if any(len(row) != len(header) for row in rows):
        raise ValueError("a row has another number of fields than the header")
    has_decimal_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for row in rows for cell in row)
    return pd.read_csv(
        io.StringIO(re.sub(rf"(?m)^{separator}+$", "", text)),
        sep=separator,
        decimal="," if has_decimal_commas else ".",
        dtype=TEXT_COLUMNS,
        keep_default_na=False,
        na_values=[""],
    )
