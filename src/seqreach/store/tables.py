"""Tidy tables on disk, as CSV or Parquet."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from seqreach.store.formats import atomic

# Blanks would turn these into floats.
WHOLE_COLUMNS = ("bits", "choices", "prompt_choices", "characters", "content", "offset")

Columns = Mapping[str, object]  # each an array, or one value for all rows


def stack(parts: Iterable[tuple[str, Columns]]) -> pd.DataFrame:
    """One tidy table from columns, each with its model."""
    frames = [pd.DataFrame({"model": model, **columns}) for model, columns in parts]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["model"])


def write(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        if path.suffix == ".parquet":
            table.to_parquet(scratch, index=False, compression="zstd")
        else:
            whole = {name: "Int64" for name in WHOLE_COLUMNS if name in table}
            table.astype(whole).to_csv(scratch, index=False, lineterminator="\n")
