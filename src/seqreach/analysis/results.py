"""One run's tidy tables, with the settings that they were measured under."""

from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.runs.description import Description, Provenance, SourceRecord, StageRecord
from seqreach.runs.plan import TABLES
from seqreach.store import older, tables
from seqreach.store.formats import MADE_AGAIN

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
        if older.may_lack(self.folder, f"{stage}.json", {}, has_reaches=False):
            return StageRecord(measurements=[])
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
        has_reaches = bool(self.description.growing)
        if not path.exists() and older.may_lack(self.folder, name, counted, has_reaches):
            return tables.stack([])
        table = tables.read(path)
        if len(table) < counted.get(name, 0):
            rows = f"{len(table)} rows of {counted[name]}"
            raise SeqreachError(f"{path} is cut short: {rows}{MADE_AGAIN}")
        return older.tidy_table(table)
