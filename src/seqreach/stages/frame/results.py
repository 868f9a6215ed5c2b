"""One run's tidy tables, with the settings that their analysis may read."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.stages import STAGES
from seqreach.stages.frame import migrations, tidy_files
from seqreach.stages.frame.description import Description, SourceRecord
from seqreach.stages.frame.jobs import Job, Provenance
from seqreach.stages.frame.stored import StageRecord

Function = TypeVar("Function", bound=Callable[..., object])
Columns = Mapping[str, object]  # each an array, or one value for all rows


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
        self.folder, self.description = folder, description
        self.stages, self.section = description.stages, description.section
        self.remembered: dict[tuple, object] = {}

    @cached_property
    def sources(self) -> dict[str, SourceRecord]:
        return {source.name: source for source in self.description.sources}

    @cached_property
    def records(self) -> list[Provenance]:
        return [each for stage in self.stages for each in self.record_of(stage).measurements]

    @remembered
    def record_of(self, stage: str) -> StageRecord:
        if not STAGES[stage].kinds and not (self.folder / f"{stage}.json").is_file():
            return StageRecord(measurements=[])  # format 1 had no stage that measures nothing
        return StageRecord.read(self.folder, stage)

    def models(self, *stages: str) -> list[str]:
        """Those that have results in all these stages."""
        names = self.description.model_names
        for stage in stages:
            files = STAGES[stage].data if stage in self.stages else ()
            measured = {name for file in files for name in self.table(file)["model"].unique()}
            names = [name for name in names if name in measured]
        return names

    @remembered
    def table(self, name: str, model: str | None = None) -> pd.DataFrame:
        if model is not None:
            return self.table(name)[self.table(name)["model"] == model]
        stage = next(stage.name for stage in STAGES.values() if name in stage.data)
        path, record = self.folder / name, self.record_of(stage)
        if not path.exists() and not migrations.had_table(path, self.description, record.rows):
            return stack([])
        table = tidy_files.read(path)
        if len(table) < record.rows.get(name, 0):
            raise SeqreachError(f"{path} is cut short: {len(table)} rows of {record.rows[name]}")
        if name == "reaches.csv" and not record.rows:
            sources = len(self.sources)
            migrations.warn_of_lost_reaches(path, len(table), record.measurements, sources)
        if "steps" in table and "norm" in table and "dtype" not in table:  # before format 4
            table = table.assign(dtype="float32", temperature=np.nan, log10_probability=np.nan)
        return table


def stack(parts: Sequence[tuple[Job, Columns]]) -> pd.DataFrame:
    """One tidy table from each job's columns."""
    frames = [pd.DataFrame({"model": job.model.name, **columns}) for job, columns in parts]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["model"])
