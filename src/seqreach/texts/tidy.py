"""Reading a run's tidy tables back, with the types that they had."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, first_line
from seqreach.texts import tables

# A model named `1` or `NA` keeps its name.
TEXT_COLUMNS = ("model", "source", "search", "prompt", "document", "tokenizer")


def read(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise SeqreachError(f"{path} is missing: run the workflow that made it again")
    try:
        return pd.read_parquet(path) if path.suffix == ".parquet" else _read_csv(path)
    except ValueError as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}") from error


def _read_csv(path: Path) -> pd.DataFrame:
    """A spreadsheet may have saved it again, with semicolons and decimal commas."""
    table = tables.read(path, ["model"], may_be_empty=True)
    if any(None in cells.values() for _, cells in table.rows):
        raise ValueError("a row has fewer fields than the header")
    texts = pd.DataFrame([cells for _, cells in table.rows], columns=table.columns, dtype=str)
    return pd.DataFrame(
        {name: _typed(name, column.where(column != "")) for name, column in texts.items()}
    )


def _typed(name: str, texts: pd.Series) -> pd.Series:
    if name in TEXT_COLUMNS:
        return texts
    if len(texts) and texts.str.lower().isin(["true", "false"]).all():
        return texts.str.lower() == "true"
    numbers = texts.str.replace(",", ".")
    for kind in (int, float):
        with suppress(ValueError):
            return numbers.astype(kind)
    return texts
