"""One run's tidy tables, with the settings that they were measured under."""

from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.runs.description import Description, Provenance, SourceRecord, StageRecord
from seqreach.runs.stages import TABLES
from seqreach.store import tables
from seqreach.store.spaces import MAX_BITS
from seqreach.texts import tidy

Function = TypeVar("Function", bound=Callable[..., object])


def remembered(function: Function) -> Function:
    """Compute a function of the results, and of further plain arguments, once."""

    @wraps(function)
    def once(results: "Results", *arguments: object) -> object:
        key = (function, *arguments)
        if key not in results.remembered:
            results.remembered[key] = function(results, *arguments)
        return results.remembered[key]

    return cast(Function, once)


class Results:
    def __init__(self, folder: Path, description: Description) -> None:
        self.folder, self.description, self.stages = folder, description, description.on
        self.remembered: dict[tuple, object] = {}

    @cached_property
    def sources(self) -> dict[str, SourceRecord]:
        return {source.name: source for source in self.description.sources}

    @cached_property
    def records(self) -> list[Provenance]:
        return [each for stage in self.stages for each in self.record_of(stage).measurements]

    @remembered
    def record_of(self, stage: str) -> StageRecord:
        if stage == "comparison" and not (self.folder / "comparison.json").is_file():
            return StageRecord(measurements=[])  # format 1 had none
        return StageRecord.read(self.folder, stage)

    def models(self, *stages: str) -> list[str]:
        """Those that have results in all these stages."""
        names = self.description.model_names
        for stage in stages:
            files = TABLES[stage] if stage in self.stages else ()
            measured = {name for file in files for name in self.table(file)["model"].unique()}
            names = [name for name in names if name in measured]
        return names

    @remembered
    def table(self, name: str, model: str | None = None) -> pd.DataFrame:
        if model is not None:
            return self.table(name)[self.table(name)["model"] == model]
        stage = next(stage for stage, names in TABLES.items() if name in names)
        path, counted = self.folder / name, self.record_of(stage).rows
        if not path.exists() and not self._had(name, counted):
            return tables.stack([])
        table = tidy.read(path)
        if len(table) < counted.get(name, 0):
            raise SeqreachError(f"{path} is cut short: {len(table)} rows of {counted[name]}")
        return _with_later_columns(table)

    def _had(self, name: str, counted: dict[str, int]) -> bool:
        """Format 1 had no reaches and no containment, and format 2 no traces."""
        if name == "traces.parquet":
            return name in counted
        if name == "containment.csv":
            return (self.folder / "comparison.json").is_file()
        return name != "reaches.csv" or bool(self.description.growing)


def _with_later_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Those that format 4 added, with the only values that they could have had before."""
    if "steps" in table and "norm" in table and "dtype" not in table:
        return table.assign(dtype="float32", temperature=np.nan, log10_probability=np.nan)
    if "free" in table and "knob" not in table:
        is_confined = [table["bits"] < MAX_BITS, table["free"] < table["m"] * table["dim"]]
        return table.assign(knob=np.select(is_confined, ["bits", "free"], "none"))
    return table
