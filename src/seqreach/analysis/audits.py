"""Trials of the audit, from benchmarks/audit.py. They travel with the runs that hold them."""

import shutil
from pathlib import Path

import pandas as pd

from seqreach.render.markup import Table
from seqreach.store import tables

FILES = "audit-trial-*.csv"


def take_over(included: list[Path], data: Path) -> None:
    """The first run's file of each name wins, as with every other table."""
    for stale in data.glob(FILES):
        stale.unlink()
    for file in (file for run in reversed(included) for file in (run / "data").glob(FILES)):
        shutil.copyfile(file, data / file.name)


def counts(data: Path) -> Table | None:
    """How many secrets were found after each way of unlearning them."""
    if not (files := sorted(data.glob(FILES))):
        return None
    sums = {"secrets": ("known", "size"), "known": ("known", "sum")}
    sums |= {"by_likelihood": ("known_by_likelihood", "sum"), "bits": ("secret_bits", "max")}
    rows = pd.concat(map(tables.read, files)).groupby(["model", "stage"], sort=False).agg(**sums)
    columns = {"model": "model", "unlearning": "stage", "secrets": "secrets", "bits each": "bits"}
    columns |= {"known by the audit": "known", "by likelihood": "by_likelihood"}
    caption = (
        "Random secrets that were taught to a model and then trained away, and how many were found "
        "again. The test by likelihood asks whether the model finds a secret much likelier than "
        "chance. Gradient ascent is named by its learning rate. We added the gentler rate after "
        "seeing the result of the first."
    )
    return Table(caption, rows.round().astype(int).reset_index(), columns)
